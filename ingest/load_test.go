package ingest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/txlog"
)

func (s site) log() *txlog.Log {
	return txlog.New(must(s.open(s.Context(), s.table().Location())), txlog.Options{})
}

func (s site) snapshot() *txlog.Snapshot { return must(s.log().Latest(s.Context())) }

func at(offset string) []ingest.Entry { return []ingest.Entry{{Key: "offset", Value: offset}} }

func TestAnEmptySourceCreatesItsTable(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, _ func([]record) []record) {
		s.run(script{{{Rows: delta.FromSlice([]record{})}}}, opts)
		s.want(nil)
		if result := s.run(script{{{Rows: delta.FromSlice([]record{})}}}, opts); result.Commits != 0 {
			s.Error("nothing was committed again")
		}
	})
}

func TestThePositionMovesWithoutRows(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, _ func([]record) []record) {
		none := delta.FromSlice([]record{})
		// The first has no table yet, and waits for the second.
		s.run(script{{{Source: "journal", Position: at("1")}}, {{Source: "journal", Rows: none}}}, opts)
		s.run(newJournal(2, 9), opts)
		s.run(script{{{Source: "journal", Position: at("3")}}}, opts)
		s.run(newJournal(4, 9), opts)
		s.run(script{{{Source: "journal", Rows: none, Position: at("5")}}}, opts)
		s.run(newJournal(6, 9), opts)
		s.want([]record{{1, 1}, {3, 3}, {0, 5}})
	})
}

func TestAnUpsertThatChangesNoRowMovesThePosition(t *testing.T) {
	s := newSite(t)
	opts := keyed()
	opts.Upsert.LatestBy = "value"
	j := &journal{name: "journal", perBatch: 1, records: []record{{Key: 1, Value: 9}, {Key: 1, Value: 3}}}
	if result := s.run(j, opts); result.Commits != 2 || result.Updated != 0 {
		t.Errorf("the result is %+v", result)
	}
	if result := s.run(j, opts); result.Commits != 0 {
		t.Errorf("the next run made %d commits", result.Commits)
	}
	s.want(j.records[:1])
}

func TestHistoryNamesTheInput(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, _ func([]record) []record) {
		opts.UserMetadata = "nightly"
		s.run(newJournal(4, 2), opts)
		info := must(s.log().ReadCommit(s.Context(), 1)).Info
		if info.Parameters["source"] != "journal" || info.Parameters["input"] != `["up to 4"]` || info.UserMetadata != "nightly" {
			s.Errorf("the commit has %+v", info)
		}
	})
}

func TestOnlyANewTableWhoseRowsChangeGetsDeletionVectors(t *testing.T) {
	declined := keyed()
	declined.Properties = map[string]string{"delta.enabledeletionvectors": "false"}
	ownKey := script{{{Rows: delta.FromSlice(records(0, 3)), Key: []string{"key"}, Replace: true}}}
	for name, c := range map[string]struct {
		before string
		source ingest.Source
		opts   ingest.Options
		want   bool
	}{
		"keyed":    {source: newJournal(4, 2), opts: keyed(), want: true},
		"own key":  {source: ownKey, want: true},
		"keyless":  {source: script{{{Rows: delta.FromSlice(records(0, 3)), Mutable: true}}}, want: true},
		"appended": {source: newJournal(4, 2)},
		"declined": {source: newJournal(4, 2), opts: declined},
		"existing": {before: "CREATE TABLE t (key bigint, value bigint)", source: newJournal(4, 2), opts: keyed()},
	} {
		s := newSite(t)
		if c.before != "" {
			s.sql(c.before)
		}
		s.run(c.source, c.opts)
		got := s.snapshot().Config().DeletionVectors
		noted := strings.Contains(s.notes.String(), "delta.enableDeletionVectors=false")
		if got != c.want || noted != c.want {
			t.Errorf("%s: deletion vectors are %v, and noted %v", name, got, noted)
		}
	}
}

func TestAnotherWriterCreatesTheTableFirst(t *testing.T) {
	s := newSite(t)
	j := newJournal(7, 9)
	j.giving = func(_ *ingest.Batch) error {
		s.sql("CREATE TABLE IF NOT EXISTS t (key bigint, value bigint)")
		return nil
	}
	s.run(j, keyed())
	s.want(lastOfEachKey(j.records))
}

