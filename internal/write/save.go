package write

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// A Mode says what [Save] does if the table exists.
type Mode int

// The modes.
const (
	ErrorIfExists Mode = iota
	Append
	Overwrite
	Ignore
)

// String returns the mode's name in the history.
func (m Mode) String() string {
	return [...]string{"ErrorIfExists", "Append", "Overwrite", "Ignore"}[m]
}

// SaveOptions are the options of [Save].
type SaveOptions struct {
	Mode Mode
	// PartitionBy, ClusterBy, Properties and Comment describe a new table. For
	// one that stays, those that are given must agree with it.
	PartitionBy []string
	ClusterBy   []schema.Path
	Properties  map[string]string
	Comment     string
	MergeSchema bool
	// These need mode Overwrite. OverwriteSchema takes the data's schema and the
	// given partitioning; Replace also drops the table's properties.
	// DynamicPartitions replaces only the partitions that receive rows.
	OverwriteSchema, Replace, DynamicPartitions bool
	// MustExist refuses to create the table.
	MustExist bool
	// Empty guards an overwrite.
	Empty EmptyGuard
	// Assign converts values as SQL assignment does, not only exactly.
	Assign bool
	// ByName says that the user named the table rather than its location, and
	// Managed that the warehouse owns its folder. They shape errors and history.
	ByName, Managed bool
	// Wording, if set, words the advice of notes, which do not pass the caller as errors do.
	Wording deltaerr.Wording
	Commit  commit.Options
}

func (o SaveOptions) validate() error {
	switch {
	case o.Mode < ErrorIfExists || o.Mode > Ignore:
		return deltaerr.InvalidArgument.Errorf("there is no save mode %d", o.Mode)
	case o.Mode != Overwrite && (o.OverwriteSchema || o.Replace || o.DynamicPartitions):
		return deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.OverwriteMode.Use("")},
			"only an overwrite can replace the schema or some partitions")
	case o.DynamicPartitions && (o.OverwriteSchema || o.Replace):
		return deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.MergeSchema.Use("to add columns")},
			"a dynamic partition overwrite keeps other partitions, so it cannot overwrite the schema")
	}
	return nil
}

// CheckEmpty applies the guard to a source of so many rows.
func (o SaveOptions) CheckEmpty(ctx context.Context, e *env.Env, snap *txlog.Snapshot, sourceRows int64) error {
	if o.DynamicPartitions && snap != nil && len(snap.PartitionColumns()) > 0 && sourceRows == 0 {
		return nil // No partition is replaced.
	}
	return o.Empty.Check(ctx, e, snap, sourceRows)
}

// A SaveResult is the outcome of [Save].
type SaveResult struct {
	commit.Result
	// MappedFor is as in [Target].
	MappedFor schema.Path
}

// Save writes a stream to a table, which it creates if need be.
func Save(ctx context.Context, e *env.Env, log *txlog.Log, source batch.Stream, opts SaveOptions) (SaveResult, error) {
	if err := opts.validate(); err != nil {
		return SaveResult{}, err
	}
	s := &saver{ctx: ctx, env: e, log: log, source: source, options: opts}
	result, err := commit.Run(ctx, log, opts.Commit.From(source, log), s)
	if err != nil || !result.Committed {
		return SaveResult{Result: result}, err
	}
	s.target.Announce(e, AdviseCleanNames(opts.Wording))
	return SaveResult{result, s.target.MappedFor}, nil
}

