package fileformat

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/schema"
)

// batchCells ends a batch of wide or sparse rows early: at 8 bytes a value, near the
// 16 MiB that other steps keep their batches within.
const batchCells = 2 << 20

func (f *textFile) pieces(ctx context.Context, wanted schema.Schema) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		layers := layersOf(wanted)
		for c, err := range f.chunks(ctx, f.settings.chunkBytes) {
			if err != nil {
				yield(piece{}, f.locate(ctx, err))
				return
			}
			c.reports = true
			read := func(ctx context.Context, lend bool) batch.Seq {
				if len(layers) > 1 {
					return c.loadLayers(ctx, wanted, layers)
				}
				return c.load(ctx, wanted, lend)
			}
			// Its rows take up to about twice what its text does.
			if !yield(piece{read: read, bytes: int64(c.Size), memoryBytes: 3 * int64(len(layers)*c.Size)}, nil) {
				return
			}
		}
	}
}

// load parses the chunk as the wanted columns.
func (c *chunk) load(ctx context.Context, wanted schema.Schema, lend bool) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		defer c.release()
		l := newLoader(c, wanted)
		t, err := c.cutter(l.root, true)
		for err == nil {
			var b arrow.RecordBatch
			l.arena = batch.NewArenaIf(lend)
			b, err = l.next(t)
			if err == nil && (b == nil || b.NumRows() > 0 && !yield(b, nil)) {
				return
			}
		}
		yield(nil, c.file.locate(ctx, err))
	}
}

// A loader makes batches of one chunk.
type loader struct {
	chunk  *chunk
	wanted schema.Schema
	root   *column
	// columns has one for each that is wanted, and parsed has those that the file has.
	columns, parsed []*column
	// leftOut are the fields, at any depth, that a guess took to have no type.
	leftOut []*column
	// arena holds the next batch, if that is lent.
	arena *batch.Arena
}

func newLoader(c *chunk, wanted schema.Schema) *loader {
	f := c.file
	l := &loader{chunk: c, wanted: wanted, root: f.newRoot(f.settings.deciding(wanted)), columns: make([]*column, len(wanted))}
	if f.format == sniff.JSON {
		for _, surveyed := range f.surveyed.fields {
			l.root.addField(surveyed.name)
		}
	}
	for _, column := range l.root.fields {
		column.ignored = column.Type.Kind == schema.Void
		if !column.ignored {
			column.prepare(f.surveyed.field(column.name), f)
			l.parsed = append(l.parsed, column)
		} else if surveyed := f.surveyed.field(column.name); surveyed != nil && surveyed.leftOut {
			column.Allowance = surveyed.Allowance
		}
	}
	l.root.walk(func(c *column) {
		if c.ignored && c.Allowance != nil {
			l.leftOut = append(l.leftOut, c)
		}
	})
	for i, field := range wanted {
		l.columns[i] = l.root.field(field.Name)
	}
	return l
}

// next returns nil at the end of the chunk.
func (l *loader) next(t cutter) (arrow.RecordBatch, error) {
	c := l.chunk
	start := t.done()
	var rows, cells int
	// A batch runs on if less than a quarter of it would be left for the next.
	for cells < batchCells && (rows < batch.Rows || 4*(c.Size-t.done()) < t.done()-start) {
		n, err := t.cut()
		if err != nil {
			return nil, err
		}
		// A survey that stopped at a guess has not judged these rows.
		if err := c.file.layout.JudgeQuotes(c.quotes); err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		for _, column := range l.parsed {
			column.pad(n)
		}
		if err := addAll(c, l.parsed); err != nil {
			return nil, err
		}
		for _, column := range l.leftOut {
			if !column.staysEmpty(c) {
				return nil, errWrongGuess()
			}
		}
		cells += l.root.endBlock() + n*max(len(l.wanted)-len(l.parsed), 0)
		c.DropMoves()
		if rows == 0 {
			l.reserve(blocksInBatch(n, cells, t.done()-start, c.Size-start))
		}
		rows += n
	}
	if !l.root.confirmsSample() {
		return nil, errWrongGuess()
	}
	if rows == 0 {
		return nil, c.endLoad()
	}
	built := make(map[*column]arrow.Array, len(l.parsed))
	for _, column := range l.parsed {
		built[column] = column.builder.finish()
	}
	arrays := make([]arrow.Array, len(l.wanted))
	for i, field := range l.wanted {
		arrays[i] = built[l.columns[i]]
		if arrays[i] == nil {
			arrays[i] = c.file.absentColumn(field, rows)
		}
	}
	if c.sifting != nil {
		position := recordColumn(l.wanted)
		records, err := c.endBatch(l.arena, position >= 0)
		if err != nil {
			return nil, err
		}
		if position >= 0 {
			arrays[position] = records
		}
	}
	return l.arena.Lend(c.withoutMalformed(batch.New(l.wanted, arrays, rows))), nil
}

// blocksInBatch estimates from a batch's first block how many such it will hold, so
// that each buffer is allocated once. The batch ends with the chunk, a quarter past
// its rows, or at its cells. A twentieth more covers rows that run longer.
func blocksInBatch(rows, cells, bytes, bytesInChunk int) float64 {
	toEndOfChunk := float64(bytesInChunk) / float64(bytes)
	toMostRows := 1.25 * batch.Rows / float64(rows)
	toMostCells := batchCells / float64(cells+1)
	return 1.05 * min(toEndOfChunk, toMostRows, toMostCells)
}

func (l *loader) reserve(times float64) {
	l.root.walk(func(c *column) {
		if c.builder != nil && times > 1 {
			c.builder.reserve(l.arena, times)
		}
	})
}
