//go:build postgres

package postgres

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

const (
	simple = `create table t (id int primary key, v text); insert into t select i, 'v' || i from generate_series(1, 5) i;`
	two    = simple + `create table u (id int primary key, v text); insert into u values (1, 'u');`
	// partitioned has a partition whose columns are in another order, and one with partitions of its own.
	partitioned = `
		create table t (id int primary key, v text) partition by range (id);
		create table t1 (v text, id int not null); alter table t attach partition t1 for values from (0) to (100);
		create table t2 partition of t for values from (100) to (200) partition by hash (id);
		create table t2a partition of t2 for values with (modulus 1, remainder 0);
		insert into t values (1, 'a'), (2, 'b'), (101, 'c');`
)

func TestRandomChangesUnderEachIdentity(t *testing.T) {
	t.Parallel()
	tables := []string{"keyed", "indexed", "whole", "keyless", "deferred", "parted", "longkey"}
	r := newReplica(t, `
		create table keyed (id int primary key, n int, big text);
		create table indexed (id int not null, n int, big text); create unique index i on indexed (id) include (n);
		alter table indexed replica identity using index i;
		create table whole (like keyed including all); alter table whole replica identity full;
		create table keyless (like keyed); alter table keyless replica identity full;
		create table deferred (id int primary key deferrable, n int, big text); alter table deferred replica identity full;
		create table parted (like keyed including all) partition by hash (id);
		create table parted0 partition of parted for values with (modulus 2, remainder 0);
		create table parted1 partition of parted for values with (modulus 2, remainder 1); alter table parted1 replica identity full;
		create table longkey (id int, n int, big text, primary key (id, big));`)
	for _, name := range tables {
		r.exec("alter table " + name + " alter big set storage external")
	}
	random := rand.New(rand.NewPCG(1, 2))
	statements := []string{
		"insert into T select A, B, repeat('x', 2300) || A where not exists (select from T where id = A)",
		"insert into T select B, null, 'small' where not exists (select from T where id = B)",
		"update T set n = B where id <= A",
		"update T set id = B where id = A and not exists (select from T where id = B)",
		"update T set big = repeat('y', 2300) || B where id = A",
		"delete from T where id = A",
	}
	for round := range 6 {
		for range 40 {
			a, b := fmt.Sprint(random.IntN(12)), fmt.Sprint(random.IntN(12))
			statement := statements[random.IntN(len(statements))]
			for _, name := range tables {
				r.exec(strings.NewReplacer("T", name, "A", a, "B", b).Replace(statement))
			}
		}
		r.exec("update deferred set id = id + 1; insert into keyless select * from keyless order by id limit 1")
		r.exec("begin; delete from keyed; rollback")
		if round == 3 {
			r.exec("truncate keyed, keyless; insert into keyed values (1, 1, 'after')")
		}
		r.sync(tables...)
	}
	r.wantCopies(0)
}

func TestTransactionLargerThanMemoryIsOneVersion(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.run.BatchBytes = 1 << 20
	r.sync("t")
	r.exec("insert into t select i, repeat(md5(i::text), 30) from generate_series(10, 60000) i; delete from t where id % 7 = 0")
	var commits []ingest.Commit
	r.run.OnCommit = func(c ingest.Commit) { commits = append(commits, c) }
	r.sync()
	tt.Same(t, "commits", len(commits), 1)
	const totals = "select count(*) || ' ' || sum(id) || ' ' || sum(length(v)) from "
	tt.Same(t, "totals", r.sql(totals+"db.t"), r.ask(totals+"t"))
}

func TestAsynchronousCommitsAreCaughtUpWith(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.exec("set synchronous_commit = off")
	for range 4 {
		r.exec("update t set v = v || '.'")
		r.sync("t")
	}
}

