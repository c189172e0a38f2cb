package exec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

var (
	long   = schema.Of(schema.Long)
	limits = []int64{1, 1 << 30}
)

// numbered returns n random rows of the given types, and their positions as a
// last column.
func numbered(rng *rand.Rand, types []schema.Type, n int) (schema.Schema, arrow.RecordBatch) {
	var s schema.Schema
	for i, t := range types {
		s = append(s, schema.Column(fmt.Sprint("c", i), t))
	}
	columns := slices.Clone(batchtest.Random(rng, s, n).Columns())
	positions := make([]int64, n)
	for i := range positions {
		positions[i] = int64(i)
	}
	s = append(s, schema.Column("row", long))
	return s, batch.New(s, append(columns, longs(positions)), n)
}

func randomTypes(rng *rand.Rand, n int) []schema.Type {
	types := make([]schema.Type, n)
	for i := range types {
		types[i] = batchtest.RandomType(rng, rng.IntN(2))
	}
	return types
}

// pieces lends b in parts, and zeroes each that is given back.
func pieces(rng *rand.Rand, b arrow.RecordBatch) batch.Seq {
	var batches []arrow.RecordBatch
	for from, n := 0, int(b.NumRows()); from < n; {
		to := min(from+1+rng.IntN(30), n)
		batches, from = append(batches, batch.SliceRows(b, from, to)), to
	}
	return batch.Map(batch.Of(batches...), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		b = batch.SpliceRows(nil, []arrow.RecordBatch{b}, []batch.Run{{To: int32(b.NumRows())}})
		return batch.Lend(b, func() {
			for _, column := range b.Columns() {
				wipe(column.Data())
			}
		}), nil
	})
}

func wipe(data arrow.ArrayData) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			clear(buffer.Bytes())
		}
	}
	for _, child := range data.Children() {
		wipe(child)
	}
}

func collect(t *testing.T, in batch.Seq) []arrow.RecordBatch {
	t.Helper()
	batches, err := batch.Collect(in)
	if err != nil {
		t.Fatal(err)
	}
	return batches
}

// keyText prints the given columns of each row so that equal keys print alike.
func keyText(b arrow.RecordBatch, columns []int) []string {
	lines := make([]string, b.NumRows())
	for i := range lines {
		for _, c := range columns {
			lines[i] += negativeZero.ReplaceAllString(batchtest.Format(b.Column(c), i), "0$1") + "|"
		}
	}
	return lines
}

var negativeZero = regexp.MustCompile(`-0($|[^.\d])`)

func sameLines(t *testing.T, seed uint64, want, got []string) {
	t.Helper()
	if !slices.Equal(want, got) {
		t.Fatalf("seed %d: %s", seed, cmp.Diff(want, got))
	}
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func TestKeyTableNumbersDistinctKeys(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		types := randomTypes(rng, 1+rng.IntN(3))
		_, b := numbered(rng, types, 200)
		text, table := keyText(b, lists.Ascending(len(types))), NewKeyTable(types)
		ids, hashes, row := map[string]int32{}, map[string]uint64{}, 0
		for _, piece := range collect(t, pieces(rng, b)) {
			keys := piece.Columns()[:len(types)]
			before, known, hashed := table.Find(keys, nil), int32(table.Len()), Hash(keys, nil)
			for i, id := range table.Insert(keys, nil) {
				if _, ok := ids[text[row]]; !ok {
					ids[text[row]], hashes[text[row]] = int32(len(ids)), hashed[i]
				}
				found := id
				if id >= known {
					found = -1
				}
				if id != ids[text[row]] || before[i] != found || hashed[i] != hashes[text[row]] {
					t.Fatalf("seed %d: %s has id %d and was found as %d; want id %d", seed, text[row], id, before[i], ids[text[row]])
				}
				row++
			}
		}
	}
}

func TestKeysOfOnePartitionSpreadOverATable(t *testing.T) {
	for _, types := range [][]schema.Type{{long}, {schema.Of(schema.Binary)}, {long, long}} {
		s, b := numbered(rand.New(rand.NewPCG(1, 0)), nil, 50_000)
		keys := slices.Repeat(b.Columns(), len(types))
		if types[0].Kind == schema.Binary {
			keys[0] = encoded(keys[0])
		}
		s = append(slices.Repeat(schema.Schema{schema.Column("key", types[0])}, len(types)), s...)
		p := NewPartitioner(newEnv(t, 1), s, 8, 0)
		defer p.Close()
		if err := p.Add(batch.New(s, append(keys, b.Column(0)), 50_000), keys); err != nil {
			t.Fatal(err)
		}
		table := NewKeyTable(types)
		for _, part := range collect(t, p.Parts()[0].Batches()) {
			table.Insert(part.Columns()[:len(types)], nil)
		}
		steps := 0
		for at, s := range table.slots {
			if s.next != 0 {
				steps += (at - table.home(s.tag())) & (len(table.slots) - 1)
			}
		}
		if table.Len() < 5000 || table.Len() > 7500 || steps > 5*table.Len() {
			t.Errorf("%v: %d keys are %d slots from home", types, table.Len(), steps)
		}
	}
}

