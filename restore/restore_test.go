package restore_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/go-cmp/cmp"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/restore"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

const day = 24 * time.Hour

// A table is a log in memory whose data files are empty. Each commit takes an hour.
type table struct {
	*txlog.Log
	now time.Time
}

var background = context.Background()

func newTable(id schema.Field, properties map[string]string) *table {
	tb := &table{now: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)}
	clock := func() time.Time { return tb.now }
	tb.Log = txlog.New(must((&storage.Memory{Clock: clock}).Open(background, "t")), txlog.Options{Clock: clock})
	must(tb.Commit(background, txlog.Transaction{Metadata: new(must(txlog.NewMetadata(schema.Schema{id}, nil, properties)))}))
	return tb
}

var id = schema.Column("id", schema.Of(schema.Long))

func (tb *table) latest() *txlog.Snapshot { return must(tb.Latest(background)) }

func (tb *table) commit(t txlog.Transaction) {
	t.Read, tb.now = tb.latest(), tb.now.Add(time.Hour)
	must(tb.Commit(background, t))
}

func (tb *table) adds() []txlog.Add {
	files := must(tb.latest().Files(background))
	adds := make([]txlog.Add, files.Len())
	for i := range adds {
		adds[i] = files.Add(i)
	}
	slices.SortFunc(adds, func(a, b txlog.Add) int { return strings.Compare(a.Path, b.Path) })
	return adds
}

// write adds files, each as large as its name is long, in place of those that
// are not kept.
func (tb *table) write(keep int, keys ...string) {
	var t txlog.Transaction
	for _, a := range tb.adds()[keep:] {
		t.Removes = append(t.Removes, a.Remove(tb.now, true))
	}
	for _, key := range keys {
		check(storage.Put(background, tb.Store(), key, nil))
		t.Adds = append(t.Adds, txlog.Add{Path: txlog.EncodePath(key), Size: int64(len(key)), DataChange: true, Stats: `{"numRecords":9}`})
	}
	tb.commit(t)
}

// deleteRows gives the first file a new deletion vector, and returns its key.
func (tb *table) deleteRows(rows ...uint64) string {
	vectors, key, err := tb.WriteDeletionVectors(background, []*roaring64.Bitmap{roaring64.BitmapOf(rows...)})
	check(err)
	a := tb.adds()[0]
	tb.commit(txlog.Transaction{Adds: []txlog.Add{a.WithDeletionVector(vectors[0], 9)}, Removes: []txlog.Remove{a.Remove(tb.now, true)}})
	return key
}

func (tb *table) alter(s schema.Schema, properties map[string]string) {
	tb.commit(txlog.Transaction{Metadata: new(must(must(tb.latest().Metadata().WithProperties(properties, nil)).WithSchema(s)))})
}

func (tb *table) restore(opts restore.Options) error {
	plan, err := restore.NewPlan(background, tb.Log, opts)
	if err == nil {
		_, err = plan.Apply(background)
	}
	return err
}

func (tb *table) startVacuum(cutoff time.Time) {
	tb.commit(txlog.Transaction{Operation: "VACUUM START", Txn: &txlog.SetTransaction{AppID: txlog.VacuumApp, Version: cutoff.UnixMilli()}})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func fails(t *testing.T, err, class error, words ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got %v, want %v", err, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

func TestMetricsCountFilesAndBytes(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "kept", "overwritten")
	tb.write(1, "mistake")
	plan := must(restore.NewPlan(background, tb.Log, restore.Options{Version: 1}))
	equal(t, plan.Metrics, restore.Metrics{
		TableSizeAfterRestore: 15, NumOfFilesAfterRestore: 2,
		NumRemovedFiles: 1, RemovedFilesSize: 7,
		NumRestoredFiles: 1, RestoredFilesSize: 11,
	})
	equal(t, must(plan.Apply(background)), 3)
}

func TestRestoreThatLosesToItsOwnTransactionIsReplayed(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "a")
	tb.write(0, "b")
	opts := restore.Options{Version: 1, Txn: &txlog.SetTransaction{AppID: "undo", Version: 1}}
	sameHandle := must(restore.NewPlan(background, tb.Log, opts))
	otherHandle := must(restore.NewPlan(background, txlog.New(tb.Store(), txlog.Options{}), opts))
	check(tb.restore(opts))
	for _, plan := range []*restore.Plan{sameHandle, otherHandle} {
		equal(t, must(plan.Apply(background)), 3)
		equal(t, plan.Replayed, true)
		equal(t, plan.NumRestoredFiles, 0)
	}
	equal(t, tb.latest().Version(), 3)
}

