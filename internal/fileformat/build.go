package fileformat

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/internal/variant"
	"github.com/deltastore/deltastore/schema"
)

// A builder parses one column's cells into an array.
type builder interface {
	// add parses the column's current cells.
	add(c *chunk) error
	// reserve makes room for so many times what has been added.
	reserve(times float64)
	// finish returns the array and starts another.
	finish() arrow.Array
}

// prepare gives builders to c and the columns below it. Its twin from the
// survey, which knows its style, is nil if the file has no such column.
func (c *column) prepare(surveyed *column, s *settings) {
	if c.style = s.style; surveyed != nil {
		c.style = surveyed.style
	}
	for i, f := range c.typ.Fields {
		if c.typ.Kind == schema.Struct {
			c.addField(f.Name).prepare(surveyed.field(f.Name), s)
		} else if surveyed != nil && i < len(surveyed.elements) {
			c.element(i).prepare(surveyed.elements[i], s)
		} else {
			c.element(i).prepare(nil, s)
		}
	}
	c.builder = newBuilder(c, s)
}

func newBuilder(c *column, s *settings) builder {
	p := &parser{typ: c.typ, style: c.style, zone: s.zone}
	base := validity{column: c}
	switch c.typ.Kind {
	case schema.Boolean:
		return &boolBuilder{fixedBuilder[bool]{validity: base, parse: p.boolean}}
	case schema.Byte:
		return integerBuilder[int8](base, p, 8)
	case schema.Short:
		return integerBuilder[int16](base, p, 16)
	case schema.Integer:
		return integerBuilder[int32](base, p, 32)
	case schema.Long:
		return integerBuilder[int64](base, p, 64)
	case schema.Float:
		return &fixedBuilder[float32]{validity: base, parse: func(s string, kind cellKind) (float32, error) {
			f, err := p.float(s, kind, 32)
			return float32(f), err
		}}
	case schema.Double:
		return doubleBuilder(base, p)
	case schema.Decimal:
		return decimalBuilder(base, p)
	case schema.Date:
		return &fixedBuilder[int32]{validity: base, parse: p.date, fast: func(b []byte) (int32, bool) {
			year, month, day, ok := isoDate(b)
			return scalar.Days(year, month, day), ok
		}}
	case schema.Timestamp, schema.TimestampNTZ:
		return &fixedBuilder[int64]{validity: base, parse: p.timestamp}
	case schema.Variant:
		return &variantBuilder{validity: base}
	case schema.Array, schema.Map:
		return &listBuilder{validity: base, offsets: []int32{0}}
	case schema.Struct:
		return &structBuilder{validity: base}
	default:
		return &textBuilder{validity: base}
	}
}

func integerBuilder[T int8 | int16 | int32 | int64](base validity, p *parser, bits int) builder {
	return &fixedBuilder[T]{
		validity: base,
		fast: func(b []byte) (T, bool) {
			n, scale, ok := shortNumber(b)
			return T(n), ok && scale == 0 && uint64(T(n)) == n
		},
		parse: func(s string, kind cellKind) (T, error) {
			n, err := p.integer(s, kind, bits)
			return T(n), err
		},
	}
}

func doubleBuilder(base validity, p *parser) builder {
	byPoint := p.style.mark != ','
	return &fixedBuilder[float64]{
		validity: base,
		fast: func(b []byte) (float64, bool) {
			n, scale, ok := shortNumber(b)
			return float64(int64(n)) / float64(int64(powersOfTen[scale&7])), ok && byPoint
		},
		parse: func(s string, kind cellKind) (float64, error) { return p.float(s, kind, 64) },
	}
}

