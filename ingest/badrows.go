package ingest

import (
	"context"
	"fmt"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/unwrap"
)

func (r Record) place() badrows.Place {
	return badrows.Place{File: r.File, Line: r.Line, Text: r.Text, Words: r.Place}
}

// checkBadRows refuses a table for bad rows before the source is opened, which may change that.
func (r *run) checkBadRows(ctx context.Context) error {
	if r.options.BadRows == nil {
		return nil
	}
	return unwrap.Table(r.options.BadRows).CheckTakesBadRows(ctx, r.location)
}

// withBadRows returns the feed's table for the load of a batch.
func (s *session) withBadRows(f *feed, b Batch) *table.Table {
	bad := table.BadRows{Options: badrows.Options{Balance: &f.past.balance}}
	if s.options.BadRows != nil {
		bad.Table = unwrap.Table(s.options.BadRows)
	}
	if b.Record != nil {
		bad.Place = func(n int64) badrows.Place { return b.Record(n).place() }
	}
	bad.Undecoded = lists.Map(b.Bad, func(r BadRecord) badrows.Undecoded { return badrows.Undecoded{Place: r.place(), Cause: r.Err} })
	return f.table.WithBadRows(bad)
}

// holdBack keeps the position of a batch for the one that creates the table.
func (s *session) holdBack(f *feed, entries []sidestate.Entry, badRows int64) {
	f.waiting = entries
	f.past.balance.Settle()
	if badRows == 0 {
		return
	}
	s.Logger().Warn(fmt.Sprintf("no record is good yet, so %s is not created; bad rows in %s: %d", f.table, s.options.BadRows, badRows))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.BadRows += badRows
}
