package ingest

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/internal/panics"
	"github.com/deltastore/deltastore/internal/parallel"
)

const (
	// watchInterval is how often a session looks whether the position of a table that gets
	// no batches has moved, as by a RESTORE. A commit finds that out by itself.
	watchInterval = 2 * time.Second
	// tablesAtOnce bounds the commits that run side by side.
	tablesAtOnce = 4
)

// A session lasts from one opening of the source to its first failure. It is the source's
// [Target]. One goroutine reads, and hands each round of batches to another, which commits.
type session struct {
	*run

	// lock guards the maps.
	lock   sync.Mutex
	tables map[string]*delta.Table
	feeds  map[feedName]*feed
}

func newSession(r *run) *session {
	return &session{run: r, tables: map[string]*delta.Table{}, feeds: map[feedName]*feed{}}
}

// A round is the batches of one call of Next.
type round struct {
	batches   []Batch
	committed chan struct{}
}

func (r round) release() {
	for _, b := range r.batches {
		if b.Changes != nil {
			b.Changes.Close()
		}
		if b.Done != nil {
			b.Done()
		}
	}
}

func (s *session) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Nothing has been read yet, so a stop need not wait for a server that does not answer.
	opened := onClose(s.options.Stop, cancel)
	reader, err := s.source.Open(ctx, s)
	stopped := opened()
	if err == nil {
		defer s.close(reader)
	}
	if stopped {
		return nil
	}
	if err != nil {
		return err
	}

	rounds := make(chan round)
	readCtx, stopReading := context.WithCancel(ctx)
	reading := panics.Start(func() error {
		defer close(rounds)
		return s.read(readCtx, reader, rounds)
	})
	// Whatever ends the commits, a panic included, the reader is idle before it is closed.
	defer func() {
		stopReading()
		<-reading.Done()
	}()
	if err := s.commitAll(ctx, rounds); err != nil {
		return err
	}
	if err := reading.Wait(); !isEnd(err) {
		return err
	}
	if err := s.finishStartingOver(ctx); err != nil {
		return err
	}
	s.result.CaughtUp = true
	return nil
}

func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // A wrapped one is a broken connection.
}

func (s *session) close(reader Reader) {
	if err := reader.Close(); err != nil && !errors.Is(err, context.Canceled) {
		s.Logger().Warn("could not close the source", "error", err)
	}
}

// read sends rounds until the source ends or fails, or the run is stopped. The channel
// has no buffer, so at most two rounds are held at a time.
func (s *session) read(ctx context.Context, reader Reader, rounds chan<- round) error {
	_, readsAhead := reader.(AheadReader)
	for !parallel.IsClosed(s.options.Stop) {
		batches, err := reader.Next(ctx, s.options.Stop)
		r := round{batches: batches, committed: make(chan struct{})}
		if err != nil && !isEnd(err) {
			r.release()
			return err
		}
		select {
		case rounds <- r:
		case <-ctx.Done():
			r.release()
			return ctx.Err()
		}
		if isEnd(err) {
			return err
		}
		if readsAhead {
			continue
		}
		select {
		case <-r.committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *session) commitAll(ctx context.Context, rounds <-chan round) error {
	watch := time.NewTicker(watchInterval)
	defer watch.Stop()
	for {
		var err error
		select {
		case r, more := <-rounds:
			if !more {
				return nil
			}
			err = s.commitRound(ctx, r)
		case <-watch.C:
			err = s.watch(ctx)
			watch.Reset(watchInterval)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) commitRound(ctx context.Context, r round) error {
	defer r.release()
	err := parallel.Each(ctx, workersFor(r.batches), len(r.batches), func(ctx context.Context, i int) error {
		return s.commit(ctx, r.batches[i])
	})
	if err != nil {
		return err
	}
	for _, b := range r.batches {
		if b.Committed != nil {
			b.Committed()
		}
	}
	close(r.committed)
	return nil
}

// workersFor commits batches in turn if they have frames, which may share the source's
// connection, or if two are for one table.
func workersFor(batches []Batch) int {
	seen := map[string]bool{}
	for _, b := range batches {
		if b.Rows != nil || seen[b.Table] {
			return 1
		}
		seen[b.Table] = true
	}
	return tablesAtOnce
}

// watch fails if the position of a table has moved that had no commit since the last look.
func (s *session) watch(ctx context.Context) error {
	idle := slices.DeleteFunc(s.allFeeds(), func(f *feed) bool { return f.busy.Swap(false) })
	return parallel.Each(ctx, tablesAtOnce, len(idle), func(ctx context.Context, i int) error {
		return idle[i].refresh(ctx)
	})
}

// finishStartingOver empties the positions that no batch has replaced.
func (s *session) finishStartingOver(ctx context.Context) error {
	for _, f := range s.allFeeds() {
		if f.position.Load().IsForgotten() {
			if err := s.commitTo(ctx, f, Batch{Source: f.name.source}); err != nil {
				return err
			}
		}
	}
	return nil
}

// onClose calls f if a channel is closed before cancel is called, which reports whether it was.
func onClose(c <-chan struct{}, f func()) (cancel func() (called bool)) {
	cancelled := make(chan struct{})
	called := false
	watching := panics.Start(func() error {
		select {
		case <-c:
			called = true
			f()
		case <-cancelled:
		}
		return nil
	})
	return func() bool {
		close(cancelled)
		_ = watching.Wait() // It returns no error.
		return called
	}
}
