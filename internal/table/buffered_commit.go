package table

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/panics"
	"github.com/deltastore/deltastore/internal/structs"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// commitAll commits buffers until there are no more.
func (w *BufferedWriter[T]) commitAll(ctx context.Context, buffers <-chan *buffer) {
	defer close(w.stopped)
	upkeep := w.table.Upkeep.Hold
	if w.options.NoUpkeep {
		upkeep = w.table.Upkeep.Decline
	}
	finishUpkeep := upkeep(w.table.Location())
	for b := range buffers {
		for rest := b.receipts; len(rest) > 0; {
			n := sharingACommit(rest)
			w.commit(ctx, rest[:n])
			rest = rest[n:]
		}
		b.reserved.Release()
		for _, flush := range b.flushes {
			flush.failures = w.tally.failuresSoFar()
			close(flush.done)
		}
	}
	_ = finishUpkeep(ctx) // It fails only if ctx ends.
}

// sharingACommit returns how many receipts have the first one's columns and its text for
// the history, before one that has others. A commit has only one of each.
func sharingACommit(receipts []*Receipt) int {
	first := receipts[0]
	differs := func(r *Receipt) bool {
		sameColumns := r.rows.Schema() == first.rows.Schema() || r.columns.Equal(first.columns)
		return !sameColumns || r.options.UserMetadata != first.options.UserMetadata
	}
	if n := slices.IndexFunc(receipts, differs); n >= 0 {
		return n
	}
	return len(receipts)
}

// commit writes batches, and gives each its outcome. If the table refuses some row, it
// tries each half apart, so that only that row's caller fails.
func (w *BufferedWriter[T]) commit(ctx context.Context, receipts []*Receipt) {
	// Until they are sifted, all count as new.
	sifted := sifting{verdicts: make([]verdict, len(receipts))}
	var result Commit
	var err error
	// The task keeps runtime.Goexit in a callback from ending this goroutine.
	task := panics.Start(func() error {
		saved, err := w.saveNew(ctx, receipts, &sifted)
		result = saved
		return err
	})
	var panicked *commitPanic
	if p := panics.Catch(func() { err = task.Wait() }); p != nil {
		panicked = &commitPanic{Panic: p}
		err = p
	} else if half := len(receipts) / 2; half > 0 && refusesRow(err) {
		w.commit(ctx, receipts[:half])
		w.commit(ctx, receipts[half:])
		return
	}
	if err == nil {
		w.sequences.advance(sifted)
		w.learnColumns(ctx, receipts[0].columns)
	}
	for i, r := range receipts {
		switch v := sifted.verdicts[i]; {
		case v.kind == isRefused:
			r.err = v.err
		case v.kind == isRecorded:
			r.commit = Commit{Version: sifted.version, Replayed: true}
		case err != nil:
			r.err = err
			r.panicked = panicked
		case v.kind == isRepeat:
			r.commit = Commit{Version: result.Version, Replayed: true}
		default:
			r.commit = result
		}
		if r.err != nil {
			w.sequences.fail(r.options.Txn)
		}
	}
	w.tally.end(receipts)
	for _, r := range receipts {
		r.rows = nil
		close(r.done)
	}
}

// saveNew commits the batches that are no replay. It leaves in sifted which those were,
// also if it panics.
func (w *BufferedWriter[T]) saveNew(ctx context.Context, receipts []*Receipt, sifted *sifting) (Commit, error) {
	if err := w.tally.begin(receipts); err != nil {
		return Commit{}, err
	}
	hasTxns := slices.ContainsFunc(receipts, func(r *Receipt) bool { return r.options.Txn != (txlog.Txn{}) })
	for {
		var snap *txlog.Snapshot
		if hasTxns {
			latest, err := commit.Latest(ctx, w.table.Log)
			if err != nil {
				return Commit{}, err
			}
			snap = latest
		}
		*sifted = w.sequences.sift(snap, receipts)
		if len(sifted.fresh) == 0 {
			return Commit{}, nil
		}
		batches := lists.Map(sifted.fresh, func(r *Receipt) arrow.RecordBatch { return r.rows })
		opts := commit.Options{Batches: sifted.txns, Refreshed: snap != nil}
		opts.UserMetadata = receipts[0].options.UserMetadata
		result, err := w.save(ctx, receipts[0].columns, batches, opts)
		// Another process has written one of them meanwhile. So each round has fewer.
		if !errors.Is(err, commit.ErrRecorded) {
			return result, err
		}
	}
}

