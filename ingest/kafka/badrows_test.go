package kafka_test

import (
	"testing"

	"github.com/deltastore/deltastore/delta"
)

func TestBadRecordsAreSetAsideWithTheirOffsets(t *testing.T) {
	event := func(row string) string { return `{"op":"c","after":` + row + `,"source":{"lsn":1}}` }
	for envelope, wrap := range map[string]func(string) string{"": func(row string) string { return row }, "debezium": event} {
		t.Run(envelope, func(t *testing.T) {
			f := newFixture(t, 1)
			f.exec("CREATE TABLE t (id bigint); ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)")
			var err error
			f.run.BadRows, err = f.warehouse.Destination(t.Context(), "bad")
			f.check(err)
			f.run.MergeSchema = true
			f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}, Envelope: envelope}
			f.send(values(0, wrap(`{"id":1}`), "junk", wrap(`{"id":"x"}`), wrap(`{"id":-1}`), wrap(`{"id":2}`))...)
			if result := f.ingest(); result.BadRows != 3 {
				t.Errorf("%q: %+v", envelope, result)
			}
			f.want("SELECT sum(id) FROM t", "3")
			f.want("SELECT min(file), sum(line), count(*) FROM bad", "orders/0,6,3")
			f.want(`SELECT line FROM bad WHERE text = '`+wrap(`{"id":-1}`)+`'`, "3")
		})
	}
}

func TestABadMessageWithANewKeyStopsNothing(t *testing.T) {
	for _, upsert := range []*delta.UpsertOptions{nil, {On: []string{"id"}}} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t, 1)
			f.run.Upsert = upsert
			f.setBadRows()
			for _, texts := range [][]string{{`{"id":1}`}, {`{"id":"x","extra":1}`}, {`{"id":2}`, `{"more":1,"id":"y"}`, `{"id":3}`}} {
				f.send(values(0, texts...)...)
				f.ingest()
			}
			f.want("SELECT * FROM t ORDER BY id", "1 2 3")
			f.want("SELECT line FROM bad ORDER BY line", "1 3")
		})
	}
}
