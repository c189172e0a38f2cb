package avrorows

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/avro"

	"github.com/deltastore/deltastore/internal/avrorows/avrotest"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/schema"
)

var frame = avrotest.Frame

func must[V any](value V, err error) func(testing.TB) V {
	return func(t testing.TB) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func same[V any](t testing.TB, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func client(t testing.TB, opts RegistryOptions) *Registry {
	r := must(NewRegistry(opts))(t)
	t.Cleanup(r.Close)
	return r
}

// start returns a registry whose schemas have the ids 1, 2 and so on.
func start(t testing.TB, schemas ...string) (*avrotest.Registry, *Registry) {
	server := avrotest.NewRegistry(t)
	for i, s := range schemas {
		server.Add(uint32(i+1), s)
	}
	return server, client(t, RegistryOptions{URL: server.URL})
}

// recordOf takes names and types in turn.
func recordOf(name string, fields ...string) string {
	var list []string
	for pair := range slices.Chunk(fields, 2) {
		list = append(list, fmt.Sprintf(`{"name": %q, "type": %s}`, pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(list, ", "))
}

// classes also has the members of a union, which JSON does not name.
var classes = regexp.MustCompile(`\[[A-Z_.]+\] | \(SQLSTATE \w+\)|\.member\d`)

func message(err error) string { return classes.ReplaceAllString(err.Error(), "") }

// decode returns the columns, the rows, and then the bad records.
func decode(t testing.TB, r *Registry, values ...[]byte) (lines []string) {
	t.Helper()
	rows, bad, err := r.Decode(t.Context(), values)
	if err != nil {
		t.Fatal(err)
	}
	if rows.Batch != nil {
		lines = append([]string{rows.Schema.String()}, batchtest.Lines(rows.Batch)...)
	}
	for _, b := range bad {
		lines = append(lines, fmt.Sprintf("%d: %v", b.Index, message(b.Err)))
	}
	return lines
}

// recorded returns a schema of most types, and records that fastavro has encoded by it.
func recorded(t testing.TB) (schema string, values [][]byte) {
	for line := range strings.FieldsSeq(string(must(os.ReadFile("testdata/all.hex"))(t))) {
		values = append(values, frame(1, string(must(hex.DecodeString(line))(t))))
	}
	return string(must(os.ReadFile("testdata/all.avsc"))(t)), values
}

func TestRecordsOfAnotherEncoder(t *testing.T) {
	schema, values := recorded(t)
	_, r := start(t, schema)
	nines, ones := strings.Repeat("9", 36), strings.Repeat("1", 45)
	tail := `-12.8, "-` + ones + `.5", "00000000-0000-0000-0000-0000000000ab", 0001-01-01, 1000, 1969-12-31 23:59:59.999, 2024-03-10 02:30:00.000001, `
	same(t, decode(t, r, values...), []string{
		"nothing void, flag boolean, small int, large bigint, single float, twice double, text string, data binary, pair binary, mood string, " +
			"moods map<string,array<string>>, price decimal(38,2), fee decimal(4,1), huge string, id string, day date, clock int, at timestamp, " +
			"wall timestamp_ntz, whole bigint, either struct<member0:string,member1:struct<x:binary>>",
		`NULL, true, -2147483648, 9223372036854775807, 0.1, -Inf, "é\"\n", 0x00ff, 0x6162, "GLAD", [{"b", ["SAD", NULL]}, {"a", []}], -` + nines + `.99, ` + tail + `1099511627776, {NULL, {0x6364}}`,
		`NULL, true, -2147483648, NULL, 0.1, -Inf, NULL, 0x00ff, 0x6162, "GLAD", [], 1.28, ` + tail + `-1, {"s", NULL}`,
	})
	same(t, string(must(r.AppendJSON(t.Context(), nil, values[0]))(t)),
		`{"nothing":null,"flag":true,"small":-2147483648,"large":9223372036854775807,"single":0.1,"twice":"-Infinity","text":"é\"\n","data":"AP8=","pair":"YWI=",`+
			`"mood":"GLAD","moods":{"b":["SAD",null],"a":[]},"price":-`+nines+`.99,"fee":-12.8,"huge":-`+ones+`.5,"id":"00000000-0000-0000-0000-0000000000ab",`+
			`"day":"0001-01-01","clock":1000,"at":"1969-12-31T23:59:59.999Z","wall":"2024-03-10T02:30:00.000001","whole":1099511627776,"either":{"x":"Y2Q="}}`)
}

func TestValues(t *testing.T) {
	const ints, nulls = `{"type": "array", "items": "int"}`, `{"type": "array", "items": "null"}`
	const price = `{"type": "bytes", "logicalType": "decimal", "precision": 2}`
	const longest = "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	// A case without a type wants an error.
	for _, c := range []struct{ schema, body, typ, want string }{
		{`"bytes"`, "raw", "binary", "0x726177"},
		{`["float", "double"]`, "\x00\x00\x00\xc0\x3f", "double", "1.5"},
		{`{"type": "long", "logicalType": "timestamp-nanos"}`, "\x02", "bigint", "1"},
		{`{"type": "string", "logicalType": "date"}`, "\x02a", "string", `"a"`},
		{`{"type": "fixed", "name": "f", "size": 16, "logicalType": "uuid"}`, "0123456789abcdef", "string", `"30313233-3435-3637-3839-616263646566"`},
		{`{"type": "fixed", "name": "f", "size": 12, "logicalType": "duration"}`, "\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff", "struct<months:bigint,days:bigint,milliseconds:bigint>", "{1, 2, 4294967295}"},
		{`{"type": "bytes", "logicalType": "big-decimal"}`, "\x02\xf6\x06", "string", `"-0.010"`},
		{`{"type": "bytes", "logicalType": "big-decimal"}`, "\x02\xf6\x03", "string", `"-1000"`},
		{`{"type": "bytes", "logicalType": "big-decimal"}`, "\x02\x00\x03", "string", `"0"`},
		{ints, "\x03\x04\x02\x04\x02\x06\x00", "array<int>", "[1, 2, 3]"},
		{ints, "\x04\x02", "", "cut short"},
		{nulls, longest + "\x00", "", "more elements than"},
		{`"int"`, longest, "", "out of the range of int"},
		{`"long"`, "\xff" + longest, "", "more than 64 bits"},
		{`"int"`, "\x02\x02", "", "bytes follow"},
		{`"boolean"`, "\x02", "", "not a boolean"},
		{`"string"`, "\x02\xff", "", "not UTF-8"},
		{`"string"`, "\x01", "", "cut short"},
		{`["null", "int"]`, "\x04", "", "no branch 2"},
		{`{"type": "enum", "name": "e", "symbols": ["a"]}`, "\x01", "", "no symbol -1"},
		{`{"type": "map", "values": "null"}`, "\x04\x02k\x02k\x00", "", `the key "k" twice`},
		{`{"type": "long", "logicalType": "timestamp-millis"}`, longest, "", "out of the range of timestamp"},
		{price, "\x64", "", "too many digits"},
		{price, "\x80" + strings.Repeat("\x00", 15), "", "too many digits"},
		{price, "\x01" + strings.Repeat("\x00", 17), "", "too many digits"},
		{recordOf("a", "b", recordOf("b", "c", `"int"`)), "", "", "field b.c: the record is cut short"},
		{recordOf("list", "next", `["null", "list"]`), "\x00", "", `field next: the record "list" holds itself`},
		{recordOf("a", "b", recordOf("empty")), "", "", `"empty" has no fields`},
		{recordOf("a", "b", `"null"`, "B", `"null"`), "", "", "B"},
		{`{"type": "nonsense"}`, "", "", "cannot be parsed"},
	} {
		_, r := start(t, c.schema)
		got := decode(t, r, frame(1, c.body))
		text, err := r.AppendJSON(t.Context(), nil, frame(1, c.body))
		if c.typ != "" {
			same(t, got, []string{"value " + c.typ, c.want})
			same(t, json.Valid(text), true)
		} else if len(got) != 1 || !strings.Contains(got[0], c.want) || !errors.Is(err, ErrBadRecord) || len(text) > 0 {
			t.Errorf("%s %q: got %q and %v, want %s", c.schema, c.body, got, err, c.want)
		}
	}
}

func TestSchemaThatDoublesIsRefused(t *testing.T) {
	schema := recordOf("r0", "a", `"null"`)
	for i := range 40 {
		schema = recordOf(fmt.Sprint("r", i+1), "a", schema, "b", fmt.Sprintf(`"r%d"`, i))
	}
	_, r := start(t, schema)
	if got := decode(t, r, frame(1, ""))[0]; !strings.Contains(got, "more than 20000 types") {
		t.Errorf("got %s", got)
	}
}

func TestRecordThatGrowsWithoutMeasureIsBad(t *testing.T) {
	long := strings.Repeat("a", 1<<20)
	var wide []string
	for i := range 2000 {
		wide = append(wide, fmt.Sprint("f", i), `"null"`)
	}
	for name, c := range map[string]struct {
		items, item string
		count       int
	}{
		"symbols":  {`{"type": "enum", "name": "e", "symbols": ["` + long + `"]}`, "\x00", 100},
		"nulls":    {recordOf("r", wide...), "", 4000},
		"decimals": {`{"type": "bytes", "logicalType": "big-decimal"}`, "\x0a\x02\x01\x80\xf0\x01", 5000},
	} {
		_, r := start(t, `{"type": "array", "items": `+c.items+`}`)
		value := frame(1, string(binary.AppendVarint(nil, int64(c.count)))+strings.Repeat(c.item, c.count)+"\x00")
		_, err := r.AppendJSON(t.Context(), nil, value)
		for _, err := range []error{err, r.NewMeter(func(schema.Schema) error { return nil }).Add(t.Context(), value)} {
			if !errors.Is(err, ErrBadRecord) || !strings.Contains(err.Error(), "grow by more than 16 MiB") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestLegacySchema(t *testing.T) {
	_, r := start(t, `{"type": "record", "name": "my-db.Value", "fields": [{"name": "a", "type": "int", "default": null}]}`)
	same(t, decode(t, r, frame(1, "\x02")), []string{"a int", "1"})
}

func TestSchemasEvolveInOneBatch(t *testing.T) {
	server, r := start(t,
		recordOf("r", "id", `"int"`, "gone", `"float"`, "inner", recordOf("i", "a", `"float"`)),
		recordOf("r", "inner", `["null", `+recordOf("i", "b", `"string"`, "a", `"double"`)+`]`, "id", `"long"`, "new", `"boolean"`),
		recordOf("r", "other", `"int"`, "id", `"string"`),
		recordOf("noise", "unwanted", `"string"`))
	type m = map[string]any
	old := server.Encode(t, 1, m{"id": 1, "gone": 0.5, "inner": m{"a": 1.5}})
	newer := server.Encode(t, 2, m{"id": 1 << 40, "new": true, "inner": m{"a": 0.1, "b": "x"}})
	same(t, decode(t, r, frame(4, "\x10"), old, newer[:len(newer)-1], newer, old[:len(old)-1], frame(3, "\x00\x00"), []byte("{}"), frame(9, ""), old), []string{
		"id bigint, gone float, inner struct<a:double,b:string>, new boolean",
		"1, 0.5, {1.5, NULL}, NULL",
		`1099511627776, NULL, {0.1, "x"}, true`,
		"1, 0.5, {1.5, NULL}, NULL",
		"0: it does not fit its Avro schema 4: field unwanted: the record is cut short",
		"2: it does not fit its Avro schema 2: field new: the record is cut short",
		"4: it does not fit its Avro schema 1: field inner.a: the record is cut short",
		"5: its Avro schema 3 makes the field id string, which is bigint in the records before it",
		"6: it does not start with a zero and a schema's id, as Avro from a registry does",
		"7: schema 9: the registry " + server.URL + " has no such schema",
	})
}

func TestWidening(t *testing.T) {
	decimalOf := func(precision, scale int) string {
		return fmt.Sprintf(`{"type": "bytes", "logicalType": "decimal", "precision": %d, "scale": %d}`, precision, scale)
	}
	for _, c := range []struct{ narrow, body, wide, wideBody, want string }{
		{`"int"`, "\x01", `"double"`, strings.Repeat("\x00", 8), "-1"},
		{`"long"`, "\x01", decimalOf(22, 2), "\x00", "-1.00"},
		{decimalOf(2, 1), "\x02\xff", decimalOf(4, 3), "\x00", "-0.100"},
		{`{"type": "int", "logicalType": "date"}`, "\x01", `{"type": "long", "logicalType": "local-timestamp-millis"}`, "\x00", "1969-12-31 00:00:00"},
		{`"null"`, "", `"string"`, "\x00", "NULL"},
	} {
		_, r := start(t, recordOf("r", "v", c.narrow), recordOf("r", "v", c.wide))
		same(t, decode(t, r, frame(1, c.body), frame(2, c.wideBody))[1], c.want)
		same(t, decode(t, r, frame(2, c.wideBody), frame(1, c.body))[2], c.want)
	}
}

func TestDebezium(t *testing.T) {
	named := func(typ, name string) string {
		return fmt.Sprintf(`["null", {"type": %q, "connect.name": %q}]`, typ, name)
	}
	connectDecimal := func(precision int, parameters string) string {
		return fmt.Sprintf(`{"type": "bytes", "logicalType": "decimal", "scale": 2, "precision": %d, `+
			`"connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "2"%s}}`, precision, parameters)
	}
	row := recordOf("Value",
		"id", `{"type": "int", "connect.type": "int16"}`,
		"price", connectDecimal(5, `, "connect.decimal.precision": "5"`),
		"loose", connectDecimal(64, ""),
		"free", recordOf("io.debezium.data.VariableScaleDecimal", "scale", `"int"`, "value", `"bytes"`),
		"day", named("int", "io.debezium.time.Date"),
		"wall", named("long", "io.debezium.time.MicroTimestamp"),
		"at", named("string", "io.debezium.time.ZonedTimestamp"),
		"kafka", `{"type": "long", "logicalType": "timestamp-millis", "connect.name": "org.apache.kafka.connect.data.Timestamp"}`,
		"plain", `{"type": "long", "logicalType": "timestamp-micros"}`,
		"tags", `{"type": "array", "items": ["null", "double"]}`,
		"body", `"bytes"`)
	envelope := recordOf("db.shop.Envelope", "before", `["null", `+row+`]`, "after", `["null", "Value"]`, "source", recordOf("Source", "lsn", `["null", "long"]`), "op", `"string"`)
	server, r := start(t, envelope, `"int"`)
	type m = map[string]any
	state := m{
		"id": 1, "price": "-1.28", "loose": "2.50", "free": m{"scale": 3, "value": []byte{0xff}}, "day": -1, "wall": 1, "at": "2024-01-01T01:00:00+01:00",
		"kafka": time.UnixMilli(-1), "plain": time.UnixMicro(2), "tags": []any{0.1, nil}, "body": []byte("__debezium_unavailable_value"),
	}
	var text []byte
	offsets := []int32{0}
	for _, event := range []m{
		{"before": nil, "after": state, "source": m{"lsn": 7}, "op": "u"},
		{"before": state, "after": nil, "source": m{"lsn": 8}, "op": "d"},
	} {
		text = must(r.AppendDebezium(t.Context(), text, server.Encode(t, 1, event)))(t)
		offsets = append(offsets, int32(len(text)))
	}
	lines := debezium.Lines{Text: batch.FromBytes(arrow.BinaryTypes.String, offsets, text, nil)}
	d := debezium.NewDecoder(debezium.Options{Key: []string{"id"}, DeletedColumn: "deleted", Zone: time.UTC})
	if err := d.Survey(lines); err != nil {
		t.Fatal(err)
	}
	same(t, must(d.EndSurvey())(t).Schema.String(), "id smallint, price decimal(5,2), loose decimal(38,2), free string, day date, wall timestamp_ntz, at timestamp, "+
		"kafka timestamp_ntz, plain timestamp, tags array<double>, body binary, _position string, _unchanged string, deleted boolean")
	same(t, batchtest.Lines(must(d.Decode(lines))(t)), []string{
		`1, -1.28, 2.50, "-0.001", 1969-12-31, 1970-01-01 00:00:00.000001, 2024-01-01 00:00:00, 1969-12-31 23:59:59.999, 1970-01-01 00:00:00.000002, [0.1, NULL], NULL, ` +
			`"00000000000000000007.00000000000000000007.1", "{\"body\":\"\"}", false`,
		"1, " + strings.Repeat("NULL, ", 10) + `"00000000000000000008.00000000000000000008.1", NULL, true`,
	})
	if _, err := r.AppendDebezium(t.Context(), nil, frame(2, "\x00")); !errors.Is(err, ErrBadRecord) {
		t.Errorf("got %v", err)
	}
}

// FuzzRecord checks that a record is good or bad for both readers, and spoils no other.
func FuzzRecord(f *testing.F) {
	schema, values := recorded(f)
	_, r := start(f, schema)
	want := decode(f, r, values...)
	body := values[0][headerBytes:]
	for i := range body {
		f.Add(body[:i+1])
		f.Add(slices.Concat(body[:i], []byte{body[i] ^ 0x81}, body[i+1:]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		value := frame(1, string(body))
		got := decode(t, r, values[0], value, values[1])
		text, err := r.AppendJSON(t.Context(), nil, value)
		if err != nil {
			same(t, got, append(slices.Clip(want), "1: "+message(err)))
			return
		}
		same(t, slices.Delete(got, 2, 3), want)
		same(t, json.Valid(text), true)
	})
}

func BenchmarkDecode(b *testing.B) {
	server, r := start(b, recordOf("r", "id", `"long"`, "name", `["null", "string"]`, "score", `"double"`, "tags", `{"type": "array", "items": "string"}`,
		"at", `{"type": "long", "logicalType": "timestamp-micros"}`, "price", `{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}`))
	value := server.Encode(b, 1, map[string]any{"id": 1234567, "name": "some name", "score": 0.5, "tags": []string{"a", "b"}, "at": time.Unix(1e9, 0), "price": "12.34"})
	values := slices.Repeat([][]byte{value}, 10000)
	b.Run("columns", func(b *testing.B) {
		for b.Loop() {
			if _, bad, err := r.Decode(b.Context(), values); err != nil || bad != nil {
				b.Fatal(bad, err)
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		parsed := must(must(r.writer(b.Context(), 1))(b).root.source.Schema(avro.WithLaxNames(nil)))(b)
		for b.Loop() {
			for _, value := range values {
				var record any
				if _, err := parsed.Decode(value[headerBytes:], &record); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
