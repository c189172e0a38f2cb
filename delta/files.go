package delta

import (
	"io"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/fileoption"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/schema"
)

// FileOptions override what [ReadFiles] works out for itself.
type FileOptions struct {
	// Format is csv, tsv, json, jsonl, parquet, arrow, text or binaryFile. By default
	// each file's extension decides, or else its first bytes.
	Format string
	// Schema gives the types of some or all columns, as in "zip string, price decimal(9,2)".
	Schema string
	// Stdin, if set, is what the location "-" reads.
	Stdin io.Reader
	// CleanNames is [Frame.CleanNames], before any other step. Schema may have either spelling.
	CleanNames bool

	// Encoding names that of text without a byte-order mark, such as
	// windows-1252. The default is UTF-8.
	Encoding string
	// DecimalMark is "." or ",".
	DecimalMark string
	// DateFormat gives the order of day, month and year, as in dd/MM/yyyy. With
	// "serial", numbers in columns of dates or timestamps count days, as in spreadsheets.
	DateFormat string
	// Nulls are more spellings of NULL, for columns of any type.
	Nulls []string
	// Units are dropped from before or after numbers, as "$" is from $5. With "%", 5% is 5.
	Units []string

	// Delimiter is one or more characters, or "tab". It and the rest apply to CSV.
	Delimiter string
	// HeaderLine is the line of the header, from 1. Those above it are skipped.
	HeaderLine int
	// NoHeader says that there is none. Columns then take, in order, the names in
	// Schema, or those of the table that is written to, or _c0, _c1 and so on.
	NoHeader bool
	// NoQuotes reads quotes as any other character.
	NoQuotes bool
	// Escape is what stands before a quote within quotes, such as `"`, or `\` as Spark
	// writes. By default it is the one with which the file is well formed.
	Escape string
	// Multiline takes quoted text for one value even if its lines look like rows.
	Multiline bool
	// Trim drops the spaces around text.
	Trim bool
	// PadRows reads the fields that a short row lacks as NULL.
	PadRows bool
	// Totals is "skip" or "keep", for a last row that looks like totals.
	Totals string
	// UnitsRow is "skip" or "keep", for a row below the header that looks like units.
	UnitsRow string
	// RepeatedHeaders is "skip" or "keep", for rows that repeat the header, as in joined files.
	RepeatedHeaders string

	// named are those of Set, in order.
	named []fileoption.Setting
}

// Set gives an option by its name in SQL's read_files, such as comment, mode or
// pathGlobFilter. It wins over the field for the same option, except that more
// spellings of NULL and more units are added. No field changes.
func (o *FileOptions) Set(name, value string) error {
	setting := fileoption.Setting{Name: name, Value: value}
	if err := fileoption.Apply(new(fileformat.Options), setting); err != nil {
		return err
	}
	o.named = append(slices.Clip(o.named), setting)
	return nil
}

// ReadFiles returns the rows of files, folders or patterns such as logs/*.csv,
// local or in an object store. Their columns are matched by name.
//
// An inferred type holds every value of every file, and a value that could mean
// two things is an error. Steps compare, group and sort by those types. A value that
// reaches a string is the file's own text, and one that reaches a table's column is
// parsed from that text as the column's type.
func ReadFiles(opts FileOptions, locations ...string) *Frame {
	options, err := opts.internal()
	if err != nil {
		return failedFrame(err)
	}
	return &Frame{frame.FromFiles(slices.Clone(locations), options)}
}

func (o FileOptions) internal() (fileformat.Options, error) {
	options := fileformat.Options{
		Format:          sniff.Format(strings.ToLower(o.Format)),
		CleanNames:      o.CleanNames,
		Encoding:        o.Encoding,
		DecimalMark:     o.DecimalMark,
		DateFormat:      o.DateFormat,
		Nulls:           slices.Clone(o.Nulls),
		Units:           slices.Clone(o.Units),
		Delimiter:       o.Delimiter,
		HeaderLine:      o.HeaderLine,
		NoHeader:        o.NoHeader,
		NoQuotes:        o.NoQuotes,
		Escape:          o.Escape,
		Multiline:       o.Multiline,
		Trim:            o.Trim,
		PadRows:         o.PadRows,
		Totals:          o.Totals,
		UnitsRow:        o.UnitsRow,
		RepeatedHeaders: o.RepeatedHeaders,
	}
	if o.Stdin != nil {
		options.Stdin = &fileformat.Stream{Reader: o.Stdin}
	}
	if o.Schema != "" {
		declared, err := schema.Parse(o.Schema)
		if err != nil {
			return options, err
		}
		options.Schema = declared
	}
	err := fileoption.Apply(&options, o.named...)
	return options, err
}

// ReadCSV is [ReadFiles] for text with commas, semicolons, tabs or pipes.
func ReadCSV(locations ...string) *Frame { return ReadFiles(FileOptions{Format: "csv"}, locations...) }

// ReadJSON is [ReadFiles] for JSON Lines, or JSON arrays of objects.
func ReadJSON(locations ...string) *Frame {
	return ReadFiles(FileOptions{Format: "json"}, locations...)
}

// ReadParquet is [ReadFiles] for Parquet.
func ReadParquet(locations ...string) *Frame {
	return ReadFiles(FileOptions{Format: "parquet"}, locations...)
}

// ReadArrow is [ReadFiles] for Arrow's IPC files and streams.
func ReadArrow(locations ...string) *Frame {
	return ReadFiles(FileOptions{Format: "arrow"}, locations...)
}
