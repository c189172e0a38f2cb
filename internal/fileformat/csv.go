package fileformat

import (
	"bytes"
	"fmt"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
)

// A csvCutter cuts the records of one chunk into the fields of root.
type csvCutter struct {
	*chunk
	root    *column
	scanner *raw.Scanner
	// block holds the cells of one column after another.
	row, block []raw.Cell
	// json cuts the fields of nested columns.
	json jsonCutter
}

func (t *csvCutter) done() int { return min(t.scanner.At, t.Size) }

func (t *csvCutter) cut() (rows int, err error) {
	layout := t.file.layout
	d := &layout.Dialect
	columns := t.root.fields
	limit := t.blockRows()
	if t.block == nil {
		t.block = make([]raw.Cell, limit*len(columns))
	}
	block := t.block
	for rows < limit && t.scanner.At < t.Size {
		start := t.scanner.At
		t.row, err = scanRecord(layout, t.Chunk, t.scanner, t.row, &t.quotes)
		if err != nil && t.sifting == nil {
			return 0, err
		}
		if err != nil {
			if err := t.skipBroken(start, err); err != nil {
				return 0, err
			}
			continue
		}
		// A blank row starts with a space, a line end, a quote or the delimiter.
		if first := t.Data[start]; (first <= '"' || first == d.Delimiter) && t.isBlank() {
			continue
		}
		if layout.RepeatsHeader(t.Chunk, start) {
			if fault := layout.SkipRepeatedHeader(t.Chunk, start); fault != nil {
				if err := t.skip(start, t.scanner.At, fault); err != nil {
					return 0, err
				}
			}
			continue
		}
		if len(t.row) != len(columns) {
			switch err := t.checkWidth(start); {
			case err == nil:
			case t.file.settings.Malformed == Drop:
				continue
			case t.file.settings.Malformed == Fail:
				if err := t.skip(start, t.scanner.At, err); err != nil {
					return 0, err
				}
				continue
			}
			t.row = append(t.row, make([]raw.Cell, max(len(columns)-len(t.row), 0))...)
		}
		if t.sifting != nil {
			isRow, err := t.sift(start)
			if err != nil {
				return 0, err
			}
			if !isRow {
				continue
			}
		}
		for i, field := range t.row[:len(columns)] {
			block[i*limit+rows] = field
		}
		rows++
	}
	t.quotes.Escaped = t.scanner.EscapedQuote
	if err := t.fillColumns(rows, limit); err != nil {
		return 0, err
	}
	return rows, nil
}

// isBlank reports whether the record in hand is no row.
func (t *csvCutter) isBlank() bool {
	if t.file.settings.KeepEmptyRows && len(t.row) > 1 {
		return false
	}
	return t.file.layout.Dialect.Extent(t.Chunk, t.row) == 0
}

// fillColumns gives each column its cells of the block, which are limit apart.
func (t *csvCutter) fillColumns(rows, limit int) error {
	for i, column := range t.root.fields {
		column.cells = t.block[i*limit:][:rows:rows]
		if s, both := t.file.settings, t.file.layout.Dialect.Trim; both || s.TrimLeft || s.TrimRight {
			t.trimCells(column.cells, both || s.TrimLeft, both || s.TrimRight)
		}
		if column.Type.Kind.IsNested() && !column.ignored {
			if err := t.json.cutEmbedded(column); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkWidth accepts a row whose only fault is blank fields at its end or the header's.
func (t *csvCutter) checkWidth(start int) error {
	layout := t.file.layout
	width, found := len(t.root.fields), len(t.row)
	switch {
	case found > width && layout.Dialect.Extent(t.Chunk, t.row[width:]) > 0:
		return t.Faultf(deltaerr.MalformedRecord, start, "the row has %d fields but the header has %d", found, layout.Named).Advise(
			deltaerr.Do(fmt.Sprintf("put quotes around values that hold %q", layout.Dialect.Delimiter)),
			deltaerr.Delimiter.Use(""), deltaerr.HeaderLine.Use("if those were misread"))
	case found < layout.Named && !t.file.settings.PadRows:
		row := raw.Excerpt(scalar.Trim(string(t.Data[start:t.scanner.At])))
		return t.Faultf(deltaerr.MalformedRecord, start, "the row %q has %d of the header's %d fields", row, found, layout.Named).
			Advise(deltaerr.Do("mend or remove it"), deltaerr.PadRows.Use("to read the rest as NULL"))
	}
	return nil
}

// trimCells drops padding. Within quotes it is text, unless the user has said to trim.
func (t *csvCutter) trimCells(cells []raw.Cell, left, right bool) {
	for i, x := range cells {
		if x.Kind() == raw.Quoted && !t.file.settings.Trim {
			continue
		}
		text := t.Bytes(x)
		end := int(x.Start) + len(text)
		if left {
			text = bytes.TrimLeft(text, " \t")
		}
		start := end - len(text)
		if right {
			text = bytes.TrimRight(text, " \t")
		}
		cells[i] = raw.NewCell(x.Kind(), start, start+len(text))
	}
}

// blockRows returns how many rows are cut at a time. A row takes at least a byte,
// which keeps the block of a small file small.
func (t *csvCutter) blockRows() int {
	const fewest = 16
	rows := max(min(blockCells/len(t.root.fields), t.Size), fewest)
	// An odd length keeps the columns' cells from all falling in one set of the cache.
	return rows | 9
}