// Preview returns the rows that Save would write, in the schema that it would
// leave. They fail where Save would, and nothing is written.
func Preview(ctx context.Context, e *env.Env, log *txlog.Log, source batch.Stream, opts SaveOptions) (batch.Stream, error) {
	if err := opts.validate(); err != nil {
		return batch.Stream{}, err
	}
	snap, err := commit.Latest(ctx, log)
	if err != nil {
		return batch.Stream{}, err
	}
	if snap != nil && opts.Mode == Ignore {
		return batch.Stream{Schema: snap.Layout().Schema, Batches: func(func(arrow.RecordBatch, error) bool) {}}, nil
	}
	target, err := opts.Target(e, log, snap, source.Schema)
	if err != nil {
		return batch.Stream{}, err
	}
	filler, err := NewFiller(e, target.Layout)
	if err != nil {
		return batch.Stream{}, err
	}
	rules, err := NewRules(At(e, filler.now), target.Layout)
	if err != nil {
		return batch.Stream{}, err
	}
	var sourceRows int64
	enforced := batch.Map(filler.Conform(source, opts.fitOptions().CastMode()), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		if err := rules.Enforce(b.Columns(), int(b.NumRows())); err != nil {
			return nil, err
		}
		sourceRows += b.NumRows()
		return b, nil
	})
	checked := func(yield func(arrow.RecordBatch, error) bool) {
		for b, err := range enforced {
			if !yield(b, err) || err != nil {
				return
			}
		}
		if err := opts.CheckEmpty(ctx, e, snap, sourceRows); err != nil {
			yield(nil, err)
		}
	}
	return batch.Stream{Schema: target.Layout.Schema, Batches: checked}, nil
}

// Target returns the table that saving rows of data to snap would leave.
func (o SaveOptions) Target(e *env.Env, log *txlog.Log, snap *txlog.Snapshot, data schema.Schema) (Target, error) {
	def := Definition{Schema: data.Plain(), PartitionBy: o.PartitionBy, ClusterBy: o.ClusterBy, Properties: o.Properties, Comment: o.Comment}
	switch location := log.Store().Location(); {
	case snap == nil && o.MustExist:
		return Target{}, deltaerr.TableNotFound.Errorf("there is no Delta table at %s", location)
	case snap == nil || o.Replace:
		return Define(e, snap, def)
	case o.Mode == ErrorIfExists:
		return Target{}, ExistsError(log, o.ByName, deltaerr.AppendMode.Use("to add rows"), deltaerr.OverwriteMode.Use("to replace them"), deltaerr.IgnoreMode.Use("to leave it"))
	case o.OverwriteSchema:
		return redefine(e, snap, def)
	}
	if err := o.CheckAgrees(snap); err != nil {
		return Target{}, err
	}
	return Fit(e, snap, data, o.fitOptions())
}

// ExistsError returns the error for creating a table that is already there.
func ExistsError(log *txlog.Log, byName bool, advice ...deltaerr.Remedy) error {
	class := deltaerr.PathExists
	if byName {
		class = deltaerr.TableExists
	}
	return class.Advise(advice, "the table at %s already exists", log.Store().Location())
}

func (o SaveOptions) fitOptions() FitOptions {
	return FitOptions{MergeSchema: o.MergeSchema, Assign: o.Assign}
}

// redefine gives a table another schema and partitioning, and keeps the rest.
func redefine(e *env.Env, snap *txlog.Snapshot, def Definition) (Target, error) {
	m, err := snap.Metadata().WithProperties(def.Properties, nil)
	if err != nil {
		return Target{}, err
	}
	m.PartitionColumns = def.PartitionBy
	m.Description = cmp.Or(def.Comment, m.Description)
	m, err = m.WithSchema(def.Schema)
	if err != nil {
		return Target{}, err
	}
	if def.ClusterBy == nil {
		def.ClusterBy = snap.Layout().ClusteringColumns
	}
	return NewTarget(e, snap, m, def.ClusterBy)
}

// CheckAgrees refuses options that an existing table would silently not get.
func (o SaveOptions) CheckAgrees(snap *txlog.Snapshot) error {
	layout := snap.Layout()
	m := snap.Metadata()
	if len(o.PartitionBy) > 0 && !slices.EqualFunc(o.PartitionBy, layout.PartitionColumns, strings.EqualFold) {
		return deltaerr.MetadataMismatch.Advise(deltaerr.Advice{deltaerr.Do("leave the partitioning out"), deltaerr.OverwriteSchema.Use("to replace the table")},
			"the table is partitioned by %v, not %v", layout.PartitionColumns, o.PartitionBy)
	}
	samePath := func(a, b schema.Path) bool { return slices.EqualFunc(a, b, strings.EqualFold) }
	if len(o.ClusterBy) > 0 && !slices.EqualFunc(o.ClusterBy, layout.ClusteringColumns, samePath) {
		return deltaerr.InvalidClustering.Errorf("the table is clustered by %v, not %v; change that with ALTER TABLE ... CLUSTER BY", layout.ClusteringColumns, o.ClusterBy)
	}
	if len(o.Properties) == 0 {
		return nil
	}
	next, err := m.WithProperties(o.Properties, nil)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(o.Properties)) {
		for set, value := range next.Configuration {
			if strings.EqualFold(set, key) && !hasSetting(snap, set, value) {
				return deltaerr.MetadataMismatch.Errorf("the table exists, and its property %s is not %q; change that with ALTER TABLE ... SET TBLPROPERTIES", key, value)
			}
		}
	}
	return nil
}

