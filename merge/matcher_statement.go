package merge

import (
	"context"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/txlog"
)

// A matcher is the [statement] of a MERGE or an upsert. These methods join its
// steps up: prune.go picks what to scan, join.go finds the edits, and rematch.go
// answers for other writers' files.

func (m *matcher) check(ctx context.Context, snap *txlog.Snapshot) error {
	return m.guard.Check(ctx, m.src.env, snap, m.src.spool.Rows())
}

func (m *matcher) edit(ctx context.Context, a *applier, todo *work) (read []int, err error) {
	plan, err := a.plan(ctx, todo, m.scanOptions())
	if err != nil {
		return nil, err
	}
	var unsorted batch.Seq
	if todo == nil {
		unsorted = m.allEdits(ctx, m.probeSide(plan.Batches(ctx)))
	} else {
		unsorted = m.remainingEdits(ctx, plan.Batches(ctx), todo.inserts)
	}
	m.matchedFiles = nil
	sorted, fetcher := m.src.withSourceRows(ctx, m.sortedEdits(ctx, numberedSchema(), unsorted), m.payload)
	a.fetcher = fetcher
	if err := a.apply(ctx, sorted); err != nil {
		return nil, err
	}
	// Files in which nothing matched may go without changing the outcome. A
	// MERGE that only inserts does not learn which those are.
	if m.insertsOnly() {
		return plan.Selected, nil
	}
	return m.matchedFiles, nil
}

func (m *matcher) describe(snap *txlog.Snapshot, done *totals) *commit.Change {
	change := m.target.Change("MERGE", m.spec.historyParameters())
	change.Metrics = done.mergeMetrics(m.src)
	if !isBlank(snap) {
		change.ConflictsWith = m.conflicts(snap)
	}
	return change
}

func (m *matcher) close() {
	m.build.Close()
	m.indexMemory.Release()
}
