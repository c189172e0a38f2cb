//go:build postgres

package postgres

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/storage"
)

func TestWhatWouldSkipChangesIsRefused(t *testing.T) {
	t.Parallel()
	onServer := func(scripts ...string) func(*replica) {
		return func(r *replica) {
			slot := r.slot()
			r.until("the slot is free", func() bool {
				return r.value("select active from pg_replication_slots where slot_name = '"+slot+"'") == "f"
			})
			for _, script := range scripts {
				r.exec(strings.ReplaceAll(script, "SLOT", slot))
			}
		}
	}
	const change = "update t set v = 'missed'"
	for name, c := range map[string]struct {
		harm   func(*replica)
		reason string
	}{
		"restored":        {func(r *replica) { r.sql("restore db.t to version as of 0") }, "has been restored"},
		"slot moved":      {onServer(change, "select pg_replication_slot_advance('SLOT', pg_current_wal_lsn())"), "slot moved"},
		"slot dropped":    {onServer("select pg_drop_replication_slot('SLOT')"), "no longer exists"},
		"slot made again": {onServer("select pg_drop_replication_slot('SLOT')", change, "select pg_create_logical_replication_slot('SLOT', 'pgoutput')"), "made again"},
		"unpublished":     {onServer("alter publication SLOT drop table t", change, "alter publication SLOT add table t"), "in the publication"},
		"no publication":  {onServer("drop publication SLOT", change), "in the publication"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReplica(t, two)
			r.sync()
			r.exec("delete from t where id = 1")
			r.sync()
			// The slot moves on while both tables are idle.
			r.exec("create temporary table other as select 1")
			r.sync("t", "u")
			c.harm(r)
			slot, version := r.slot(), r.version("db.t")
			for range 2 {
				tt.WantError(t, r.try(), deltaerr.CannotResume, "db.t", c.reason, "FreshCopy")
			}
			tt.Same(t, "slot", r.slot(), slot)
			tt.Same(t, "version", r.version("db.t"), version)
			r.source.FreshCopy = true
			r.exec("update u set v = 'meanwhile'")
			r.sync("t", "u")
			if name == "restored" || name == "unpublished" {
				r.wantCopies(1)
			}
			r.source.FreshCopy = false
			r.exec("delete from t where id = 2")
			r.sync("t", "u")
		})
	}
}

// The setting is the whole server's, so this runs beside no other test.
func TestInvalidatedSlot(t *testing.T) {
	r := newReplica(t, simple)
	r.sync()
	r.exec("alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()")
	defer r.exec("alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")
	r.until("the slot is lost", func() bool {
		r.exec("update t set id = id + 10", "select pg_switch_wal()", "checkpoint")
		return r.value("select wal_status from pg_replication_slots where database = current_database()") == "lost"
	})
	tt.WantError(t, r.try(), deltaerr.CannotResume, "invalidated")
	r.source.FreshCopy = true
	r.sync("t")
}

// disk saves or restores the server's files.
func (r *replica) disk(action string) {
	tt.Must(exec.CommandContext(r.Context(), "pg_disk", action).Output())(r.T)
	r.conn = r.connect()
}

// copyAgain copies db.t, and stops before the slot has moved, as a run that is killed does.
func (r *replica) copyAgain() {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	before := r.version("db.t")
	_ = r.ingest(ctx, "", ingest.Options{StartOver: true, OnCommit: func(ingest.Commit) {
		r.exec("select pg_terminate_backend(active_pid, 10000) from pg_replication_slots where database = current_database()")
		cancel()
	}})
	tt.Same(r.T, "version", r.version("db.t"), before+1)
}