// Each case runs between two runs, and again while one follows. Unless POSTGRES_FULL is set,
// they take turns to do just one of those.
func TestDDL(t *testing.T) {
	t.Parallel()
	const attachable = "create table t3 (id int primary key, v text)"
	const attach = "alter table t attach partition t3 for values from (200) to (300)"
	for i, c := range []struct {
		name, setup string
		steps       []string
		// copies is -1 where that depends on what a follower happens to see.
		copies  int
		refusal string
	}{
		{name: "added column", steps: []string{"update t set v = 'old' where id = 1", "alter table t add n int", "update t set n = 1 where id = 2"}},
		{name: "added column alone", steps: []string{"alter table t add n int"}},
		{name: "added default", steps: []string{"alter table t add n int default 7; alter table t alter n drop default"}, copies: 1},
		{name: "added default, vacuumed", steps: []string{"alter table t add n int default 7", "vacuum full t"}, copies: -1},
		{name: "added serial", steps: []string{"alter table t add n serial"}, copies: 1},
		{name: "added generated", steps: []string{"alter table t add n int generated always as (id * 2) stored", "insert into t values (9, 'x')"}, copies: 1},
		{name: "column came and went", steps: []string{"alter table t add n int; update t set n = 1; alter table t drop n; alter table t add n int"}, copies: 1},
		{name: "renamed and back", steps: []string{"alter table t rename v to w; update t set w = 'w'; alter table t rename w to v"}, copies: 1},
		{name: "rewritten values", steps: []string{"alter table t alter v type text using v || '!'"}, copies: 1},
		{name: "like type", steps: []string{"alter table t alter v type varchar", "update t set v = 'x'"}},
		{name: "vacuum full", steps: []string{"vacuum full t", "update t set v = 'x'"}},
		{name: "new key", steps: []string{"alter table t drop constraint t_pkey, add primary key (v)", "update t set id = 0"}, copies: 1},
		{name: "identity came and went", steps: []string{`alter table t alter v set not null; create unique index i on t (v);
			alter table t replica identity using index i; delete from t where id = 1; alter table t replica identity default`}, copies: 1},
		{name: "enum grown", setup: "create type e as enum ('a'); create table t (id int primary key, v e); insert into t values (1, 'a')",
			steps: []string{"alter type e add value 'b'", "insert into t values (2, 'b')"}},
		{name: "enum renamed", setup: "create type e as enum ('a'); create table t (id int primary key, v e); insert into t values (1, 'a')",
			steps: []string{"alter type e rename value 'a' to 'b'"}, copies: 1},
		{name: "enum in a range renamed", steps: []string{"alter type e rename value 'a' to 'b'"}, copies: 1,
			setup: "create type e as enum ('a'); create type r as range (subtype = e); create table t (id int primary key, v r); insert into t values (1, '[a,a]')"},
		{name: "composite grown", steps: []string{"alter type c add attribute y int"}, copies: 1,
			setup: "create type c as (x int); create table t (id int primary key, v c); insert into t values (1, row(1))"},
		{name: "dropped column", steps: []string{"alter table t drop v"}, refusal: `"v" has been dropped`},
		{name: "renamed column", steps: []string{"alter table t rename v to w"}, refusal: `"v" has been renamed to "w"`},
		{name: "retyped column", steps: []string{"alter table t alter id type bigint; insert into t values (1e12, 'x')"}, refusal: `"id" would now be bigint`},
		{name: "table made again", steps: []string{"drop table t;" + simple + "delete from t where id = 1"}, refusal: "made again"},

		{name: "moved between partitions", setup: partitioned, steps: []string{"update t set id = 150 where id = 1", "update t set v = 'x'"}},
		{name: "new partition", setup: partitioned, steps: []string{"create table t3 partition of t for values from (200) to (300); insert into t values (200, 'x')"}},
		{name: "attached empty", setup: partitioned, steps: []string{attachable, attach}, copies: -1},
		{name: "attached with rows", setup: partitioned, steps: []string{attachable + "; insert into t3 values (200, 'x');" + attach}, copies: 1},
		{name: "detached", setup: partitioned, steps: []string{"alter table t detach partition t2"}, copies: 1},
		{name: "truncated partition", setup: partitioned, steps: []string{"truncate t2a"}, copies: 1},
		{name: "truncated whole", setup: partitioned, steps: []string{"truncate t; insert into t values (3, 'x')"}, copies: 1},
		{name: "partition came and went", setup: partitioned, copies: 1,
			steps: []string{"create table t3 partition of t for values from (200) to (300); insert into t values (200, 'x'); drop table t3"}},
		{name: "default in partitions", setup: partitioned, steps: []string{"alter table t add n int default 7"}, copies: 1},
	} {
		for _, following := range []bool{false, true} {
			if following != (i%2 == 1) && os.Getenv("POSTGRES_FULL") == "" {
				continue
			}
			t.Run(fmt.Sprint(c.name, ", following ", following), func(t *testing.T) {
				t.Parallel()
				setup := c.setup
				if setup == "" {
					setup = simple
				}
				r := newReplica(t, setup)
				r.source.From = []string{"t"}
				r.sync("t")
				var f follower
				if following {
					f = r.follow()
					r.until("it streams", r.isStreaming)
				}
				// The last step makes a follower look at once, where it would in two seconds.
				r.exec(append(c.steps, "update t set id = 50 where id = (select min(id) from t)")...)
				if c.refusal != "" {
					if following {
						tt.WantError(t, f.wait(), deltaerr.CannotResume, c.refusal)
					}
					tt.WantError(t, r.try(), deltaerr.CannotResume, c.refusal, "FreshCopy")
					r.source.FreshCopy = true
					c.copies = 1
				} else if following {
					r.untilEqual("t")
					f.stop()
				}
				r.sync("t")
				r.exec("delete from t where id = 2")
				r.sync("t")
				if c.copies >= 0 {
					r.wantCopies(c.copies)
				}
			})
		}
	}
}

