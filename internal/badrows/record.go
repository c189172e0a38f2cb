// Package badrows gathers the records of a load that cannot be parsed or break a rule, so
// that the rest can be loaded.
//
// A reader of files gives those that it cannot parse to the load's [Collector]. Every other
// row carries its [Record] in a hidden column, through any steps, to where [Sift] tries it
// against the table. Package write stores what was gathered, before the good rows commit.
package badrows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// Columns returns those of a table of bad rows.
func Columns() schema.Schema {
	text := schema.Of(schema.String)
	return schema.Schema{
		schema.Column("file", text), schema.Column("line", schema.Of(schema.Long)), schema.Column("text", text), schema.Column("error", text),
	}
}

// A Record is one of a load's, as it stood.
type Record struct {
	// File is a [File.ID], or 0 for a row that no file holds.
	File uint32
	// Offset tells the record from the file's others.
	Offset int64
	// Line counts from 1. In anything but text it counts rows.
	Line int64
	// Text is empty if the record is no text.
	Text []byte
	// Fault is set in a row that is known to be bad; see [Collector.MarksRows].
	Fault []byte
}

// An encoded record has these fields, and then its fault and its text.
const (
	offsetAt    = 4
	lineAt      = 12
	faultSizeAt = 20
	// HeaderBytes is the size of an encoded record without those two.
	HeaderBytes = 24
)

// Append appends the record as its column holds it.
func (r Record) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, r.File)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(r.Offset))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(r.Line))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.Fault)))
	dst = append(dst, r.Fault...)
	return append(dst, r.Text...)
}

// RecordAt decodes a value of a column of records, which is not NULL.
func RecordAt(records arrow.Array, i int) Record {
	offsets, data := batch.Bytes(records)
	encoded := data[offsets[i]:offsets[i+1]]
	textAt := HeaderBytes + binary.LittleEndian.Uint32(encoded[faultSizeAt:])
	return Record{
		File:   binary.LittleEndian.Uint32(encoded),
		Offset: int64(binary.LittleEndian.Uint64(encoded[offsetAt:])),
		Line:   int64(binary.LittleEndian.Uint64(encoded[lineAt:])),
		Fault:  encoded[HeaderBytes:textAt],
		Text:   encoded[textAt:],
	}
}

// OfRow returns the record of a file's row, which is counted from 0.
func OfRow(file uint32, row int64) Record { return Record{File: file, Offset: row, Line: row + 1} }

// OfRows returns a column of the records of n rows, from first on.
func OfRows(file uint32, first int64, n int) arrow.Array {
	offsets := make([]int32, 1, n+1)
	data := make([]byte, 0, n*HeaderBytes)
	for row := range int64(n) {
		data = OfRow(file, first+row).Append(data)
		offsets = append(offsets, int32(len(data)))
	}
	return batch.FromBytes(arrow.BinaryTypes.Binary, offsets, data, nil)
}

// A Place is a record as a person finds it.
type Place struct {
	// File is empty, and Line is negative, if there is none.
	File string
	Line int64
	Text string
	// Words, if set, name the place in an error.
	Words string
}

// describe returns the start of a message about the record. unit is what Line counts.
func (p Place) describe(unit string) string {
	switch {
	case p.Words != "":
		return p.Words + ": "
	case p.File == "" && p.Line < 0:
		return ""
	case p.File == "":
		return fmt.Sprintf("%s %d: ", unit, p.Line)
	case p.Line < 0:
		return p.File + ": "
	}
	return fmt.Sprintf("%s, %s %d: ", p.File, unit, p.Line)
}

// IsFault reports whether err is of a kind that one record can cause.
func IsFault(err error) bool {
	if _, ok := errors.AsType[ofNoRecord](err); ok || errors.Is(err, deltaerr.AmbiguousInput) {
		return false // Other records share the blame.
	}
	return errors.Is(err, deltaerr.ErrInvalid) || errors.Is(err, deltaerr.ErrSchemaMismatch) || errors.Is(err, deltaerr.ErrConstraint)
}

// OfNoRecord marks an error as no fault of the record in hand, whatever its kind.
func OfNoRecord(err error) error { return ofNoRecord{err} }

type ofNoRecord struct{ error }

func (e ofNoRecord) Unwrap() error { return e.error }

// Cause returns an error's message without its class and advice.
func Cause(err error) string {
	message := err.Error()
	for {
		e, ok := errors.AsType[*deltaerr.Error](err)
		if !ok {
			return message
		}
		inner := e.Err.Error()
		if advice := e.Advice(); len(advice) > 0 {
			inner = strings.TrimSuffix(inner, "; "+advice.String())
		}
		message = strings.Replace(message, e.Error(), inner, 1)
		err = e.Err
	}
}

// Reworded returns an error of the same class as err, with a place before its message and
// more advice after it.
func Reworded(place string, err error, more ...deltaerr.Remedy) error {
	class := deltaerr.MalformedRecord
	var advice deltaerr.Advice
	if e, ok := errors.AsType[*deltaerr.Error](err); ok {
		class = e.Class
		advice = append(advice, e.Advice()...)
	}
	return class.Advise(append(advice, more...), "%s%s", place, Cause(err))
}

// Advice is the way out of a bad record, for a load that has no table for them.
func Advice() deltaerr.Remedy { return deltaerr.BadRows.Use("to set such rows aside") }

// validText spells each byte that is not UTF-8 as \xNN, since a string cannot hold it.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&valid, `\x%02X`, text[0])
		} else {
			valid.WriteString(text[:size])
		}
		text = text[size:]
	}
	return valid.String()
}
