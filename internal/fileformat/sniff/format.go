// Package sniff holds every guess that is made about a file: its format,
// compression and encoding; a CSV file's delimiter, escaping, header, title and
// totals; how each column writes numbers and dates; and each column's type.
//
// One rule governs them all. A guess that could change a value or lose a row is
// made only when the file leaves no reasonable doubt. Otherwise the result is an
// error whose advice names the option that decides, or the column stays text.
//
// The package reads no files. The readers hand it a file's first bytes for a
// [Layout], and each column's cells for a [Column].
package sniff

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
)

// A Format is a kind of file. Its value is the name that users give it.
type Format string

// The formats. On input, JSON is JSON Lines or an array, and Arrow is a file or
// a stream. Table, ExcelCSV and ArrowStream are only written, and Text and
// BinaryFile only read, where they are asked for.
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
	Text        Format = "text"
	BinaryFile  Format = "binaryfile"
)

// FormatOf returns the format that a file name's extension gives, or "". It
// looks past that of gzip or zstd.
func FormatOf(name string) Format {
	if IsCompressed(name) {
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

// UsualDelimiter returns a tab for TSV, and otherwise a comma.
func (f Format) UsualDelimiter() byte {
	if f == TSV {
		return '\t'
	}
	return ','
}

// Reader returns the one of CSV, JSON, Parquet, Arrow, Text and BinaryFile that reads f, or "".
func (f Format) Reader() Format {
	switch f {
	case CSV, TSV, ExcelCSV:
		return CSV
	case JSON, JSONLines:
		return JSON
	case Arrow, ArrowStream:
		return Arrow
	case Parquet, Text, BinaryFile:
		return f
	}
	return ""
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// IsDocument reports whether a name is that of a file which goes with data, such as a
// README or a checksum.
func IsDocument(name string) bool {
	switch extension(name) {
	case ".md", ".markdown", ".rst", ".pdf", ".doc", ".docx", ".html", ".htm", ".crc", ".md5", ".sha1", ".sha256", ".sha512", ".sig":
		return true
	}
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	return stem == "readme" || stem == "license" && (extension(name) == "" || extension(name) == ".txt")
}

// RefuseByName fails for a name whose extension is that of a format which cannot
// be read, and which would otherwise be taken for CSV in some unknown encoding.
func RefuseByName(name string) error {
	switch e := extension(name); e {
	case ".xlsx", ".xls", ".ods":
		return deltaerr.UnsupportedFeature.Errorf("%s is a workbook; save its sheet as CSV UTF-8", name)
	case ".zip", ".bz2", ".xz", ".7z", ".tar", ".avro", ".orc", ".xml":
		return deltaerr.UnsupportedFeature.Errorf("%s files such as %s cannot be read; use CSV or JSON, plain or as .gz or .zst, or Parquet or Arrow", e, name)
	}
	return nil
}

// Parquet and Arrow files start and end with these.
const (
	ParquetMagic = "PAR1"
	ArrowMagic   = "ARROW1"
)

// StartBytes is how much of a file FormatOfStart needs: enough to see past the
// blank lines before JSON.
const StartBytes = 512

// FormatOfStart returns the format of a file that starts with the given bytes.
// Text is JSON if it opens an object, perhaps in an array, or is an empty array.
// Any other text is CSV, whose first name may well be in brackets.
func FormatOfStart(start []byte) Format {
	const arrowStreamMagic = "\xff\xff\xff\xff"
	switch text := bytes.TrimLeft(start, "[ \t\r\n"); {
	case bytes.HasPrefix(start, []byte(ParquetMagic)):
		return Parquet
	case bytes.HasPrefix(start, []byte(ArrowMagic)), bytes.HasPrefix(start, []byte(arrowStreamMagic)):
		return Arrow
	case bytes.HasPrefix(text, []byte("{")), bytes.HasPrefix(text, []byte("]")):
		return JSON
	}
	return CSV
}

// A Compression is how a whole file is compressed.
type Compression uint8

// The compressions.
const (
	Uncompressed Compression = iota
	Gzip
	Zstd
)

// CompressionOf returns the compression that a file name's extension gives.
func CompressionOf(name string) Compression {
	switch extension(name) {
	case ".gz":
		return Gzip
	case ".zst", ".zstd":
		return Zstd
	}
	return Uncompressed
}

// IsCompressed reports whether a file name's extension gives a compression.
func IsCompressed(name string) bool { return CompressionOf(name) != Uncompressed }
