package fileformat

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/schema"
)

// Only lines show where a record of broken JSON ends. So in JSON Lines each line is cut by
// itself, unless it starts a whole object of several. In an array, or among indented
// objects, a bad record ends where its brackets close, and a file in which they do not
// is refused as ever.

// findJSONLines reports whether each of a file's records should have a line to itself.
func (f *textFile) findJSONLines(ctx context.Context) (bool, error) {
	if f.settings.BadRows.HasMessages() {
		return true, nil
	}
	r, done, err := f.openText(ctx)
	if err != nil {
		return false, err
	}
	defer done()
	head := f.buffer(sniff.SampleBytes, 0)
	n, _, err := fill(r, head)
	if err != nil {
		return false, f.readError(err)
	}
	head = bytes.TrimSpace(head[:n])
	first, rest := cutAtAnyLineEnd(head)
	second, _ := cutAtAnyLineEnd(bytes.TrimSpace(rest))
	first = bytes.TrimSpace(first)
	whole := scanLine(head)
	switch {
	case f.settings.Multiline, skipRecords(&whole) && whole.Offset() > len(first):
		return false, nil
	case bytes.HasPrefix(first, []byte("[")):
		return !opensIndented.Match(first), nil
	}
	return !opensIndented.Match(first) || len(second) > 0 && holdsRecords(second), nil
}

// A siftingCutter is a [jsonCutter] that passes over bad records.
type siftingCutter struct {
	jsonCutter
	// lineEnd is the byte that ends the chunk's lines.
	lineEnd byte
	// start and end enclose the last unit: a line of JSON Lines, or else a record. Outside
	// JSON Lines the end is known only once the record has been cut.
	start, end int
}

func newSiftingCutter(t jsonCutter) *siftingCutter {
	s := &siftingCutter{jsonCutter: t, lineEnd: '\n'}
	if bytes.IndexByte(t.Text(), '\n') < 0 {
		s.lineEnd = '\r'
	}
	return s
}

// cut cannot take back the cells of half a record. After a fault it drops the whole block,
// and cuts it again up to the bad unit, with which the next block then starts.
func (t *siftingCutter) cut() (int, error) {
	s := t.sifting
	for {
		at, inArray, spans, records := t.at, t.inArray, len(s.spans), s.records
		rows, err := t.cutBefore(t.Size)
		if err == nil {
			return rows, nil
		}
		t.root.endBlock()
		t.DropMoves()
		t.removeAdded()
		s.spans = s.spans[:spans]
		if rows == 0 {
			if err := t.skipBad(err); err != nil {
				return 0, err
			}
			continue
		}
		t.at = at
		t.inArray = inArray
		t.depth = 0
		s.records = records
		return t.cutBefore(t.start)
	}
}

// cutBefore cuts a block of the units that start before a position. If one fails, it
// still returns the rows of those before it.
func (t *siftingCutter) cutBefore(limit int) (rows int, _ error) {
	t.added = t.added[:0]
	for t.cells = 0; t.cells < blockCells || rows == 0; {
		t.text = t.Data[:t.Size+1]
		t.start = t.skipSpace(t.at)
		if t.start >= limit {
			t.at = t.start
			if limit < t.Size {
				return rows, nil
			}
			return rows, t.checkClosed(t.start)
		}
		after, err := t.cutUnit(rows)
		if err != nil {
			return rows, err
		}
		rows = after
	}
	return rows, nil
}

// cutUnit cuts the unit at start, and returns the rows that the block then has.
func (t *siftingCutter) cutUnit(rows int) (_ int, err error) {
	isLine := t.file.isJSONLines
	t.end = t.Size
	if isLine {
		t.end = t.endOfLines()
		t.text = t.Data[:t.end+1]
	}
	first := len(t.sifting.spans)
	for i := t.start; i < t.end; i = t.skipSpace(t.at) {
		rows, err = t.cutItem(i, rows)
		if err != nil {
			return 0, err
		}
		if !isLine {
			t.end = t.at
		}
	}
	if isLine && t.inArray {
		return 0, t.unexpected(t.end, "a comma or ]")
	}
	if err := t.checkText(t.start, t.end); err != nil {
		return 0, err
	}
	t.sifting.records += int64(len(t.sifting.spans) - first)
	return rows, nil
}

