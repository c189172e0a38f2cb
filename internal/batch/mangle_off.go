//go:build !race

package batch

func mangle([]byte) {}
