package fileformat

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// A builder parses one column's cells into an array.
type builder interface {
	// add parses the column's current cells.
	add(c *chunk) error
	// reserve sets memory aside for so many times what has been added.
	reserve(m *batch.Arena, times float64)
	// finish returns the array and starts another.
	finish() arrow.Array
}

// prepare gives builders to c and the columns below it. surveyed is the
// same column from the survey, which knows its style; it is nil if the file has no such column.
func (c *column) prepare(surveyed *column, file *textFile) {
	c.Style = file.settings.given.Style
	if surveyed != nil {
		c.Style = surveyed.Style
		c.Allowance = surveyed.Allowance
		c.originKey = surveyed.originKey
		c.isDeclared = surveyed.Type.Kind != schema.Void
	} else if file.sampled {
		c.Allowance = sniff.AllowNothing(c.Type)
	}
	for i, f := range c.Type.Fields {
		if c.Type.Kind == schema.Struct {
			c.addField(f.Name).prepare(surveyed.field(f.Name), file)
		} else if surveyed != nil && i < len(surveyed.elements) {
			c.element(i).prepare(surveyed.elements[i], file)
		} else {
			c.element(i).prepare(nil, file)
		}
	}
	c.builder = newBuilder(c, file.settings)
	if surveyed == nil || c.Type.Kind != schema.Struct {
		return
	}
	for _, f := range surveyed.fields {
		if c.field(f.name) == nil {
			leftOut := c.addField(f.name)
			leftOut.ignored = true
			leftOut.Allowance = f.Allowance
		}
	}
}

func newBuilder(c *column, s *settings) builder {
	p := &notation.Parser{Type: c.Type, Style: c.Style, Zone: s.zone}
	c.parser = p
	base := validity{column: c}
	switch t := c.Type; t.Kind {
	case schema.Boolean:
		return &boolBuilder{fixedBuilder[bool]{validity: base, plain: notation.PlainBools, parse: p.Boolean}}
	case schema.Byte:
		return integerBuilder[int8](base, p, 8)
	case schema.Short:
		return integerBuilder[int16](base, p, 16)
	case schema.Integer:
		return integerBuilder[int32](base, p, 32)
	case schema.Long:
		return integerBuilder[int64](base, p, 64)
	case schema.Float:
		return &fixedBuilder[float32]{validity: base, parse: floatParser[float32](p, 32)}
	case schema.Double:
		return &fixedBuilder[float64]{validity: base, plain: unlessComma(p, notation.PlainDoubles), parse: floatParser[float64](p, 64)}
	case schema.Decimal:
		return &fixedBuilder[decimal128.Num]{validity: base, plain: unlessComma(p, notation.PlainDecimals(t.Precision, t.Scale)), parse: p.Decimal}
	case schema.Date:
		return &fixedBuilder[int32]{validity: base, plain: notation.PlainDates, parse: p.Date}
	case schema.Timestamp:
		return &fixedBuilder[int64]{validity: base, plain: notation.PlainTimestamps(s.zone), parse: p.Timestamp}
	case schema.TimestampNTZ:
		return &fixedBuilder[int64]{validity: base, plain: notation.PlainTimestamps(nil), parse: p.Timestamp}
	case schema.Binary:
		if filetext.Is(c.Type) {
			return &originBuilder{textBuilder{validity: base}}
		}
		return &binaryBuilder{textBuilder{validity: base}}
	case schema.Variant:
		return &variantBuilder{validity: base}
	case schema.Array, schema.Map:
		return &listBuilder{validity: base, offsets: []int32{0}}
	case schema.Struct:
		return &structBuilder{validity: base, fields: c.fields}
	default:
		return &textBuilder{validity: base}
	}
}

func integerBuilder[T int8 | int16 | int32 | int64](base validity, p *notation.Parser, bits int) builder {
	return &fixedBuilder[T]{validity: base, plain: notation.PlainIntegers[T], parse: func(s string, kind raw.CellKind) (T, error) {
		n, err := p.Integer(s, kind, bits)
		return T(n), err
	}}
}

func floatParser[T float32 | float64](p *notation.Parser, bits int) func(string, raw.CellKind) (T, error) {
	return func(s string, kind raw.CellKind) (T, error) {
		f, err := p.Float(s, kind, bits)
		return T(f), err
	}
}

// unlessComma returns no fast path for a column with decimal commas, where 1.234 is 1234.
func unlessComma[T any](p *notation.Parser, plain notation.PlainReader[T]) notation.PlainReader[T] {
	if p.Style.Mark == ',' {
		return nil
	}
	return plain
}

// validity is the part of every builder that tracks NULLs.
type validity struct {
	column *column
	nulls  []int32
}

// bitmap returns the validity of n elements, and starts anew.
func (v *validity) bitmap(n int) []byte {
	if len(v.nulls) == 0 {
		return nil
	}
	bitmap := batch.NewBitmap(n)
	bitutil.SetBitsTo(bitmap, 0, int64(n), true)
	for _, i := range v.nulls {
		bitutil.ClearBit(bitmap, int(i))
	}
	v.nulls = v.nulls[:0]
	return bitmap
}

