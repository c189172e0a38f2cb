package session

import (
	"errors"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
)

// previewRows is the most that VALIDATE returns, as in Databricks.
const previewRows = 50

type copyInto struct{ *sql.CopyInto }

func (s copyInto) about() (string, effect) {
	if s.Validate {
		return "COPY INTO", reads
	}
	return "COPY INTO", commits
}

func (s copyInto) target() *sql.TableRef { return s.Table }

func (copyInto) replayed(c table.Commit) Result {
	return copyResult(table.CopyResult{WriteResult: table.WriteResult{Commit: c}})
}

func (copyInto) restartsAfter(err error) bool {
	return errors.Is(err, sidestate.ErrMoved) || errors.Is(err, deltaerr.ConcurrentWrite)
}

func copyResult(r table.CopyResult) Result {
	row := struct {
		Affected int64 `delta:"num_affected_rows"`
		Inserted int64 `delta:"num_inserted_rows"`
		Corrupt  int64 `delta:"num_skipped_corrupt_files"`
		Version  int64 `delta:"version"`
	}{Affected: r.Rows, Inserted: r.Rows, Corrupt: r.CorruptFiles, Version: r.Version}
	return Result{Rows: frame.FromRow(row), RowsAffected: r.Rows, Commit: r.Commit}
}

func (s copyInto) run(x *execution) (Result, error) {
	opts, err := s.options()
	if err != nil {
		return Result{}, err
	}
	t, snap, err := x.snapshot(s.Table)
	if err != nil {
		return Result{}, err
	}
	opts.Write.Mode = write.Append
	opts.Write.MustExist = true
	opts.Write.MergeSchema = opts.Write.MergeSchema || x.autoMerge
	opts.Write.OnEmpty = table.EmptyAsInSQL
	opts.Write.Commit = x.commit
	opts.NeedsRows = s.Query != nil || opts.Write.MergeSchema
	if err := s.matchColumns(x, snap.Schema(), &opts); err != nil {
		return Result{}, err
	}
	if s.Validate {
		rows, err := t.PreviewCopy(x.ctx, s.limited(opts), previewRows)
		return Result{Rows: rows}, deltaerr.Reword(err, wordCopyAdvice)
	}
	result, err := t.Copy(x.ctx, opts)
	return copyResult(result), deltaerr.Reword(err, wordCopyAdvice)
}

// limited returns the options for the rows that VALIDATE is to check.
func (s copyInto) limited(opts table.CopyOptions) table.CopyOptions {
	if all := opts.Rows; s.ValidateRows > 0 {
		opts.Rows = func(files *frame.Frame) *frame.Frame { return all(files).Limit(s.ValidateRows) }
	}
	return opts
}

// matchColumns settles how the files' columns reach the table's. Those of a query are
// assigned as in an INSERT. Without one they must convert exactly, as in any load, and
// text is parsed as the table's types, so that a fault has its line.
func (s copyInto) matchColumns(x *execution, columns schema.Schema, opts *table.CopyOptions) error {
	targets, err := s.targets(columns)
	if err != nil {
		return err
	}
	if s.Query != nil {
		opts.Write.Assign = true
		opts.Write.Insert = &table.InsertColumns{Targets: targets, ByName: !s.ByPosition, HowByName: "match by name, with neither BY POSITION nor a list of columns"}
		opts.Rows = func(files *frame.Frame) *frame.Frame {
			x.queries.Define(s.Source, files)
			return x.queries.Rows(&sql.Subquery{Query: s.Query}, bind.Destination{Columns: targets, ByName: !s.ByPosition})
		}
		return nil
	}
	opts.Rows = func(files *frame.Frame) *frame.Frame { return files }
	read := &opts.Files.Read
	read.TextTakesTypes = true
	switch {
	case !s.ByPosition && s.Format == "csv" && read.NoHeader && read.Columns == nil && len(columns) > 0 && columns.Index("_c0") < 0:
		// With mergeSchema the values would go to new columns, and leave the table's NULL.
		return deltaerr.MetadataMismatch.Errorf("CSV is read without a header, so its columns are _c0, _c1 and so on, which the table lacks; add FORMAT_OPTIONS ('header' = 'true') or BY POSITION")
	case !s.ByPosition:
	case s.Format != "csv" || !read.NoHeader:
		return deltaerr.UnsupportedFeature.Errorf("matching columns by position is supported only for CSV without a header, or for a query; set 'skipRows' = '1' in place of 'header', or select the columns")
	case read.Columns != nil || read.CleanNames:
		return deltaerr.InvalidOptions.Errorf("by position the columns are the table's, so the options schema and cleanNames cannot be given")
	default:
		read.Columns = chars.AsStored(targets)
	}
	return nil
}

// targets returns the columns that the rows may give, or by position must.
func (s copyInto) targets(all schema.Schema) (schema.Schema, error) {
	switch {
	case !s.ByPosition:
		return slices.DeleteFunc(slices.Clone(all), write.IsAlwaysIdentity), nil
	case len(all) == 0:
		return nil, deltaerr.InsertArity.Errorf("the table has no columns yet, so none can be matched by position")
	case s.Columns == nil:
		return slices.DeleteFunc(slices.Clone(all), write.IsComputed), nil
	}
	var listed schema.Schema
	for _, name := range s.Columns {
		f, _, err := all.Resolve(schema.Path{name})
		if err != nil {
			return nil, err
		}
		if write.IsComputed(f) {
			return nil, deltaerr.InvalidArgument.Errorf("%s is a generated or identity column, and cannot be listed", schema.Quote(f.Name))
		}
		listed = append(listed, f)
	}
	return listed, listed.Validate()
}
