package fileformat

import (
	"context"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/schema"
)

// A column of a chunk is cut for one type. A query that wants it in two, as a value
// and as its origin, gets them from two cuts of the same chunk: two layers. The file
// is still read only once.

// layersOf returns positions in wanted, such that no layer has a column twice.
func layersOf(wanted schema.Schema) [][]int {
	layers := [][]int{nil}
	uses := make(map[string]int, len(wanted))
	for i, f := range wanted {
		layer := uses[f.Name]
		uses[f.Name]++
		if layer == len(layers) {
			layers = append(layers, nil)
		}
		layers[layer] = append(layers[layer], i)
	}
	return layers
}

// loadLayers is like load, for columns that are in several layers. Those may end
// their batches at different rows, so each batch of the result ends where the first does.
func (c *chunk) loadLayers(ctx context.Context, wanted schema.Schema, layers [][]int) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		defer c.release()
		next := make([]func() (arrow.RecordBatch, error, bool), len(layers))
		for i, layer := range layers {
			// Cutting changes a chunk.
			own := *c
			own.reports = i == 0
			own.Chunk = raw.NewChunk(append(make([]byte, 0, c.Size+2*raw.Slack), c.Text()...), c.Offset)
			pull, stop := iter.Pull2(own.load(ctx, wanted.Select(layer), false))
			defer stop()
			next[i] = pull
		}
		unused := make([]arrow.RecordBatch, len(layers))
		for {
			rows := math.MaxInt
			for i, b := range unused {
				if b == nil || b.NumRows() == 0 {
					more, err, ok := next[i]()
					if err != nil {
						yield(nil, err)
					}
					if err != nil || !ok {
						return
					}
					unused[i] = more
				}
				rows = min(rows, int(unused[i].NumRows()))
			}
			columns := make([]arrow.Array, len(wanted))
			for i, b := range unused {
				for j, position := range layers[i] {
					columns[position] = batch.Slice(b.Column(j), 0, rows)
				}
				unused[i] = batch.SliceRows(b, rows, int(b.NumRows()))
			}
			if !yield(batch.New(wanted, columns, rows), nil) {
				return
			}
		}
	}
}
