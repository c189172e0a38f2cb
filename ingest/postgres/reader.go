package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/parallel"
)

const (
	// tick is the longest that a reader receives before it looks at the clock and its context.
	tick = 100 * time.Millisecond
	// A reader that is behind gathers for so many times a batch's delay, since each commit
	// must look through the table's keys.
	delaysWhenBehind = 8
	// maxStarts in a row may find the catalog changed. A first run takes two.
	maxStarts = 5
)

// A reader starts a new session whenever DDL outdates the last.
type reader struct {
	source *Source
	target ingest.Target
	// session is nil after a failure to start one.
	session *session
	// recopy says by OID why tables must be copied again, where the catalog does not show it.
	recopy map[uint32]string
	// upkeepDue is when next to move the slot and look at all tables.
	upkeepDue time.Time
	// caughtUp says that a run which does not follow has been given all that it needs.
	caughtUp bool
}

func (r *reader) open(ctx context.Context) error {
	for range maxStarts {
		s := &session{source: r.source, target: r.target, sealsFound: map[seal]bool{}}
		err := s.start(ctx, r.recopy)
		if err == nil {
			r.session = s
			clear(r.recopy)
			r.putOffUpkeep()
			return nil
		}
		s.close()
		if !errors.Is(err, errStale) {
			return err
		}
	}
	return ingest.Passing(errStale)
}

func (r *reader) putOffUpkeep() {
	r.upkeepDue = time.Now().Add(upkeepPause + time.Duration(len(r.session.tables))*upkeepPausePerTable)
}

// ReadsAhead implements [ingest.AheadReader].
func (r *reader) ReadsAhead() {}

func (r *reader) Next(ctx context.Context, finish <-chan struct{}) ([]ingest.Batch, error) {
	if r.caughtUp {
		return nil, io.EOF
	}
	batches, err := r.next(ctx, finish)
	if m, ok := errors.AsType[*mismatch](err); ok {
		err = r.explainMismatch(ctx, m)
	} else if w, ok := errors.AsType[*rewind](err); ok {
		err = r.explainRewind(w)
	} else if _, refused := errors.AsType[*deltaerr.Error](err); refused {
		err = cmp.Or(r.explainRefusal(ctx), err)
	}
	if errors.Is(err, errStale) {
		err = r.reopen(ctx)
	}
	return batches, classify(err)
}

// explainMismatch leaves the changes to a new session if the table has been altered since
// this one started. Otherwise it was altered and altered back, and must be copied again.
func (r *reader) explainMismatch(ctx context.Context, m *mismatch) error {
	if err := awaitVisible(ctx, r.session.catalog, r.session.decoder.tables[m.table.OID].lastXID); err != nil {
		return err
	}
	if err := r.session.recheck(ctx, []*table{m.table}); err != nil {
		return err
	}
	r.recopy[m.table.OID] = m.reason
	return errStale
}

// explainRewind has a new session copy the table, if the options allow that.
func (r *reader) explainRewind(w *rewind) error {
	if !r.source.options.FreshCopy {
		return w.table.cannotResume(w.Error())
	}
	r.recopy[w.table.OID] = w.Error()
	return errStale
}

// explainRefusal returns errStale if a value may not fit only because its column has been altered.
func (r *reader) explainRefusal(ctx context.Context) error {
	s := r.session
	if s.decoder.transaction == nil {
		return nil
	}
	if err := awaitVisible(ctx, s.catalog, s.decoder.transaction.Xid); err != nil {
		return err
	}
	return s.recheck(ctx, s.tables)
}

// reopen drops what has been gathered, and starts again from what the tables have.
func (r *reader) reopen(ctx context.Context) error {
	if err := r.session.progress.await(ctx); err != nil {
		return err
	}
	r.session.close()
	r.session = nil
	return r.open(ctx)
}

func (r *reader) next(ctx context.Context, finish <-chan struct{}) ([]ingest.Batch, error) {
	s := r.session
	if i := slices.IndexFunc(s.tables, func(t *table) bool { return t.needsCopy }); i >= 0 {
		return s.copyBatch(ctx, s.tables[i])
	}
	if s.snapshot != nil {
		if err := s.progress.await(ctx); err != nil {
			return nil, err
		}
		s.closeSnapshot()
	}
	if err := r.gather(ctx, finish); err != nil {
		return nil, err
	}
	done := r.hasAll()
	upkeep := done || s.decoder.replyAsked || time.Now().After(r.upkeepDue)
	if err := s.recheckBeforeCommit(ctx, upkeep); err != nil {
		return nil, err
	}
	batches, err := s.changeBatches()
	if err == nil && upkeep {
		s.decoder.replyAsked = false
		r.putOffUpkeep()
		err = s.progress.acknowledge(ctx)
	}
	r.caughtUp = done && err == nil
	return batches, err
}

// hasAll reports whether a run that does not follow has received all that it needs.
func (r *reader) hasAll() bool {
	return !r.target.Limits().Follow && r.session.decoder.received >= r.session.feed.end.LSN
}

// gather receives whole transactions until a batch is complete, or there is other work to do.
func (r *reader) gather(ctx context.Context, finish <-chan struct{}) error {
	d, limits := r.session.decoder, r.target.Limits()
	// first is when the batch got its first change.
	var first time.Time
	// due says that the batch is complete with the transaction that is being sent.
	due := parallel.IsClosed(finish)
	complete := func() bool { return d.transaction == nil && (due || d.bytes >= limits.Bytes || r.hasAll()) }
	handle := func(message []byte) (bool, error) {
		err := d.handle(message)
		if d.bytes > 0 && first.IsZero() {
			first = time.Now()
		}
		return complete(), err
	}
	for !complete() {
		wait := min(tick, limits.Delay)
		if left := limits.Delay - time.Since(first); left > 0 {
			wait = min(wait, left)
		}
		before := d.bytes
		if err := r.session.wire.receiveUntil(time.Now().Add(wait), handle); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		delay := limits.Delay
		if d.bytes > before && d.delay > limits.Delay {
			delay *= delaysWhenBehind
		}
		idle := d.bytes == 0 && time.Now().After(r.upkeepDue)
		due = due || parallel.IsClosed(finish) || d.replyAsked || idle || d.bytes > 0 && time.Since(first) >= delay
	}
	return nil
}

// Close moves the slot to what has been committed.
func (r *reader) Close() error {
	s := r.session
	if s == nil {
		return nil
	}
	defer s.close()
	if s.replication.IsClosed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout+time.Duration(len(s.tables))*upkeepPausePerTable)
	defer cancel()
	if err := s.progress.acknowledge(ctx); err != nil {
		return err
	}
	s.awaitSlot(ctx)
	return nil
}

// awaitSlot gives the server a moment to take the last acknowledgement, which it may not
// read once the connection is closed. If it does not, the next run skips a little more.
func (s *session) awaitSlot(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for {
		found, _ := findSlot(ctx, s.catalog, s.feed.origin.Slot)
		if found == nil || found.Process == 0 || found.Confirmed >= s.progress.acknowledged || parallel.Sleep(ctx, slotPoll) != nil {
			return
		}
	}
}
