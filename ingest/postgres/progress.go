package postgres

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/parallel"
)

// The slot is moved, and the whole catalog looked at, after a pause that grows with the number
// of tables. Each idle one costs a small file, so this bounds those at twenty a second.
const (
	upkeepPause         = 2 * time.Second
	upkeepPausePerTable = 50 * time.Millisecond
	notesAtOnce         = 8
)

// A progress follows batches into their tables, and moves the slot behind them.
type progress struct {
	tables   []*table
	origin   origin
	timeline int32
	wire     *wire

	// flights have been handed out, oldest first, and are not known to be committed.
	flights []flight
	// committed is the point before which every table has all transactions, and acknowledged
	// the last that the server was told.
	committed, acknowledged pglogrepl.LSN
}

// A flight is the batches of one call of Next.
type flight struct {
	landed    chan struct{}
	positions map[*table]*position
	// through is what the flight makes committed, or 0 if that must wait for other tables.
	through pglogrepl.LSN
}

func newProgress(s *session) *progress {
	return &progress{tables: s.tables, origin: s.feed.origin, timeline: s.feed.end.Timeline, wire: s.wire, acknowledged: s.feed.slot.Confirmed}
}

// launch gives each batch the new position of the table at the same index. After them every
// table will have the transactions before through, unless that is 0.
func (p *progress) launch(batches []ingest.Batch, tables []*table, through pglogrepl.LSN) {
	if len(batches) == 0 {
		if last := len(p.flights) - 1; last >= 0 {
			p.flights[last].through = max(p.flights[last].through, through)
		} else {
			p.committed = max(p.committed, through)
		}
		return
	}
	f := flight{landed: make(chan struct{}), positions: map[*table]*position{}, through: through}
	for i, t := range tables {
		next := &position{point: point{Timeline: p.timeline, LSN: max(through, t.from)}, origin: p.origin, shape: t.shape, last: t.last}
		f.positions[t] = next
		batches[i].Position = []ingest.Entry{{Key: pointKey, Value: toJSON(next.point)}, {Key: lastKey, Value: toJSON(next.last)}}
		if t.needsCopy || t.reshaped {
			batches[i].Position = append(batches[i].Position,
				ingest.Entry{Key: originKey, Value: toJSON(next.origin)}, ingest.Entry{Key: shapeKey, Value: toJSON(next.shape)})
		}
		t.needsCopy = false
		t.reshaped = false
		t.widened = false
	}
	batches[0].Committed = func() { close(f.landed) }
	p.flights = append(p.flights, f)
}

// collect takes in the flights that have landed.
func (p *progress) collect() {
	for len(p.flights) > 0 && parallel.IsClosed(p.flights[0].landed) {
		f := p.flights[0]
		p.flights = p.flights[1:]
		for t, position := range f.positions {
			t.record.position = position
		}
		p.committed = max(p.committed, f.through)
	}
}

// await waits for all flights. If a commit fails, the loop ends ctx.
func (p *progress) await(ctx context.Context) error {
	if last := len(p.flights) - 1; last >= 0 {
		select {
		case <-p.flights[last].landed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.collect()
	return nil
}

// acknowledge moves the slot to what is committed, once every table can show that it has that.
func (p *progress) acknowledge(ctx context.Context) error {
	p.collect()
	if p.committed <= p.acknowledged {
		return nil
	}
	err := parallel.Each(ctx, notesAtOnce, len(p.tables), func(ctx context.Context, i int) error {
		t := p.tables[i]
		if t.record.reached().LSN >= p.committed {
			return nil
		}
		n := note{Origin: p.origin, From: t.record.position.point, Through: point{Timeline: p.timeline, LSN: p.committed}}
		if err := writeNote(ctx, t.store, n); err != nil {
			return err
		}
		t.record.note = n
		return nil
	})
	if err != nil {
		return err
	}
	p.acknowledged = p.committed
	return p.wire.acknowledge(p.committed)
}
