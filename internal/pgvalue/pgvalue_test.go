package pgvalue

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/variant"
	"github.com/deltastore/deltastore/schema"
)

const (
	moneyOID   = 790
	domainOID  = 20000
	droppedOID = 20001
)

func modifier(precision, scale int32) int32 { return precision<<16 | scale&0x7ff + 4 }

// queryTypes answers as a server would, from pgx's list of types.
func queryTypes(_ context.Context, sql string) (rows [][]string, _ error) {
	if strings.Contains(sql, "pg_attribute") {
		return [][]string{{"2", "grid"}}, nil
	}
	types := pgtype.NewMap()
	for id := range uint32(5000) {
		t, ok := types.TypeForOID(id)
		if !ok {
			continue
		}
		var element uint32
		if array, ok := t.Codec.(*pgtype.ArrayCodec); ok {
			element = array.ElementType.OID
		}
		rows = append(rows, strings.Split(fmt.Sprintf("%d 0 -1 0 %d 44 2 %s", id, element, t.Name), " "))
	}
	money := strings.Split(fmt.Sprint(moneyOID, " 0 -1 0 0 0 2 money"), " ")
	domain := strings.Split(fmt.Sprintf("%d %d %d 0 0 0 2 ", domainOID, pgtype.NumericOID, modifier(5, 2)), " ")
	return append(rows, money, domain), nil
}

