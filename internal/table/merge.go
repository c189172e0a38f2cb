package table

import (
	"cmp"
	"context"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/carried"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/txlog"
)

// Merge runs a MERGE. In SQL the table's alias is its name by default, and the
// source's own aliases apply.
func (t *Table) Merge(ctx context.Context, source *frame.Frame, opts merge.MergeOptions, onEmpty EmptyPolicy) (_ MergeResult, err error) {
	ctx, span := t.start(ctx, "merge")
	defer span.End(&err)
	inSQL := onEmpty == EmptyAsInSQL
	if inSQL {
		opts.TargetAlias = cmp.Or(opts.TargetAlias, t.Name)
	}
	opts.AllowEmpty = onEmpty != RefuseEmpty
	result, err := frame.LoadLater(source, func(open frame.Opener) (merge.Result, error) {
		return t.editor().Merge(ctx, frame.MergeSource{Open: open, Engine: t.Engine, InSQL: inSQL}, opts)
	})
	return t.mergeOutcome(ctx, result, err, opts.Txn)
}

// Upsert replaces the rows whose key is in the source, and inserts the others.
func (t *Table) Upsert(ctx context.Context, source *frame.Frame, opts merge.UpsertOptions) (_ MergeResult, err error) {
	ctx, span := t.start(ctx, "upsert")
	defer span.End(&err)
	opts.CleanNames = opts.CleanNames || source.CleansNames()
	if opts.CleanNames && opts.Envelope == "" {
		source = source.CleanNames()
	}
	upsert := func(s *screening, source *frame.Frame) (merge.Result, error) {
		return frame.LoadLater(source, func(open frame.Opener) (result merge.Result, _ error) {
			err := s.attempt(ctx, func(t *Table, sieve *badrows.Sieve) (err error) {
				opts := opts
				opts.MergeSchema = opts.MergeSchema || sieve.AdmitsColumns()
				result, err = t.editor().Upsert(ctx, frame.MergeSource{Open: open, Engine: t.Engine, Sieve: sieve}, opts)
				return err
			})
			return result, err
		})
	}
	var result merge.Result
	s := &screening{table: t, txn: opts.Txn}
	err = s.run(ctx, func() (err error) {
		result, err = upsert(s, source)
		return err
	}, func(s *screening, quietly func(*frame.Engine)) error {
		_, err := upsert(s, source.With(quietly))
		return err
	})
	outcome, err := t.mergeOutcome(ctx, result, err, opts.Txn)
	outcome.BadRows = s.count
	return outcome, err
}

// Apply makes a database's changes.
func (t *Table) Apply(ctx context.Context, changes *merge.Changes, opts merge.ApplyOptions) (_ MergeResult, err error) {
	ctx, span := t.start(ctx, "merge")
	defer span.End(&err)
	var result merge.Result
	apply := func(s *screening) error {
		return s.attempt(ctx, func(t *Table, sieve *badrows.Sieve) (err error) {
			carried.Put(&opts, sieve)
			result, err = t.editor().Apply(ctx, changes, opts)
			return err
		})
	}
	s := &screening{table: t, txn: opts.Txn}
	err = s.run(ctx, func() error { return apply(s) }, func(s *screening, _ func(*frame.Engine)) error { return apply(s) })
	outcome, err := t.mergeOutcome(ctx, result, err, opts.Txn)
	outcome.BadRows = s.count
	return outcome, err
}

// Advice says how the table's changes could cost less.
func (t *Table) Advice(ctx context.Context) (deltaerr.Advice, error) { return t.editor().Advice(ctx) }

// editor returns the table as package merge changes it, with the engine's settings.
func (t *Table) editor() *merge.Table {
	opts := merge.Options{
		Zone:    t.Env.Zone,
		Clock:   t.Env.Clock,
		Logger:  t.Env.Logger,
		Memory:  t.Env.Memory,
		TempDir: t.Env.TempDir,
		Progress: func(stage string, done, total int64) {
			t.Env.Progress(env.Progress{Stage: stage, Done: done, Total: total})
		},
	}
	carried.Put(&opts, t.riders)
	return merge.New(t.Log, opts)
}

func commitOfMerge(r merge.Result) Commit {
	return Commit{Version: r.Version, Committed: r.Committed, Replayed: r.Replayed}
}

// A MergeResult is the outcome of a merge or an upsert.
type MergeResult struct {
	Commit
	// These count rows.
	Updated, Deleted, Inserted int64
	Metrics                    map[string]int64
	BadRows                    int64
}

func (t *Table) mergeOutcome(ctx context.Context, r merge.Result, err error, txn txlog.Txn) (MergeResult, error) {
	if earlier, ok := t.replayedDespite(ctx, err, txn); ok {
		return MergeResult{Commit: earlier}, nil
	}
	return MergeResult{Commit: commitOfMerge(r), Updated: r.Updated, Deleted: r.Deleted, Inserted: r.Inserted, Metrics: r.Metrics}, err
}

// Affected returns the number of rows that were updated, deleted or inserted.
func (r MergeResult) Affected() int64 { return r.Updated + r.Deleted + r.Inserted }

// Frame returns the result as one row, with Spark's columns and the version.
func (r MergeResult) Frame() *frame.Frame {
	return frame.FromRow(struct {
		Affected int64 `delta:"num_affected_rows"`
		Updated  int64 `delta:"num_updated_rows"`
		Deleted  int64 `delta:"num_deleted_rows"`
		Inserted int64 `delta:"num_inserted_rows"`
		Version  int64 `delta:"version"`
	}{Affected: r.Affected(), Updated: r.Updated, Deleted: r.Deleted, Inserted: r.Inserted, Version: r.Version})
}
