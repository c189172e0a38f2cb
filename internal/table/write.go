package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
)

// An EmptyPolicy says what a load does about a file with no rows, which is often
// what a failed export leaves.
type EmptyPolicy int

const (
	// RefuseEmpty fails a load that would remove rows of the table.
	RefuseEmpty EmptyPolicy = iota
	// AllowEmpty reads such a file as no rows, even if it has not so much as a header.
	AllowEmpty
	// EmptyAsInSQL reads files as a query does, and guards nothing, as Spark.
	EmptyAsInSQL
)

// guards reports whether to look for an empty file in a load that may remove rows, or may not.
func (p EmptyPolicy) guards(removesRows bool) bool { return p == RefuseEmpty && removesRows }

// readsAsNoRows reports whether a file without a header is read as no rows. Under a
// guard it is, so that the guard explains the refusal, or finds nothing to lose.
func (p EmptyPolicy) readsAsNoRows(removesRows bool) bool {
	return p == AllowEmpty || p.guards(removesRows)
}

// WriteOptions configure [Table.Write].
type WriteOptions struct {
	write.SaveOptions
	// ReplaceWhere, if set, limits an overwrite to the rows that meet it.
	ReplaceWhere *expr.Expr
	OnEmpty      EmptyPolicy
	// Insert, if set, says which of the table's columns the rows give. Otherwise
	// they may give any, by name.
	Insert *InsertColumns
}

// withCleanNames lets the options name the columns as they were before those were cleaned.
func (o WriteOptions) withCleanNames(columns schema.Schema) WriteOptions {
	o.PartitionBy = lists.Map(o.PartitionBy, schema.CleanName)
	if o.ClusterBy != nil {
		o.ClusterBy = lists.Map(o.ClusterBy, func(path schema.Path) schema.Path { return expr.CleanPath(path, columns) })
	}
	o.ReplaceWhere = expr.WithCleanNames(o.ReplaceWhere, columns)
	return o
}

// A WriteResult is the outcome of a write.
type WriteResult struct {
	Commit
	// Rows, Files and Bytes count what was added.
	Rows, Files, Bytes int64
	BadRows            int64
}

func writeResultOf(r commit.Result) WriteResult {
	return WriteResult{
		Commit: commitOf(r),
		Rows:   r.Metrics["numOutputRows"],
		Files:  r.Metrics["numFiles"],
		Bytes:  r.Metrics["numOutputBytes"],
	}
}

// Write writes rows in one commit, and creates the table if the options allow it.
func (t *Table) Write(ctx context.Context, rows *frame.Frame, opts WriteOptions) (_ WriteResult, err error) {
	ctx, span := t.start(ctx, "write")
	defer span.End(&err)
	if t.Log.Draft() != nil && (opts.OverwriteSchema || opts.Replace) {
		return WriteResult{}, RefusedInTransaction("an overwrite of the schema")
	}
	t = t.WithRiders(opts.Commit.Riders...)
	var result commit.Result
	s := &screening{table: t, txn: opts.Commit.Txn}
	err = s.run(ctx, func() error {
		return s.load(ctx, rows, opts, func(t *Table, source *frame.Source, opts WriteOptions) (err error) {
			result, err = t.save(ctx, source, opts)
			return err
		})
	}, searchByPreview(ctx, rows, opts))
	if earlier, ok := t.replayedDespite(ctx, err, opts.Commit.Txn); ok {
		return WriteResult{Commit: earlier}, nil
	}
	outcome := writeResultOf(result)
	outcome.BadRows = s.count
	return outcome, err
}

func (t *Table) save(ctx context.Context, source *frame.Source, opts WriteOptions) (commit.Result, error) {
	opts.Commit.Riders = t.riders
	if opts.ReplaceWhere != nil {
		return t.replaceWhere(ctx, source, opts)
	}
	rows, err := opts.Insert.arrange(source.Borrow())
	if err != nil {
		return commit.Result{}, err
	}
	saved, err := write.Save(ctx, t.Env, t.Log, rows, opts.SaveOptions)
	return saved.Result, err
}

func (t *Table) replaceWhere(ctx context.Context, source *frame.Source, opts WriteOptions) (commit.Result, error) {
	if err := opts.CheckReplaceWhere(); err != nil {
		return commit.Result{}, err
	}
	// This keeps its source, to read it again after a lost race.
	rows, err := opts.Insert.arrange(source.Keep())
	if err != nil {
		return commit.Result{}, err
	}
	r, err := t.editor().ReplaceWhere(ctx, source.MergeRows(rows), merge.ReplaceOptions{
		Where:         opts.ReplaceWhere,
		AllowEmpty:    !opts.Empty.On,
		MergeSchema:   opts.MergeSchema,
		Assign:        opts.Assign,
		Create:        !opts.MustExist,
		PartitionBy:   opts.PartitionBy,
		ClusterBy:     opts.ClusterBy,
		Properties:    opts.Properties,
		Comment:       opts.Comment,
		Refreshed:     opts.Commit.Refreshed,
		CommitOptions: opts.Commit.CommitOptions,
	})
	return commit.Result{Version: r.Version, Committed: r.Committed, Replayed: r.Replayed, Metrics: r.Metrics}, err
}

// PreviewWrite returns the schema that Write would leave, and writes nothing. It
// reads all of rows, and fails as Write would on one that does not fit the table.
func (t *Table) PreviewWrite(ctx context.Context, rows *frame.Frame, opts WriteOptions) (schema.Schema, error) {
	first, err := t.preview(ctx, rows, opts, 0)
	return first.columns, err
}

