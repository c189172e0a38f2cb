package fileformat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/parquetio"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
)

// A typedFile is one whose types need no survey: Parquet, Arrow, lines of text, or bytes.
type typedFile struct {
	*input
	// schema has the columns under their names in the source, and stored, if set,
	// under others that they have in the file.
	schema, stored schema.Schema
	settings       *settings
	limits         parquetio.Limits
	// parquetRows is the count in a Parquet file's footer.
	parquetRows int64
}

func openTyped(ctx context.Context, e *env.Env, in *input, s *settings) (_ *typedFile, err error) {
	f := &typedFile{input: in, settings: s, limits: parquetio.LimitsFor(e.Memory.Limit())}
	switch in.format {
	case sniff.Text:
		f.schema, err = s.textColumns()
		return f, err
	case sniff.BinaryFile:
		f.schema = binaryColumns
		return f, f.cleanNames()
	}
	if sniff.IsCompressed(in.name) {
		return nil, deltaerr.UnsupportedFeature.Errorf("%s is a compressed %s file; decompress it first", in.name, in.format)
	}
	r, err := in.open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	inspect := f.inspectArrow
	if in.format == sniff.Parquet {
		inspect = f.inspectParquet
	}
	if err := inspect(r); err != nil {
		return nil, err
	}
	if err := f.cleanNames(); err != nil {
		return nil, err
	}
	return f, f.schema.Validate()
}

func (f *typedFile) inspectArrow(r storage.Reader) error {
	a, err := f.openArrow(r)
	if err != nil {
		return err
	}
	f.schema, err = schema.FromArrow(a.Schema())
	return err
}

func (f *typedFile) inspectParquet(r storage.Reader) error {
	p, err := f.openParquet(r)
	if err != nil {
		return err
	}
	var dataBytes int64
	for _, group := range p.RowGroups() {
		dataBytes += group.Bytes
	}
	// Only a file that is twice the size of its data can hold that data twice.
	if rest := f.size - dataBytes; rest > dataBytes {
		err := checkNotJoined(io.NewSectionReader(r, dataBytes, rest), sniff.ParquetMagic)
		if errors.Is(err, errJoined) {
			return deltaerr.CorruptFile.Errorf("%s is not a valid Parquet file: %w", f.name, err)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", f.name, err)
		}
	}
	f.parquetRows = p.NumRows()
	f.schema, err = p.Schema()
	return err
}

var errJoined = errors.New("it holds several files joined together; give each on its own")

// checkNotJoined fails if one file ends and another starts soon after the data
// that a footer describes. Where two files were joined, as by cat, the second's
// footer points into the first, and would give its rows alone.
func checkNotJoined(afterData io.Reader, magic string) error {
	// Only the first file's indexes and footer can come before the joint.
	const searchBytes = 16 << 20
	text, err := io.ReadAll(io.LimitReader(afterData, searchBytes))
	if err != nil {
		return err
	}
	if bytes.Contains(text, []byte(magic+magic)) {
		return errJoined
	}
	return nil
}

func (f *typedFile) openParquet(r io.ReaderAt) (*parquetio.File, error) {
	return parquetio.Open(r, f.size, parquetio.OpenOptions{Name: f.name})
}

func (f *typedFile) pieces(ctx context.Context, wanted schema.Schema) iter.Seq2[piece, error] {
	var positions []int
	for _, field := range wanted {
		if i := f.schema.Index(field.Name); i >= 0 {
			positions = append(positions, i)
		}
	}
	own := f.schema.Select(positions)
	fit := func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return f.fit(b, own, wanted) }
	stored := own
	if f.stored != nil {
		stored = f.stored.Select(positions)
		labels := own.Arrow()
		fit = func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			return f.fit(batch.Relabelled(labels, b.Columns(), int(b.NumRows())), own, wanted)
		}
	}
	switch f.format {
	case sniff.Parquet:
		return f.rowGroups(ctx, stored, fit)
	case sniff.Text:
		return f.lines(ctx, own, fit)
	case sniff.BinaryFile:
		return f.asOneRow(stored, fit)
	}
	read := func(ctx context.Context, _ bool) batch.Seq {
		return batch.Map(f.arrowBatches(ctx, positions), fit)
	}
	return parallel.Once(func() (piece, error) {
		return piece{read: read, bytes: f.size, memoryBytes: min(f.size, batch.MaxBytes)}, nil
	})
}

// A fitter is [typedFile.fit] for the columns of one read.
type fitter = func(arrow.RecordBatch) (arrow.RecordBatch, error)

// fit turns a batch of the file's own columns into one of those wanted.
func (f *typedFile) fit(b arrow.RecordBatch, own, wanted schema.Schema) (_ arrow.RecordBatch, err error) {
	rows := int(b.NumRows())
	columns := make([]arrow.Array, len(wanted))
	next := 0
	for i, field := range wanted {
		if next == len(own) || own[next:next+1].Index(field.Name) < 0 {
			columns[i] = f.absentColumn(field, rows)
			continue
		}
		columns[i], err = expr.Convert(b.Column(next), own[next].Type, field.Type, expr.Exact, f.settings.zone)
		if err != nil {
			return nil, fmt.Errorf("%s, column %s: %w", f.name, schema.Quote(field.Name), err)
		}
		next++
	}
	return batch.New(wanted, columns, rows), nil
}

// A reopener opens its file for each read, which is of whole column chunks. So
// row groups share a footer, and nobody has to find the last of them to close it.
type reopener struct {
	ctx context.Context
	in  *input
}

func (r reopener) ReadAt(b []byte, offset int64) (int, error) {
	file, err := r.in.open(r.ctx)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(b, offset)
}

func (f *typedFile) rowGroups(ctx context.Context, own schema.Schema, fit fitter) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		p, err := f.openParquet(reopener{ctx, f.input})
		if err != nil {
			yield(piece{}, err)
			return
		}
		// Pieces start in order, so the one that is waited for always has a turn.
		turns := make(chan struct{}, p.GroupsAtOnce())
		for i, group := range p.RowGroups() {
			turns <- struct{}{}
			read := func(ctx context.Context, lend bool) batch.Seq {
				return func(yield func(arrow.RecordBatch, error) bool) {
					defer func() { <-turns }()
					batch.Map(p.ReadRowGroup(ctx, i, parquetio.ReadOptions{Schema: own, Lend: lend, Limits: f.limits}), fit)(yield)
				}
			}
			if !yield(piece{read: read, bytes: group.Bytes, firstRow: group.FirstRow, memoryBytes: f.limits.Reading(group)}, nil) {
				return
			}
		}
	}
}
