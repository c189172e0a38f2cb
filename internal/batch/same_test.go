package batch_test

import (
	"math/rand/v2"
	"testing"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
)

func TestSameAgreesWithPrintedValues(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		for _, a := range batch.SliceRows(batchtest.Random(rng, batchtest.RandomSchema(rng), 15), 3, 15).Columns() {
			b := batch.Take(a, []int32{11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0})
			for i := range 12 {
				for j := range 12 {
					x, y := batchtest.Format(a, i), batchtest.Format(b, j)
					if got := batch.Same(a, []int32{0, int32(i)}, b, []int32{11, int32(j)}); got != (x == y) {
						t.Fatalf("seed %d: Same is %v for %s and %s", seed, got, x, y)
					}
				}
			}
		}
	}
}
