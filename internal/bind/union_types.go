package bind

import (
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/fold"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/sqlexpr"
	"github.com/deltastore/deltastore/schema"
)

// CheckPositions refuses to pair two lists of columns by position if a name that
// both have would be paired with another, which is nearly always a mistake. byName
// says how the statement would match them by name.
func CheckPositions(a, b schema.Schema, byName string) error {
	inB := b.Indexer()
	for i := range min(len(a), len(b)) {
		if j := inB(a[i].Name); j >= 0 && !strings.EqualFold(a[i].Name, b[i].Name) && !isConstant(a[i].Name) {
			return deltaerr.ColumnOrderMismatch.Errorf("%s is at position %d on one side and %d on the other, so matching by position would swap values; %s, or give the columns aliases",
				schema.Quote(a[i].Name), i+1, j+1, byName)
		}
	}
	return nil
}

// isConstant reports whether a column's name is only the text of a constant, such
// as 1 or NULL, which says nothing about where the column belongs.
func isConstant(name string) bool {
	e, err := sqlexpr.Parse(name)
	return err == nil && !hasAggregate(e) && !expr.Contains(e, isName) && e.String() == name
}

// commonFields returns the columns of a set operation, or the fields of its struct at path.
func commonFields(left, right schema.Schema, m Matching, path schema.Path) (schema.Schema, error) {
	if err := checkMatching(left, right, m, path); err != nil {
		return nil, err
	}
	var out schema.Schema
	inLeft := left.Indexer()
	inRight := right.Indexer()
	for i, f := range left {
		if m.usesNames() {
			i = inRight(f.Name)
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
		if m.usesNames() && inLeft(f.Name) < 0 {
			out = append(out, schema.Column(f.Name, f.Type))
		}
	}
	return out.AsNullable(), nil
}

func checkMatching(left, right schema.Schema, m Matching, path schema.Path) error {
	if !m.usesNames() {
		if len(left) != len(right) {
			return deltaerr.UnionWidth.Errorf("the two sides differ in their number of columns: (%s) and (%s)", left, right)
		}
		if m == byPositionAlone {
			return nil
		}
		return CheckPositions(left, right, "write BY NAME")
	}
	for _, sides := range [][2]schema.Schema{{left, right}, {right, left}} {
		seen := map[string]bool{}
		inOther := sides[1].Indexer()
		for _, f := range sides[0] {
			if seen[fold.Name(f.Name)] {
				return deltaerr.DuplicateColumns.Errorf("cannot match by name, as one side has two columns %s; rename one", path.Child(f.Name))
			}
			seen[fold.Name(f.Name)] = true
			if m == ByName && inOther(f.Name) < 0 {
				return deltaerr.UnionColumnMissing.Errorf("only one side has %s; the other has %s. Select the same columns, or for a union use UnionFillingNulls",
					path.Child(f.Name), strings.Join(lists.Map(sides[1].Names(), schema.Quote), ", "))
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
	if a.IsChar() && b.IsChar() {
		a.Length.Max = max(a.Length.Max, b.Length.Max)
		b.Length.Max = a.Length.Max
	}
	t, ok := expr.CommonType(a, b)
	if !ok {
		return t, deltaerr.IncompatibleColumnType.Errorf("%s is %s on one side and %s on the other; cast one of them", path, a, b)
	}
	return t, nil
}
