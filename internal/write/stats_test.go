package write_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scan"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/internal/write"
)

func TestBounds(t *testing.T) {
	a32, top := strings.Repeat("a", 32), "\U0010FFFF"
	for _, c := range []struct{ name, typ, values, min, max, where string }{
		{"cut string", "string", `"` + a32 + `z"`, `"` + a32 + `"`, `"` + a32 + "\x7f\"", "x > '" + a32 + "y'"},
		{"emoji after the cut", "string", `"` + a32 + `😀"`, `"` + a32 + `"`, `"` + a32 + top + `"`, "x = '" + a32 + "😀'"},
		{"greatest character after the cut", "string", `"` + a32 + top + `x"`, `"` + a32 + `"`, "", "x > '" + a32 + top + "'"},
		{"empty string", "string", `""`, `""`, `""`, "x = ''"},
		{"part of a millisecond", "timestamp", `"2024-01-01T00:00:00.000500Z"`, `"2024-01-01T00:00:00.000Z"`, `"2024-01-01T00:00:00.001Z"`, "x > '2024-01-01 00:00:00.000100'"},
		{"before 1970", "timestamp_ntz", `"1969-12-31T23:59:59.999999"`, `"1969-12-31T23:59:59.999"`, `"1970-01-01T00:00:00.000"`, "x < '1970-01-01'"},
		{"first and last years", "timestamp", `"0001-01-01T00:00:00Z","9999-12-31T23:59:59.999999Z"`, `"0001-01-01T00:00:00.000Z"`, `"9999-12-31T23:59:59.999Z"`, "x > '9999-12-31 23:59:59.9995'"},
		{"year 48690", "date", `0,17064000`, `"1970-01-01"`, "", "x > '9999-12-31'"},
		{"NaN", "double", `1.0,"NaN"`, "1.0", "", "x > 2"},
		{"only NaN", "float", `"NaN"`, "", "", "x = cast('NaN' as float)"},
		{"infinities", "double", `"-Inf","Inf"`, "", "", "x > 1e308"},
		{"beyond float64", "bigint", `"9007199254740993"`, "9007199254740993", "9007199254740993", "x = 9007199254740993"},
		{"decimal", "decimal(18,0)", `"-1","999999999999999999"`, "-1", "999999999999999999", "x = 999999999999999999"},
		{"only NULL", "int", "null", "", "", "x IS NULL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := tt.New(t).Append("x "+c.typ, `[{"x":`+strings.ReplaceAll(c.values, ",", `},{"x":`)+`}]`)
			stats := table.Adds()[0].Stats
			tt.Same(t, "valid JSON", json.Valid([]byte(stats)), true)
			tt.Same(t, "bounds", []string{gjson.Get(stats, "minValues.x").Raw, gjson.Get(stats, "maxValues.x").Raw}, []string{c.min, c.max})
			tt.Same(t, "rows found", len(table.Read(scan.Options{Predicate: table.Bind(c.where)})), 1)
		})
	}
}

func TestBoundsCoverEveryRowGroup(t *testing.T) {
	table := tt.New(t)
	tt.Must(table.Save(numbered(300_000, func(id int) int { return -id }), write.SaveOptions{}))(t)
	tt.Same(t, "stats", table.Adds()[0].Stats, `{"numRecords":300000,"minValues":{"id":0,"p":-299999},"maxValues":{"id":299999,"p":0},"nullCount":{"id":0,"p":0}}`)
}

func TestWhichColumnsGetStatistics(t *testing.T) {
	const columns = "p int, l array<int>, s struct<a:int,b:int>, `s.a` int, z int"
	for definition, want := range map[string]string{
		"partitioned by (p) tblproperties (delta.dataSkippingNumIndexedCols = 2)":    `{"s":{"a":1}}`,
		"cluster by (z) tblproperties (delta.dataSkippingNumIndexedCols = 0)":        `{"z":1}`,
		"tblproperties (delta.dataSkippingStatsColumns = 'S.b, `s.a`')":              `{"s":{"b":1},"s.a":1}`,
		"partitioned by (p) tblproperties (delta.dataSkippingNumIndexedCols = '-1')": `{"s":{"a":1,"b":1},"s.a":1,"z":1}`,
	} {
		table := tt.New(t).Create("("+columns+") "+definition).Append(columns, `[{}]`)
		tt.Same(t, definition, gjson.Get(table.Adds()[0].Stats, "nullCount").Raw, want)
	}
	tt.WantError(t, tt.New(t).TryCreate("(a int) tblproperties (delta.dataSkippingStatsColumns = 'b')"), deltaerr.UnresolvedColumn, write.StatsColumnsKey)
}

func TestColumnWithoutStatisticsKeepsItsFile(t *testing.T) {
	var columns []string
	for i := range 34 {
		columns = append(columns, fmt.Sprintf("c%d int", i))
	}
	table := tt.New(t).Append(strings.Join(columns, ","), `[{"c32":5}]`)
	for where, want := range map[string]int{"c32 = 5": 1, "c33 IS NULL": 1, "c32 = 6": 1, "c31 = 5": 0} {
		tt.Same(t, where, len(table.Plan(scan.Options{Predicate: table.Bind(where)}).Selected), want)
	}
}
