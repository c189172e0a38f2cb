package commit

import (
	"context"
	"maps"

	"github.com/deltastore/deltastore/txlog"
)

// A Rider adds something to the commit of an operation that knows nothing of it, such as
// a source's position. Either function may be nil. Both are called for each attempt, with
// its snapshot, which is nil if there is no table. An error ends the operation.
type Rider struct {
	// Check is called before the attempt.
	Check func(ctx context.Context, on *txlog.Snapshot) error
	// Join is called when the attempt has read all its rows and written its files, even if it
	// changes no row. It may add to the change, which then owns the files in its NewFiles.
	Join func(ctx context.Context, on *txlog.Snapshot, change *Change) error
}

// WithParameters returns a rider that adds to the commit's parameters in the history.
func WithParameters(parameters map[string]any) Rider {
	return Rider{Join: func(_ context.Context, _ *txlog.Snapshot, change *Change) error {
		all := map[string]any{}
		maps.Copy(all, change.Parameters)
		maps.Copy(all, parameters)
		change.Parameters = all
		return nil
	}}
}

// attemptWith makes one attempt at an operation, with its riders in their order.
func attemptWith(ctx context.Context, op Operation, riders []Rider, on *txlog.Snapshot) (*Change, error) {
	for _, rider := range riders {
		if rider.Check == nil {
			continue
		}
		if err := rider.Check(ctx, on); err != nil {
			return nil, err
		}
	}
	change, err := op.Attempt(ctx, on)
	if change == nil || err != nil {
		return change, err
	}
	for _, rider := range riders {
		if rider.Join == nil {
			continue
		}
		if err := rider.Join(ctx, on, change); err != nil {
			return change, err
		}
	}
	return change, nil
}
