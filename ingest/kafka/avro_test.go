package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest/kafka"
	"github.com/deltastore/deltastore/internal/avrorows/avrotest"
)

// The ids of the registry's schemas.
const (
	keySchema = iota + 1
	firstSchema
	secondSchema
	eventSchema
)

type object = map[string]any

func (f *fixture) newRegistry() *avrotest.Registry {
	const id = `{"name":"id","type":"int"}`
	const row = `{"type":"record","name":"Row","fields":[` + id + `]}`
	registry := avrotest.NewRegistry(f)
	registry.Add(keySchema, `{"type":"record","name":"Key","fields":[`+id+`]}`)
	registry.Add(firstSchema, row)
	registry.Add(secondSchema, `{"type":"record","name":"Row","fields":[`+id+`,{"name":"note","type":["null","string"],"default":null}]}`)
	registry.Add(eventSchema, `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null",`+row+`]},{"name":"after","type":["null","Row"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"lsn","type":"long"}]}},{"name":"op","type":"string"}]}`)
	f.source.Registry.URL = registry.URL
	return registry
}

func TestAvroIsAppended(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	f.send(&kgo.Record{Value: registry.Encode(t, firstSchema, object{"id": 1})})
	f.ingest()
	f.source.Columns = kafka.Columns{Key: "k", Offset: "at"}
	f.run.MergeSchema = true
	f.send(&kgo.Record{Key: registry.Encode(t, keySchema, object{"id": 2}), Value: registry.Encode(t, secondSchema, object{"id": 2, "note": "b"})})
	f.ingest()
	f.want("SELECT typeof(id), id, note, k:id AS key, at FROM t ORDER BY id", `int,1,,, int,2,b,"2",1`)

	f.send(values(0, `{"id":3}`)...)
	f.refused(nil, "topic orders, partition 0, offset 2")
	f.exec("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)")
	for _, id := range []int{-3, 4, 5, 6} {
		f.send(&kgo.Record{Value: registry.Encode(t, firstSchema, object{"id": id})})
	}
	f.setBadRows()
	f.ingest()
	f.want("SELECT id, at FROM t WHERE id > 2 ORDER BY id", "4,4 5,5 6,6")
	f.want("SELECT line FROM bad ORDER BY line", "2 3")
}

func TestAvroByKey(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	tombstone := func(id int) *kgo.Record { return &kgo.Record{Key: registry.Encode(t, keySchema, object{"id": id})} }
	noted := func(id int) *kgo.Record {
		return &kgo.Record{Value: registry.Encode(t, secondSchema, object{"id": id, "note": "a"})}
	}
	f.send(noted(1), noted(2), tombstone(1), noted(3), tombstone(4), noted(4))
	f.ingest()
	f.want("SELECT * FROM t ORDER BY id", "2,a 3,a 4,a")
	f.send(tombstone(2))
	f.ingest()
	f.send(&kgo.Record{Value: registry.Encode(t, firstSchema, object{"id": 3})})
	f.ingest()
	f.want("SELECT * FROM t ORDER BY id", "3, 4,a")
}

func TestAvroCountsForItsDecodedSize(t *testing.T) {
	f := newFixture(t, 1)
	const long = eventSchema + 1
	registry := f.newRegistry()
	symbol := strings.Repeat("a", 100_000)
	registry.Add(long, `{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"e","type":{"type":"enum","name":"E","symbols":["`+symbol+`"]}}]}`)
	var records []*kgo.Record
	for id := range 9 {
		records = append(records, &kgo.Record{Value: registry.Encode(t, long, object{"id": id, "e": symbol})})
	}
	f.send(records...)
	f.run.BatchBytes = 250_000
	f.ingest()
	f.wantIDs("0 1 2 3 4 5 6 7 8")
	f.want("SELECT count(*) FROM t VERSION AS OF 0", "3")
}