func (r *replica) isStreaming() bool {
	return r.value(`select count(*) from pg_replication_slots s join pg_stat_replication on pid = active_pid
		where database = current_database() and state = 'streaming'`) == "1"
}

func TestIdleFollowerNoticesUnsentChangesAndNewTables(t *testing.T) {
	t.Parallel()
	r := newReplica(t, partitioned)
	f := r.follow()
	r.untilEqual("t")
	r.exec("truncate t1")
	r.untilEqual("t")
	r.exec("create table fresh (id int primary key); insert into fresh values (1)")
	r.untilEqual("fresh")
	f.stop()
}

func TestRenamedTable(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.source.From = []string{"t"}
	tt.Must(0, r.ingest(t.Context(), "one", r.run))(t)
	r.exec("update t set v = 'before' where id = 1", `alter table t rename to "U"`, `update "U" set v = 'after' where id = 2`)
	r.source.From = []string{"u"}
	tt.WantError(t, r.ingest(t.Context(), "one", r.run), deltaerr.TableNotFound, `did you mean public."U"`)
	r.source.From = []string{`"U"`}
	tt.Must(0, r.ingest(t.Context(), "one", r.run))(t)
	r.wantEqual("one", `"U"`)
	r.wantCopies(0)
}

func TestOddNamesInAnotherEncoding(t *testing.T) {
	t.Parallel()
	const name = `"My ""S""; --"."Café's, a.b"`
	r := newReplica(t, `create schema "My ""S""; --"; create table `+name+` ("Order Id" int primary key, "é""" text); insert into `+name+` values (1, 'ü')`,
		"encoding LATIN1 template template0")
	r.source.From = []string{name}
	r.source.Publication = `it's "ours", \n`
	r.run.CleanNames = true
	for range 2 {
		r.sync()
		r.wantEqual("db."+tt.Must(r.wh.Tables(t.Context(), "db"))(t)[0].Name, name)
		r.exec("update " + name + ` set "Order Id" = "Order Id" + 1, "é""" = 'ß'`)
	}
}

func TestHeirsAndVirtualColumnsAreLeftOutWithANote(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple+"alter table t add twice int generated always as (id * 2) virtual; create table heir () inherits (t); insert into heir values (1, 'heir')")
	r.source.From = []string{"t"}
	r.sync()
	// The heir has no identity, so this would fail if it had been published.
	r.exec("update t set v = 'x'")
	r.sync()
	r.wantEqual("db.t", "(select id, v from only t) own")
	for _, note := range []string{"inherit from it", "generated column"} {
		tt.Same(t, note, strings.Contains(r.notes.String(), note), true)
	}
}

func TestValueThatCannotBeStoredStopsAtItsPlace(t *testing.T) {
	t.Parallel()
	r := newReplica(t, "create table t (id int primary key, day date); insert into t values (1, 'infinity')")
	tt.WantError(t, r.try(), deltaerr.ErrSchemaMismatch, "public.t", "day", "infinity")
	r.exec("update t set day = '2024-02-29'")
	r.sync("t")
	r.exec("insert into t values (2, '-infinity')")
	tt.WantError(t, r.try(), deltaerr.ErrSchemaMismatch, "public.t", "day", "in transaction")
	r.source.TextColumns = []string{"t.day"}
	tt.WantError(t, r.try(), deltaerr.CannotResume, `"day" would now be string`)
	r.source.FreshCopy = true
	r.sync("t")
	r.source.TextColumns = nil
	r.exec("insert into t values (3, 'infinity')")
	r.sync("t")
	r.source.TextColumns = []string{"dya"}
	tt.WantError(t, r.try(), deltaerr.UnresolvedColumn, "dya")
}

func TestRowsThatBreakARuleGoToBadRows(t *testing.T) {
	t.Parallel()
	r := newReplica(t, simple)
	r.sql("create database db; create table db.t (id int, v string); alter table db.t add constraint good check (v <> 'v2')")
	r.run.BadRows = r.table("bad")
	const good = "(select * from t where v <> 'v2') good"
	r.sync()
	r.wantEqual("db.t", good)
	r.exec("update t set v = 'mended' where id = 2", "update t set v = 'v2' where id = 3")
	r.sync()
	r.wantEqual("db.t", good)
	tt.Same(t, "bad rows", r.sql("select count(*) from bad"), []string{"2"})
}

