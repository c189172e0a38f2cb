package landing

import (
	"context"
	"slices"

	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/schema"
)

// addedColumns returns the undeclared columns that some files add to a table's, or add a
// field to, in types that also hold the values of the files that are still ready.
func (t *Tracker) addedColumns(ctx context.Context, files []fileformat.File, table schema.Schema) schema.Schema {
	if t.options.Read.NoHeader {
		return nil // Declared columns would give the fields their names.
	}
	added := slices.DeleteFunc(t.columnsOf(ctx, files, table), func(f schema.Field) bool {
		return !isAdded(f, table) || t.options.Read.Schema.Index(f.Name) >= 0
	})
	if len(added) == 0 {
		return nil
	}
	all := t.columnsOf(ctx, slices.Concat(files, filesOf(t.ready)), table)
	if len(all) == 0 {
		return nil
	}
	return retyped(added, all)
}

// columnsOf returns none if a file has a fault, which is left for its load to report.
func (t *Tracker) columnsOf(ctx context.Context, files []fileformat.File, table schema.Schema) schema.Schema {
	options := t.readOptions(files)
	options.Table = table
	source, err := fileformat.Open(ctx, t.engine.Env, t.engine.Opener(), t.options.Locations, options)
	if err != nil {
		return nil
	}
	return source.Declared()
}

// isAdded reports whether a table's fields lack a field, or one within it.
func isAdded(f schema.Field, table schema.Schema) bool {
	i := table.Index(f.Name)
	if i < 0 {
		return true
	}
	isAddedWithin := func(within schema.Field) bool { return isAdded(within, table[i].Type.Fields) }
	return f.Type.Kind == table[i].Type.Kind && slices.ContainsFunc(f.Type.Fields, isAddedWithin)
}

// retyped gives fields the types that they have among all, but no more fields within.
func retyped(fields, all schema.Schema) schema.Schema {
	fields = slices.Clone(fields)
	for i, f := range fields {
		switch j := all.Index(f.Name); {
		case j < 0:
		case f.Type.Kind.IsNested() && f.Type.Kind == all[j].Type.Kind:
			fields[i].Type.Fields = retyped(f.Type.Fields, all[j].Type.Fields)
		default:
			fields[i].Type = all[j].Type
		}
	}
	return fields
}
