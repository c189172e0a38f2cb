package merge

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

// A source is read once and kept for every attempt at a statement. Its rows are
// numbered from 0. Matching works on their numbers and keys, and the other
// columns are fetched only for rows that are written.
type source struct {
	env    *env.Env
	unread batch.Seq
	spool  *exec.Spool
	// keys is the build side of the latest attempt, whose conflict test needs it too.
	keys *exec.Spool
	// schema is what the columns are converted to, exactly, when they are used.
	schema   schema.Schema
	loadTime time.Duration
}

func newSource(e *env.Env, in batch.Stream) *source {
	return &source{env: e, unread: in.Batches, spool: exec.NewSpool(e, in.Schema), keys: exec.NewSpool(e, nil), schema: in.Schema}
}

func (s *source) close() {
	s.spool.Close()
	s.keys.Close()
}

// load reads the rows, unless an earlier attempt has.
func (s *source) load(ctx context.Context) error {
	if s.unread == nil {
		return nil
	}
	start, in := time.Now(), s.unread
	s.unread = nil
	err := s.spool.Fill(exec.Produce(ctx, func(emit exec.Emit) error { return emit.All(batch.Coalesce(in)) }))
	s.loadTime = time.Since(start)
	return err
}

func (s *source) convert(a arrow.Array, column int) (arrow.Array, error) {
	from, to := s.spool.Schema()[column], s.schema[column]
	if from.Type.Equal(to.Type) {
		return a, nil
	}
	converted, err := expr.Convert(a, from.Type, to.Type, expr.Exact, s.env.Zone)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", schema.Quote(to.Name), err)
	}
	return converted, nil
}

// columns returns some converted columns of a spooled batch.
func (s *source) columns(b arrow.RecordBatch, columns []int) (_ []arrow.Array, err error) {
	out := make([]arrow.Array, len(columns))
	for i, column := range columns {
		if out[i], err = s.convert(b.Column(column), column); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// describe prints some columns of one row for an error.
func (s *source) describe(row int64, columns []int) string {
	for b, err := range s.spool.Batches() {
		if err != nil {
			break
		}
		if row < b.NumRows() {
			return describe(s.spool.Schema().Select(columns), batch.Project(b, columns).Columns(), int(row))
		}
		row -= b.NumRows()
	}
	return ""
}

// attach gives edits in address order some columns of their source rows, in
// place of those rows' numbers.
func (s *source) attach(ctx context.Context, numbered batch.Seq, columns []int) batch.Seq {
	out := editSchema(s.schema.Select(columns))
	if len(columns) == 0 || s.spool.Rows() == 0 {
		return batch.Map(numbered, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			return s.gather(edits{b}, nil, columns, out)
		})
	}
	if !s.spool.Spilled() {
		return s.attachHeld(ctx, numbered, columns, out)
	}
	// One pass through the file serves edits that are in its order.
	byRow := exec.Sort(ctx, s.env, batch.Stream{Schema: numberedSchema(), Batches: numbered}, []exec.SortKey{{Column: rowColumn}})
	return sortEdits(ctx, s.env, out, s.attachInOrder(ctx, byRow, columns, out))
}

// A window is consecutive batches of the source.
type window struct {
	batches []arrow.RecordBatch
	// ends are the numbers of the rows that follow each batch.
	ends []int64
	// rowBytes is the greatest mean size of a batch's rows.
	rowBytes int64
}

func (w *window) add(b arrow.RecordBatch, first int64) (end int64) {
	w.batches, w.ends = append(w.batches, b), append(w.ends, first+b.NumRows())
	w.rowBytes = max(w.rowBytes, batch.Size(b)/b.NumRows())
	return first + b.NumRows()
}

// chunks cuts edits so that they stay a modest size once rows are attached.
func (w *window) chunks(e edits) iter.Seq[edits] {
	const chunkBytes = 8 << 20
	limit := int(max(chunkBytes/max(w.rowBytes, 1), 1))
	return func(yield func(edits) bool) {
		for from := 0; from < e.len(); from += limit {
			if !yield(edits{batch.SliceRows(e, from, min(from+limit, e.len()))}) {
				return
			}
		}
	}
}

// picks finds the rows with the given numbers, where noRow gives NULL. It
// returns the batches that hold them.
func (w *window) picks(numbers []int64) (picks []batch.Pick, used []arrow.RecordBatch) {
	picks = make([]batch.Pick, len(numbers))
	places := make([]int32, len(w.batches)) // In used, from 1.
	var at int
	var first, end int64
	for i, row := range numbers {
		if row == noRow {
			picks[i].Source = -1
			continue
		}
		if row < first || row >= end {
			at, _ = slices.BinarySearch(w.ends, row+1)
			first, end = w.ends[at]-w.batches[at].NumRows(), w.ends[at]
			if places[at] == 0 {
				used = append(used, w.batches[at])
				places[at] = int32(len(used))
			}
		}
		picks[i] = batch.Pick{Source: places[at] - 1, Row: int32(row - first)}
	}
	return picks, used
}

// gather attaches rows from a window, which is nil if no edit needs one.
func (s *source) gather(e edits, w *window, columns []int, out schema.Schema) (_ arrow.RecordBatch, err error) {
	var picks []batch.Pick
	var used []arrow.RecordBatch
	if w != nil {
		picks, used = w.picks(e.rows())
	}
	arrays, parts := slices.Clone(e.Columns()[:rowColumn]), make([]arrow.Array, len(used))
	for _, column := range columns {
		for i, b := range used {
			parts[i] = b.Column(column)
		}
		var a arrow.Array
		if len(used) == 0 {
			a = batch.Nulls(s.schema[column].Type.Arrow(), e.len())
		} else if a, err = s.convert(batch.Interleave(parts, picks), column); err != nil {
			return nil, err
		}
		arrays = append(arrays, a)
	}
	return batch.New(out, arrays, e.len()), nil
}

func (s *source) attachHeld(ctx context.Context, numbered batch.Seq, columns []int, out schema.Schema) batch.Seq {
	held, err := batch.Collect(s.spool.Batches())
	if err != nil {
		return batch.Fail(err)
	}
	w, end := new(window), int64(0)
	for _, b := range held {
		end = w.add(b, end)
	}
	return batch.Parallel(ctx, numbered, func(ctx context.Context, b arrow.RecordBatch) batch.Seq {
		return exec.Produce(ctx, func(emit exec.Emit) error { return s.emitAttached(edits{b}, w, columns, out, emit) })
	})
}

func (s *source) emitAttached(e edits, w *window, columns []int, out schema.Schema, emit exec.Emit) error {
	for chunk := range w.chunks(e) {
		b, err := s.gather(chunk, w, columns, out)
		if err == nil {
			err = emit(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// attachInOrder attaches rows to edits that are sorted by row number.
func (s *source) attachInOrder(ctx context.Context, byRow batch.Seq, columns []int, out schema.Schema) batch.Seq {
	return exec.Produce(ctx, func(emit exec.Emit) error {
		next, stop := iter.Pull2(s.spool.Batches())
		defer stop()
		w, end := new(window), int64(0)
		return exec.Emit(func(b arrow.RecordBatch) error {
			for rest := (edits{b}); rest.len() > 0; {
				for rest.rows()[0] >= end {
					rows, err, _ := next()
					if err != nil {
						return err
					}
					w = new(window)
					end = w.add(rows, end)
				}
				var head edits
				n, _ := slices.BinarySearch(rest.rows(), end)
				head, rest = rest.split(n)
				if err := s.emitAttached(head, w, columns, out, emit); err != nil {
					return err
				}
			}
			return nil
		}).All(byRow)
	})
}