func TestRestoreByTime(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "a b")
	want, when := tb.adds(), tb.now.Add(time.Minute)
	tb.write(0, "c")
	check(tb.restore(restore.Options{Time: &when, UserMetadata: "undo"}))
	equal(t, tb.adds(), want)

	c := must(tb.ReadCommit(background, 3))
	equal(t, []any{c.Info.Operation, c.Info.UserMetadata, c.Adds[0].DataChange, c.Removes[0].DataChange, len(c.Info.Metrics)}, []any{"RESTORE", "undo", true, true, 6})
	equal(t, c.Info.Parameters, map[string]string{"version": "", "timestamp": "2024-03-01 01:01:00.000"})

	fails(t, tb.restore(restore.Options{Time: new(when.Add(day))}), deltaerr.CannotRestoreLater)
	fails(t, tb.restore(restore.Options{Time: new(time.Time{})}), deltaerr.CannotRestoreEarlier)
	fails(t, tb.restore(restore.Options{Version: 4}), deltaerr.CannotRestoreVersion, "newest is 3")
}

func TestOptionsMustNameAVersion(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "a")
	fails(t, tb.restore(restore.Options{}), deltaerr.InvalidArgument, "AllowVersionZero")
	fails(t, tb.restore(restore.Options{UserMetadata: "undo"}), deltaerr.InvalidArgument)
	equal(t, tb.latest().Version(), 1)
	check(tb.restore(restore.Options{AllowVersionZero: true}))
	equal(t, len(tb.adds()), 0)
}

func TestNothingToDoCommitsNothing(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "a")
	check(tb.restore(restore.Options{Version: 1}))
	once := restore.Options{AllowVersionZero: true, Txn: &txlog.SetTransaction{AppID: "job", Version: 3}}
	check(tb.restore(once))
	tb.write(0, "b")
	check(tb.restore(once))
	equal(t, tb.latest().Version(), 3)
}

func TestRestoreUndoesDeletionVectorsAndColumns(t *testing.T) {
	tb := newTable(id, map[string]string{"delta.enableDeletionVectors": "true", "delta.enableRowTracking": "true"})
	tb.write(0, "a", "b")
	states := [][]txlog.Add{nil, tb.adds()}
	first := tb.deleteRows(1)
	states = append(states, tb.adds())
	tb.deleteRows(1, 2)
	tb.alter(schema.Schema{id, schema.Column("at", schema.Of(schema.TimestampNTZ))}, map[string]string{"owner": "x"})
	tb.write(1, "c")

	for _, version := range []int64{2, 1} {
		check(tb.restore(restore.Options{Version: version}))
		equal(t, tb.adds(), states[version]) // Row ids and commit versions too.
		equal(t, tb.latest().Metadata(), must(tb.At(background, version)).Metadata())
	}
	equal(t, tb.latest().Supports(txlog.TimestampNTZ), true)
	mark, _ := tb.latest().Domain("delta.rowTracking")
	equal(t, mark, `{"rowIdHighWaterMark":26}`)

	check(tb.Store().Delete(background, first))
	fails(t, tb.restore(restore.Options{Version: 2}), deltaerr.RestoreNeedsMissingFile, first)
}

func TestMissingFilesAreNamed(t *testing.T) {
	for _, count := range []int{20, 200} {
		tb := newTable(id, nil)
		var keys []string
		for i := range count {
			keys = append(keys, fmt.Sprintf("p=a b/%03d", i))
		}
		tb.write(0, keys...)
		tb.write(0, "x")
		tb.write(0, "y")
		must(restore.NewPlan(background, tb.Log, restore.Options{Version: 1}))
		for _, key := range keys[5:17] {
			check(tb.Store().Delete(background, key))
		}
		fails(t, tb.restore(restore.Options{Version: 1}), deltaerr.RestoreNeedsMissingFile, "p=a b/005", "and 2 more", "can be read is 2")
		equal(t, tb.latest().Version(), 3)
	}
}

func TestAnyConcurrentCommitWins(t *testing.T) {
	tb := newTable(id, nil)
	tb.write(0, "a")
	tb.write(0, "b")
	for _, race := range []func(){func() { tb.write(1, "c") }, func() { tb.startVacuum(tb.now) }} {
		plan := must(restore.NewPlan(background, tb.Log, restore.Options{Version: 1}))
		race()
		_, err := plan.Apply(background)
		fails(t, err, deltaerr.ConcurrentWrite)
	}
}

func TestRunningVacuumKeepsItsFiles(t *testing.T) {
	for _, tombstonesExpire := range []bool{false, true} {
		tb := newTable(id, nil)
		tb.write(0, "a")
		tb.write(0, "b")
		cutoff := tb.now
		tb.write(0, "c")
		tb.startVacuum(cutoff)
		if tombstonesExpire {
			tb.now = tb.now.Add(10 * day)
			check(tb.Checkpoint(background, tb.latest()))
			tb.Log = txlog.New(tb.Store(), txlog.Options{})
		}
		fails(t, tb.restore(restore.Options{Version: 1}), deltaerr.RestoreNeedsMissingFile, "VACUUM has claimed", "t/a")
		check(tb.restore(restore.Options{Version: 2}))
	}
}

