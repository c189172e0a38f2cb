package changes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// A lineage tells which fields of one version of a table are which of another.
type lineage struct{ from, to *txlog.Layout }

// An origin is what the other version has of a field.
type origin struct {
	// field has only the nested fields that both versions share. renamed is the
	// same under their present names.
	field, renamed schema.Field
}

// origins returns the origin of each of the current fields among the old, or nil.
//
// A field is the one with the same physical name, so that renaming keeps it.
// Failing that it is the one with the same name, since replacing a table gives
// every column a new physical name.
func (l lineage) origins(old, current schema.Schema) []*origin {
	oldNames, names := physicalNames(l.from, old), physicalNames(l.to, current)
	origins := make([]*origin, len(current))
	for i, f := range current {
		j := slices.Index(oldNames, names[i])
		if namesake := old.Index(f.Name); j < 0 && namesake >= 0 && !slices.Contains(names, oldNames[namesake]) {
			j = namesake
		}
		if j >= 0 {
			origins[i] = l.origin(old[j], f)
		}
	}
	return origins
}

func (l lineage) origin(old, current schema.Field) *origin {
	o := &origin{old, old}
	o.renamed.Name = current.Name
	if !old.Type.Kind.IsNested() || old.Type.Kind != current.Type.Kind {
		return o
	}
	o.field.Type.Fields, o.renamed.Type.Fields = nil, nil
	for _, child := range l.origins(old.Type.Fields, current.Type.Fields) {
		if child != nil {
			o.field.Type.Fields, o.renamed.Type.Fields = append(o.field.Type.Fields, child.field), append(o.renamed.Type.Fields, child.renamed)
		} else if old.Type.Kind != schema.Struct {
			return nil
		}
	}
	if o.field.Type.Fields == nil {
		return nil
	}
	return o
}

func physicalNames(layout *txlog.Layout, fields schema.Schema) []string {
	names := fields.Names()
	for i, f := range fields {
		if layout.Mapped() {
			names[i] = cmp.Or(f.Text(schema.PhysicalNameKey), f.Name)
		}
		names[i] = strings.ToLower(names[i])
	}
	return names
}

// readsDifferently reports whether a file that two versions share may give other
// rows in each: when after has a field that before had dropped, or has a new
// field in place of one of the same name.
func readsDifferently(before, after *txlog.Snapshot) bool {
	known := map[int64]bool{}
	for _, f := range before.Schema().All() {
		id, _ := f.Int(schema.FieldIDKey)
		known[id] = true
	}
	// Without column mapping there is no such id, and no field is ever dropped.
	lastID, _ := strconv.ParseInt(before.Metadata().Configuration["delta.columnMapping.maxColumnId"], 10, 64)
	for path, f := range after.Schema().All() {
		if id, ok := f.Int(schema.FieldIDKey); ok && !known[id] {
			if _, _, err := before.Schema().Resolve(path); id <= lastID || err == nil && before.Layout().Mapped() {
				return true
			}
		}
	}
	return false
}
