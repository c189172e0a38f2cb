package fileformat

import (
	"errors"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scalar"
)

// checkChunking checks that a file gives the same result however it is cut, and
// that it only fails with a classified error.
func checkChunking(t *testing.T, name, text string, options Options, chunkBytes uint8) {
	whole, err := files{name: text}.read(options)
	if _, classified := errors.AsType[*deltaerr.Error](err); err != nil && !classified {
		t.Fatal(err)
	}
	options.chunkBytes = 1 + int(chunkBytes)
	if cut, cutErr := (files{name: text}).read(options); (err == nil) != (cutErr == nil) || rowsOf(cut) != rowsOf(whole) {
		t.Fatalf("whole: %v\n%s\nin chunks: %v\n%s", err, whole, cutErr, cut)
	}
}

// rowsOf leaves out the notes, which count values only until a chunk is plainly text.
func rowsOf(result string) string {
	rows, _, _ := strings.Cut(result, "\nmsg=")
	return rows
}

func FuzzCSV(f *testing.F) {
	f.Add("a,b\r\n1,\"x\n\"\"y\"\"\"\n2.5, \"z\" \n", uint8(3), false)
	f.Add("Title\n\na;b;\n1.234,5;31/01/2024 1:02 PM;\nTotal;3\n", uint8(9), false)
	f.Add("a\tb\n[1,2]\t\"{\"\"k\"\":{\"\"x\"\":1.5}}\"\n\\N\t\n", uint8(0), true)
	f.Fuzz(func(t *testing.T, text string, chunkBytes uint8, typed bool) {
		checkChunking(t, "a.csv", text, fuzzOptions(t, typed), chunkBytes)
	})
}

func FuzzJSON(f *testing.F) {
	f.Add("{\"a\":[1,null],\"b\":{\"k\":{\"x\":1e2}}}\n{\"b\":null,\"c\":\"\\u00e9\"}\n", uint8(3), true)
	f.Add("[\n{\"a\":[{\"x\":\"2024-01-31\"},{}],\"v\":[1]},\n{\"a\":true}]", uint8(0), false)
	f.Fuzz(func(t *testing.T, text string, chunkBytes uint8, typed bool) {
		checkChunking(t, "a.json", text, fuzzOptions(t, typed), chunkBytes)
	})
}

func fuzzOptions(t *testing.T, typed bool) Options {
	if !typed {
		return Options{}
	}
	return Options{Like: ddl(t, "a array<int>, b map<string,struct<x:decimal(5,2)>>, t timestamp, d date, v variant")}
}

// FuzzFastPaths checks the word-at-a-time parsers against the general ones.
func FuzzFastPaths(f *testing.F) {
	for _, seed := range []string{"0", "0.5", "00", "12345678", "1234.567", "1.", ".1", "1.2.3", "1\xba5", "2024-02-29", "2023-02-29", "2024-1-011"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		b := append(make([]byte, 0, len(s)+slack), s...)
		if digits, scale, ok := shortNumber(b); ok {
			want, exact, ok := scalar.ParseDecimal(s, 18, scale)
			if !ok || !exact || want.LowBits() != digits || kindOf(s) != isNumber {
				t.Errorf("%q is read as %d at scale %d", s, digits, scale)
			}
		}
		if year, month, day, ok := isoDate(b); ok {
			if want, ok := scalar.ParseDate(s); !ok || want != scalar.Days(year, month, day) || kindOf(s) != isDate {
				t.Errorf("%q is read as %d-%d-%d", s, year, month, day)
			}
		}
	})
}
