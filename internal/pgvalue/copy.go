package pgvalue

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
)

// copyHeader is a signature, no flags, and an empty extension.
const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// rowsPerMeasure is how often a batch's own size is taken. In between, that of its input
// stands for it, though a few bytes of a numeric can print as 100 KB.
const rowsPerMeasure = 256

// A Copy makes batches of the output of a binary COPY of a table's [Table.CopyList].
type Copy struct {
	// Reject, if set, takes each row that cannot be stored, with NULL for the values at fault.
	Reject func(row arrow.RecordBatch, cause error) error

	table    *Table
	rows     *Builder
	decoders []decoder
	// limit is about the most bytes of a batch, and size estimates those of this one.
	limit, size int64
	emit        func(arrow.RecordBatch) error
	// pending is the start of a row. PostgreSQL sends each in one message, so it is seldom used.
	pending              []byte
	hasStarted, hasEnded bool
}

// NewCopy returns a writer that emits batches of up to about so many bytes.
func (t *Table) NewCopy(batchBytes int64, emit func(arrow.RecordBatch) error) *Copy {
	c := &Copy{table: t, rows: t.NewBuilder(), limit: min(batchBytes, batch.MaxBytes), emit: emit}
	for _, chosen := range c.rows.codecs {
		if chosen.binary == nil {
			chosen.binary = chosen.text
		}
		c.decoders = append(c.decoders, chosen.binary)
	}
	return c
}

// Write takes the next bytes, which may end anywhere.
func (c *Copy) Write(data []byte) (int, error) {
	written := len(data)
	if len(c.pending) > 0 {
		c.pending = append(c.pending, data...)
		data = c.pending
	}
	for len(data) > 0 {
		rest, err := c.cutNext(data)
		if err != nil {
			return 0, err
		}
		if len(rest) == len(data) {
			break
		}
		data = rest
	}
	// A long row that is still all of pending is not moved.
	if len(data) != len(c.pending) {
		c.pending = append(c.pending[:0], data...)
	}
	return written, nil
}

// cutNext reads the header, a row or the trailer, or nothing if that is not whole.
func (c *Copy) cutNext(data []byte) (rest []byte, err error) {
	switch {
	case c.hasEnded:
		return nil, malformedCopy("goes on after its end")
	case len(data) < 2, !c.hasStarted && len(data) < len(copyHeader):
		return data, nil
	case !c.hasStarted:
		if string(data[:len(copyHeader)]) != copyHeader {
			return nil, malformedCopy("does not start as a binary one does")
		}
		c.hasStarted = true
		return data[len(copyHeader):], nil
	}
	switch count := int16At(data); count {
	case len(c.decoders):
		return c.cutRow(data)
	case -1:
		c.hasEnded = true
		return data[2:], nil
	default:
		return nil, malformedCopy(fmt.Sprintf("has a row of %d values, and not %d", count, len(c.decoders)))
	}
}

func (c *Copy) cutRow(data []byte) (rest []byte, err error) {
	rows := c.rows.Rows()
	rest = data[2:]
	for i, decode := range c.decoders {
		rest, err = cutValue(c.rows.values[i], decode, rest)
		if err == nil {
			continue
		}
		if _, isInexact := errors.AsType[*inexact](err); isInexact && c.Reject != nil {
			c.rows.Truncate(rows)
			return c.rejectRow(data, c.rows.refuse(i, err))
		}
		// If there is a rest, the value was whole and only something within it was not.
		if rest != nil || !errors.Is(err, errCutShort) {
			return nil, c.rows.refuse(i, err)
		}
		c.rows.Truncate(rows)
		return data, nil
	}
	rows++
	c.size += int64(len(data) - len(rest))
	if rows%rowsPerMeasure == 0 {
		c.size = c.rows.Size()
	}
	if rows < batch.Rows && c.size < c.limit {
		return rest, nil
	}
	return rest, c.flush()
}

// rejectRow is cutRow for a row with a value that cannot be stored.
func (c *Copy) rejectRow(data []byte, cause error) (rest []byte, err error) {
	row := c.table.NewBuilder()
	rest = data[2:]
	for i, decode := range c.decoders {
		rest, err = cutValue(row.values[i], decode, rest)
		if rest == nil {
			return data, nil
		}
		if err != nil {
			row.values[i].Truncate(0)
			row.Null(i)
		}
	}
	b, err := row.Finish()
	if err != nil {
		return nil, err
	}
	return rest, c.Reject(b, cause)
}

func (c *Copy) flush() error {
	c.size = 0
	b, err := c.rows.Finish()
	if err != nil {
		return err
	}
	return c.emit(b)
}

// Close emits the last rows. It fails unless the copy was whole.
func (c *Copy) Close() error {
	if !c.hasEnded {
		return malformedCopy("is cut short")
	}
	if c.rows.Rows() == 0 {
		return nil
	}
	return c.flush()
}

func malformedCopy(fault string) error {
	return deltaerr.InvalidInputValue.Errorf("the server's copy %s", fault)
}
