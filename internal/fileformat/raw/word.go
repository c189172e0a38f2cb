package raw

import (
	"encoding/binary"
	"math/bits"
)

// Eight bytes are tested at once, as the lanes of a word, the first byte lowest.
// A test marks a lane by setting its top bit.
const (
	Lanes    = 0x0101010101010101 // times a byte, that byte in every lane
	LaneTops = 0x8080808080808080
)

// Word returns the eight bytes from i, which may run into b's spare capacity.
func Word(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i : i+8]) }

// Below marks the lanes of w that are less than n. It misses none, but only the
// first mark is sure, as a lane that is less borrows from the next.
func Below(w uint64, n byte) uint64 { return (w - Lanes*uint64(n)) &^ w & LaneTops }

// Equal is like Below for the lanes that hold c.
func Equal(w uint64, c byte) uint64 { return Below(w^(Lanes*uint64(c)), 1) }

// FirstLane returns the position of the first mark, or 8 if there is none.
func FirstLane(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }

// NonDigits marks exactly the first lane of w, taken less '0', that is above 9.
func NonDigits(w uint64) uint64 { return (w | (w + Lanes*(0x80-10))) & LaneTops }

// EightDigits returns the number whose digits are the lanes of w. Each step joins
// neighbours: digits into pairs, pairs into fours, and fours into the whole.
func EightDigits(w uint64) uint64 {
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10000 + w>>32) & 0xffffffff
}

// TruthSize returns the length of the true or false that w starts with, or 0. It has no
// branch, since the processor cannot foresee which of them comes.
func TruthSize(w uint64) (size int) {
	const spelledTrue, spelledFalse = 0x65757274, 0x65736c6166
	if uint32(w) == spelledTrue {
		size = len("true")
	}
	if w<<24 == spelledFalse<<24 {
		size = len("false")
	}
	return size
}
