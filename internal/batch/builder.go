package batch

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/schema"
)

// A Builder makes arrays of one type, a value at a time. Unlike Arrow's
// builders it can take values back, so a record that proves bad halfway leaves no trace.
// The caller must use the methods that suit the type.
type Builder struct {
	// Children are as the type's [schema.Type.Fields]. Add to them, and then call End.
	Children []*Builder

	typ schema.Type
	n   int
	// width is the bytes that a value has in data, or 0 if that varies or it has none.
	// A boolean takes a byte until the array is made.
	width   int
	data    []byte
	offsets []int32
	nulls   []int32
}

// leastBuffer is large enough for Go to align it as a word.
const leastBuffer = 64

// NewBuilder returns an empty builder.
func NewBuilder(t schema.Type) *Builder {
	b := &Builder{typ: t, data: make([]byte, 0, leastBuffer)}
	for _, f := range t.Fields {
		b.Children = append(b.Children, NewBuilder(f.Type))
	}
	switch t.Kind {
	case schema.String, schema.Binary, schema.Array, schema.Map:
		b.offsets = []int32{0}
	case schema.Variant:
		b.Children = []*Builder{NewBuilder(schema.Of(schema.Binary)), NewBuilder(schema.Of(schema.Binary))}
	case schema.Struct, schema.Void:
	default:
		b.width = max(widthOf(t.Arrow()), 1)
	}
	return b
}

// Type returns the type of the values.
func (b *Builder) Type() schema.Type { return b.typ }

// Len counts the values.
func (b *Builder) Len() int { return b.n }

// Null adds a NULL.
func (b *Builder) Null() {
	b.nulls = append(b.nulls, int32(b.n))
	b.n++
	switch {
	case b.offsets != nil:
		b.offsets = append(b.offsets, b.offsets[len(b.offsets)-1])
	case b.width > 0:
		var zeros [16]byte
		b.data = append(b.data, zeros[:b.width]...)
	case b.typ.Kind == schema.Variant:
		b.Children[0].Bytes(nil)
		b.Children[1].Bytes(nil)
	default:
		for _, field := range b.Children {
			field.Null()
		}
	}
}

// Bool adds a boolean.
func (b *Builder) Bool(v bool) {
	var bit byte
	if v {
		bit = 1
	}
	b.data = append(b.data, bit)
	b.n++
}

// Int adds an integer, a date or a timestamp, or the bits of a float or double. It must fit.
func (b *Builder) Int(v int64) {
	switch b.width {
	case 8:
		b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v))
	case 4:
		b.data = binary.NativeEndian.AppendUint32(b.data, uint32(v))
	case 2:
		b.data = binary.NativeEndian.AppendUint16(b.data, uint16(v))
	default:
		b.data = append(b.data, byte(v))
	}
	b.n++
}

// Decimal adds an unscaled decimal.
func (b *Builder) Decimal(v decimal128.Num) {
	b.data = binary.NativeEndian.AppendUint64(b.data, v.LowBits())
	b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v.HighBits()))
	b.n++
}

// Bytes adds a copy of a string or a binary value.
func (b *Builder) Bytes(v []byte) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
	b.n++
}

// Variant adds a copy of a variant.
func (b *Builder) Variant(metadata, value []byte) {
	b.Children[0].Bytes(metadata)
	b.Children[1].Bytes(value)
	b.End()
}

// Buffer returns what to append a string or a binary value to, for [Builder.Appended].
func (b *Builder) Buffer() []byte { return b.data }

// Appended adds the value that was appended to [Builder.Buffer].
func (b *Builder) Appended(buffer []byte) {
	b.data = buffer
	b.Bytes(nil)
}

// End adds the array, map or struct that was added to the children.
func (b *Builder) End() {
	if b.offsets != nil {
		b.offsets = append(b.offsets, int32(b.Children[0].n))
	}
	b.n++
}

// Truncate keeps the first n values, and drops any part of a later one.
func (b *Builder) Truncate(n int) {
	b.n = n
	kept, _ := slices.BinarySearch(b.nulls, int32(n))
	b.nulls = b.nulls[:kept]
	end := n
	if b.offsets != nil {
		b.offsets = b.offsets[:n+1]
		end = int(b.offsets[n])
	}
	for _, child := range b.Children {
		child.Truncate(end)
	}
	if b.width > 0 {
		end *= b.width
	}
	b.data = b.data[:min(end, len(b.data))]
}

// Size returns about the bytes that the values take.
func (b *Builder) Size() int64 {
	size := int64(len(b.data) + 4*len(b.offsets) + 4*len(b.nulls))
	for _, child := range b.Children {
		size += child.Size()
	}
	return size
}

// Finish returns the values, and starts again with room for as many.
func (b *Builder) Finish() (_ arrow.Array, err error) {
	defer Recover(&err)
	return b.finish(), nil
}

func (b *Builder) finish() arrow.Array {
	if b.offsets != nil {
		CheckLength(int64(len(b.data)))
	}
	CheckLength(int64(b.n))
	a := b.array()
	b.n = 0
	b.nulls = b.nulls[:0]
	// The margin saves a copy of everything where the next batch is a little larger.
	b.data = make([]byte, 0, min(len(b.data)+len(b.data)/16, MaxBytes)+leastBuffer)
	if b.offsets != nil {
		b.offsets = make([]int32, 1, len(b.offsets))
	}
	return a
}

func (b *Builder) array() arrow.Array {
	dt, validity := b.typ.Arrow(), b.validity()
	var children []arrow.Array
	for _, child := range b.Children {
		children = append(children, child.finish())
	}
	switch b.typ.Kind {
	case schema.Void:
		return Nulls(dt, b.n)
	case schema.Boolean:
		bits := NewBitmap(b.n)
		for i, bit := range b.data {
			bits[i/8] |= bit << (i % 8)
		}
		return FromBits(b.n, bits, validity)
	case schema.String, schema.Binary:
		return FromBytes(dt, b.offsets, b.data, validity)
	case schema.Array:
		return FromList(dt, b.offsets, children[0], validity)
	case schema.Map:
		entries := FromStruct(dt.(arrow.ListLikeType).Elem(), children[0].Len(), children, nil)
		return FromList(dt, b.offsets, entries, validity)
	case schema.Struct, schema.Variant:
		return FromStruct(dt, b.n, children, validity)
	}
	return fromRaw(dt, b.n, b.data, validity)
}

func (b *Builder) validity() []byte {
	if len(b.nulls) == 0 {
		return nil
	}
	bitmap := NewBitmap(b.n)
	bitutil.SetBitsTo(bitmap, 0, int64(b.n), true)
	for _, i := range b.nulls {
		bitutil.ClearBit(bitmap, int(i))
	}
	return bitmap
}
