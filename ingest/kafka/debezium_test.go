package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest/kafka"
)

func TestDebeziumWithAddedColumns(t *testing.T) {
	for _, format := range []string{"json", "wrapped", "avro"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t, 1)
			f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, Envelope: "debezium"}
			f.source.Columns = kafka.Columns{Key: "k", Partition: "p", Offset: "o", Time: "made"}
			encode := func(op string, lsn, id int) []byte {
				text := fmt.Sprintf(`{"op":%q,"source":{"lsn":%d},"before":{"id":%d},"after":{"id":%[3]d}}`, op, lsn, id)
				if format == "wrapped" {
					text = "\n" + wrapped(structOf(field("after", structOf(field("id", `"type":"int32"`)))), text) + "\n"
				}
				return []byte(text)
			}
			if format == "avro" {
				registry := f.newRegistry()
				encode = func(op string, lsn, id int) []byte {
					return registry.Encode(t, eventSchema, object{"op": op, "source": object{"lsn": lsn}, "before": object{"id": id}, "after": object{"id": id}})
				}
			}
			event := func(op string, lsn, id int) *kgo.Record {
				return &kgo.Record{Key: fmt.Append(nil, "key", id), Value: encode(op, lsn, id), Timestamp: time.UnixMilli(int64(lsn))}
			}
			f.send(event("c", 1, 1), event("c", 2, 2), keyed("key9", ""), event("u", 3, 1))
			f.ingest()
			f.send(event("d", 4, 2), event("c", 5, 3))
			f.ingest()
			f.want("SELECT id, k, p, o, unix_millis(made) FROM t ORDER BY id", "1,key1,0,3,3 3,key3,0,5,5")
			f.want("SELECT typeof(k), typeof(p), typeof(o), typeof(made) FROM t LIMIT 1", "string,int,bigint,timestamp")

			f.send(event("c", 6, 4))
			f.source.Columns.Offset = "ID"
			f.refused(deltaerr.DuplicateColumns, "offset 6", "another name")
			f.source.JSON.Schema = "price decimal(9,2)"
			f.refused(deltaerr.InvalidArgument, "own types")
		})
	}
}

func TestDebeziumErrorNamesOnlyTheRecord(t *testing.T) {
	for name, event := range map[string]string{
		"no event": `{"id":3}`,
		"truncate": `{"op":"t","source":{"lsn":2}}`,
		"table":    `{"op":"c","source":{"lsn":2,"table":"b"},"after":{"id":2}}`,
		"value":    `{"op":"c","source":{"lsn":2},"after":{"id":"x"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.exec("CREATE TABLE t (id bigint)")
			f.run.MergeSchema = true
			f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, Envelope: "debezium"}
			f.send(values(0, `{"op":"c","source":{"lsn":1,"table":"a"},"after":{"id":1}}`, event)...)
			if message := f.refused(nil, "topic orders, partition 0, offset 1"); strings.Contains(message, "line") {
				t.Error(message)
			}
		})
	}
}
