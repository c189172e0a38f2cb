package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/schema"
)

// MaxSteps is the most operators that a plan may have, counting a relation that
// is used twice as two.
const MaxSteps = 10_000

// A Builder adds the steps that take expressions.
type Builder struct {
	Zone *time.Location
	Now  time.Time
	// Resolve returns what a name in FROM stands for, before any alias applies.
	// If it is nil, queries are refused.
	Resolve func(*sql.TableRef) (Relation, error)

	// with holds the entries of the enclosing WITH clauses, innermost last.
	with []namedRelation
	// outer is what the enclosing query reads, inside IN (SELECT ...).
	outer Relation
}

type namedRelation struct {
	name string
	Relation
}

func (b Builder) scope() expr.Scope { return expr.Scope{Zone: b.Zone, Now: b.Now} }

// resolve replaces the names in e by the columns of r. Where a name is not
// there, an item with that alias stands in. The result is not yet bound.
func (b Builder) resolve(r Relation, e *expr.Expr, items []item) (_ *expr.Expr, err error) {
	resolved := expr.Rewrite(e, func(name *expr.Expr) *expr.Expr {
		if name.Op != expr.OpName || err != nil {
			return name
		}
		var found *expr.Expr
		found, err = b.lookUp(r, name, items)
		return cmp.Or(found, name)
	})
	return resolved, err
}

func (b Builder) lookUp(r Relation, name *expr.Expr, items []item) (*expr.Expr, error) {
	c, fields, err := r.find(name)
	if err == nil {
		e := r.reference(c)
		e.Pos = name.Pos
		return b.scope().Bind(withFields(e, fields, name.Pos))
	}
	if !errors.Is(err, deltaerr.UnresolvedColumn) {
		return nil, err
	}
	if i := itemNamed(items, name.Path[0]); i >= 0 {
		return withFields(items[i].expr, name.Path[1:], name.Pos), nil
	}
	if _, _, outerErr := b.outer.find(name); outerErr == nil {
		return nil, deltaerr.UnsupportedFeature.At(name.Pos, "a correlated subquery is not supported: %s belongs to the outer query; use a SEMI JOIN or ANTI JOIN", name.Path)
	}
	return nil, err
}

func withFields(e *expr.Expr, fields schema.Path, pos deltaerr.Position) *expr.Expr {
	for _, field := range fields {
		e = &expr.Expr{Op: expr.OpField, Name: field, Args: []*expr.Expr{e}, Pos: pos}
	}
	return e
}

// bind finishes a resolved expression. For each subquery in it, a join
// gives r's node one more column.
func (b Builder) bind(r *Relation, e *expr.Expr) (_ *expr.Expr, err error) {
	e = expr.Rewrite(e, func(in *expr.Expr) *expr.Expr {
		if in.Op != expr.OpInQuery || err != nil {
			return in
		}
		if *r, err = b.joinSubquery(*r, in, exec.Existence); err != nil {
			return in
		}
		return expr.Column(r.node.schema, len(r.node.schema)-1)
	})
	if err == nil {
		err = refuseAggregates(e)
	}
	if err != nil {
		return nil, err
	}
	return b.scope().Bind(e)
}

// Where returns the rows of r for which condition is true.
func (b Builder) Where(r Relation, condition *expr.Expr) (Relation, error) {
	condition, err := b.resolve(r, condition, nil)
	if err != nil {
		return Relation{}, err
	}
	return b.where(r, condition)
}

// where applies the terms of a resolved condition in order, so that each sees
// only the rows that passed those before it.
func (b Builder) where(r Relation, condition *expr.Expr) (_ Relation, err error) {
	var pending []*expr.Expr
	for _, term := range expr.Conjuncts(condition) {
		if contains(term, isSubquery) {
			r, pending = r.over(newFilter(r.node, pending...)), nil
		}
		if isSubquery(term) && len(term.Args) > 0 {
			r, err = b.joinSubquery(r, term, exec.LeftSemi)
		} else if term, err = b.bind(&r, term); err == nil {
			term, err = b.scope().BindCondition(term)
			pending = append(pending, term)
		}
		if err != nil {
			return Relation{}, err
		}
	}
	return r.over(newFilter(r.node, pending...)), nil
}

