package delta_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

func tripsTable(t *testing.T, options ...delta.Option) *delta.Table {
	wh := tt.Must(delta.OpenWarehouse(t.Context(), t.TempDir(), options...))(t)
	return tt.Must(wh.SaveAsTable(t.Context(), "trips", sampleTrips(), delta.WriteOptions{PartitionBy: []string{"city"}}))(t)
}

// frameText returns a frame's columns and rows on one line.
func frameText(t *testing.T, f *delta.Frame) string {
	t.Helper()
	columns := tt.Must(f.Columns(t.Context()))(t)
	return strings.Join(columns, ", ") + ": " + strings.Join(batchtest.Read(t, f.Batches(t.Context())), "; ")
}

func TestFrameSteps(t *testing.T) {
	trips := sampleTrips()
	first, vendors := trips.Limit(1), trips.Select("VendorID + 1 AS VendorID").Distinct()
	for want, f := range map[string]*delta.Frame{
		`VendorID, CITY, fare, tip: 1, "OSLO", 12, 3`: first.WithColumn("CITY", "upper(city)").WithColumn("tip", "fare / ?", 4),
		`city, a.b c: "Oslo", 12`:                     first.Rename("fare", "x y").Rename("x y", "a.b c").Drop("vendorid"),
		`city: "Oslo"; "Rome"`:                        trips.Select("city").Distinct(),
		`fare: 15; 30`:                                trips.OrderBy("city DESC", "fare").Limit(2).Select("fare"),
		`big, count: true, 4; false, 1`:               trips.GroupBy("fare > 10 AS big").Count(),
		`n, mean: 2, 17.2`:                            trips.GroupBy().Agg("count(DISTINCT city) AS n", "avg(fare) AS mean"),
		`VendorID: 3`:                                 vendors.JoinUsing(trips, delta.AntiJoin, "VendorID"),
		`city, fare, VendorID: "Oslo", 12, 3`:         first.As("t").Join(vendors.As("v"), delta.LeftJoin, "v.VendorID = t.VendorID + ?", 2).Drop("t.VendorID"),
		`id, a, b: 1, 2, 3; 4, 6, 5`:                  first.Select("1 id", "2 a", "3 b").Union(first.Select("4 id", "5 b", "6 a")),
		`a, b: 1, NULL; NULL, 2`:                      first.Select("1 a").UnionFillingNulls(first.Select("2 b")),
		`city: `:                                      trips.Where("city = ?", "x' OR '1' = '1").Select("city"),
	} {
		tt.Same(t, "frame", frameText(t, f), want)
	}
}

func TestFrameMistakesShowAtOnceAndInActions(t *testing.T) {
	trips := tripsTable(t).Read()
	for _, c := range []struct {
		frame *delta.Frame
		class deltaerr.Class
		text  string
	}{
		{trips.Rename("VendorID", "VendorID_new").Where("VendorID = 1").Limit(1), deltaerr.UnresolvedColumn, "did you mean VendorID_new"},
		{trips.Drop("fare").OrderBy("fare"), deltaerr.UnresolvedColumn, "no column fare"},
		{trips.Drop("fair"), deltaerr.UnresolvedColumn, "did you mean fare"},
		{trips.Drop("fare", "city", "VendorID"), deltaerr.InvalidArgument, "no column would be left"},
		{trips.Rename("fare", "CITY"), deltaerr.DuplicateColumns, "already a column city"},
		{trips.Select(), deltaerr.InvalidArgument, "at least one"},
		{trips.Where("fare >"), deltaerr.ParseSyntax, "column 7"},
		{trips.WithColumn("x", "1 +"), deltaerr.ParseSyntax, "column 4"},
		{trips.Where("fare IN (SELECT 1)"), deltaerr.UnsupportedFeature, "semi"},
		{trips.Limit(-1), deltaerr.InvalidLimit, "-1"},
		{trips.GroupBy("*").Count(), deltaerr.InvalidStar, "Distinct"},
		{trips.Join(trips, delta.InnerJoin, "fare = fare"), deltaerr.AmbiguousReference, "alias"},
		{trips.Join(trips, "sideways", "true"), deltaerr.InvalidArgument, "sideways"},
		{trips.Union(trips.Drop("city")), deltaerr.UnionColumnMissing, "UnionFillingNulls"},
		{trips.Union(nil), deltaerr.InvalidArgument, "nil"},
	} {
		tt.WantError(t, c.frame.Err(), c.class, c.text)
		tt.WantError(t, c.frame.Show(t.Context(), new(strings.Builder), 1), c.class, c.text)
	}
}

func TestBuildingAndExplainingReadNoDataFile(t *testing.T) {
	var calls storagetest.Counter
	trips := tripsTable(t, delta.WithStorage(storagetest.WrapAll(storage.Open, calls.Wrap))).Read()
	calls.Reset()
	f := trips.Where("fare < 10").JoinUsing(trips.GroupBy("city").Count().Cache(), delta.InnerJoin, "city").OrderBy("fare").Limit(3)
	tt.Same(t, "error", f.Err(), nil)
	tt.Same(t, "calls while building", calls.Count("", ""), 0)

	tt.Must(f.Schema(t.Context()))(t)
	tt.Must(f.Explain(t.Context(), delta.ExplainFormatted))(t)
	x := tt.Must(f.Explain(t.Context(), delta.ExplainSimple))(t)
	tt.Same(t, "explanation", x, delta.Explanation{Plan: x.Plan, FilesTotal: 4, FilesSkippedStats: 1, FilesToRead: 3})
	tt.Same(t, "count", tt.Must(trips.Where("city = 'Oslo'").Count(t.Context()))(t), 3)
	tt.Same(t, "calls on data files", calls.Count("", ".parquet"), 0)

	x = tt.Must(f.Explain(t.Context(), delta.ExplainAnalyze))(t)
	if !strings.Contains(x.Plan, "rows=1, bytes=") || calls.Count("Open", ".parquet") == 0 {
		t.Errorf("analysis did not run the plan:\n%s", x)
	}
}

