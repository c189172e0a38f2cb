package exec

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
)

// A JoinKind says which rows a join yields.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	LeftOuter
	RightOuter
	FullOuter
	// LeftSemi and LeftAnti yield the left rows with a match, and without one.
	LeftSemi
	LeftAnti
	// Existence yields every left row, and whether it has a match; see also
	// [JoinSpec.Compared].
	Existence
	// LeftSingle is like LeftOuter, but a left row's second match fails it.
	LeftSingle
)

// String returns the kind's name in Spark's plans.
func (k JoinKind) String() string {
	return [...]string{"Inner", "LeftOuter", "RightOuter", "FullOuter", "LeftSemi", "LeftAnti", "ExistenceJoin", "LeftSingle"}[k]
}

// A JoinSpec describes a join. Columns and ResidualColumns are positions among
// the left columns, then the right ones, then the value of an Existence join.
type JoinSpec struct {
	Kind JoinKind
	// Build is the side that is indexed: the right one, unless BuildLeft. The
	// caller closes it.
	Build     *Spool
	Probe     batch.Stream
	BuildLeft bool
	// BuildKeys and ProbeKeys are columns of the same types that must be equal.
	// With none, every pair of rows is a candidate. NullSafe is as in [NewIndex].
	BuildKeys, ProbeKeys []int
	NullSafe             []bool
	// Compared, if not nil, marks the keys that an Existence join compares as IN does:
	// its value is NULL where only a NULL among them keeps a row from a match. The right
	// side must then be built.
	Compared []bool
	// Residual, if not nil, is given ResidualColumns of candidate pairs and
	// returns the positions of those that match. Many goroutines call it.
	Residual        func(arrow.RecordBatch) ([]int32, error)
	ResidualColumns []int
	// Repeated, if not nil, forbids two build rows with equal keys, NULLs included.
	// It is given such a pair, and returns the join's error.
	Repeated func(pair arrow.RecordBatch) error
	// OnePair says that any one of a probe row's matches will do, so the join may
	// leave out the pairs with its others. Those build rows still count as matched.
	OnePair bool
	// SecondMatch is the error of a LeftSingle join.
	SecondMatch error
	// Columns are those to yield.
	Columns []int
}

const (
	// indexRowCost bounds what an Index takes per row, its keys aside.
	indexRowCost = 64
	// maxBlockCost keeps a block's arrays within 32-bit offsets.
	maxBlockCost = 2 << 30
	// maxPartitions bounds the spools of one level of spilling, each of which has a buffer.
	maxPartitions = 64
	// After maxJoinLevels of partitions, what is still too large is a few repeated
	// keys, which no hash can split.
	maxJoinLevels = 3
)

// Join yields the rows of a join, in no promised order.
//
// A build side that does not fit in memory is partitioned by key, along with the
// probe side. What that cannot split, having one key or none, is cut into
// blocks, and the probe side is read once for each.
func Join(ctx context.Context, e *env.Env, spec JoinSpec) batch.Seq {
	isIn := slices.Contains(spec.Compared, true)
	if isIn && (len(spec.BuildKeys) > 1 || spec.Residual != nil) {
		return joinIn(ctx, e, spec)
	}
	return Produce(ctx, func(emit Emit) error {
		j := newJoiner(e, spec, emit)
		j.isIn = isIn
		if isIn {
			err := Emit(func(b arrow.RecordBatch) error {
				j.buildHasNull = j.buildHasNull || b.Column(spec.BuildKeys[0]).NullN() > 0
				return ctx.Err()
			}).All(spec.Build.Batches())
			if err != nil {
				return err
			}
		}
		return j.join(ctx, spec.Build, spec.Probe.Batches, 0)
	})
}

// A keep says which rows of one side are yielded alone, not as part of a pair.
type keep uint8

const (
	keepNone keep = iota
	keepUnmatched
	keepMatched
	keepAll
)

type joiner struct {
	JoinSpec
	env  *env.Env
	emit Emit

	yieldsPairs          bool
	keepProbe, keepBuild keep
	output, residual     gatherer
	// isIn tells that the one key is compared as by IN.
	isIn, buildHasNull bool
}

func newJoiner(e *env.Env, spec JoinSpec, emit Emit) *joiner {
	j := &joiner{JoinSpec: spec, env: e, emit: emit, yieldsPairs: spec.Kind <= FullOuter || spec.Kind == LeftSingle}
	j.keepProbe = [...]keep{LeftOuter: keepUnmatched, FullOuter: keepUnmatched, LeftSemi: keepMatched, LeftAnti: keepUnmatched, Existence: keepAll, LeftSingle: keepUnmatched}[spec.Kind]
	if spec.Kind == RightOuter || spec.Kind == FullOuter {
		j.keepBuild = keepUnmatched
	}
	if spec.BuildLeft {
		j.keepProbe, j.keepBuild = j.keepBuild, j.keepProbe
	}
	j.output = newGatherer(spec, spec.Columns)
	j.residual = newGatherer(spec, spec.ResidualColumns)
	return j
}

// blockCost counts the rows twice, as batches and as the one batch that they become.
func blockCost(size, rows int64) int64 { return 2*size + indexRowCost*rows }

// cost is the blockCost of all the rows.
func (s *Spool) cost() int64 { return blockCost(s.Size(), s.Rows()) }