func isSubquery(e *expr.Expr) bool { return e.Op == expr.OpInQuery }

// WithColumn returns r with a computed column, in place of any of that name.
func (b Builder) WithColumn(r Relation, name string, value *expr.Expr) (Relation, error) {
	value, err := b.resolve(r, value, nil)
	if err == nil {
		value, err = b.bind(&r, value)
	}
	if err != nil {
		return Relation{}, err
	}
	added := column{index: len(r.node.schema), name: name}
	named := func(c column) bool { return strings.EqualFold(c.name, name) }
	at := slices.IndexFunc(r.columns, named)
	if at < 0 {
		at = len(r.columns)
	}
	r.columns = slices.Insert(slices.DeleteFunc(slices.Clone(r.columns), named), at, added)
	r.node = newProject(r.node, append(columnsOf(r.node.schema), value), append(r.node.schema.Names(), name))
	return r.compacted(), nil
}

// compacted returns r, whose node is a projection, without the node's columns
// that no name reaches. So replacing a column many times does not widen a plan.
func (r Relation) compacted() Relation {
	var exprs []*expr.Expr
	var names []string
	move := func(c column) column {
		exprs, names = append(exprs, r.node.op.(*project).exprs[c.index]), append(names, c.name)
		c.index = len(exprs) - 1
		return c
	}
	columns, hidden := each(r.columns, move), each(r.hidden, move)
	return Relation{newProject(r.node.inputs[0], exprs, names), columns, hidden}
}

// OrderBy returns r sorted. Rows with equal keys keep their order.
func (b Builder) OrderBy(r Relation, order []sql.SortItem) (Relation, error) {
	keys, err := eachOrError(order, func(item sql.SortItem) (*expr.Expr, error) {
		e, err := b.resolve(r, item.Expr, nil)
		if err != nil {
			return nil, err
		}
		return b.bind(&r, e)
	})
	if err != nil {
		return Relation{}, err
	}
	return r.sorted(keys, order)
}

func (r Relation) sorted(exprs []*expr.Expr, order []sql.SortItem) (Relation, error) {
	if len(exprs) == 0 {
		return r, nil
	}
	keys := make([]sortKey, len(exprs))
	for i, e := range exprs {
		if err := checkComparable(e, "sort by"); err != nil {
			return Relation{}, err
		}
		keys[i] = sortKey{e, order[i].Descending, !order[i].NullsFirst}
	}
	return r.over(newNode(&sort{keys, noLimit}, r.node.schema, r.node)), nil
}

func checkComparable(e *expr.Expr, verb string) error {
	if !expr.Orderable(e.Type) {
		return deltaerr.DatatypeMismatch.At(e.Pos, "cannot %s %s: values of %s do not compare; use a part of it, or cast it to STRING", verb, e, e.Type)
	}
	return expr.RefuseCollated(e, verb)
}

// Distinct returns each different row of r once.
func (b Builder) Distinct(r Relation) (Relation, error) {
	keys, err := eachOrError(r.columns, func(c column) (*expr.Expr, error) { return b.groupKey(r.reference(c)) })
	if err != nil {
		return Relation{}, err
	}
	columns := slices.Clone(r.columns)
	for i := range columns {
		columns[i].index = i
	}
	return Relation{node: newAggregate(r.node, keys, nil), columns: columns}, nil
}

// checkSize refuses a plan that passes MaxSteps.
func checkSize(r Relation) error {
	if r.node.size > MaxSteps {
		return TooManySteps()
	}
	return nil
}

// TooManySteps returns the error for a plan that passes MaxSteps.
func TooManySteps() error {
	return deltaerr.LimitExceeded.Errorf("the plan has more than %d steps; cut it with Checkpoint, or save a part of it as a table", MaxSteps)
}