func TestAvroWithItsKeyRenamed(t *testing.T) {
	f := newFixture(t, 1)
	const renamed = eventSchema + 1
	registry := f.newRegistry()
	registry.Add(renamed, `{"type":"record","name":"Row","fields":[{"name":"number","aliases":["id"],"type":"int"}]}`)
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	f.run.MergeSchema = true
	f.send(&kgo.Record{Value: registry.Encode(t, firstSchema, object{"id": 1})})
	f.ingest()
	for number := range 3 {
		f.send(&kgo.Record{Value: registry.Encode(t, renamed, object{"number": number})})
	}
	f.refused(nil, "offset 1", "no field id, which is in the key")
	f.want("SELECT * FROM t", "1")
}

func TestDebeziumInAvro(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, Envelope: "debezium"}
	event := func(op string, lsn int, before, after any) *kgo.Record {
		return &kgo.Record{Value: registry.Encode(t, eventSchema, object{"op": op, "source": object{"lsn": lsn}, "before": before, "after": after})}
	}
	f.send(event("c", 1, nil, object{"id": 1}), event("c", 2, nil, object{"id": 2}), event("d", 3, object{"id": 1}, nil), keyed("1", ""))
	f.ingest()
	f.want("SELECT typeof(id), id FROM t", "int,2")
}

func TestAvroRowsDoNotDependOnBatches(t *testing.T) {
	const withDefault, retyped = eventSchema + 1, eventSchema + 2
	for _, upsert := range []*delta.UpsertOptions{nil, {On: []string{"id"}}} {
		for _, batchBytes := range []int64{1, 0} {
			t.Run("", func(t *testing.T) {
				f := newFixture(t, 1)
				registry := f.newRegistry()
				registry.Add(withDefault, `{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"n","type":"int","default":7}]}`)
				registry.Add(retyped, `{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"n","type":"float"}]}`)
				f.exec("CREATE TABLE t (id int, note string DEFAULT 'own', n double) TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')")
				send := func(id uint32, value object) { f.send(&kgo.Record{Value: registry.Encode(t, id, value)}) }
				send(firstSchema, object{"id": 1})
				send(withDefault, object{"id": 2, "n": 2})
				send(retyped, object{"id": 3, "n": float32(3.5)})
				send(secondSchema, object{"id": 4, "note": "a"})
				send(firstSchema, object{"id": 5})
				f.run.Upsert = upsert
				f.run.BatchBytes = batchBytes
				f.ingest()
				f.want("SELECT id, note, int(2 * n) FROM t ORDER BY id", "1,own, 2,own,4 3,own,7 4,a, 5,own,")
			})
		}
	}
}

func TestAvroWarnsOfARenamedField(t *testing.T) {
	const renamed = eventSchema + 1
	for _, batchBytes := range []int64{1, 0} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t, 1)
			registry := f.newRegistry()
			registry.Add(renamed, `{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"remark","aliases":["note"],"type":"string"}]}`)
			f.send(&kgo.Record{Value: registry.Encode(t, renamed, object{"id": 1, "remark": "a"})})
			f.send(&kgo.Record{Value: registry.Encode(t, secondSchema, object{"id": 2, "note": "b"})})
			f.run.MergeSchema = true
			f.run.BatchBytes = batchBytes
			f.ingest()
			f.wantNote("renames the field note to remark")
			f.want("SELECT coalesce(remark, note) FROM t ORDER BY id", "a b")
		})
	}
}

func TestBadAvroAmongKeyedRecords(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	f.exec("CREATE TABLE t (id int, note varchar(1))")
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	f.setBadRows()
	noted := func(id int, note string) []byte {
		return registry.Encode(t, secondSchema, object{"id": id, "note": note})
	}
	for _, value := range [][]byte{noted(1, "a"), noted(2, "b")[:7], avrotest.Frame(99, "x"), noted(1, "long"), noted(3, "c"), noted(4, "d"), noted(5, "e")} {
		f.send(&kgo.Record{Value: value})
	}
	f.ingest()
	f.want("SELECT * FROM t ORDER BY id", "1,a 3,c 4,d 5,e")
	f.want("SELECT line FROM bad ORDER BY line", "1 2 3")
}
