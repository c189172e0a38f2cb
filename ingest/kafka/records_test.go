package kafka_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest/kafka"
)

func TestValuesAsProducersWriteThem(t *testing.T) {
	f := newFixture(t, 1)
	f.source.Columns.Offset = "at"
	f.send(values(0,
		`{"id":1,"note":"a"}`,
		"{\r\n  \"id\": 2,\n  \"note\": \"b}\\\"{\"\n}\n",
		"\xef\xbb\xbf {\"note\":\"c\",\"id\":3} ",
		`{"schema":{"type":"struct"},"payload":{"id":4,"note":"d"}}`,
		`{"schema":null,"payload":null}`,
		`null`,
		`{ }`,
	)...)
	f.send(keyed("gone", ""))
	f.ingest()
	f.want("SELECT at, id, note FROM t ORDER BY at", `0,1,a 1,2,"b}""{" 2,3,c 3,4,d 6,,`)
	f.wantNote("offset 4 is a tombstone")
}

var badValues = map[string]string{
	``:                     "the value is empty",
	`[{"id":7},{"id":8}]`:  "a JSON array",
	`{"id":7}{"id":8}`:     "not one JSON object",
	`{"id":7},{"id":8}`:    "not one JSON object",
	`{"id":7,"note":`:      "not one JSON object",
	`{"id":7,"note":"x}`:   "not closed",
	`{"id":7,"note":[1}`:   "expected",
	`7`:                    "must be a JSON object",
	"{\"note\":\"a\nb\"}":  "line break",
	"{\"note\":\"\xe9\"}":  "not UTF-8",
	"\x00\x00\x00\x00\x01": "Registry",
	`{"id":"seven"}`:       "seven",
	`{"id":7.5}`:           "7.5",
	`{"id":7,"at":1}`:      "twice",
}

func TestBadRecordNamesItsPlace(t *testing.T) {
	for value, cause := range badValues {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t, 2)
			f.exec("CREATE TABLE t (id bigint, note string, at bigint)")
			f.source.Columns.Offset = "at"
			f.send(ids(0, 1, 3)...)
			f.send(values(1, `{"id":4}`, value, `{"id":5}`)...)
			f.refused(nil, "topic orders, partition 1, offset 1", cause)
			f.wantIDs("")
		})
	}
}

func (f *fixture) setBadRows() {
	var err error
	f.run.BadRows, err = f.warehouse.Destination(f.Context(), "bad")
	f.check(err)
}

func TestBadRecordsAreSetAside(t *testing.T) {
	for name, upsert := range map[string]*delta.UpsertOptions{"append": nil, "by key": {On: []string{"id"}}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.exec("CREATE TABLE t (id bigint, note string, at bigint, CONSTRAINT positive CHECK (id > 0))")
			f.source.Columns.Offset = "at"
			f.run.Upsert = upsert
			f.send(values(0, `{"id":100}`, `{"id":-1}`)...)
			f.refused(deltaerr.ErrConstraint, "topic orders, partition 0, offset 1")
			// Each good record has its offset for an id.
			for i, value := range slices.Sorted(maps.Keys(badValues)) {
				f.send(slices.Concat(values(0, value), ids(0, 3+4*i, 5+4*i))...)
			}
			f.setBadRows()
			f.ingest()
			f.ingest()
			f.want("SELECT count(*), count_if(id = at) FROM t", fmt.Sprintf("%d,%d", 3*len(badValues)+1, 3*len(badValues)))
			f.want("SELECT count(*), count(DISTINCT line) FROM bad WHERE file = 'orders/0' AND line % 4 = 2", fmt.Sprintf("%d,%[1]d", len(badValues)))
			f.want("SELECT line, text:id AS id FROM bad WHERE line % 4 != 2", `1,"-1"`)
		})
	}
}

func TestRulesDoNotJudgeTombstones(t *testing.T) {
	f := newFixture(t, 1)
	f.exec("CREATE TABLE t (id bigint, n bigint NOT NULL, CONSTRAINT positive CHECK (n > 0))")
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	f.setBadRows()
	f.send(values(0, `{"id":1,"n":1}`, `{"id":2,"n":1}`)...)
	f.ingest()
	f.send(keyed("1", ""))
	if result := f.ingest(); result.BadRows != 0 {
		t.Errorf("got %+v", result)
	}
	f.wantIDs("2")
}

