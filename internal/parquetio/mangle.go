//go:build race

package parquetio

// mangle overwrites a returned loan, so that tests notice whoever still reads it.
func mangle(block []byte) { pushRepeated(block[:0], 0xdb, len(block)) }
