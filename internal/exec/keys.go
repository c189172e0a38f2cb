// Package exec holds the operators that keep rows: hash tables, spools, sort,
// join and aggregation. Each takes what it holds from the shared memory budget
// and moves to temporary files when the budget refuses.
//
// Keys are equal and ordered as in Spark: NaN equals NaN and is greatest, -0.0
// equals 0.0, and strings compare by their bytes.
package exec

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/zeebo/xxh3"

	"github.com/deltastore/deltastore/internal/batch"
)

const signBit = 1 << 63

// wordWidth returns the size of a value that fits a word, or 0.
func wordWidth(t arrow.DataType) int {
	if fixed, ok := t.(arrow.FixedWidthDataType); ok && fixed.BitWidth() <= 64 {
		return (fixed.BitWidth() + 7) / 8
	}
	return 0
}

// words returns a word for each value of a, whose type has a wordWidth. Words
// are ordered as the values are, and only their top wordWidth bytes are used.
func words(a arrow.Array, into []uint64) []uint64 {
	into = resize(into, a.Len())
	switch a.DataType().ID() {
	case arrow.BOOL:
		flags := a.(*array.Boolean)
		for i := range into {
			into[i] = 0
			if flags.Value(i) {
				into[i] = signBit
			}
		}
	case arrow.INT8:
		integerWords(into, batch.Values[int8](a), 56)
	case arrow.INT16:
		integerWords(into, batch.Values[int16](a), 48)
	case arrow.INT32, arrow.DATE32:
		integerWords(into, batch.Values[int32](a), 32)
	case arrow.FLOAT32:
		for i, v := range batch.Values[float32](a) {
			into[i] = floatWord(float64(v), uint64(math.Float32bits(v))<<32)
		}
	case arrow.FLOAT64:
		for i, v := range batch.Values[float64](a) {
			into[i] = floatWord(v, math.Float64bits(v))
		}
	default:
		integerWords(into, batch.Values[int64](a), 0)
	}
	return into
}

// integerWords flips the sign bit, which turns signed order into unsigned.
func integerWords[T int8 | int16 | int32 | int64](into []uint64, values []T, shift uint) {
	for i, v := range values {
		into[i] = uint64(v)<<(shift&63) ^ signBit
	}
}

// floatWord orders a float by its bits, which rise with its size: so those of a
// negative one are inverted. Both zeros get one word, and every NaN the greatest.
func floatWord(v float64, raw uint64) uint64 {
	switch {
	case v > 0:
		return raw | signBit
	case v < 0:
		return ^raw
	case v == 0:
		return signBit
	}
	return math.MaxUint64
}

// rowKeys holds one byte string per row.
type rowKeys struct {
	offsets []int
	data    []byte
}

func (k *rowKeys) at(i int) []byte { return k.data[k.offsets[i]:k.offsets[i+1]] }

func (k *rowKeys) size() int64 { return int64(cap(k.data) + 8*cap(k.offsets)) }

// strings returns the keys as parts of one string.
func (k *rowKeys) strings() []string {
	all := string(k.data)
	keys := make([]string, len(k.offsets)-1)
	for i := range keys {
		keys[i] = all[k.offsets[i]:k.offsets[i+1]]
	}
	return keys
}

// encode replaces k by the keys of the rows of columns. The keys compare, as
// bytes, the way the rows do, and none is a prefix of another. A nil order is
// ascending with NULLs first.
func (k *rowKeys) encode(columns []arrow.Array, order []SortKey) {
	if !slices.ContainsFunc(columns, func(a arrow.Array) bool { return a.NullN() > 0 || wordWidth(a.DataType()) == 0 }) {
		k.encodeWords(columns, order)
		return
	}
	encoders := make([]encoder, len(columns))
	for c, a := range columns {
		if order == nil {
			encoders[c] = newEncoder(a)
		} else {
			encoders[c] = orderedEncoder(a, order[c])
		}
	}
	n := columns[0].Len()
	offsets := resize(k.offsets, n+1)
	data := slices.Grow(k.data[:0], likelySize(columns))
	offsets[0] = 0
	for i := range n {
		for _, encode := range encoders {
			data = encode(data, i)
		}
		offsets[i+1] = len(data)
	}
	k.offsets, k.data = offsets, data
}

// likelySize is about that of the keys of some columns. Growing to that of long strings by
// appending would make garbage of five times as much.
func likelySize(columns []arrow.Array) int {
	size := 0
	for _, a := range columns {
		size += a.Len() * max(4, 1+wordWidth(a.DataType()))
		if arrow.IsBinaryLike(a.DataType().ID()) && a.Len() > 0 {
			offsets, _ := batch.Bytes(a)
			size += int(offsets[a.Len()] - offsets[0])
		}
	}
	return size
}

// encodeWords is encode for columns of words without NULLs. Their keys have one
// size, and so can be made a column at a time.
func (k *rowKeys) encodeWords(columns []arrow.Array, order []SortKey) {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	n := columns[0].Len()
	size := 0
	for _, a := range columns {
		size += 1 + wordWidth(a.DataType())
	}
	offsets := resize(k.offsets, n+1)
	data := resize(k.data, n*size)
	for i := range offsets {
		offsets[i] = i * size
	}
	start := 0
	for c, a := range columns {
		var flip uint64
		if order != nil && order[c].Descending {
			flip = math.MaxUint64
		}
		s.words = words(a, s.words)
		width := wordWidth(a.DataType())
		for i, word := range s.words {
			key := data[start+i*size:]
			key[0] = notNull
			word ^= flip
			switch width {
			case 8:
				binary.BigEndian.PutUint64(key[1:], word)
			case 4:
				binary.BigEndian.PutUint32(key[1:], uint32(word>>32))
			case 2:
				binary.BigEndian.PutUint16(key[1:], uint16(word>>48))
			default:
				key[1] = byte(word >> 56)
			}
		}
		start += 1 + width
	}
	k.offsets, k.data = offsets, data
}

