package session

import (
	"errors"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/alter"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/write"
)

// createTable is CREATE or REPLACE TABLE without a query.
type createTable struct{ *sql.CreateTable }

func (s createTable) about() (string, effect) {
	// A script may make sure of its table before the change that its transaction id is for.
	if s.IfNotExists {
		return "CREATE TABLE", writes
	}
	return "CREATE TABLE", commits
}

func (createTable) restartsAfter(err error) bool {
	return errors.Is(err, deltaerr.ConcurrentCatalogChange)
}

func (s createTable) run(x *execution) (Result, error) {
	return x.create(s.CreateTable, func(t *table.Table, definition write.Definition) (Result, error) {
		definition.IsPlaceholder = len(definition.Schema) == 0 && len(definition.PartitionBy) == 0 && s.Table.Name != nil && !s.Replace
		committed, err := t.Create(x.ctx, definition, alter.CreateOptions{
			IfNotExists: s.IfNotExists,
			Replace:     s.Replace,
			MustExist:   s.MustExist,
			ByName:      true,
			Commit:      x.commit,
		})
		return commitResult(committed), err
	})
}

// createTableAs is CREATE or REPLACE TABLE with a query.
type createTableAs struct{ *sql.CreateTable }

func (createTableAs) about() (string, effect) { return "CREATE TABLE AS", commits }

func (s createTableAs) target() *sql.TableRef { return s.Table }

func (createTableAs) replayed(c table.Commit) Result {
	return insertResult(table.WriteResult{Commit: c})
}

func (createTableAs) restartsAfter(err error) bool {
	return errors.Is(err, deltaerr.ConcurrentCatalogChange) || errors.Is(err, deltaerr.ConcurrentWrite)
}

func (s createTableAs) run(x *execution) (Result, error) {
	opts := write.SaveOptions{
		Replace:   s.Replace,
		MustExist: s.MustExist,
		ByName:    true,
		Wording:   wordForQuery,
		Commit:    x.commit,
	}
	if s.Replace {
		opts.Mode = write.Overwrite
	} else if s.IfNotExists {
		opts.Mode = write.Ignore
	}
	return x.create(s.CreateTable, func(t *table.Table, definition write.Definition) (Result, error) {
		opts.PartitionBy = definition.PartitionBy
		opts.ClusterBy = definition.ClusterBy
		opts.Properties = definition.Properties
		opts.Comment = definition.Comment
		rows := x.queries.Rows(&sql.Subquery{Query: s.Query}, bind.Destination{})
		result, err := t.Write(x.ctx, rows, table.WriteOptions{SaveOptions: opts, OnEmpty: table.EmptyAsInSQL})
		return insertResult(result), err
	})
}
