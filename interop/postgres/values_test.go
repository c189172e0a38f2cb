//go:build postgres

package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/pgvalue"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/internal/write"
)

// A valueSource is a database whose own settings would spoil every text, and a slot on it.
type valueSource struct {
	*testing.T
	conn *pgconn.PgConn
}

func newValueSource(t *testing.T, encoding string) valueSource {
	if os.Getenv("PGHOST") != "127.0.0.1" {
		t.Fatal("PGHOST names no server on loopback; run the tests through server.sh")
	}
	connect := func(database string) valueSource {
		config := tt.Must(pgconn.ParseConfig("TimeZone=Asia/Tokyo options='-c DateStyle=SQL' dbname=" + database))(t)
		pgvalue.Pin(config.RuntimeParams)
		conn := tt.Must(pgconn.ConnectConfig(t.Context(), config))(t)
		t.Cleanup(func() { conn.Close(context.Background()) })
		return valueSource{t, conn}
	}
	name := strings.ToLower(t.Name())
	admin := connect("postgres")
	admin.run("create database " + name + " template template0 encoding " + encoding)
	t.Cleanup(func() { tt.Must(0, administer("drop database "+name+" with (force)"))(t) })
	for _, setting := range []string{"datestyle = German", "timezone = 'Asia/Kolkata'", "intervalstyle = sql_standard", "extra_float_digits = -5", "bytea_output = escape"} {
		admin.run("alter role current_user in database " + name + " set " + setting)
	}
	s := connect(name)
	s.run("create publication p for all tables")
	s.run("select pg_create_logical_replication_slot('value_slot', 'pgoutput', true)")
	t.Cleanup(func() {
		tt.Must(s.query(context.Background(), "select pg_drop_replication_slot('value_slot')"))(t)
	})
	return s
}

func (s valueSource) query(ctx context.Context, sql string) ([][]string, error) {
	results, err := s.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sql, err)
	}
	text := func(value []byte) string { return string(value) }
	return lists.Map(results[len(results)-1].Rows, func(row [][]byte) []string { return lists.Map(row, text) }), nil
}

func (s valueSource) run(sql string) [][]string {
	s.Helper()
	return tt.Must(s.query(s.Context(), sql))(s.T)
}

// fill makes the table t, whose column v has some values and then a NULL.
func (s valueSource) fill(typ, values string, opts pgvalue.Options) *pgvalue.Table {
	s.Helper()
	s.run("select pg_replication_slot_advance('value_slot', pg_current_wal_lsn())")
	s.run(fmt.Sprintf("drop table if exists t; create table t (v %s, n serial); insert into t %s; insert into t values (null)", typ, values))
	row := s.run("select attrelid, atttypid, atttypmod from pg_attribute where attrelid = 't'::regclass and attname = 'v'")[0]
	n := tt.Must(lists.TryMap(row, strconv.Atoi))(s.T)
	attributes := []pgvalue.Attribute{{Name: "v", Type: uint32(n[1]), Modifier: int32(n[2])}}
	return tt.Must(pgvalue.Describe(s.Context(), s.query, uint32(n[0]), attributes, opts))(s.T)
}

func (s valueSource) copied(table *pgvalue.Table) (batches []arrow.RecordBatch, err error) {
	var data strings.Builder
	tt.Must(s.conn.CopyTo(s.Context(), &data, "copy (select "+table.CopyList()+" from t order by n) to stdout (format binary)"))(s.T)
	c := table.NewCopy(1<<20, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	})
	if _, err := c.Write([]byte(data.String())); err != nil {
		return nil, err
	}
	err = c.Close()
	return batches, err
}

func (s valueSource) streamed(table *pgvalue.Table) ([]arrow.RecordBatch, error) {
	const sql = "select data from pg_logical_slot_peek_binary_changes('value_slot', null, null, 'proto_version', '1', 'publication_names', 'p')"
	result := s.conn.ExecParams(s.Context(), sql, nil, nil, nil, []int16{1}).Read()
	if result.Err != nil {
		s.Fatal(result.Err)
	}
	b := table.NewBuilder()
	for _, row := range result.Rows {
		if row[0][0] != 'I' {
			continue
		}
		// The relation, a mark and the count of columns come first.
		cell := row[0][8:]
		if cell[0] == 'n' {
			b.Null(0)
		} else if err := b.Text(0, cell[5:][:binary.BigEndian.Uint32(cell[1:])]); err != nil {
			return nil, err
		}
	}
	rows, err := b.Finish()
	return []arrow.RecordBatch{rows}, err
}

