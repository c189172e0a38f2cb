package parquetio

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 16
	// Values are hashed in blocks, and a dictionary may be given up after any.
	hashBlock = 2048
	golden    = 0x9E3779B97F4A7C15
)

// A dictionary numbers the distinct values of a whole column chunk. Deciding
// before the first page means that no chunk mixes encodings.
type dictionary struct {
	entries vector
	indices []int32
	// slots is a table of entry numbers plus one, and keys has the key of each
	// entry.
	slots []int32
	keys  []uint64
	// words has each entry that is a short byte array; see indexShort.
	words [][3]uint64
}

func (d *dictionary) release() {
	d.entries.release()
	release(d.indices)
	release(d.slots)
	release(d.keys)
	release(d.words)
}

func indexWidth(entries int) int { return max(bits.Len(uint(entries-1)), 1) }

// worthwhile reports whether a dictionary of so many entries and bytes makes
// values clearly smaller. What it saves beyond that, compression would too.
func worthwhile(values *vector, entries, size int) bool {
	const pageHeader = 24
	n := values.len()
	return entries <= maxDictionaryEntries && size <= maxDictionaryBytes &&
		pageHeader+size+n*indexWidth(entries)/8 < values.plainSize(0, n)*3/4
}

// build reports whether the values are better off with a dictionary.
func (d *dictionary) build(values *vector) bool {
	if values.len() < 8 || values.width == 1 {
		return false
	}
	d.entries.reset(values.width)
	d.indices = resize(d.indices, values.len())
	switch values.width {
	case 4:
		return buildNumbers(d, values, valuesOf[int32](values))
	case 8:
		return buildNumbers(d, values, valuesOf[int64](values))
	default:
		return d.buildBytes(values)
	}
}

// buildNumbers goes by the values' bits, so it serves floats too.
func buildNumbers[T int32 | int64](d *dictionary, values *vector, numbers []T) bool {
	limit := uint64(2*len(numbers) + 64)
	low, high := minMax(numbers[:min(len(numbers), 64)])
	if uint64(high)-uint64(low) < limit {
		if low, high = minMax(numbers); uint64(high)-uint64(low) < limit {
			return buildDense(d, values, numbers, low, int(high-low)+1)
		}
	}
	return d.buildHashed(values, func(from, to int) { indexKeys(d, numbers[from:to], from, values) })
}

// buildDense needs no hashing, as the numbers are among the size from low on.
// Its entries come out sorted, which helps their compression.
func buildDense[T int32 | int64](d *dictionary, values *vector, numbers []T, low T, size int) bool {
	seen := borrow[byte](size)
	defer release(seen)
	clear(seen)
	for _, number := range numbers {
		seen[number-low] = 1
	}
	distinct := count(seen, 1)
	if !worthwhile(values, distinct, distinct*values.width) {
		return false
	}
	d.slots, d.entries.data = resize(d.slots, size), resize(d.entries.data, distinct*values.width)
	slots, entries, next := d.slots, valuesOf[T](&d.entries), int32(0)
	// The last number is one that is used, so next stays within the entries.
	for i, used := range seen {
		slots[i], entries[next] = next, low+T(i)
		next += int32(used)
	}
	indices := d.indices[:len(numbers)]
	for i, number := range numbers {
		indices[i] = slots[number-low]
	}
	return true
}

// buildHashed calls index on each block of values, until that looks hopeless.
func (d *dictionary) buildHashed(values *vector, index func(from, to int)) bool {
	d.keys = d.keys[:0]
	d.rehash(min(1<<bits.Len(uint(values.len())), 1<<12))
	for done, n := 0, values.len(); done < n; {
		end := min(done+hashBlock, n)
		index(done, end)
		done = end
		distinct := len(d.keys)
		expected := expectDistinct(distinct, done, n)
		if !worthwhile(values, expected, int(int64(d.entries.plainSize(0, distinct))*int64(expected)/int64(distinct))) {
			return false
		}
	}
	return true
}

