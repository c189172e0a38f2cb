package avrorows

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/avro"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// headerBytes is those of the zero and the schema's id, with which each record starts.
const headerBytes = 5

// valueColumn names the only column of a schema that is no record.
const valueColumn = "value"

// IsFramed reports whether a value starts as one in Confluent's wire format does.
func IsFramed(value []byte) bool { return len(value) >= headerBytes && value[0] == 0 }

func idOf(framed []byte) uint32 { return binary.BigEndian.Uint32(framed[1:]) }

// A writer is the schema that records were written with.
type writer struct {
	id   uint32
	root *node
	// row is the struct of the columns.
	row schema.Type
	// eventStart is the JSON that comes before each of Debezium's events.
	eventStart func() ([]byte, error)
}

func newWriter(id uint32, parsed *avro.Schema) (*writer, error) {
	root, err := resolver{}.resolve(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	w := &writer{id: id, root: root, row: root.typ}
	if root.form != record {
		w.row = schema.StructOf(schema.Column(valueColumn, root.typ))
	}
	w.eventStart = sync.OnceValues(w.describeEvent)
	return w, w.row.Fields.Validate()
}

// reader reads records as rows of a type.
func (w *writer) reader(row schema.Type) reader {
	if w.root.form == record {
		return newReader(w.root, row)
	}
	return structReader(w.row.Fields, row, func(_ int, t schema.Type) reader { return newReader(w.root, t) })
}

// start points a cursor at the body of a value.
func (w *writer) start(c *cursor, value []byte) {
	body := value[headerBytes:]
	if w.root.source.Type == "bytes" {
		// Confluent's serializers leave the length out if bytes are all there is.
		body = append(binary.AppendVarint(nil, int64(len(body))), body...)
	}
	c.reset(body)
}

// end returns the fault of a record that has been read, if it has one.
func (w *writer) end(c *cursor) error {
	if err := c.end(); err != nil {
		return badRecord{deltaerr.MalformedRecord.Errorf("it does not fit its Avro schema %d: %w", w.id, err)}
	}
	return nil
}

// add reads a value into a builder, or leaves that as it was.
func (w *writer) add(c *cursor, value []byte, read reader, b *batch.Builder) error {
	rows := b.Len()
	w.start(c, value)
	read(c, b)
	err := w.end(c)
	if err != nil {
		b.Truncate(rows)
	}
	return err
}

func (r *Registry) writerOf(ctx context.Context, value []byte) (*writer, error) {
	if !IsFramed(value) {
		return nil, badRecord{deltaerr.MalformedRecord.Errorf("it does not start with a zero and a schema's id, as Avro from a registry does")}
	}
	return r.writer(ctx, idOf(value))
}

// Rows are the good records among some, in their order.
type Rows struct {
	// Schema has the columns of all their schemas. One that a record's own lacks is NULL,
	// whatever default a later one gives, so a row does not depend on the others in its batch.
	Schema schema.Schema
	// Batch is nil if there are none.
	Batch arrow.RecordBatch
	// Renames are those that their schemas declare. None is applied.
	Renames []Rename
}

// A Bad record is one that cannot be read.
type Bad struct {
	Index int
	Err   error
}

// Decode reads records, and lists the bad ones in order. An error is the fault of none of them.
func (r *Registry) Decode(ctx context.Context, values [][]byte) (Rows, []Bad, error) {
	d := decoding{groups: map[uint32]*group{}}
	groups := make([]*group, len(values))
	for i, value := range values {
		g, err := d.admit(ctx, r, value)
		if errors.Is(err, ErrBadRecord) {
			d.bad = append(d.bad, Bad{Index: i, Err: err})
		} else if err != nil {
			return Rows{}, nil, err
		}
		groups[i] = g
	}
	row := schema.StructOf(d.columns...)
	b := batch.NewBuilder(row)
	for i, g := range groups {
		if g == nil {
			continue
		}
		if g.read == nil {
			g.read = g.reader(row)
		}
		if err := g.add(&d.cursor, values[i], g.read, b); err != nil {
			d.bad = append(d.bad, Bad{Index: i, Err: err})
		}
	}
	slices.SortFunc(d.bad, func(a, b Bad) int { return cmp.Compare(a.Index, b.Index) })
	if b.Len() == 0 {
		return Rows{}, d.bad, nil
	}
	rows, err := b.Finish()
	if err != nil {
		return Rows{}, nil, err
	}
	return Rows{Schema: d.columns, Batch: batch.New(d.columns, batch.Fields(rows), rows.Len()), Renames: d.renames}, d.bad, nil
}

// A decoding is the state of one call of [Registry.Decode].
type decoding struct {
	cursor  cursor
	columns schema.Schema
	groups  map[uint32]*group
	bad     []Bad
	renames []Rename
}

// A group is the records of one schema, of which at least one is good.
type group struct {
	*writer
	read reader
}

// admit returns a value's group. A schema adds its columns only once a record has proved
// good, so that noise which happens to start with some id does not reshape the table.
func (d *decoding) admit(ctx context.Context, r *Registry, value []byte) (*group, error) {
	if IsFramed(value) {
		if g := d.groups[idOf(value)]; g != nil {
			return g, nil
		}
	}
	w, err := r.writerOf(ctx, value)
	if err != nil {
		return nil, err
	}
	if err := w.add(&d.cursor, value, w.reader(w.row), batch.NewBuilder(w.row)); err != nil {
		return nil, err
	}
	if err := d.addColumns(w); err != nil {
		return nil, err
	}
	d.renames = w.root.renames(d.renames)
	d.groups[w.id] = &group{writer: w}
	return d.groups[w.id], nil
}

// addColumns adds those of a schema or widens them, or else changes nothing.
func (d *decoding) addColumns(w *writer) error {
	columns := slices.Clone(d.columns)
	index := d.columns.Indexer()
	for _, f := range w.row.Fields {
		i := index(f.Name)
		if i < 0 {
			columns = append(columns, f)
			continue
		}
		merged, err := schema.Merge(columns[i:i+1], schema.Schema{f}, schema.MergeOptions{Widen: true, Converts: schema.CanWiden})
		if err != nil {
			return badRecord{deltaerr.FailedToMergeFields.Errorf("its Avro schema %d makes the field %s %s, which is %s in the records before it",
				w.id, schema.Quote(f.Name), f.Type, columns[i].Type)}
		}
		columns[i] = merged.Plain()[0]
	}
	d.columns = columns
	return nil
}
