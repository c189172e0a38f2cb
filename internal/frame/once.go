package frame

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/schema"
)

// A streamOpener prepares the stream of f for one binding. It may be called many times,
// and must lose no rows.
type streamOpener func(a *action, f *Frame) (schema.Schema, streamReader, error)

// A streamReader emits all of a stream, in batches of about so many bytes.
type streamReader func(ctx context.Context, batchBytes int64, emit exec.Emit) error

// FromStream returns a frame of the batches that read emits, which have the given columns
// and about so many bytes each. Only one action can read it. If that sets no bad rows
// aside, reject is nil.
func FromStream(name string, columns schema.Schema, read func(ctx context.Context, batchBytes int64, emit exec.Emit, reject Reject) error) *Frame {
	return fromStream(name, func(a *action, _ *Frame) (schema.Schema, streamReader, error) {
		reject, err := a.rejecter(columns)
		return columns, func(ctx context.Context, batchBytes int64, emit exec.Emit) error {
			return read(ctx, batchBytes, emit, reject)
		}, err
	})
}

// A Reject sets a row aside that its stream leaves out.
type Reject func(row arrow.RecordBatch, cause error) error

func (a *action) rejecter(columns schema.Schema) (Reject, error) {
	sieve := a.consumer.Sieve
	if sieve == nil || a.isDetached {
		return nil, nil
	}
	renderer, err := badrows.NewRenderer(expr.Scope{Schema: columns, Zone: a.Zone, Now: a.Now})
	var rejected int64
	return func(row arrow.RecordBatch, cause error) error {
		text, err := renderer.JSON(row)
		if err != nil {
			return err
		}
		rejected++
		// The rows that reach the sieve are numbered from 0.
		sieve.Count(0, math.MinInt64, rejected)
		return sieve.Add(badrows.Record{Offset: math.MinInt64 + rejected, Text: text}, badrows.Uncut, cause)
	}, err
}

// fromStream returns a frame of rows that can be read only once.
func fromStream(name string, open streamOpener) *Frame {
	state := new(streamState)
	f := new(Frame)
	f.build = func(a *action) (bind.Relation, error) {
		columns, read, err := open(a, f)
		if err != nil {
			a.failedToOpen = true
			return bind.Relation{}, err
		}
		node := plan.Source(streamSource{name: name, schema: columns, read: read, state: state, budget: a.Env.Memory})
		a.addLeaf(leaf{key: f, node: node})
		return bind.Of(node), nil
	}
	return f
}

// A streamState is shared by all the actions on one stream.
type streamState struct {
	started atomic.Bool
	// failure ended the one reading. An operation that tries again must not hide it.
	failure atomic.Pointer[error]
}

type streamSource struct {
	name   string
	schema schema.Schema
	read   streamReader
	state  *streamState
	budget *memory.Budget
}

func (s streamSource) String() string        { return s.name }
func (s streamSource) Schema() schema.Schema { return s.schema }
func (s streamSource) Size() int64           { return 0 }

// ReadsOnce implements [plan.OnceSource].
func (streamSource) ReadsOnce() {}

func (s streamSource) Read(ctx context.Context, columns []int) batch.Seq {
	return exec.Produce(ctx, func(emit exec.Emit) error {
		if s.state.started.Swap(true) {
			return s.alreadyRead()
		}
		batchBytes := streamBatchBytes(s.budget)
		gathering := s.budget.NewReservation()
		defer gathering.Release()
		gathering.Overdraw(batchBytes)

		var consumerErr error
		err := s.read(ctx, batchBytes, func(b arrow.RecordBatch) error {
			consumerErr = emit(batch.Project(b, columns))
			return consumerErr
		})
		if err != nil && consumerErr == nil {
			s.state.failure.Store(&err)
		}
		return err
	})
}

func (s streamSource) alreadyRead() error {
	if failure := s.state.failure.Load(); failure != nil {
		return deltaerr.InvalidArgument.Errorf("%s can be read only once, and that failed: %w", s.name, *failure)
	}
	return deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.Do("to use them again, cache their frame")}, "%s can be read only once", s.name)
}

// streamBatchBytes returns how much of a stream is gathered for one batch: enough to hide
// the cost of a batch, and little beside a small limit.
func streamBatchBytes(budget *memory.Budget) int64 { return min(budget.Limit()/64, 2<<20) }