func describe(t testing.TB, opts Options, attributes ...Attribute) *Table {
	t.Helper()
	table, err := Describe(t.Context(), queryTypes, 1, attributes, opts)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// encode returns the binary form that pgx gives a value.
func encode(t testing.TB, id uint32, value any) []byte {
	t.Helper()
	if data, ok := value.([]byte); ok {
		return data
	}
	data, err := pgtype.NewMap().Encode(id, pgtype.BinaryFormatCode, value, []byte{})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func numericOf(text string) (n pgtype.Numeric) {
	if err := n.Scan(text); err != nil {
		panic(err)
	}
	return n
}

// read returns what becomes of one value, or its error.
func read(table *Table, value []byte) string {
	b := table.NewBuilder()
	if err := b.Text(0, value); err != nil {
		return err.Error()
	}
	rows, err := b.Finish()
	if err != nil {
		return err.Error()
	}
	return batchtest.Lines(rows)[0]
}

// readCopied is read for a value as a copy has it.
func readCopied(table *Table, value []byte) string {
	data := slices.Concat([]byte(copyHeader), copyRow(append([]byte{}, value...)), []byte{255, 255})
	batches, err := copyOf(table, data, 5, 1<<20)
	if err != nil {
		return err.Error()
	}
	return batchtest.Lines(batches...)[0]
}

type valueCase struct {
	id       uint32
	modifier int32
	// stored is the table's type, if it has one.
	stored string
	text   string
	value  any
	// want is the type and the value, or a part of the error.
	typ, want string
}

func valueCases() []valueCase {
	utc := func(year int) time.Time { return time.Date(year, 2, 29, 1, 2, 3, 4000, time.UTC) }
	shifted := pgtype.Array[int32]{Elements: []int32{1}, Dims: []pgtype.ArrayDimension{{Length: 1}}, Valid: true}
	return []valueCase{
		{id: pgtype.BoolOID, text: "t", value: true, typ: "boolean", want: "true"},
		{id: pgtype.Int2OID, text: "-32768", value: -32768, typ: "smallint", want: "-32768"},
		{id: pgtype.Int4OID, text: "-7", value: -7, typ: "int", want: "-7"},
		{id: pgtype.Int8OID, text: "-9223372036854775808", value: math.MinInt64, typ: "bigint", want: "-9223372036854775808"},
		{id: pgtype.OIDOID, text: "4294967295", value: uint32(math.MaxUint32), typ: "bigint", want: "4294967295"},
		{id: pgtype.Float4OID, text: "0.1", value: float32(0.1), typ: "float", want: "0.1"},
		{id: pgtype.Float8OID, text: "-0", value: math.Copysign(0, -1), typ: "double", want: "-0"},
		{id: pgtype.Float8OID, text: "NaN", value: math.NaN(), typ: "double", want: "NaN"},
		{id: pgtype.NumericOID, text: "-0.00120", value: numericOf("-0.00120"), typ: "string", want: `"-0.00120"`},
		{id: pgtype.NumericOID, modifier: modifier(39, 0), text: "NaN", value: numericOf("NaN"), typ: "string", want: `"NaN"`},
		{id: pgtype.NumericOID, modifier: modifier(3, -2), text: "12300", value: numericOf("12300"), typ: "decimal(5,0)", want: "12300"},
		{id: pgtype.NumericOID, modifier: modifier(1, 3), text: "0.009", value: numericOf("0.009"), typ: "decimal(3,3)", want: "0.009"},
		{id: pgtype.NumericOID, stored: "decimal(4,1)", text: "1.50", value: numericOf("1.50"), typ: "decimal(4,1)", want: "1.5"},
		{id: pgtype.NumericOID, stored: "decimal(4,1)", text: "1.55", value: numericOf("1.55"), typ: "decimal(4,1)", want: "column v: 1.55 has no exact equal"},
		{id: pgtype.NumericOID, stored: "decimal(4,1)", text: "1000", value: numericOf("1000"), typ: "decimal(4,1)", want: "column v: 1000 has no exact equal"},
		{id: domainOID, text: "NaN", value: []byte{0, 0, 0, 0, 0xc0, 0, 0, 0}, typ: "decimal(5,2)", want: "column v: NaN has no exact equal"},
		{id: moneyOID, text: "-1.234,56 €", value: []byte{255, 255, 255, 255, 255, 254, 29, 192}, typ: "decimal(19,2)", want: "-1234.56"},
		{id: pgtype.ByteaOID, text: `\x00ff`, value: []byte{0, 255}, typ: "binary", want: "0x00ff"},
		{id: pgtype.JSONBOID, text: "[1]", value: "[1]", typ: "string", want: `"[1]"`},
		{id: pgtype.UUIDOID, text: "01000000-0000-0000-0000-0000000000ab", value: [16]byte{0: 1, 15: 0xab}, typ: "string", want: `"01000000-0000-0000-0000-0000000000ab"`},
		{id: pgtype.DateOID, text: "0001-02-29 BC", value: utc(0), typ: "date", want: "0000-02-29"},
		{id: pgtype.DateOID, text: "infinity", value: pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true}, typ: "date", want: "column v: infinity has no equal in date; set postgres.Options.ClampInfinity"},
		{id: pgtype.TimestampOID, text: "12000-02-29 01:02:03.000004", value: utc(12000), typ: "timestamp_ntz", want: "12000-02-29 01:02:03.000004"},
		{id: pgtype.TimestampOID, text: "294276-01-01 00:00:00", value: []byte{0x7f, 255, 0, 0, 0, 0, 0, 0}, typ: "timestamp_ntz", want: "column v: a time after 294247"},
		{id: pgtype.TimestamptzOID, text: "0005-02-29 01:02:03.000004+00 BC", value: utc(-4), typ: "timestamp", want: "-0004-02-29 01:02:03.000004"},
		{id: pgtype.TextArrayOID, text: `{"",NULL,"NULL","a\"\\"}`, value: []any{"", nil, "NULL", `a"\`}, typ: "array<string>", want: `["", NULL, "NULL", "a\"\\"]`},
		{id: pgtype.Int4ArrayOID, text: "{}", value: make([]byte, 12), typ: "array<int>", want: "[]"},
		{id: pgtype.Int4ArrayOID, text: "{{1},{2}}", value: [][]int32{{1}, {2}}, typ: "array<int>", want: "column v: an array is 2-dimensional"},
		{id: pgtype.Int4ArrayOID, stored: "array<array<int>>", text: "{{1},{2}}", value: [][]int32{{1}, {2}}, typ: "array<array<int>>", want: "[[1], [2]]"},
		{id: pgtype.Int4ArrayOID, text: "[0:0]={1}", value: shifted, typ: "array<int>", want: `column v: an array does not start at 1; set postgres.Options.TextColumns = []string{"v"}`},
	}
}

func (c valueCase) table(t testing.TB) *Table {
	var opts Options
	if c.stored != "" {
		opts.Stored, _ = schema.Parse("v " + c.stored)
	}
	return describe(t, opts, Attribute{Name: "v", Type: c.id, Modifier: c.modifier})
}

func TestTextAndBinaryAgree(t *testing.T) {
	for _, c := range valueCases() {
		table := c.table(t)
		fromText, fromBinary := read(table, []byte(c.text)), readCopied(table, encode(t, c.id, c.value))
		isRight := fromText == c.want || strings.HasPrefix(c.want, "column ") && strings.Contains(fromText, c.want)
		if typ := table.Schema()[0].Type.String(); typ != c.typ || fromText != fromBinary || !isRight {
			t.Errorf("%s: got %s %s from text and %s from binary, want %s %s", c.text, typ, fromText, fromBinary, c.typ, c.want)
		}
	}
}

func TestRandomNumerics(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) (text string) {
		for range n {
			text += string("0000123459"[rng.IntN(10)])
		}
		return text
	}
	free := describe(t, Options{}, Attribute{Name: "v", Type: pgtype.NumericOID, Modifier: -1})
	for range 3000 {
		precision := 1 + rng.IntN(38)
		scale := rng.IntN(precision + 1)
		whole := strings.TrimLeft(digits(rng.IntN(precision-scale+1)), "0")
		text := strings.TrimSuffix(fmt.Sprintf("%01s.%s", whole, digits(scale)), ".")
		if rng.IntN(2) == 0 && strings.Trim(text, "0.") != "" {
			text = "-" + text
		}
		value := encode(t, pgtype.NumericOID, numericOf(text))
		declared, _ := free.catalog.describe([]Attribute{{Name: "v", Type: pgtype.NumericOID, Modifier: modifier(int32(precision), int32(scale))}}, Options{})
		if got, want := readCopied(declared, value), read(declared, []byte(text)); got != want || strings.Contains(got, "column") {
			t.Fatalf("%s in (%d,%d): got %s from binary and %s from text", text, precision, scale, got, want)
		}
		if got := readCopied(free, value); got != `"`+text+`"` {
			t.Fatalf("%s: got %s", text, got)
		}
	}
}

func TestOptionsChooseTypes(t *testing.T) {
	stored, _ := schema.Parse("kept string, doc variant, elements array<string>")
	table := describe(t, Options{Text: []string{`a"b`}, Stored: stored, ClampInfinity: true},
		Attribute{Name: "day", Type: pgtype.DateOID}, Attribute{Name: `a"b`, Type: pgtype.Int4ArrayOID},
		Attribute{Name: "kept", Type: pgtype.BoolOID}, Attribute{Name: "doc", Type: pgtype.JSONBOID},
		Attribute{Name: "elements", Type: pgtype.DateArrayOID}, Attribute{Name: "grid", Type: pgtype.Int2ArrayOID},
		Attribute{Name: "gone", Type: droppedOID})
	want, _ := schema.Parse("day date, `a\"b` string, kept string, doc variant, elements array<string>, grid array<array<smallint>>, gone string")
	if !table.Schema().Equal(want) {
		t.Fatalf("got %s", table.Schema())
	}
	if list := table.CopyList(); !strings.HasPrefix(list, `"day", CASE WHEN pg_catalog.num_nulls("a""b") = 0`) {
		t.Errorf("got %s", list)
	}
	b := table.NewBuilder()
	for i, text := range []string{"infinity", "[0:0]={1}", "t", "{}", "{infinity}", "{{1}}", "x"} {
		if err := b.Text(i, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	rows, err := b.Finish()
	if err != nil {
		t.Fatal(err)
	}
	if got := batchtest.Lines(rows)[0]; !strings.HasPrefix(got, `9999-12-31, "[0:0]={1}", "t", {0x`) || !strings.HasSuffix(got, `["infinity"], [[1]], "x"`) {
		t.Errorf("got %s", got)
	}
}

func TestVariantsAreExact(t *testing.T) {
	variants := func(typ string, id uint32) *Table { return valueCase{id: id, stored: typ}.table(t) }
	printed := func(table *Table, text string) string {
		b := table.NewBuilder()
		if err := b.Text(0, []byte(text)); err != nil {
			return err.Error()
		}
		b.Null(0)
		rows, err := b.Finish()
		if err != nil || !rows.Column(0).IsNull(1) {
			t.Fatalf("%s: got %v and %v", text, rows, err)
		}
		return batchtest.Lines(rows)[0]
	}
	table := variants("variant", pgtype.JSONOID)
	nines := strings.Repeat("9", 38)
	for _, text := range []string{"null", nines, "0." + nines, "1" + strings.Repeat("0", 50), "-1.50E3", "0e9", "5e-324", `["\ud83d\ude00\\ud800\u0000"]`} {
		metadata, value, err := variant.FromJSON([]byte(text))
		if got, want := printed(table, text), fmt.Sprintf("{%#x, %#x}", metadata, value); err != nil || got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{nines + "9", `{"a": [0.9` + nines + `, 1e0]}`, "1e400", "1e-400", `{"a":1,"a":2}`, `"\ud800"`, `{"\udc00\ud800":1}`} {
		if got := printed(table, text); !strings.Contains(got, "column v: ") || !strings.Contains(got, "variant") || !strings.Contains(got, "TextColumns") {
			t.Errorf("%s: got %s, want a refusal", text, got)
		}
	}
	if got, want := printed(variants("array<variant>", pgtype.JSONBArrayOID), "{1,NULL}"), "["+printed(table, "1")+", NULL]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPinOutranksOtherSpellings(t *testing.T) {
	parameters := map[string]string{"TimeZone": "Asia/Tokyo", "application_name": "x"}
	Pin(parameters)
	if parameters["TimeZone"] != "" || parameters["timezone"] != "UTC" || parameters["application_name"] != "x" {
		t.Errorf("got %v", parameters)
	}
}

// copyRow returns a row of a binary COPY, in which nil is NULL.
func copyRow(values ...[]byte) []byte {
	row := binary.BigEndian.AppendUint16(nil, uint16(len(values)))
	for _, v := range values {
		length := uint32(len(v))
		if v == nil {
			length = math.MaxUint32
		}
		row = append(binary.BigEndian.AppendUint32(row, length), v...)
	}
	return row
}

func copyOf(table *Table, data []byte, piece int, batchBytes int64) (batches []arrow.RecordBatch, err error) {
	c := table.NewCopy(batchBytes, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	})
	for part := range slices.Chunk(data, piece) {
		if _, err := c.Write(part); err != nil {
			return nil, err
		}
	}
	err = c.Close()
	return batches, err
}

func TestCopyInPiecesOfAnySize(t *testing.T) {
	table := describe(t, Options{}, Attribute{Name: "a", Type: pgtype.Int4ArrayOID}, Attribute{Name: "i", Type: pgtype.IntervalOID})
	full, empty := copyRow(encode(t, pgtype.Int4ArrayOID, []any{1, nil}), []byte("1 day")), copyRow(nil, []byte{})
	data := slices.Concat([]byte(copyHeader), full, empty, full, []byte{255, 255})
	want := []string{`[1, NULL], "1 day"`, `NULL, ""`, `[1, NULL], "1 day"`}
	for piece := 1; piece <= len(data); piece++ {
		batches, err := copyOf(table, data, piece, int64(len(full))+1)
		if got := batchtest.Lines(batches...); err != nil || len(batches) != 2 || !slices.Equal(got, want) {
			t.Fatalf("pieces of %d: got %q in %d batches, and %v", piece, got, len(batches), err)
		}
		if _, err := copyOf(table, data[:piece-1], 7, 1); !errors.Is(err, deltaerr.InvalidInputValue) {
			t.Fatalf("the first %d bytes: got %v", piece-1, err)
		}
	}
	for _, bad := range [][]byte{append(data, 0), data[1:], slices.Concat([]byte(copyHeader), copyRow(nil), []byte{255, 255})} {
		if _, err := copyOf(table, bad, 7, 1); !errors.Is(err, deltaerr.InvalidInputValue) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestCopyRejectsRowsInPiecesOfAnySize(t *testing.T) {
	table := describe(t, Options{}, Attribute{Name: "d", Type: pgtype.DateArrayOID}, Attribute{Name: "v", Type: pgtype.TextOID})
	day, infinity := pgtype.Date{Time: time.Unix(0, 0).UTC(), Valid: true}, pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true}
	good := copyRow(encode(t, pgtype.DateArrayOID, []pgtype.Date{day}), []byte("good"))
	bad := copyRow(encode(t, pgtype.DateArrayOID, []pgtype.Date{day, infinity}), []byte("bad"))
	data := slices.Concat([]byte(copyHeader), good, bad, good, []byte{255, 255})
	for piece := 1; piece <= len(data); piece++ {
		var kept, rejected []string
		c := table.NewCopy(1<<20, func(b arrow.RecordBatch) error {
			kept = append(kept, batchtest.Lines(b)...)
			return nil
		})
		c.Reject = func(row arrow.RecordBatch, _ error) error {
			rejected = append(rejected, batchtest.Lines(row)...)
			return nil
		}
		var err error
		for part := range slices.Chunk(data, piece) {
			_, failure := c.Write(part)
			err = errors.Join(err, failure)
		}
		err = errors.Join(err, c.Close())
		if err != nil || len(kept) != 2 || kept[0] != kept[1] || !slices.Equal(rejected, []string{`NULL, "bad"`}) {
			t.Fatalf("pieces of %d: kept %q, rejected %q, and %v", piece, kept, rejected, err)
		}
	}
}

// typicalRow returns a table of common types, and one row in binary and as text.
func typicalRow(t testing.TB) (*Table, []byte, [][]byte) {
	var attributes []Attribute
	var values, texts [][]byte
	for i, c := range valueCases() {
		if c.stored == "" && !strings.HasPrefix(c.want, "column ") {
			attributes = append(attributes, Attribute{Name: fmt.Sprint("c", i), Type: c.id, Modifier: c.modifier})
			values = append(values, encode(t, c.id, c.value))
			texts = append(texts, []byte(c.text))
		}
	}
	return describe(t, Options{}, attributes...), copyRow(values...), texts
}

func startCopy(t testing.TB, table *Table) *Copy {
	c := table.NewCopy(1<<20, func(arrow.RecordBatch) error { return nil })
	if _, err := c.Write([]byte(copyHeader)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestValuesAllocateNothing(t *testing.T) {
	table, row, texts := typicalRow(t)
	c, b := startCopy(t, table), table.NewBuilder()
	// The mean is rounded down, which leaves out the growth of buffers.
	allocations := testing.AllocsPerRun(3000, func() {
		_, err := c.Write(row)
		for i, text := range texts {
			err = errors.Join(err, b.Text(i, text))
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each row", allocations)
	}
}

func BenchmarkCopy(b *testing.B) {
	table, row, texts := typicalRow(b)
	c := startCopy(b, table)
	b.SetBytes(int64(len(row)))
	for b.Loop() {
		if _, err := c.Write(row); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(texts)), "ns/value")
}

// BenchmarkCopyWithPgx decodes the same values as pgx does for a query.
func BenchmarkCopyWithPgx(b *testing.B) {
	table, row, _ := typicalRow(b)
	types := pgtype.NewMap()
	b.SetBytes(int64(len(row)))
	for b.Loop() {
		rest := row[2:]
		for _, c := range table.columns {
			value := rest[4 : 4+int32At(rest)]
			rest = rest[4+len(value):]
			if t, ok := types.TypeForOID(c.Type); ok {
				if _, err := t.Codec.DecodeValue(types, c.Type, pgtype.BinaryFormatCode, value); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
}

// FuzzValues checks that any bytes make a whole row or an error that names the column,
// in a stream and in a copy.
func FuzzValues(f *testing.F) {
	var tables []*Table
	for i, c := range valueCases() {
		tables = append(tables, c.table(f))
		for _, value := range [][]byte{[]byte(c.text), encode(f, c.id, c.value)} {
			for at := range value {
				f.Add(uint8(i), value[:at+1])
				f.Add(uint8(i), slices.Concat(value[:at], []byte{value[at] ^ 0x81}, value[at+1:]))
			}
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, value []byte) {
		table := tables[int(i)%len(tables)]
		b := table.NewBuilder()
		err := b.Text(0, value)
		if err == nil {
			_, err = b.Finish()
		}
		data := slices.Concat([]byte(copyHeader), copyRow(append([]byte{}, value...)), []byte{255, 255})
		_, copyErr := copyOf(table, data, 5, 1<<20)
		for _, err := range []error{err, copyErr} {
			if err != nil && !strings.Contains(err.Error(), "column v") {
				t.Errorf("the column is not named in: %v", err)
			}
		}
		_, _ = copyOf(table, append([]byte(copyHeader), value...), 5, 1<<20)
	})
}
