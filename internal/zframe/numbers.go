package zframe

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/parquet-go/bitpack/unsafecast"
)

const (
	minMatch = 3
	// runBytes is about what a run of numbers costs, beyond their low bytes.
	runBytes = 16 + 6*nearBack
	// Matches lie so many values back, where runs are short and where there is
	// one. The processor would stall on the value before, which it is still storing.
	nearBack, farBack = 4, 64
)

// Numbers appends a frame of head and then values, which keeps only the low
// bytes of most values, and matches the others with those of an earlier value.
//
// A run of such values is one block. All its sequences are then the same, and
// take no space.
func Numbers[T uint32 | uint64](frame, head []byte, values []T) []byte {
	frame = appendRaw(appendHeader(frame, len(head)+widthOf[T]()*len(values)), head, false)
	low, back := plan(values)
	limit, at := T(1)<<(8*low), min(back, len(values))
	frame = appendRaw(frame, unsafecast.Slice[byte](values[:at]), false)
	for offset := back * widthOf[T](); at < len(values); {
		rest := values[at:min(len(values), at+maxBlock/8-runBytes)]
		earlier := values[at-back:][:len(rest)]
		if offset > 0 {
			rest = rest[:1] // The first sequence gives the offset, and later ones repeat it.
		}
		n := 0
		for n < len(rest) && rest[n]^earlier[n] < limit {
			n++
		}
		end := n
		for end < len(rest) && rest[end]^earlier[end] >= limit {
			end++
		}
		if at += end; n == 0 {
			frame = appendRaw(frame, unsafecast.Slice[byte](rest[:end]), false)
		} else {
			frame, offset = appendRun(frame, rest[:n], rest[n:end], low, offset), 0
		}
	}
	return appendRaw(frame, nil, true)
}

func widthOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// plan returns how many bytes of each value to keep, and how many values back to
// find the rest.
func plan[T uint32 | uint64](values []T) (low, back int) {
	// An odd step keeps the sample out of phase with counters.
	step := len(values)/2048 | 1
	var differing [9]int
	pairs := 0
	for i := 1; i < len(values); i, pairs = i+step, pairs+1 {
		differing[(bits.Len64(uint64(values[i]^values[i-1]))+7)/8]++
	}
	breaks, least := pairs-differing[0], math.MaxInt
	for kept := 1; kept <= widthOf[T]()-minMatch; kept++ {
		breaks -= differing[kept]
		if size := kept*pairs + runBytes*breaks; size < least {
			low, back, least = kept, nearBack, size
			if breaks == 0 && len(values) >= 64*farBack {
				back = farBack
			}
		}
	}
	return low, back
}

// appendRun appends a block of the low bytes of run, and all those of whole. An
// offset of 0 repeats the last.
func appendRun[T uint32 | uint64](frame []byte, run, whole []T, low, offset int) []byte {
	const threeByteSize, twoByteCount, oneSymbolEach = 3 << 2, 0x80, 1<<6 | 1<<4 | 1<<2
	// The stream of sequences is their extra bits under a set bit. An offset's
	// code stands for its top bit, so the number is its own stream.
	stream := uint(1)
	if offset > 0 {
		stream = uint(offset) + 3
	}
	sequences := []byte{
		byte(twoByteCount | len(run)>>8), byte(len(run)), oneSymbolEach,
		byte(low), byte(bits.Len(stream) - 1), byte(widthOf[T]() - low - minMatch), byte(stream), byte(stream >> 8),
	}[:6+(bits.Len(stream)+7)/8]

	literals := low*len(run) + widthOf[T]()*len(whole)
	frame = appendBlockHeader(frame, compressed, 3+literals+len(sequences), false)
	frame = append(frame, byte(raw|threeByteSize|literals<<4), byte(literals>>4), byte(literals>>12))
	at := len(frame)
	frame = slices.Grow(frame, low*len(run)+8)
	for _, v := range run {
		binary.LittleEndian.PutUint64(frame[at:at+8], uint64(v))
		at += low
	}
	return append(append(frame[:at], unsafecast.Slice[byte](whole)...), sequences...)
}