func TestAppendOnlyTableKeepsItsRows(t *testing.T) {
	tb := newTable(id, map[string]string{"delta.appendOnly": "true"})
	tb.write(0, "a")
	_, err := restore.NewPlan(background, tb.Log, restore.Options{AllowVersionZero: true})
	fails(t, err, deltaerr.AppendOnly)
}

func TestCountersNeverGoBack(t *testing.T) {
	const markKey = "delta.identity.highWaterMark"
	for _, step := range []int64{1, -1} {
		tb := newTable(id.With("delta.identity.start", 0).With("delta.identity.step", step), map[string]string{"delta.columnMapping.mode": "name"})
		identity := tb.latest().Schema()[0]
		tb.alter(schema.Schema{identity.With(markKey, 5*step)}, nil)
		identity.Name = "renamed"
		tb.alter(schema.Schema{identity.With(markKey, 9*step), schema.Column("more", id.Type)}, nil)
		for _, version := range []int64{1, 0} {
			check(tb.restore(restore.Options{Version: version, AllowVersionZero: true}))
			s := tb.latest()
			mark, _ := s.Schema()[0].Int(markKey)
			equal(t, []any{s.Schema().String(), mark, s.Metadata().Configuration["delta.columnMapping.maxColumnId"]}, []any{"id bigint", 9 * step, "2"})
		}
	}
}

func TestColumnIDsOutliveColumnMapping(t *testing.T) {
	tb := newTable(id, nil)
	mapped := map[string]string{"delta.columnMapping.mode": "name"}
	tb.commit(txlog.Transaction{Metadata: new(must(tb.latest().Metadata().WithProperties(mapped, nil)))})
	check(tb.restore(restore.Options{AllowVersionZero: true}))
	equal(t, must(tb.latest().Metadata().WithProperties(mapped, nil)).Configuration["delta.columnMapping.maxColumnId"], "2")
}

func TestClusteredTableDoesNotBecomePartitioned(t *testing.T) {
	tb := newTable(id, nil)
	m := tb.latest().Metadata()
	tb.commit(txlog.Transaction{Metadata: new(must(m.Replace(schema.Schema{id, schema.Column("p", id.Type)}, []string{"p"}, nil)))})
	tb.commit(txlog.Transaction{Metadata: &m, Domains: []txlog.DomainMetadata{must(must(txlog.NewLayout(m)).Cluster([]schema.Path{{"id"}}))}})
	fails(t, tb.restore(restore.Options{Version: 1}), deltaerr.UnsupportedFeature, "clustering")
}

func TestOnlyClusteringIsRestoredOfTheDomains(t *testing.T) {
	tb := newTable(id, nil)
	tb.commit(txlog.Transaction{Domains: []txlog.DomainMetadata{must(tb.latest().Layout().Cluster([]schema.Path{{"id"}}))}})
	tb.commit(txlog.Transaction{Domains: []txlog.DomainMetadata{{Domain: "other"}}})
	for version, want := range [][]schema.Path{nil, {{"id"}}} {
		check(tb.restore(restore.Options{Version: int64(version), AllowVersionZero: true}))
		equal(t, tb.latest().Layout().ClusteringColumns, want)
		_, kept := tb.latest().Domain("other")
		equal(t, kept, true)
	}
}

func TestInCommitTimestampsAreTurnedOnAfresh(t *testing.T) {
	tb := newTable(id, nil)
	tb.alter(schema.Schema{id}, map[string]string{"delta.enableInCommitTimestamps": "true"})
	for version, want := range []string{"", "3"} {
		check(tb.restore(restore.Options{Version: int64(version), AllowVersionZero: true}))
		equal(t, tb.latest().Metadata().Configuration["delta.inCommitTimestampEnablementVersion"], want)
	}
}

func TestUndoneFollowsEarlierRestores(t *testing.T) {
	for _, byTime := range []bool{false, true} {
		tb := newTable(id, nil)
		tb.commit(txlog.Transaction{Txn: &txlog.SetTransaction{AppID: "a", Version: 1}})
		first := restore.Options{Version: 1}
		if byTime {
			first = restore.Options{Time: new(tb.now.Add(time.Minute))}
		}
		tb.commit(txlog.Transaction{Txn: &txlog.SetTransaction{AppID: "a", Version: 2}})
		check(tb.restore(first))
		tb.commit(txlog.Transaction{Txn: &txlog.SetTransaction{AppID: "b", Version: 7}})
		check(tb.restore(restore.Options{Version: 2}))
		a, b := restore.UndoneTxn{App: "a", Recorded: 2, Kept: 1}, restore.UndoneTxn{App: "b", Recorded: 7, Kept: -1}
		for version, want := range map[int64][]restore.UndoneTxn{2: {b}, 3: {a, b}, 4: {a}, 5: nil} {
			plan := must(restore.NewPlan(background, tb.Log, restore.Options{Version: version}))
			if diff := cmp.Diff(want, plan.Undone); diff != "" {
				t.Errorf("version %d, by time %t: %s", version, byTime, diff)
			}
		}
	}
}
