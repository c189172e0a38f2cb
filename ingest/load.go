package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

const vectorsProperty = "delta.enableDeletionVectors"

// A load puts the rows of one batch in their table.
type load struct {
	batch Batch
	feed  *feed
	// options are the run's, with what the batch and a new table add.
	options Options
	// table is the feed's, with the riders of the commit.
	table *table.Table
	// key is nil for an append.
	key []string
	// addsVectors says that the load creates a table, and chooses deletion vectors for it.
	addsVectors bool
}

func (s *session) newLoad(ctx context.Context, f *feed, b Batch) (*load, error) {
	l := &load{batch: b, feed: f, options: s.options, key: b.Key}
	l.options.MergeSchema = s.options.MergeSchema || b.MergeSchema
	switch {
	case b.Changes != nil && (b.Rows != nil || b.Replace):
		return nil, deltaerr.InvalidArgument.Errorf("the source gave a batch with both changes and rows")
	case b.Changes != nil && s.options.Upsert != nil:
		return nil, deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.Do("leave ingest.Options.Upsert nil")},
			"the source's changes have their own key and order, so they take none of an upsert's options")
	case b.Changes != nil:
		l.key = b.Changes.Key()
	case s.options.Upsert != nil:
		l.key = s.options.Upsert.On
	}
	if !b.hasRows() {
		return l, nil
	}
	if err := l.checkKey(); err != nil {
		return nil, err
	}
	isMutable := b.Mutable || b.Changes != nil || len(l.key) > 0
	if !isMutable || f.position.Load().TableID() != "" {
		return l, nil
	}
	snap, err := commit.Latest(ctx, f.table.Log)
	if snap == nil && !write.HasProperty(l.options.Properties, vectorsProperty) {
		l.addsVectors = true
		l.options.Properties = map[string]string{vectorsProperty: "true"}
		maps.Copy(l.options.Properties, s.options.Properties)
	}
	return l, err
}

// keyLabel returns the label of the position after the load, which is the run's key. A
// source's own is left out, as no user can forget to give it.
func (l *load) keyLabel(before string) string {
	switch {
	case !l.batch.hasRows():
		return before
	case l.options.Upsert == nil:
		return ""
	}
	return strings.Join(slices.Sorted(slices.Values(l.key)), ",")
}

// checkKey keeps a run that lacks the key of the last from appending changes as new rows.
func (l *load) checkKey() error {
	before := l.feed.position.Load().Label()
	now := l.keyLabel(before)
	switch {
	case before == "" || strings.EqualFold(before, now):
	case now != "":
		l.feed.table.Env.Logger.Warn(fmt.Sprintf("the key of %s was %s until now, and is %s from here on", l.feed.table, before, now))
	case len(l.key) == 0 && l.batch.Changes == nil:
		advice := deltaerr.Advice{deltaerr.UpsertKey.Set(before, "as before"), deltaerr.StartOver.Use("to append the whole source")}
		return deltaerr.InvalidArgument.Advise(advice, "%s has taken this source's rows by key, and appending them would repeat keys", l.feed.table)
	}
	return nil
}

func (l *load) apply(ctx context.Context) (table.Commit, Counts, error) {
	if l.addsVectors {
		l.table = l.table.WithRiders(commit.Rider{Check: l.checkStillMissing})
	}
	if l.batch.Replace && l.batch.hasRows() {
		l.table = l.table.WithRiders(commit.Rider{Check: l.feed.checkMayReplace})
	}
	outcome, counts, err := l.operate(ctx)
	if err == nil && l.addsVectors {
		l.table.Env.Logger.Info(fmt.Sprintf("%s has deletion vectors, so that a change rewrites no file; for readers that lack them, create it with the property %s=false", l.table, vectorsProperty))
	}
	return outcome, counts, err
}

func (l *load) operate(ctx context.Context) (table.Commit, Counts, error) {
	switch {
	case !l.batch.hasRows():
		outcome, err := l.table.CommitRiders(ctx, commit.Options{CommitOptions: l.options.CommitOptions})
		return outcome, Counts{}, err
	case l.batch.Changes != nil:
		return l.applyChanges(ctx)
	case l.options.Upsert != nil, len(l.key) > 0 && !l.batch.Replace:
		return l.upsert(ctx)
	default:
		return l.write(ctx)
	}
}

func (l *load) applyChanges(ctx context.Context) (table.Commit, Counts, error) {
	opts := merge.ApplyOptions{
		MergeSchema:   l.options.MergeSchema,
		Create:        true,
		PartitionBy:   l.options.PartitionBy,
		Properties:    l.options.Properties,
		CommitOptions: l.options.CommitOptions,
	}
	result, err := l.table.Apply(ctx, l.batch.Changes, opts)
	return result.Commit, countsOf(result), err
}

