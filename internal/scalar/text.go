package scalar

import (
	"encoding/binary"
	"unicode/utf8"
)

// IsASCII reports whether every byte of text is a character of its own.
func IsASCII(text []byte) bool {
	le := binary.LittleEndian
	for ; len(text) >= 32; text = text[32:] {
		if (le.Uint64(text)|le.Uint64(text[8:])|le.Uint64(text[16:])|le.Uint64(text[24:]))&0x8080808080808080 != 0 {
			return false
		}
	}
	var all byte
	for _, b := range text {
		all |= b
	}
	return all < utf8.RuneSelf
}
