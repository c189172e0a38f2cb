package delta

// Select returns one column for each item, which is SQL as in a SELECT list:
// "id", "price * quantity AS total", "address.*", "max(day)".
func (f *Frame) Select(items ...string) *Frame { return &Frame{f.internal().Select(items...)} }

// Where keeps the rows for which a SQL condition is true. Each ? in it takes the
// next of args, as a value and never as SQL. With a window function, it acts as QUALIFY.
func (f *Frame) Where(condition string, args ...any) *Frame {
	return &Frame{f.internal().Where(condition, args...)}
}

// WithColumn adds a column computed by a SQL expression, or replaces the column of
// that name in place.
func (f *Frame) WithColumn(name, value string, args ...any) *Frame {
	return &Frame{f.internal().WithColumn(name, value, args...)}
}

// Drop leaves out the named columns, which must exist.
func (f *Frame) Drop(columns ...string) *Frame { return &Frame{f.internal().Drop(columns...)} }

// Rename gives a column a new name. Later steps cannot use the old one.
func (f *Frame) Rename(from, to string) *Frame { return &Frame{f.internal().Rename(from, to)} }

// CleanNames gives the columns, and the fields of their structs, their [schema.CleanName]:
// `Order Date` becomes order_date. Two that would get one name are an error. As the last
// step before [Table.Write] or [Table.Upsert], it lets their options have either spelling.
func (f *Frame) CleanNames() *Frame { return &Frame{f.internal().CleanNames()} }

// As lets later steps, such as a join, refer to the columns as alias.column.
func (f *Frame) As(alias string) *Frame { return &Frame{f.internal().As(alias)} }

// Distinct keeps one of each set of equal rows. NULL counts as equal to NULL.
func (f *Frame) Distinct() *Frame { return &Frame{f.internal().Distinct()} }

// OrderBy sorts by keys that are SQL as in ORDER BY: "day", "total DESC NULLS
// FIRST". By default NULL is the least value. Rows that tie keep their order.
func (f *Frame) OrderBy(keys ...string) *Frame { return &Frame{f.internal().OrderBy(keys...)} }

// Limit keeps the first n rows.
func (f *Frame) Limit(n int64) *Frame { return &Frame{f.internal().Limit(n)} }

// A JoinKind says which rows a join returns.
type JoinKind string

// The kinds of join.
const (
	// InnerJoin returns the pairs of rows that match.
	InnerJoin JoinKind = "inner"
	// LeftJoin, RightJoin and FullJoin add the rows of the left side, the right
	// side or both that have no match, with NULL for the other side's columns.
	LeftJoin  JoinKind = "left"
	RightJoin JoinKind = "right"
	FullJoin  JoinKind = "full"
	// SemiJoin returns the left rows that have a match, and AntiJoin the others.
	SemiJoin JoinKind = "semi"
	AntiJoin JoinKind = "anti"
)

// Join joins f with right on a SQL condition. Where both have a column of one name,
// tell them apart with [Frame.As].
func (f *Frame) Join(right *Frame, kind JoinKind, on string, args ...any) *Frame {
	return &Frame{f.internal().Join(right.internal(), string(kind), on, args...)}
}

// JoinUsing joins f with right where the named columns are equal. Those come first
// in the result, once each.
func (f *Frame) JoinUsing(right *Frame, kind JoinKind, column string, more ...string) *Frame {
	return &Frame{f.internal().JoinUsing(right.internal(), string(kind), append([]string{column}, more...))}
}

// Union returns the rows of f and then those of other, repeats included. Columns,
// and the fields of structs, are matched by name, and both sides must have the same.
func (f *Frame) Union(other *Frame) *Frame { return &Frame{f.internal().Union(other.internal())} }

// UnionFillingNulls is like Union, but gives NULL for a column or field that one
// side lacks.
func (f *Frame) UnionFillingNulls(other *Frame) *Frame {
	return &Frame{f.internal().UnionFillingNulls(other.internal())}
}
