package fileformat

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// A partitionValue is what a folder's name gives a column, and the origin of that.
type partitionValue struct{ value, origin arrow.Array }

// partitionColumns returns the columns that folders such as day=2024-01-31 add
// to those of the files, and gives each input its values. The values are put
// through the survey and the load as if they were f, a CSV file.
func (src *Source) partitionColumns(ctx context.Context, f *textFile) (schema.Schema, error) {
	s := f.settings
	inputs := src.inputs
	own := src.schema
	f.layout = sniff.NewLayout(&s.given, sniff.CSV, nil)
	f.surveyed = newRoot(slices.Concat(own, s.types))
	var text []byte
	for row, in := range inputs {
		for folder := range strings.SplitSeq(in.folders, "/") {
			name, value, ok := strings.Cut(folder, "=")
			name = unescapeFolder(name)
			if !ok || name == "" {
				continue
			}
			name = s.given.ColumnName(name)
			c := f.surveyed.field(name)
			if c == nil {
				c = f.surveyed.addField(name)
			}
			start := len(text)
			if value != scalar.NullFolder {
				text = append(text, unescapeFolder(value)...)
			}
			c.pad(row)
			c.cells = append(c.cells[:row], raw.NewCell(raw.Bare, start, len(text)))
		}
	}

	values := &chunk{Chunk: raw.NewChunk(text, 0), file: f}
	for _, c := range f.surveyed.fields {
		c.pad(len(inputs))
		c.Observe(f.layout, values.Chunk, c.cells)
	}
	f.settle()
	src.numberColumns(f)
	var columns schema.Schema
	for _, c := range f.surveyed.fields {
		if c.Type.Kind.IsNested() {
			continue
		}
		if c.Ambiguity() != nil && c.Type.Kind == schema.Void {
			c.Type = schema.Of(schema.String)
		}
		c.infer()
		c.prepare(c, f)
		origins := &column{Column: sniff.Column{Type: filetext.Type()}, cells: c.cells}
		origins.prepare(c, f)
		if err := addAll(values, []*column{c, origins}); err != nil {
			return nil, f.locate(ctx, err)
		}
		all := partitionValue{value: c.builder.finish(), origin: origins.builder.finish()}
		for row, in := range inputs {
			if c.cells[row].Kind() == raw.Absent {
				continue
			}
			if in.partitions == nil {
				in.partitions = map[string]partitionValue{}
			}
			in.partitions[raw.Fold(c.name)] = partitionValue{value: batch.Slice(all.value, row, row+1), origin: batch.Slice(all.origin, row, row+1)}
		}
		if own.Index(c.name) < 0 {
			columns = append(columns, schema.Column(c.name, c.Type))
		}
	}
	return columns, nil
}

func unescapeFolder(s string) string {
	return strings.ToValidUTF8(scalar.UnescapeFolder(s), "\uFFFD")
}

// absentColumn returns a column that the file itself lacks.
func (in *input) absentColumn(f schema.Field, rows int) arrow.Array {
	folder, ok := in.partitions[raw.Fold(f.Name)]
	switch {
	case !ok:
		return batch.Nulls(f.Type.Arrow(), rows)
	case filetext.Is(f.Type):
		return batch.Repeat(folder.origin, 0, rows)
	}
	return batch.Repeat(folder.value, 0, rows)
}
