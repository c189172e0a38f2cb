package alter

import (
	"errors"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
)

// additions are new fields of one parent, which one edit of the schema can add.
type additions []*AddColumn

// joinAdditions joins each run of additions, since an edit takes time in proportion to the schema.
func joinAdditions(changes []Change) (joined []Change) {
	var run additions
	for _, change := range changes {
		c, ok := change.(*AddColumn)
		switch {
		case !ok:
			run = nil
			joined = append(joined, change)
		case run != nil && slices.Equal(run[0].Parent, c.Parent):
			run = append(run, c)
			joined[len(joined)-1] = run
		default:
			run = additions{c}
			joined = append(joined, run)
		}
	}
	return joined
}

func (t *table) addColumns(columns additions) error {
	parent, path, err := t.layout.Schema.Resolve(columns[0].Parent)
	if err != nil {
		return err
	}
	if err := t.checkNotUserDefined(path); err != nil {
		return err
	}
	for _, c := range columns {
		if err := checkAddable(c.Field, parent, path); err != nil {
			return err
		}
		t.record("ADD COLUMNS", map[string]any{"columns": []any{map[string]any{"column": describe(path.Child(c.Field.Name), c.Field)}}})
	}
	return t.editFields(path, func(fields schema.Schema) (_ schema.Schema, err error) {
		for _, c := range columns {
			added := c.Field
			added.Type = DeclaredType(added)
			fields, err = place(fields, added, len(fields), c.Placement)
			if err != nil {
				return nil, err
			}
		}
		return fields, nil
	})
}

func checkAddable(f, parent schema.Field, path schema.Path) error {
	switch full := path.Child(f.Name); {
	case parent.Type.Kind != schema.Struct:
		return deltaerr.UnsupportedColumnChange.Errorf("cannot add %s, because %s is %s, not a struct; a path enters an array by `element` and a map by `key` or `value`", full, path, parent.Type)
	case !f.Nullable:
		return deltaerr.UnsupportedColumnChange.Errorf("cannot add %s as NOT NULL, since existing rows read NULL there; add it, fill it, then SET NOT NULL", full)
	case f.Text(schema.DefaultKey) != "":
		return deltaerr.UnsupportedColumnChange.Errorf("cannot add %s with a default, which existing rows would not get; add it, then SET DEFAULT", full)
	case write.IsComputed(f):
		return deltaerr.UnsupportedColumnChange.Errorf("cannot add %s as a generated column; those are declared when a table is created", full)
	}
	return nil
}

func describe(path schema.Path, f schema.Field) map[string]any {
	return map[string]any{"name": path.String(), "type": f.Type.String(), "nullable": f.Nullable, "metadata": f.With("", nil).Metadata}
}

// place inserts f where the placement says, or else at a position.
func place(fields schema.Schema, f schema.Field, position int, p Placement) (schema.Schema, error) {
	if p.First {
		position = 0
	} else if p.After != "" {
		if _, _, err := fields.Resolve(schema.Path{p.After}); err != nil {
			return nil, err
		}
		position = fields.Index(p.After) + 1
	}
	return slices.Insert(fields, position, f), nil
}

func (t *table) renameColumn(c *RenameColumn) error {
	path, err := t.removable(c.Path, "rename", deltaerr.UnsupportedRenameColumn)
	if err != nil {
		return err
	}
	parent, name := split(path)
	renamed := parent.Child(c.To)
	t.record("RENAME COLUMN", map[string]any{"oldColumnPath": path.String(), "newColumnPath": renamed.String()})
	follow := func(paths []schema.Path) []schema.Path {
		paths = slices.Clone(paths)
		for i, p := range paths {
			if within(p, path) {
				paths[i] = slices.Concat(renamed, p[len(path):])
			}
		}
		return paths
	}
	t.clustering = follow(t.clustering)
	if err := t.editStatsColumns(follow); err != nil {
		return err
	}
	if i := slices.Index(t.layout.PartitionColumns, name); i >= 0 && len(parent) == 0 {
		t.metadata.PartitionColumns = slices.Clone(t.layout.PartitionColumns)
		t.metadata.PartitionColumns[i] = c.To
	}
	return t.editFields(parent, func(fields schema.Schema) (schema.Schema, error) {
		fields[fields.Index(name)].Name = c.To
		return fields, nil
	})
}

