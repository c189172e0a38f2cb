package merge

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/txlog"
)

// This file matches the source with the files of other writers. To win the next
// race that must take time by the size of those files, and not of the source.

// conflicts returns the test of whether rows that another writer has added
// would have changed the outcome. It runs the match on them, as an estimate
// would send a MERGE round again for every append.
func (m *matcher) conflicts(snap *txlog.Snapshot) func(context.Context, *txlog.Files) (bool, error) {
	if inTransaction(snap) {
		return scan.Conflicts(m.src.env, snap, m.predicate)
	}
	return func(ctx context.Context, added *txlog.Files) (bool, error) {
		return anyEdit(ctx, m.withCandidates(ctx, m.scan(ctx, snap, added, m.predicate), m.targetEdits))
	}
}

// inTransaction reports whether conflicts are judged after the statement has been closed.
// Its source and subqueries are gone by then, so the test is whether it would have read
// the row at all.
func inTransaction(snap *txlog.Snapshot) bool { return snap != nil && snap.Log().Draft() != nil }

// anyEdit is the test for a conflict, given the edits of added rows. A row that cannot be
// read or judged is one too: the next attempt reports the error, if the row is still there.
func anyEdit(ctx context.Context, edits batch.Seq) (bool, error) {
	first, err := batch.Collect(exec.Limit(ctx, edits, 0, 1))
	return err != nil || len(first) > 0, ctx.Err()
}

// A matchFinder tells which source rows have a match.
type matchFinder interface {
	bound() *program
	matchedIn(ctx context.Context, snap *txlog.Snapshot, files *txlog.Files) (*roaring64.Bitmap, error)
	unmatchedAmong(ctx context.Context, snap *txlog.Snapshot, rows *roaring64.Bitmap) (*roaring64.Bitmap, error)
}

func (m *matcher) rematch(ctx context.Context, snap *txlog.Snapshot, removed, added *txlog.Files) (matched, unmatched *roaring64.Bitmap, err error) {
	return rematch(ctx, m, snap, removed, added)
}

// rematch is that of a [statement].
func rematch(ctx context.Context, m matchFinder, snap *txlog.Snapshot, removed, added *txlog.Files) (matched, unmatched *roaring64.Bitmap, err error) {
	if !m.bound().has(whenNotMatched) {
		return roaring64.New(), roaring64.New(), nil
	}
	matched, err = m.matchedIn(ctx, snap, added)
	if err != nil {
		return nil, nil, err
	}
	// A row that matched in a removed file may have lost its only match.
	doubtful, err := m.matchedIn(ctx, snap, removed)
	if err != nil {
		return nil, nil, err
	}
	doubtful.AndNot(matched)
	unmatched, err = m.unmatchedAmong(ctx, snap, doubtful)
	return matched, unmatched, err
}

// matchedIn returns the source rows that have a match in some files.
func (m *matcher) matchedIn(ctx context.Context, snap *txlog.Snapshot, files *txlog.Files) (*roaring64.Bitmap, error) {
	semiJoin := func(ctx context.Context, build *exec.Spool, probe batch.Stream) batch.Seq {
		return m.sourceRows(ctx, exec.LeftSemi, build, probe)
	}
	return numbersOf(m.withCandidates(ctx, m.scan(ctx, snap, files, m.predicate), semiJoin))
}

// unmatchedAmong returns those of some source rows that have no match in the
// table. It has to look, since the table may hold a key more than once.
func (m *matcher) unmatchedAmong(ctx context.Context, snap *txlog.Snapshot, rows *roaring64.Bitmap) (*roaring64.Bitmap, error) {
	if rows.IsEmpty() {
		return rows, nil
	}
	build, predicate, err := m.narrowedTo(ctx, rows)
	if err != nil {
		return nil, err
	}
	defer build.Close()
	probe := m.probeSide(m.scan(ctx, snap, nil, predicate))
	return numbersOf(m.sourceRows(ctx, exec.LeftAnti, build, probe))
}

// numbersOf collects the last column of rows.
func numbersOf(in batch.Seq) (*roaring64.Bitmap, error) {
	numbers := roaring64.New()
	for b, err := range in {
		if err != nil {
			return nil, err
		}
		for _, number := range lastColumn(b) {
			numbers.Add(uint64(number))
		}
	}
	return numbers, nil
}

func lastColumn(b arrow.RecordBatch) []int64 {
	return batch.Values[int64](b.Column(int(b.NumCols()) - 1))
}

// scan reads some files, or all of a snapshot's if that is nil, for probeSide.
func (m *matcher) scan(ctx context.Context, snap *txlog.Snapshot, files *txlog.Files, predicate *expr.Expr) batch.Seq {
	opts := m.scanOptions()
	opts.Files = files
	opts.Predicate = predicate
	plan, err := scan.NewPlan(ctx, withoutProgress(m.src.env), snap, opts)
	if err != nil {
		return batch.Fail(err)
	}
	return plan.Batches(ctx)
}

// remainingEdits yields the numbered edits of some work, given its scanned files.
func (m *matcher) remainingEdits(ctx context.Context, scanned batch.Seq, inserts *roaring64.Bitmap) batch.Seq {
	return exec.Produce(ctx, func(emit exec.Emit) error {
		if !m.insertsOnly() {
			if err := emit.All(m.withCandidates(ctx, scanned, m.targetEdits)); err != nil {
				return err
			}
		}
		withoutKeys := func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			return batch.Project(b, lists.Ascending(int(b.NumCols()))[len(m.keys):]), nil
		}
		return emit.All(m.insertEdits(batch.Map(m.buildSideOf(inserts).Batches, withoutKeys)))
	})
}

// withCandidates joins scanned rows with just the source rows that may match them.
// Where the scanned rows are no fewer than the source's, picking those saves nothing.
func (m *matcher) withCandidates(ctx context.Context, scanned batch.Seq, join func(context.Context, *exec.Spool, batch.Stream) batch.Seq) batch.Seq {
	return exec.Produce(ctx, func(emit exec.Emit) error {
		probe := m.probeSide(scanned)
		held := exec.NewSpool(m.src.env, probe.Schema)
		defer held.Close()
		if err := held.Fill(probe.Batches); err != nil || held.Rows() == 0 {
			return err
		}
		probe.Batches = held.Batches()
		if held.Rows() >= m.build.Rows() || !m.canIndex() {
			return emit.All(join(ctx, m.build, probe))
		}
		candidates, err := m.candidates(held.Batches())
		if err != nil {
			return err
		}
		build := exec.NewSpool(m.src.env, m.build.Schema())
		defer build.Close()
		if err := build.Fill(m.buildSideOf(candidates).Batches); err != nil {
			return err
		}
		return emit.All(join(ctx, build, probe))
	})
}