func TestLargeIndexFindsEveryKey(t *testing.T) {
	_, b := numbered(rand.New(rand.NewPCG(1, 0)), nil, 100_000)
	for _, types := range [][]schema.Type{{long}, {long, long, long, long}} {
		x := NewIndex(types, nil)
		x.Add(slices.Repeat([]arrow.Array{batch.Slice(b.Column(0), 60_000, 90_000)}, len(types)))
		for key, got := range x.First(slices.Repeat(b.Columns(), len(types)), nil) {
			want := int32(key - 60_000)
			if want < 0 || want >= 30_000 {
				want = -1
			}
			if got != want {
				t.Fatalf("%v: key %d is in row %d, want %d", types, key, got, want)
			}
		}
	}
}

func TestKeysOrderAsSpark(t *testing.T) {
	for _, c := range []struct {
		t      schema.Type
		values string
	}{
		{schema.Of(schema.Double), `null; "-Inf"; -1; 0; 1e-300; "+Inf"; "NaN"`},
		{schema.Of(schema.Float), `null; "-Inf"; -1; 0; 2; "NaN"`},
		{schema.Of(schema.Byte), `null; -128; -1; 0; 127`},
		{schema.Of(schema.Boolean), `null; false; true`},
		{schema.DecimalOf(38, 0), `null; "-99999999999999999999999"; "-1"; "1"; "99999999999999999999999"`},
		{schema.Of(schema.String), `null; ""; "\u0000"; "\u0000\u0000"; "\u0001"; "a"; "a\u0000b"; "ab"; "é"`},
		{schema.ArrayOf(long), `null; []; [null]; [-1]; [1]; [1, 0]; [2]`},
	} {
		b := batchtest.Parse(t, schema.Schema{schema.Column("v", c.t)}, `[{"v":`+strings.ReplaceAll(c.values, ";", `},{"v":`)+`}]`)
		var up, down rowKeys
		up.encode(b.Columns(), nil)
		down.encode(b.Columns(), []SortKey{{Descending: true, NullsLast: true}})
		for i := 1; i < int(b.NumRows()); i++ {
			if bytes.Compare(up.at(i-1), up.at(i)) >= 0 || bytes.Compare(down.at(i-1), down.at(i)) <= 0 {
				t.Errorf("%s: elements %d and %d of %s are out of order", c.t, i-1, i, c.values)
			}
		}
	}
}

func TestSortIsStableAtAnyMemoryLimit(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		types := randomTypes(rng, 1+rng.IntN(2))
		s, b := numbered(rng, types, rng.IntN(1000))
		keys := make([]SortKey, len(types))
		for i := range keys {
			keys[i] = SortKey{i, rng.IntN(2) == 0, rng.IntN(2) == 0}
		}
		var encoded rowKeys
		encoded.encode(b.Columns()[:len(keys)], keys)
		order := lists.Ascending(int(b.NumRows()))
		slices.SortStableFunc(order, func(i, j int) int { return bytes.Compare(encoded.at(i), encoded.at(j)) })
		want := pick(batchtest.Lines(b), order)
		for _, limit := range limits {
			e, in, top := newEnv(t, limit), batch.Stream{Schema: s, Batches: pieces(rng, b)}, rng.IntN(100)
			sameLines(t, seed, want, batchtest.Read(t, Sort(t.Context(), e, in, keys)))
			sameLines(t, seed, want[:min(top, len(want))], batchtest.Read(t, Top(t.Context(), e, in, keys, int64(top))))
		}
	}
}

