package expr_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

func TestMayMatch(t *testing.T) {
	// Bounds give the least and greatest values, or NULL if unknown, of ten rows.
	for _, c := range []struct {
		column, min, max string
		nulls            int64
		kept, skipped    []string
	}{
		{"int", "5", "9", 0,
			[]string{"x = 5", "x >= 9L", "x < 5.5", "x != 5", "x IN (1, 7)", "x = '9'", "x + 1 = 99", "x = 1 OR x = 6", "NOT x <=> 1"},
			[]string{"x = 4", "9 < x", "x < 5", "x > 9.5D", "x IN (1, 10)", "x IS NULL", "x = NULL", "x <=> NULL", "NOT (x < 10)", "x = 6 AND x = 1", "x NOT IN (1, NULL)", "x = 1 OR x = 10"}},
		{"int", "5", "5", 1, []string{"NOT x <=> 5", "x <=> NULL"}, []string{"x != 5", "x NOT IN (4, 5)"}},
		{"int", "NULL", "NULL", 10, []string{"x IS NULL"}, []string{"x = 1", "x IS NOT NULL", "x NOT IN (1, 2)"}},
		{"int", "NULL", "9", -1, []string{"x IS NULL", "x IS NOT NULL", "x = -99", "x <=> NULL"}, []string{"x = 10"}},
		{"double", "1", "1", 0,
			[]string{"x > 2", "x = 'NaN'", "x != 1", "x IN (5, 'NaN')", "NOT x < 2", "x NOT IN (1, 2)", "x > 2 AND x <= 'NaN'"},
			[]string{"x BETWEEN 3 AND 4", "x = 2", "x < 1", "x IN (5, 6)"}},
		{"float", "'NaN'", "'NaN'", 0, []string{"x = 1", "x < 0.1"}, nil},
		{"double", "0.0D", "1", 0, []string{"x = -0.0D", "x <= -0.0D"}, []string{"x < -0.0D"}},
		{"bigint", "9007199254740993", "9007199254740993", 0,
			[]string{"x = 9007199254740993", "x = 9007199254740992D"}, []string{"x = 9007199254740992", "x = 9007199254740992.0"}},
		{"decimal(18,0)", "999999999999999999", "999999999999999999", 0,
			[]string{"x = '999999999999999999'"}, []string{"x = '999999999999999998'"}},
		{"string", "'bb'", "'dd'", 0,
			[]string{"x LIKE 'b%'", "x LIKE 'dd_'", "x LIKE '%a'", "x NOT LIKE 'a%'", "x ILIKE 'C%'", "x = 5"},
			[]string{"x LIKE 'a%'", "x LIKE 'ba%'", "startswith(x, 'de')", "x = 'b'"}},
		{"boolean", "false", "false", 0, []string{"NOT x"}, []string{"x", "x IS TRUE"}},
		{"timestamp", "'0001-01-01'", "'2024-03-05 10:00:00'", 0,
			[]string{"x < '0001-01-02'", "year(x) = 2024", "date(x) = '2024-03-05'", "month(x) = 12"},
			[]string{"x > '9999-12-31'", "year(x) = 2025", "date(x) = '2024-03-06'", "date_trunc('month', x) > '2024-03-01'"}},
	} {
		s := scopeOf("x " + c.column)
		bound := func(text string) arrow.Array { return must(bind(s, "CAST("+text+" AS "+c.column+")")).Value }
		bounds := batch.Bounds{Min: bound(c.min), Max: bound(c.max), Nulls: []int64{c.nulls}, Rows: []int64{10}}
		for i, text := range slices.Concat(c.kept, c.skipped) {
			e := must(bind(s, text))
			if got := expr.MayMatch(e, 1, func(schema.Path) batch.Bounds { return bounds })[0]; got != (i < len(c.kept)) {
				t.Errorf("%s in [%s, %s] with %d NULLs: %s gives %v", c.column, c.min, c.max, c.nulls, text, got)
			}
			if i < len(c.kept) && !expr.MayMatch(e, 1, func(schema.Path) batch.Bounds { return batch.Bounds{} })[0] {
				t.Errorf("%s skips a file that has no statistics", text)
			}
		}
	}
}