// expectDistinct makes a low estimate of how many of n values differ, given how
// many of the first done do. It takes them to be drawn evenly from one set.
func expectDistinct(distinct, done, n int) int {
	repeats := float64(done - distinct)
	set := float64(done) * float64(distinct) / (2 * (repeats + 2*math.Sqrt(repeats) + 1))
	unseen := max(set-float64(distinct), 0)
	return distinct + int(unseen*-math.Expm1(-float64(n-done)/set))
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

// makeRoom prepares for up to n more entries, and returns how many there are.
func (d *dictionary) makeRoom(n int) (known int) {
	// A sparse table keeps most probes to one well-predicted step.
	if known = len(d.keys); 8*known > len(d.slots) && len(d.slots) < 4*maxDictionaryEntries || known+n >= len(d.slots) {
		d.rehash(4 * len(d.slots))
	}
	d.keys = extend(d.keys, n)
	return known
}

// indexKeys finds or adds the entries of the values from the given one on.
func indexKeys[T int32 | int64 | uint64](d *dictionary, keys []T, from int, values *vector) {
	known := d.makeRoom(len(keys))
	slots, entryKeys, shift, indices := d.slots, d.keys, d.shift(), d.indices[from:][:len(keys)]
	var firsts [hashBlock]int32
	added := 0
	for i, k := range keys {
		key := uint64(k)
		slot := key * golden >> (shift & 63)
		entry := slots[slot]
		for entry != 0 && entryKeys[entry-1] != key {
			slot = (slot + 1) & uint64(len(slots)-1)
			entry = slots[slot]
		}
		if entry == 0 {
			entryKeys[known+added], firsts[added] = key, int32(from+i)
			added++
			entry = int32(known + added)
			slots[slot] = entry
		}
		indices[i] = entry - 1
	}
	d.keys = entryKeys[:known+added]
	d.entries.pushPicked(values, firsts[:added])
}

var (
	dictionarySeed = maphash.MakeSeed()
	dictionarySalt = [2]uint64{rand.Uint64(), rand.Uint64()}
)

// buildBytes keys short values by themselves, and longer ones by a hash. Should two
// of those collide, the chunk does without a dictionary.
func (d *dictionary) buildBytes(values *vector) bool {
	var keys [hashBlock]uint64
	exact, short := shortness(values)
	sound := true
	return d.buildHashed(values, func(from, to int) {
		keys, indices := keys[:to-from], d.indices[from:to]
		switch {
		case exact:
			exactKeys(keys, values, from)
			indexKeys(d, keys, from, values)
		case short:
			d.indexShort(values, from, to)
		default:
			for i := range keys {
				keys[i] = maphash.Bytes(dictionarySeed, values.at(from+i))
			}
			indexKeys(d, keys, from, values)
			for i, index := range indices {
				sound = sound && bytes.Equal(values.at(from+i), d.entries.at(int(index)))
			}
		}
	}) && sound
}

// shortness reports whether v has byte arrays, all of at most 7 bytes, and all of
// at most 23.
func shortness(v *vector) (seven, twentyThree bool) {
	var lengths, raised int32
	start := v.offsets[0]
	for _, end := range v.offsets[1:] {
		lengths, raised, start = lengths|(end-start), raised|(end-start+8), end
	}
	return v.width == 0 && lengths < 8, v.width == 0 && raised < 32
}

// The loops below have no branch that depends on a value's length: columns of a
// few short words would mispredict it on every row.

// masks has 24 set bytes and then 24 clear ones.
var masks = [6]uint64{math.MaxUint64, math.MaxUint64, math.MaxUint64}

// shortWords returns the n bytes at offset, at most 24, followed by zeros.
func shortWords(data unsafe.Pointer, offset, n int32) (a, b, c uint64) {
	words, mask := (*[3]uint64)(unsafe.Add(data, offset)), (*[3]uint64)(unsafe.Add(unsafe.Pointer(&masks), 24-n))
	return words[0] & mask[0], words[1] & mask[1], words[2] & mask[2]
}

func exactKeys(keys []uint64, v *vector, from int) {
	data, start := address(v.data), v.offsets[from]
	for i, end := range v.offsets[from+1:][:len(keys)] {
		word, _, _ := shortWords(data, start, end-start)
		keys[i], start = word|uint64(end-start)<<56, end
	}
}

// indexShort is like indexKeys for values that fit in three words with their length.
func (d *dictionary) indexShort(values *vector, from, to int) {
	known := d.makeRoom(to - from)
	d.words = extend(d.words[:known], to-from)
	slots, words, shift, indices := d.slots, d.words, d.shift(), d.indices[from:to]
	var firsts [hashBlock]int32
	data, start, added := address(values.data), values.offsets[from], 0
	for i, end := range values.offsets[from+1:][:len(indices)] {
		a, b, c := shortWords(data, start, end-start)
		c, start = c|uint64(end-start)<<56, end
		high, low := bits.Mul64(a^dictionarySalt[0], b^c^dictionarySalt[1])
		key := high ^ low + c
		slot := key * golden >> (shift & 63)
		entry := slots[slot]
		for entry != 0 {
			if w := &words[entry-1]; (w[0]^a)|(w[1]^b)|(w[2]^c) == 0 {
				break
			}
			slot = (slot + 1) & uint64(len(slots)-1)
			entry = slots[slot]
		}
		if entry == 0 {
			d.keys[known+added], words[known+added], firsts[added] = key, [3]uint64{a, b, c}, int32(from+i)
			added++
			entry = int32(known + added)
			slots[slot] = entry
		}
		indices[i] = entry - 1
	}
	d.keys = d.keys[:known+added]
	d.entries.pushPicked(values, firsts[:added])
}

// firstWord returns eight bytes from the start of a value in a vector.
func firstWord(value []byte) uint64 { return binary.LittleEndian.Uint64(value[:8]) }
