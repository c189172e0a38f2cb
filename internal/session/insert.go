package session

import (
	"cmp"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

func insertResult(r table.WriteResult) Result {
	row := struct {
		Affected int64 `delta:"num_affected_rows"`
		Inserted int64 `delta:"num_inserted_rows"`
		Version  int64 `delta:"version"`
	}{Affected: r.Rows, Inserted: r.Rows, Version: r.Version}
	return Result{Rows: frame.FromRow(row), RowsAffected: r.Rows, Commit: r.Commit}
}

type insert struct {
	*sql.Insert
	readsItsTable
}

func (insert) about() (string, effect) { return "INSERT", commits }

func (s insert) target() *sql.TableRef { return s.Table }

func (insert) replayed(c table.Commit) Result { return insertResult(table.WriteResult{Commit: c}) }

func (s insert) run(x *execution) (Result, error) {
	t, snap, err := x.snapshot(s.Table)
	if err != nil {
		return Result{}, err
	}
	expressions, err := x.queries.Expressions(x.ctx)
	if err != nil {
		return Result{}, err
	}
	evolve := s.Evolve || x.autoMerge
	columns := &table.InsertColumns{ByName: s.ByName, AllowExtra: evolve && s.Columns == nil}
	inPartition, err := fixPartition(s.Partition, expressions, snap.Layout(), columns)
	if err != nil {
		return Result{}, err
	}
	columns.Targets, err = s.targets(snap.Schema(), columns.Fixed)
	if err != nil {
		return Result{}, err
	}
	q, err := s.withDefaultsFilled(columns)
	if err != nil {
		return Result{}, err
	}
	replaceWhere, err := expressions.Convert(s.ReplaceWhere, func() (bind.Relation, error) { return bind.Header(snap.Schema(), nil), nil })
	if err != nil {
		return Result{}, err
	}
	rows := expressions.Rows(&sql.Subquery{Query: q}, bind.Destination{Columns: columns.Targets, ByName: s.ByName})

	opts := table.WriteOptions{
		SaveOptions:  write.SaveOptions{Mode: write.Append, MergeSchema: evolve, MustExist: true, Assign: true, Commit: x.commit},
		ReplaceWhere: replaceWhere,
		OnEmpty:      table.EmptyAsInSQL,
		Insert:       columns,
	}
	opts.Commit.Refreshed = true
	if s.Overwrite || s.ReplaceWhere != nil {
		opts.Mode = write.Overwrite
	}
	if s.Overwrite && x.dynamicPartitions {
		opts.DynamicPartitions = true
	} else if s.Overwrite {
		opts.ReplaceWhere = inPartition
	}
	result, err := t.Write(x.ctx, rows, opts)
	return insertResult(result), err
}

// fixPartition adds the values of a PARTITION clause to columns. It returns the
// condition that a row has them, or nil if there are none.
func fixPartition(partition []sql.Assignment, expressions *frame.Expressions, layout *txlog.Layout, columns *table.InsertColumns) (*expr.Expr, error) {
	var condition *expr.Expr
	for _, a := range partition {
		f, path, err := layout.Schema.Resolve(schema.Path(a.Path))
		if err != nil {
			return nil, err
		}
		if len(path) > 1 || !layout.IsPartition(f.Name) {
			return nil, deltaerr.InvalidArgument.Errorf("%s is not a partition column; the table is partitioned by %v", path, layout.PartitionColumns)
		}
		if a.Value == nil {
			continue
		}
		e, err := expressions.Convert(a.Value, nil)
		if err != nil {
			return nil, err
		}
		value, err := expressions.Evaluate(e.For(f.Type), f.Type)
		if err != nil {
			return nil, err
		}
		columns.Fixed = append(columns.Fixed, schema.Column(f.Name, f.Type))
		columns.FixedValues = append(columns.FixedValues, value)
		condition = expr.And(condition, expr.Call("<=>", expr.Name(f.Name), expr.Literal(value, f.Type)))
	}
	return condition, nil
}

// targets returns the columns that the statement lists, or else all that are not fixed.
func (s insert) targets(all, fixed schema.Schema) (schema.Schema, error) {
	if s.Columns == nil {
		return slices.DeleteFunc(slices.Clone(all), func(f schema.Field) bool { return fixed.Index(f.Name) >= 0 }), nil
	}
	var listed schema.Schema
	for _, name := range s.Columns {
		f, _, err := all.Resolve(schema.Path{name})
		if err != nil {
			return nil, err
		}
		listed = append(listed, f)
	}
	return listed, nil
}

// withDefaultsFilled returns the query, with each DEFAULT of a VALUES list replaced. It
// takes out of the targets those that the list leaves to the writer.
func (s insert) withDefaultsFilled(columns *table.InsertColumns) (*sql.Query, error) {
	values, isValues := s.Query.Body.(*sql.Values)
	columns.Unnamed = isValues
	if !isValues || s.ByName || len(values.Rows[0]) != len(columns.Targets) {
		return s.Query, nil
	}
	hasDefault := func(row []sql.Expr) bool { return slices.ContainsFunc(row, sql.IsDefault) }
	if !slices.ContainsFunc(values.Rows, hasDefault) {
		return s.Query, nil
	}
	rows := make([][]sql.Expr, len(values.Rows))
	var kept schema.Schema
	for i, f := range columns.Targets {
		cells, err := filledColumn(lists.Map(values.Rows, func(row []sql.Expr) sql.Expr { return row[i] }), f)
		if err != nil {
			return nil, err
		}
		if cells != nil {
			kept = append(kept, f)
		}
		for r, cell := range cells {
			rows[r] = append(rows[r], cell)
		}
	}
	columns.Targets = kept
	q := *s.Query
	q.Body = &sql.Values{Rows: rows}
	return &q, nil
}

// filledColumn replaces each DEFAULT among the values for a column, in place. It returns
// nil for a generated or identity column that is DEFAULT in every row.
func filledColumn(cells []sql.Expr, f schema.Field) ([]sql.Expr, error) {
	first := slices.IndexFunc(cells, sql.IsDefault)
	if first < 0 {
		return cells, nil
	}
	if write.IsComputed(f) {
		if slices.ContainsFunc(cells, func(cell sql.Expr) bool { return !sql.IsDefault(cell) }) {
			return nil, deltaerr.UnsupportedFeature.At(cells[first].Pos(), "generated column %s must be DEFAULT in all rows or in none", schema.Quote(f.Name))
		}
		return nil, nil
	}
	fallback, parameters, err := sql.ParseExpr(cmp.Or(f.Text(schema.DefaultKey), "NULL"))
	if err := cmp.Or(err, parameters.Check(0)); err != nil {
		return nil, err
	}
	for i, cell := range cells {
		if sql.IsDefault(cell) {
			cells[i] = fallback
		}
	}
	return cells, nil
}
