package fileformat

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// Options say how to read files. Those without a comment are documented on
// delta.FileOptions.
type Options struct {
	Format sniff.Format
	// Schema gives the types of the columns that it names, which must be there.
	Schema schema.Schema
	// JSONMayLack names those of them that are NULL instead, if all the files are JSON.
	JSONMayLack []string
	// Types does so for more columns, which the files may lack: those that go straight
	// into a table's. Unlike those of Schema they count as guessed, since the user did
	// not choose them.
	Types schema.Schema
	// Table has the columns of the table that the rows are headed for, if any. They
	// stand in where the files say nothing: for a missing header, for an empty file, and
	// for a JSON field that holds only null.
	Table schema.Schema
	// Listed, if set, are read in place of what the locations give. AlsoSurveyed have a
	// say in the columns and their types, but give no rows.
	Listed, AlsoSurveyed []File
	// Stdin is read for the location "-".
	Stdin *Stream
	// Messages, if set, are read in place of the locations.
	Messages *Messages
	// Pipes, if set, lets locations that are pipes be opened again.
	Pipes *Pipes
	// Guess, if set, lets the survey stop early.
	Guess *Guess
	// Wording, if set, words the advice of errors and notes. Rows may be read long after
	// the statement that named the files has returned, so it cannot do that itself.
	Wording deltaerr.Wording
	// EmptyIsNoRows reads files that have not even a header as no rows of Table.
	EmptyIsNoRows bool
	// BadRows, if set, takes the records that would fail a read.
	BadRows *BadRows

	CleanNames  bool
	Encoding    string
	Delimiter   string
	Escape      string
	DecimalMark string
	DateFormat  string
	Nulls       []string
	Units       []string
	HeaderLine  int
	NoHeader    bool
	NoQuotes    bool
	Multiline   bool
	Trim        bool
	PadRows     bool

	Totals, UnitsRow, RepeatedHeaders string

	// The rest are options of Spark's; package fileoption has their names.

	// Columns, if set, are all that is read, apart from those of folders. A file may have
	// others, and lack these. Pairing says how they meet a header.
	Columns schema.Schema
	Pairing sniff.Pairing
	// Columns that have no stated type are strings: with ColumnsAsText, or in CSV with
	// CSVAsText. ScalarsAsText leaves JSON its structs and arrays.
	ColumnsAsText, CSVAsText, ScalarsAsText bool
	Malformed                               Malformed

	// TextTakesTypes leaves those strings to the columns that Types lacks. It suits only a
	// plain load, as the types then do not count as guessed.
	TextTakesTypes bool
	// NumbersColumns names those of a file without a header _c0, _c1 and so on, not as Table does.
	NumbersColumns bool

	// SkipRows counts the lines before the header or the data. It says nothing of which comes next.
	SkipRows int
	// KeepEmptyRows takes a line of only delimiters for a row of NULLs, as Spark writes one.
	KeepEmptyRows bool
	// Quote and Comment, which starts a line to skip, are one character or empty.
	Quote, Comment string
	// LineSeparator ends the records of CSV and the lines of text, and WholeText says that
	// nothing ends the lines.
	LineSeparator string
	WholeText     bool
	// TrimLeft and TrimRight drop the spaces on one side of a field that has no quotes.
	TrimLeft, TrimRight bool
	// TimestampFormats are like DateFormat, and TimeZone takes the place of the session's.
	TimestampFormats []string
	TimeZone         string

	// NamePattern is one that the names of the files must match. The two times, as text,
	// bound their last change.
	NamePattern, ModifiedAfter, ModifiedBefore string
	Folders                                    Folders
	// BasePath is the folder below which the names of others give columns.
	BasePath string

	// chunkBytes lets tests cut small inputs into many chunks, and maxRecordBytes
	// lets them reach that limit sooner.
	chunkBytes, maxRecordBytes int
}

// settings are checked Options.
type settings struct {
	Options
	zone *time.Location
	// given is what the options leave no guess to make of. Its declared columns are
	// those of types, then the rest of Table.
	given sniff.Settings
	// stated are the columns whose type the user gave: Schema, then the rest of Columns.
	// types are all whose type is not inferred: those, then the rest of Types.
	stated, types schema.Schema
	// spelling is set for CSV that must be respelled.
	spelling *spelling
	filter   fileFilter
}