// This restarts the server, so it runs beside no other test.
func TestServerPutBackToBeforeACopy(t *testing.T) {
	t.Cleanup(func() { tt.Must(0, administer("drop role unsealed"))(t) })
	const script = simple + "create table other (n int)"
	sealed, unsealed := newReplica(t, script), newReplica(t, script)
	unsealed.exec(`create role unsealed login replication password 'dummy'; alter table t owner to unsealed;
		grant create on database ` + unsealed.database + ` to unsealed;
		revoke execute on function pg_logical_emit_message(boolean, text, text, boolean) from public`)
	unsealed.url = "postgres://unsealed:dummy@127.0.0.1/" + unsealed.database
	both := []*replica{sealed, unsealed}
	for _, r := range both {
		r.source.From = []string{"t"}
		r.sync("t")
		r.exec("update t set v = 'copied' where id = 2")
		r.copyAgain()
	}
	unsealed.sync("t")
	sealed.disk("save")
	unsealed.conn = unsealed.connect()
	sealed.sync("t") // A restart alone is no reason to copy.

	for _, r := range both {
		r.wantCopies(0)
		r.exec("update t set v = 'lost' where id = 1")
		r.copyAgain()
		r.sync("t")
	}
	sealed.disk("restore")
	unsealed.conn = unsealed.connect()
	sealed.exec("insert into other select generate_series(1, 20000)")
	for range 2 {
		tt.WantError(t, sealed.try(), deltaerr.CannotResume, "disk snapshot")
	}
	sealed.source.FreshCopy = true
	for _, r := range both {
		r.sync("t")
		r.wantCopies(1)
	}
}

// This restarts the server, so it runs beside no other test.
func TestServerPutBackFromADiskSnapshot(t *testing.T) {
	r := newReplica(t, two+"create table other (n int)")
	r.source.From = []string{"t,u"}
	r.sync()
	r.disk("save")
	r.exec("update t set v = 'lost' where id = 1", "insert into other select generate_series(1, 1000)")
	r.sync("t", "u")
	r.disk("restore")
	r.exec("update u set v = 'skipped'", "insert into other select generate_series(1, 10000)")
	for range 2 {
		tt.WantError(t, r.try(), deltaerr.CannotResume, "disk snapshot")
	}
	r.source.FreshCopy = true
	r.sync("t", "u")
	r.wantCopies(2)
}

// The setting is the whole server's, so this runs beside no other test. A commit that waits
// for a standby has been sent, but its DDL is not yet in the catalog.
func TestTransactionThatIsNotYetVisibleIsNotShownInPart(t *testing.T) {
	r := newReplica(t, partitioned)
	f := r.follow()
	r.untilEqual("t")
	release := func() { r.exec("alter system reset synchronous_standby_names", "select pg_reload_conf()") }
	defer release()
	r.exec("alter system set synchronous_standby_names = 'absent'", "select pg_reload_conf()")
	time.Sleep(200 * time.Millisecond)
	writer := r.connect()
	written := make(chan error, 1)
	go func() {
		_, err := writer.Exec(t.Context(), "truncate t1; insert into t values (3, 'instead')")
		written <- err
	}()
	time.Sleep(700 * time.Millisecond)
	release()
	tt.Must(0, <-written)(t)
	r.untilEqual("t")
	f.stop()
	tt.Same(t, "version", r.version("db.t"), 1)
}

func TestFailedFirstCopyLeavesNoSlot(t *testing.T) {
	t.Parallel()
	r := newReplica(t, "create table t (id int primary key, day date); insert into t values (1, 'infinity')")
	wantFailure(t, r.try(), "infinity")
	tt.Same(t, "slot", r.slot(), "")

	// A table that has been copied needs it.
	r.exec("create table a (id int primary key)")
	wantFailure(t, r.try(), "infinity")
	r.exec("insert into a values (1); delete from t")
	r.sync("a", "t")
	r.wantCopies(0)
}

