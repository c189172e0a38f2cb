package merge_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
	"github.com/deltastore/deltastore/txlog"
)

func (tb *table) newChanges(key ...string) *merge.Changes {
	return merge.NewChanges(merge.ChangesOptions{Key: key, Memory: tb.env.Memory, TempDir: tb.env.TempDir})
}

// changeBatch takes a letter for the kind of each row, and rows as [table.rowsOf] does.
func (tb *table) changeBatch(kinds, rows string, unchanged ...merge.Cell) merge.ChangeBatch {
	in := tb.rowsOf(rows)
	b := merge.ChangeBatch{Schema: in.Schema, Rows: batch.ConcatRows(must(batch.Collect(in.Batches))(tb)), Unchanged: unchanged}
	for _, letter := range kinds {
		b.Kinds = append(b.Kinds, merge.ChangeKind(strings.IndexRune("?IUDB", letter)))
	}
	return b
}

// applying returns the operation that adds batches to c, applies it and closes it.
func (tb *table) applying(c *merge.Changes, batches ...merge.ChangeBatch) func() (merge.Result, error) {
	return func() (merge.Result, error) {
		defer c.Close()
		for _, b := range batches {
			if err := c.Add(b); err != nil {
				return merge.Result{}, err
			}
		}
		return tb.engine().Apply(tb.Context(), c, merge.ApplyOptions{MergeSchema: true, Create: true})
	}
}

func TestChangedKeysCarryUnchangedValues(t *testing.T) {
	inEverySetup(t, func(t *testing.T, s setup) {
		tb := s.create(t, "id int NOT NULL, text string NOT NULL").add("(1, 'one'), (2, 'two')", "(3, 'three')")
		// The keys 1 and 2 are swapped by way of 9, and 3 is used again.
		swap := tb.changeBatch("BUBUBUDIU",
			"id int, text string | (1, NULL), (9, NULL), (2, NULL), (1, NULL), (9, NULL), (2, NULL), (3, NULL), (3, 'new'), (3, NULL)",
			merge.Cell{Row: 1, Column: 1}, merge.Cell{Row: 3, Column: 1}, merge.Cell{Row: 5, Column: 1}, merge.Cell{Row: 8, Column: 1})
		equal(t, tb.checked(tb.applying(tb.newChanges("id"), swap)).Updated, 3)
		tb.expect("(1, 'two'), (2, 'one'), (3, 'new')")
	})
}

func TestAKeyThatIsLeftOutComesFromTheBefore(t *testing.T) {
	tb := setup{}.create(t, "id string, n int").add("('long', 1)")
	tb.checked(tb.applying(tb.newChanges("id"), tb.changeBatch("BU", "id string, n int | ('long', NULL), (NULL, 2)", merge.Cell{Row: 1})))
	tb.expect("('long', 2)")
}

func TestRowsWithoutAKeyAreToldApartExactly(t *testing.T) {
	for columnType, values := range map[string][2]string{
		"double":                  {"0D", "double('-0.0')"},
		"float":                   {"float('NaN')", "NULL"},
		"array<double>":           {"array(0D, NULL)", "array(double('-0.0'), NULL)"},
		"array<string>":           {"array('a, b')", "array('a', 'b')"},
		"map<string, string>":     {"map('a', 'null')", "map('a', NULL)"},
		"map<string, timestamp>":  {"map('a', timestamp'2020-01-01 00:00:00.000001')", "map('a', timestamp'2020-01-01 00:00:00.000002')"},
		"variant":                 {`parse_json('"1"')`, "parse_json('1')"},
		"struct<a: int, b: date>": {"named_struct('a', NULL, 'b', NULL)", "NULL"},
		"binary":                  {"X''", "NULL"},
	} {
		t.Run(columnType, func(t *testing.T) {
			for i := range values {
				gone, kept := "("+values[i]+")", "("+values[1-i]+")"
				tb := with(vectors).create(t, "v "+columnType).add(kept, gone, gone, kept)
				tb.checked(tb.applying(tb.newChanges(), tb.changeBatch("D", "v "+columnType+" | "+gone)))
				tb.expect(kept + ", " + kept + ", " + gone)
			}
		})
	}
}

func TestColumnsThatChangeWithinABatch(t *testing.T) {
	for _, key := range [][]string{{"id"}, nil} {
		tb := with("delta.enableTypeWidening").create(t, "id int, old string").add("(1, 'a'), (2, 'b')")
		tb.checked(tb.applying(tb.newChanges(key...),
			tb.changeBatch("II", "id int, old string | (3, 'c'), (4, 'd')"),
			tb.changeBatch("BU", "id bigint, old string, new int | (1, 'a', NULL), (5000000000, 'a', 7)"),
			tb.changeBatch("DD", "id bigint, new int | (2, NULL), (4, NULL)")))
		tb.expect("(3, 'c', NULL), (5000000000, 'a', 7)")
	}
}

