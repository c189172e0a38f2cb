package kafka_test

import (
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
)

// Fields of Kafka Connect's schemas, without their names.
const (
	connectDecimal   = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"20"}`
	connectDate      = `"type":"int32","name":"org.apache.kafka.connect.data.Date"`
	connectTimestamp = `"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`
)

func field(name, description string) string { return `{"field":"` + name + `",` + description + `}` }

func structOf(fields ...string) string {
	return `"type":"struct","fields":[` + strings.Join(fields, ",") + `]`
}

func wrapped(description, payload string) string {
	return `{"schema":{` + description + `},"payload":` + payload + `}`
}

func TestWrapperGivesItsTypes(t *testing.T) {
	f := newFixture(t, 1)
	row := structOf(field("id", `"type":"int32"`), field("price", connectDecimal), field("day", connectDate), field("at", connectTimestamp),
		field("local", `"type":"int64","name":"io.debezium.time.MicroTimestamp"`), field("raw", `"type":"bytes"`), field("ratio", `"type":"double"`),
		field("code", `"type":"string"`), field("days", `"type":"array","items":{`+connectDate+`}`),
		field("rates", `"type":"map","keys":{"type":"int32"},"values":{`+connectDecimal+`}`), field("tax", structOf(field("sum", connectDecimal))),
		field("exact", `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`), field("later", connectDate))
	f.send(values(0, wrapped(row, `{"id":1,"price":"f/////////8=","day":-1,"at":1709294400250,"local":1,"raw":"AP8=","ratio":1,"code":"2024-01-02",
		"days":[1,null],"rates":[[7,"/w=="]],"tax":{"sum":12.5},"exact":{"scale":3,"value":"BNI="},"later":null}`))...)
	f.source.JSON.DateFormat = "dd/MM/yyyy"
	f.source.JSON.DecimalMark = ","
	f.ingest()
	f.want("SELECT price, day, unix_millis(at), year(local), hex(raw), days[0], rates['7'], tax.sum, exact FROM t",
		`92233720368547758.07,1969-12-31,1709294400250,1970,00FF,1970-01-02,-0.01,12.50,"1.234"`)
	f.want("SELECT typeof(id), typeof(price), typeof(at), typeof(local), typeof(ratio), typeof(code), typeof(later) FROM t",
		`int,"decimal(20,2)",timestamp,timestamp_ntz,double,string,date`)

	f.run.MergeSchema = true
	wider := structOf(field("id", `"type":"int64"`), field("tax", structOf(field("sum", connectDecimal), field("rate", connectDecimal))))
	f.send(values(0, wrapped(wider, `{"id":2,"tax":{"rate":"Ew=="}}`), `{"id":3,"price":1.5}`)...)
	f.ingest()
	f.want("SELECT id, price, tax.rate, typeof(tax.rate) FROM t WHERE id > 1 ORDER BY id", `2,,0.19,"decimal(20,2)" 3,1.50,,"decimal(20,2)"`)

	f.send(values(0, wrapped(row, `{"id":4,"price":"1.5"}`))...)
	f.refused(deltaerr.MalformedRecord, "offset 3", "price", "Base64")
}

func TestWrapperYieldsToTheTableAndTheSchema(t *testing.T) {
	f := newFixture(t, 1)
	f.exec("CREATE TABLE t (id bigint, price double, day string, at timestamp)")
	f.source.JSON.Schema = "extra string"
	f.run.MergeSchema = true
	row := structOf(field("id", `"type":"int8"`), field("price", connectDecimal), field("day", connectDate), field("at", connectTimestamp), field("extra", connectDate))
	f.send(values(0, wrapped(row, `{"id":1,"price":"AJY=","day":1,"at":3600000,"extra":2}`))...)
	f.ingest()
	f.want("SELECT id, price, day = '1970-01-02', unix_seconds(at), typeof(extra) FROM t", "1,1.5,true,3600,string")
}

func TestWrappedKeyWithCleanNames(t *testing.T) {
	for name, key := range map[string]struct{ description, gone, kept string }{
		"date":    {connectDate, "19000", "19001"},
		"decimal": {connectDecimal, `"AJY="`, `"AJc="`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.run.CleanNames = true
			f.run.Upsert = &delta.UpsertOptions{On: []string{"order_key"}}
			keyField := field("Order Key", key.description)
			row := structOf(keyField, field("Row Id", `"type":"int32"`))
			f.send(values(0, wrapped(row, `{"Order Key":`+key.gone+`,"Row Id":1}`), wrapped(row, `{"Order Key":`+key.kept+`,"Row Id":2}`))...)
			f.send(keyed(wrapped(structOf(keyField), `{"Order Key":`+key.gone+`}`), ""))
			f.ingest()
			f.want("SELECT row_id, typeof(row_id) FROM t", "2,int")
			f.send(keyed(wrapped(key.description, key.kept), ""))
			f.ingest()
			f.want("SELECT count(*) FROM t", "0")
		})
	}
}
