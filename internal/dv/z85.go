package dv

import (
	"encoding/ascii85"
	"strings"
)

// Z85 is Ascii85 with another alphabet, and without the "z" that stands for
// four zero bytes.
const z85Alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// encodeZ85 takes a multiple of four bytes.
func encodeZ85(data []byte) string {
	text := make([]byte, ascii85.MaxEncodedLen(len(data)))
	text = text[:ascii85.Encode(text, data)]
	return strings.Map(func(r rune) rune { return rune(z85Alphabet[r-'!']) }, strings.ReplaceAll(string(text), "z", "!!!!!"))
}

func decodeZ85(text string) ([]byte, error) {
	digits := make([]byte, len(text))
	for i := range digits {
		digit := strings.IndexByte(z85Alphabet, text[i])
		if digit < 0 || len(text)%5 != 0 {
			return nil, malformed("its text is not Z85")
		}
		digits[i] = '!' + byte(digit)
	}
	data := make([]byte, len(text)/5*4)
	_, _, err := ascii85.Decode(data, digits, true)
	return data, err
}
