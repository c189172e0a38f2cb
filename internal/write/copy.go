package write

import (
	"cmp"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/parquetio"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// CanCopy reports whether [Writer.CopyRowGroup] takes a row group of one of the
// table's files. It may be called from any goroutine.
func (w *Writer) CanCopy(src *scan.File, group int) bool {
	if w.options.RowTracking && w.layout.Config.RowTracking {
		return false // The rows' ids follow from their places in src.
	}
	g := src.Parquet().RowGroups()[group]
	if deleted := src.Deleted(); deleted != nil {
		first := deleted.Iterator()
		if first.AdvanceIfNeeded(uint64(g.FirstRow)); first.HasNext() && int64(first.PeekNext()) < g.FirstRow+g.Rows {
			return false
		}
	}
	like, err := parquetio.NewWriter(io.Discard, w.physical, w.parquet)
	return err == nil && like.CanCopy(src.Parquet(), group)
}

// CopyRowGroup adds a row group of src, mostly as bytes. The columns in replace,
// by their positions in the table, take the given values, which are not checked
// against the table's rules. None may be a partition column.
func (w *Writer) CopyRowGroup(src *scan.File, group int, replace map[int]arrow.Array) (err error) {
	defer batch.Recover(&err)
	if err := cmp.Or(w.ctx.Err(), w.unwritable); err != nil {
		return err
	}
	s, err := w.sinkLike(src)
	if err == nil {
		err = s.open()
	}
	if err != nil {
		return err
	}
	stored := map[int]arrow.Array{}
	for i, column := range w.dataColumns {
		if values, ok := replace[column]; ok {
			stored[i] = w.storedColumn(i, values)
		}
	}
	if err := s.file.parquet.CopyRowGroup(src.Parquet(), group, stored); err != nil {
		return s.failed(err)
	}
	if err := s.index(src, group, replace); err != nil {
		return err
	}
	return s.rollIfFull()
}

// sinkLike returns the sink of the partition that src is in.
func (w *Writer) sinkLike(src *scan.File) (_ *sink, err error) {
	if w.router == nil {
		return w.sink, nil
	}
	row := make([]arrow.Array, len(w.input))
	for i, f := range w.input {
		row[i] = batch.Nulls(f.Type.Arrow(), 1)
	}
	var keys []arrow.Array
	files := w.layout.FilesOf([]txlog.Add{src.Add()})
	for _, column := range w.partitionColumns {
		if row[column], err = files.Partition(w.input[column].Name); err != nil {
			return nil, err
		}
		keys = append(keys, batch.Relabel(row[column], keyType(w.input[column].Type).Arrow()))
	}
	r := w.router
	id := r.keys.Insert(keys, nil)[0]
	if int(id) == len(r.partitions) {
		r.partitions = append(r.partitions, new(partition))
	}
	return r.sinkOf(r.partitions[id], batch.New(w.input, row, 1))
}

// index adds the values of a copied row group to the file's bloom filters.
func (s *sink) index(src *scan.File, group int, replace map[int]arrow.Array) error {
	table, filters := s.w.layout.Schema, s.file.filters
	if filters == nil {
		return nil
	}
	var unread []schema.Path
	for i, index := range filters.Columns() {
		column := table.Index(index.Path[0])
		if values, ok := replace[column]; ok {
			one := table[column : column+1]
			filters.AddValues(i, batch.Leaf(batch.New(one, []arrow.Array{values}, values.Len()), one, index.Path))
		} else {
			unread = append(unread, index.Path)
		}
	}
	if unread == nil {
		return nil
	}
	wanted := table.Prune(unread...)
	for b, err := range src.Read(s.w.ctx, scan.FileOptions{Schema: wanted, RowGroups: []int{group}}) {
		if err != nil {
			return err
		}
		for i, index := range filters.Columns() {
			if slices.ContainsFunc(unread, func(p schema.Path) bool { return slices.Equal(p, index.Path) }) {
				filters.AddValues(i, batch.Leaf(b, wanted, index.Path))
			}
		}
	}
	return nil
}
