package fileformat

import (
	"bytes"
	"errors"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
)

// A quote that is left open would swallow the good rows below it. So a record whose quotes
// are broken ends with the line on which the broken field starts, and the next line is read
// afresh. The splitter and the cutter must agree on that, and both go by [brokenEnd].

// brokenEnd returns the end of the record that has a fault of its quotes.
func brokenEnd(c *raw.Chunk, fault error) int {
	f, _ := errors.AsType[*raw.Fault](fault)
	at := int(f.Offset - c.Offset)
	end := at + bytes.IndexAny(c.Data[at:], "\r\n")
	if c.Data[end] == '\r' && c.Data[end+1] == '\n' {
		end++
	}
	return end + 1
}

// scanRecord reads the next record, and fails if its quotes are broken.
func scanRecord(layout *sniff.Layout, c *raw.Chunk, s *raw.Scanner, row []raw.Cell, evidence *sniff.QuoteEvidence) ([]raw.Cell, error) {
	start := s.At
	row, err := s.Record(row[:0])
	if err == nil && s.SpansLines {
		err = layout.CheckStrayQuotes(c, row, start, evidence)
	}
	return row, err
}

// splitBrokenCSV is like [raw.Dialect.Split], for text in which quotes may be broken. It
// holds back the record that reaches end.
func (f *textFile) splitBrokenCSV(text []byte, end int) int {
	d := &f.layout.Dialect
	if d.NoQuotes || bytes.IndexByte(text, '"') < 0 {
		return d.Split(text[:end])
	}
	c := raw.NewChunk(text, 0)
	s := d.Scan(c, 0)
	var row []raw.Cell
	for {
		start := s.At
		var err error
		row, err = scanRecord(f.layout, c, s, row, new(sniff.QuoteEvidence))
		c.DropMoves()
		mayGoOn := s.At >= end || s.IsUnclosed
		if err != nil && mayGoOn && len(text)-start < f.settings.maxRecordBytes {
			return start
		}
		if err != nil {
			s.Skip(brokenEnd(c, err))
		}
		if s.At >= end {
			return start
		}
	}
}

// skipBroken sets aside the record at start, whose quotes are broken.
func (t *csvCutter) skipBroken(start int, fault error) error {
	end := brokenEnd(t.Chunk, fault)
	t.scanner.Skip(end)
	// What the quote ran into on a later line is not this record's fault.
	alone := raw.NewChunk(bytes.Clone(t.Data[start:end]), t.Offset+int64(start))
	if _, own := t.file.layout.Dialect.Scan(alone, 0).Record(nil); own != nil {
		fault = own
	}
	return t.skip(start, end, fault)
}

// skip sets aside a record that has a fault. Unless bad rows are gathered, it returns that.
func (t *csvCutter) skip(start, end int, fault error) error {
	if t.sifting == nil {
		return fault
	}
	end = min(end, t.Size)
	t.noteMisfit(start, end, fault)
	return t.setAside(start, end, fault)
}

// sift reports whether the record in hand, which has the right width, is to be a row.
func (t *csvCutter) sift(start int) (isRow bool, _ error) {
	end := min(t.scanner.At, t.Size)
	if t.isLeftOut(start) {
		return false, nil
	}
	fault := t.checkText(start, end)
	for _, margin := range [...]*raw.Fault{t.file.unitsRow, t.totalsRow} {
		if fault == nil && margin != nil && margin.Offset == t.Offset+int64(start) {
			fault = margin
		}
	}
	if fault != nil {
		return false, t.setAside(start, end, fault)
	}
	t.keep(start, end)
	return true, nil
}

// readHeaderAmongBad reads the header of a file whose rows need be neither UTF-8 nor data.
func (f *textFile) readHeaderAmongBad(head *raw.Chunk) error {
	err := f.layout.ReadHeader(head)
	if fault, ok := errors.AsType[*raw.Fault](err); ok && fault.Class == deltaerr.AmbiguousInput && f.layout.Start > 0 && fault.Offset >= f.layout.Start {
		f.unitsRow = fault
		err = nil
	}
	if err != nil {
		return err
	}
	head.Truncate(int(min(f.layout.Start, int64(head.Size))))
	return sniff.CheckEncoding(head, f.name)
}