func (w *BufferedWriter[T]) save(ctx context.Context, columns schema.Schema, batches []arrow.RecordBatch, opts commit.Options) (_ Commit, err error) {
	ctx, span := w.table.start(ctx, "flush")
	defer span.End(&err)
	rows := batch.Stream{Schema: columns, Batches: batch.Coalesce(batch.Of(batches...))}
	if w.options.Upsert == nil {
		result, err := write.Save(ctx, w.table.Env, w.table.Log, rows, w.saveOptions(opts))
		return commitOf(result.Result), err
	}
	hasRows := slices.ContainsFunc(batches, func(b arrow.RecordBatch) bool { return b.NumRows() > 0 })
	if hasRows || !structs.IsDynamic[T]() {
		return w.upsert(ctx, rows, opts)
	}
	// Without rows there are no columns for an upsert to check, but there may be ids to record.
	result, err := commit.Run(ctx, w.table.Log, opts, commit.Existing(w.table.Log, changeNothing))
	return commitOf(result), err
}

func (w *BufferedWriter[T]) upsert(ctx context.Context, rows batch.Stream, opts commit.Options) (Commit, error) {
	upsert := *w.options.Upsert
	upsert.UserMetadata = cmp.Or(opts.UserMetadata, upsert.UserMetadata)
	source := merge.Rows{Schema: rows.Schema, Batches: rows.Batches, Txns: opts.Batches, InOrder: true}
	source.OtherNames = w.encoder.Load().ownNames
	result, err := w.table.editor().Upsert(ctx, source, upsert)
	return commitOfMerge(result), err
}

func (w *BufferedWriter[T]) saveOptions(opts commit.Options) write.SaveOptions {
	return w.table.named(write.SaveOptions{Mode: write.Append, MergeSchema: w.options.MergeSchema, Commit: opts})
}

// checkFits fails if the table would refuse the writer's options or columns, whatever the rows.
func (w *BufferedWriter[T]) checkFits(ctx context.Context) error {
	rows := batch.Stream{Schema: w.encoder.Load().Schema()}
	if structs.IsDynamic[T]() && (len(rows.Schema) == 0 || w.options.Upsert != nil) {
		return nil // Only the rows can tell their columns.
	}
	if w.options.Upsert == nil {
		_, err := write.Preview(ctx, w.table.Env, w.table.Log, rows, w.saveOptions(commit.Options{}))
		return err
	}
	// An upsert checks those before it reads a row, and this source ends it there.
	errReached := errors.New("the upsert has come to its rows")
	rows.Batches = batch.Fail(errReached)
	_, err := w.upsert(ctx, rows, commit.Options{})
	if errors.Is(err, errReached) {
		return nil
	}
	return err
}

// settleUpsert replaces Upsert with a copy that has the options of every commit.
func (o *BufferOptions) settleUpsert() error {
	if o.Upsert == nil {
		return nil
	}
	upsert := *o.Upsert
	switch {
	case upsert.DeleteMissing:
		return deltaerr.InvalidArgument.Errorf("a buffered writer cannot delete missing keys, as each commit would delete the rows of those before it")
	case upsert.ForgetDeletes:
		return deltaerr.InvalidArgument.Errorf("a buffered writer cannot forget deletions, as each commit would forget those before it; run one upsert that does first")
	case upsert.Txn != txlog.Txn{}:
		return deltaerr.InvalidArgument.Errorf("a buffered writer makes many commits, so it takes a transaction id with each batch, and none for all")
	}
	upsert.Create = true
	upsert.MergeSchema = upsert.MergeSchema || o.MergeSchema
	o.Upsert = &upsert
	return nil
}

func refusesRow(err error) bool {
	if errors.Is(err, deltaerr.ErrCommitUnknown) {
		return false // Its cause may look like a refusal, but the rows may be in the table.
	}
	return errors.Is(err, deltaerr.ErrConstraint) || errors.Is(err, deltaerr.ErrInvalid) || errors.Is(err, deltaerr.ErrSchemaMismatch)
}