func TestNoteIsGivenOnce(t *testing.T) {
	f := newFixture(t, 1)
	f.run.BatchBytes = 1
	for range 3 {
		f.send(values(0, `{"id":1,"note":null}`)...)
	}
	if result := f.ingest(); result.Commits != 3 || strings.Count(f.log.String(), "column note is left out") != 1 {
		t.Errorf("got %+v and the log:\n%s", result, f.log.String())
	}
}

func TestTypesOfTheFirstBatch(t *testing.T) {
	f := newFixture(t, 1)
	f.send(values(0, `{"id":1,"price":10,"note":null}`)...)
	f.ingest()
	f.want("SELECT * FROM t", "1,10")
	f.send(values(0, `{"id":2,"note":"late"}`)...)
	f.refused(deltaerr.ErrSchemaMismatch, "note", "MergeSchema")
	f.run.MergeSchema = true
	f.ingest()
	f.send(values(0, `{"id":3,"price":10.5}`)...)
	f.refused(deltaerr.InvalidInputValue, "offset 2", "price", "10.5")

	// The topic still has all the records for a table with the right types.
	f.exec("DROP TABLE t")
	var err error
	f.table, err = f.warehouse.Destination(t.Context(), "t")
	f.check(err)
	f.source.JSON.Schema = "price decimal(9,2), later date"
	f.ingest()
	f.want("SELECT id, price, note, later FROM t ORDER BY id", "1,10.00,, 2,,late, 3,10.50,,")
}

func TestAddedColumns(t *testing.T) {
	f := newFixture(t, 2)
	f.source.Columns = kafka.Columns{Key: "k", Partition: "p", Offset: "o", Time: "made"}
	made := time.Date(2024, 3, 1, 12, 0, 0, 250e6, time.UTC)
	f.send(&kgo.Record{Partition: 1, Key: []byte("007\"\n"), Value: []byte(`{"id":1}`), Timestamp: made},
		&kgo.Record{Partition: 1, Value: []byte(`{"id":2}`), Timestamp: made})
	f.ingest()
	f.want("SELECT hex(k), p, o, unix_millis(made) FROM t ORDER BY id", "303037220A,1,0,1709294400250 ,1,1,1709294400250")
	f.want("SELECT typeof(k), typeof(p), typeof(o), typeof(made) FROM t LIMIT 1", "string,int,bigint,timestamp")

	f.send(keyed("\x00\xff", `{"id":3}`))
	f.refused(deltaerr.MalformedRecord, "partition 0, offset 0", "binary")
	f.source.Columns.Key = "raw"
	f.source.JSON.Schema = "raw binary"
	f.run.MergeSchema = true
	f.ingest()
	f.want("SELECT hex(raw) FROM t WHERE id = 3", "00FF")
}

func TestKeyedTableEqualsAModel(t *testing.T) {
	for name, keyOf := range map[string]string{"text": "%d", "string": `"%d"`, "object": `{"tenant":"a","ID":%d}`, "wrapped": `{"schema":{},"payload":%d}`} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			f.exec("CREATE TABLE t (id bigint NOT NULL, n bigint NOT NULL, note string)")
			f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
			random := rand.New(rand.NewPCG(3, 4))
			model := make([]string, 8)
			for n := range 120 {
				id := random.IntN(len(model))
				value := fmt.Sprintf(`{"id":%d,"n":%d}`, id, n)
				model[id] = fmt.Sprintf("%d,%d,", id, n)
				switch random.IntN(3) {
				case 0:
					value, model[id] = "", ""
				case 1:
					value = strings.Replace(value, "}", `,"note":"x"}`, 1)
					model[id] += "x"
				}
				r := keyed(fmt.Sprintf(keyOf, id), value)
				r.Partition = int32(id % 2)
				f.send(r)
				if n < 12 || n%27 == 0 {
					f.ingest()
					f.want("SELECT * FROM t ORDER BY id", strings.Join(slices.DeleteFunc(slices.Clone(model), func(row string) bool { return row == "" }), " "))
				}
			}
		})
	}
}

