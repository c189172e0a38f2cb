//go:build !race

package parquetio

func mangle([]byte) {}
