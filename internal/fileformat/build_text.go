package fileformat

import (
	"encoding/base64"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/variant"
)

// byteStrings are the buffers of a string or binary array.
type byteStrings struct {
	offsets []int32
	data    []byte
}

// begin makes sure of the first offset, and returns the number of elements.
func (s *byteStrings) begin() int {
	if s.offsets == nil {
		s.offsets = []int32{0}
	}
	return len(s.offsets) - 1
}

func (s *byteStrings) append(b []byte) {
	s.data = append(s.data, b...)
	s.offsets = append(s.offsets, int32(len(s.data)))
}

func (s *byteStrings) take(dt arrow.DataType, validity []byte) arrow.Array {
	s.begin()
	defer func() { *s = byteStrings{} }()
	return batch.FromBytes(dt, s.offsets, s.data, validity)
}

// isNullText reports whether x is NULL in a column where NA may be a value.
func isNullText(c *chunk, x raw.Cell) bool {
	f := c.file
	text := raw.View(c.Bytes(x))
	switch kind := x.Kind(); {
	case kind == raw.Absent:
		return true
	case kind == raw.Bare || f.layout.EmptyIsNull:
		return text == "" || text == raw.NullRow || slices.Contains(f.settings.Nulls, text)
	default:
		return f.format == sniff.JSON && slices.Contains(f.settings.Nulls, text)
	}
}

type textBuilder struct {
	validity
	byteStrings
}

func (b *textBuilder) add(c *chunk) error {
	cells := b.column.cells
	if b.column.Allowance != nil {
		b.column.Observe(c.file.layout, c.Chunk, cells)
	}
	total := raw.Slack
	for _, x := range cells {
		total += int(x.Size())
	}
	first := b.begin()
	b.offsets = slices.Grow(b.offsets, len(cells))[:first+1+len(cells)]
	b.data = slices.Grow(b.data, total)

	offsets := b.offsets[first+1:]
	from, to := c.Data, b.data[:cap(b.data)]
	end := len(b.data)
	moreNulls := len(c.file.settings.Nulls) > 0
	for i, x := range cells {
		start, size := int(x.Start), int(x.Size())
		switch {
		case (size == 0 || from[start] == raw.NullRow[0] || moreNulls) && isNullText(c, x):
			b.nulls = append(b.nulls, int32(first+i))
			size = 0
		case size <= 32:
			// A move of a fixed size needs no call. Both buffers have slack, and the
			// next value overwrites what was too much.
			words := [32]byte(from[start : start+32])
			*(*[32]byte)(to[end:]) = words
		default:
			copy(to[end:], from[start:start+size])
		}
		end += size
		offsets[i] = int32(end)
	}
	b.data = to[:end]
	return nil
}

func (b *textBuilder) reserve(m *batch.Arena, times float64) {
	b.offsets, b.data = reserved(m, b.offsets, times), reserved(m, b.data, times)
}

func (b *textBuilder) finish() arrow.Array { return b.take(b.column.Type.Arrow(), b.bitmap(b.begin())) }

// A binaryBuilder reads base64.
type binaryBuilder struct{ textBuilder }

func (b *binaryBuilder) add(c *chunk) error {
	first := b.begin()
	for i, x := range b.column.cells {
		if isNullText(c, x) {
			b.nulls = append(b.nulls, int32(first+i))
		} else {
			data, err := base64.StdEncoding.AppendDecode(b.data, c.Bytes(x))
			switch {
			case err == nil:
				b.data = data
			case c.forgives(b.column, first+i), b.blames(c, first+i, x, notation.ErrNotValid):
				b.nulls = append(b.nulls, int32(first+i))
			default:
				return b.reject(c, x, notation.ErrNotValid)
			}
		}
		b.offsets = append(b.offsets, int32(len(b.data)))
	}
	return nil
}

type variantBuilder struct {
	validity
	metadata, values byteStrings
}

func (b *variantBuilder) add(c *chunk) error {
	first := b.metadata.begin()
	b.values.begin()
	for i, x := range b.column.cells {
		if isNullText(c, x) {
			b.nulls = append(b.nulls, int32(first+i))
			b.metadata.append(nil)
			b.values.append(nil)
			continue
		}
		metadata, value, err := variant.FromJSON(c.Bytes(x))
		if err != nil {
			if !c.forgives(b.column, first+i) && !b.blames(c, first+i, x, notation.ErrNotValid) {
				return b.reject(c, x, notation.ErrNotValid)
			}
			b.nulls = append(b.nulls, int32(first+i))
		}
		b.metadata.append(metadata)
		b.values.append(value)
	}
	return nil
}

func (b *variantBuilder) reserve(*batch.Arena, float64) {}

func (b *variantBuilder) finish() arrow.Array {
	n := b.metadata.begin()
	metadata := b.metadata.take(arrow.BinaryTypes.Binary, nil)
	values := b.values.take(arrow.BinaryTypes.Binary, nil)
	return batch.FromStruct(b.column.Type.Arrow(), n, []arrow.Array{metadata, values}, b.bitmap(n))
}
