package merge

import (
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// The actions of a [replication], after the first, which deletes.
const (
	insertAction = iota + 1
	updateAction
)

// bind returns the program of a [replication] for a table that has some columns. It also
// sets the types to which the source's values are converted.
func (c *Changes) bind(src *spooledSource, table schema.Schema, target write.Target) (*program, error) {
	if len(c.columns) == 0 {
		return newProgram(src.env, table, target, nil, spec{on: literal(false), clauses: deleteEachRow})
	}
	toPath := func(name string) schema.Path { return schema.Path{name} }
	u := upsert{key: lists.Map(c.key, toPath)}
	if err := u.checkComparable(c.columns); err != nil {
		return nil, err
	}
	u.setSourceTypes(src, target)
	s, err := u.spec(table, src.schema, target.Layout)
	if err != nil {
		return nil, err
	}
	update, insert := s.clauses[0], s.clauses[1]
	s.clauses = []Clause{deleteEachRow[0], insert}
	if len(c.key) > 0 {
		s.clauses = append(s.clauses, update)
		return newProgram(src.env, table, target, src.schema, s)
	}
	upsert{key: lists.Map(c.latest.Names(), toPath)}.setSourceTypes(src, target)
	for _, name := range c.latest.Names() {
		s.on = expr.And(s.on, sameValue(name, table, target.Layout))
	}
	return newProgram(src.env, table, target, src.schema, s)
}

// sameValue returns the condition that a column is just the same on both sides.
//
// Equality is not enough for that: it takes -0.0 for 0.0, and does not apply to maps and
// variants. Those are compared as text. A cast has every digit, and JSON shows where strings end.
func sameValue(name string, table schema.Schema, layout *txlog.Layout) *expr.Expr {
	path := schema.Path{name}
	f := layout.Schema[layout.Schema.Index(name)]
	target, source := qualified(defaultTargetAlias, path), sourceValue(path, f, layout)
	i := table.Index(name)
	if i < 0 {
		return expr.Call("isnull", source) // The table is only now gaining the column.
	}
	if !table[i].Type.Equal(f.Type) {
		target = expr.Cast(target, f.Type)
	}
	text := schema.Of(schema.String)
	sameText := expr.Call("<=>", expr.Cast(target, text), expr.Cast(source, text))
	switch {
	case f.Type.Contains(schema.Map), f.Type.Contains(schema.Variant):
		return expr.And(sameText, expr.Call("<=>", expr.Call("to_json", target), expr.Call("to_json", source)))
	case f.Type.Contains(schema.Float), f.Type.Contains(schema.Double):
		return expr.And(expr.Call("<=>", target, source), sameText)
	}
	return expr.Call("<=>", target, source)
}
