package bloom

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

// A Builder makes the filters of one data file. It is not safe for concurrent
// use. A nil Builder is that of a table without indexes, and does nothing.
type Builder struct {
	schema  schema.Schema
	columns []columnBuilder
	hashes  []uint64
}

type columnBuilder struct {
	index
	distinct hashSet
	rows     int64
}

// NewBuilder returns a builder for every index of the table, or nil if it has none.
func NewBuilder(layout *txlog.Layout) *Builder {
	indexes := indexesOf(layout)
	if len(indexes) == 0 {
		return nil
	}
	b := &Builder{schema: layout.Schema}
	for _, ix := range indexes {
		b.columns = append(b.columns, columnBuilder{index: ix})
	}
	return b
}

// Columns returns the indexes being built, as [Builder.AddValues] numbers them.
func (b *Builder) Columns() []Definition {
	if b == nil {
		return nil
	}
	defs := make([]Definition, len(b.columns))
	for i, c := range b.columns {
		defs[i] = c.Definition
	}
	return defs
}

// Add takes rows of the file, whose columns begin with those of the table.
func (b *Builder) Add(rows arrow.RecordBatch) {
	if b == nil {
		return
	}
	for i := range b.columns {
		b.AddValues(i, batch.Leaf(rows, b.schema, b.columns[i].Path))
	}
}

// AddValues takes values of one indexed column, in its [schema.Type.Arrow] type.
func (b *Builder) AddValues(column int, values arrow.Array) {
	c := &b.columns[column]
	b.hashes = hashValues(b.hashes, values)
	c.distinct.add(b.hashes)
	c.rows += int64(values.Len())
}

// Size returns the bytes held, which grow with the number of distinct values.
func (b *Builder) Size() int64 {
	if b == nil {
		return 0
	}
	words := cap(b.hashes)
	for _, c := range b.columns {
		words += c.distinct.held
	}
	return 8 * int64(words)
}

// Finish returns the filters of the file, which has this many rows, deleted
// ones included. A column of which some rows were not added gets no filter.
func (b *Builder) Finish(add txlog.Add, rows int64) FileFilters {
	var out FileFilters
	if b == nil {
		return out
	}
	for _, c := range b.columns {
		if c.rows == rows {
			c.distinct.compact()
			s := shapeFor(c.distinct.kept, c.FPP)
			out.filters = append(out.filters, filter{c.column, entry{identify(add), s}, s.fill(&c.distinct)})
		}
	}
	return out
}

// FileFilters are the filters of one data file, not yet stored.
type FileFilters struct {
	filters []filter
}

type filter struct {
	column columnID
	entry
	blocks []byte
}

// Size returns the bytes held.
func (f FileFilters) Size() int64 {
	var size int64
	for _, one := range f.filters {
		size += int64(len(one.blocks))
	}
	return size
}

// WritePack durably stores filters, in one pack per column. Call it before the
// commit that adds their files. It returns the packs' keys, with an error too.
// If the commit fails they may be deleted, though they do no harm.
func WritePack(ctx context.Context, store storage.Store, files []FileFilters) (keys []string, err error) {
	columns := map[columnID][]source{}
	for _, file := range files {
		for _, f := range file.filters {
			columns[f.column] = append(columns[f.column], f.source())
		}
	}
	for column, sources := range columns {
		for some := range slices.Chunk(sources, maxPackFiles) {
			p, err := writePack(ctx, store, column, some)
			if keys = append(keys, p.Key); err != nil {
				return keys, err
			}
		}
	}
	return keys, nil
}
