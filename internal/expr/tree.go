// Package expr is the one expression tree. Filters, projections, MERGE clauses
// and constraints are bound to a schema here, evaluated over batches, and
// tested against statistics to skip files.
package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/variant"
	"github.com/deltastore/deltastore/schema"
)

// An Op is a kind of node.
type Op uint8

// The kinds of node, with the fields that each uses.
const (
	// OpName is a dotted name, Path, which binding replaces.
	OpName Op = iota
	// OpColumn is input column Index. Name is for printing.
	OpColumn
	// OpField is the field Name of the struct Args[0]; once bound, field Index.
	OpField
	// OpLiteral is the one element of Value.
	OpLiteral
	// OpCall applies the function or operator Name, in lower case, to Args.
	//
	// The operators are "and" and "or" (two or more arguments), "not", "=",
	// "!=", "<", "<=", ">", ">=", "<=>", "+", "-", "*", "/", "%", "div",
	// "negative", "&", "|", "^", "~", "isnull", "isnotnull", "in" (the value,
	// then the list), "like" and "ilike" (value, pattern, optional escape),
	// "rlike", "case" (condition and result in pairs, then any ELSE) and "[]".
	OpCall
	// OpCast converts Args[0] to Type. With Name "try_cast", failure gives NULL.
	OpCast
	// OpInSet is Args[0] IN the elements of Value, which have its type and are
	// sorted and distinct. A NULL, if there is one, is last. See [InSet].
	// Until it is bound, Value may be any elements, and Type is theirs.
	OpInSet
	// OpSubquery asks a query what Name says, such as [ExistsSubquery]. Index is the
	// number that package sqlexpr gave the query. Package bind resolves it, which sets
	// Query and Type and adds [Expr.OuterValues] to Args, and then replaces it.
	OpSubquery
	// OpWindow is a call with OVER; see [Window]. Package bind replaces it.
	OpWindow
	// OpOuter is a value of an enclosing query's row; see [Outer]. Name is for printing.
	OpOuter
	// OpStar is * or Path.*, in a select list or among the arguments of a call.
	// Its Args are the names that it leaves out.
	OpStar
	// OpClause is FILTER or a key of WITHIN GROUP, after a call's arguments; see [FilterClause].
	OpClause
	// OpLambda is the function of the parameters in Path whose body is Args[0].
	OpLambda
	// OpVariable is the parameter Name of the innermost lambda that has one.
	OpVariable
)

// An Expr is a node of an expression tree. Trees are immutable and share nodes.
type Expr struct {
	Op    Op
	Name  string
	Path  schema.Path
	Index int
	Args  []*Expr
	Value arrow.Array
	// Type is the type of the result. Literals and casts have it from the
	// start, other nodes once bound.
	Type schema.Type
	// Computed marks a literal that stands for the result of an expression. Only
	// one that was written as a literal is typed by its digits.
	Computed bool
	// Queried marks a literal that comes from a subquery's result. Like a column,
	// it is not padded against a char unless it is one.
	Queried bool
	// Distinct marks an aggregate over distinct values.
	Distinct bool
	// IgnoreNulls and RespectNulls mark a call that those words follow.
	IgnoreNulls, RespectNulls bool
	// FieldNames, in a call that makes a field of each argument, has the name that each
	// was written with, or "". By the time of binding, any of them may have become a column.
	FieldNames []string
	// Window is set in an [OpWindow].
	Window *Window
	// Query is what package bind has made of a subquery.
	Query any
	// Depth tells apart the subqueries whose outer values an expression reads.
	Depth int
	// Pos is where the node starts in SQL text, if it came from any.
	Pos deltaerr.Position

	// formFor, if not nil, marks a parameter; see [Parameter].
	formFor func(schema.Type) *Expr
	// list, if not nil, marks a parameter that IN takes apart; see [AsList].
	list *list
	// kernel computes a bound call or cast from the values of its arguments.
	kernel kernel
	// kernelIn, if not nil, is the same kernel, for a result in an arena.
	kernelIn arenaKernel
	// source, if not nil, is printed in place of a literal that may be far longer, as
	// that of sequence(1, 1000000) is.
	source *Expr
	// kernelWithLambdas takes the place of kernel in a call that has lambdas.
	kernelWithLambdas lambdaKernel
	// kernelOfParts, in a cast of a variant, is the same kernel for parts of variants.
	kernelOfParts func([]variant.Value) (arrow.Array, error)
	// lookUp, if not nil, is the same kernel, for rows that share their array or map.
	lookUp lookUpKernel
	// growth, if not nil, is the call's part in [addedBytes].
	growth func(args []arrow.Array) func(row int) int64
	// start, if not nil, makes the kernel anew, at the beginning of its sequence; see [Restart].
	start func() kernel
	// bound marks a call, cast or field whose Type and arguments were checked.
	bound bool
	// implicit marks a literal, cast or set that was not in the text.
	implicit bool
	// infallible marks a call that raises no error, whatever its arguments hold.
	infallible bool
	// hidesErrors marks a call that gives NULL for a row in which an argument fails.
	hidesErrors bool
	// monotone marks a call or cast that never decreases as its one varying
	// argument grows, and is NULL just when that is: it maps bounds to bounds.
	monotone bool
	// unwritten marks a call that [Apply] made. Its text would explain no error.
	unwritten bool
	// castMode is the mode of a bound cast, or of an [ExactCast].
	castMode CastMode
}

// Bound reports whether e can be evaluated.
func (e *Expr) Bound() bool {
	return e.bound || e.Op == OpColumn || e.Op == OpLiteral
}

func (e *Expr) isCall(name string) bool { return e.Op == OpCall && e.Name == name }

// Name returns an unbound reference to a column or field.
func Name(path ...string) *Expr { return &Expr{Op: OpName, Path: path} }

// Column returns a bound reference to column i of s.
func Column(s schema.Schema, i int) *Expr {
	return &Expr{Op: OpColumn, Name: s[i].Name, Index: i, Type: s[i].Type}
}

// Call returns an unbound call of a function or operator.
func Call(name string, args ...*Expr) *Expr { return &Expr{Op: OpCall, Name: name, Args: args} }

// Literal returns the one element of value, which has type t.
func Literal(value arrow.Array, t schema.Type) *Expr {
	return &Expr{Op: OpLiteral, Value: value, Type: t}
}

// Cast returns e converted to t, as SQL's CAST does.
func Cast(e *Expr, t schema.Type) *Expr {
	return &Expr{Op: OpCast, Name: "cast", Args: []*Expr{e}, Type: chars.Plain(t), Pos: e.Pos}
}

// ExactCast returns e converted to t as a load converts it, with the fields of structs matched by name.
func ExactCast(e *Expr, t schema.Type) *Expr {
	cast := Cast(e, t)
	cast.castMode = Exact
	return cast
}