func TestUnfitNewTableDoesNotEndAFollower(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.sync()
	r.exec("create table scratch as select 1 id")
	tt.WantError(t, r.try(), deltaerr.SourceNotReady, "scratch has no replica identity")
	f := r.follow()
	r.exec("alter table t add n int; update t set n = 1; create table fit (id int primary key)")
	r.untilEqual("t")
	r.untilEqual("fit")
	r.exec("update scratch set id = 2")
	tt.Same(t, "notes", strings.Count(r.notes.String(), "not replicated yet"), 1)
	r.exec("alter table scratch add primary key (id)")
	r.untilEqual("scratch")
	f.stop()
}

func TestFollowerNoticesARestore(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.sync()
	r.exec("delete from t where id = 1")
	r.sync()
	f := r.follow()
	r.until("it streams", r.isStreaming)
	r.sql("restore db.t to version as of 0")
	r.exec("delete from t where id = 2")
	tt.WantError(t, f.wait(), deltaerr.CannotResume, "restored")
}

func TestCopyOfATableLeavesTheSlotToTheOriginal(t *testing.T) {
	t.Parallel()
	for _, slot := range []string{"", "named_for_a_copy"} {
		r := newReplica(t, simple)
		r.source.Slot = slot
		tt.Must(0, r.ingest(t.Context(), "original", r.run))(t)
		clone := filepath.Join(t.TempDir(), "clone")
		tt.Must(0, os.CopyFS(clone, os.DirFS(r.table("original").Location())))(t)
		r.exec("delete from t where id = 1")
		if slot == "" {
			tt.WantError(t, r.ingest(t.Context(), clone, r.run), deltaerr.CannotResume, "is a clone or a copy")
			source := tt.Must(postgres.New(r.url, postgres.Options{}))(t)
			tt.Same(t, "removed", tt.Must(source.RemoveSlot(t.Context(), r.table(clone)))(t), postgres.Removed{})
		}
		r.source.FreshCopy = true
		if slot != "" {
			tt.WantError(t, r.ingest(t.Context(), clone, r.run), deltaerr.SourceNotReady, "was not made for these tables")
		}
		r.source.Slot = ""
		tt.Must(0, r.ingest(t.Context(), clone, r.run))(t)
		// The original may be gone, if the table was moved.
		tt.Same(t, "notes of the other slot", strings.Count(r.notes.String(), "pg_drop_replication_slot"), 1)
		r.source.FreshCopy = false
		r.exec("delete from t where id = 2")
		tt.Must(0, r.ingest(t.Context(), clone, r.run))(t)
		tt.Must(0, r.ingest(t.Context(), "original", r.run))(t)
		r.wantEqual("original", "t")
		r.wantEqual(clone, "t")
	}
}

func TestWarehouseOnAnObjectStore(t *testing.T) {
	t.Parallel()
	r := newReplica(t, two)
	objects := delta.WithStorage(new(storage.Memory).Open)
	for _, location := range []string{"memory://bucket/lake", "memory://bucket/lake/"} {
		r.wh = tt.Must(delta.OpenWarehouse(t.Context(), location, objects))(t)
		r.sync("t", "u")
		r.exec("update t set id = id + 10")
		r.sync("t", "u")
	}
	r.sql("restore db.t to version as of 1")
	tt.WantError(t, r.try(), deltaerr.CannotResume, "restored")
}

func TestIdleTablesMoveTheSlotWithoutCommits(t *testing.T) {
	t.Parallel()
	r := newReplica(t, two+"create table other (n int)")
	r.source.From = []string{"t,u"}
	r.sync()
	f := r.follow()
	r.exec("insert into other select generate_series(1, 1000)")
	end := r.value("select pg_current_wal_lsn()")
	r.until("the slot has moved", func() bool {
		return r.value("select confirmed_flush_lsn >= '"+end+"' from pg_replication_slots where database = current_database()") == "t"
	})
	f.stop()
	r.sync("t", "u")
	tt.Same(t, "versions", r.version("db.t")+r.version("db.u"), 0)
}

