//go:build postgres

package postgres

import (
	"regexp"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

// mend runs the SQL that an error advises.
func (r *replica) mend(err error) {
	r.Helper()
	advised := regexp.MustCompile(`run ([A-Z].*) \(SQLSTATE`).FindAllStringSubmatch(err.Error(), -1)
	if advised == nil {
		r.Fatalf("no SQL in: %v", err)
	}
	for _, statement := range advised {
		r.exec(statement[1])
	}
}

func TestUnfitTablesAreNotPublished(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ script, cause string }{
		{"create table t (id int)", "no replica identity"},
		{"create table t (id int primary key deferrable)", "no replica identity"},
		{simple + "alter table t replica identity nothing", "IDENTITY DEFAULT"},
		{"create table t (id int not null); create unique index i on t (id); alter table t replica identity using index i; drop index i", "no replica identity"},
		{"create unlogged table t (id int primary key)", "unlogged"},
		{partitioned + "alter table t2a replica identity nothing", "public.t2a has no replica identity"},
		{"create table t (id int primary key, n int) partition by list (id); create table t1 partition of t (n not null) default;" +
			"create unique index i on t1 (n); alter table t1 replica identity using index i; alter table t alter n set default 0", "partition public.t1"},
	} {
		r := newReplica(t, c.script+"; create table fit (id int primary key)")
		err := r.try()
		tt.WantError(t, err, deltaerr.SourceNotReady, c.cause)
		r.wantNothingMade()
		r.mend(err)
		r.sync()
		r.exec("insert into t values (77)", "update t set id = id + 10")
		r.sync("t")
		tt.Must(tt.Must(postgres.New(r.url, r.source))(t).RemoveDatabaseSlot(t.Context(), r.wh, "db"))(t)
	}
}

func TestTableWhosePartitionsGetNoIdentityIsLeftToItsOwner(t *testing.T) {
	t.Parallel()
	for _, identity := range []string{
		"alter table p replica identity full",
		"create unique index i on p (id); alter table p replica identity using index i",
		"alter table p add primary key (id) deferrable",
	} {
		script := "create table p (id int not null, v text) partition by list (id);" + identity +
			"; create table p1 partition of p for values in (1); alter table p1 replica identity full; insert into p values (1, 'a')"
		for _, isLate := range []bool{false, true} {
			r := newReplica(t, simple)
			if isLate {
				r.sync("t")
			}
			r.exec(script)
			err := r.try()
			tt.WantError(t, err, deltaerr.SourceNotReady, "new partitions of public.p", "primary key")
			r.exec("create table p2 partition of p for values in (2); insert into p values (2, 'b'); update p set v = 'c'; drop table p2")
			if !isLate {
				r.wantNothingMade()
			}
			r.mend(err)
			r.sync("t", "p")
			r.exec("update p set v = 'd'")
			r.sync("t", "p")
			tt.Must(tt.Must(postgres.New(r.url, r.source))(t).RemoveDatabaseSlot(t.Context(), r.wh, "db"))(t)
		}
	}
}

func TestWhatCannotBeReplicatedIsRefused(t *testing.T) {
	t.Parallel()
	r := newReplica(t, partitioned+`create view v as select 1; create materialized view m as select 1;
		create table g (id int, n int generated always as (id) virtual); alter table g replica identity full;
		create schema s; create table s.t (id int primary key)`)
	for from, cause := range map[string]string{
		"v": "is a view", "m": "is a materialized view", "g": "generated column", "t,t2a": "is a partition of public.t",
		"*.t": "would both feed", "nothing*": "has no table", "t,!t": "no table of PostgreSQL is selected",
	} {
		r.source.From = []string{from}
		wantFailure(t, r.try(), cause)
	}
	r.source.From = []string{"t,g"}
	tt.WantError(t, r.ingest(t.Context(), "one", r.run), deltaerr.InvalidArgument, "must be a database")
	r.source.From = []string{"t"}
	r.sql("create table mine as select 1 id")
	tt.WantError(t, r.ingest(t.Context(), "mine", r.run), deltaerr.TableExists, "did not come from this source")
	r.sql("alter table mine set tblproperties (deltastore.keepHistory = true)")
	tt.WantError(t, r.ingest(t.Context(), "mine", ingest.Options{StartOver: true}), deltaerr.UnsupportedFeature, "is a history")
	tt.Same(t, "the history's rows", r.sql("select * from mine"), []string{"1"})
	keyed := ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"id"}}}
	tt.WantError(t, r.ingest(t.Context(), "one", keyed), deltaerr.InvalidArgument, "ingest.Options.Upsert")
	r.wantNothingMade()
}