// read returns the rows of t or their error, and checks that each way of reading agrees.
func (s valueSource) read(table *pgvalue.Table) string {
	s.Helper()
	show := func(batches []arrow.RecordBatch, err error) string {
		if err != nil {
			return err.Error()
		}
		return strings.Join(batchtest.Lines(batches...), "; ")
	}
	batches, err := s.copied(table)
	copied := show(batches, err)
	if err == nil {
		stored := tt.New(s.T)
		tt.Must(stored.Save(tt.Stream(table.Schema(), batches...), write.SaveOptions{}))(s.T)
		stored.Want(batchtest.Lines(batches...)...)
	}
	tt.Same(s.T, "the stream", show(s.streamed(table)), copied)
	return copied
}

const ownTypes = `create extension citext; create extension hstore; create type mood as enum ('so so');
	create type pair as (a int, b timestamptz); create domain price as numeric(5,2); create domain dear as price;
	create domain counts as int[]; create domain grid as int[][]; create domain prices as numeric(4,1)[]`

func TestReplicatedValues(t *testing.T) {
	s := newValueSource(t, "UTF8")
	s.run(ownTypes)
	// An empty want is the value itself, as a string.
	for _, c := range []struct{ declared, value, typ, want string }{
		{"bool", "t", "boolean", "true"},
		{"int2", "-32768", "smallint", "-32768"},
		{"int8", "-9223372036854775808", "bigint", "-9223372036854775808"},
		{"oid", "4294967295", "bigint", "4294967295"},
		{"float4[]", "{0.1,NaN,-Infinity,-0,1e-45,3.4028235e38}", "array<float>", "[0.1, NaN, -Inf, -0, 1e-45, 3.4028235e+38]"},
		{"float8[]", "{0.30000000000000004,NaN,Infinity,-0,5e-324}", "array<double>", "[0.30000000000000004, NaN, +Inf, -0, 5e-324]"},
		{"numeric(38,0)", "-" + strings.Repeat("9", 38), "decimal(38,0)", "-" + strings.Repeat("9", 38)},
		{"numeric(5,-2)", "1234567", "decimal(7,0)", "1234600"},
		{"numeric(2,4)", "0.0012", "decimal(4,4)", "0.0012"},
		{"numeric(40,1)", "1.0", "string", ""},
		{"numeric[]", "{0,0.00,NaN,Infinity,-Infinity,1e8,-1e-9}", "array<string>", `["0", "0.00", "NaN", "Infinity", "-Infinity", "100000000", "-0.000000001"]`},
		{"numeric", strings.Repeat("7", 131072) + "." + strings.Repeat("3", 16383), "string", ""},
		{"money[]", "{-92233720368547758.08,0.05,1234}", "array<decimal(19,2)>", "[-92233720368547758.08, 0.05, 1234.00]"},
		{"text", "é\t\n\\😀", "string", ""},
		{"varchar(3)", "", "string", ""},
		{"char(3)", "a", "string", `"a  "`},
		{"name", "Name", "string", ""},
		{`"char"`, `\303`, "string", ""},
		{"citext", "MiXed", "string", ""},
		{"bytea[]", `{"\\x00ff",""}`, "array<binary>", "[0x00ff, 0x]"},
		{"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "string", ""},
		{"json", `{"a":1,  "a":1e400}`, "string", ""},
		{"jsonb[]", `{"{\"a\": 1.50}","null",NULL}`, "array<string>", `["{\"a\": 1.50}", "null", NULL]`},
		{"xml", `<?xml version="1.0" encoding="UTF-8"?><a/>`, "string", `"<a/>"`},
		{"mood[]", "{so so}", "array<string>", `["so so"]`},
		{"date[]", "{4714-11-24 BC,0001-02-29 BC,1582-10-10,5874897-12-31}", "array<date>", "[-4713-11-24, 0000-02-29, 1582-10-10, 5874897-12-31]"},
		{"timestamp", "294247-01-10 04:00:54.775807", "timestamp_ntz", "294247-01-10 04:00:54.775807"},
		{"timestamptz[]", "{0044-03-15 12:00:00.5+01 BC,1850-01-01 00:00+00}", "array<timestamp>", "[-0043-03-15 11:00:00.5, 1850-01-01 00:00:00]"},
		{"time", "24:00:00", "string", ""},
		{"timetz", "01:02:03.5+05:30", "string", ""},
		{"interval", "-1 years -2 mons +3 days 04:05:06.7", "string", ""},
		{"inet[]", "{10.0.0.1,::1/64}", "array<string>", `["10.0.0.1", "::1/64"]`},
		{"inet", "10.0.0.1", "string", ""},
		{"cidr", "10.0.0.0/8", "string", ""},
		{"macaddr", "08:00:2b:01:02:03", "string", ""},
		{"varbit", "00101", "string", ""},
		{"tstzrange", `["2024-01-01 00:00:00+00",infinity)`, "string", ""},
		{"int4multirange", "{[1,3),[5,7)}", "string", ""},
		{"tsvector", "'a':1 'b'", "string", ""},
		{"point", "(0.30000000000000004,2)", "string", ""},
		{"box[]", "{(1,1),(0,0);(2,2),(1,1)}", "array<string>", `["(1,1),(0,0)", "(2,2),(1,1)"]`},
		{"int2vector", "1 2", "string", ""},
		{"aclitem", "=r/deltastore", "string", ""},
		{"hstore", `"a"=>NULL`, "string", ""},
		{"pair", "(,)", "string", ""},
		{"pair[]", `{"(1,2024-01-01 00:00+00)"}`, "array<string>", `["(1,\"2024-01-01 00:00:00+00\")"]`},
		{"dear[]", "{1.5,NULL}", "array<decimal(5,2)>", "[1.50, NULL]"},
		{"prices", "{1}", "array<decimal(4,1)>", "[1.0]"},
		{"counts[]", `{"{1,2}","{}",NULL}`, "array<array<int>>", "[[1, 2], [], NULL]"},
		{"grid", "{{1,NULL},{3,4}}", "array<array<int>>", "[[1, NULL], [3, 4]]"},
		{"interval[][][]", "{{{1 day}},{{NULL}}}", "array<array<array<string>>>", `[[["1 day"]], [[NULL]]]`},
		{"int[][]", "{}", "array<array<int>>", "[]"},
		{"text[]", `{"a,b","NULL",NULL,"","q\"\\"," {"}`, "array<string>", `["a,b", "NULL", NULL, "", "q\"\\", " {"]`},
	} {
		table := s.fill(c.declared, "values ($v$"+c.value+"$v$)", pgvalue.Options{})
		if c.want == "" {
			c.want = strconv.Quote(c.value)
		}
		tt.Same(t, c.declared, table.Schema()[0].Type.String()+" "+s.read(table), c.typ+" "+c.want+"; NULL")
	}
}

func TestReplicatedValuesWithNoEqual(t *testing.T) {
	s := newValueSource(t, "UTF8")
	for _, c := range []struct{ declared, value, clamped string }{
		{"numeric(9,2)", "NaN", ""},
		{"date", "infinity", "9999-12-31"},
		{"date[]", "{-infinity}", "[0001-01-01]"},
		{"timestamp", "-infinity", "0001-01-01 00:00:00"},
		{"timestamptz", "infinity", "9999-12-31 23:59:59.999999"},
		{"timestamp", "294276-12-31 23:59:59.999999", ""},
		{"int[]", "{{1},{2}}", ""},
		{"int[][]", "{1}", ""},
		{"int[]", "[0:1]={1,2}", ""},
		{"inet[][]", "[1:1][2:2]={{::1}}", ""},
	} {
		values := "values ('" + c.value + "')"
		if got := s.read(s.fill(c.declared, values, pgvalue.Options{})); !strings.Contains(got, "column v: ") || !strings.Contains(got, "TextColumns") {
			t.Errorf("%s: got %s, want a refusal", c.value, got)
		}
		tt.Same(t, "as text", s.read(s.fill(c.declared, values, pgvalue.Options{Text: []string{"v"}})), strconv.Quote(c.value)+"; NULL")
		if c.clamped != "" {
			tt.Same(t, "clamped", s.read(s.fill(c.declared, values, pgvalue.Options{ClampInfinity: true})), c.clamped+"; NULL")
		}
	}
}

// The server's own text is the judge of what is made of the binary form.
func TestReplicatedRandomValues(t *testing.T) {
	s := newValueSource(t, "LATIN1")
	s.run("select setseed(0.5)")
	const number = "round((random()::numeric - 0.5) * 10::numeric ^ random(-12, 25), random(-3, 14))"
	for declared, value := range map[string]string{
		"numeric":        number,
		"numeric(38,11)": number,
		"numeric(30,0)":  number,
		"float8":         "(random() - 0.5) * 10 ^ random(-300, 300)",
		"float4":         "(random() - 0.5) * 10 ^ random(-30, 30)",
		"money":          "random(-100000000000, 100000000000) / 100.0",
		"date":           "date '2000-01-01' + random(-2400000, 9000000)",
		"timestamptz":    "to_timestamp(random(-200000000000, 400000000000) + random())",
		"uuid":           "md5(random()::text)::uuid",
		"text[]":         "array[chr(random(1, 255)) || chr(random(1, 255)), chr(random(1, 255))]",
	} {
		got := s.read(s.fill(declared, "select "+value+" from generate_series(1, 2000)", pgvalue.Options{}))
		if strings.Count(got, "; ") < 2000 {
			t.Errorf("%s: got %.200s", declared, got)
		}
	}
}
