package bind

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/fold"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/sqlexpr"
	"github.com/deltastore/deltastore/schema"
)

// An item is an output column of a SELECT. Its expression is resolved.
type item struct {
	expr *expr.Expr
	// overAliases, if not nil, is expr with references to earlier items; see alias.go.
	overAliases *expr.Expr
	// column has the name, and the qualifier that a column selected as it is keeps.
	column
}

// An itemList is the output columns of a SELECT.
type itemList struct {
	all []item
	// first holds the first expression for each folded name. It is made on first
	// use, since most queries refer to no item.
	first map[string]*expr.Expr
}

// named returns the expression of the first item with a name, or nil. A nil list
// has none.
func (l *itemList) named(name string) *expr.Expr {
	if l == nil {
		return nil
	}
	if l.first == nil {
		l.first = make(map[string]*expr.Expr, len(l.all))
		for _, it := range slices.Backward(l.all) {
			l.first[fold.Name(it.name)] = it.expr
		}
	}
	return l.first[fold.Name(name)]
}

func (l *itemList) exprs() []*expr.Expr {
	return lists.Map(l.all, func(it item) *expr.Expr { return it.expr })
}

// isOrdinal reports whether e is an integer, which in GROUP BY and ORDER BY counts
// the items from 1.
func isOrdinal(e *expr.Expr) bool {
	return e.Op == expr.OpLiteral && e.Type.Kind == schema.Integer && !e.IsNull()
}

// position returns the place, from 0, of the item that an ordinal stands for.
func (l *itemList) position(ordinal *expr.Expr, outOfRange deltaerr.Class) (int, error) {
	number := int(batch.Values[int32](ordinal.Value)[0])
	if number < 1 || number > len(l.all) {
		return 0, outOfRange.At(ordinal.Pos, "position %d is not in the select list, which has positions 1 to %d", number, len(l.all))
	}
	return number - 1, nil
}

func (b Binder) selectList(r Relation, list []sql.SelectItem, to columnTypes) (*itemList, error) {
	if len(list) == 0 {
		return nil, deltaerr.InvalidArgument.Errorf("select at least one column")
	}
	items := make([]item, 0, len(list))
	var aliases *itemList
	for _, selected := range list {
		e, err := b.convert(selected.Expr)
		if err != nil {
			return nil, err
		}
		if e.Op == expr.OpStar {
			expanded, err := b.expandStar(r, e, sqlexpr.Paths(selected.Except))
			if err != nil {
				return nil, err
			}
			items = append(items, expanded...)
			continue
		}
		it, err := b.item(r, e.For(to.of(len(items), selected.Alias)), selected.Alias, aliases)
		if err != nil {
			return nil, err
		}
		it, err = it.expandAliases(items)
		if err != nil {
			return nil, err
		}
		aliases = aliases.withAlias(selected.Alias, len(items))
		items = append(items, it)
	}
	return &itemList{all: items}, nil
}

func (b Binder) item(r Relation, e *expr.Expr, alias string, aliases *itemList) (item, error) {
	resolved, err := b.resolve(r, e, aliases)
	if err != nil {
		return item{}, err
	}
	if err := b.checkItemReadsOwnRows(r, e, resolved); err != nil {
		return item{}, err
	}
	switch {
	case alias != "":
		return item{expr: resolved, column: column{name: alias}}, nil
	case expr.IsColumn(resolved) && !r.isMetadata(resolved):
		c, _, err := r.find(e)
		return item{expr: resolved, column: c}, err
	case expr.Contains(e, isSubquery):
		e = resolved // Its name shows the outer values that it reads.
	}
	return item{expr: resolved, column: column{name: expr.ColumnName(e)}}, nil
}

// expandStar returns the items of *, table.* or struct.*.
func (b Binder) expandStar(r Relation, star *expr.Expr, except []schema.Path) ([]item, error) {
	if len(star.Path) > 0 {
		columns := r.columnsOf(star.Path)
		if len(columns) == 0 {
			if outer := b.scope.outerRowWith(star.Path); outer != nil && !r.has(star.Path) {
				return outer.readTable(star, except)
			}
			return b.expandStruct(r, star, except)
		}
		r = newRelation(r.node, columns)
	}
	if len(r.columns) == 0 {
		return nil, deltaerr.CannotExpandStar.At(star.Pos, "* has no columns to stand for; add FROM, or if the table has none, load some first")
	}
	kept, err := r.columnsExcept(except)
	return lists.Map(kept, func(c column) item { return item{expr: r.reference(c), column: c} }), err
}

// columnsOf returns the columns that a table's name qualifies.
func (r Relation) columnsOf(table schema.Path) []column {
	columns := slices.DeleteFunc(slices.Concat(r.columns, r.hidden), func(c column) bool { return !c.qualifiedBy(table) })
	if len(r.hidden) > 0 {
		// The keys of USING go back to their places in the table.
		slices.SortFunc(columns, func(a, b column) int { return a.index - b.index })
	}
	return columns
}

func (b Binder) expandStruct(r Relation, star *expr.Expr, except []schema.Path) ([]item, error) {
	parent, err := b.lookUp(r, &expr.Expr{Op: expr.OpName, Path: star.Path, Pos: star.Pos}, nil)
	if LacksMetadata(err) {
		return nil, err
	}
	if err != nil || parent.Type.Kind != schema.Struct {
		return nil, deltaerr.CannotExpandStar.At(star.Pos, "%s is neither a table's alias nor a struct; the columns are %s",
			star.Path, strings.Join(lists.Map(r.columns, column.fullName), ", "))
	}
	kept, err := Header(parent.Type.Fields, nil).columnsExcept(except)
	if err != nil {
		return nil, err
	}
	return lists.TryMap(kept, func(c column) (item, error) {
		e, err := b.checker().Bind(withFields(parent, schema.Path{c.name}, star.Pos))
		return item{expr: e, column: c}, err
	})
}
