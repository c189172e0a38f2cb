package batch

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// A Pick names one element of one of several arrays. Source -1 gives NULL.
type Pick struct {
	Source, Row int32
}

// InterleaveRows is like Interleave for batches.
func InterleaveRows(sources []arrow.RecordBatch, picks []Pick) arrow.RecordBatch {
	return mapColumns(sources[0], len(picks), func(i int, _ arrow.Array) arrow.Array {
		return Interleave(columnOf(sources, i), picks)
	})
}

func columnOf(batches []arrow.RecordBatch, i int) []arrow.Array {
	return each(batches, func(b arrow.RecordBatch) arrow.Array { return b.Column(i) })
}

func each[T, U any](in []T, f func(T) U) []U {
	out := make([]U, len(in))
	for i, v := range in {
		out[i] = f(v)
	}
	return out
}

// Interleave gathers elements from one or more arrays of the same type.
func Interleave(sources []arrow.Array, picks []Pick) arrow.Array {
	dt, n := sources[0].DataType(), len(picks)
	if n == 0 || !slices.ContainsFunc(sources, func(a arrow.Array) bool { return a.NullN() < a.Len() }) {
		return Nulls(dt, n)
	}
	var validity []byte
	if mayPickNull(sources, picks) {
		validity = interleaveBits(each(sources, Validity), picks)
	}
	switch dt.ID() {
	case arrow.BOOL:
		return FromBits(n, interleaveBits(each(sources, Bits), picks), validity)
	case arrow.STRING, arrow.BINARY:
		from := each(sources, offsetsOf)
		data := each(sources, func(a arrow.Array) []byte { _, data := Bytes(a); return data })
		offsets := interleaveOffsets(from, picks)
		out := newText(offsets[n])
		for to, p := range picks {
			if p.Source >= 0 {
				copyText(out[offsets[to]:], data[p.Source][from[p.Source][p.Row]:], offsets[to+1]-offsets[to])
			}
		}
		return FromBytes(dt, offsets, out[:offsets[n]], validity)
	case arrow.LIST, arrow.MAP:
		from := each(sources, offsetsOf)
		offsets := interleaveOffsets(from, picks)
		inner := make([]Pick, 0, offsets[n])
		for to, p := range picks {
			for j := range offsets[to+1] - offsets[to] {
				inner = append(inner, Pick{p.Source, from[p.Source][p.Row] + j})
			}
		}
		elements := each(sources, func(a arrow.Array) arrow.Array { return a.(array.ListLike).ListValues() })
		return FromList(dt, offsets, Interleave(elements, inner), validity)
	case arrow.STRUCT:
		return combineStructs(sources, n, validity, func(fields []arrow.Array) arrow.Array { return Interleave(fields, picks) })
	}
	switch widthOf(dt) {
	case 1:
		return interleaveValues[uint8](sources, picks, validity)
	case 2:
		return interleaveValues[uint16](sources, picks, validity)
	case 4:
		return interleaveValues[uint32](sources, picks, validity)
	case 8:
		return interleaveValues[uint64](sources, picks, validity)
	default:
		return interleaveValues[[2]uint64](sources, picks, validity)
	}
}

func combineStructs(sources []arrow.Array, n int, validity []byte, combine func([]arrow.Array) arrow.Array) arrow.Array {
	fields := Fields(sources[0])
	for i := range fields {
		fields[i] = combine(each(sources, func(a arrow.Array) arrow.Array { return a.(*array.Struct).Field(i) }))
	}
	return FromStruct(sources[0].DataType(), n, fields, validity)
}

func mayPickNull(sources []arrow.Array, picks []Pick) bool {
	for _, a := range sources {
		if a.NullN() > 0 {
			return true
		}
	}
	for _, p := range picks {
		if p.Source < 0 {
			return true
		}
	}
	return false
}

func interleaveValues[T any](sources []arrow.Array, picks []Pick, validity []byte) arrow.Array {
	from, out := each(sources, Values[T]), make([]T, len(picks))
	for to, p := range picks {
		if p.Source >= 0 {
			out[to] = from[p.Source][p.Row]
		}
	}
	return FromValues(sources[0].DataType(), out, validity)
}

func interleaveBits(bitmaps [][]byte, picks []Pick) []byte {
	out := NewBitmap(len(picks))
	for to, p := range picks {
		if p.Source >= 0 && (bitmaps[p.Source] == nil || bitutil.BitIsSet(bitmaps[p.Source], int(p.Row))) {
			bitutil.SetBit(out, to)
		}
	}
	return out
}

func interleaveOffsets(from [][]int32, picks []Pick) []int32 {
	offsets := make([]int32, len(picks)+1)
	var end int64
	for to, p := range picks {
		if p.Source >= 0 {
			end += int64(from[p.Source][p.Row+1] - from[p.Source][p.Row])
		}
		offsets[to+1] = int32(end)
	}
	CheckLength(end)
	return offsets
}
