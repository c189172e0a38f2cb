package avrorows

import (
	"context"
	"errors"
	"fmt"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// A Meter tells about how large [Registry.Decode] would make a batch, of which the size of
// the records says little. It serves one goroutine.
type Meter struct {
	registry *Registry
	check    func(columns schema.Schema) error
	cursor   cursor
	scales   map[uint32]*scale
	// rows and bytes count the records, each in the columns of its own schema.
	rows, bytes int64
	// nullRow is the most that a NULL takes in all the columns of one schema.
	nullRow int64
	// merged has the columns of the schemas that [Meter.Fits] has let in, and first those of the first.
	merged decoding
	first  schema.Schema
}

// A scale weighs the records of one schema.
type scale struct {
	*writer
	read reader
	row  *batch.Builder
}

// NewMeter returns one that has counted nothing. The records of a schema that fails check are bad.
func (r *Registry) NewMeter(check func(columns schema.Schema) error) *Meter {
	return &Meter{registry: r, check: check, scales: map[uint32]*scale{}}
}

// Fits reports whether a record may share a batch with those so far: its types go with theirs,
// and alike accepts its columns beside the first one's. A bad record fits, as it adds no column.
func (m *Meter) Fits(ctx context.Context, value []byte, alike func(a, b schema.Schema) (bool, error)) (bool, error) {
	if !IsFramed(value) || m.scales[idOf(value)] != nil {
		return true, nil
	}
	s, err := m.scaleOf(ctx, value)
	switch {
	case errors.Is(err, ErrBadRecord):
		return true, nil
	case err != nil:
		return false, err
	case m.merged.addColumns(s.writer) != nil:
		return false, nil //nolint:nilerr // In a batch of its own, it is for the table to judge.
	case m.first == nil:
		m.first = s.writer.row.Fields
		return true, nil
	}
	return alike(m.first, s.writer.row.Fields)
}

// Add counts a record, unless it is bad.
func (m *Meter) Add(ctx context.Context, value []byte) error {
	s, err := m.scaleOf(ctx, value)
	if err != nil {
		return err
	}
	if err := s.add(&m.cursor, value, s.read, s.row); err != nil {
		return err
	}
	m.rows++
	m.bytes += s.row.Size()
	s.row.Truncate(0)
	return nil
}

// Size returns the bytes of the batch. Rows of a narrow schema get the columns of a wide one too.
func (m *Meter) Size() int64 { return max(m.bytes, m.rows*m.nullRow) }

func (m *Meter) scaleOf(ctx context.Context, value []byte) (*scale, error) {
	if IsFramed(value) {
		if s := m.scales[idOf(value)]; s != nil {
			return s, nil
		}
	}
	w, err := m.registry.writerOf(ctx, value)
	if err != nil {
		return nil, err
	}
	if err := m.check(w.row.Fields); err != nil {
		return nil, badRecord{fmt.Errorf("schema %d: %w", w.id, err)}
	}
	s := &scale{writer: w, read: w.reader(w.row), row: batch.NewBuilder(w.row)}
	s.row.Null()
	m.nullRow = max(m.nullRow, s.row.Size())
	s.row.Truncate(0)
	m.scales[w.id] = s
	return s, nil
}
