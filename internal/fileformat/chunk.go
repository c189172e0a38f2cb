package fileformat

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
)

const (
	// maxRecordBytes is far above real use, and stops an open quote from swallowing a file.
	maxRecordBytes = 64 << 20
	// chunkBytes is what one worker takes at a time: enough for whole batches of
	// ordinary rows, and little enough that every core can hold one.
	chunkBytes = 4 << 20
	// spareBytes is what a chunk's buffer has beyond that, for its slack and rewritten values.
	spareBytes = 256 << 10
)

var chunkBuffers = sync.Pool{New: func() any { return new([chunkBytes + spareBytes]byte) }}

// A chunk is a run of a file's whole records.
type chunk struct {
	*raw.Chunk
	file *textFile
	// inArray tells that the chunk starts within the file's outer JSON array.
	inArray bool
	last    bool
	// quotes is what the records that have been cut show.
	quotes sniff.QuoteEvidence
	// malformed are the rows to drop of the batch in hand.
	malformed []int32

	// The rest are set only if bad records are gathered. lines has counted those above the
	// chunk, and reports says that this reading of it is the one to tell the collector.
	lines   lineCounter
	reports bool
	sifting *sifting
	// totalsRow is the fault of a last row that may not be data.
	totalsRow *raw.Fault
}

// buffer returns n bytes, or fewer if the file is likely to be smaller.
func (f *textFile) buffer(n, atLeast int) []byte {
	likely := f.size + 1
	if sniff.IsCompressed(f.name) {
		likely *= 16 // More than text mostly shrinks by. Too little only makes smaller chunks.
	}
	n = max(int(min(int64(n), likely)), atLeast)
	if n == chunkBytes {
		return chunkBuffers.Get().(*[chunkBytes + spareBytes]byte)[:n]
	}
	return make([]byte, n, n+2*raw.Slack)
}

func (c *chunk) release() {
	if cap(c.Data) == chunkBytes+spareBytes {
		chunkBuffers.Put((*[chunkBytes + spareBytes]byte)(c.Data[:cap(c.Data)]))
	}
	c.Data = nil
}

// chunks yields the file's records, in runs of about so many bytes.
func (f *textFile) chunks(ctx context.Context, size int) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		if f.format == sniff.CSV && len(f.layout.Header) == 0 {
			return // The file is empty.
		}
		r, done, err := f.openText(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		defer done()
		s := splitter{file: f, r: r, size: size, offset: f.layout.Start, lines: lineCounter{line: 1}, gaps: GapFinder{start: f.layout.Start}}
		if _, err := io.CopyN(&s.lines, r, f.layout.Start); err != nil {
			yield(nil, f.readError(err))
			return
		}
		for last := false; !last; {
			c, err := s.next()
			last = err != nil || c.last
			if !yield(c, err) {
				return
			}
		}
	}
}

// A splitter cuts text into chunks.
type splitter struct {
	file    *textFile
	r       io.Reader
	size    int
	rest    []byte
	offset  int64
	inArray bool
	// lines is kept up only if bad records are gathered.
	lines lineCounter
	gaps  GapFinder
}

// next reads a chunk's worth of text, and keeps the unfinished record at its end for
// the next. If that is all of it, the buffer doubles until the record fits.
func (s *splitter) next() (*chunk, error) {
	f := s.file
	for {
		text := f.buffer(s.size, 2*len(s.rest))
		kept := copy(text, s.rest)
		n, ended, err := fill(s.r, text[kept:])
		if err != nil {
			return nil, f.readError(err)
		}
		text = text[:kept+n]
		if err := s.checkFilled(text[kept:], ended); err != nil {
			return nil, err
		}
		size, inArray := len(text), s.inArray
		if !ended {
			size, inArray = s.split(text)
		}
		s.rest = append(s.rest[:0], text[size:]...)
		if size > 0 || ended {
			c := &chunk{Chunk: raw.NewChunk(text[:size], s.offset), file: f, inArray: s.inArray, last: ended}
			if f.bad != nil {
				c.lines = s.lines
				s.countLines(c.Text())
			}
			s.offset += int64(size)
			s.inArray = inArray
			return c, nil
		}
		if most := f.settings.maxRecordBytes; len(text) >= most {
			if f.format == sniff.Text {
				return nil, raw.Faultf(deltaerr.LimitExceeded, s.offset, "the text of one row is longer than %d MiB", most>>20)
			}
			return nil, errLongRecord(s.offset, most)
		}
	}
}

