package txlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

func layoutOf(partitionBy []string, fields ...schema.Field) *txlog.Layout {
	return must(txlog.NewLayout(txlog.Metadata{SchemaString: must(schema.Schema(fields).JSON()), PartitionColumns: partitionBy}))
}

// raw returns an element as it is stored: decimals unscaled, times in micros.
func raw(values arrow.Array, i int) string {
	if values == nil || values.IsNull(i) {
		return "NULL"
	}
	switch a := values.(type) {
	case *array.Decimal128:
		return a.Value(i).BigInt().String()
	case *array.Timestamp:
		return fmt.Sprint(a.Value(i))
	case *array.Binary:
		return string(a.Value(i))
	}
	return values.ValueStr(i)
}

func TestBoundsHoldWhoeverLoggedThem(t *testing.T) {
	of, prefix := schema.Of, strings.Repeat("é", 32)
	for _, test := range []struct {
		t        schema.Type
		metadata map[string]any
		logged   string
		min, max string
	}{
		{t: of(schema.Long), logged: `9007199254740993`, min: "9007199254740993", max: "9007199254740993"},
		{t: of(schema.Long), logged: `9.007199254740992E15`, min: "NULL", max: "NULL"},
		{t: of(schema.Byte), logged: `300`, min: "NULL", max: "NULL"},
		{t: of(schema.Integer), logged: `null`, min: "NULL", max: "NULL"},
		{t: of(schema.Integer), logged: `{"a":1}`, min: "NULL", max: "NULL"},
		{t: schema.DecimalOf(10, 0), logged: `1234.0`, min: "1234", max: "1234"},
		{t: schema.DecimalOf(10, 2), logged: `0.30000000000000004`, min: "29", max: "31"},
		{t: schema.DecimalOf(20, 0), logged: `1e18`, min: "999999999999999000", max: "1000000000000001000"},
		{t: schema.DecimalOf(20, 0), logged: `-1e18`, min: "-1000000000000001000", max: "-999999999999999000"},
		{t: schema.DecimalOf(18, 0), logged: `1e18`, min: "NULL", max: "NULL"},
		{t: of(schema.Double), logged: `"NaN"`, min: "NULL", max: "NULL"},
		{t: of(schema.Double), logged: `"-Infinity"`, min: "-Inf", max: "-Inf"},
		{t: of(schema.Float), logged: `1.100000023841858`, min: "1.1", max: "1.1"},
		{
			t: of(schema.Double), logged: `1.1`, min: "1.1", max: "1.100000023841858",
			metadata: map[string]any{"delta.typeChanges": []any{map[string]any{"fromType": "float", "toType": "double"}}},
		},
		{t: of(schema.Timestamp), logged: `"2001-09-09T02:46:40.000+01:00"`, min: "1000000000000000", max: "1000000000000999"},
		{t: of(schema.Timestamp), logged: `"1969-12-31T23:16:00.000-00:44"`, min: "-60000999", max: "60000999"},
		{t: of(schema.Timestamp), logged: `"0001-01-01T00:00:00.000Z"`, min: "-62135596800000999", max: "-62135596799999001"},
		{t: of(schema.Timestamp), logged: `"9999-12-31T23:59:59.999Z"`, min: "253402300799999000", max: "253402300799999999"},
		{t: of(schema.Timestamp), logged: `"+294247-01-10T04:00:54.775Z"`, min: "NULL", max: "NULL"},
		{t: of(schema.Timestamp), logged: `"soon"`, min: "NULL", max: "NULL"},
		{t: of(schema.TimestampNTZ), logged: `"1970-01-02"`, min: "86400000000", max: "86400000999"},
		{t: of(schema.String), logged: `"a\"b"`, min: `a"b`, max: `a"b`},
		{t: of(schema.String), logged: `""`, min: ``, max: ``},
		{t: of(schema.String), logged: `"` + prefix + `"`, min: prefix, max: prefix + "\xff"},
		{t: of(schema.String), logged: `"` + prefix + `\ufffd"`, min: prefix + "\ufffd", max: prefix + "\xff"},
		{t: of(schema.String), logged: `"a"`, min: "NULL", max: "NULL", metadata: map[string]any{"__COLLATIONS": map[string]any{"c": "spark.UTF8_LCASE"}}},
		{t: of(schema.Binary), logged: `"AA=="`, min: "NULL", max: "NULL"},
	} {
		files := layoutOf(nil, schema.Field{Name: "c", Type: test.t, Metadata: test.metadata}).FilesOf([]txlog.Add{
			{Path: "f", Stats: fmt.Sprintf(`{"minValues":{"c":%s},"maxValues":{"c":%[1]s}}`, test.logged)},
		})
		stats := files.Stats(schema.Path{"C"})
		if low, high := raw(stats.Min, 0), raw(stats.Max, 0); low != test.min || high != test.max {
			t.Errorf("%s %s gave %q to %q, want %q to %q", test.t, test.logged, low, high, test.min, test.max)
		}
	}
}