func TestSortOfRowsThatAreOrderedUpToAPoint(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		_, b := numbered(rng, nil, 600)
		values := slices.Clone(batch.Values[int64](b.Column(0)))
		for range seed % 3 {
			values[rng.IntN(len(values))] = rng.Int64N(600)
		}
		s := schema.Schema{schema.Column("value", long)}
		b = batch.New(s, []arrow.Array{longs(values)}, len(values))
		want := batchtest.Lines(batch.New(s, []arrow.Array{longs(slices.Sorted(slices.Values(values)))}, len(values)))
		for _, limit := range limits {
			e, in, top := newEnv(t, limit), batch.Stream{Schema: s, Batches: pieces(rng, b)}, rng.IntN(300)
			sameLines(t, seed, want, batchtest.Read(t, Sort(t.Context(), e, in, []SortKey{{}})))
			sameLines(t, seed, want[:top], batchtest.Read(t, Top(t.Context(), e, in, []SortKey{{}}, int64(top))))
		}
	}
}

// A batch without NULLs is encoded a column at a time, and must agree with others.
func TestKeysDoNotDependOnOtherRows(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		_, b := numbered(rng, []schema.Type{batchtest.RandomType(rng, 0), batchtest.RandomType(rng, 0)}, 20)
		order := []SortKey{{0, rng.IntN(2) == 0, rng.IntN(2) == 0}, {1, rng.IntN(2) == 0, rng.IntN(2) == 0}}
		for row := range int32(20) {
			var alone, besideNull rowKeys
			alone.encode(batch.TakeRows(b, []int32{row, row}).Columns()[:2], order)
			besideNull.encode(batch.TakeRows(b, []int32{-1, row}).Columns()[:2], order)
			if !bytes.Equal(alone.at(1), besideNull.at(1)) {
				t.Fatalf("seed %d: row %d has the keys %x and %x", seed, row, alone.at(1), besideNull.at(1))
			}
		}
	}
}

func TestSortCellsAgreesWithSortWhateverTheEstimate(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s, b := numbered(rng, randomTypes(rng, 2), rng.IntN(600))
		keys := make([]int64, b.NumRows())
		for i := range keys {
			keys[i] = rng.Int64N(80)
		}
		s = append(s, schema.Column("key", long))
		b = batch.New(s, append(slices.Clone(b.Columns()), longs(keys)), len(keys))
		spec := CellSpec{Schema: s, Keys: []SortKey{{Column: 3}}, Locate: func(b arrow.RecordBatch) (_ arrow.RecordBatch, cells []uint16) {
			for _, key := range batch.Values[int64](b.Column(3)) {
				cells = append(cells, uint16(key/10))
			}
			return b, cells
		}}
		for range 8 {
			spec.Rows = append(spec.Rows, rng.Int64N(2)*rng.Int64N(200))
		}
		want := batchtest.Read(t, Sort(t.Context(), newEnv(t, 1<<30), batch.Stream{Schema: s, Batches: batch.Of(b)}, spec.Keys))
		for _, limit := range limits {
			sameLines(t, seed, want, batchtest.Read(t, SortCells(t.Context(), newEnv(t, limit), pieces(rng, b), spec)))
		}
	}
}

// nestedLoopJoin returns the row numbers that a join should yield.
func nestedLoopJoin(kind JoinKind, left, right int, match func(l, r int) (matches, unknown bool)) []string {
	var rows []string
	rightMatched := make([]bool, right)
	for l := range left {
		in := "false"
		for r := range right {
			if matches, unknown := match(l, r); matches {
				in, rightMatched[r] = "true", true
				if kind <= FullOuter {
					rows = append(rows, fmt.Sprintf("%d, %d", l, r))
				}
			} else if unknown && in == "false" {
				in = "NULL"
			}
		}
		switch {
		case kind == Existence:
			rows = append(rows, fmt.Sprintf("%d, %s", l, in))
		case kind == LeftSemi && in == "true", kind == LeftAnti && in != "true":
			rows = append(rows, fmt.Sprint(l))
		case (kind == LeftOuter || kind == FullOuter) && in != "true":
			rows = append(rows, fmt.Sprintf("%d, NULL", l))
		}
	}
	for r, matched := range rightMatched {
		if !matched && (kind == RightOuter || kind == FullOuter) {
			rows = append(rows, fmt.Sprintf("NULL, %d", r))
		}
	}
	return rows
}

