package fileformat

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Eight bytes are tested at once, as the lanes of a word.
const (
	lanes    = 0x0101010101010101
	laneTops = 0x8080808080808080
)

// word returns the eight bytes from i, which may run into b's spare capacity.
func word(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i : i+8]) }

// below marks the lanes of w that are less than n. It misses none, but only
// the first mark is sure.
func below(w uint64, n byte) uint64 { return (w - lanes*uint64(n)) &^ w & laneTops }

// equal is like below for the lanes that hold c.
func equal(w uint64, c byte) uint64 { return below(w^(lanes*uint64(c)), 1) }

func firstLane(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// view returns b as a string, which must not outlive the chunk.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func isDigit(c byte) bool { return c-'0' <= 9 }

// nonDigits marks exactly the first lane of w, taken less '0', that is above 9.
func nonDigits(w uint64) uint64 { return (w | (w + lanes*(0x80-10))) & laneTops }

// eightDigits returns the number whose digits are the lanes of w.
func eightDigits(w uint64) uint64 {
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10000 + w>>32) & 0xffffffff
}
