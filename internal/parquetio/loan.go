package parquetio

import (
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
)

// A loan is the scratch that the arrays of one batch point into. With a nil loan
// they get memory of their own.
type loan struct {
	mu     sync.Mutex
	blocks [][]byte
}

// reserve returns an empty buffer for an array.
func reserve[T any](l *loan, capacity int) []T {
	if l == nil {
		return allocate[T](capacity)
	}
	buffer := borrow[T](capacity)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks = append(l.blocks, unsafecast.Slice[byte](buffer))
	return buffer[:0]
}

// lengthen adds n arbitrary elements to a buffer of an array, and leaves room
// for spare more.
func lengthen[T any](l *loan, buffer []T, n, spare int) []T {
	if need := len(buffer) + n + spare; need > cap(buffer) {
		buffer = append(reserve[T](l, max(need, cap(buffer)*3/2)), buffer...)
	}
	return buffer[:len(buffer)+n]
}

// join takes over the scratch of another loan.
func (l *loan) join(other *loan) {
	if l != nil && other != nil {
		l.blocks, other.blocks = append(l.blocks, other.blocks...), nil
	}
}

func (l *loan) giveBack() {
	for _, block := range l.blocks {
		mangle(block)
		release(block)
	}
	l.blocks = nil
}