func TestJoinAgreesWithNestedLoops(t *testing.T) {
	for seed := range uint64(210) {
		rng := rand.New(rand.NewPCG(seed, 0))
		kind, n := JoinKind(seed%7), rng.IntN(3)
		isIn := kind == Existence && n > 0 && seed%4 > 0
		types, keys := randomTypes(rng, n), lists.Ascending(n)
		s, left := numbered(rng, types, rng.IntN(1+rng.IntN(120)))
		_, right := numbered(rng, types, rng.IntN(1+rng.IntN(120)))
		rowNumbers := []int{n, 2*n + 1}
		spec := JoinSpec{Kind: kind, BuildKeys: keys, ProbeKeys: keys, NullSafe: make([]bool, n), Columns: rowNumbers}
		if kind == Existence {
			spec.Columns = []int{n, 2*n + 2}
		}
		spec.BuildLeft = !isIn && rng.IntN(2) == 0
		spec.Compared = make([]bool, n)
		for i := range n {
			spec.Compared[i] = isIn && (i == 0 || rng.IntN(2) == 0)
			spec.NullSafe[i] = !spec.Compared[i] && rng.IntN(2) == 0
		}
		if rng.IntN(2) == 0 {
			spec.Residual, spec.ResidualColumns = sumsToMultipleOfThree, rowNumbers
		}
		if kind == LeftSemi || kind == LeftAnti {
			spec.Columns = []int{n}
		}
		leftKeys := lists.Map(keys, func(c int) []string { return keyText(left, []int{c}) })
		rightKeys := lists.Map(keys, func(c int) []string { return keyText(right, []int{c}) })
		want := nestedLoopJoin(kind, int(left.NumRows()), int(right.NumRows()), func(l, r int) (matches, unknown bool) {
			possible := spec.Residual == nil || (l+r)%3 == 0
			for c := range n {
				hasNull := !spec.NullSafe[c] && (left.Column(c).IsNull(l) || right.Column(c).IsNull(r))
				unknown = unknown || hasNull
				possible = possible && (hasNull && spec.Compared[c] || !hasNull && leftKeys[c][l] == rightKeys[c][r])
			}
			return possible && !unknown, possible && unknown
		})
		if spec.BuildLeft {
			left, right = right, left
		}
		for _, limit := range limits {
			e := newEnv(t, limit)
			spec.Probe, spec.Build = batch.Stream{Schema: s, Batches: pieces(rng, left)}, NewSpool(e, s)
			if err := spec.Build.Fill(pieces(rng, right)); err != nil {
				t.Fatal(err)
			}
			sameLines(t, seed, sorted(want), sorted(batchtest.Read(t, Join(t.Context(), e, spec))))
			spec.Build.Close()
		}
	}
}

func TestSemiJoinOfOneRepeatedKeyGrowsWithItsRows(t *testing.T) {
	const rows = 4096
	s := schema.Schema{schema.Column("key", long)}
	zeros := batch.New(s, []arrow.Array{longs(make([]int64, rows))}, rows)
	allocated := func(batches int) uint64 {
		e := newEnv(t, 256<<10)
		in := batch.Stream{Schema: s, Batches: batch.Of(slices.Repeat([]arrow.RecordBatch{zeros}, batches)...)}
		spec := JoinSpec{Kind: LeftSemi, Probe: in, Build: NewSpool(e, s), BuildKeys: []int{0}, ProbeKeys: []int{0}, Columns: []int{0}}
		defer spec.Build.Close()
		if err := spec.Build.Fill(in.Batches); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		missing := int64(batches * rows)
		for _, b := range collect(t, Join(t.Context(), e, spec)) {
			missing -= b.NumRows()
		}
		runtime.ReadMemStats(&after)
		if missing != 0 {
			t.Errorf("%d rows are missing", missing)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(20), allocated(200); many > 15*few {
		t.Errorf("ten times the rows allocated %d bytes, against %d", many, few)
	}
}

func sumsToMultipleOfThree(b arrow.RecordBatch) (rows []int32, _ error) {
	for i, l := range batch.Values[int64](b.Column(0)) {
		if (l+batch.Values[int64](b.Column(1))[i])%3 == 0 {
			rows = append(rows, int32(i))
		}
	}
	return rows, nil
}

func TestAggregateAgreesWithOneGroupAtATime(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n := rng.IntN(3)
		s, b := numbered(rng, randomTypes(rng, n+1), 1+rng.IntN(400))
		value, row := n, n+1
		spec := AggregateSpec{Keys: lists.Ascending(n), Aggregators: []Aggregator{
			{Function: expr.Count, Column: AllRows}, {Function: expr.Count, Column: value}, {Function: expr.Sum, Column: row},
			{Function: expr.Min, Column: value}, {Function: expr.Max, Column: value},
		}}
		if seed%2 == 0 {
			spec.Aggregators = append(spec.Aggregators, Aggregator{Function: expr.Count, Column: value, Distinct: true}, Aggregator{Function: expr.Sum, Column: row, Distinct: true})
		}
		members := map[string][]int{}
		for i, key := range keyText(b, spec.Keys) {
			members[key] = append(members[key], i)
		}
		var encoded rowKeys
		encoded.encode(b.Columns()[value:row], nil)
		text := keyText(b, []int{value})
		var want []string
		for key, rows := range members {
			all, sum := len(rows), 0
			for _, i := range rows {
				sum += i
			}
			rows = slices.DeleteFunc(rows, b.Column(value).IsNull)
			slices.SortFunc(rows, func(i, j int) int { return bytes.Compare(encoded.at(i), encoded.at(j)) })
			values, extremes := pick(text, rows), "NULL|NULL|"
			if len(values) > 0 {
				extremes = values[0] + values[len(values)-1]
			}
			line := fmt.Sprintf("%s%d|%d|%d|%s", key, all, len(values), sum, extremes)
			if seed%2 == 0 {
				line += fmt.Sprintf("%d|%d|", len(slices.Compact(values)), sum)
			}
			want = append(want, line)
		}
		for _, limit := range limits {
			var got []string
			for out, err := range Aggregate(t.Context(), newEnv(t, limit), batch.Stream{Schema: s, Batches: pieces(rng, b)}, spec) {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, keyText(out, lists.Ascending(int(out.NumCols())))...)
			}
			sameLines(t, seed, sorted(want), sorted(got))
		}
	}
}