func TestAbsentStatisticsAreUnknown(t *testing.T) {
	l := layoutOf(nil, column("a.b", schema.Long), schema.Column("a", schema.StructOf(column("b", schema.Long))), column("*", schema.Long))
	files := l.FilesOf([]txlog.Add{
		{Path: "both", Stats: `{"numRecords":9,"maxValues":{"a.b":1,"a":{"b":2}},"nullCount":{"a":{"b":0},"a.b":3}}`},
		{Path: "counted", Stats: `{"numRecords":0}`},
		{Path: "none"},
		{Path: "cut", Stats: `{"numRecords":9,"maxValues":{"a.b":12`},
	})
	for _, test := range []struct {
		path  schema.Path
		max   string
		nulls int64
	}{{schema.Path{"a.b"}, "1", 3}, {schema.Path{"a", "b"}, "2", 0}, {schema.Path{"*"}, "(null)", -1}} {
		stats := files.Stats(test.path)
		equal(t, stats.Max.String(), "["+test.max+" (null) (null) (null)]")
		equal(t, stats.Nulls, []int64{test.nulls, -1, -1, -1})
		equal(t, stats.Rows, []int64{9, 0, -1, -1})
	}
}

func TestPartitionValues(t *testing.T) {
	for _, test := range []struct {
		t      schema.Type
		logged []string
		want   string
	}{
		{schema.Of(schema.String), []string{""}, "NULL"},
		{schema.Of(schema.String), []string{" a/b%20c "}, " a/b%20c "},
		{schema.Of(schema.Integer), []string{"", "__HIVE_DEFAULT_PARTITION__"}, "NULL"},
		{schema.Of(schema.Binary), []string{"Hello"}, "Hello"},
		{schema.DecimalOf(10, 2), []string{"1.5", "1.50", "15E-1"}, "150"},
		{schema.Of(schema.Timestamp), []string{"1969-12-31T23:59:59.999999Z", "1969-12-31 23:59:59.999999"}, "-1"},
		{schema.Of(schema.Date), []string{"2024-01-02", "2024-1-2"}, "2024-01-02"},
		{schema.Of(schema.Boolean), []string{"true", "True"}, "true"},
	} {
		l := layoutOf([]string{"b", "a"}, column("a", schema.Integer), schema.Column("B", test.t), column("v", schema.Long))
		for _, logged := range test.logged {
			files := l.FilesOf([]txlog.Add{{Path: "f", PartitionValues: txlog.PartitionValues{"b": logged, "a": "7"}}})
			equal(t, raw(must(files.Partition("B")), 0), test.want)
			equal(t, raw(must(files.Partition("a")), 0), "7")
		}
	}

	files := layoutOf([]string{"a"}, column("a", schema.Integer)).FilesOf([]txlog.Add{{Path: "part-7", PartitionValues: txlog.PartitionValues{"a": "x"}}})
	fails(t, errorOf(files.Partition("a")), deltaerr.CorruptLog, "part-7", `"x"`)
}
