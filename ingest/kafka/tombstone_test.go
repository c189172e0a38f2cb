package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest/kafka"
)

const otherSchema = 99

func TestTombstoneThatDoesNotFitAmongAvro(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	f.source.Columns.Offset = "at"
	row := func(id int) *kgo.Record {
		return &kgo.Record{Value: registry.Encode(t, firstSchema, object{"id": id})}
	}
	f.send(row(1), keyed("x", ""), row(2), keyed("1", ""), keyed("3", "no Avro"), row(3))
	f.refused(nil, "topic orders, partition 0, offset")
	f.setBadRows()
	f.ingest()
	f.want("SELECT id, at FROM t ORDER BY id", "2,2 3,5")
	f.want("SELECT line FROM bad ORDER BY line", "1 4")
}

func TestCleanNames(t *testing.T) {
	for _, format := range []string{"json", "avro"} {
		for name, upsert := range map[string]*delta.UpsertOptions{"append": nil, "by key": {On: []string{"order_id"}}} {
			t.Run(format+" "+name, func(t *testing.T) {
				f := newFixture(t, 1)
				row := func(id string) *kgo.Record { return keyed(id, `{"OrderId":"`+id+`"}`) }
				if format == "avro" {
					registry := f.newRegistry()
					registry.Add(otherSchema, `{"type":"record","name":"Row","fields":[{"name":"OrderId","type":"string"}]}`)
					row = func(id string) *kgo.Record {
						return &kgo.Record{Key: []byte(id), Value: registry.Encode(t, otherSchema, object{"OrderId": id})}
					}
				}
				f.run.CleanNames = true
				f.run.Upsert = upsert
				f.source.Columns = kafka.Columns{Key: "Record Key", Offset: "Kafka Offset"}
				f.send(row("a"), row("b"), keyed("a", ""))
				f.ingest()
				f.send(row("c"), keyed("b", ""))
				f.ingest()
				want := "c,c,3"
				if upsert == nil {
					want = "a,a,0 b,b,1 " + want
				}
				f.want("SELECT order_id, record_key, kafka_offset FROM t ORDER BY 1", want)
			})
		}
	}
}

func TestFieldCannotPassForAnAddedColumn(t *testing.T) {
	for _, name := range []string{"kafka_offset", "KAFKA_OFFSET", "Kafka Offset"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.run.CleanNames = true
			f.source.Columns.Offset = "kafka_offset"
			f.send(values(0, `{"id":1}`, `{"id":2,"`+name+`":7}`)...)
			f.refused(nil, "offset")
		})
	}
}

func TestAvroKeyOfConnectsTimes(t *testing.T) {
	f := newFixture(t, 1)
	registry := f.newRegistry()
	registry.Add(otherSchema, `{"type":"record","name":"Row","fields":[
		{"name":"day","type":{"type":"int","logicalType":"date","connect.name":"org.apache.kafka.connect.data.Date"}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis","connect.name":"org.apache.kafka.connect.data.Timestamp"}}]}`)
	f.run.Upsert = &delta.UpsertOptions{On: []string{"day", "at"}}
	row := func(n int) []byte { return registry.Encode(t, otherSchema, object{"day": n, "at": n}) }
	f.send(&kgo.Record{Value: row(1)}, &kgo.Record{Value: row(2)}, &kgo.Record{Key: row(1)})
	f.ingest()
	f.want("SELECT day, unix_millis(at) FROM t", "1970-01-03,2")
}

func TestTombstoneAfterAnotherWriterMadeTheTable(t *testing.T) {
	f := newFixture(t, 1)
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	fetches := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, TopLevel: true, Count: -1})
	stop := f.follow()
	defer stop()
	f.await("fetch", func() bool { return fetches.Hits() > 0 })
	f.exec("CREATE TABLE t AS SELECT id FROM range(1, 3)")
	f.send(keyed("1", ""))
	f.awaitIDs("2")
}