func TestChangesWithCleanNames(t *testing.T) {
	tb := missing(t)
	c := merge.NewChanges(merge.ChangesOptions{Key: []string{"Order ID"}, CleanNames: true})
	tb.checked(tb.applying(c, tb.changeBatch("IU", "`Order ID` int, Ship struct<`Zip Code`: int> | (1, named_struct('Zip Code', 5)), (1, NULL)", merge.Cell{Row: 1, Column: 1})))
	equal(t, tb.snapshot().Schema().Equal(must(schema.Parse("order_id int, ship struct<zip_code: int>"))(t)), true)
	tb.expect("(1, named_struct('zip_code', 5))")
}

func TestATruncationAlone(t *testing.T) {
	inEverySetup(t, func(t *testing.T, s setup) {
		tb := s.create(t, "id int").add("(1), (2)")
		equal(t, tb.checked(tb.applying(tb.newChanges("id"))).Committed, false)
		c := tb.newChanges("id")
		c.Truncate()
		equal(t, tb.checked(tb.racing(func() { tb.rival().add("(3)") }).applying(c)).Deleted, 3)
		tb.expect("")
	})
}

func TestInsertsAloneReadNoFile(t *testing.T) {
	tb := setup{}.create(t, "id int").add("(1), (9)")
	tb.calls.Reset()
	tb.checked(tb.applying(tb.newChanges("id"), tb.changeBatch("IIU", "id int | (4), (5), (5)")))
	equal(t, tb.opened(), 0)
	tb.expect("(1), (4), (5), (9)")
}

func TestChangesThatDoNotFit(t *testing.T) {
	tb := with("delta.constraints.positive=id > 0").create(t, "id int, text string NOT NULL").add("(1, 'a'), (2, 'b'), (2, 'c')")
	text := merge.Cell{Column: 1}
	for _, c := range []struct {
		key, kinds, rows string
		unchanged        []merge.Cell
		class            error
		mention          string
	}{
		{"id", "U", "(7, 'x')", nil, deltaerr.Drifted, "(id = 7) that the table lacks"},
		{"id", "U", "(7, NULL)", []merge.Cell{text}, deltaerr.Drifted, "the table lacks"},
		{"id", "BU", "(7, NULL), (8, NULL)", []merge.Cell{{Row: 1, Column: 1}}, deltaerr.Drifted, "(id = 7)"},
		{"id", "D", "(7, NULL)", nil, deltaerr.Drifted, "the table lacks"},
		{"id", "U", "(2, NULL)", []merge.Cell{text}, deltaerr.Drifted, "has twice"},
		{"id", "DU", "(1, NULL), (1, 'x')", nil, deltaerr.Drifted, "an earlier change"},
		{"", "DD", "(1, 'a'), (1, 'a')", nil, deltaerr.Drifted, "the table lacks"},
		{"", "DI", "(5, 'a'), (5, 'a')", nil, deltaerr.Drifted, "the table lacks"},
		{"id", "UI", "(1, 'x'), (1, 'y')", nil, deltaerr.RepeatedKey, "id = 1"},
		{"id", "U", "(1, NULL)", nil, deltaerr.ErrConstraint, "text"},
		{"id", "BU", "(1, NULL), (-1, 'x')", nil, deltaerr.ErrConstraint, "positive"},
		{"id", "II", "(5, 'x')", nil, deltaerr.InvalidArgument, "2 Kinds"},
		{"id", "?", "(5, 'x')", nil, deltaerr.InvalidArgument, "unknown kind"},
		{"id", "B", "(1, 'x')", nil, deltaerr.InvalidArgument, "no Update follows"},
		{"", "U", "(1, 'x')", nil, deltaerr.InvalidArgument, "neither a key nor a Before"},
		{"nope", "I", "(5, 'x')", nil, deltaerr.InvalidArgument, "lacks nope"},
		{"id", "I", "(5, NULL)", []merge.Cell{text}, deltaerr.InvalidArgument, "no Update"},
		{"id", "U", "(NULL, 'x')", []merge.Cell{{}}, deltaerr.InvalidArgument, "its key id"},
		{"id", "U", "(1, 'x')", []merge.Cell{{Row: 1}}, deltaerr.InvalidArgument, "no row 1"},
	} {
		b := tb.changeBatch(c.kinds, "id int, text string | "+c.rows, c.unchanged...)
		tb.refuses(c.class, c.mention, tb.applying(tb.newChanges(strings.Fields(c.key)...), b))
		equal(t, tb.env.Memory.Used(), 0)
	}
	update := tb.changeBatch("U", "id int, text string | (1, 'x')")
	tb.refuses(deltaerr.Drifted, "a column that the table lacks",
		tb.applying(tb.newChanges("id"), tb.changeBatch("U", "id int, more string | (1, NULL)", text)))
	truncated := func() *merge.Changes {
		c := tb.newChanges("id")
		c.Truncate()
		return c
	}
	tb.refuses(deltaerr.Drifted, "a truncation", tb.applying(truncated(), update))

	tb = with("delta.appendOnly").create(t, "id int, text string").add("(1, 'a')")
	tb.refuses(deltaerr.AppendOnly, "append-only", tb.applying(tb.newChanges("id"), update))
	tb.refuses(deltaerr.AppendOnly, "append-only", tb.applying(truncated()))
	tb = with("deltastore.keepHistory").create(t, "id int, text string")
	tb.refuses(deltaerr.UnsupportedFeature, "history", tb.applying(tb.newChanges("id"), update))
	tb = missing(t)
	tb.refuses(deltaerr.Drifted, "the table lacks", tb.applying(tb.newChanges("id"), update))
}