func TestRowsThatCannotBeStoredGoToBadRows(t *testing.T) {
	t.Parallel()
	r := newReplica(t, `
		create table keyed (id int primary key, day date, v text);
		create table keyless (like keyed); alter table keyless replica identity full;
		create table dated (like keyed, primary key (id, day));
		create table toasted (like keyed including all); alter table toasted alter v set storage external;
		insert into toasted values (1, '2024-01-01', repeat('x', 3000))`)
	tables := []string{"keyed", "keyless", "dated"}
	each := func(statement string) {
		for _, name := range tables {
			r.exec(strings.ReplaceAll(statement, "T", name))
		}
	}
	sync := func() {
		r.sync()
		for _, name := range tables {
			r.wantEqual("db."+name, "(select * from "+name+" where isfinite(day)) good")
		}
	}
	r.run.BadRows = r.table("bad")
	each("insert into T select i, case i when 3 then 'infinity' else '2024-01-01' end::date, 'v' from generate_series(0, 99) i")
	sync()
	r.exec("insert into keyed values (100, '-infinity', null)")
	sync()
	tt.Same(t, "bad rows", r.sql("select text, error like '%day%infinity%' from bad where file = 'public.keyed' order by line"),
		[]string{fmt.Sprintf("%q, true", `{"id":3,"day":null,"v":"v"}`), fmt.Sprintf("%q, true", `{"id":"100","day":"-infinity","v":null}`)})

	random := rand.New(rand.NewPCG(3, 4))
	statements := []string{
		"update T set day = 'infinity' where id = A",
		"update T set day = '2024-02-02' where id = A",
		"update T set v = 'B' where id = A",
		"update T set id = B where id = A and not exists (select from T where id = B)",
		"insert into T select A, 'infinity' where not exists (select from T where id = A)",
		"insert into T select A, '2024-03-03' where not exists (select from T where id = A)",
		"delete from T where id = A",
	}
	for range 5 {
		for range 40 {
			each(strings.NewReplacer("A", fmt.Sprint(random.IntN(5)), "B", fmt.Sprint(random.IntN(5))).Replace(statements[random.IntN(len(statements))]))
		}
		each("update T set v = v || '.' where id > 9 and id < 99")
		sync()
	}

	// Its long value is not sent again, so the mended row is a bad one too.
	r.exec("update toasted set day = 'infinity'", "update toasted set day = '2024-01-01'")
	sync()
	tt.Same(t, "rows", r.sql("select count(*) from db.toasted"), []string{"0"})
	tt.Same(t, "bad rows", r.sql("select count(*) from bad where file = 'public.toasted'"), []string{"2"})
}

func TestEqualBadRowsOfTwoTransactionsAreBothKept(t *testing.T) {
	t.Parallel()
	r := newReplica(t, "create table t (n int); alter table t replica identity full; insert into t values (1)")
	r.sql("create database db; create table db.t (n int); alter table db.t add constraint good check (n > 0)")
	r.run.BadRows = r.table("bad")
	r.sync()
	r.exec("insert into t values (0)", "truncate t", "insert into t values (2), (3), (0), (0)")
	r.sync()
	r.exec("insert into t values (4)", "insert into t values (0), (5)", "insert into t values (0)")
	r.sync()
	r.wantEqual("db.t", "(select * from t where n > 0) good")
	tt.Same(t, "bad rows by transaction", r.sql("select count(*) from bad group by line order by line"), []string{"2", "1", "1"})
}

func TestLargeValueOfABadRowNeverBecomesNull(t *testing.T) {
	t.Parallel()
	r := newReplica(t, `create table t (id int primary key, n int, big text); alter table t alter big set storage external;
		insert into t select i, 1, repeat('x', 10000) from generate_series(1, 4) i`)
	r.sql("create database db; create table db.t (id int, n int, big string); alter table db.t add constraint good check (n > 0)")
	r.run.BadRows = r.table("bad")
	r.sync()
	r.exec("update t set n = 0 where id < 3", "update t set n = 2 where id > 1")
	r.sync()
	r.exec("update t set n = 3 where id in (1, 4)")
	r.sync()
	r.wantEqual("db.t", "(select * from t where id > 1) good")
	tt.Same(t, "bad rows", r.sql("select error like '%table lacks the row%' from bad order by line"), []string{"false", "true"})
	r.exec("update t set big = big || '' where id = 1")
	r.sync()
	r.wantEqual("db.t", "t")
}