// endOfLines returns the end of the line at start, or of the last of a whole object that starts there.
func (t *siftingCutter) endOfLines() int {
	end := t.endOfLine(t.start)
	if end == t.Size || t.Data[t.start] != '{' || partsObjects(t.Text(), end) || t.file.settings.BadRows.HasMessages() {
		return end
	}
	s := jsontext.Scanner{Syntax: fileSyntax}
	s.Reset(t.Text()[t.start:])
	if s.Skip(); s.Failed() {
		return end
	}
	return t.endOfLine(t.start + s.Offset())
}

func (t *siftingCutter) endOfLine(from int) int {
	if n := bytes.IndexByte(t.Text()[from:], t.lineEnd); n >= 0 {
		return from + n
	}
	return t.Size
}

// partsObjects reports whether the line end at i lies between } and {, as none does within a value.
func partsObjects(text []byte, i int) bool {
	return bytes.HasPrefix(text[i+1:], []byte("{")) && bytes.HasSuffix(bytes.TrimRight(text[:i], " \t\r\n"), []byte("}"))
}

// splitJSONLines returns the size of the whole lines of text, if possible up to one that is within no object.
func splitJSONLines(text []byte) int {
	for end := raw.LastLineEnd(text); end > 0; end = raw.LastLineEnd(text[:end-1]) {
		if partsObjects(text, end-1) {
			return end
		}
	}
	return raw.LastLineEnd(bytes.TrimSuffix(text, []byte("\r")))
}

// cutItem cuts the record, or passes the bracket or comma, at i.
func (t *siftingCutter) cutItem(i, rows int) (_ int, err error) {
	switch c := t.text[i]; {
	case c != '{':
		return rows, t.punctuation(i)
	case t.isLeftOut(i):
		t.at = max(nestedEnd(t.text, i), i+1)
		return rows, nil
	}
	t.cells += t.root.width
	t.at, err = t.object(t.root, i, rows)
	t.sifting.spans = append(t.sifting.spans, span{start: int32(i), end: int32(t.at)})
	return rows + 1, err
}

// skipBad sets aside the unit at start, unless the fault is not of that alone.
func (t *siftingCutter) skipBad(fault error) error {
	f, ok := errors.AsType[*raw.Fault](fault)
	isOverLimit := ok && f.Class == deltaerr.LimitExceeded && t.depth < schema.MaxDepth
	t.depth = 0
	if t.start >= t.Size || isOverLimit {
		return fault
	}
	if t.file.isJSONLines {
		t.inArray = false
	} else {
		t.end = t.itemEnd()
	}
	if t.end < 0 {
		return fault
	}
	if t.frozen {
		// The survey has not met the keys of a bad record, nor those past a sample.
		own := t.faultAlone()
		if own == nil {
			return fault
		}
		fault = own
	}
	t.at = t.end
	return t.setAside(t.start, t.end, fault)
}

// itemEnd returns the end of the object at start, or of another value of the outer array, or -1.
func (t *siftingCutter) itemEnd() int {
	if t.Data[t.start] == '{' {
		return nestedEnd(t.Text(), t.start)
	}
	// A scanner takes no comma after a number that is all of its value.
	if end, _ := jsontext.NumberEnd(t.Text(), t.start); end > t.start && t.inArray {
		return end
	}
	s := scanLine(t.Text()[t.start:])
	if s.Skip(); s.Failed() || !t.inArray || t.Data[t.start] == '[' || t.Data[t.start] == '"' {
		return -1 // The splitter may have taken its brackets for the file's.
	}
	return t.start + s.Offset()
}

// faultAlone returns the fault that a survey finds in the unit at start, if any.
func (t *siftingCutter) faultAlone() error {
	text := slices.Clone(t.Data[t.start:t.end])
	c := &chunk{Chunk: raw.NewChunk(text, t.Offset+int64(t.start)), file: t.file, inArray: t.inArray}
	c.sifting = &sifting{hasInvalidText: t.sifting.hasInvalidText}
	alone := newSiftingCutter(jsonCutter{chunk: c, root: t.file.newRoot(t.file.settings.types), text: c.Data[:c.Size+1]})
	_, err := alone.cutUnit(0)
	return err
}

// removeAdded forgets the columns that were first met in a block which has been dropped.
func (t *jsonCutter) removeAdded() {
	for _, f := range slices.Backward(t.added) {
		c := f.parent
		c.fields = c.fields[:len(c.fields)-1]
		maps.DeleteFunc(c.byName, func(_ string, named *column) bool { return named == f })
		c.widen(-1)
		c.first = nil
		for _, other := range c.fields {
			other.next = nil
		}
		t.columns--
	}
	t.added = t.added[:0]
}
