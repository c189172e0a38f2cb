package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/suggest"
	"github.com/deltastore/deltastore/schema"
)

// A Scope is what the names in an expression can refer to.
type Scope struct {
	Schema schema.Schema
	// Qualifiers, if not nil, gives each column's table: an alias, "db.table" or "".
	Qualifiers []string
	// Zone is the session's time zone; nil means UTC.
	Zone *time.Location
	// Now is the value of current_timestamp.
	Now time.Time
	// Database is the value of current_database, or "" where that may not stand.
	Database string

	// variables are the parameters of the enclosing lambdas, the innermost last.
	variables schema.Schema
}

// Bind resolves names and functions, checks types, adds the casts that ANSI
// mode implies and computes constants. Parts of e may be bound already.
func (s Scope) Bind(e *Expr) (*Expr, error) {
	if s.Zone == nil {
		s.Zone = time.UTC
	}
	if err := checkNodes(e); err != nil {
		return nil, err
	}
	bound, err := s.bind(e)
	if err == nil {
		err = checkNodes(bound)
	}
	if err == nil {
		err = failingConstant(bound)
	}
	if err != nil {
		return nil, err
	}
	return bound, nil
}

// MaxNodes is the most nodes that an expression may have, counting a shared one
// each time: forms such as BETWEEN, which repeat an operand, double with nesting.
const MaxNodes = 2_000_000

func checkNodes(e *Expr) error {
	nodes := 0
	for range Nodes(e) {
		nodes++
		if nodes > MaxNodes {
			return deltaerr.LimitExceeded.At(e.Pos, "the expression has more than %d parts; compute it in steps, or join with a long list", MaxNodes)
		}
	}
	return nil
}

// BindCondition is like Bind for an expression that must be boolean.
func (s Scope) BindCondition(e *Expr) (*Expr, error) {
	bound, err := s.Bind(e)
	switch {
	case err != nil:
		return nil, err
	case bound.Type.Kind == schema.Void && CanFail(bound): // Such as assert_true.
		return s.Convert(bound, boolType, Explicit)
	case bound.Type.Kind == schema.Void:
		return Null(boolType), nil
	case bound.Type.Kind != schema.Boolean:
		return nil, deltaerr.DatatypeMismatch.At(e.Pos, "the condition %s is %s, not boolean; compare it with something", e.brief(), bound.Type)
	}
	return bound, nil
}

// Assign returns a bound e converted for storing in a column of type t; see [Assignment].
func (s Scope) Assign(e *Expr, t schema.Type) (*Expr, error) { return s.Convert(e, t, Assignment) }

// Convert returns a bound e converted to t.
func (s Scope) Convert(e *Expr, t schema.Type, mode CastMode) (*Expr, error) {
	if needsNoCast(e.Type, t) {
		return e, nil
	}
	cast := Cast(e, t)
	if mode == Try {
		cast.Name = "try_cast"
	}
	if err := bindCast(cast, mode, s.Zone); err != nil {
		return nil, err
	}
	return foldConstant(cast), nil
}

func (s Scope) bind(e *Expr) (_ *Expr, err error) {
	switch e.Op {
	case OpColumn, OpOuter, OpLiteral:
		return e, nil
	case OpName:
		return s.resolve(e)
	case OpVariable:
		return s.bindVariable(e)
	case OpLambda:
		return nil, misplacedLambda(e)
	case OpStar:
		return nil, deltaerr.InvalidStar.At(e.Pos, "%s can stand only in a select list or in count(*)", e)
	case OpWindow:
		return nil, deltaerr.MisplacedWindow.At(e.Pos, "the window function %s is not allowed here: it goes in a query's select list, QUALIFY or ORDER BY, and not inside an aggregate", e.Name)
	case OpSubquery:
		if e.Query == nil {
			return nil, misplacedSubquery(e)
		}
	case OpCall:
		if e.unwritten {
			break
		}
		if e.Calls(WindowFunction) {
			return nil, deltaerr.WindowWithoutOver.At(e.Pos, "%s needs a window; add OVER (ORDER BY ...)", e.Name)
		}
		if e.Calls(AggregateFunction) {
			return nil, deltaerr.MisplacedAggregate.At(e.Pos, "the aggregate %s is not allowed here: it goes in a query's select list, HAVING or ORDER BY, and not inside another", e.brief())
		}
		if e.Calls(GeneratorFunction) {
			return nil, misplacedGenerator(e)
		}
		if err := CheckCall(e); err != nil {
			return nil, err
		}
		if e.takesLambdas() {
			return s.bindWithLambdas(e)
		}
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i], err = s.bind(arg)
		if err != nil {
			return nil, e.argumentError(i, err)
		}
	}
	e = e.withArgs(args)
	if !e.bound {
		e, err = s.bindNode(*e)
		if err != nil {
			return nil, err
		}
	}
	if e.Op == OpLiteral { // Such as a cast that changes nothing.
		computed := *e
		computed.Computed = true
		return &computed, nil
	}
	return foldConstant(e), nil
}

// bindNode binds a copy of a node whose arguments are bound.
func (s Scope) bindNode(e Expr) (*Expr, error) {
	switch {
	case e.Op == OpField:
		return s.field(e.Args[0], e.Name, e.Pos)
	case e.Op == OpSubquery:
		e.bound = true
		return &e, nil
	case e.Op == OpInSet:
		return s.bindSet(&e)
	case e.isInList():
		return s.bindInList(e)
	case e.Op == OpCall:
		return s.bindCall(&e)
	case needsNoCast(e.Args[0].Type, e.Type):
		return withoutChars(e.Name, e.Args[0].plain()), nil
	case e.Name == "try_cast":
		return &e, bindCast(&e, Try, s.Zone)
	case e.castMode == Exact:
		return &e, bindCast(&e, Exact, s.Zone)
	default:
		return &e, bindCast(&e, Explicit, s.Zone)
	}
}

