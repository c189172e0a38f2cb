package fileformat

import (
	"fmt"

	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// With [Options.CleanNames], a name is cleaned as it is read: from a header, a key, a footer
// or a folder. All else sees only clean names, so files that spell a column differently
// still meet in it, and text is parsed as the type of the table's column of that name.

// withCleanNames lets the options name columns in either spelling.
func (o Options) withCleanNames() (_ Options, err error) {
	if !o.CleanNames {
		return o, nil
	}
	o.JSONMayLack = lists.Map(o.JSONMayLack, schema.CleanName)
	o.Schema, err = o.Schema.CleanNames()
	if err != nil {
		return o, err
	}
	o.Columns, err = o.Columns.CleanNames()
	return o, err
}

// columnName returns the name of the column that a key of JSON stands for. An object whose
// keys come in a new order asks for each, so the answers are kept.
func (t *jsonCutter) columnName(key []byte) string {
	name, ok := t.cleanNames[string(key)]
	if !ok {
		name = schema.CleanName(string(key))
		if t.cleanNames == nil {
			t.cleanNames = map[string]string{}
		}
		t.cleanNames[string(key)] = name
	}
	return name
}

func (f *typedFile) cleanNames() error {
	if !f.settings.CleanNames {
		return nil
	}
	cleaned, err := f.schema.CleanNames()
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	f.stored = f.schema
	f.schema = cleaned
	return nil
}
