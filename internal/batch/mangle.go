//go:build race

package batch

import "bytes"

// mangle overwrites a returned loan, so that tests notice whoever still reads it.
func mangle(block []byte) { copy(block, bytes.Repeat([]byte{0xdb}, len(block))) }
