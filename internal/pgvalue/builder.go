package pgvalue

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// An inexact error is that of a value which its column's type in Delta cannot hold.
type inexact struct {
	reason     string
	isInfinite bool
}

func (e *inexact) Error() string { return e.reason }

func inexactf(format string, args ...any) error {
	return &inexact{reason: fmt.Sprintf(format, args...)}
}

// A Builder gathers rows, each of which must get one value in every column. It copies
// them, and allocates only as it grows. It serves one goroutine, and after an error
// only once it is truncated.
type Builder struct {
	schema schema.Schema
	codecs []codec
	values []*batch.Builder
}

// NewBuilder returns a builder with no rows.
func (t *Table) NewBuilder() *Builder {
	b := &Builder{schema: t.schema}
	for _, c := range t.columns {
		chosen := t.catalog.codec(c.Type, c.wish)
		b.codecs = append(b.codecs, chosen)
		b.values = append(b.values, batch.NewBuilder(chosen.typ))
	}
	return b
}

// Null adds a NULL to a column.
func (b *Builder) Null(column int) { b.values[column].Null() }

// Text adds a value as a connection with the parameters of [Pin] prints it.
func (b *Builder) Text(column int, value []byte) error {
	if err := b.codecs[column].text(b.values[column], value); err != nil {
		return b.refuse(column, err)
	}
	return nil
}

// refuse adds the column's name to an error, and the ways out.
func (b *Builder) refuse(column int, err error) error {
	name := b.schema[column].Name
	cause, ok := errors.AsType[*inexact](err)
	if !ok {
		return deltaerr.InvalidInputValue.Errorf("a value of the column %s cannot be read: %w", schema.Quote(name), err)
	}
	advice := deltaerr.Advice{deltaerr.TextColumns.Set(name, "to store the column as text")}
	if cause.isInfinite {
		advice = append(deltaerr.Advice{deltaerr.ClampInfinity.Use("to store 0001-01-01 or 9999-12-31")}, advice...)
	}
	return deltaerr.CannotSafelyConvert.Advise(advice, "column %s: %w", schema.Quote(name), err)
}

// Truncate keeps the first n rows, and drops any part of a later one.
func (b *Builder) Truncate(n int) {
	for _, v := range b.values {
		v.Truncate(n)
	}
}

// Rows counts the rows.
func (b *Builder) Rows() int { return b.values[0].Len() }

// Size returns about the bytes that the rows take.
func (b *Builder) Size() int64 {
	var size int64
	for _, v := range b.values {
		size += v.Size()
	}
	return size
}

// Finish returns the rows, and starts again.
func (b *Builder) Finish() (arrow.RecordBatch, error) {
	rows := b.Rows()
	arrays := make([]arrow.Array, len(b.values))
	for i, v := range b.values {
		if v.Len() != rows {
			return nil, b.refuse(i, fmt.Errorf("it has %d values in %d rows", v.Len(), rows))
		}
		a, err := v.Finish()
		if err != nil {
			return nil, b.refuse(i, err)
		}
		arrays[i] = a
	}
	return batch.New(b.schema, arrays, rows), nil
}