func TestRecordReplacesItsWholeRowWhateverItsBatch(t *testing.T) {
	f := newFixture(t, 1)
	f.exec("CREATE TABLE t (id bigint, a string, s struct<x: int, y: int>, twice bigint GENERATED ALWAYS AS (id * 2))")
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	f.run.MergeSchema = true
	f.send(values(0, `{"id":1,"a":"old","s":{"x":1,"y":1}}`)...)
	f.ingest()
	f.send(values(0, `{"id":1,"s":{"x":2}}`)...)
	f.ingest()
	f.want("SELECT id, a, s.x, s.y, twice FROM t", "1,,2,,2")
}

func TestTombstones(t *testing.T) {
	t.Run("by the key's column, in a new table with clean names", func(t *testing.T) {
		f := newFixture(t, 1)
		f.source.Columns.Key = "Record Key"
		f.run.CleanNames = true
		f.run.Upsert = &delta.UpsertOptions{On: []string{"record_key"}}
		f.send(keyed("007", `{"Order Id":1}`), keyed("7", `{"Order Id":2}`), keyed("007", ""))
		f.ingest()
		f.want("SELECT * FROM t WHERE order_id = 2", `"7",2`)
		f.want("SELECT count(*) FROM t", "1")
	})
	t.Run("before any record", func(t *testing.T) {
		f := newFixture(t, 1)
		f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
		f.send(keyed("1", ""))
		f.ingest()
		f.send(keyed("2", `{"id":2,"note":"a"}`))
		f.ingest()
		f.want("SELECT * FROM t", "2,a")
	})
	t.Run("that name no row", func(t *testing.T) {
		f := newFixture(t, 1)
		f.run.Upsert = &delta.UpsertOptions{On: []string{"id", "region"}}
		f.send(keyed("1", `{"id":1,"region":"eu"}`), keyed(`{"id":1}`, ""))
		f.refused(deltaerr.MalformedRecord, "offset 1", "lacks region", "SkipTombstones")
		f.source.SkipTombstones = true
		f.ingest()
		f.wantIDs("1")
	})
	t.Run("with an order", func(t *testing.T) {
		f := newFixture(t, 1)
		f.send(keyed("1", `{"id":1,"seq":5}`), keyed("1", ""))
		f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, LatestBy: "seq"}
		f.refused(deltaerr.MalformedRecord, "a tombstone has no seq")
		f.source.Columns.Offset = "at"
		f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, LatestBy: "at", KeepHistory: true}
		f.ingest()
		f.want("SELECT id, valid_from, valid_to FROM t", "1,0,1")
	})
	t.Run("beside a condition", func(t *testing.T) {
		f := newFixture(t, 1)
		f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, DeleteWhen: "op = 'delete'"}
		f.send(values(0, `{"id":1,"op":"add"}`, `{"id":2,"op":"add"}`, `{"id":3,"op":"add"}`, `{"id":1,"op":"delete"}`)...)
		f.send(keyed("2", ""))
		f.ingest()
		f.wantIDs("3")
	})
}

func TestDebezium(t *testing.T) {
	f := newFixture(t, 1)
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, Envelope: "debezium"}
	f.send(
		keyed("1", `{"op":"r","source":{"lsn":1},"after":{"id":1,"title":"Draft"}}`),
		keyed("2", "{\n\"op\":\"c\",\"source\":{\"lsn\":2},\n\"after\":{\"id\":2,\"title\":\"Spam\"}}"),
		keyed("1", `{"schema":null,"payload":{"op":"u","source":{"lsn":3},"after":{"id":1,"title":"Final"}}}`),
	)
	f.ingest()
	f.send(keyed("2", `{"op":"d","source":{"lsn":4},"before":{"id":2}}`))
	f.ingest()
	f.send(keyed("2", ""), keyed("1", "null"))
	f.ingest()
	f.want("SELECT id, title FROM t", "1,Final")
	f.send(keyed("3", `{"id":3}`))
	f.refused(deltaerr.MalformedRecord, "topic orders, partition 0, offset 6", "no op")
	f.send(keyed("4", `{"op":"c","source":{"lsn":5},"after":{"id":4,"title":"New"}}`))
	f.setBadRows()
	f.ingest()
	f.wantIDs("1 4")
	f.want("SELECT file, line FROM bad", "orders/0,6")
}