func (l *load) upsert(ctx context.Context) (table.Commit, Counts, error) {
	var opts delta.UpsertOptions
	if l.options.Upsert != nil {
		opts = *l.options.Upsert
	}
	opts.On = l.key
	opts.InOrder = opts.InOrder || !l.batch.Unordered
	opts.DeleteFlag = cmp.Or(l.batch.DeleteFlag, opts.DeleteFlag)
	opts.CleanNames = l.options.CleanNames
	opts.Create = true
	opts.MergeSchema = l.options.MergeSchema
	opts.PartitionBy = l.options.PartitionBy
	opts.Properties = l.options.Properties
	opts.CommitOptions = l.options.CommitOptions
	opts.DeleteMissing = l.batch.Replace
	opts.AllowEmpty = true
	opts.ForgetDeletes = opts.ForgetDeletes && !l.feed.past.upserted
	result, err := l.table.Upsert(ctx, unwrap.Frame(l.batch.Rows), opts)
	if err == nil || errors.Is(err, deltaerr.ErrCommitUnknown) {
		l.feed.past.upserted = true
	}
	return result.Commit, countsOf(result), err
}

func countsOf(r table.MergeResult) Counts {
	return Counts{Inserted: r.Inserted, Updated: r.Updated, Deleted: r.Deleted, BadRows: r.BadRows}
}

func (l *load) write(ctx context.Context) (table.Commit, Counts, error) {
	opts := table.WriteOptions{OnEmpty: table.AllowEmpty, SaveOptions: write.SaveOptions{
		Mode:        write.Append,
		MergeSchema: l.options.MergeSchema,
		PartitionBy: l.options.PartitionBy,
		Properties:  l.options.Properties,
		Commit:      commit.Options{CommitOptions: l.options.CommitOptions},
	}}
	rows := unwrap.Frame(l.batch.Rows)
	if l.options.CleanNames {
		rows = rows.CleanNames()
	}
	if l.batch.Replace {
		if err := l.overwrite(ctx, rows, &opts.SaveOptions); err != nil {
			return table.Commit{}, Counts{}, err
		}
	}
	result, err := l.table.Write(ctx, rows, opts)
	return result.Commit, Counts{Inserted: result.Rows, BadRows: result.BadRows}, err
}

// overwrite makes a write replace the rows. It replaces the schema too only if adding
// columns will not do, as that loses their comments, rules and indexes.
func (l *load) overwrite(ctx context.Context, rows *frame.Frame, opts *write.SaveOptions) error {
	opts.Mode = write.Overwrite
	snap, err := commit.Latest(ctx, l.table.Log)
	if snap == nil || err != nil {
		return err
	}
	columns, err := rows.Schema(ctx)
	if err != nil {
		return err
	}
	misfit := firstMisfit(snap.Schema(), columns)
	if misfit != "" {
		l.table.Env.Logger.Warn(fmt.Sprintf("%s takes its source's columns in place of its own, and loses their comments and rules, since %s", l.table, misfit))
	}
	opts.OverwriteSchema = misfit != "" || len(snap.Schema()) == 0
	opts.MergeSchema = !opts.OverwriteSchema
	if len(opts.PartitionBy) == 0 {
		opts.PartitionBy = snap.PartitionColumns()
	}
	return nil
}

// firstMisfit says why a table's columns cannot stay as they are for a source's rows, or is "".
func firstMisfit(table, source schema.Schema) string {
	source = source.Plain().AsNullable()
	index := source.Indexer()
	for i, f := range table.Plain().AsNullable() {
		switch j := index(f.Name); {
		case j < 0 && write.IsComputed(table[i]):
		case j < 0 || source[j].Name != f.Name:
			return fmt.Sprintf("the source has no column %s", schema.Quote(f.Name))
		case !source[j].Type.Equal(f.Type):
			return fmt.Sprintf("%s is %s in the source, and not %s", schema.Quote(f.Name), source[j].Type, f.Type)
		}
	}
	return ""
}

// checkStillMissing has the source opened again if another writer has made the table,
// which then needs no choice of ours.
func (l *load) checkStillMissing(_ context.Context, on *txlog.Snapshot) error {
	if on == nil {
		return nil
	}
	return deltaerr.ConcurrentWrite.Errorf("another writer has created %s meanwhile", l.table)
}

// checkMayReplace keeps a source that is new to a table from removing the rows of others,
// and any source from removing a history's.
func (f *feed) checkMayReplace(ctx context.Context, on *txlog.Snapshot) error {
	if on != nil && write.IsHistory(on.Metadata()) {
		advice := deltaerr.Advice{deltaerr.Do("choose another table, whose change data feed can keep the earlier states")}
		return deltaerr.UnsupportedFeature.Advise(advice, "%s is a history, which a copy of the source would replace", f.table)
	}
	position := f.position.Load()
	if on == nil || !position.IsEmpty() || position.IsForgotten() {
		return nil
	}
	files, err := on.Files(ctx)
	if err != nil || files.Len() == 0 {
		return err
	}
	advice := deltaerr.Advice{deltaerr.Do("choose another table"), deltaerr.StartOver.Use("to replace them")}
	return deltaerr.TableExists.Advise(advice, "%s has rows that did not come from this source, whose first copy would remove them", f.table)
}