func TestRunThatEndsBetweenCopies(t *testing.T) {
	t.Parallel()
	r := newReplica(t, two+"create table w (id int primary key, v text)")
	r.source.Slot = "ended_between_copies"
	const changes = "update t set id = id + 10; update u set id = id + 10; insert into w select count(*), 'w' from w"
	for range 3 {
		ctx, kill := context.WithCancel(t.Context())
		options := ingest.Options{OnCommit: func(ingest.Commit) { kill() }}
		tt.WantError(t, r.ingest(ctx, "", options), context.Canceled)
		r.exec(changes)
	}
	r.sync("t", "u", "w")
	r.wantCopies(0)
}

func TestFailedFreshCopyLeavesTheTableAbleToResume(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.sync()
	r.exec("alter table t add day date default 'infinity'")
	wantFailure(t, r.try(), "infinity")
	r.exec("update t set day = null")
	r.sync("t")
}

func TestTableThatWasEditedHasDrifted(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.sync()
	r.sql("delete from db.t where id = 1")
	r.exec("update t set v = 'x'")
	tt.WantError(t, r.try(), deltaerr.Drifted, "StartOver")
	r.run.StartOver = true
	r.sync("t")
}

func TestChangesDuringTheCopyArriveOnce(t *testing.T) {
	t.Parallel()
	r := newReplica(t, "create table a (n int); create table b (n int); alter table a replica identity full; alter table b replica identity full")
	writer := r.connect()
	r.run.OnCommit = func(ingest.Commit) {
		if _, err := writer.Exec(t.Context(), "insert into a values (1); insert into b values (1)"); err != nil {
			t.Error(err)
		}
	}
	r.sync()
	r.run.OnCommit = nil
	r.sync("a", "b")
}

func TestTablesAddedLeftOutAndDropped(t *testing.T) {
	t.Parallel()
	r := newReplica(t, two)
	r.source.From = []string{"t"}
	r.sync("t")
	r.exec("update t set id = id + 10; update u set id = id + 10")
	r.source.From = []string{"t", "u"}
	r.sync("t", "u")

	r.exec("update t set id = id + 10; update u set id = id + 10")
	r.source.From = []string{"*,!u"}
	tt.WantError(t, r.try(), deltaerr.SourceNotReady, "also feeds db.u", "DROP TABLE public.u")
	r.source.From = []string{"u"}
	tt.WantError(t, r.ingest(t.Context(), "db.u", r.run), deltaerr.CannotResume, "db.*")

	r.sql("drop table db.u")
	r.source.From = []string{"*"}
	r.sync("t", "u")
	r.sql("drop table db.u")
	r.source.From = []string{"t"}
	r.sync("t")
	tt.Same(t, "published", r.value("select tablename from pg_publication_tables"), "t")
	r.wantCopies(0)
}

func TestSecondCopyStandsBy(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	first := r.follow()
	r.untilEqual("t")
	second := r.follow()
	source := tt.Must(postgres.New(r.url, postgres.Options{}))(t)
	_, err := source.RemoveDatabaseSlot(t.Context(), r.wh, "db")
	tt.WantError(t, err, deltaerr.SourceInUse)
	r.exec("update t set id = id + 10")
	r.untilEqual("t")
	first.stop()
	r.exec("update t set id = id + 10")
	r.untilEqual("t")
	r.exec("select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()", "delete from t where id = 21")
	r.untilEqual("t")
	second.stop()

	slot := r.slot()
	tt.Same(t, "removed", tt.Must(source.RemoveDatabaseSlot(t.Context(), r.wh, "db"))(t), postgres.Removed{Slot: slot, Publication: slot})
	r.wantNothingMade()
}

func TestLongCommitKeepsTheConnection(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.url += "?wal_sender_timeout=1500"
	r.run.OnCommit = func(ingest.Commit) { time.Sleep(2500 * time.Millisecond) }
	r.sync("t")
	tt.Same(t, "retried", strings.Contains(r.notes.String(), "trying again"), false)
}