func TestActionsSeeOneVersionEach(t *testing.T) {
	table := tripsTable(t)
	// A commit lands after every look at the log that the reader makes.
	var mu sync.Mutex
	commitAfter := func(call storagetest.Call, do func() error) error {
		err := do()
		if err != nil && strings.HasSuffix(call.Key, ".json") {
			mu.Lock()
			defer mu.Unlock()
			tt.Must(table.Append(t.Context(), sampleTrips()))(t)
		}
		return err
	}
	racing := delta.WithStorage(storagetest.WrapAll(storage.Open, func(s storage.Store) storage.Store { return storagetest.Intercept(s, commitAfter) }))
	count := func() *delta.Frame {
		return tt.Must(delta.OpenTable(t.Context(), table.Location(), racing))(t).Read().Select("count(*)")
	}
	both, last := count().Union(count()), int64(0)
	for range 2 {
		counts := tt.Must(delta.Collect[int64](t.Context(), both))(t)
		if counts[0] != counts[1] || counts[0] <= last {
			t.Fatalf("counted %v after %d", counts, last)
		}
		last = counts[0]
	}
}

func TestOverwriteFromItselfKeepsARacingAppend(t *testing.T) {
	table := tripsTable(t)
	var once sync.Once
	appendWhileWriting := func(call storagetest.Call, do func() error) error {
		if call.Op == "Create" {
			once.Do(func() { tt.Must(table.Append(t.Context(), sampleTrips()))(t) })
		}
		return do()
	}
	wrap := func(s storage.Store) storage.Store { return storagetest.Intercept(s, appendWhileWriting) }
	loser := tt.Must(delta.OpenTable(t.Context(), table.Location(), delta.WithStorage(storagetest.WrapAll(storage.Open, wrap))))(t)
	_, err := loser.Write(t.Context(), loser.Read().WithColumn("fare", "fare * 2"), delta.WriteOptions{Mode: delta.Overwrite})
	tt.WantError(t, err, deltaerr.ErrConflict)
	tt.Same(t, "rows", tt.Must(table.Read().Count(t.Context()))(t), 10)
}

func TestCacheAndCheckpointKeepRows(t *testing.T) {
	for _, limit := range []int64{100, 1 << 30} {
		temp := t.TempDir()
		table := tripsTable(t, delta.WithMemoryLimit(limit), delta.WithTempDir(temp))
		oslo := table.Read().Where("city = 'Oslo'").As("t")
		cached, checkpoint := oslo.Cache(), tt.Must(oslo.Checkpoint(t.Context()))(t)
		wantCounts := func(want ...int64) {
			t.Helper()
			for i, f := range []*delta.Frame{oslo, cached, checkpoint} {
				tt.Same(t, fmt.Sprint("count ", i), tt.Must(f.Where("t.fare > 10").Count(t.Context()))(t), want[i])
			}
		}
		wantCounts(2, 2, 2)
		tt.Must(table.Append(t.Context(), sampleTrips()))(t)
		wantCounts(4, 2, 2)
		cached.Unpersist()
		wantCounts(4, 4, 2)

		x := tt.Must(checkpoint.Explain(t.Context(), delta.ExplainSimple))(t)
		tt.Same(t, "plan", x.Plan, "== Physical Plan ==\nScan 3 rows kept on disk [VendorID, city, fare]")
		tt.Same(t, "temporary files with names", len(tt.Must(os.ReadDir(temp))(t)), 0)
		checkpoint.Unpersist()
		tt.WantError(t, checkpoint.Err(), deltaerr.InvalidArgument, "Unpersist")
	}
}

func TestCollectPastTheMemoryLimitSuggestsTake(t *testing.T) {
	trips := tripsTable(t, delta.WithMemoryLimit(150)).Read().OrderBy("fare")
	_, err := delta.Collect[trip](t.Context(), trips)
	tt.WantError(t, err, deltaerr.MemoryLimit, "Take")
	tt.Same(t, "first row", tt.Must(delta.Take[trip](t.Context(), trips, 1))(t), []trip{{2, "Oslo", 8}})
}

func TestShowSaysWhenThereIsMore(t *testing.T) {
	for n, more := range map[int64]bool{0: true, 4: true, 5: false} {
		var out strings.Builder
		tt.Must(0, sampleTrips().Show(t.Context(), &out, n))(t)
		tt.Same(t, out.String(), strings.Contains(out.String(), "only the first"), more)
		tt.Same(t, out.String(), int64(strings.Count(out.String(), "Oslo")+strings.Count(out.String(), "Rome")), n)
	}
}

func TestLongChainsOfSteps(t *testing.T) {
	f := sampleTrips().Limit(1)
	for range 1000 {
		f = f.WithColumn("fare", "fare + 1").Where("fare > 0")
	}
	tt.Same(t, "frame", frameText(t, f.Select("fare")), "fare: 1012")
	for range 10_000 {
		f = f.Limit(1)
	}
	tt.WantError(t, f.Err(), deltaerr.LimitExceeded, "Checkpoint")
}