// firstRows are the start of what a write would store.
type firstRows struct {
	columns schema.Schema
	batches []arrow.RecordBatch
}

// preview checks all the rows, and keeps some.
func (t *Table) preview(ctx context.Context, rows *frame.Frame, opts WriteOptions, mostKept int) (_ firstRows, err error) {
	ctx, span := t.start(ctx, "preview_write")
	defer span.End(&err)
	var first firstRows
	s := &screening{table: t, txn: opts.Commit.Txn, isDry: true}
	err = s.run(ctx, func() error {
		return s.load(ctx, rows, opts, func(t *Table, source *frame.Source, opts WriteOptions) (err error) {
			first, err = t.check(ctx, source, opts, mostKept)
			return err
		})
	}, searchByPreview(ctx, rows, opts))
	if err == nil && s.count > 0 {
		t.Env.Logger.Info(fmt.Sprintf("bad rows that would go to %s: %d", t.badRows.Table, s.count))
	}
	return first, err
}

func searchByPreview(ctx context.Context, rows *frame.Frame, opts WriteOptions) search {
	return func(s *screening, quietly func(*frame.Engine)) error {
		return s.load(ctx, rows.With(quietly), opts, func(t *Table, source *frame.Source, opts WriteOptions) error {
			_, err := t.check(ctx, source, opts, 0)
			return err
		})
	}
}

// check is [Table.preview] for an opened source.
func (t *Table) check(ctx context.Context, source *frame.Source, opts WriteOptions, mostKept int) (firstRows, error) {
	rows, err := opts.Insert.arrange(source.Borrow())
	if err != nil {
		return firstRows{}, err
	}
	checked, err := write.Preview(ctx, t.Env, t.Log, rows, opts.SaveOptions)
	if err != nil {
		return firstRows{}, err
	}
	if opts.ReplaceWhere != nil {
		if err := opts.CheckReplaceWhere(); err != nil {
			return firstRows{}, err
		}
		checked.Batches = write.Within(write.Scope(t.Env, checked.Schema), checked.Batches, opts.ReplaceWhere)
	}
	first := firstRows{columns: checked.Schema}
	wanted := mostKept
	for b, err := range checked.Batches {
		if err != nil {
			return firstRows{}, err
		}
		if n := min(wanted, int(b.NumRows())); n > 0 {
			first.batches = append(first.batches, batch.SliceRows(b, 0, n))
			wanted -= n
		}
	}
	return first, nil
}

// load opens rows so that text is parsed as the types that it will be stored in,
// and calls run with them and with the options completed.
func (s *screening) load(ctx context.Context, rows *frame.Frame, opts WriteOptions, run func(*Table, *frame.Source, WriteOptions) error) error {
	t := s.table
	opts.SaveOptions = t.named(opts.SaveOptions)
	overwrites := opts.Mode == write.Overwrite
	consumer := frame.Consumer{
		Engine:        t.Engine,
		OnlyAppends:   opts.Mode == write.Append,
		EmptyIsNoRows: opts.OnEmpty.readsAsNoRows(overwrites),
	}
	switch {
	case opts.Insert != nil:
		consumer.Columns = opts.Insert.Targets
		consumer.ByPosition = !opts.Insert.ByName
		consumer.Assigns = opts.Assign
	case keepsSchema(opts.SaveOptions):
		columns, err := t.Schema(ctx)
		if err != nil && !errors.Is(err, deltaerr.TableNotFound) {
			return err
		}
		// No source may bring such a column, so an empty file must not be given it.
		consumer.Columns = slices.DeleteFunc(slices.Clone(columns), write.IsAlwaysIdentity)
		consumer.FillsNulls = true
		consumer.Withheld = slices.DeleteFunc(slices.Clone(columns), func(f schema.Field) bool { return !write.IsAlwaysIdentity(f) })
		opts.Commit.Refreshed = true
	}
	attempt := func(t *Table, open frame.Opener, sieve *badrows.Sieve) error {
		consumer.Sieve = sieve
		source, err := open(ctx, consumer)
		if err != nil {
			return err
		}
		opts := opts
		opts.MergeSchema = opts.MergeSchema || sieve.AdmitsColumns()
		if rows.CleansNames() {
			opts = opts.withCleanNames(source.Schema())
		}
		if opts.OnEmpty.guards(overwrites) {
			emptyFile, err := source.EmptyFile(ctx)
			if err != nil {
				return err
			}
			opts.Empty = write.EmptyGuard{On: emptyFile != "", File: emptyFile, Where: opts.ReplaceWhere}
		}
		if sieve != nil {
			sieve.Try = opts.Trial(t.Env, t.Log, source.Schema())
		}
		return run(t, source, opts)
	}
	_, err := frame.LoadLater(rows, func(open frame.Opener) (struct{}, error) {
		return struct{}{}, s.attempt(ctx, func(t *Table, sieve *badrows.Sieve) error { return attempt(t, open, sieve) })
	})
	return err
}

// named adds how the table is known, which shapes errors and history.
func (t *Table) named(opts write.SaveOptions) write.SaveOptions {
	opts.ByName = opts.ByName || t.Name != ""
	opts.Managed = t.Managed
	return opts
}

// keepsSchema reports whether a write to a table that exists must fit its columns.
func keepsSchema(opts write.SaveOptions) bool {
	return (opts.Mode == write.Append || opts.Mode == write.Overwrite) && !opts.OverwriteSchema && !opts.Replace
}
