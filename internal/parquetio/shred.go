package parquetio

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// A shredder flattens arrays into the levels and values of one column chunk.
type shredder struct {
	leaf       *node
	defs, reps []byte
	values     vector

	// The entries of the array at hand are the levels from start on. Entry i
	// is element at[i] of the field being visited, or has ended in a NULL or an
	// empty list if that is -1. While at is empty, entry i is element base+i.
	start, base int
	at          []int32
}

func (s *shredder) reset(leaf *node) {
	s.leaf, s.defs, s.reps = leaf, s.defs[:0], s.reps[:0]
	s.values.reset(leaf.width())
}

func (s *shredder) release() {
	release(s.defs)
	release(s.reps)
	release(s.at)
	s.values.release()
}

// add takes the leaf's part of a, which holds the top-level field n.
func (s *shredder) add(n *node, a arrow.Array) error {
	s.start, s.base, s.at = len(s.defs), 0, s.at[:0]
	s.defs = pushRepeated(s.defs, s.leaf.def, a.Len())
	if s.leaf.rep > 0 {
		s.reps = pushRepeated(s.reps, 0, a.Len())
	}
	for {
		if err := s.endNulls(n, a); err != nil {
			return err
		}
		if n == s.leaf {
			s.addValues(a)
			return nil
		}
		i := 0
		for n.children[i].end <= s.leaf.first {
			i++
		}
		if kind := n.Type.Kind; kind == schema.Array || kind == schema.Map {
			var offsets []int32
			offsets, a = batch.List(a)
			s.expand(n, offsets)
		}
		if n.Type.Kind != schema.Array {
			a = a.(*array.Struct).Field(i)
		}
		n = n.children[i]
	}
}

func (s *shredder) entries() int { return len(s.defs) - s.start }

func (s *shredder) spellOut() {
	if len(s.at) == 0 {
		s.at = resize(s.at, s.entries())
		for i := range s.at {
			s.at[i] = int32(s.base + i)
		}
	}
}

func (s *shredder) endNulls(n *node, a arrow.Array) error {
	validity := batch.Validity(a)
	if validity == nil {
		return nil
	}
	s.spellOut()
	defs, at := s.defs[s.start:], s.at
	for i, element := range at {
		if element >= 0 && validity[element>>3]>>(element&7)&1 == 0 {
			if !n.Nullable {
				return deltaerr.InvalidArgument.Errorf("column %s holds a NULL, which its type does not allow", n.path)
			}
			defs[i], at[i] = n.def-1, -1
		}
	}
	return nil
}

// expand replaces each entry that is at a list by entries for its elements.
func (s *shredder) expand(list *node, offsets []int32) {
	s.spellOut()
	total := 0
	for _, element := range s.at {
		total++
		if element >= 0 {
			total += max(int(offsets[element+1]-offsets[element])-1, 0)
		}
	}
	old := s.entries()
	s.defs, s.reps, s.at = extend(s.defs, total-old), extend(s.reps, total-old), extend(s.at, total-old)
	defs, reps, at := s.defs[s.start:], s.reps[s.start:], s.at
	// Going backwards, nothing is overwritten before it is read.
	to, inner := total-1, list.rep+1
	for i := old - 1; i >= 0; i-- {
		def, rep, element := defs[i], reps[i], at[i]
		if element >= 0 {
			first, end := offsets[element], offsets[element+1]
			for j := end - 1; j > first; j-- {
				defs[to], reps[to], at[to] = def, inner, j
				to--
			}
			if element = first; first == end {
				def, element = list.def, -1
			}
		}
		defs[to], reps[to], at[to] = def, rep, element
		to--
	}
}

func (s *shredder) addValues(a arrow.Array) {
	from, to := s.base, s.base+s.entries()
	if len(s.at) > 0 {
		live, n := s.at, 0
		for _, element := range live {
			live[n] = element
			n += int(uint32(^element) >> 31)
		}
		if n == 0 {
			return
		}
		if from, to = int(live[0]), int(live[n-1])+1; to-from != n {
			a, from, to = batch.Take(a, live[:n]), 0, n
		}
	}
	appendPhysical(&s.values, s.leaf.Type.Kind, a, from, to)
}

// appendPhysical appends elements [from, to) of a, none NULL, in the physical
// form of v.
func appendPhysical(v *vector, kind schema.Kind, a arrow.Array, from, to int) {
	if from == to {
		return
	}
	if kind == schema.String || kind == schema.Binary {
		offsets, data := batch.Bytes(a)
		shift := int32(len(v.data)) - offsets[from]
		batch.CheckLength(int64(len(v.data)) + int64(offsets[to]-offsets[from]))
		v.data, v.offsets = push(v.data, data[offsets[from]:offsets[to]]...), extend(v.offsets, to-from)
		ends := v.offsets[len(v.offsets)-(to-from):]
		for i, end := range offsets[from+1 : to+1] {
			ends[i] = end + shift
		}
		return
	}
	v.data = extend(v.data, (to-from)*v.width)
	out := v.data[len(v.data)-(to-from)*v.width:]
	switch {
	case kind == schema.Boolean:
		unpackBits(out, batch.Bits(a), from)
	case kind == schema.Byte:
		castAll(unsafecast.Slice[int32](out), batch.Values[int8](a)[from:to])
	case kind == schema.Short:
		castAll(unsafecast.Slice[int32](out), batch.Values[int16](a)[from:to])
	case kind == schema.Decimal:
		narrowDecimals(out, v.width, batch.Values[decimal128.Num](a)[from:to])
	case v.width == 4:
		copy(unsafecast.Slice[int32](out), batch.Values[int32](a)[from:to])
	default:
		copy(unsafecast.Slice[int64](out), batch.Values[int64](a)[from:to])
	}
}

func narrowDecimals(out []byte, width int, values []decimal128.Num) {
	switch width {
	case 4:
		lowBits(unsafecast.Slice[int32](out), values)
	case 8:
		lowBits(unsafecast.Slice[int64](out), values)
	default:
		putBigEndian(out, width, values)
	}
}

func putBigEndian(out []byte, width int, values []decimal128.Num) {
	var wide [16]byte
	for i, value := range values {
		binary.BigEndian.PutUint64(wide[:], uint64(value.HighBits()))
		binary.BigEndian.PutUint64(wide[8:], value.LowBits())
		copy(out[i*width:], wide[16-width:])
	}
}

func lowBits[T int32 | int64](out []T, values []decimal128.Num) {
	out = out[:len(values)]
	for i, value := range values {
		out[i] = T(value.LowBits())
	}
}

// unpackBits gives each bit of bitmap from the given one on a byte of out.
func unpackBits(out, bitmap []byte, from int) {
	for i := range out {
		out[i] = bitmap[(from+i)>>3] >> ((from + i) & 7) & 1
	}
}

// packAtLeast sets bit i of bitmap to whether levels[i] >= least.
func packAtLeast(bitmap, levels []byte, least uint8) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	whole, limit := len(levels)/8, uint64(least)*ones
	for i := range whole {
		word := binary.LittleEndian.Uint64(levels[8*i:])
		// Compare the low seven bits of each byte, then let the top bits overrule.
		low := (word | highs) - limit&^highs
		atLeast := (word&^limit | ^(word^limit)&low) & highs
		bitmap[i] = byte(atLeast >> 7 * 0x0102040810204080 >> 56)
	}
	if rest := levels[8*whole:]; len(rest) > 0 {
		bitmap[whole] = 0
		for i, level := range rest {
			if level >= least {
				bitmap[whole] |= 1 << i
			}
		}
	}
}