// hasSetting knows the properties that go into the protocol and are not stored.
func hasSetting(snap *txlog.Snapshot, key, value string) bool {
	if feature, ok := strings.CutPrefix(key, "delta.feature."); ok {
		return snap.Supports(txlog.Feature(feature))
	}
	return key == "delta.minReaderVersion" || key == "delta.minWriterVersion" || strings.EqualFold(snap.Metadata().Configuration[key], value)
}

type saver struct {
	ctx     context.Context
	env     *env.Env
	log     *txlog.Log
	source  batch.Stream
	options SaveOptions

	target Target
	// Once the source has been read, these are its files, the layout that they
	// were written for, and what filled them.
	output  commit.Output
	emptied []emptied
	written *txlog.Layout
	filler  *Filler
}

// Attempt implements [commit.Operation].
func (s *saver) Attempt(_ context.Context, snap *txlog.Snapshot) (_ *commit.Change, err error) {
	o := s.options
	if snap != nil && o.Mode == Ignore {
		return nil, nil
	}
	s.target, err = o.Target(s.env, s.log, snap, s.source.Schema)
	if err != nil {
		return nil, err
	}
	if snap != nil && o.Mode == Overwrite && snap.Config().AppendOnly && !o.DynamicPartitions {
		return nil, deltaerr.AppendOnly.Errorf("the table is append-only; to overwrite it, first set delta.appendOnly=false")
	}
	if s.written == nil || !accepts(s.target.Layout, s.written) {
		if err := s.write(); err != nil {
			return nil, err
		}
	}

	change := s.target.Change(s.operation(snap))
	change.Output = s.output
	change.Metrics = s.output.Metrics()
	change.Metadata, err = s.filler.Metadata(s.target)
	if err != nil || snap == nil || o.Mode != Overwrite {
		return change, err
	}
	if err := o.CheckEmpty(s.ctx, s.env, snap, s.output.Rows); err != nil {
		return change, err
	}
	if o.DynamicPartitions && len(snap.PartitionColumns()) > 0 {
		return change, s.replacePartitions(snap, change)
	}
	return change, RemoveAll(s.ctx, s.env, snap, change)
}

// write reads the source, the first time. If a winner then changes the table so
// that the files no longer fit it, it reads those instead: that is rare, and
// spooling the source for it would slow every write.
func (s *saver) write() (err error) {
	source := s.source
	layout := s.target.Layout
	if s.written != nil {
		source, err = s.reread()
		if err != nil {
			return err
		}
	}
	s.filler, err = NewFiller(s.env, layout)
	if err != nil {
		return err
	}
	w, err := NewWriter(s.ctx, s.env, s.log, layout, WriterOptions{DataChange: true, Now: s.filler.now})
	if err != nil {
		return err
	}
	s.written = layout
	s.output, err = w.WriteAll(s.filler.Conform(source, s.options.fitOptions().CastMode()))
	s.emptied = w.emptied
	return err
}

func (s *saver) operation(snap *txlog.Snapshot) (string, map[string]any) {
	switch o := s.options; {
	case o.Replace && o.MustExist:
		return "REPLACE TABLE AS SELECT", s.target.Parameters(o.Managed)
	case o.Replace || o.ByName && o.Mode == Overwrite && !o.DynamicPartitions && !o.MustExist:
		return "CREATE OR REPLACE TABLE AS SELECT", s.target.Parameters(o.Managed)
	case o.ByName && snap == nil:
		return "CREATE TABLE AS SELECT", s.target.Parameters(o.Managed)
	default:
		return "WRITE", map[string]any{"mode": o.Mode.String(), "partitionBy": append([]string{}, o.PartitionBy...)}
	}
}
