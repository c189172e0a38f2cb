// Package filemeta tells which file a row came from, as Spark's _metadata column and
// input_file_name do.
//
// A scan offers each field as a column of its own, after those of the data. So a query
// pays only for the fields that it reads, and _metadata is put together where it is named.
package filemeta

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
)

// Column is the name by which a query asks for the fields.
const Column = "_metadata"

// A Field is one thing that is known of where a row is stored.
type Field int

// The fields, in Spark's order. A scan has those up to some point: all files have the
// first [OfFiles], Parquet has [OfParquet], and a table that tracks rows [OfTrackedRows].
const (
	// InputName is what input_file_name gives. It is not in _metadata.
	InputName Field = iota
	// Record is what package badrows says of a row, and else NULL. Nor is it in _metadata.
	Record
	Path
	Name
	Size
	BlockStart
	BlockLength
	Modified
	RowIndex
	RowID
	BaseRowID
	DefaultRowCommitVersion
	RowCommitVersion

	OfFiles       = int(RowIndex)
	OfParquet     = int(RowID)
	OfTrackedRows = int(RowCommitVersion) + 1
)

var names = [OfTrackedRows]string{
	"input_file_name", "record", "file_path", "file_name", "file_size", "file_block_start", "file_block_length", "file_modification_time",
	"row_index", "row_id", "base_row_id", "default_row_commit_version", "row_commit_version",
}

// String returns the field's name within _metadata.
func (f Field) String() string { return names[f] }

// Type returns the type of the field's values.
func (f Field) Type() schema.Type {
	switch f {
	case InputName, Path, Name:
		return schema.Of(schema.String)
	case Modified:
		return schema.Of(schema.Timestamp)
	case Record:
		return schema.Of(schema.Binary)
	}
	return schema.Of(schema.Long)
}

// IsOfRow reports whether the rows of one file differ in f.
func (f Field) IsOfRow() bool { return f == RowIndex || f == RowID || f == RowCommitVersion }

// Schema returns a scan's columns for the first n fields.
func Schema(n int) schema.Schema {
	return lists.Map(lists.Ascending(n), func(i int) schema.Field { return schema.Column(Column+"."+names[i], Field(i).Type()) })
}

// RecordColumn is the name of a scan's column for [Record].
const RecordColumn = Column + ".record"

// IsRecord reports whether f is that column.
func IsRecord(f schema.Field) bool { return f.Name == RecordColumn && f.Type.Kind == schema.Binary }

// A File is what is known of one.
type File struct {
	// Location is an absolute path or a URL, without credentials. It is empty for a stream.
	Location string
	Size     int64
	Modified time.Time
	// InTable tells that a Delta table's log names the file.
	InTable bool
	// These two are nil unless the table tracks rows.
	BaseRowID, DefaultRowCommitVersion *int64
}

// Repeat returns so many rows of a field that is not [Field.IsOfRow].
func (file File) Repeat(f Field, rows int) arrow.Array {
	if f.Type().Kind == schema.String {
		text := file.text(f)
		one := batch.FromBytes(arrow.BinaryTypes.String, []int32{0, int32(len(text))}, []byte(text), nil)
		return batch.Repeat(one, 0, rows)
	}
	number := file.number(f)
	if number == nil {
		return batch.Nulls(f.Type().Arrow(), rows)
	}
	return batch.FromValues(f.Type().Arrow(), slices.Repeat([]int64{*number}, rows), nil)
}

// CheckBytes is [batch.CheckBytes] for so many rows of some fields. A path may be far
// longer than the row that it goes with.
func (file File) CheckBytes(fields []Field, rows int) error {
	width := 0
	for _, f := range fields {
		width += 8 + len(file.text(f))
	}
	return batch.CheckBytes(int64(width)*int64(rows), rows)
}

func (file File) number(f Field) *int64 {
	switch {
	case f == Size, f == BlockLength:
		return &file.Size
	case f == BlockStart:
		return new(int64(0)) // Spark's blocks are the parts of a file that its tasks read.
	case f == Modified && !file.Modified.IsZero():
		return new(file.Modified.Truncate(time.Millisecond).UnixMicro())
	case f == BaseRowID:
		return file.BaseRowID
	case f == DefaultRowCommitVersion:
		return file.DefaultRowCommitVersion
	}
	return nil
}

// text spells a location as Spark does: as a URI with escapes, which for the name of a
// plain local file has an empty host.
func (file File) text(f Field) string {
	if file.Location == "" || f.Type().Kind != schema.String {
		return ""
	}
	root, rest := file.split()
	rest = escape(rest)
	switch {
	case f == Name:
		return path.Base(rest)
	case f == InputName && root == localRoot && !file.InTable:
		return localRoot + "//" + rest
	}
	return root + rest
}

// Unescaped returns the file's path as Spark's binaryFile gives it.
func (file File) Unescaped() string {
	if file.Location == "" {
		return ""
	}
	root, rest := file.split()
	return root + rest
}

const localRoot = "file:"

// split returns the scheme with any host, and the path, which starts with a slash.
func (file File) split() (root, rest string) {
	if storage.IsPath(file.Location) {
		return localRoot, "/" + strings.TrimPrefix(filepath.ToSlash(file.Location), "/")
	}
	scheme, afterScheme, _ := strings.Cut(file.Location, "://")
	host, rest, _ := strings.Cut(afterScheme, "/")
	return scheme + "://" + host, "/" + rest
}

// escape is Java's for the path of a URI, which leaves more punctuation alone than Go's,
// and all letters.
func escape(name string) string {
	var escaped strings.Builder
	for _, r := range name {
		if r > '\u00a0' || strings.ContainsRune("/!'()*,;", r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(url.PathEscape(string(r)))
		}
	}
	return escaped.String()
}
