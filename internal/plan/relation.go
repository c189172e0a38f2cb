package plan

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/suggest"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// A Relation is a plan with the names by which later steps know its columns.
type Relation struct {
	node    *node
	columns []column
	// hidden are the keys that a USING join left out. A qualifier reaches them.
	hidden []column
}

type column struct {
	// index is the position in the node's schema.
	index                     int
	name, qualifier, database string
}

func relationOf(n *node) Relation {
	return Relation{node: n, columns: each(ascending(len(n.schema)), func(i int) column { return column{index: i, name: n.schema[i].Name} })}
}

// Table returns the rows of a snapshot. Plans show it by name.
func Table(name string, snapshot *txlog.Snapshot) Relation {
	// The rest of a field's metadata describes the table, and must not follow its
	// rows into another.
	s := snapshot.Schema().Transform(func(_ schema.Path, _ schema.Kind, f schema.Field) schema.Field {
		comment := f.Metadata["comment"]
		f.Metadata = nil
		return f.With("comment", comment)
	})
	return relationOf(newNode(&tableScan{name: name, snapshot: snapshot, outputs: columnsOf(s), limit: noLimit}, s))
}

// Source returns the rows of a source.
func Source(source batch.Source) Relation {
	s := source.Schema()
	return relationOf(newNode(&sourceScan{source, ascending(len(s))}, s))
}

// Schema returns the relation's columns.
func (r Relation) Schema() schema.Schema {
	return each(r.columns, func(c column) schema.Field {
		f := r.node.schema[c.index]
		f.Name = c.name
		return f
	})
}

// As returns r with every column qualified by alias, and by nothing else.
func (r Relation) As(alias string) Relation { return r.qualified("", alias) }

func (r Relation) qualified(database, table string) Relation {
	return Relation{node: r.node, columns: each(r.columns, func(c column) column { return column{c.index, c.name, table, database} })}
}

// over returns r on a node that has the same columns, and perhaps more after them.
func (r Relation) over(n *node) Relation { return Relation{n, r.columns, r.hidden} }

func (r Relation) reference(c column) *expr.Expr {
	e := expr.Column(r.node.schema, c.index)
	e.Name = c.name
	return e
}

// output returns a node that yields just the relation's columns.
func (r Relation) output() *node {
	s := r.Schema()
	inPlace := slices.Equal(each(r.columns, func(c column) int { return c.index }), ascending(len(r.node.schema)))
	if inPlace && slices.Equal(s.Names(), r.node.schema.Names()) {
		return r.node
	}
	return newProject(r.node, each(r.columns, func(c column) *expr.Expr { return expr.Column(r.node.schema, c.index) }), s.Names())
}

// find returns the column that the start of a name refers to, and the fields
// that follow. A qualifier wins over a struct column of the same name.
func (r Relation) find(name *expr.Expr) (column, schema.Path, error) {
	path := name.Path
	for depth := min(len(path)-1, 2); depth >= 0; depth-- {
		var found []column
		candidates := r.columns
		if depth > 0 {
			candidates = slices.Concat(r.columns, r.hidden)
		}
		for _, c := range candidates {
			if strings.EqualFold(c.name, path[depth]) && c.under(path[:depth]) {
				found = append(found, c)
			}
		}
		if len(found) == 0 {
			continue
		}
		if slices.ContainsFunc(found, func(c column) bool { return !r.sameValues(c, found[0]) }) {
			return column{}, nil, deltaerr.AmbiguousReference.At(name.Pos, "%s could be any of %s; qualify it with an alias, or rename one",
				path, strings.Join(each(found, column.fullName), ", "))
		}
		return found[0], path[depth+1:], nil
	}
	typed, names := path[0], each(r.columns, func(c column) string { return schema.Quote(c.name) })
	if len(path) > 1 {
		typed, names = path.String(), each(r.columns, column.fullName)
	}
	return column{}, nil, deltaerr.UnresolvedColumn.At(name.Pos, "no column %s%s", path, suggest.Hint(typed, names))
}

// sameValues reports whether two columns are one that was selected twice.
func (r Relation) sameValues(a, b column) bool {
	p, ok := r.node.op.(*project)
	return a.index == b.index || ok && p.exprs[a.index].Op == expr.OpColumn && expr.Equal(p.exprs[a.index], p.exprs[b.index])
}

// under reports whether prefix, which may be empty, qualifies c.
func (c column) under(prefix schema.Path) bool {
	return len(prefix) <= 2 && slices.EqualFunc(prefix, []string{c.database, c.qualifier}[2-len(prefix):], strings.EqualFold)
}

func (c column) fullName() string {
	if c.qualifier == "" {
		return schema.Quote(c.name)
	}
	return schema.Path{c.qualifier, c.name}.String()
}

// Drop returns r without the columns that have the given names. A name may be
// qualified.
func (r Relation) Drop(names []schema.Path) (Relation, error) {
	kept := slices.Clone(r.columns)
	for _, path := range names {
		named := func(c column) bool {
			return strings.EqualFold(c.name, path[len(path)-1]) && c.under(path[:len(path)-1])
		}
		if !slices.ContainsFunc(r.columns, named) {
			if _, _, err := r.find(expr.Name(path...)); err != nil {
				return Relation{}, err
			}
			return Relation{}, deltaerr.UnsupportedFeature.Errorf("%s is not a whole column; select the fields to keep with struct(...)", path)
		}
		kept = slices.DeleteFunc(kept, named)
	}
	if len(kept) == 0 {
		return Relation{}, deltaerr.InvalidArgument.Errorf("no column would be left")
	}
	return Relation{node: r.node, columns: kept}, nil
}

// Rename returns r with one column under a new name.
func (r Relation) Rename(from schema.Path, to string) (Relation, error) {
	old, fields, err := r.find(expr.Name(from...))
	if err != nil {
		return Relation{}, err
	}
	at := slices.Index(r.columns, old)
	if len(fields) > 0 || at < 0 {
		return Relation{}, deltaerr.UnsupportedFeature.Errorf("%s is not a whole column; select it under an alias", from)
	}
	r.columns = slices.Clone(r.columns)
	r.columns[at] = column{index: old.index, name: to}
	for i, c := range r.columns {
		if i != at && strings.EqualFold(c.name, to) {
			return Relation{}, deltaerr.DuplicateColumns.Errorf("cannot rename %s: there is already a column %s; drop it first", from, schema.Quote(c.name))
		}
	}
	return r, nil
}

// Limit returns at most count rows, after skipping offset.
func (r Relation) Limit(offset, count int64) (Relation, error) {
	if offset < 0 || count < 0 {
		return Relation{}, deltaerr.InvalidLimit.Errorf("a limit or offset cannot be negative, but one is %d", min(offset, count))
	}
	return r.over(newNode(&limit{offset, count}, r.node.schema, r.node)), nil
}

// Count returns one row that holds the number of rows.
func (r Relation) Count() Relation {
	return relationOf(newAggregate(r.node, nil, []call{{name: "count"}}))
}

// Project returns the columns of r at the given positions.
func (r Relation) Project(positions []int) Relation {
	return Relation{node: r.node, columns: each(positions, func(i int) column { return r.columns[i] })}
}
