package changes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

func batchesOf(values []int64, size int) batch.Seq {
	s := schema.Schema{schema.Column("a", schema.Of(schema.Long))}
	var batches []arrow.RecordBatch
	for part := range slices.Chunk(values, size) {
		batches = append(batches, batch.New(s, []arrow.Array{batch.FromValues(s[0].Type.Arrow(), part, nil)}, len(part)))
	}
	return batch.Of(batches...)
}

func TestDroppingCopiesKeepsEveryTotal(t *testing.T) {
	const n = 50_000
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 0))
		distinct, shuffled := seed%2 == 0, seed%4 >= 2
		var before, after []int64
		totals := map[int64]int64{}
		for i := range int64(n) {
			if !distinct {
				i = rng.Int64N(100)
			}
			switch before = append(before, i); rng.IntN(100) {
			case 0:
				totals[i]--
			case 1:
				after, totals[-1] = append(after, i, -1), totals[-1]+1
			default:
				after = append(after, i)
			}
		}
		if shuffled {
			rng.Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })
		}
		left := 0
		err := dropCopies(batchesOf(before, 9000), batchesOf(after, 100+rng.IntN(20_000)), func(b arrow.RecordBatch, sign int64) error {
			for _, v := range batch.Values[int64](b.Column(0)) {
				totals[v], left = totals[v]-sign, left+1
			}
			return nil
		})
		if err != nil || distinct && !shuffled && left > n/40 {
			t.Errorf("seed %d: %d rows are left: %v", seed, left, err)
		}
		for v, total := range totals {
			if total != 0 {
				t.Fatalf("seed %d: the total of %d is off by %d", seed, v, total)
			}
		}
	}
}
