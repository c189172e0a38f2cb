package scalar

import "encoding/hex"

// AppendUUID appends a UUID in lower case, with its hyphens.
func AppendUUID(dst []byte, id [16]byte) []byte {
	text := [36]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	hex.Encode(text[:], id[:4])
	hex.Encode(text[9:], id[4:6])
	hex.Encode(text[14:], id[6:8])
	hex.Encode(text[19:], id[8:10])
	hex.Encode(text[24:], id[10:])
	return append(dst, text[:]...)
}