func TestAnUpsertTakesMergesOptions(t *testing.T) {
	s := newSite(t)
	opts := keyed()
	opts.Upsert.LatestBy = "value"
	opts.Upsert.DeleteWhen = "value = 9"
	opts.Upsert.ForgetDeletes = true // Were it for each batch, key 1 would come back.
	j := &journal{perBatch: 1, records: []record{{1, 5}, {2, 7}, {1, 9}, {2, 3}, {1, 8}}}
	result := s.run(j, opts)
	s.want([]record{{2, 7}})
	// The last two change no row, and are not read again.
	if again := s.run(j, opts); result.Commits != 5 || result.Deleted != 1 || again.Commits != 0 {
		t.Errorf("the results are %+v and %+v", result, again)
	}
}

func TestAKeyThatIsLeftOutOrChanged(t *testing.T) {
	s := newSite(t)
	j := newJournal(5, 9)
	s.run(j, keyed())
	j.add(records(5, 6))
	_, err := s.try(j, ingest.Options{})
	s.wantError(err, deltaerr.ErrInvalid, `set On = "key" as before`)
	s.run(j, ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"value", "key"}}})
	s.wantNote("was key until now, and is key,value from here on")
	s.want(j.records)
}

func TestReplaceKeepsTheTablesOwnColumnsOrWarns(t *testing.T) {
	for columns, warning := range map[string]string{
		"value bigint COMMENT 'kept', key bigint":                             "",
		"key bigint COMMENT 'kept'":                                           "",
		"key bigint, value bigint, kept bigint GENERATED ALWAYS AS (key % 2)": "",
		"key bigint, value bigint, kept bigint GENERATED ALWAYS AS IDENTITY":  "",
		"key bigint, value bigint, kept int":                                  "the source has no column kept",
		"key bigint, value int COMMENT 'kept'":                                "value is bigint in the source, and not int",
	} {
		s := newSite(t)
		s.sql("CREATE TABLE t (" + columns + ")")
		s.run(script{{{Rows: delta.FromSlice(records(0, 3)), Replace: true}}}, ingest.Options{})
		s.want(records(0, 3))
		kept := strings.Contains(s.snapshot().Metadata().SchemaString, "kept")
		notes := s.notes.String()
		if kept != (warning == "") || kept == strings.Contains(notes, "in place of its own") || !strings.Contains(notes, warning) {
			t.Errorf("%s: the columns are kept: %v; the notes are %q", columns, kept, notes)
		}
	}
}

func TestReplace(t *testing.T) {
	type wider struct {
		record
		Note string `delta:"note"`
	}
	copyOf := func(rows *delta.Frame) script { return script{{{Rows: rows, Replace: true, Position: at("1")}}} }
	s := newSite(t)
	s.sql("CREATE TABLE t (key bigint, value bigint COMMENT 'kept') PARTITIONED BY (key); INSERT INTO t VALUES (9, 9)")
	_, err := s.try(copyOf(delta.FromSlice(records(0, 3))), ingest.Options{})
	s.wantError(err, deltaerr.ErrExists, "StartOver")
	s.want([]record{{9, 9}})

	s.run(copyOf(delta.FromSlice(records(0, 3))), ingest.Options{StartOver: true})
	s.want(records(0, 3))
	if !strings.Contains(s.snapshot().Metadata().SchemaString, "kept") {
		t.Error("the comment is lost")
	}

	s.run(copyOf(delta.FromSlice([]wider{{record{4, 4}, "new"}})), ingest.Options{})
	s.want([]record{{4, 4}})
	if snap := s.snapshot(); len(snap.Schema()) != 3 || !slices.Equal(snap.PartitionColumns(), []string{"key"}) {
		t.Errorf("the table has %v, partitioned by %v", snap.Schema(), snap.PartitionColumns())
	}

	opts := keyed()
	opts.MergeSchema = true
	s.run(copyOf(delta.FromSlice([]record{{1, 1}, {1, 2}})), opts)
	s.want([]record{{1, 2}})
}

func TestNewColumnsAndCleanNames(t *testing.T) {
	type untidy struct {
		Key   int64  `delta:"Key"`
		Value int64  `delta:"value"`
		Date  string `delta:"Order Date"`
	}
	eachWay(t, func(s site, opts ingest.Options, _ func([]record) []record) {
		opts.CleanNames = true
		s.run(newJournal(1, 1), opts)
		wider := ingest.Batch{Rows: delta.FromSlice([]untidy{{1, 1, "today"}})}
		_, err := s.try(script{{wider}}, opts)
		s.wantError(err, deltaerr.ErrSchemaMismatch, "order_date")
		wider.MergeSchema = true
		s.run(script{{wider}}, opts)
		if got := s.snapshot().Schema().Names(); !slices.Equal(got, []string{"key", "value", "order_date"}) {
			s.Errorf("the columns are %v", got)
		}
	})
}