func (t *table) dropColumn(c *DropColumn) error {
	path, err := t.removable(c.Path, "drop", deltaerr.UnsupportedDropColumn)
	if c.IfExists && errors.Is(err, deltaerr.UnresolvedColumn) {
		return nil
	}
	if err != nil {
		return err
	}
	dropped := func(p schema.Path) bool { return within(p, path) }
	if t.layout.IsPartition(path[0]) || slices.ContainsFunc(t.clustering, dropped) {
		return deltaerr.UnsupportedDropColumn.Errorf("cannot drop %s while the table is partitioned or clustered by it", path)
	}
	t.record("DROP COLUMNS", map[string]any{"columns": []any{path.String()}})
	if err := t.editStatsColumns(func(paths []schema.Path) []schema.Path { return slices.DeleteFunc(paths, dropped) }); err != nil {
		return err
	}
	parent, name := split(path)
	return t.editFields(parent, func(fields schema.Schema) (schema.Schema, error) {
		if len(fields) == 1 {
			return nil, deltaerr.UnsupportedDropColumn.Errorf("cannot drop %s, as no field would be left beside it; drop what holds it", path)
		}
		i := fields.Index(name)
		return slices.Delete(fields, i, i+1), nil
	})
}

// removable resolves a field whose name is to go, and checks that it can.
func (t *table) removable(given schema.Path, verb string, class deltaerr.Class) (schema.Path, error) {
	_, path, err := t.resolve(given)
	if err != nil {
		return nil, err
	}
	if !t.inStruct(path) {
		return nil, class.Errorf("cannot %s %s, which is part of an array or map", verb, path)
	}
	if !t.layout.Mapped() {
		return nil, class.Errorf("cannot %s %s without column mapping; first set the table property %s=name, which every reader of the table must then support", verb, path, write.MappingKey)
	}
	checks, err := write.Checks(t.env, t.layout)
	for _, check := range checks {
		if check.Generated != path[0] && check.Uses(path) {
			return nil, check.Refuse(verb, path)
		}
	}
	return path, err
}

func (t *table) resolve(path schema.Path) (schema.Field, schema.Path, error) {
	if len(path) == 0 {
		return schema.Field{}, nil, deltaerr.InvalidArgument.Errorf("name the column to change")
	}
	f, path, err := t.layout.Schema.Resolve(path)
	if err != nil {
		return schema.Field{}, nil, err
	}
	parent, _ := split(path)
	return f, path, t.checkNotUserDefined(parent)
}

// checkNotUserDefined refuses a change to the type at path if that is, or lies
// in, a user-defined type, whose class would no longer fit it.
func (t *table) checkNotUserDefined(path schema.Path) error {
	for n := range path {
		if f, _, _ := t.layout.Schema.Resolve(path[:n+1]); f.Type.IsUserDefined() {
			return deltaerr.UnsupportedColumnChange.Errorf("%s has a user-defined type, which cannot change; copy its values to a new column", path[:n+1])
		}
	}
	return nil
}

func (t *table) inStruct(path schema.Path) bool {
	parent, _, _ := t.layout.Schema.Resolve(path[:len(path)-1])
	return parent.Type.Kind == schema.Struct
}

func split(path schema.Path) (parent schema.Path, name string) {
	return path[:len(path)-1], path[len(path)-1]
}

func within(path, ancestor schema.Path) bool {
	return len(path) >= len(ancestor) && slices.Equal(path[:len(ancestor)], ancestor)
}

// editStatsColumns changes the property alone, and leaves the layout as it is
// until the schema has changed to match.
func (t *table) editStatsColumns(edit func([]schema.Path) []schema.Path) (err error) {
	paths, _ := write.ListedStatsColumns(t.layout)
	if len(paths) == 0 {
		return nil
	}
	if list := join(edit(paths)); list != "" {
		t.metadata, err = t.metadata.WithProperties(map[string]string{write.StatsColumnsKey: list}, nil)
	} else {
		t.metadata, err = t.metadata.WithProperties(nil, []string{write.StatsColumnsKey})
	}
	return err
}

