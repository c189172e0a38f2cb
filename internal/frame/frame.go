// Package frame holds recipes for rows: a source, such as a table, a file or a
// slice, and the steps applied to it.
//
// A [Frame] reads nothing until it is opened. [Frame.Open] is the one place where
// that happens: it resolves the frame into a plan, on one version of each table,
// and returns a [Source] from which the consumer takes the rows.
package frame

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/schema"
)

// A Frame is immutable and safe for concurrent use. The zero value fails when it is run.
type Frame struct {
	settings settings
	// build returns the frame's plan for one action.
	build func(a *action) (bind.Relation, error)
	// cache is set in the frames that Cache and Checkpoint return.
	cache *plan.Cache
	// isFiles is set in a frame that reads files and has no steps, and so is cleanFiles, which
	// returns it with readers that clean their names.
	isFiles    bool
	cleanFiles func() *Frame
	// cleansNames is set if that is the last step; see [Frame.CleanNames].
	cleansNames bool
	// text is set in the frames that FromText returns.
	text string
	// edit or unionStep is the frame's last step, if it is of that kind.
	edit      *edit
	unionStep *unionStep
	// lookup is set if the frame is one, or may become one by more steps.
	lookup *lookup
}

// Failed returns a frame that fails with err.
func Failed(err error) *Frame {
	return &Frame{build: func(*action) (bind.Relation, error) { return bind.Relation{}, err }}
}

// Empty returns a frame with no rows and no columns.
func Empty() *Frame { return FromRows(schema.Schema{}) }

// FromRows returns batches that have our own layout for their columns.
func FromRows(columns schema.Schema, batches ...arrow.RecordBatch) *Frame {
	return fromSource(plan.Rows(columns, batches...))
}

// fromSource returns the rows of a source that needs no opening.
func fromSource(source batch.Source) *Frame {
	return &Frame{build: func(*action) (bind.Relation, error) { return bind.Of(plan.Source(source)), nil }}
}

// Err returns the first mistake in the frame's steps that shows without any I/O.
func (f *Frame) Err() error {
	a := f.newAction(context.Background(), Consumer{})
	a.offline = true
	_, err := a.relation(f)
	if errors.Is(err, errUnopened) {
		return nil
	}
	return err
}

// Schema returns the frame's columns. It runs nothing, though it may read a
// table's log or infer the types of a text file.
func (f *Frame) Schema(ctx context.Context) (schema.Schema, error) {
	_, columns, err := f.pin(ctx, Consumer{})
	return columns, err
}

// pin returns f on the versions of its tables that c would read now, and its schema.
func (f *Frame) pin(ctx context.Context, c Consumer) (*Frame, schema.Schema, error) {
	r, err := f.newAction(ctx, c).relation(f)
	if err != nil {
		return nil, nil, err
	}
	build := func(*action) (bind.Relation, error) { return r, nil }
	return &Frame{settings: f.settings, build: build}, plan.WithoutGuesses(r.Schema()), nil
}