func TestSumsOverflowOnlyInTheResult(t *testing.T) {
	const most, nines = `9223372036854775807`, `"99999999999999999999999999999999999999"`
	for _, c := range []struct {
		f            expr.Reducer
		t            schema.Type
		values, want string
	}{
		{expr.Sum, long, most + ";" + most + ";-" + most, most},
		{expr.Sum, long, most + ";1", "overflow"},
		{expr.Sum, long, "null", "NULL"},
		{expr.Avg, long, most + ";" + most, "9.223372036854776e+18"},
		{expr.Sum, schema.DecimalOf(38, 0), strings.Repeat(nines+";", 4) + `"0"`, "overflow"},
		{expr.Sum, schema.DecimalOf(38, 0), nines + `;"1"`, "overflow"},
		{expr.Avg, schema.DecimalOf(5, 0), `"-2";"0";"0"`, "-0.6667"},
		{expr.Avg, schema.Of(schema.Double), `1;null;2`, "1.5"},
	} {
		s := schema.Schema{schema.Column("v", c.t)}
		b := batchtest.Parse(t, s, `[{"v":`+strings.ReplaceAll(c.values, ";", `},{"v":`)+`}]`)
		spec := AggregateSpec{Aggregators: []Aggregator{{Function: c.f, Name: "result"}}}
		out, err := batch.Collect(Aggregate(t.Context(), newEnv(t, 1<<20), batch.Stream{Schema: s, Batches: batch.Of(b)}, spec))
		got := strings.Join(batchtest.Lines(out...), "\n")
		if errors.Is(err, deltaerr.ArithmeticOverflow) {
			got = "overflow"
		}
		if got != c.want {
			t.Errorf("function %d of %s gave %s, %v; want %s", c.f, c.values, got, err, c.want)
		}
	}
}

func TestCancellationStopsSpillingOperators(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	s, b := numbered(rng, nil, 2000)
	e := newEnv(t, 64<<10)
	build := NewSpool(e, s)
	defer build.Close()
	if err := build.Fill(pieces(rng, b)); err != nil {
		t.Fatal(err)
	}
	for name, operator := range map[string]func(context.Context, batch.Stream) batch.Seq{
		"sort": func(ctx context.Context, in batch.Stream) batch.Seq { return Sort(ctx, e, in, []SortKey{{}}) },
		"aggregate": func(ctx context.Context, in batch.Stream) batch.Seq {
			return Aggregate(ctx, e, in, AggregateSpec{Keys: []int{0}})
		},
		"join": func(ctx context.Context, in batch.Stream) batch.Seq {
			return Join(ctx, e, JoinSpec{Build: build, Probe: in, BuildKeys: []int{0}, ProbeKeys: []int{0}})
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		in := batch.Map(pieces(rng, b), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			if batch.Values[int64](b.Column(0))[0] > 1800 {
				cancel()
			}
			return b, nil
		})
		if _, err := batch.Collect(operator(ctx, batch.Stream{Schema: s, Batches: in})); !errors.Is(err, context.Canceled) {
			t.Errorf("%s ended with %v", name, err)
		}
		cancel()
	}
}
