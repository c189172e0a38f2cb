package fileformat

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/schema"
)

// A widerSource is a source with more columns than its files have: first any that tell
// of each row's file, and then any origins.
type widerSource struct {
	*Source
	// wanted is like schema, but has the name of its own column for each origin.
	schema, wanted schema.Schema
	// metadataFields counts the first kind.
	metadataFields int
}

// WithMetadata returns the source with the columns of package filemeta after its own.
func (src *Source) WithMetadata() batch.Source {
	fields := filemeta.OfParquet
	if slices.ContainsFunc(src.inputs, func(in *input) bool { return in.format != sniff.Parquet }) {
		fields = filemeta.OfFiles
	}
	added := filemeta.Schema(fields)
	return widerSource{Source: src, schema: slices.Concat(src.schema, added), wanted: slices.Concat(src.declared, added), metadataFields: fields}
}

// WithOrigins returns the source with one more column for each request.
func (src *Source) WithOrigins(requests []filetext.Request) batch.Source {
	return widerSource{Source: src, schema: src.schema, wanted: src.declared}.WithOrigins(requests)
}

func (w widerSource) WithOrigins(requests []filetext.Request) batch.Source {
	w.wanted = slices.Clip(w.wanted)
	for _, r := range requests {
		w.wanted = append(w.wanted, schema.Column(w.schema[r.Column].Name, r.Shape))
	}
	w.schema = filetext.WithAnswers(w.schema, requests)
	return w
}

func (w widerSource) Schema() schema.Schema { return w.schema }

func (w widerSource) Read(ctx context.Context, columns []int) batch.Seq {
	return w.read(ctx, w.selection(columns), false)
}

func (w widerSource) Lend(ctx context.Context, columns []int) batch.Seq {
	return w.read(ctx, w.selection(columns), true)
}

// A selection is the columns of one read.
type selection struct {
	// stored are those to take from the files, the rows' records among them. Any that has a guessed type is an origin.
	stored schema.Schema
	// metadata are the others, and positions has the place of each among all.
	metadata  []filemeta.Field
	positions []int
	all       schema.Schema
}

func (w widerSource) selection(columns []int) selection {
	s := selection{all: w.wanted.Select(columns)}
	for position, column := range columns {
		if field := column - len(w.Source.schema); field >= 0 && field < w.metadataFields && filemeta.Field(field) != filemeta.Record {
			s.metadata = append(s.metadata, filemeta.Field(field))
			s.positions = append(s.positions, position)
		} else {
			s.stored = append(s.stored, w.wanted[column])
		}
	}
	return s
}

// addMetadata turns a piece of in that has the stored columns into one that has them all.
func (s selection) addMetadata(in *input, stored piece) piece {
	p := stored
	if len(s.metadata) > 0 {
		p.read = func(ctx context.Context, _ bool) batch.Seq {
			return s.widen(in, stored.read(ctx, false), stored.firstRow)
		}
	}
	return p
}

func (s selection) widen(in *input, stored batch.Seq, nextRow int64) batch.Seq {
	return batch.MapInPieces(stored, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		rows := int(b.NumRows())
		if err := in.metadata().CheckBytes(s.metadata, rows); err != nil {
			return nil, err
		}
		columns := slices.Clone(b.Columns())
		for i, field := range s.metadata {
			columns = slices.Insert(columns, s.positions[i], in.metadataColumn(field, nextRow, rows))
		}
		nextRow += int64(rows)
		return batch.New(s.all, columns, rows), nil
	})
}

func (in *input) metadata() filemeta.File {
	return filemeta.File{Location: in.location, Size: in.size, Modified: in.modified}
}

func (in *input) metadataColumn(field filemeta.Field, firstRow int64, rows int) arrow.Array {
	if field != filemeta.RowIndex {
		return in.metadata().Repeat(field, rows)
	}
	positions := make([]int64, rows)
	for i := range positions {
		positions[i] = firstRow + int64(i)
	}
	return batch.FromValues(arrow.PrimitiveTypes.Int64, positions, nil)
}
