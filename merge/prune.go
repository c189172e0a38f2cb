package merge

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
)

// This file turns the source's keys into a predicate on the table, so that the scan
// skips what cannot match by partition, statistics and bloom index.

// maxListedKeys bounds the distinct values of a key that are listed in the
// predicate. So many lie in nearly every row group within their range, and testing
// the list then costs more than it saves. Past it, only the range prunes.
const maxListedKeys = 1 << 17

// keyValues are the values that the source holds for one key.
type keyValues struct {
	key
	// column is the target's side of the key, without any cast that widens it,
	// since statistics and bloom filters know only the column itself.
	column  *expr.Expr
	hasNull bool
	// values are all the distinct ones or, once seen is nil, the least and the
	// greatest of each batch.
	values []arrow.Array
	seen   *exec.KeyTable
}

func newKeyValues(k key) *keyValues {
	v := &keyValues{key: k, column: k.target}
	if v.column.Op == expr.OpCast && schema.CanWiden(v.column.Args[0].Type, v.column.Type) {
		v.column = v.column.Args[0]
	}
	v.seen = exec.NewKeyTable([]schema.Type{v.column.Type})
	return v
}

// add is told how many keys share the memory for their values.
func (v *keyValues) add(e *env.Env, a arrow.Array, keys int) error {
	v.hasNull = v.hasNull || a.NullN() > 0
	if v.column != v.target {
		// A value that the column cannot hold becomes NULL, as it matches nothing.
		narrowed, err := expr.Convert(a, v.target.Type, v.column.Type, expr.Try, e.Zone)
		if err != nil {
			return err
		}
		a = narrowed
	}
	if v.seen == nil {
		v.values = append(v.values, extremes(a))
		return nil
	}
	v.values = append(v.values, v.unseen(a))
	// Long keys reach a small share of the memory limit first. All of them have an eighth
	// at most, since a row without a key is matched by every column.
	maxListedBytes := max(e.Memory.Limit()/int64(8*max(keys, 4)), 64<<10)
	if v.seen.Len() > maxListedKeys || v.seen.Size() > maxListedBytes {
		v.seen = nil
		v.values = []arrow.Array{extremes(batch.Concat(v.values))}
	}
	return nil
}

// unseen adds a to the values seen, and returns those that are new and not NULL.
func (v *keyValues) unseen(a arrow.Array) arrow.Array {
	var positions []int32
	nextID := int32(v.seen.Len()) // The table numbers values in the order that it meets them.
	for i, id := range v.seen.Insert([]arrow.Array{a}, nil) {
		if id != nextID {
			continue
		}
		nextID++
		if a.IsValid(i) {
			positions = append(positions, int32(i))
		}
	}
	return batch.Take(a, positions)
}

// leastOf returns the least value in some arrays, which must hold one that is not NULL.
func leastOf(arrays []arrow.Array) arrow.Array {
	return batch.Slice(extremes(batch.Concat(arrays)), 0, 1)
}

// extremes returns the least and greatest values of a, or none if all are NULL.
func extremes(a arrow.Array) arrow.Array {
	if keys, ok := expr.OrderKeys(a); ok && len(keys) > 0 && a.NullN() == 0 {
		least := slices.Index(keys, slices.Min(keys))
		greatest := slices.Index(keys, slices.Max(keys))
		return batch.Take(a, []int32{int32(least), int32(greatest)})
	}
	compare := expr.Comparator(a, a)
	least, greatest := -1, -1
	for i := range a.Len() {
		switch {
		case a.IsNull(i):
		case least < 0:
			least, greatest = i, i
		case compare(i, greatest) > 0:
			greatest = i
		case compare(i, least) < 0:
			least = i
		}
	}
	if least < 0 {
		return batch.Take(a, nil)
	}
	return batch.Take(a, []int32{int32(least), int32(greatest)})
}

// condition returns, partly bound, what a target row needs to match on this key.
func (v *keyValues) condition() *expr.Expr {
	values := batch.Concat(v.values)
	condition := literal(false)
	switch {
	case values.Len() == 0:
	case v.seen != nil:
		condition = expr.InSet(v.column, values)
	default:
		ends := extremes(values)
		// The cast keeps a char from padding the ends, which the join does not pad.
		column := expr.Cast(v.column, v.column.Type)
		condition = expr.And(
			expr.Call(">=", column, expr.Literal(batch.Slice(ends, 0, 1), v.column.Type)),
			expr.Call("<=", column, expr.Literal(batch.Slice(ends, 1, 2), v.column.Type)))
	}
	if v.nullSafe && v.hasNull {
		return expr.Or(condition, expr.Call("isnull", v.column))
	}
	return condition
}

// prepare keeps the join's build side, and works out from its keys which target
// rows can matter.
func (m *matcher) prepare(ctx context.Context, side batch.Stream) error {
	m.build = exec.NewSpool(m.src.env, side.Schema)
	var bySource []*expr.Expr
	for _, a := range m.actions {
		if a.kind == whenNotMatchedBySource {
			bySource = append(bySource, a.condition)
		}
	}
	// An unconditional NOT MATCHED BY SOURCE leaves nothing to prune.
	if slices.Contains(bySource, nil) {
		return m.build.Fill(exec.Produce(ctx, func(emit exec.Emit) error { return emit.All(side.Batches) }))
	}
	matches, err := m.fillAndPrune(ctx, m.build, side.Batches)
	if err != nil || matches == nil {
		return err
	}
	m.predicate, err = m.bindPredicate(expr.Or(append([]*expr.Expr{matches}, bySource...)...))
	return err
}

// narrowedTo is like prepare for just some source rows, and returns the build side, which
// the caller closes, and the predicate.
func (m *matcher) narrowedTo(ctx context.Context, rows *roaring64.Bitmap) (build *exec.Spool, predicate *expr.Expr, err error) {
	side := m.buildSideOf(rows)
	build = exec.NewSpool(m.src.env, side.Schema)
	matches, err := m.fillAndPrune(ctx, build, side.Batches)
	if err == nil {
		predicate, err = m.bindPredicate(matches)
	}
	if err != nil {
		build.Close()
		return nil, nil, err
	}
	return build, predicate, nil
}

// fillAndPrune puts rows of the build side in a spool. It returns, partly bound,
// what a target row needs to match one of them, or nil if any row may.
func (m *matcher) fillAndPrune(ctx context.Context, build *exec.Spool, in batch.Seq) (*expr.Expr, error) {
	byKey := map[int]*keyValues{}
	for i, k := range m.keys {
		if !k.oneSided && !k.target.Type.Kind.IsNested() {
			byKey[i] = newKeyValues(k)
		}
	}
	add := func(b arrow.RecordBatch) error {
		for i, v := range byKey {
			if err := v.add(m.src.env, b.Column(i), len(byKey)); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return build.Add(b)
	}
	err := exec.Emit(add).All(in)
	if err != nil || build.Rows() == 0 {
		return literal(false), err
	}
	matches := m.filter
	for i := range m.keys {
		if v := byKey[i]; v != nil {
			matches = expr.And(matches, v.condition())
		}
	}
	return matches, nil
}

func (m *matcher) bindPredicate(e *expr.Expr) (*expr.Expr, error) {
	if e == nil {
		return nil, nil
	}
	return write.Scope(m.src.env, m.before).BindCondition(e)
}