func TestUserWithNoRightsIsLedToThem(t *testing.T) {
	t.Parallel()
	const password = "dummy/p@ss"
	var r *replica
	t.Cleanup(func() { tt.Must(0, administer("drop role "+r.database))(t) })
	r = newReplica(t, partitioned+"alter table t enable row level security")
	r.exec("create role " + r.database + " login password '" + password + "'")
	var said []string
	r.url = "postgres://" + r.database + ":wrong-dummy@127.0.0.1/" + r.database
	err := r.try()
	wantFailure(t, err, "authentication failed")
	said = append(said, err.Error())

	r.url = "postgres://" + r.database + ":dummy%2Fp%40ss@127.0.0.1/" + r.database
	for _, causes := range [][]string{{"may not replicate"}, {"may not read", "row-level security"}, {"cannot be published"}} {
		err := r.try()
		tt.WantError(t, err, deltaerr.SourceNotReady, causes...)
		r.wantNothingMade()
		r.mend(err)
		said = append(said, err.Error())
	}
	r.sync("t")
	r.exec("update t set id = id + 10")
	r.sync("t")

	// A new table that the user may not publish waits for that, while the others go on.
	r.exec("create table late (id int primary key); grant select on late to "+r.database, "update t set id = id + 10")
	f := r.follow()
	r.untilEqual("t")
	r.exec("alter publication " + r.slot() + " add table late")
	r.untilEqual("late")
	f.stop()
	said = append(said, r.notes.String())
	history := strings.Join(r.sql("describe history db.t"), "\n")
	tt.Same(t, "the history names the source", strings.Contains(history, r.database+" public.t"), true)
	if all := strings.Join(said, "\n") + history; strings.Contains(all, "dummy") {
		t.Error("a password is in:", all)
	}
}

func TestPublicationOfSomebodyElse(t *testing.T) {
	t.Parallel()
	r := newReplica(t, partitioned+"create table u (id int primary key, v text)")
	r.source.Publication = "theirs"
	for clauses, cause := range map[string]string{
		"for table t, u where (id > 1) with (publish_via_partition_root)":      "row filter",
		"for table t, u (id) with (publish_via_partition_root)":                "list of columns",
		"for table t, u with (publish_via_partition_root, publish = 'insert')": "some kinds of change",
		"for table t with (publish_via_partition_root)":                        "lacks public.u",
		"for all tables": "publish_via_partition_root",
	} {
		r.exec("create publication theirs " + clauses)
		tt.WantError(t, r.try(), deltaerr.SourceNotReady, cause)
		r.exec("drop publication theirs")
	}
	r.wantNothingMade()
	r.exec("create publication theirs for all tables with (publish_via_partition_root)")
	r.sync("t", "u")

	// The tables remember it. What it failed to send for a time is copied.
	r.source.Publication = ""
	r.exec("alter table u set unlogged", "insert into u values (1, 'unsent')", "alter table u set logged")
	r.sync("t", "u")
	r.exec("alter publication theirs set (publish = 'insert')", "delete from t where id = 1", "alter publication theirs set (publish = 'insert, update, delete, truncate')")
	r.sync("t", "u")

	removed := tt.Must(tt.Must(postgres.New(r.url, r.source))(t).RemoveDatabaseSlot(t.Context(), r.wh, "db"))(t)
	tt.Same(t, "removed publication", removed.Publication, "")
	tt.Same(t, "publications", r.value("select pubname from pg_publication"), "theirs")
	r.wantNothingMade()
}

func wantFailure(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error with %q", err, cause)
	}
}
