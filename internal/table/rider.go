package table

import (
	"context"
	"slices"

	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/txlog"
)

// WithRiders returns the same table, whose writes, merges, upserts and [Table.CommitRiders]
// all carry some more riders.
func (t *Table) WithRiders(riders ...commit.Rider) *Table {
	with := *t
	with.riders = slices.Concat(t.riders, riders)
	return &with
}

// CommitRiders commits what the table's riders add, if anything, as an append of no rows.
func (t *Table) CommitRiders(ctx context.Context, opts commit.Options) (_ Commit, err error) {
	ctx, span := t.start(ctx, "write")
	defer span.End(&err)
	opts.Riders = slices.Concat(t.riders, opts.Riders)
	result, err := commit.Run(ctx, t.Log, opts, commit.Existing(t.Log, changeNothing))
	return commitOf(result), err
}

func changeNothing(context.Context, *txlog.Snapshot) (*commit.Change, error) {
	return &commit.Change{Transaction: txlog.Transaction{Operation: "WRITE", Parameters: map[string]any{"mode": "Append"}}}, nil
}
