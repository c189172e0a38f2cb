package batch_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
)

func TestSpliceRows(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := batchtest.RandomSchema(rng)
		sources := []arrow.RecordBatch{batchtest.Random(rng, s, 100), batch.SliceRows(batchtest.Random(rng, s, 30), 3, 30), batchtest.Random(rng, s, 0)}
		var runs []batch.Run
		var want []string
		for range rng.IntN(8) {
			i := rng.Int32N(3)
			to := rng.Int32N(int32(sources[i].NumRows()) + 1)
			run := batch.Run{Source: i, From: rng.Int32N(to + 1), To: to}
			runs, want = append(runs, run), append(want, batchtest.Lines(sources[i])[run.From:to]...)
		}
		if got := batchtest.Lines(batch.SpliceRows(batch.NewArenaIf(seed%2 == 0), sources, runs)); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}