func TestARowThatAWinnerDeletesHasDrifted(t *testing.T) {
	inEverySetup(t, func(t *testing.T, s setup) {
		tb := s.create(t, "id int").add("(1), (2)")
		loser := tb.racing(func() { tb.rival().run("DELETE FROM t WHERE id = 1") })
		_, err := loser.applying(tb.newChanges("id"), tb.changeBatch("U", "id int | (1)"))()
		if err == nil || !strings.Contains(err.Error(), "the table lacks") {
			t.Errorf("got %v", err)
		}
		tb.expect("(2)")
	})
}

// addNumbered adds n changes of "id bigint, text string". change returns the kind and id of
// each, and its text, or "" to leave that out.
func addNumbered(t testing.TB, c *merge.Changes, n int, change func(i int) (merge.ChangeKind, int, string)) {
	builder := array.NewRecordBuilder(arrowmemory.DefaultAllocator, must(schema.Parse("id bigint, text string"))(t).Arrow())
	const batchRows = 1000
	for first := 0; first < n; first += batchRows {
		var b merge.ChangeBatch
		for row := range min(batchRows, n-first) {
			kind, id, text := change(first + row)
			b.Kinds = append(b.Kinds, kind)
			builder.Field(0).(*array.Int64Builder).Append(int64(id))
			builder.Field(1).(*array.StringBuilder).Append(text)
			if kind == merge.Update && text == "" {
				b.Unchanged = append(b.Unchanged, merge.Cell{Row: row, Column: 1})
			}
		}
		b.Rows = builder.NewRecordBatch()
		if err := c.Add(b); err != nil {
			t.Fatal(err)
		}
	}
}

// Every row moves to another key twice, in no order, and keeps a value that the changes lack.
func TestChangesLargerThanMemory(t *testing.T) {
	const limit, valueBytes = 8 << 20, 2000
	rows := sized(200_000, 30_000)
	tb := missing(t)
	tb.env.Memory = memory.NewBudget(limit)
	var mu sync.Mutex
	var peak int64
	tb.log = txlog.New(storagetest.Intercept(must(storage.Open(t.Context(), t.TempDir()))(t), func(call storagetest.Call, do func() error) error {
		if call.Op == "Create" || call.Op == "Open" {
			mu.Lock()
			peak = max(peak, liveHeap())
			mu.Unlock()
		}
		return do()
	}), txlog.Options{})
	before := liveHeap()
	padding := strings.Repeat(" ", valueBytes)

	c := tb.newChanges("id")
	addNumbered(t, c, rows, func(i int) (merge.ChangeKind, int, string) { return merge.Insert, i, strconv.Itoa(i) + padding })
	tb.checked(tb.applying(c))
	c = tb.newChanges("id")
	addNumbered(t, c, 4*rows, func(i int) (merge.ChangeKind, int, string) {
		round, id := i/2/rows, i/2*7919%rows
		return []merge.ChangeKind{merge.Before, merge.Update}[i%2], id + (round+i%2)*rows, ""
	})
	tb.checked(tb.applying(c))
	t.Logf("held %d MiB of %d", (peak-before)>>20, rows*valueBytes>>20)
	if held := peak - before; held > 48<<20 {
		t.Errorf("held %d MiB", held>>20)
	}
	equal(t, tb.run("DELETE FROM t WHERE rtrim(text) = string(id - "+strconv.Itoa(2*rows)+")").Deleted, int64(rows))
	tb.expect("")
}

// BenchmarkApply updates 100,000 random rows of 2 million.
func BenchmarkApply(b *testing.B) {
	const rows, updates = 2_000_000, 100_000
	table := merge.New(txlog.New(storage.NewMemory(), txlog.Options{}), merge.Options{})
	apply := func(n int, change func(i int) (merge.ChangeKind, int, string)) {
		c := merge.NewChanges(merge.ChangesOptions{Key: []string{"id"}})
		defer c.Close()
		addNumbered(b, c, n, change)
		must(table.Apply(b.Context(), c, merge.ApplyOptions{Create: true, Properties: with(vectors).properties}))(b)
	}
	apply(rows, func(i int) (merge.ChangeKind, int, string) { return merge.Insert, i, "customer " + strconv.Itoa(i) })
	id := 0
	for b.Loop() {
		apply(updates, func(int) (merge.ChangeKind, int, string) {
			id = (id + 1_234_577) % rows
			return merge.Update, id, "buyer " + strconv.Itoa(id)
		})
	}
}