func (j *joiner) join(ctx context.Context, build *Spool, probe batch.Seq, level int) error {
	g := newGrant(j.env.Memory)
	defer g.release()
	cost := build.cost()
	if cost <= maxBlockCost && g.ensure(cost) {
		batches, err := batch.Collect(build.Batches())
		if err != nil {
			return err
		}
		k := j.newBlock(batches)
		if k.index != nil && !k.index.Unique() {
			if err := j.refuseRepeats(build); err != nil {
				return err
			}
		}
		return j.probeBlock(ctx, k, probe, nil, true)
	}
	if err := build.Spill(); err != nil {
		return err
	}
	if len(j.BuildKeys) == 0 || level == maxJoinLevels {
		if err := j.refuseRepeats(build); err != nil {
			return err
		}
		if len(j.BuildKeys) > 0 && !j.yieldsPairs && j.keepBuild == keepNone && j.Residual == nil {
			return j.joinWithEachKeyOnce(ctx, build, probe, g)
		}
		return j.joinInBlocks(ctx, build, probe, g)
	}
	return j.joinInPartitions(ctx, build, probe, level)
}

// refuseRepeats reports the first key that repeats, if that is forbidden.
func (j *joiner) refuseRepeats(build *Spool) error {
	if j.Repeated == nil {
		return nil
	}
	seen := NewKeyTable(typesOf(build.Schema().Select(j.BuildKeys)))
	return Emit(func(b arrow.RecordBatch) error {
		before := seen.Len()
		for i, id := range seen.Insert(pick(b.Columns(), j.BuildKeys), nil) {
			// Until a key repeats, its id is its row.
			if int(id) < before+i {
				first, err := build.Row(int64(id))
				if err != nil {
					return err
				}
				return j.Repeated(batch.ConcatRows([]arrow.RecordBatch{first, batch.SliceRows(b, i, i+1)}))
			}
		}
		return nil
	}).All(build.Batches())
}

// joinInPartitions scatters both sides by key, into parts that should each fit in
// the memory that an operator can count on, and joins each pair of parts.
func (j *joiner) joinInPartitions(ctx context.Context, build *Spool, probe batch.Seq, level int) error {
	share := min(2*minimumShare(j.env.Memory), maxBlockCost/2)
	n := int(min(2+build.cost()/share, maxPartitions))
	builds := NewPartitioner(j.env, build.Schema(), n, level)
	defer builds.Close()
	probes := NewPartitioner(j.env, j.Probe.Schema, n, level)
	defer probes.Close()
	if err := builds.Fill(cancellable(ctx, build.Batches()), j.BuildKeys); err != nil {
		return err
	}
	if err := probes.Fill(cancellable(ctx, probe), j.ProbeKeys); err != nil {
		return err
	}
	for i, part := range builds.Parts() {
		probePart := probes.Parts()[i]
		next := level + 1
		if part.Rows() == build.Rows() {
			next = maxJoinLevels // Nothing was split, so nothing will be.
		}
		if err := j.join(ctx, part, batch.Coalesce(probePart.Batches()), next); err != nil {
			return err
		}
		part.Close()
		probePart.Close()
	}
	return nil
}

// joinWithEachKeyOnce is for a join that asks only whether the build side has a key. The
// repeats of a few keys would otherwise have the probe side read once for each block of them.
func (j *joiner) joinWithEachKeyOnce(ctx context.Context, build *Spool, probe batch.Seq, g grant) error {
	firsts := NewSpool(j.env, build.Schema())
	defer firsts.Close()
	seen := NewKeyTable(typesOf(build.Schema().Select(j.BuildKeys)))
	err := Emit(func(b arrow.RecordBatch) error {
		before := seen.Len()
		var rows []int32
		for i, id := range seen.Insert(pick(b.Columns(), j.BuildKeys), nil) {
			if int(id) == before+len(rows) {
				rows = append(rows, int32(i))
			}
		}
		return firsts.Add(batch.TakeRows(b, rows))
	}).All(cancellable(ctx, build.Batches()))
	if err != nil {
		return err
	}
	return j.joinInBlocks(ctx, firsts, probe, g)
}

// joinInBlocks joins as many build rows as fit with the whole probe side, and then the next.
func (j *joiner) joinInBlocks(ctx context.Context, build *Spool, probe batch.Seq, g grant) error {
	replay := NewSpool(j.env, j.Probe.Schema)
	defer replay.Close()
	if err := replay.Fill(cancellable(ctx, probe)); err != nil {
		return err
	}
	var held []arrow.RecordBatch
	var cost int64
	matched := new(probeMatches)
	for b, err := range build.Batches() {
		if err != nil {
			return err
		}
		more := blockCost(batch.Size(b), b.NumRows())
		if len(held) > 0 && (cost+more > maxBlockCost || !g.ensure(cost+more)) {
			if err := j.probeBlock(ctx, j.newBlock(held), replay.Batches(), matched, false); err != nil {
				return err
			}
			held = nil
			cost = 0
		}
		held = append(held, b)
		cost += more
	}
	return j.probeBlock(ctx, j.newBlock(held), replay.Batches(), matched, true)
}

func cancellable(ctx context.Context, in batch.Seq) batch.Seq {
	return Produce(ctx, func(emit Emit) error { return emit.All(in) })
}
