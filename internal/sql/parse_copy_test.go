package sql

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseCopyInto(t *testing.T) {
	script, err := Parse(`COPY INTO t (a, b) FROM (SELECT _c0, _c1 FROM 'in' f) FILEFORMAT = 'CSV' VALIDATE 15 ROWS
		FILES = ('x', 'y') FORMAT_OPTIONS ('header' = false) COPY_OPTIONS (force 'true')`)
	if err != nil {
		t.Fatal(err)
	}
	c := script.Statements[0].Node.(*CopyInto)
	got := []any{c.ByPosition, c.Columns, c.Source.Location, c.Query.Body.(*Select).From == Relation(c.Source), c.Format, c.ValidateRows, c.Files, c.FormatOptions, c.CopyOptions}
	want := []any{true, []string{"a", "b"}, "in", true, "csv", int64(15), []string{"x", "y"}, map[string]string{"header": "false"}, map[string]string{"force": "true"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestCopyIntoMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"FROM 'a'":                                   "expected FILEFORMAT",
		"FROM u FILEFORMAT = CSV":                    "location in quotes",
		"FROM (SELECT 1) FILEFORMAT = CSV":           "expected FROM",
		"FROM (SELECT * FROM 'a' LIMIT 1)":           "LIMIT is not supported",
		"FROM 'a' FILEFORMAT = CSV FILEFORMAT = CSV": "given twice",
		"FROM 'a' FILES = ('b') PATTERN = 'c'":       "give one",
		"FROM 'a' FILEFORMAT = CSV PATTERN = ''":     "is empty",
		"FROM 'a' FILEFORMAT = CSV VALIDATE 0 ROWS":  "at least one row",

		"WITH (CREDENTIAL hunter2) FROM 'a' FILEFORMAT = CSV":                    "CREDENTIAL is not supported",
		"FROM 'a' WITH (CREDENTIAL (AWS_SECRET_KEY = 'hunter2'))":                "CREDENTIAL is not supported",
		"FROM (SELECT * FROM 'a' WITH (ENCRYPTION (MASTER_KEY = hunter2 oops)))": "ENCRYPTION is not supported",
		"FROM 'a' CREDENTIALS ('awsSecretKey' = 'hunter2') FILEFORMAT = CSV":     "CREDENTIALS is not supported",
		"FROM 'a' FILEFORMAT = CSV FORMAT_OPTIONS ('key' = hunter2)":             "must be a string",
	} {
		_, err := Parse("COPY INTO t " + text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