func (o Options) check(zone *time.Location) (*settings, error) {
	if o.Format != "" && o.Format.Reader() == "" {
		return nil, deltaerr.InvalidArgument.Errorf("cannot read the format %q; choose csv, tsv, json, jsonl, parquet, arrow, text or binaryFile", o.Format)
	}
	o, err := o.withMessages().withCleanNames()
	if err != nil {
		return nil, err
	}
	zone, err = o.parseZone(zone)
	if err != nil {
		return nil, err
	}
	style, err := o.parseStyle()
	if err != nil {
		return nil, err
	}
	if err := o.checkLayout(); err != nil {
		return nil, err
	}
	if _, err := sniff.Decoder(o.Encoding); err != nil {
		return nil, err
	}
	names := o.Schema.Names()
	if len(names) == 0 && !o.NumbersColumns {
		names = o.Table.Names()
	}
	if o.Malformed != Fail {
		// Rows that may not be data are then for that choice to settle, as any others are.
		for _, choice := range []*string{&o.Totals, &o.UnitsRow, &o.RepeatedHeaders} {
			*choice = cmp.Or(*choice, string(sniff.Keep))
		}
	}
	if len(o.AlsoSurveyed) > 0 {
		o.Guess = nil // No read would confirm it.
	}
	o.chunkBytes = cmp.Or(o.chunkBytes, chunkBytes)
	o.maxRecordBytes = cmp.Or(o.maxRecordBytes, maxRecordBytes)
	s := &settings{Options: o, zone: zone}
	s.given = sniff.Settings{
		Names:           names,
		CleanNames:      o.CleanNames,
		Style:           style,
		Listed:          o.Columns.Names(),
		HasHeader:       o.HeaderLine > 0,
		KeepsEmptyRows:  o.KeepEmptyRows,
		AllowsShortRows: o.PadRows || o.Malformed != Fail,
		Pairing:         o.Pairing,
		HeaderLine:      o.firstLine(),
		NoHeader:        o.NoHeader,
		Multiline:       o.Multiline,
		Trim:            o.Trim,
		Totals:          sniff.Choice(o.Totals),
		UnitsRow:        sniff.Choice(o.UnitsRow),
		RepeatedHeaders: sniff.Choice(o.RepeatedHeaders),
		Nulls:           sniff.NewNulls(o.Nulls),
	}
	s.stated = withRest(withRest(nil, o.Schema), o.Columns)
	s.declare(slices.Concat(s.stated, o.Types))
	if err := s.parseSpelling(); err != nil {
		return nil, err
	}
	s.filter, err = o.parseFilter(zone)
	return s, err
}

// firstLine returns the line of the header or the first row, or 0 if it is to be found.
func (o Options) firstLine() int {
	if o.SkipRows == 0 {
		return o.HeaderLine
	}
	return max(o.HeaderLine, min(o.SkipRows, math.MaxInt-1)+1)
}

func (o Options) parseZone(ofSession *time.Location) (*time.Location, error) {
	if o.TimeZone == "" {
		return ofSession, nil
	}
	zone, ok := scalar.ParseZone(o.TimeZone)
	if !ok {
		return nil, deltaerr.InvalidOptions.Errorf("the option timeZone is %q; give a region such as Europe/Paris, an offset such as +05:30, or UTC", o.TimeZone)
	}
	return zone, nil
}

func (o Options) parseStyle() (style notation.Style, err error) {
	switch o.DecimalMark {
	case "":
	case ".", ",":
		style.Mark = o.DecimalMark[0]
	default:
		return style, deltaerr.InvalidArgument.Errorf("the decimal mark is %q; it must be . or ,", o.DecimalMark)
	}
	for _, unit := range o.Units {
		if strings.Trim(unit, "0123456789+-(),.' ") == "" || raw.IsDigit(unit[0]) {
			return style, deltaerr.InvalidArgument.Errorf("the unit %q could be part of a number; give one such as $, EUR or %%", unit)
		}
	}
	style.Units = o.Units
	style.Dates, err = o.parseDates()
	return style, err
}

func (o Options) checkLayout() error {
	if o.Columns != nil {
		if err := o.Columns.Validate(); err != nil {
			return err
		}
	}
	if o.Columns.Index(corruptRecord) >= 0 {
		return deltaerr.UnsupportedFeature.Errorf("a schema with the column %s is not supported; read the columns as strings, and find the bad values with try_cast", corruptRecord)
	}
	if o.SkipRows < 0 {
		return deltaerr.InvalidOptions.Errorf("the option skipRows is %d; it must be a number that is not negative", o.SkipRows)
	}
	if o.HeaderLine < 0 {
		return deltaerr.InvalidArgument.Errorf("the header line is %d; lines count from 1", o.HeaderLine)
	}
	return cmp.Or(
		checkChoice("totals", o.Totals),
		checkChoice("a row of units", o.UnitsRow),
		checkChoice("repeated headers", o.RepeatedHeaders),
	)
}

func checkChoice(rows, choice string) error {
	switch sniff.Choice(choice) {
	case "", sniff.Skip, sniff.Keep:
		return nil
	}
	return deltaerr.InvalidArgument.Errorf("the choice for %s is %q; it must be skip or keep", rows, choice)
}

// declare adds the columns of more that have no type yet.
func (s *settings) declare(more schema.Schema) {
	s.types = withRest(s.types, more)
	s.given.Declared = withRest(s.types, s.Table)
}

// withRest returns columns, and then those of more that have another name and a type.
func withRest(columns, more schema.Schema) schema.Schema {
	columns = slices.Clip(columns)
	known := foldedPositions(columns)
	for _, f := range more {
		name := raw.Fold(f.Name)
		if _, ok := known[name]; !ok && f.Type.Kind != schema.Void {
			known[name] = len(columns)
			columns = append(columns, schema.Column(f.Name, f.Type))
		}
	}
	return columns
}
