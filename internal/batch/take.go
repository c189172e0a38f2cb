package batch

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/deltastore/deltastore/deltaerr"
)

// Selected returns the positions at which a boolean array is true.
func Selected(mask arrow.Array) []int32 {
	n := mask.Len()
	if n == 0 || mask.DataType().ID() == arrow.NULL {
		return []int32{}
	}
	bitmap := AndValidity(Bits(mask), Validity(mask))
	positions := make([]int32, bitutil.CountSetBits(bitmap, 0, n))
	next := 0
	for base := 0; next < len(positions); base += 64 {
		var bytes [8]byte
		copy(bytes[:], bitmap[base/8:])
		for word := binary.LittleEndian.Uint64(bytes[:]); word != 0 && next < len(positions); word &= word - 1 {
			positions[next] = int32(base + bits.TrailingZeros64(word))
			next++
		}
	}
	return positions
}

// TakeRows is like Take for a batch.
func TakeRows(b arrow.RecordBatch, indices []int32) arrow.RecordBatch {
	gaps := hasGaps(indices)
	return mapColumns(b, len(indices), func(_ int, a arrow.Array) arrow.Array { return take(a, indices, gaps) })
}

// Take returns the elements of a at the given indices, where -1 gives NULL.
func Take(a arrow.Array, indices []int32) arrow.Array { return take(a, indices, hasGaps(indices)) }

func hasGaps(indices []int32) bool {
	var signs int32
	for _, i := range indices {
		signs |= i
	}
	return signs < 0
}

func take(a arrow.Array, indices []int32, gaps bool) arrow.Array {
	dt, n := a.DataType(), len(indices)
	if n == 0 || a.NullN() == a.Len() {
		return Nulls(dt, n)
	}
	var validity []byte
	if gaps || a.NullN() > 0 {
		validity = takeBits(Validity(a), indices)
	}
	switch dt.ID() {
	case arrow.BOOL:
		return FromBits(n, takeBits(Bits(a), indices), validity)
	case arrow.STRING, arrow.BINARY:
		from, data := Bytes(a)
		offsets := takeOffsets(from, indices)
		out := newText(offsets[n])
		for to, i := range indices {
			if i >= 0 {
				copyText(out[offsets[to]:], data[from[i]:], from[i+1]-from[i])
			}
		}
		return FromBytes(dt, offsets, out[:offsets[n]], validity)
	case arrow.LIST, arrow.MAP:
		from, elements := List(a)
		offsets := takeOffsets(from, indices)
		inner := make([]int32, 0, offsets[n])
		for to, i := range indices {
			for j := range offsets[to+1] - offsets[to] {
				inner = append(inner, from[i]+j)
			}
		}
		return FromList(dt, offsets, take(elements, inner, false), validity)
	case arrow.STRUCT:
		fields := Fields(a)
		for i, field := range fields {
			fields[i] = take(field, indices, gaps)
		}
		return FromStruct(dt, n, fields, validity)
	}
	switch widthOf(dt) {
	case 1:
		return takeValues[uint8](a, indices, validity)
	case 2:
		return takeValues[uint16](a, indices, validity)
	case 4:
		return takeValues[uint32](a, indices, validity)
	case 8:
		return takeValues[uint64](a, indices, validity)
	default:
		return takeValues[[2]uint64](a, indices, validity)
	}
}

func takeValues[T any](a arrow.Array, indices []int32, validity []byte) arrow.Array {
	from, out := Values[T](a), make([]T, len(indices))
	for to, i := range indices {
		out[to] = from[max(i, 0)]
	}
	return FromValues(a.DataType(), out, validity)
}

// takeBits treats a nil bitmap as all set, and -1 as cleared.
func takeBits(bitmap []byte, indices []int32) []byte {
	out := NewBitmap(len(indices))
	for to, i := range indices {
		switch {
		case i < 0:
		case bitmap == nil:
			out[to>>3] |= 1 << (to & 7)
		default:
			out[to>>3] |= (bitmap[i>>3] >> (i & 7) & 1) << (to & 7)
		}
	}
	return out
}

func takeOffsets(from, indices []int32) []int32 {
	offsets := make([]int32, len(indices)+1)
	var end int64
	for to, i := range indices {
		if i >= 0 {
			end += int64(from[i+1] - from[i])
		}
		offsets[to+1] = int32(end)
	}
	CheckLength(end)
	return offsets
}

// shortText is the length up to which one fixed-size move beats a call to copy.
const shortText = 32

// newText leaves room for copyText to overshoot.
func newText(size int32) []byte { return make([]byte, int(size)+shortText) }

// copyText copies n bytes, and may clobber those after them in to.
func copyText(to, from []byte, n int32) {
	if n <= shortText && len(from) >= shortText {
		word := [shortText]byte(from)
		*(*[shortText]byte)(to) = word
	} else {
		copy(to, from[:n])
	}
}

// overflow carries an array that is too large out of kernels that return no error.
type overflow struct{ error }

// CheckLength unwinds to the nearest [Recover] if n bytes or list elements
// cannot be reached by an array's 32-bit offsets.
func CheckLength(n int64) {
	if n > math.MaxInt32 {
		panic(overflow{deltaerr.LimitExceeded.Errorf("one column of one batch of rows would pass 2 GiB; its values are too large")})
	}
}

// Recover turns a failed [CheckLength] into *err. Operations and
// goroutines that rearrange batches defer it.
func Recover(err *error) {
	switch r := recover().(type) {
	case nil:
	case overflow:
		*err = r.error
	default:
		panic(r)
	}
}