// null marks element i as NULL if x stands for that, and else rejects x.
func (v *validity) null(c *chunk, i int, x raw.Cell, reason error) error {
	isKey := v.column.parent.Type.Kind == schema.Map && v.column.parent.elements[0] == v.column
	isBad := isKey || x.Kind() != raw.Absent && !c.file.settings.given.IsNull(raw.View(c.Bytes(x))) && !c.forgives(v.column, i)
	if isBad && !v.blames(c, i, x, reason) {
		return v.reject(c, x, reason)
	}
	if !isKey {
		v.nulls = append(v.nulls, int32(i))
	}
	return nil
}

func (v *validity) reject(c *chunk, x raw.Cell, reason error) *raw.Fault {
	text := string(c.Bytes(x))
	advice := deltaerr.Advice{deltaerr.Do("mend the value"), deltaerr.Do("load it into a column of another type")}
	if errors.Is(reason, notation.ErrNotValid) {
		advice = sniff.AdviseOnValue(text, v.column.Type.Kind)
	}
	return c.Faultf(deltaerr.InvalidInputValue, int(x.Start), "column %s: %q %v %s", v.column.path(), raw.Excerpt(text), reason, v.column.Type).
		Advise(advice...)
}

// reserved returns s with the capacity for so many times its length.
func reserved[T any](m *batch.Arena, s []T, times float64) []T {
	if n := int(float64(len(s)) * times); n > cap(s) {
		return append(batch.Reserve[T](m, n)[:0], s...)
	}
	return s
}

// A fixedBuilder builds values of fixed width.
type fixedBuilder[T any] struct {
	validity
	values []T
	// plain, if set, reads what it can, and parse the rest.
	plain notation.PlainReader[T]
	parse func(string, raw.CellKind) (T, error)
	// noted tells that a value in another form than the plain one has been noted.
	noted bool
}

// add lets the fast path read runs of cells, and parses each cell that ends a run.
func (b *fixedBuilder[T]) add(c *chunk) error {
	cells := b.column.cells
	first := len(b.values)
	b.values = slices.Grow(b.values, len(cells))[:first+len(cells)]
	values := b.values[first:]
	fast := b.plain != nil && !c.file.settings.given.Nulls.LikeValues && b.column.Allowance.AllowsPlain()
	for i := 0; i < len(cells); i++ {
		if fast {
			i += b.plain(c.Data, cells[i:], values[i:])
			if i == len(cells) {
				break
			}
		}
		value, err := b.parseCell(c, cells[i])
		if err == nil {
			values[i] = value
			continue
		}
		values[i] = *new(T) // Reserved memory holds other rows, and an export would carry them.
		if err := b.null(c, first+i, cells[i], err); err != nil {
			return err
		}
	}
	return nil
}

// parseCell is the general path. It fails for NULL too.
func (b *fixedBuilder[T]) parseCell(c *chunk, x raw.Cell) (value T, err error) {
	text := scalar.Trim(raw.View(c.Bytes(x)))
	if c.file.settings.given.IsNull(text) {
		return value, notation.ErrNotValid
	}
	if b.column.Allowance != nil {
		b.column.ObserveOne(c.file.layout, c.Chunk, x)
	}
	value, err = b.parse(text, x.Kind())
	if err == nil && !b.noted && !b.column.parser.IsPlainForm(text, x.Kind()) {
		b.noted = true
		b.column.noteReading(c, x, b.arrayOf(value))
	}
	return value, err
}

func (b *fixedBuilder[T]) arrayOf(value T) arrow.Array {
	if truth, ok := any(value).(bool); ok {
		bits := batch.NewBitmap(1)
		bitutil.SetBitTo(bits, 0, truth)
		return batch.FromBits(1, bits, nil)
	}
	return batch.FromValues(b.column.Type.Arrow(), []T{value}, nil)
}

func (b *fixedBuilder[T]) reserve(m *batch.Arena, times float64) {
	b.values = reserved(m, b.values, times)
}

func (b *fixedBuilder[T]) finish() arrow.Array {
	values := b.values
	b.values = nil
	return batch.FromValues(b.column.Type.Arrow(), values, b.bitmap(len(values)))
}

type boolBuilder struct{ fixedBuilder[bool] }

// reserve borrows nothing, as the values are kept for the next batch.
func (b *boolBuilder) reserve(_ *batch.Arena, times float64) { b.fixedBuilder.reserve(nil, times) }

func (b *boolBuilder) finish() arrow.Array {
	n := len(b.values)
	bits := batch.NewBitmap(n)
	for i, v := range b.values {
		// Unlike bitutil's, this has no branch to mispredict.
		var bit byte
		if v {
			bit = 1
		}
		bits[i>>3] |= bit << (i & 7)
	}
	b.values = b.values[:0]
	return batch.FromBits(n, bits, b.bitmap(n))
}
