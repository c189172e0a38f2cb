package delta

import (
	"context"

	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/merge"
)

// UpsertOptions configure [Table.Upsert]. For Create, get the table's handle from
// [Warehouse.Destination].
type UpsertOptions = merge.UpsertOptions

// Upsert replaces the table's rows whose key is in the source, and inserts the
// source's other rows, in one commit. Columns match by name, and values must
// convert exactly, as in [Table.Write].
func (t *Table) Upsert(ctx context.Context, source *Frame, opts UpsertOptions) (MergeResult, error) {
	bad, err := badRowsTable(opts.BadRows)
	if err != nil {
		return MergeResult{}, err
	}
	opts.BadRows = nil
	result, err := t.withBadRows(bad).Upsert(ctx, source.internal(), opts)
	return mergeResultOf(result), err
}

// MergeOptions configure [Table.Merge].
type MergeOptions struct {
	// On is the SQL condition under which a source row matches a row of the
	// table. Args fill its ? parameters.
	On   string
	Args []any
	// Clauses say what to do. Of each kind, the first whose condition is true
	// applies, and only the last may have none.
	Clauses []Clause
	// TargetAlias and SourceAlias name the two sides in expressions. They are
	// "target" and "source" by default.
	TargetAlias, SourceAlias string
	// MergeSchema adds the columns and fields of the source that the clauses
	// assign, as MERGE WITH SCHEMA EVOLUTION does.
	MergeSchema bool
	// AllowEmpty lets a [WhenNotMatchedBySource] clause delete when one of the
	// source's files has no rows. Without it, that fails with [deltaerr.EmptySource].
	AllowEmpty bool
	CommitOptions
}

// Merge is SQL's MERGE, with Spark's rules. It reads the source once. If another
// writer changes rows that it depends on, it redoes what those affect.
// Like [Table.Upsert], it refuses files of which some lack a column that an update
// copies from the source.
func (t *Table) Merge(ctx context.Context, source *Frame, opts MergeOptions) (MergeResult, error) {
	options := merge.MergeOptions{
		On:            merge.SQL(opts.On, opts.Args...),
		Clauses:       opts.Clauses,
		TargetAlias:   opts.TargetAlias,
		SourceAlias:   opts.SourceAlias,
		MergeSchema:   opts.MergeSchema,
		CommitOptions: opts.CommitOptions,
	}
	result, err := t.table.Merge(ctx, source.internal(), options, emptyPolicy(opts.AllowEmpty))
	return mergeResultOf(result), err
}

// OpenRows makes a frame a [merge.Source], for a program that uses package merge
// itself. A frame with no time zone of its own takes the statement's. [Table.Merge]
// and [Table.Upsert] can load text files faster.
func (f *Frame) OpenRows(ctx context.Context, request merge.Request) (merge.Rows, error) {
	return frame.MergeSource{Open: f.internal().Open}.OpenRows(ctx, request)
}

// The parts of a merge are those of package merge.
type (
	// A Clause is one WHEN ... THEN of a merge. [WhenMatched], [WhenNotMatched] and
	// [WhenNotMatchedBySource] start one. The zero value is refused.
	Clause = merge.Clause
	// Matched is a clause for rows of the table with a match, awaiting its action:
	// Update, UpdateAll or Delete.
	Matched = merge.Matched
	// NotMatched is a clause for source rows with no match, awaiting its action:
	// Insert or InsertAll.
	NotMatched = merge.NotMatched
	// NotMatchedBySource is a clause for rows of the table with no match, awaiting
	// its action: Update or Delete.
	NotMatchedBySource = merge.NotMatchedBySource
	// An Assignment gives a column a value; see [Set].
	Assignment = merge.Assignment
)

// WhenMatched starts a clause whose expressions may read both sides. The
// condition may be "", and args fill its ? parameters.
func WhenMatched(condition string, args ...any) Matched {
	return merge.WhenMatched(merge.SQL(condition, args...))
}

// WhenNotMatched is like [WhenMatched], for a clause that reads only the source.
func WhenNotMatched(condition string, args ...any) NotMatched {
	return merge.WhenNotMatched(merge.SQL(condition, args...))
}

// WhenNotMatchedBySource is like [WhenMatched], for a clause that reads only the table.
func WhenNotMatchedBySource(condition string, args ...any) NotMatchedBySource {
	return merge.WhenNotMatchedBySource(merge.SQL(condition, args...))
}

// Set assigns a SQL expression, or DEFAULT, to a column or a dotted field. args
// fill its ? parameters: Set("name", "?", name) stores a Go value.
func Set(column, value string, args ...any) Assignment {
	return merge.Set(column, merge.SQL(value, args...))
}

// A MergeResult is the outcome of a merge or an upsert.
type MergeResult struct {
	Commit
	// These count rows.
	Updated, Deleted, Inserted int64
	// Metrics are those of the table's history, such as numTargetFilesAdded.
	Metrics map[string]int64
	// BadRows counts the records that an upsert set aside.
	BadRows int64
}

func mergeResultOf(r table.MergeResult) MergeResult {
	return MergeResult{Commit: Commit(r.Commit), Updated: r.Updated, Deleted: r.Deleted, Inserted: r.Inserted, Metrics: r.Metrics, BadRows: r.BadRows}
}

// Frame returns the result as one row, with Spark's columns and the version.
func (r MergeResult) Frame() *Frame {
	result := table.MergeResult{Commit: table.Commit(r.Commit), Updated: r.Updated, Deleted: r.Deleted, Inserted: r.Inserted}
	return &Frame{result.Frame()}
}
