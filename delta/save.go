package delta

import (
	"context"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/sqlexpr"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
)

// A SaveMode says what a write does if the table exists.
type SaveMode int

// The save modes.
const (
	// ErrorIfExists fails.
	ErrorIfExists = SaveMode(write.ErrorIfExists)
	// Append adds the rows.
	Append = SaveMode(write.Append)
	// Overwrite replaces the rows, keeping schema, partitioning and properties.
	Overwrite = SaveMode(write.Overwrite)
	// Ignore does nothing.
	Ignore = SaveMode(write.Ignore)
)

// WriteOptions configure a write. The zero value creates a table.
type WriteOptions struct {
	Mode SaveMode
	// PartitionBy, ClusterBy, Properties and Comment describe a new table. Those
	// that are given for an existing one must agree with it.
	PartitionBy []string
	ClusterBy   []string
	Properties  map[string]string
	Comment     string
	// MergeSchema adds the columns and nested fields that the table lacks.
	MergeSchema bool
	// OverwriteSchema, with Overwrite, takes the rows' schema and PartitionBy.
	OverwriteSchema bool
	// ReplaceWhere, with Overwrite, replaces only the rows that meet a SQL
	// condition, which every new row must meet too. Args fill its ? parameters.
	ReplaceWhere string
	Args         []any
	// DynamicPartitions, with Overwrite, replaces only partitions that receive rows.
	DynamicPartitions bool
	// AllowEmpty lets Overwrite remove the table's rows when one of the files that
	// the new ones come from has none. Without it, that fails with [deltaerr.EmptySource].
	AllowEmpty bool
	// BadRows, if set, takes the records that cannot be parsed or that break a rule of the
	// table, once each, and the others are written. It has the columns file, line, text and
	// error, and is created when first needed: get it from [Warehouse.Destination]. Input
	// that is mostly bad still fails, with [deltaerr.TooManyBadRows].
	BadRows *Table
	CommitOptions
}

func (o WriteOptions) parse() (table.WriteOptions, error) {
	clusterBy, err := parsePaths(o.ClusterBy)
	if err != nil {
		return table.WriteOptions{}, err
	}
	parsed := table.WriteOptions{OnEmpty: emptyPolicy(o.AllowEmpty), SaveOptions: write.SaveOptions{
		Mode:              write.Mode(o.Mode),
		PartitionBy:       o.PartitionBy,
		ClusterBy:         clusterBy,
		Properties:        o.Properties,
		Comment:           o.Comment,
		MergeSchema:       o.MergeSchema,
		OverwriteSchema:   o.OverwriteSchema,
		DynamicPartitions: o.DynamicPartitions,
		Commit:            commitOptions(o.CommitOptions),
	}}
	if o.ReplaceWhere != "" {
		parsed.ReplaceWhere, err = sqlexpr.Parse(o.ReplaceWhere, o.Args...)
	} else if len(o.Args) > 0 {
		err = deltaerr.InvalidArgument.Errorf("there are Args, but no ReplaceWhere condition for them")
	}
	return parsed, err
}

func emptyPolicy(allowEmpty bool) table.EmptyPolicy {
	if allowEmpty {
		return table.AllowEmpty
	}
	return table.RefuseEmpty
}

// A WriteResult is the outcome of a write.
type WriteResult struct {
	Commit
	// Rows, Files and Bytes count what was added.
	Rows, Files, Bytes int64
	// BadRows counts the records that were set aside.
	BadRows int64
}

// Frame returns the result as one row.
func (r WriteResult) Frame() *Frame {
	return rowFrame(struct {
		Version int64 `delta:"version"`
		Rows    int64 `delta:"num_output_rows"`
		Files   int64 `delta:"num_files"`
		Bytes   int64 `delta:"num_output_bytes"`
	}{Version: r.Version, Rows: r.Rows, Files: r.Files, Bytes: r.Bytes})
}

func writeResultOf(r table.WriteResult) WriteResult {
	return WriteResult{Commit: Commit(r.Commit), Rows: r.Rows, Files: r.Files, Bytes: r.Bytes, BadRows: r.BadRows}
}

// SaveAsTable writes rows to a table, creating it and its database if need be.
func (w *Warehouse) SaveAsTable(ctx context.Context, name string, rows *Frame, opts WriteOptions) (*Table, error) {
	t, err := w.Destination(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.written(ctx, rows, opts)
}

// Save writes rows to the table at a location, creating it if need be.
func Save(ctx context.Context, location string, rows *Frame, opts WriteOptions, options ...Option) (*Table, error) {
	t, err := tableAt(ctx, location, options)
	if err != nil {
		return nil, err
	}
	return t.written(ctx, rows, opts)
}

func (t *Table) written(ctx context.Context, rows *Frame, opts WriteOptions) (*Table, error) {
	if _, err := t.Write(ctx, rows, opts); err != nil {
		return nil, err
	}
	return t, nil
}

// Append adds rows to the table.
func (t *Table) Append(ctx context.Context, rows *Frame) (WriteResult, error) {
	return t.Write(ctx, rows, WriteOptions{Mode: Append})
}

// Write writes rows in one commit. Columns are matched by name, in any order or
// letter case, and those that the rows lack are NULL or take their default. A
// value that does not convert exactly to its column's type fails the write.
func (t *Table) Write(ctx context.Context, rows *Frame, opts WriteOptions) (WriteResult, error) {
	parsed, err := opts.parse()
	if err != nil {
		return WriteResult{}, err
	}
	result, err := t.withBadRows(opts.BadRows).Write(ctx, rows.internal(), parsed)
	return writeResultOf(result), err
}

// PreviewWrite returns the schema that Write would leave, and writes nothing. It
// reads all of rows, and fails as Write would on one that does not fit the table.
func (t *Table) PreviewWrite(ctx context.Context, rows *Frame, opts WriteOptions) (schema.Schema, error) {
	parsed, err := opts.parse()
	if err != nil {
		return nil, err
	}
	return t.withBadRows(opts.BadRows).PreviewWrite(ctx, rows.internal(), parsed)
}