func describe(l *expr.Lookup) string {
	if l == nil {
		return "none"
	}
	if l.Values != nil {
		return fmt.Sprintf("%s %s: %s", l.Path, l.Values.DataType(), values(l.Values))
	}
	var parts []string
	for _, part := range slices.Concat(l.All, l.Any) {
		parts = append(parts, describe(part))
	}
	return map[bool]string{true: "all", false: "any"}[l.All != nil] + "(" + strings.Join(parts, "; ") + ")"
}

func TestLookups(t *testing.T) {
	s := scopeOf("b tinyint, n bigint, s struct<k:string>")
	for text, want := range map[string]string{
		"b = 5":                             "b int8: 5",
		"'7' <=> n AND b > 1":               "n int64: 7",
		"n IN (2, NULL, 1.0, 2)":            "n int64: 1, 2",
		"s.K = 'a' OR (n = 1 AND b = 2)":    `any(s.k utf8: "a"; all(n int64: 1; b int8: 2))`,
		"n = 1 OR b > 1":                    "none",
		"n <=> NULL":                        "none",
		"NOT n = 1":                         "none",
		"s.k = 1":                           "none",
		"n = 9007199254740992D":             "none",
		"CAST(n AS int) = 1 OR n IN (1, 2)": "none",
	} {
		if got := describe(expr.Lookups(must(bind(s, text)))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// A generator makes random conditions from the values of its data.
type generator struct {
	*rand.Rand
	schema schema.Schema
	data   arrow.RecordBatch
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g generator) literal(column int) *expr.Expr {
	if g.IntN(5) == 0 {
		column = g.IntN(len(g.schema))
	}
	row := g.IntN(int(g.data.NumRows()))
	return expr.Literal(batch.Slice(g.data.Column(column), row, row+1), g.schema[column].Type)
}

func (g generator) condition(depth int) *expr.Expr {
	i := g.IntN(len(g.schema))
	x := expr.Name(g.schema[i].Name)
	switch g.IntN(8) {
	case 0:
		x = expr.Cast(x, g.literal(g.IntN(len(g.schema))).Type)
	case 1:
		x, i = expr.Call(pick(g.Rand, "year", "unix_seconds", "negative"), x), 1
	}
	switch n := g.IntN(10); {
	case n < 3 && depth > 0:
		return expr.Call(pick(g.Rand, "and", "or"), g.condition(depth-1), g.condition(depth-1))
	case n < 5 && depth > 0:
		return expr.Not(g.condition(depth - 1))
	case n == 5:
		return expr.Call(pick(g.Rand, "isnull", "isnotnull"), x)
	case n == 6:
		list := []*expr.Expr{x}
		for range 1 + g.IntN(12) {
			list = append(list, g.literal(i))
		}
		return expr.Call("in", list...)
	case n == 7:
		return expr.Call(pick(g.Rand, "=", "<", ">=", "<=>"), g.literal(i), x)
	}
	return expr.Call(pick(g.Rand, "=", "!=", "<", "<=", ">", ">=", "<=>", "startswith"), x, g.literal(i))
}

// bounds returns the statistics of each run of size rows, leaving out NaN as
// other writers do, and some bounds and counts altogether.
func (g generator) bounds(a arrow.Array, size int) batch.Bounds {
	var b batch.Bounds
	var lows, highs []int32
	compare := expr.Comparator(a, a)
	for from := 0; from < a.Len(); from += size {
		low, high := -1, -1
		for i := from; i < from+size; i++ {
			if a.IsNull(i) || arrow.IsFloating(a.DataType().ID()) && a.ValueStr(i) == "NaN" {
				continue
			}
			if low < 0 || compare(i, low) < 0 {
				low = i
			}
			if high < 0 || compare(i, high) > 0 {
				high = i
			}
		}
		nulls := int64(batch.Slice(a, from, from+size).NullN())
		lows, highs = append(lows, int32(pick(g.Rand, low, low, low, -1))), append(highs, int32(pick(g.Rand, high, high, high, -1)))
		b.Nulls, b.Rows = append(b.Nulls, pick(g.Rand, nulls, nulls, -1)), append(b.Rows, int64(size))
	}
	b.Min, b.Max = batch.Take(a, lows), batch.Take(a, highs)
	return b
}

// randomConditions yields conditions that bind and can be computed, with their values.
func randomConditions(check func(g generator, s expr.Scope, unbound, e *expr.Expr, result arrow.Array)) {
	s := scopeOf("b tinyint, i int, l bigint, f float, d double, m decimal(9,2), w decimal(30,4), s string, day date, ts timestamp, ntz timestamp_ntz, ok boolean")
	zones := []*time.Location{time.UTC, must(time.LoadLocation("America/St_Johns"))}
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		g := generator{r, s.Schema, batch.SliceRows(batchtest.Random(r, s.Schema, 63), 3, 63)}
		s.Zone = zones[seed%2]
		for range 150 {
			unbound := g.condition(2)
			if e, err := s.BindCondition(unbound); err == nil {
				if result, err := expr.Eval(e, g.data); err == nil {
					check(g, s, unbound, e, result)
				}
			}
		}
	}
}

func TestSkippingNeverDropsAMatch(t *testing.T) {
	const size = 2
	skipped := 0
	randomConditions(func(g generator, s expr.Scope, _, e *expr.Expr, result arrow.Array) {
		may := expr.MayMatch(e, result.Len()/size, func(path schema.Path) batch.Bounds {
			return g.bounds(batch.Leaf(g.data, s.Schema, path), size)
		})
		for _, row := range batch.Selected(result) {
			if !may[row/size] {
				t.Fatalf("%s skips the row %s", e, batchtest.Lines(g.data)[row])
			}
		}
		skipped += len(slices.DeleteFunc(may, func(kept bool) bool { return kept }))
	})
	if skipped < 10_000 {
		t.Errorf("only %d runs of rows were skipped", skipped)
	}
}

// Putting a row's values in place of the columns gives a constant, which takes
// none of the short cuts for columns, sets or selections.
func TestBatchesAgreeWithSingleRows(t *testing.T) {
	randomConditions(func(g generator, s expr.Scope, unbound, e *expr.Expr, result arrow.Array) {
		if got, want := must(expr.Filter(e, g.data)), batch.Selected(result); !slices.Equal(got, want) {
			t.Fatalf("%s selects %v, but is true for %v", e, got, want)
		}
		row := g.IntN(result.Len())
		constant, err := s.Bind(expr.Rewrite(unbound, func(node *expr.Expr) *expr.Expr {
			if node.Op != expr.OpName {
				return node
			}
			i := s.Schema.Index(node.Path[0])
			return expr.Literal(batch.Slice(g.data.Column(i), row, row+1), s.Schema[i].Type)
		}))
		if err == nil && values(constant.Value) != batchtest.Format(result, row) {
			t.Fatalf("%s is %s for %s, but %s as a constant", unbound, batchtest.Format(result, row), batchtest.Lines(g.data)[row], constant)
		}
	})
}

func TestSetsAgreeWithComparisons(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		s := schema.Schema{schema.Column("x", batchtest.RandomType(r, 1))}
		data, members := batchtest.Random(r, s, 40), batchtest.Random(r, s, r.IntN(20)).Column(0)
		got, compare := must(expr.Eval(expr.InSet(expr.Column(s, 0), members), data)), expr.Comparator(data.Column(0), members)
		for i := range got.Len() {
			want := "false"
			for j := range members.Len() {
				if data.Column(0).IsNull(i) || members.IsNull(j) {
					want = "NULL"
				} else if compare(i, j) == 0 {
					want = "true"
					break
				}
			}
			if batchtest.Format(got, i) != want {
				t.Fatalf("seed %d: %s IN (%s) is %s", seed, batchtest.Format(data.Column(0), i), values(members), batchtest.Format(got, i))
			}
		}
	}
}
