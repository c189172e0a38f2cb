package maintain

import (
	"context"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

const (
	maxCurveColumns = 16
	// A column's values are cut into at most 2^maxRankBits ranges of equally many rows.
	maxRankBits = 10
	// A sample holds from sampleRows to twice as many rows.
	sampleRows = 16 << maxRankBits
)

// A curve orders rows so that neighbours are close in every one of some columns.
// It interleaves the bits of each value's rank, not of the value, so that columns
// count equally whatever their types and distributions.
type curve struct {
	paths []schema.Path
	bits  int
	// cuts holds, for each column, the ascending values that separate its ranks.
	cuts []arrow.Array
}

// sampleCurve fits a curve to the rows of files.
func sampleCurve(ctx context.Context, e *env.Env, snap *txlog.Snapshot, files *txlog.Files, paths []schema.Path) (*curve, error) {
	c := &curve{paths: paths, bits: min(maxRankBits, 63/len(paths))}
	quiet := *e
	quiet.Progress = func(env.Progress) {}
	s := snap.Schema().Prune(paths...)
	rows, err := sample(s, scan.All(&quiet, snap.Log(), snap.Layout(), scan.Options{Schema: s, Files: files}).Batches(ctx))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		c.cuts = append(c.cuts, quantiles(batch.Leaf(rows, s, path), 1<<c.bits))
	}
	return c, nil
}

// sample returns a uniform sample of in. It halves the rate, and thins what it
// has, whenever it has too much.
func sample(s schema.Schema, in batch.Seq) (arrow.RecordBatch, error) {
	rng := rand.New(rand.NewPCG(1, 1))
	thin := func(b arrow.RecordBatch, stride int) arrow.RecordBatch {
		var picks []int32
		for i := rng.IntN(stride); i < int(b.NumRows()); i += 1 + rng.IntN(2*stride-1) {
			picks = append(picks, int32(i))
		}
		return batch.TakeRows(b, picks)
	}
	none := make([]arrow.Array, len(s))
	for i, f := range s {
		none[i] = batch.Nulls(f.Type.Arrow(), 0)
	}
	held := []arrow.RecordBatch{batch.New(s, none, 0)}
	stride, rows := 1, int64(0)
	for b, err := range in {
		if err != nil {
			return nil, err
		}
		b = thin(b, stride)
		for held, rows = append(held, b), rows+b.NumRows(); rows > 2*sampleRows; rows = held[0].NumRows() {
			held, stride = []arrow.RecordBatch{thin(batch.ConcatRows(held), 2)}, 2*stride
		}
	}
	return batch.ConcatRows(held), nil
}

// quantiles returns the n-1 values that cut those of a into n ranges, or none if
// all are NULL.
func quantiles(a arrow.Array, n int) arrow.Array {
	var order []int32
	for i := range a.Len() {
		if a.IsValid(i) {
			order = append(order, int32(i))
		}
	}
	compare := expr.Comparator(a, a)
	slices.SortFunc(order, func(i, j int32) int { return compare(int(i), int(j)) })
	var cuts []int32
	for i := 1; i < n && len(order) > 0; i++ {
		cuts = append(cuts, order[i*len(order)/n])
	}
	return batch.Take(a, cuts)
}

// sort yields the rows of in along the curve.
func (c *curve) sort(ctx context.Context, e *env.Env, in batch.Stream) batch.Seq {
	n, keyType := len(in.Schema), schema.Of(schema.Long)
	if len(c.paths) == 1 {
		f, _, _ := in.Schema.Resolve(c.paths[0])
		keyType = f.Type
	}
	keyed := append(slices.Clip(in.Schema), schema.Column("_key", keyType))
	withKeys := batch.Parallel(ctx, batch.Coalesce(in.Batches), func(_ context.Context, b arrow.RecordBatch) batch.Seq {
		positions := c.positions(b, in.Schema)
		key := batch.FromValues(arrow.PrimitiveTypes.Int64, positions, nil)
		if len(c.paths) == 1 {
			key = batch.Leaf(b, in.Schema, c.paths[0]) // Finer than its rank.
		}
		b = batch.New(keyed, append(slices.Clip(b.Columns()), key), len(positions))
		return batch.Of(batch.TakeRows(b, c.roughOrder(positions)))
	})
	sorted := exec.Sort(ctx, e, batch.Stream{Schema: keyed, Batches: withKeys}, []exec.SortKey{{Column: n}})
	return batch.Map(sorted, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return batch.New(in.Schema, b.Columns()[:n], int(b.NumRows())), nil
	})
}

// roughOrder orders a batch by the top bits of its positions. Doing so while the
// batch is in the processor's cache lets the sort gather its rows nearly in
// sequence, which saves far more than the extra copy costs.
func (c *curve) roughOrder(positions []int64) []int32 {
	shift := max(c.bits*len(c.paths)-maxRankBits, 0)
	var starts [1<<maxRankBits + 1]int32
	for _, p := range positions {
		starts[p>>shift+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	order := make([]int32, len(positions))
	for i, p := range positions {
		order[starts[p>>shift]] = int32(i)
		starts[p>>shift]++
	}
	return order
}

// positions returns each row's place on the curve.
func (c *curve) positions(b arrow.RecordBatch, s schema.Schema) []int64 {
	// spread[rank] has the bits of rank, with room between for the other columns'.
	spread := make([]int64, 1<<c.bits)
	for rank := 1; rank < len(spread); rank++ {
		spread[rank] = spread[rank>>1]<<len(c.paths) | int64(rank&1)
	}
	positions, ranks := make([]int64, b.NumRows()), make([]uint16, b.NumRows())
	for column, path := range c.paths {
		rank(ranks, batch.Leaf(b, s, path), c.cuts[column])
		for i, r := range ranks {
			positions[i] = positions[i]<<1 | spread[r]
		}
	}
	return positions
}

// rank counts the cuts below each value. NULL ranks first.
func rank(ranks []uint16, values, cuts arrow.Array) {
	switch values.DataType().ID() {
	case arrow.INT32, arrow.DATE32:
		rankNumbers[int32](ranks, values, cuts)
	case arrow.INT64, arrow.TIMESTAMP:
		rankNumbers[int64](ranks, values, cuts)
	case arrow.FLOAT64:
		rankNumbers[float64](ranks, values, cuts)
	default:
		compare := expr.Comparator(cuts, values)
		for i := range ranks {
			ranks[i] = uint16(sort.Search(cuts.Len(), func(cut int) bool { return compare(cut, i) >= 0 }))
		}
	}
}

// rankNumbers searches without branches, which on unsorted values would be
// mispredicted half of the time. It relies on cuts being one short of a power of two.
func rankNumbers[T int32 | int64 | float64](ranks []uint16, values, cutValues arrow.Array) {
	clear(ranks)
	cuts, numbers := batch.Values[T](cutValues), batch.Values[T](values)
	for step := uint16(len(cuts)+1) / 2; step > 0; step /= 2 {
		for i, v := range numbers {
			var advance uint16
			if cuts[ranks[i]+step-1] < v {
				advance = step
			}
			ranks[i] += advance
		}
	}
	if values.NullN() > 0 {
		for i := range ranks {
			if values.IsNull(i) {
				ranks[i] = 0
			}
		}
	}
}