func (t *table) alterColumn(c *ChangeColumn) error {
	f, path, err := t.resolve(c.Path)
	if err != nil {
		return err
	}
	others := c.Comment != nil || c.Default != nil || c.Nullable != nil || c.Placement != Placement{}
	if others && !t.inStruct(path) {
		return deltaerr.UnsupportedColumnChange.Errorf("%s is part of an array or map, and only its type can change", path)
	}
	if c.Nullable != nil && !*c.Nullable && inCollection(t.layout.Schema, path) {
		return deltaerr.UnsupportedColumnChange.Errorf("cannot make %s NOT NULL, as it is inside an array or map", path)
	}
	if write.IsIdentity(f) && (c.Type != nil || c.Default != nil) {
		return deltaerr.UnsupportedColumnChange.Errorf("identity column %s cannot change its type or have a default", path)
	}
	if c.Type != nil {
		if err := t.retype(path, *c.Type); err != nil {
			return err
		}
	}
	parent, name := split(path)
	err = t.editFields(parent, func(fields schema.Schema) (schema.Schema, error) {
		i := fields.Index(name)
		f = withText(fields[i], schema.CommentKey, c.Comment)
		f = withText(f, schema.DefaultKey, c.Default)
		if c.Nullable != nil {
			f.Nullable = *c.Nullable
		}
		return place(slices.Delete(fields, i, i+1), f, i, c.Placement)
	})
	t.record("CHANGE COLUMN", map[string]any{"column": describe(path, f)})
	return err
}

// withText leaves the key alone for nil, and removes it for "".
func withText(f schema.Field, key string, text *string) schema.Field {
	switch {
	case text == nil:
		return f
	case *text == "":
		return f.With(key, nil)
	}
	return f.With(key, *text)
}

func (t *table) retype(path schema.Path, to schema.Type) error {
	if err := t.checkNotUserDefined(path); err != nil {
		return err
	}
	before := t.layout.Schema
	f, _, _ := before.Resolve(path)
	switch {
	case f.Type.Kind == schema.Void:
	case f.Type.Equal(to) && !to.Kind.IsNested() && holds(to, f.Type):
	case !schema.CanWiden(f.Type, to):
		return deltaerr.UnsupportedColumnChange.Advise(deltaerr.Advice{deltaerr.OverwriteSchema.Use("to rewrite the table with converted values")},
			"cannot change %s from %s to %s; a type can only widen, one field at a time", path, f.Type.SQL(), to.SQL())
	case !t.layout.Config.TypeWidening:
		return deltaerr.UnsupportedColumnChange.Errorf("to widen %s from %s to %s, first set the table property delta.enableTypeWidening=true, which every reader of the table must then support", path, f.Type, to)
	}
	// Each struct field on the way to the path records the change, as the protocol asks.
	after := before.Transform(func(at schema.Path, parent schema.Kind, f schema.Field) schema.Field {
		if slices.Equal(at, path) {
			f.Type = to
		}
		if parent != schema.Struct || !within(path, at) {
			return f
		}
		old, _, _ := before.Resolve(at)
		wide := f.Type
		f.Type = old.Type
		return f.Widened(wide)
	})
	if err := write.CheckRetyped(t.env, t.layout, after); err != nil {
		return err
	}
	return t.set(t.metadata.WithSchema(declareLengths(after)))
}

// holds reports whether a type holds every value of one of the same kind as it is.
func holds(t, was schema.Type) bool {
	switch {
	case !t.HasLength():
		return true
	case t.IsChar():
		return t.Length == was.Length
	}
	return was.HasLength() && t.Length.Max >= was.Length.Max
}

// editFields changes the children of the field at parent, or the columns.
func (t *table) editFields(parent schema.Path, edit func(schema.Schema) (schema.Schema, error)) (err error) {
	s := slices.Clone(t.layout.Schema)
	if len(parent) == 0 {
		s, err = edit(s)
	}
	s = s.Transform(func(path schema.Path, _ schema.Kind, f schema.Field) schema.Field {
		if slices.Equal(path, parent) {
			f.Type.Fields, err = edit(f.Type.Fields)
		}
		return f
	})
	if err != nil {
		return err
	}
	return t.set(t.metadata.WithSchema(declareLengths(s)))
}

// declareLengths writes the lengths in the types of s to its metadata. Spark
// keeps all of a column's char and varchar lengths in one text.
func declareLengths(s schema.Schema) schema.Schema {
	s = s.Transform(func(_ schema.Path, _ schema.Kind, f schema.Field) schema.Field {
		return f.With(schema.DeclaredTypeKey, nil)
	})
	for i, f := range s {
		s[i] = f.WithDeclaredType()
	}
	return s
}
