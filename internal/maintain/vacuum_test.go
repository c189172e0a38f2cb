package maintain_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

const overwritten = "create table t (id int); insert into t values (1); insert overwrite t values (2)"

// vacuum checks that a dry run deletes nothing, and that a real one deletes just
// what both report, which it returns.
func (f *fixture) vacuum(opts delta.VacuumOptions) []string {
	f.Helper()
	time.Sleep(2 * time.Millisecond)
	before := f.keys("")
	opts.DryRun = true
	planned := must(f.table().Vacuum(f.Context(), opts))
	if after := f.keys(""); !slices.Equal(before, after) || planned.Committed {
		f.Fatalf("a dry run changed %v to %v", before, after)
	}
	opts.DryRun = false
	done := must(f.table().Vacuum(f.Context(), opts))
	if !slices.Equal(planned.Files, done.Files) {
		f.Fatalf("planned %v, but deleted %v", planned.Files, done.Files)
	}
	var deleted []string
	for _, info := range done.Files {
		if deleted = append(deleted, info.Key); slices.Contains(f.keys(""), info.Key) {
			f.Fatalf("%s is still there", info.Key)
		}
	}
	f.wantSound()
	return deleted
}

func (f *fixture) wantVacuum(opts delta.VacuumOptions, want ...string) {
	f.Helper()
	slices.Sort(want)
	if got := f.vacuum(opts); !slices.Equal(got, want) {
		f.Fatalf("deleted %q, want %q", got, want)
	}
}

var (
	byDefault = delta.VacuumOptions{}
	forced    = delta.VacuumOptions{Retain: new(time.Duration(0)), Force: true}
)

func TestVacuumInEscapedAndUnderscoredFolders(t *testing.T) {
	f := newFixture(t, `create table t (id int, _p int, ts timestamp) partitioned by (_p, ts)
			tblproperties ('delta.enableDeletionVectors' = 'true', 'delta.enableChangeDataFeed' = 'true');
		create bloomfilter index on t for columns (id);
		insert into t`+values(0, 5, ", 1, '2024-01-01'")+`, (9, 2, '2024-01-01');
		delete from t where id = 1; delete from t where id = 2; delete from t where _p = 2`)
	rows := f.run(allRowsQuery)
	f.wantVacuum(byDefault)
	f.want("select count(*) from t version as of 2", "6")

	if deleted := f.later(8 * day).vacuum(byDefault); len(deleted) != 4 {
		t.Errorf("deleted %q, want a data file, a vector and two change files", deleted)
	}
	f.want(allRowsQuery, rows)
	f.wantCoverage("id 1/1")
	if left := f.keys(""); len(left) != 3 || !strings.Contains(f.keys(".pack")[0], "/v1-1-") {
		t.Errorf("left %q, want a data file, its vector and a pack with its filter", left)
	}
	if _, err := os.Stat(f.path("_p=2")); !os.IsNotExist(err) {
		t.Errorf("the empty folder: %v", err)
	}
}

func TestVacuumKeepsAnOldFileJustRemoved(t *testing.T) {
	f := newFixture(t, overwritten)
	f.age(365*day, f.keys(".parquet")...)
	f.wantVacuum(byDefault)
	f.want("select * from t version as of 1", "1")
	f.fails("vacuum t retain 1 hours", deltaerr.RetentionTooShort)
	f.wantVacuum(delta.VacuumOptions{Retain: new(time.Hour), Force: true})
	if deleted := f.vacuum(forced); len(deleted) != 1 {
		t.Errorf("deleted %q", deleted)
	}
	if history := must(f.table().History(t.Context(), 2)); history[0].Operation != "VACUUM END" || history[1].Operation != "VACUUM START" {
		t.Errorf("history: %+v", history)
	}
}

func TestVacuumKeepsVersionsWhoseTombstonesAreForgotten(t *testing.T) {
	f := newFixture(t, overwritten+"; alter table t set tblproperties ('delta.deletedFileRetentionDuration' = 'interval 0 hours')")
	f.age(365*day, f.keys(".parquet")...)
	f.run("checkpoint t")
	f = f.with()
	f.wantVacuum(delta.VacuumOptions{Retain: new(time.Hour)})
	f.want("select * from t version as of 1", "1")
}