func decimalBuilder(base validity, p *parser) builder {
	b := &fixedBuilder[decimal128.Num]{validity: base, parse: p.decimal}
	// Eight digits times 10^10 fit in 64 bits.
	if t := p.typ; p.style.mark != ',' && t.Scale <= 10 {
		limit := powersOfTen[min(t.Precision, 18)]
		b.fast = func(b []byte) (decimal128.Num, bool) {
			n, scale, ok := shortNumber(b)
			n *= powersOfTen[max(t.Scale-scale, 0)]
			return decimal128.FromU64(n), ok && scale <= t.Scale && n < limit
		}
	}
	return b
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
func (v *validity) null(c *chunk, i int, x cell, reason error) error {
	isKey := v.column.parent.typ.Kind == schema.Map && v.column.parent.elements[0] == v.column
	if isKey || x.kind() != absent && !c.file.settings.isNull(view(c.bytes(x))) {
		return v.reject(c, x, reason)
	}
	v.nulls = append(v.nulls, int32(i))
	return nil
}

func (v *validity) reject(c *chunk, x cell, reason error) error {
	hint := "mend the value, or pass --null with it if it means NULL"
	switch k := v.column.typ.Kind; {
	case !errors.Is(reason, errNotValid):
		hint = "mend the value, or load it into a column of another type"
	case k.IsTemporal() && kindOf(view(c.bytes(x))) == isNumber:
		hint = "if it counts days, as spreadsheets do, pass --date-format serial"
	case k.IsTemporal():
		hint = "mend the value, or pass --date-format, or --null if it means NULL"
	case k == schema.Binary:
		hint = "binary values are written in base64"
	case k >= schema.Variant:
		hint = "such values are written in JSON"
	}
	return c.faultf(deltaerr.InvalidInputValue, int(x.start), "column %s: %q %v %s; %s", v.column.path(), excerpt(string(c.bytes(x))), reason, v.column.typ, hint)
}

func reserved[T any](s []T, times float64) []T { return slices.Grow(s, int(float64(len(s))*(times-1))) }

// A fixedBuilder builds values of fixed width.
type fixedBuilder[T any] struct {
	validity
	values []T
	// fast, if set, parses the plainest forms; parse does all.
	fast  func([]byte) (T, bool)
	parse func(string, cellKind) (T, error)
}

func (b *fixedBuilder[T]) add(c *chunk) error {
	cells, first := b.column.cells, len(b.values)
	b.values = slices.Grow(b.values, len(cells))[:first+len(cells)]
	values, fast, nulls := b.values[first:], b.fast, c.file.settings.Nulls
	if len(nulls) > 0 {
		fast = nil
	}
	for i, x := range cells {
		if fast != nil {
			var ok bool
			if values[i], ok = fast(c.bytes(x)); ok {
				continue
			}
		}
		err := errNotValid
		if text := scalar.Trim(view(c.bytes(x))); text != "" && !slices.Contains(nulls, text) {
			values[i], err = b.parse(text, x.kind())
		}
		if err != nil {
			if err := b.null(c, first+i, x, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *fixedBuilder[T]) reserve(times float64) { b.values = reserved(b.values, times) }

func (b *fixedBuilder[T]) finish() arrow.Array {
	values := b.values
	b.values = nil
	return batch.FromValues(b.column.typ.Arrow(), values, b.bitmap(len(values)))
}

type boolBuilder struct{ fixedBuilder[bool] }

func (b *boolBuilder) finish() arrow.Array {
	n := len(b.values)
	bits := batch.NewBitmap(n)
	for i, v := range b.values {
		bitutil.SetBitTo(bits, i, v)
	}
	b.values = b.values[:0]
	return batch.FromBits(n, bits, b.bitmap(n))
}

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
func isNullText(c *chunk, x cell) bool {
	text, f := view(c.bytes(x)), c.file
	switch kind := x.kind(); {
	case kind == absent:
		return true
	case kind == bare || f.emptyIsNull:
		return text == "" || text == nullRow || slices.Contains(f.settings.Nulls, text)
	default:
		return f.format == JSON && slices.Contains(f.settings.Nulls, text)
	}
}

// A textBuilder builds strings, or binary values from base64.
type textBuilder struct {
	validity
	byteStrings
}

func (b *textBuilder) add(c *chunk) (err error) {
	first, binary := b.begin(), b.column.typ.Kind == schema.Binary
	moreNulls := len(c.file.settings.Nulls) > 0
	var decoded []byte
	for i, x := range b.column.cells {
		text := c.bytes(x)
		if (len(text) == 0 || text[0] == nullRow[0] || moreNulls) && isNullText(c, x) {
			b.nulls, text = append(b.nulls, int32(first+i)), nil
		} else if binary {
			if decoded, err = base64.StdEncoding.AppendDecode(decoded[:0], text); err != nil {
				return b.reject(c, x, errNotValid)
			}
			text = decoded
		}
		b.append(text)
	}
	return nil
}

func (b *textBuilder) reserve(times float64) {
	b.offsets, b.data = reserved(b.offsets, times), reserved(b.data, times)
}

func (b *textBuilder) finish() arrow.Array { return b.take(b.column.typ.Arrow(), b.bitmap(b.begin())) }

type variantBuilder struct {
	validity
	metadata, values byteStrings
}

func (b *variantBuilder) add(c *chunk) (err error) {
	first := b.metadata.begin()
	b.values.begin()
	for i, x := range b.column.cells {
		var metadata, value []byte
		if isNullText(c, x) {
			b.nulls = append(b.nulls, int32(first+i))
		} else if metadata, value, err = variant.FromJSON(c.bytes(x)); err != nil {
			return b.reject(c, x, errNotValid)
		}
		b.metadata.append(metadata)
		b.values.append(value)
	}
	return nil
}

func (b *variantBuilder) reserve(float64) {}

func (b *variantBuilder) finish() arrow.Array {
	n, binary := b.metadata.begin(), arrow.BinaryTypes.Binary
	return batch.FromStruct(b.column.typ.Arrow(), n, []arrow.Array{b.metadata.take(binary, nil), b.values.take(binary, nil)}, b.bitmap(n))
}

type structBuilder struct {
	validity
	n int
}

func (b *structBuilder) add(c *chunk) error {
	for _, x := range b.column.cells {
		if x.kind() != object {
			if err := b.null(c, b.n, x, errNotValid); err != nil {
				return err
			}
		}
		b.n++
	}
	for _, f := range b.column.fields {
		f.pad(len(b.column.cells))
	}
	return addAll(c, b.column.fields)
}

func (b *structBuilder) reserve(float64) {}

func (b *structBuilder) finish() arrow.Array {
	n := b.n
	b.n = 0
	return batch.FromStruct(b.column.typ.Arrow(), n, finishAll(b.column.fields), b.bitmap(n))
}

// A listBuilder builds arrays or maps.
type listBuilder struct {
	validity
	offsets []int32
}

func (b *listBuilder) add(c *chunk) error {
	want := list
	if b.column.typ.Kind == schema.Map {
		want = object
	}
	for _, x := range b.column.cells {
		i := len(b.offsets) - 1
		end := b.offsets[i]
		if x.kind() == want {
			end += int32(x.size())
		} else if err := b.null(c, i, x, errNotValid); err != nil {
			return err
		}
		b.offsets = append(b.offsets, end)
	}
	return addAll(c, b.column.elements)
}

func (b *listBuilder) reserve(times float64) { b.offsets = reserved(b.offsets, times) }

func (b *listBuilder) finish() arrow.Array {
	dt, offsets, children := b.column.typ.Arrow(), b.offsets, finishAll(b.column.elements)
	b.offsets = []int32{0}
	elements := children[0]
	if m, ok := dt.(*arrow.MapType); ok {
		elements = batch.FromStruct(m.Elem(), elements.Len(), children, nil)
	}
	return batch.FromList(dt, offsets, elements, b.bitmap(len(offsets)-1))
}

func addAll(c *chunk, columns []*column) error {
	for _, column := range columns {
		if err := column.builder.add(c); err != nil {
			return err
		}
	}
	return nil
}

func finishAll(columns []*column) []arrow.Array {
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		arrays[i] = column.builder.finish()
	}
	return arrays
}