// checkFilled takes each byte once, and refuses a file with a gap.
func (s *splitter) checkFilled(text []byte, ended bool) error {
	if s.file.format == sniff.Text || s.file.settings.Messages != nil {
		return nil
	}
	_, _ = s.gaps.Write(text) // It cannot fail.
	if !s.gaps.Found(ended) {
		return nil
	}
	return raw.Faultf(deltaerr.CorruptFile, s.gaps.start, "NUL bytes stand in place of text, as in a file whose copy has not finished")
}

func (s *splitter) countLines(text []byte) {
	if separator := s.file.settings.LineSeparator; s.file.format == sniff.Text && separator != "" {
		s.lines.line += int64(bytes.Count(text, []byte(separator)))
	} else {
		_, _ = s.lines.Write(text) // It cannot fail.
	}
}

func errLongRecord(offset int64, mostBytes int) error {
	return raw.Faultf(deltaerr.LimitExceeded, offset, "a record is longer than %d MiB; is a quote or a bracket left open?", mostBytes>>20)
}

func (s *splitter) split(text []byte) (size int, inArray bool) {
	switch s.file.format {
	case sniff.JSON:
		if s.file.isJSONLines {
			return splitJSONLines(text), false
		}
		return splitJSON(text, s.inArray)
	case sniff.Text:
		return s.file.settings.splitLines(text), false
	}
	// The last row is held back, since it may be the file's and hold totals.
	d := &s.file.layout.Dialect
	switch end := len(bytes.TrimRight(text, d.Blanks())); {
	case end > 0 && s.file.bad != nil:
		return s.file.splitBrokenCSV(text, end), false
	case end > 0:
		text = text[:end]
	case len(text) < chunkBytes:
		return 0, false
	}
	return d.Split(text), false
}

// fill reads until b is full or r ends. Unlike io.ReadFull, it tells the end
// from a compressed stream that was cut short.
func fill(r io.Reader, b []byte) (n int, ended bool, err error) {
	for n < len(b) && err == nil {
		var more int
		more, err = r.Read(b[n:])
		n += more
	}
	if err == io.EOF {
		return n, true, nil
	}
	return n, false, err
}

// A cutter fills the columns of a tree with cells, a block of rows at a time.
type cutter interface {
	// cut returns 0 rows at the end of the chunk.
	cut() (rows int, err error)
	// done returns the bytes read so far.
	done() int
}

// cutter checks a chunk and returns its cutter. frozen tells that root has
// every column.
func (c *chunk) cutter(root *column, frozen bool) (cutter, error) {
	invalid := sniff.CheckEncoding(c.Chunk, c.file.name)
	if c.file.bad != nil {
		c.startSifting(invalid != nil)
	} else if invalid != nil {
		return nil, invalid
	}
	if c.file.format == sniff.JSON {
		t := jsonCutter{chunk: c, root: root, text: c.Data[:c.Size+1], frozen: frozen}
		if c.sifting != nil {
			return newSiftingCutter(t), nil
		}
		return &t, nil
	}
	if c.last {
		err := c.file.layout.CutEnd(c.Chunk)
		if fault, ok := errors.AsType[*raw.Fault](err); ok && c.sifting != nil {
			c.totalsRow = fault
		} else if err != nil {
			return nil, err
		}
	}
	return &csvCutter{chunk: c, root: root, scanner: c.file.layout.Dialect.Scan(c.Chunk, 0), json: jsonCutter{chunk: c, frozen: frozen}}, nil
}