// A SortKey is one column of an ordering.
type SortKey struct {
	Column     int
	Descending bool
	NullsLast  bool
}

// An encoder appends the key of element i of its array.
type encoder func(dst []byte, i int) []byte

// Every element's key starts with one of these.
const (
	nullFirst = iota
	notNull
	nullLast
)

func orderedEncoder(a arrow.Array, key SortKey) encoder {
	encode := newEncoder(a)
	if !key.Descending && !key.NullsLast {
		return encode
	}
	return func(dst []byte, i int) []byte {
		start := len(dst)
		dst = encode(dst, i)
		if key.NullsLast && dst[start] == nullFirst {
			dst[start] = nullLast
		}
		if key.Descending {
			for j := start + 1; j < len(dst); j++ {
				dst[j] = ^dst[j]
			}
		}
		return dst
	}
}

func newEncoder(a arrow.Array) encoder {
	if a.DataType().ID() == arrow.NULL {
		return func(dst []byte, _ int) []byte { return append(dst, nullFirst) }
	}
	encode := valueEncoder(a)
	valid := batch.Validity(a)
	if valid == nil {
		return encode
	}
	return func(dst []byte, i int) []byte {
		if !bitutil.BitIsSet(valid, i) {
			return append(dst, nullFirst)
		}
		return encode(dst, i)
	}
}

func valueEncoder(a arrow.Array) encoder {
	switch a := a.(type) {
	case *array.String, *array.Binary:
		return bytesEncoder(a)
	case *array.Decimal128:
		values := a.Values()
		return func(dst []byte, i int) []byte {
			dst = binary.BigEndian.AppendUint64(append(dst, notNull), uint64(values[i].HighBits())^signBit)
			return binary.BigEndian.AppendUint64(dst, values[i].LowBits())
		}
	case *array.Struct:
		fields := make([]encoder, a.NumField())
		for f := range fields {
			fields[f] = newEncoder(a.Field(f))
		}
		return func(dst []byte, i int) []byte {
			dst = append(dst, notNull)
			for _, encode := range fields {
				dst = encode(dst, i)
			}
			return dst
		}
	case array.ListLike:
		// A 1 comes before each element and a 0 at the end, so a prefix sorts first.
		element := newEncoder(a.ListValues())
		return func(dst []byte, i int) []byte {
			dst = append(dst, notNull)
			for j, end := a.ValueOffsets(i); j < end; j++ {
				dst = element(append(dst, 1), int(j))
			}
			return append(dst, 0)
		}
	}
	values := words(a, nil)
	unused := 8 - wordWidth(a.DataType())
	return func(dst []byte, i int) []byte {
		dst = binary.BigEndian.AppendUint64(append(dst, notNull), values[i])
		return dst[:len(dst)-unused]
	}
}

// bytesEncoder ends a string with 0 0, and so writes a 0 inside it as 0 255.
func bytesEncoder(a arrow.Array) encoder {
	offsets, data := batch.Bytes(a)
	plain := a.Len() == 0 || bytes.IndexByte(data[offsets[0]:offsets[a.Len()]], 0) < 0
	return func(dst []byte, i int) []byte {
		value := data[offsets[i]:offsets[i+1]]
		dst = append(dst, notNull)
		if plain {
			return append(append(dst, value...), 0, 0)
		}
		for _, c := range value {
			dst = append(dst, c)
			if c == 0 {
				dst = append(dst, 255)
			}
		}
		return append(dst, 0, 0)
	}
}

// Hash returns a hash of each row of keys, reusing into. Rows with equal keys
// of the same types hash alike, NULLs included.
func Hash(keys []arrow.Array, into []uint64) []uint64 {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	if len(keys) == 1 && wordWidth(keys[0].DataType()) > 0 {
		into = words(keys[0], into)
		for i, w := range into {
			into[i] = mix(w)
		}
		for _, i := range nullRows(keys[0]) {
			into[i] = 0
		}
		return into
	}
	s.keys.encode(keys, nil)
	into = resize(into, keys[0].Len())
	for i := range into {
		into[i] = xxh3.Hash(s.keys.at(i))
	}
	return into
}

// mix spreads every bit of w over the result.
func mix(w uint64) uint64 {
	hi, lo := bits.Mul64(w^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	return (hi ^ lo) * 0x9e3779b97f4a7c15
}

// nullRows returns the positions at which a is NULL.
func nullRows(a arrow.Array) []int32 {
	if a.NullN() == 0 {
		return nil
	}
	rows := make([]int32, 0, a.NullN())
	valid := batch.Validity(a)
	for i := range a.Len() {
		if a.DataType().ID() == arrow.NULL || !bitutil.BitIsSet(valid, i) {
			rows = append(rows, int32(i))
		}
	}
	return rows
}

// resize returns s with length n and arbitrary contents. T must hold no pointers.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return batch.Borrow[T](n)
	}
	return s[:n]
}

// withSpare returns s with capacity for n more elements. It doubles, where append adds
// only a quarter to a large slice and so copies it four times as much.
func withSpare[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(2*cap(s), len(s)+n)), s...)
}

// extend returns s, which was never longer, padded with zeros to length n.
func extend[T any](s []T, n int) []T { return withSpare(s, n-len(s))[:n] }

// pick returns the elements of s at the given positions.
func pick[T any](s []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, p := range positions {
		picked[i] = s[p]
	}
	return picked
}
