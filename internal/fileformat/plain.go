package fileformat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/schema"
)

// Spark's formats text and binaryFile parse nothing, so their columns are known without
// a look at the file. As in Spark, an empty file has no rows in either.

// textColumns returns the one column of a text file.
func (s *settings) textColumns() (schema.Schema, error) {
	name := "value"
	if s.Columns != nil {
		if len(s.given.Names) != 1 {
			return nil, deltaerr.InvalidSchema.Errorf("text has one column, but the schema has %d", len(s.given.Names))
		}
		name = s.given.Names[0]
	}
	return schema.Schema{schema.Column(name, schema.Of(schema.String))}, nil
}

// lines yields the pieces of a text file. own is its column, or is empty.
func (f *typedFile) lines(ctx context.Context, own schema.Schema, fit fitter) iter.Seq2[piece, error] {
	text := &textFile{input: f.input, settings: f.settings}
	text.layout = sniff.NewLayout(&f.settings.given, sniff.Text, nil)
	return func(yield func(piece, error) bool) {
		for c, err := range text.chunks(ctx, f.settings.chunkBytes) {
			if err != nil {
				yield(piece{}, text.locate(ctx, err))
				return
			}
			read := func(ctx context.Context, _ bool) batch.Seq { return batch.Map(c.loadLines(ctx, own), fit) }
			if !yield(piece{read: read, bytes: int64(c.Size), firstRow: max(c.lines.line-1, 0), memoryBytes: 3 * int64(c.Size)}, nil) {
				return
			}
		}
	}
}

// hasText looks into the file, whose size may be that of a byte-order mark or of gzip's frame.
func (f *typedFile) hasText(ctx context.Context) (bool, error) {
	text := &textFile{input: f.input, settings: f.settings}
	r, done, err := text.openText(ctx)
	if err != nil {
		return false, err
	}
	defer done()
	n, _, err := fill(r, make([]byte, 1))
	return n > 0, err
}

func (c *chunk) loadLines(ctx context.Context, own schema.Schema) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		defer c.release()
		// Where bad records are gathered, it is for the table to refuse each line that is not UTF-8.
		if err := sniff.CheckEncoding(c.Chunk, c.file.name); err != nil && c.file.bad == nil {
			yield(nil, c.file.locate(ctx, err))
			return
		}
		text := c.Text()
		cutLine := c.file.settings.lineCutter(text)
		for len(text) > 0 {
			var values byteStrings
			for values.begin() < batch.Rows && len(text) > 0 {
				var line []byte
				line, text = cutLine(text)
				values.append(line)
			}
			column := values.take(arrow.BinaryTypes.String, nil)
			if !yield(batch.New(own, []arrow.Array{column}[:len(own)], column.Len()), nil) {
				return
			}
		}
	}
}

// lineCutter returns what cuts the first line from the rest of a chunk.
func (s *settings) lineCutter(chunk []byte) func(text []byte) (line, rest []byte) {
	separator := []byte(s.LineSeparator)
	switch {
	case s.WholeText:
		return func(text []byte) (_, _ []byte) { return text, nil }
	case len(separator) > 0:
	case bytes.IndexByte(chunk, '\r') >= 0:
		return cutAtAnyLineEnd
	default:
		separator = []byte("\n")
	}
	return func(text []byte) (line, rest []byte) {
		line, rest, _ = bytes.Cut(text, separator)
		return line, rest
	}
}

func cutAtAnyLineEnd(text []byte) (line, rest []byte) {
	i := bytes.IndexAny(text, "\r\n")
	switch {
	case i < 0:
		return text, nil
	case bytes.HasPrefix(text[i:], []byte("\r\n")):
		return text[:i], text[i+2:]
	}
	return text[:i], text[i+1:]
}

// splitLines returns the length of the whole lines at the start of text, which more follows.
func (s *settings) splitLines(text []byte) (size int) {
	switch {
	case s.WholeText:
		return 0
	case s.LineSeparator == "":
		return raw.LastLineEnd(bytes.TrimSuffix(text, []byte("\r"))) // LF may come next.
	}
	// A search from the end could find || at the wrong place in |||.
	separator := []byte(s.LineSeparator)
	for {
		i := bytes.Index(text[size:], separator)
		if i < 0 {
			return size
		}
		size += i + len(separator)
	}
}

var binaryColumns = schema.Schema{
	schema.Column("path", schema.Of(schema.String)),
	schema.Column("modificationTime", schema.Of(schema.Timestamp)),
	schema.Column("length", schema.Of(schema.Long)),
	schema.Column("content", schema.Of(schema.Binary)),
}

// asOneRow yields the piece of a binary file, which it opens only if own has its content.
func (f *typedFile) asOneRow(own schema.Schema, fit fitter) iter.Seq2[piece, error] {
	if f.size == 0 {
		return func(func(piece, error) bool) {}
	}
	read := func(ctx context.Context, _ bool) batch.Seq {
		return parallel.Once(func() (arrow.RecordBatch, error) {
			columns, err := lists.TryMap(own, func(c schema.Field) (arrow.Array, error) { return f.binaryColumn(ctx, c.Name) })
			if err != nil {
				return nil, err
			}
			return fit(batch.New(own, columns, 1))
		})
	}
	return parallel.Once(func() (piece, error) {
		return piece{read: read, bytes: f.size, memoryBytes: min(f.size, maxRecordBytes)}, nil
	})
}

func (f *typedFile) binaryColumn(ctx context.Context, name string) (arrow.Array, error) {
	switch name {
	case "path":
		return oneValue(arrow.BinaryTypes.String, []byte(f.metadata().Unescaped())), nil
	case "modificationTime":
		return f.metadata().Repeat(filemeta.Modified, 1), nil
	case "length":
		return f.metadata().Repeat(filemeta.Size, 1), nil
	}
	if most := f.settings.maxRecordBytes; f.size > int64(most) {
		return nil, deltaerr.LimitExceeded.Errorf("%s is longer than %d MiB, too long for one value", f.name, most>>20)
	}
	file, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, f.size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, f.size), content); err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.name, err)
	}
	return oneValue(arrow.BinaryTypes.Binary, content), nil
}

func oneValue(dt arrow.DataType, value []byte) arrow.Array {
	return batch.FromBytes(dt, []int32{0, int32(len(value))}, value, nil)
}
