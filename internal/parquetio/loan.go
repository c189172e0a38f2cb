package parquetio

import "github.com/deltastore/deltastore/internal/batch"

// A loan is the scratch that the arrays of one batch point into. With a nil loan
// they get memory of their own.
type loan = batch.Arena

// reserve returns an empty buffer for an array.
func reserve[T any](l *loan, capacity int) []T { return batch.Reserve[T](l, capacity)[:0] }

// lengthen adds n arbitrary elements to a buffer of an array, and leaves room
// for spare more.
func lengthen[T any](l *loan, buffer []T, n, spare int) []T {
	if need := len(buffer) + n + spare; need > cap(buffer) {
		buffer = append(reserve[T](l, max(need, cap(buffer)*3/2)), buffer...)
	}
	return buffer[:len(buffer)+n]
}
