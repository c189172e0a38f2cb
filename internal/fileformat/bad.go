package fileformat

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/schema"
)

// With [Options.BadRows], a cutter passes over a record that it cannot cut, in the survey
// as in the load, and the load drops a row with a value that is not of its declared type.
// The load tells the collector of both, and gives each other row its record.

// BadRows says where the bad records of some files go.
type BadRows struct {
	*badrows.Collector
	// Key is the same each time that one load opens these files.
	Key any
}

// registerInputs makes the files known to the collector, once their formats are.
func (src *Source) registerInputs() {
	bad := src.settings.BadRows
	if bad == nil {
		return
	}
	for i, in := range src.inputs {
		hasLines := in.format == sniff.CSV || in.format == sniff.JSON || in.format == sniff.Text
		in.bad = bad.Register(bad.Key, i, badrows.File{Name: in.name, HasLines: hasLines, Fingerprint: in.fingerprint})
	}
}

func (in *input) fingerprint(ctx context.Context) (uint64, error) {
	file, err := in.open(ctx)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.CopyBuffer(hash, io.NewSectionReader(file, 0, in.size), make([]byte, min(in.size+1, 8<<20)))
	return hash.Sum64(), err
}

// failWithoutColumns is for files in which no record could be cut. It reads them, so that
// the collector can say what is wrong.
func (src *Source) failWithoutColumns(ctx context.Context) error {
	for _, err := range src.read(ctx, selection{}, false) {
		if err != nil {
			return err
		}
	}
	return badrows.ErrNoColumns
}

// A span is where a record stands in its chunk. It may include its line end.
type span struct{ start, end int32 }

// A sifting is what a chunk knows of its bad records.
type sifting struct {
	// collector is nil unless this reading of the chunk is the one that tells it.
	collector *badrows.Collector
	// hasInvalidText tells that some record is not UTF-8.
	hasInvalidText bool
	// records counts the good and the bad.
	records int64
	// spans has one for each row of the batch in hand, and faults the first of each bad one.
	spans   []span
	faults  map[int32]*raw.Fault
	misfits misfits
	// The line of each record is counted from that of the last.
	uncutLines, rowLines linePosition
}

// A linePosition counts the lines of a chunk up to ascending positions.
type linePosition struct {
	at      int
	counter lineCounter
	hasCR   bool
}

func (p *linePosition) lineAt(c *chunk, at int) int64 {
	if passed := c.Data[p.at:at]; p.hasCR {
		_, _ = p.counter.Write(passed) // It cannot fail.
	} else {
		p.counter.line += int64(bytes.Count(passed, []byte("\n")))
	}
	p.at = at
	return p.counter.line
}

// startSifting makes the chunk set its bad records aside. isInvalid tells that it is not all UTF-8.
func (c *chunk) startSifting(isInvalid bool) {
	start := linePosition{counter: c.lines, hasCR: c.lines.afterCR || bytes.IndexByte(c.Text(), '\r') >= 0}
	c.sifting = &sifting{hasInvalidText: isInvalid, faults: map[int32]*raw.Fault{}, uncutLines: start, rowLines: start}
	if c.reports {
		c.sifting.collector = c.file.settings.BadRows.Collector
	}
}

