// Package fileformat reads CSV, JSON, Parquet and Arrow files as batches, and
// writes batches as those or as a table for people.
//
// Text is read twice, each time in parallel chunks. The survey looks at every
// value to settle each column's type and each file's way of writing numbers and
// dates; the load then parses straight into Arrow buffers. Both cut records
// into the same columns of cells, whether from CSV or JSON, so inference and
// parsing exist once. A [Guess] lets the load stand in for most of the survey.
package fileformat

import (
	"path"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
)

// A Format is a kind of file. Its value is the name that users give it.
type Format string

// The formats. On input, JSON is JSON Lines or an array, and Arrow is a file or
// a stream. Table, ExcelCSV and ArrowStream are only written.
const (
	Table       Format = "table"
	CSV         Format = "csv"
	TSV         Format = "tsv"
	ExcelCSV    Format = "excel-csv"
	JSON        Format = "json"
	JSONLines   Format = "jsonl"
	Parquet     Format = "parquet"
	Arrow       Format = "arrow"
	ArrowStream Format = "arrow-stream"
)

// Limits on text input, far above real use.
const (
	maxRecordBytes = 64 << 20
	maxColumns     = 10_000 // counting nested fields
	// maxRecordCells bounds the NULLs that one record's sparse objects stand for.
	maxRecordCells = 32 << 20
)

// FormatOf returns the format that a file name's extension gives, or "". It
// looks past that of gzip or zstd.
func FormatOf(name string) Format {
	if isCompressed(name) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	switch extension(name) {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".json":
		return JSON
	case ".jsonl", ".ndjson":
		return JSONLines
	case ".parquet", ".pq":
		return Parquet
	case ".arrow", ".feather", ".ipc":
		return Arrow
	case ".arrows":
		return ArrowStream
	}
	return ""
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// Formats lists the formats that can be written.
func Formats() []string {
	return []string{"table", "csv", "tsv", "excel-csv", "jsonl", "json", "parquet", "arrow", "arrow-stream"}
}

// Check fails unless f can be written.
func (f Format) Check() error {
	if !slices.Contains(Formats(), string(f)) {
		return deltaerr.InvalidArgument.Errorf("there is no format %q; choose one of %s", f, strings.Join(Formats(), ", "))
	}
	return nil
}

// reader returns the one of CSV, JSON, Parquet and Arrow that reads f, or "".
func (f Format) reader() Format {
	switch f {
	case CSV, TSV, ExcelCSV:
		return CSV
	case JSON, JSONLines:
		return JSON
	case Arrow, ArrowStream:
		return Arrow
	case Parquet:
		return Parquet
	}
	return ""
}
