package ingest_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
)

// BenchmarkSmallCommits gives the time of a commit of a few random keys, to a table of a
// million. A change waits for up to two of those beyond the batch's delay.
func BenchmarkSmallCommits(b *testing.B) {
	const tableRows, batchRows = 1_000_000, 500
	for _, way := range []string{"append", "upsert", "indexed"} {
		b.Run(way, func(b *testing.B) {
			ctx := b.Context()
			w := must(delta.OpenWarehouse(ctx, b.TempDir()))
			table := must(w.Destination(ctx, "t"))
			rows := must(w.Session().SQL(ctx, "SELECT id AS key, id AS value FROM range("+strconv.Itoa(tableRows)+")"))
			must(ingest.Run(ctx, table, script{{{Rows: rows, Replace: true, Key: []string{"key"}}}}, ingest.Options{}))
			opts := keyed()
			switch way {
			case "append":
				opts = ingest.Options{}
			case "indexed":
				must(table.CreateBloomIndex(ctx, delta.BloomIndex{Column: "key"}))
				must(table.Optimize(ctx, delta.OptimizeOptions{}))
			}
			rng := rand.New(rand.NewPCG(1, 2))
			source := make(script, b.N)
			for i := range source {
				changes := make([]record, batchRows)
				for j := range changes {
					changes[j] = record{Key: rng.Int64N(tableRows), Value: rng.Int64()}
				}
				source[i] = []ingest.Batch{{Rows: delta.FromSlice(changes), Position: at(strconv.Itoa(i))}}
			}
			b.ReportAllocs()
			b.ResetTimer()
			must(ingest.Run(ctx, table, source, opts))
		})
	}
}
