package fileformat

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// Malformed says what becomes of a CSV row of the wrong width, a line that is not JSON, and
// a value that is not of the type that the user gave its column. A type that was inferred,
// or is a table's, never costs a value.
type Malformed uint8

// The ways with malformed rows, which are Spark's FAILFAST, PERMISSIVE and DROPMALFORMED.
const (
	Fail Malformed = iota
	KeepWithNulls
	Drop
)

// corruptRecord is the column in which Spark keeps a line that is not JSON.
const corruptRecord = "_corrupt_record"

// forgives reports whether value i of a column, which is not of its type, may be NULL.
// If its row is to be dropped, the chunk notes that.
func (c *chunk) forgives(col *column, i int) bool {
	s := c.file.settings
	if s.Malformed == Fail || s.stated.Index(col.path()[0]) < 0 {
		return false
	}
	if s.Malformed == Drop {
		c.malformed = append(c.malformed, col.rowOf(i))
	}
	return true
}

// deciding returns the columns that a read of those wanted must parse. Which rows there are
// must not depend on which columns are read.
func (s *settings) deciding(wanted schema.Schema) schema.Schema {
	if s.BadRows != nil {
		return withRest(wanted, s.types)
	}
	if s.Malformed == Drop {
		return withRest(wanted, s.stated)
	}
	return wanted
}

// rowOf returns the row of the batch in hand that holds value i of c.
func (c *column) rowOf(i int) int32 {
	position := int32(i)
	for ; c.parent != nil; c = c.parent {
		if list, ok := c.parent.builder.(*listBuilder); ok {
			after, _ := slices.BinarySearch(list.offsets, position+1)
			position = int32(after - 1)
		}
	}
	return position
}

// withoutMalformed returns a batch without the rows that the chunk has noted.
func (c *chunk) withoutMalformed(b arrow.RecordBatch) arrow.RecordBatch {
	if len(c.malformed) == 0 {
		return b
	}
	dropped := make([]bool, b.NumRows())
	for _, row := range c.malformed {
		dropped[row] = true
	}
	c.malformed = c.malformed[:0]
	rows := lists.Map(lists.Ascending(len(dropped)), func(row int) int32 { return int32(row) })
	return batch.TakeRows(b, slices.DeleteFunc(rows, func(row int32) bool { return dropped[row] }))
}

// A lineMender passes on JSON Lines with each line that is not JSON left blank, or else
// put in an object as its corruptRecord. Only lines show where the next record starts.
type lineMender struct {
	*settings
	in *bufio.Reader
	// written counts the bytes passed on, and started tells that some were not blank.
	written int64
	started bool
	// isIndented tells that the first record takes several lines, so that none is mended.
	isIndented bool
}

func mendJSONLines(text io.Reader, s *settings) io.Reader {
	m := &lineMender{settings: s, in: bufio.NewReaderSize(text, 64<<10)}
	return &recordReader{appendNext: m.appendMended}
}

func (m *lineMender) appendMended(out []byte) ([]byte, error) {
	line, err := m.appendLine(out)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	record := bytes.TrimSpace(line)
	if len(record) > 0 && !m.isIndented && !holdsRecords(record) {
		m.isIndented = !m.started && (opensIndented.Match(record) || m.endsOnLaterLine(line))
		if !m.isIndented {
			lineEnd := line[len(bytes.TrimRight(line, "\r\n")):]
			line = append(m.inPlaceOf(record), lineEnd...)
		}
	}
	m.started = m.started || len(record) > 0
	m.written += int64(len(line))
	return line, err
}

// opensIndented matches the first line of an indented object, or of an array of objects.
var opensIndented = regexp.MustCompile(`^(\{$|\[\s*($|\{))`)

// endsOnLaterLine reports whether a line starts a record which those just ahead complete.
func (m *lineMender) endsOnLaterLine(line []byte) bool {
	ahead, err := m.in.Peek(m.in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return false // The next read meets the error again.
	}
	s := jsontext.Scanner{Syntax: fileSyntax}
	s.Reset(slices.Concat(line, ahead))
	return skipRecords(&s) && s.Offset() > len(line)
}

// appendLine reads through the next CR or LF.
func (m *lineMender) appendLine(line []byte) ([]byte, error) {
	for len(line) <= m.maxRecordBytes {
		if _, err := m.in.Peek(1); err != nil {
			return line, err
		}
		text, _ := m.in.Peek(m.in.Buffered())
		end := bytes.IndexAny(text, "\r\n")
		if end >= 0 {
			text = text[:end+1]
		}
		line = append(line, text...)
		_, _ = m.in.Discard(len(text)) // They are buffered.
		if end >= 0 || m.isIndented {
			return line, nil
		}
	}
	return nil, errLongRecord(m.written, m.maxRecordBytes)
}

// scanLine returns a scanner of text that takes what a [jsonCutter] does, so that a lenient
// mode loses nothing that the strict one reads.
func scanLine(text []byte) jsontext.Scanner {
	s := jsontext.Scanner{Syntax: fileSyntax}
	s.ControlCharacters = true
	s.Reset(text)
	return s
}

func isOneValue(text []byte) bool {
	s := scanLine(text)
	s.Skip()
	s.ExpectEnd()
	return !s.Failed()
}

// holdsRecords reports whether a line has only objects and arrays of them, with or
// without commas between.
func holdsRecords(line []byte) bool {
	for {
		line = bytes.TrimLeft(line, ", \t")
		if len(line) == 0 {
			return true
		}
		s := scanLine(line)
		if !skipRecords(&s) {
			return false
		}
		line = line[s.Offset():]
	}
}

// skipRecords reads a value, and reports whether it is an object or an array of them.
func skipRecords(s *jsontext.Scanner) bool {
	onlyObjects := true
	skip := func() {
		onlyObjects = onlyObjects && s.Peek() == jsontext.Object
		s.Skip()
	}
	if s.Peek() == jsontext.Array {
		for s.Enter(); s.MoreElements(); {
			skip()
		}
	} else {
		skip()
	}
	return onlyObjects && !s.Failed()
}

func (s *settings) inPlaceOf(line []byte) []byte {
	if s.Malformed == Drop {
		return nil
	}
	object, _ := json.Marshal(map[string]string{corruptRecord: string(line)})
	return object
}