// foldConstant computes a node whose arguments are literals. If that fails the
// node stays, since no row may reach it.
func foldConstant(e *Expr) *Expr {
	if !e.foldable() {
		return e
	}
	value, err := Constant(e)
	if err != nil {
		return e
	}
	queried := slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Queried })
	literal := &Expr{Op: OpLiteral, Value: value, Type: e.Type, Pos: e.Pos, Computed: true, Queried: queried, implicit: e.Op == OpCast && e.implicit}
	hasSource := func(arg *Expr) bool { return arg.source != nil }
	if e.Type.Kind.IsNested() && (e.growth != nil || slices.ContainsFunc(e.Args, hasSource)) {
		literal.source = e
	}
	return literal
}

func (e *Expr) foldable() bool {
	isValue := e.Op != OpSubquery && e.Op != OpOuter && e.Op != OpLambda && e.Op != OpVariable
	needsRow := e.volatile() || e.isCall("raise_error")
	return isValue && e.bound && !needsRow && !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != OpLiteral })
}

// failingConstant returns the error of a constant that every row would reach,
// so that a mistake shows even when every file is skipped.
func failingConstant(e *Expr) error {
	if e.foldable() {
		_, err := Constant(e)
		return err
	}
	for i, arg := range e.Args {
		if e.hidesErrors || i > 0 && e.conditional() {
			break
		}
		if err := failingConstant(arg); err != nil {
			return e.argumentError(i, err)
		}
	}
	return nil
}

// resolve prefers the reading of a dotted name that starts with a table.
func (s Scope) resolve(e *Expr) (_ *Expr, err error) {
	for at := min(2, len(e.Path)-1); at >= 0; at-- {
		matches := s.columnsNamed(strings.Join(e.Path[:at], "."), e.Path[at])
		if len(matches) > 1 {
			return nil, deltaerr.AmbiguousReference.At(e.Pos, "%s could be %s; qualify or rename it",
				e.Path[:at+1], strings.Join(lists.Map(matches, s.fullName), " or "))
		}
		if len(matches) == 0 {
			continue
		}
		bound := Column(s.Schema, matches[0])
		bound.Pos = e.Pos
		for _, name := range e.Path[at+1:] {
			bound, err = s.field(bound, name, e.Pos)
			if err != nil {
				return nil, err
			}
		}
		return bound, nil
	}
	if namesMetadata(e.Path) {
		return nil, deltaerr.UnresolvedColumn.At(e.Pos, "no column %s; the _metadata of files and tables can stand only in a query, so select it in a subquery", e.Path)
	}
	names := s.Schema.Names()
	if len(e.Path) > 1 {
		for i := range names {
			names[i] = s.fullName(i)
		}
	}
	return nil, deltaerr.UnresolvedColumn.At(e.Pos, "no column %s%s", e.Path, suggest.Hint(strings.Join(e.Path, "."), names))
}

func (s Scope) columnsNamed(table, name string) []int {
	var matches []int
	for i, f := range s.Schema {
		if strings.EqualFold(f.Name, name) && (table == "" || s.Qualifies(table, i)) {
			matches = append(matches, i)
		}
	}
	return matches
}

// Qualifies reports whether table names the table of column i.
func (s Scope) Qualifies(table string, i int) bool {
	return s.Qualifiers != nil && strings.HasSuffix("."+strings.ToLower(s.Qualifiers[i]), "."+strings.ToLower(table))
}

func (s Scope) fullName(i int) string {
	if s.Qualifiers == nil || s.Qualifiers[i] == "" {
		return s.Schema[i].Name
	}
	return s.Qualifiers[i] + "." + s.Schema[i].Name
}

// field binds base.name: a struct's field, that field of each struct in an
// array, or a map's value.
func (s Scope) field(base *Expr, name string, pos deltaerr.Position) (*Expr, error) {
	t := base.Type
	switch t.Kind {
	case schema.Map:
		return s.call("[]", pos, base, textLiteral(name, stringType))
	case schema.Array:
		t = t.Elem()
	}
	if t.Kind != schema.Struct {
		return nil, deltaerr.InvalidExtractBase.At(pos, "%s is %s, which has no field %s", base.brief(), base.Type, schema.Quote(name))
	}
	i := t.Fields.Index(name)
	if i < 0 {
		return nil, deltaerr.FieldNotFound.At(pos, "%s has no field %s%s", base.brief(), schema.Quote(name), suggest.Hint(name, t.Fields.Names()))
	}
	e := Field(base, i)
	e.Pos = pos
	return e, nil
}

// Field returns field i of a bound struct, or of each struct in a bound array.
func Field(base *Expr, i int) *Expr {
	e := &Expr{Op: OpField, Index: i, Args: []*Expr{base}, bound: true}
	if base.Type.Kind == schema.Struct {
		e.Name, e.Type = base.Type.Fields[i].Name, base.Type.Fields[i].Type
		e.kernel = func(args []arrow.Array, _ int) (arrow.Array, error) { return batch.Fields(args[0])[i], nil }
		return e
	}
	f := base.Type.Elem().Fields[i]
	e.Name = f.Name
	e.Type = schema.ArrayOf(f.Type)
	e.kernel = func(args []arrow.Array, _ int) (arrow.Array, error) {
		offsets, elements := batch.List(args[0])
		return batch.FromList(e.Type.Arrow(), offsets, batch.Fields(elements)[i], batch.Validity(args[0])), nil
	}
	return e
}
