package plan

import (
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/schema"
)

// A Matching says how a union pairs columns, and the fields of structs.
type Matching uint8

// The ways of matching.
const (
	// ByPosition is refused where a name sits at different positions.
	ByPosition Matching = iota
	// ByName needs the same names on both sides.
	ByName
	// ByNameOrNull fills in NULL for a name that one side lacks.
	ByNameOrNull
)

// Union returns the rows of left and then those of right.
func (b Builder) Union(left, right Relation, m Matching) (Relation, error) {
	s, err := commonFields(left.Schema(), right.Schema(), m, nil)
	if err != nil {
		return Relation{}, err
	}
	var inputs []*node
	for _, side := range []Relation{left, right} {
		n, err := b.conform(side, s, m)
		if err != nil {
			return Relation{}, err
		}
		if _, nested := n.op.(*union); nested {
			inputs = append(inputs, n.inputs...)
		} else {
			inputs = append(inputs, n)
		}
	}
	r := relationOf(newNode(&union{}, s, inputs...))
	return r, checkSize(r)
}

// CheckPositions refuses to pair two lists of columns by position if a name that
// both have would be paired with another, which is nearly always a mistake.
func CheckPositions(a, b schema.Schema) error {
	for i := range min(len(a), len(b)) {
		if j := b.Index(a[i].Name); j >= 0 && !strings.EqualFold(a[i].Name, b[i].Name) && !isConstant(a[i].Name) {
			return deltaerr.ColumnOrderMismatch.Errorf("%s is at position %d on one side and %d on the other, so matching by position would swap values; write BY NAME, or give the columns aliases",
				schema.Quote(a[i].Name), i+1, j+1)
		}
	}
	return nil
}

// isConstant reports whether a column's name is only the text of a constant, such
// as 1 or NULL, which says nothing about where the column belongs.
func isConstant(name string) bool {
	e, err := sql.ParseExpr(name)
	return err == nil && !hasAggregate(e) && !contains(e, isName) && e.String() == name
}

// commonFields returns the columns of a union, or the fields of its struct at path.
func commonFields(left, right schema.Schema, m Matching, path schema.Path) (schema.Schema, error) {
	if err := checkMatching(left, right, m, path); err != nil {
		return nil, err
	}
	var out schema.Schema
	for i, f := range left {
		if m != ByPosition {
			i = right.Index(f.Name)
		}
		var other schema.Type
		if i >= 0 {
			other = right[i].Type
		}
		t, err := commonType(f.Type, other, m, path.Child(f.Name))
		if err != nil {
			return nil, err
		}
		out = append(out, schema.Column(f.Name, t))
	}
	for _, f := range right {
		if m != ByPosition && left.Index(f.Name) < 0 {
			out = append(out, schema.Column(f.Name, f.Type))
		}
	}
	return out.AsNullable(), nil
}

func checkMatching(left, right schema.Schema, m Matching, path schema.Path) error {
	if m == ByPosition {
		if len(left) != len(right) {
			return deltaerr.UnionWidth.Errorf("the sides of a union differ in their number of columns: (%s) and (%s)", left, right)
		}
		return CheckPositions(left, right)
	}
	for _, sides := range [][2]schema.Schema{{left, right}, {right, left}} {
		for i, f := range sides[0] {
			if sides[0][:i].Index(f.Name) >= 0 {
				return deltaerr.DuplicateColumns.Errorf("cannot match by name, as one side of the union has two columns %s; rename one", path.Child(f.Name))
			}
			if m == ByName && sides[1].Index(f.Name) < 0 {
				return deltaerr.UnionColumnMissing.Errorf("only one side of the union has %s; the other has %s. Select the same columns, or use UnionFillingNulls",
					path.Child(f.Name), strings.Join(each(sides[1].Names(), schema.Quote), ", "))
			}
		}
	}
	return nil
}

func commonType(a, b schema.Type, m Matching, path schema.Path) (schema.Type, error) {
	if a.Kind == b.Kind && a.Kind.IsNested() {
		fields, err := commonFields(a.Fields, b.Fields, m, path)
		if err == nil && a.Kind == schema.Map {
			return schema.MapOf(fields[0].Type, fields[1].Type), nil
		}
		return schema.Type{Kind: a.Kind, Fields: fields}, err
	}
	t, ok := expr.CommonType(a, b)
	if !ok {
		return t, deltaerr.IncompatibleColumnType.Errorf("%s is %s on one side of the union and %s on the other; cast one of them", path, a, b)
	}
	return t, nil
}

// conform returns the rows of r with the columns of s.
func (b Builder) conform(r Relation, s schema.Schema, m Matching) (*node, error) {
	own := r.Schema()
	if own.Equal(s) {
		return r.output(), nil
	}
	exprs, err := eachOrError(ascending(len(s)), func(i int) (e *expr.Expr, err error) {
		t := s[i].Type
		if m != ByPosition {
			i = own.Index(s[i].Name)
		}
		if i < 0 {
			return expr.Null(t), nil
		}
		e = r.reference(r.columns[i])
		if arranged := arrange(e.Type, t); m != ByPosition && !arranged.Equal(e.Type) {
			if e, err = b.scope().Convert(e, arranged, expr.Exact); err != nil {
				return nil, err
			}
		}
		return b.cast(e, t)
	})
	if err != nil {
		return nil, err
	}
	return newProject(r.node, exprs, s.Names()), nil
}

// arrange returns the type that has the fields of like, in their order, with the
// leaves of t where it has them.
func arrange(t, like schema.Type) schema.Type {
	if !t.Kind.IsNested() {
		return t
	}
	like.Fields = each(like.Fields, func(f schema.Field) schema.Field {
		if i := t.Fields.Index(f.Name); i >= 0 {
			f.Type = arrange(t.Fields[i].Type, f.Type)
		}
		return f
	})
	return like
}
