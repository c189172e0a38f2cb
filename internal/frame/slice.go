package frame

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/internal/structs"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/schema"
)

// FromSlice returns a frame of structs, pointers to them, maps or []any. Each
// action reads the slice, which must not change meanwhile.
func FromSlice[T any](rows []T) *Frame {
	return fromSlice(reflect.ValueOf(rows), func(a *action, f *Frame) (schema.Schema, encodeRange, error) {
		e, err := structs.NewEncoderOf(rows, a.typing.table.Names(), a.typing.typesOf(f), a.Zone)
		if err != nil {
			return nil, nil, err
		}
		gaps := gapsOf(a, f, e)
		encode := func(m *batch.Arena, from, to int) (arrow.RecordBatch, error) {
			b, err := e.EncodeAt(m, rows[from:to], from)
			if err == nil {
				e.NoteGaps(gaps, rows[from:to], from)
			}
			return b, err
		}
		return e.Schema(), encode, nil
	})
}

// FromStructs is [FromSlice] for the structs that a command returns. It is not generic,
// as each of their many types would add to the size of a program.
func FromStructs(slice any) *Frame {
	rows := reflect.ValueOf(slice)
	return fromSlice(rows, func(a *action, f *Frame) (schema.Schema, encodeRange, error) {
		e, err := structs.NewStructEncoder(rows.Type().Elem(), a.typing.typesOf(f), a.Zone)
		encode := func(m *batch.Arena, from, to int) (arrow.RecordBatch, error) {
			return e.EncodeSlice(m, rows.Slice(from, to))
		}
		return e.Schema(), encode, err
	})
}

// FromRow returns the one-row result of a command.
func FromRow[T any](row T) *Frame { return FromStructs([]T{row}) }

// An encodeRange makes a batch of some rows of a slice.
type encodeRange func(m *batch.Arena, from, to int) (arrow.RecordBatch, error)

// fromSlice calls open in each binding of the frame that it returns.
func fromSlice(rows reflect.Value, open func(*action, *Frame) (schema.Schema, encodeRange, error)) *Frame {
	f := new(Frame)
	f.build = func(a *action) (bind.Relation, error) {
		a.addRowTypes(rows.Type().Elem())
		columns, encode, err := open(a, f)
		if err != nil {
			a.failedToOpen = true
			return bind.Relation{}, err
		}
		if sieve := a.consumer.Sieve; sieve != nil && !a.isDetached && !sieve.HasMessages() {
			encode = siftingRange(sieve.Collector, rows, encode)
		}
		node := plan.Source(sliceSource{columns: columns, encode: encode, rows: rows.Len(), budget: a.Env.Memory})
		a.addLeaf(leaf{key: f, node: node})
		return bind.Of(node), nil
	}
	return f
}

// siftingRange sets aside the rows that do not convert to the table's types as they are encoded.
func siftingRange(bad *badrows.Collector, rows reflect.Value, encode encodeRange) encodeRange {
	return func(m *batch.Arena, from, to int) (arrow.RecordBatch, error) {
		if b, err := encode(m, from, to); err == nil {
			return b, nil
		}
		var rejected int64
		good, err := badrows.Sift(to-from, func(i, j int) (arrow.RecordBatch, error) { return encode(nil, from+i, from+j) }, func(i int, cause error) error {
			row := rows.Index(from + i).Interface()
			text, err := json.Marshal(row)
			if err != nil {
				text = fmt.Append(nil, row)
			}
			rejected++
			// The rows that reach the sieve are numbered from 0.
			return bad.Add(badrows.Record{Offset: math.MinInt64 + int64(from+i), Text: text}, badrows.Uncut, cause)
		})
		bad.Count(0, math.MinInt64+int64(from), rejected)
		if good == nil && err == nil {
			return encode(nil, from, from)
		}
		return good, err
	}
}

type sliceSource struct {
	columns schema.Schema
	encode  encodeRange
	rows    int
	budget  *memory.Budget
}

func (s sliceSource) String() string        { return fmt.Sprintf("%d rows of a slice", s.rows) }
func (s sliceSource) Schema() schema.Schema { return s.columns }

func (s sliceSource) Size() int64 {
	return int64(max(s.rows, 1)*len(s.columns)) * bytesPerValue
}

func (s sliceSource) Read(ctx context.Context, columns []int) batch.Seq {
	return s.read(ctx, columns, false)
}

func (s sliceSource) Lend(ctx context.Context, columns []int) batch.Seq {
	return s.read(ctx, columns, true)
}

func (s sliceSource) read(ctx context.Context, columns []int, lend bool) batch.Seq {
	// Small enough for the structs to stay in cache while each field is gathered.
	// Maps may each have few of very many columns, all of which take memory.
	const maxCells = 1 << 21
	chunk := min(batch.Rows/4, 1+maxCells/max(len(s.Schema()), 1))
	// A chunk's size is not known before it is encoded, so the last one's stands in.
	var last atomic.Int64
	size := func(int) int64 { return last.Load() }
	chunks := parallel.Indices((s.rows + chunk - 1) / chunk)
	return parallel.OrderedWithin(ctx, parallel.Workers(), s.budget, size, chunks, func(_ context.Context, i int) batch.Seq {
		m := batch.NewArenaIf(lend)
		b, err := s.encode(m, i*chunk, min((i+1)*chunk, s.rows))
		if err != nil {
			return batch.Fail(err)
		}
		last.Store(batch.Size(b))
		return batch.Of(m.Lend(batch.Project(b, columns)))
	})
}