func TestVacuumSparesRunningWriters(t *testing.T) {
	f := newFixture(t, "create table t (id int); create bloomfilter index on t for columns (id)")
	staged := must(f.table().Stage(t.Context(), delta.FromSlice([]struct{ ID int32 }{{7}})))
	temp := storage.TempSuffix
	f.plant(23*time.Hour, "young.parquet", ".young"+temp, "deletion_vector_young.bin")
	abandoned := []string{"old.parquet", "ab/deletion_vector_old.bin", "_change_data/old.parquet", ".old" + temp, "_delta_log/.old" + temp, "_bloom_index/x/.old" + temp}
	f.plant(25*time.Hour, abandoned...)
	f.wantVacuum(forced, abandoned...)
	must(f.table().CommitStaged(t.Context(), []delta.Staged{staged}, delta.CommitStagedOptions{}))
	f.want(allRowsQuery, "7")
	f.wantCoverage("id 1/1")
}

func TestVacuumLeavesWhatIsNotTheTables(t *testing.T) {
	f := newFixture(t, "create table t (id int); create table t_backup as select 1 as id")
	f.run("create table inner location '" + filepath.ToSlash(f.path("sub/inner")) + "' as select 1 as id")
	f.plant(0, "notes.txt", "_checkpoints/state.parquet", ".git/x.parquet", "_delta_index/x.parquet", "sub/inner/.x"+storage.TempSuffix, "sub/inner2/stray.parquet")
	f.check(os.Symlink(filepath.Join(f.root, "t_backup"), f.path("link")))
	f.later(400*day).wantVacuum(forced, "sub/inner2/stray.parquet")
	f.want("select * from inner union all select * from t_backup", "1 | 1")
}

func TestVacuumKeepsAFileNamedThroughALink(t *testing.T) {
	f := newFixture(t, "create table t (id int); insert into t values (1)")
	alias := filepath.Join(f.root, "alias")
	f.check(os.Symlink(f.dir, alias))
	add := f.adds()[0]
	remove := add.Remove(time.Now(), false)
	add.Path = "file://" + txlog.EncodePath(filepath.ToSlash(filepath.Join(alias, add.Path)))
	f.commit(txlog.Transaction{Adds: []txlog.Add{add}, Removes: []txlog.Remove{remove}})
	f.later(400 * day).wantVacuum(forced)
	f.want(allRowsQuery, "1")
}

func TestVacuumKeepsTheTargetOfALinkedFile(t *testing.T) {
	f := newFixture(t, "create table t (id int); insert into t values (1)")
	file := f.path(f.adds()[0].Path)
	f.check(os.Rename(file, f.path("moved.parquet")))
	f.check(os.Symlink("moved.parquet", file))
	f.later(400 * day).wantVacuum(forced)
	f.want(allRowsQuery, "1")
}

func TestVacuumLeavesFiltersBehindALink(t *testing.T) {
	f := newFixture(t, "create table t (id int); create table u as select 1 as id; create bloomfilter index on u for columns (id)")
	f.check(os.Symlink(filepath.Join(f.root, "u", "_bloom_index"), f.path("_bloom_index")))
	f.later(400 * day).wantVacuum(forced)
}

func TestVacuumRefusesAnUnknownFeature(t *testing.T) {
	f := newFixture(t, overwritten)
	f.check(os.WriteFile(f.path("_delta_log/00000000000000000003.json"), []byte(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["future"]}}`), 0o666))
	f.fails(everything, deltaerr.ErrUnsupported)
}

func TestOneOfVacuumAndRestoreLoses(t *testing.T) {
	const restore = "restore t to version as of 1"
	t.Run("restore commits after the plan", func(t *testing.T) {
		f := newFixture(t, overwritten)
		f.racedBy("PutIfAbsent", func() { f.run(restore) }).run(everything)
		f.want(allRowsQuery, "1")
	})
	t.Run("restore checks before the deletion", func(t *testing.T) {
		f := newFixture(t, overwritten)
		f.racedBy("Delete", func() { f.fails(restore, deltaerr.ErrNotFound) }).run(everything)
		f.want(allRowsQuery, "2")
	})
	t.Run("vacuum runs after the check", func(t *testing.T) {
		f := newFixture(t, overwritten)
		f.racedBy("PutIfAbsent", func() { f.run(everything) }).fails(restore, deltaerr.ErrConflict)
		f.want(allRowsQuery, "2")
	})
}