func (c *chunk) record(lines *linePosition, at span) badrows.Record {
	text := c.Data[at.start:at.end]
	for len(text) > 0 && raw.IsLineEnd(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return badrows.Record{File: c.file.bad.ID, Offset: c.Offset + int64(at.start), Line: lines.lineAt(c, int(at.start)), Text: text}
}

// checkText returns the fault of a record that is not UTF-8.
func (c *chunk) checkText(start, end int) error {
	if !c.sifting.hasInvalidText {
		return nil
	}
	record := &raw.Chunk{Data: c.Data[start:end], Size: end - start, Offset: c.Offset + int64(start)}
	return sniff.CheckEncoding(record, c.file.name)
}

// isLeftOut reports whether an earlier attempt at the load has set a record aside.
func (c *chunk) isLeftOut(start int) bool {
	leftOut := c.file.bad.LeavesOut() && c.file.bad.IsLeftOut(c.Offset+int64(start))
	if leftOut {
		c.sifting.records++
	}
	return leftOut
}

// keep notes a record that has become a row.
func (c *chunk) keep(start, end int) {
	c.sifting.records++
	c.sifting.spans = append(c.sifting.spans, span{start: int32(start), end: int32(min(end, c.Size))})
}

// setAside notes a record that could not be cut. It returns any cause that is no fault of the text.
func (c *chunk) setAside(start, end int, cause error) error {
	fault, ok := errors.AsType[*raw.Fault](cause)
	if !ok {
		return cause
	}
	s := c.sifting
	s.records++
	if s.collector == nil {
		return nil
	}
	return s.collector.Add(c.record(&s.uncutLines, span{start: int32(start), end: int32(end)}), badrows.Uncut, fault.In(""))
}

// blames reports whether value i of a column, which is not of its type, makes its row a bad one.
func (v *validity) blames(c *chunk, i int, x raw.Cell, reason error) bool {
	if c.sifting == nil || !v.column.isDeclared {
		return false
	}
	if row := v.column.rowOf(i); c.sifting.faults[row] == nil {
		c.sifting.faults[row] = v.reject(c, x, reason)
	}
	return true
}

// endBatch returns the records of the rows in hand, if they are wanted, and has the bad
// rows dropped or marked.
func (c *chunk) endBatch(m *batch.Arena, wantsRecords bool) (arrow.Array, error) {
	s := c.sifting
	spans := s.spans
	s.spans = s.spans[:0]
	defer clear(s.faults)
	marks := c.file.settings.BadRows.MarksRows
	if !marks {
		c.malformed = slices.AppendSeq(c.malformed, maps.Keys(s.faults))
	}
	if s.collector == nil {
		return nil, nil
	}

	var records byteStrings
	if wantsRecords {
		records.offsets = append(batch.Reserve[int32](m, len(spans)+1)[:0], 0)
		records.data = batch.Reserve[byte](m, int(spans[len(spans)-1].end-spans[0].start)+len(spans)*badrows.HeaderBytes)[:0]
	}
	for row, at := range spans {
		record := c.record(&s.rowLines, at)
		var fault *raw.Fault
		if len(s.faults) > 0 {
			fault = s.faults[int32(row)]
		}
		switch {
		case fault == nil:
		case marks:
			record.Fault = []byte(fault.Message)
		default:
			if err := s.collector.Add(record, badrows.Unparsed, fault.In("")); err != nil {
				return nil, err
			}
		}
		if wantsRecords {
			records.data = record.Append(records.data)
			records.offsets = append(records.offsets, int32(len(records.data)))
		}
	}
	return records.take(arrow.BinaryTypes.Binary, nil), nil
}

// endLoad is called after the chunk's last row.
func (c *chunk) endLoad() error {
	s := c.sifting
	if s == nil {
		return nil
	}
	if c.file.sampled && (s.misfits.ofLast > 0 || c.file.favoursNext(s.misfits)) {
		return errWrongGuess()
	}
	if s.collector != nil {
		s.collector.Count(c.file.bad.ID, c.Offset, s.records)
	}
	return nil
}

// recordColumn returns the position of the records among some columns, or -1.
func recordColumn(columns schema.Schema) int {
	return slices.IndexFunc(columns, filemeta.IsRecord)
}

// withRecords gives the rows of a piece that is not CSV or JSON their records, and counts them.
func (f *typedFile) withRecords(stored piece, wanted schema.Schema) piece {
	p := stored
	position := recordColumn(wanted)
	p.read = func(ctx context.Context, lend bool) batch.Seq {
		next := stored.firstRow
		return batch.Map(stored.read(ctx, lend), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			rows := int(b.NumRows())
			first := next
			next += int64(rows)
			f.settings.BadRows.Count(f.bad.ID, stored.firstRow, next-stored.firstRow)
			if position < 0 {
				return b, nil
			}
			columns := slices.Clone(b.Columns())
			columns[position] = badrows.OfRows(f.bad.ID, first, rows)
			return batch.Derive(batch.WithColumns(b, columns, rows), b), nil
		})
	}
	return p
}
