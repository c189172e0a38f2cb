package fileformat

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// A query that needs the text behind a guessed value asks for its origin; see package
// origin. An origin is loaded like a column of a type of its own. To parse some later,
// their texts are laid side by side as a chunk, and go through the load's own builders.

// An originColumn is what the Column of an [filetext.Cell] stands for.
type originColumn struct {
	file     *textFile
	surveyed *column
}

// An originKey is the part of an origin that all the cells of a column share.
type originKey struct {
	source filetext.SourceID
	column uint32
}

// numberColumns gives the surveyed columns of a file their originKey.
func (src *Source) numberColumns(f *textFile) {
	f.surveyed.walk(func(c *column) {
		c.originKey = originKey{source: src.id, column: uint32(len(src.originColumns))}
		src.originColumns = append(src.originColumns, originColumn{file: f, surveyed: c})
	})
}

// An originBuilder builds the origins of a column's cells.
type originBuilder struct{ textBuilder }

func (b *originBuilder) add(c *chunk) error {
	first := b.begin()
	key := b.column.originKey
	size := 0
	for _, x := range b.column.cells {
		size += filetext.HeaderBytes + int(x.Size())
	}
	b.data = slices.Grow(b.data, size)
	for i, x := range b.column.cells {
		if isNullText(c, x) {
			b.nulls = append(b.nulls, int32(first+i))
		} else {
			cell := filetext.Cell{Source: key.source, Column: key.column, Form: uint8(x.Kind()), Offset: c.Position(x.Start), Text: c.Bytes(x)}
			b.data = cell.Append(b.data)
		}
		b.offsets = append(b.offsets, int32(len(b.data)))
	}
	return nil
}

// OriginID implements [filetext.Parser].
func (src *Source) OriginID() filetext.SourceID { return src.id }

// ParseCells implements [filetext.Parser].
func (src *Source) ParseCells(ctx context.Context, cells []filetext.Cell, t schema.Type) (arrow.Array, error) {
	r := src.newRereading(cells, t)
	if err := r.settleStyle(ctx); err != nil {
		return nil, err
	}
	if err := r.parse(); err != nil {
		return nil, r.locate(ctx, err)
	}
	for key, note := range r.chunk.file.readings.first {
		if note.Offset != sniff.NoOffset {
			note.Offset = r.offsetInFile(note.Offset)
		}
		r.from.file.recordReading(key, note)
	}
	if len(r.chunk.file.readings.first) > 0 {
		src.tellReadings(ctx)
	}
	return r.column.builder.finish(), nil
}

// PlainNumbers implements [filetext.Parser].
func (src *Source) PlainNumbers(ctx context.Context, cells []filetext.Cell) (arrow.Array, error) {
	r := src.newRereading(cells, schema.Of(schema.Double))
	if err := r.settleStyle(ctx); err != nil {
		return nil, err
	}
	parser := &notation.Parser{Style: r.style}
	numbers := textBuilder{validity: validity{column: &column{Column: sniff.Column{Type: schema.Of(schema.String)}}}}
	numbers.begin()
	for i, cell := range cells {
		text := scalar.Trim(raw.View(cell.Text))
		if r.from.file.settings.given.IsNull(text) {
			numbers.nulls = append(numbers.nulls, int32(i))
		}
		numbers.append(parser.Plain(text, raw.CellKind(cell.Form)))
	}
	return numbers.finish(), nil
}

// A rereading parses some cells of one column of one file.
type rereading struct {
	from  originColumn
	cells []filetext.Cell
	// chunk holds their texts, at starts. Its file is a copy, whose notes are its own.
	chunk  *chunk
	starts []int64
	column *column
	style  notation.Style
}

func (src *Source) newRereading(cells []filetext.Cell, t schema.Type) *rereading {
	from := src.originColumns[cells[0].Column]
	r := &rereading{from: from, cells: cells, starts: make([]int64, len(cells)), column: from.surveyed.detached()}
	r.column.Type = t
	r.column.cells = make([]raw.Cell, len(cells))
	size := raw.Slack
	for _, cell := range cells {
		size += len(cell.Text) + len("\n")
	}
	text := make([]byte, 0, size)
	for i, cell := range cells {
		start := len(text)
		kind := raw.CellKind(cell.Form)
		if t.Kind == schema.Variant && kind == raw.Quoted && from.file.format == sniff.JSON {
			// A variant is parsed from JSON, in which this was a string.
			quoted, _ := json.Marshal(string(cell.Text))
			text = append(text, quoted...)
		} else {
			text = append(text, cell.Text...)
		}
		r.starts[i] = int64(start)
		r.column.cells[i] = raw.NewCell(kind, start, len(text))
		text = append(text, '\n')
	}
	file := &textFile{input: from.file.input, settings: from.file.settings, findings: findings{layout: from.file.layout}}
	r.chunk = &chunk{Chunk: raw.NewChunk(text, 0), file: file}
	return r
}

// detached returns a column with nothing of c but its path.
func (c *column) detached() *column {
	if c == nil {
		return nil
	}
	return &column{name: c.name, parent: c.parent.detached(), width: 1}
}

func (r *rereading) settleStyle(ctx context.Context) error {
	f := r.from.file
	style, doubt := f.layout.StyleAs(&r.from.surveyed.Column, r.column.Type, r.chunk.Chunk, r.column.cells)
	r.style = style
	if doubt == nil {
		return nil
	}
	doubt.Offset = r.offsetInFile(doubt.Offset)
	return f.locate(ctx, f.ambiguous(ctx, r.column, doubt))
}

func (r *rereading) parse() error {
	c := r.column
	c.prepare(&column{Column: sniff.Column{Style: r.style}}, r.chunk.file)
	if c.Type.Kind.IsNested() {
		cutter := jsonCutter{chunk: r.chunk}
		if err := cutter.cutEmbedded(c); err != nil {
			return err
		}
		if extra := c.firstUnprepared(); extra != nil {
			return r.chunk.Faultf(deltaerr.InvalidInputValue, r.startOf(extra), "column %s: the value has the field %s, which %s lacks", c.path(), extra.path(), c.Type)
		}
	}
	return c.builder.add(r.chunk)
}

// firstUnprepared returns a field below c that the cutter met and c's type lacks, or nil.
func (c *column) firstUnprepared() *column {
	var found *column
	c.walk(func(below *column) {
		if found == nil && below.builder == nil {
			found = below
		}
	})
	return found
}

// startOf returns where the first value of a column stands in the chunk.
func (r *rereading) startOf(c *column) int {
	i := slices.IndexFunc(c.cells, func(x raw.Cell) bool { return x.Kind() != raw.Absent })
	if i < 0 {
		return 0
	}
	return int(c.cells[i].Start)
}

// offsetInFile returns that of the cell which has an offset in the chunk.
func (r *rereading) offsetInFile(offset int64) int64 {
	i, isStart := slices.BinarySearch(r.starts, offset)
	if !isStart {
		i--
	}
	return r.cells[max(i, 0)].Offset
}

func (r *rereading) locate(ctx context.Context, err error) error {
	if fault, ok := errors.AsType[*raw.Fault](err); ok {
		if r.from.file.bad != nil {
			return fault.In("") // The row has its place, and finding the line would read the file.
		}
		fault.Offset = r.offsetInFile(fault.Offset)
	}
	return r.from.file.locate(ctx, err)
}
