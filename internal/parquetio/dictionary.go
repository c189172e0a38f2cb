package parquetio

import (
	"bytes"
	"hash/maphash"
	"math/bits"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 16
	// A dictionary is given up early if nearly all of this many values differ.
	dictionaryTrial = 4096
	golden          = 0x9E3779B97F4A7C15
)

// A dictionary numbers the distinct values of a whole column chunk. Deciding
// before the first page means that no chunk mixes encodings.
type dictionary struct {
	entries vector
	indices []int32
	// slots is a hash table of entry numbers plus one, and keys has the key of
	// each entry.
	slots []int32
	keys  []uint64
}

func (d *dictionary) release() {
	d.entries.release()
	release(d.indices)
	release(d.slots)
	release(d.keys)
}

func (d *dictionary) indexWidth() int { return max(bits.Len(uint(d.entries.len()-1)), 1) }

// build reports whether the dictionary makes values smaller.
func (d *dictionary) build(values *vector) bool {
	n := values.len()
	if n < 8 || values.width == 1 {
		return false
	}
	d.entries.reset(values.width)
	d.indices, d.keys = resize(d.indices, n), d.keys[:0]
	d.rehash(1 << 8)
	for done := 0; done < n; {
		end := min(done+dictionaryTrial, n)
		switch values.width {
		case 4:
			indexNumbers(d, valuesOf[uint32](values), done, end, values)
		case 8:
			indexNumbers(d, valuesOf[uint64](values), done, end, values)
		default:
			d.indexBytes(values, done, end)
		}
		done = end
		if distinct := len(d.keys); distinct > done-done/20 || distinct > maxDictionaryEntries || len(d.entries.data) > maxDictionaryBytes {
			return false
		}
	}
	const pageHeader = 24
	return pageHeader+d.entries.plainSize(0, len(d.keys))+n*d.indexWidth()/8 < values.plainSize(0, n)*3/4
}

func (d *dictionary) shift() uint { return uint(64-bits.TrailingZeros(uint(len(d.slots)))) & 63 }

func (d *dictionary) rehash(size int) {
	d.slots = resize(d.slots, size)
	clear(d.slots)
	shift, mask := d.shift(), uint64(size-1)
	for i, key := range d.keys {
		slot := key * golden >> shift
		for d.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		d.slots[slot] = int32(i + 1)
	}
}

// insert puts a new value in a free slot. A sparse table keeps probes to one
// well-predicted step.
func (d *dictionary) insert(slot, key uint64, value []byte) int32 {
	d.entries.push(value)
	d.keys = push(d.keys, key)
	n := len(d.keys)
	d.slots[slot] = int32(n)
	if n*8 > len(d.slots) && len(d.slots) < 4*maxDictionaryEntries {
		d.rehash(4 * len(d.slots))
	}
	return int32(n)
}

// indexNumbers keys values by their bits.
func indexNumbers[T uint32 | uint64](d *dictionary, numbers []T, from, to int, values *vector) {
	slots, keys, shift := d.slots, d.keys, d.shift()
	indices := d.indices[from:to]
	for i, number := range numbers[from:to] {
		key := uint64(number)
		slot := key * golden >> (shift & 63)
		entry := slots[slot]
		for entry != 0 && keys[entry-1] != key {
			slot = (slot + 1) & uint64(len(slots)-1)
			entry = slots[slot]
		}
		if entry == 0 {
			entry = d.insert(slot, key, values.at(from+i))
			slots, keys, shift = d.slots, d.keys, d.shift()
		}
		indices[i] = entry - 1
	}
}

var dictionarySeed = maphash.MakeSeed()

// indexBytes keys a value of up to seven bytes by itself and its length, and a
// longer one by its hash with the top bit set.
func (d *dictionary) indexBytes(values *vector, from, to int) {
	slots, keys, shift := d.slots, d.keys, d.shift()
	for i := from; i < to; i++ {
		value := values.at(i)
		var key uint64
		short := len(value) < 8
		if short {
			key = firstWord(value)&(1<<(8*uint(len(value))&63)-1) | uint64(len(value))<<56
		} else {
			key = maphash.Bytes(dictionarySeed, value) | 1<<63
		}
		slot := key * golden >> (shift & 63)
		entry := slots[slot]
		for entry != 0 && (keys[entry-1] != key || !short && !bytes.Equal(value, d.entries.at(int(entry-1)))) {
			slot = (slot + 1) & uint64(len(slots)-1)
			entry = slots[slot]
		}
		if entry == 0 {
			entry = d.insert(slot, key, value)
			slots, keys, shift = d.slots, d.keys, d.shift()
		}
		d.indices[i] = entry - 1
	}
}

// firstWord returns eight bytes from the start of a value in a vector.
func firstWord(value []byte) uint64 { return *(*uint64)(address(value)) }
