package filetext

import (
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// A Statement is a consumer of rows that computes expressions of its own from them,
// as MERGE does. It binds those with a Binding, and throws the result away. The rows
// that it is then given have the columns of [Binding.Columns].
type Statement func(b *Binding, qualifiers []string) error

// A Binding rewrites the expressions of a [Statement] to use origins, and learns from
// them what the statement needs of each column.
type Binding struct {
	columns  schema.Schema
	requests *Requests
	uses     []Use
	// tracer is set once the rows are planned. Nothing more can be asked for then.
	tracer *Tracer
}

// A Use is what a statement does with one column.
type Use struct {
	// StoredAs has the type of each column of a table that it goes to, or is compared
	// with, as it stands.
	StoredAs []schema.Type
	// IsComputedFrom tells that something else is done with it.
	IsComputedFrom bool
	// IsRead tells that the value is needed, and not only its origin.
	IsRead bool
}

// NewBinding returns the binding of a statement to rows with the given columns.
func NewBinding(columns schema.Schema) *Binding {
	return &Binding{columns: columns, requests: RequestsOf(columns), uses: make([]Use, len(columns))}
}

// Uses returns one for each column, once the statement has been bound.
func (b *Binding) Uses() []Use { return b.uses }

// Columns returns those of the rows, and then one for each origin that the statement needs.
func (b *Binding) Columns() schema.Schema { return WithAnswers(b.columns, b.requests.List()) }

// Width returns how many of those are the rows' own.
func (b *Binding) Width() int { return len(b.columns) }

// Supply returns the expressions for the origins in [Binding.Columns], given a tracer
// of the rows. From then on the binding is safe for concurrent use.
func (b *Binding) Supply(t Tracer) []*expr.Expr {
	b.tracer = &t
	return lists.Map(b.requests.List(), t.Ask)
}

// Keep is for an expression that a plan will compute from the rows, whose columns start
// at the given position in it. It asks for each origin that the plan might need.
func (b *Binding) Keep(e *expr.Expr, start int) {
	if b.tracer != nil {
		return
	}
	b.record(e, e, start)
	for _, c := range expr.Columns(e) {
		c -= start
		if c >= 0 && c < len(b.columns) && b.columns[c].Type.IsGuessed() {
			b.requests.Add(Request{Column: c, Shape: ShapeOf(b.columns[c].Type)})
		}
	}
}

// Supplied returns the requests that the origins in [Binding.Columns] answer, and what
// parses those.
func (b *Binding) Supplied() ([]Request, []Parser) {
	if b.tracer == nil || b.tracer.Parsers == nil {
		return nil, nil
	}
	return b.requests.List(), b.tracer.Parsers.All()
}

// Stored is [Tracer.Stored] for an expression in which the rows' columns start at
// the given position.
func (b *Binding) Stored(e *expr.Expr, start int, column schema.Type) (*expr.Expr, error) {
	stored, err := b.rewrite(start, func(t Tracer) (*expr.Expr, error) { return t.Stored(e, column, ByName, expr.Assignment) })
	if err != nil {
		return nil, err
	}
	if !expr.IsColumn(e) || !e.Type.IsGuessed() {
		b.record(e, stored, start)
		return stored, nil
	}
	switch {
	case column.Kind == schema.Void:
		b.record(e, stored, start) // A new column is made of its guessed type.
	case b.tracer == nil:
		use := &b.uses[e.Index-start]
		use.StoredAs = append(use.StoredAs, column)
		b.record(nil, stored, start)
	}
	// Its guessed type will do, so it is no longer a guess to those who bind it further.
	declared := *stored
	declared.Type = stored.Type.AsDeclared()
	return &declared, nil
}

// Resolve is [Tracer.Resolve] for such an expression.
func (b *Binding) Resolve(e *expr.Expr, start int) (*expr.Expr, error) {
	resolved, err := b.rewrite(start, func(t Tracer) (*expr.Expr, error) { return t.Resolve(e) })
	if err != nil {
		return nil, err
	}
	b.record(e, resolved, start)
	return resolved, nil
}

func (b *Binding) rewrite(start int, with func(Tracer) (*expr.Expr, error)) (*expr.Expr, error) {
	var t Tracer
	if b.tracer != nil {
		t = *b.tracer
	}
	var missing *expr.Expr
	t.Ask = func(r Request) *expr.Expr {
		r.Column -= start
		if b.tracer != nil && b.requests.find(r) < 0 {
			missing = expr.Column(b.columns, r.Column)
			return expr.Null(r.Shape)
		}
		answer := b.requests.Add(r)
		answer.Index += start
		return answer
	}
	rewritten, err := with(t)
	if missing != nil {
		// The table's columns have changed since the rows were read.
		return nil, expr.LostText(missing)
	}
	return rewritten, err
}

// record notes the columns that an expression computes from, before it was rewritten,
// and those that it reads after.
func (b *Binding) record(before, after *expr.Expr, start int) {
	if b.tracer != nil {
		return
	}
	isOwn := func(e *expr.Expr) bool { return expr.IsColumn(e) && e.Index >= start && e.Index-start < len(b.uses) }
	for e := range expr.Nodes(before) {
		if isOwn(e) && e.Type.IsGuessed() {
			b.uses[e.Index-start].IsComputedFrom = true
		}
	}
	for e := range expr.Nodes(after) {
		if isOwn(e) {
			b.uses[e.Index-start].IsRead = true
		}
	}
}
