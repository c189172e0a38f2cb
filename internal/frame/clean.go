package frame

import (
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/schema"
)

// CleanNames gives the columns, and the fields of their structs, their [schema.CleanName].
func (f *Frame) CleanNames() *Frame {
	if f.cleansNames {
		return f
	}
	if f.isFiles {
		// The readers can do more: they unite the columns that files spell differently.
		cleaned := f.cleanFiles()
		cleaned.settings.engine = f.settings.engine
		return cleaned
	}
	cleaned := f.then(nil, bind.Binder.CleanNames)
	cleaned.cleansNames = true
	return cleaned
}

func (s *fileSet) cleaned() *Frame {
	files := &fileSet{locations: s.locations, options: s.options, isLive: s.isLive}
	files.options.CleanNames = true
	return files.frame()
}

// CleansNames reports whether that is the frame's last step. The options of a load may
// then name its columns as they were before.
func (f *Frame) CleansNames() bool { return f.cleansNames }

// checkSpelling refuses cleaned columns that the table has under names that are not clean.
// The rows would leave those NULL, and with a merged schema go to new columns beside them.
func checkSpelling(cleaned, table schema.Schema, parent schema.Path) error {
	inCleaned, inTable := cleaned.Indexer(), table.Indexer()
	for _, f := range table {
		path := parent.Child(f.Name)
		if i := inCleaned(f.Name); i >= 0 {
			if err := checkSpelling(cleaned[i].Type.Fields, f.Type.Fields, path); err != nil {
				return err
			}
		} else if clean := schema.CleanName(f.Name); inCleaned(clean) >= 0 && inTable(clean) < 0 {
			return deltaerr.MetadataMismatch.Errorf("the table's column %s has no clean name, so %s would not go to it; leave the names as they are, or rename that column", path, clean)
		}
	}
	return nil
}
