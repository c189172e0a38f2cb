package delta

import (
	"context"
	"strings"

	"github.com/deltastore/deltastore/bloom"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/maintain"
	"github.com/deltastore/deltastore/schema"
)

// A BloomIndex lets lookups and merges skip the files that lack their keys.
type BloomIndex struct {
	// Column is a name, or a dotted path to a field of a struct.
	Column string
	// FPP is the ceiling on the chance that a file without a key is read for
	// it. The default is 0.001.
	FPP float64
	// NumItems is only recorded: filters are sized by each file's real count.
	NumItems int64
}

// A BloomResult is the outcome of creating bloom indexes.
type BloomResult struct {
	Commit
	// NumIndexedFiles counts the existing files that were read to index them.
	NumIndexedFiles int64
}

// Frame returns the result as one row.
func (r BloomResult) Frame() *Frame {
	return rowFrame(struct {
		Version int64 `delta:"version"`
		Indexed int64 `delta:"num_indexed_files"`
	}{r.Version, r.NumIndexedFiles})
}

// CreateBloomIndex defines indexes, which every later write keeps up, and
// indexes the existing files without rewriting them. Creating one again replaces
// its options, and indexes the files that other engines have added.
func (t *Table) CreateBloomIndex(ctx context.Context, indexes ...BloomIndex) (BloomResult, error) {
	return t.CreateBloomIndexWith(ctx, CommitOptions{}, indexes...)
}

// CreateBloomIndexWith is [Table.CreateBloomIndex] with options for the commit.
func (t *Table) CreateBloomIndexWith(ctx context.Context, opts CommitOptions, indexes ...BloomIndex) (BloomResult, error) {
	if len(indexes) == 0 {
		return BloomResult{}, deltaerr.InvalidArgument.Errorf("name at least one column to index")
	}
	defs := make([]bloom.Definition, len(indexes))
	for i, index := range indexes {
		paths, err := parsePaths([]string{index.Column})
		if err != nil {
			return BloomResult{}, err
		}
		defs[i] = bloom.Definition{Path: paths[0], FPP: index.FPP, NumItems: index.NumItems}
	}
	result, indexed, err := maintain.CreateIndexes(ctx, t.env, t.log, defs, opts.internal())
	return BloomResult{commitOf(result), int64(indexed)}, err
}

// DropBloomIndex drops the indexes on columns, or all if none is named.
// [Table.Vacuum] deletes their files.
func (t *Table) DropBloomIndex(ctx context.Context, columns ...string) (Commit, error) {
	return t.DropBloomIndexWith(ctx, CommitOptions{}, columns...)
}

// DropBloomIndexWith is [Table.DropBloomIndex] with options for the commit.
func (t *Table) DropBloomIndexWith(ctx context.Context, opts CommitOptions, columns ...string) (Commit, error) {
	paths, err := parsePaths(columns)
	if err != nil {
		return Commit{}, err
	}
	result, err := maintain.DropIndexes(ctx, t.env, t.log, paths, opts.internal())
	return commitOf(result), err
}

// A BloomIndexInfo describes an index, and how much of the table it covers.
type BloomIndexInfo struct {
	BloomIndex
	FilesIndexed, FilesTotal int64
	// Statement is the SQL that creates the index.
	Statement string
}

// BloomIndexes is a table's indexes, in column order.
type BloomIndexes []BloomIndexInfo

// BloomIndexes describes the indexes of the newest version.
func (t *Table) BloomIndexes(ctx context.Context) (BloomIndexes, error) {
	snap, err := t.log.Latest(ctx)
	if err != nil {
		return nil, err
	}
	files, err := snap.Files(ctx)
	if err != nil {
		return nil, err
	}
	coverage, err := bloom.Cover(ctx, snap, files)
	var indexes BloomIndexes
	for _, c := range coverage {
		indexes = append(indexes, BloomIndexInfo{
			BloomIndex:   BloomIndex{c.Path.String(), c.FPP, c.NumItems},
			FilesIndexed: int64(files.Len() - len(c.Missing)), FilesTotal: int64(files.Len()),
			Statement: c.DDL(t.reference()),
		})
	}
	return indexes, err
}

// reference returns the table as a statement names it.
func (t *Table) reference() string {
	if t.name == "" {
		return schema.Path{"delta", t.Location()}.String()
	}
	return schema.Path(strings.Split(t.name, ".")).String()
}

// Frame returns a row for each index.
func (indexes BloomIndexes) Frame() *Frame {
	type row struct {
		Column       string  `delta:"column"`
		FPP          float64 `delta:"fpp"`
		NumItems     *int64  `delta:"num_items"`
		FilesIndexed int64   `delta:"files_indexed"`
		FilesTotal   int64   `delta:"files_total"`
	}
	rows := make([]row, len(indexes))
	for i, index := range indexes {
		rows[i] = row{index.Column, index.FPP, nil, index.FilesIndexed, index.FilesTotal}
		if index.NumItems != 0 {
			rows[i].NumItems = &index.NumItems
		}
	}
	return FromSlice(rows)
}

// DDL returns the one column statement, with a row for each index.
func (indexes BloomIndexes) DDL() *Frame {
	rows := make([]struct {
		Statement string `delta:"statement"`
	}, len(indexes))
	for i, index := range indexes {
		rows[i].Statement = index.Statement + ";"
	}
	return FromSlice(rows)
}
