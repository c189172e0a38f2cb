package parquetio

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
)

// A bytesBuilder builds strings and binary values.
type bytesBuilder struct {
	dt         arrow.DataType
	dictionary *vector
	// short is the dictionary again if it is small and no value passes 31 bytes:
	// each is padded, and ends with its length.
	short   [][32]byte
	longest int
	offsets []int32
	data    []byte
	// expected is the number of values that begin was told of.
	expected int
	loan     *loan
}

func (b *bytesBuilder) setDictionary(v *vector) bool {
	if b.dictionary, b.longest = v, v.longest(); v.len() > 0 && v.len() <= 1024 && b.longest < 32 {
		b.short = resize(b.short, v.len())
		for i := range b.short {
			b.short[i][31] = byte(copy(b.short[i][:], v.at(i)))
		}
	}
	return true
}

func (b *bytesBuilder) begin(n int, l *loan) {
	b.offsets, b.data, b.expected, b.loan = append(reserve[int32](l, n+1), 0), nil, n, l
}

func (b *bytesBuilder) release() { release(b.short) }

// add makes room for n values of size bytes in all. It returns the places for
// their ends and the offset of their first byte.
func (b *bytesBuilder) add(n int, size int64) (ends []int32, start int32) {
	total, values := int64(len(b.data))+size, len(b.offsets)-1+n
	batch.CheckLength(total)
	spare := padding
	if int(total)+padding > cap(b.data) && values < b.expected {
		// The values to come are taken to be a little longer than these.
		spare += int(min(total*int64(b.expected-values)/int64(max(values, 1))*17/16, batchBytes))
	}
	b.offsets, b.data = lengthen(b.loan, b.offsets, n, 0), lengthen(b.loan, b.data, int(size), spare)
	return b.offsets[len(b.offsets)-n:], int32(total - size)
}

func (b *bytesBuilder) appendIndexed(indices []int32) error {
	if b.dictionary == nil {
		return errIndex
	}
	short := b.short
	if short == nil {
		return b.appendPicked(b.dictionary, indices)
	}
	size := int64(0)
	for _, index := range indices {
		if uint(index) >= uint(len(short)) {
			return errIndex
		}
		size += int64(short[uint(index)][31])
	}
	ends, start := b.add(len(indices), size)
	switch {
	case b.longest <= 1:
		copyEntries[byte](b.data, ends, start, short, indices)
	case b.longest <= 8:
		copyEntries[uint64](b.data, ends, start, short, indices)
	default:
		copyEntries[struct{ a, b [16]byte }](b.data, ends, start, short, indices)
	}
	return nil
}

// copyEntries moves one Word for each index, which may run past its value.
func copyEntries[Word any](data []byte, ends []int32, end int32, entries [][32]byte, indices []int32) {
	out, ends := address(data), ends[:len(indices)]
	for i, index := range indices {
		entry := &entries[index]
		*(*Word)(unsafe.Add(out, end)) = *(*Word)(unsafe.Pointer(entry))
		end += int32(entry[31])
		ends[i] = end
	}
}

func (b *bytesBuilder) appendPicked(v *vector, picks []int32) error {
	if v.width > 0 {
		for _, pick := range picks {
			if uint(pick) >= uint(v.len()) {
				return errIndex
			}
			b.appendPlain(v, int(pick), int(pick)+1)
		}
		return nil
	}
	starts, limits, gap := v.offsets[:v.len()], v.offsets[1:], v.gap
	limits = limits[:len(starts)]
	size := -int64(gap) * int64(len(picks))
	for _, pick := range picks {
		if uint(pick) >= uint(len(starts)) {
			return errIndex
		}
		size += int64(limits[uint(pick)] - starts[uint(pick)])
	}
	ends, end := b.add(len(picks), size)
	out, data := address(b.data), address(v.data)
	for i, pick := range picks {
		start := starts[pick] + gap
		n := limits[pick] - start
		copyShort(unsafe.Add(out, end), unsafe.Add(data, start), int(n))
		end += n
		ends[i] = end
	}
	return nil
}

func (b *bytesBuilder) appendPlain(v *vector, from, to int) {
	if v.width > 0 {
		ends, start := b.add(to-from, int64((to-from)*v.width))
		copy(b.data[start:], v.data[from*v.width:to*v.width])
		for i := range ends {
			ends[i] = start + int32((i+1)*v.width)
		}
		return
	}
	start, gap := v.offsets[from], v.gap
	ends, end := b.add(to-from, int64(v.offsets[to]-start)-int64(gap)*int64(to-from))
	out, data := address(b.data), address(v.data)
	for i, limit := range v.offsets[from+1 : to+1] {
		n := limit - start - gap
		copyShort(unsafe.Add(out, end), unsafe.Add(data, start+gap), int(n))
		end, start = end+n, limit
		ends[i] = end
	}
}

func (b *bytesBuilder) finish(n int, validity []byte) arrow.Array {
	present := len(b.offsets) - 1
	offsets, data := lengthen(b.loan, b.offsets, n-present, 0), b.data
	b.offsets, b.data = nil, nil
	for i := n; i > present; i-- {
		offsets[i] = offsets[present]
		present -= bitAt(validity, i-1)
	}
	return batch.FromBytes(b.dt, offsets[:n+1:n+1], data[:len(data):len(data)], validity)
}
