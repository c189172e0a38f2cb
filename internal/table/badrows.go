package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/place"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/txlog"
)

// BadRows says what becomes of the records that a load cannot take.
type BadRows struct {
	// Table takes them. If it is nil, the first fails the load, and the error advises one.
	Table *Table
	badrows.Options
}

// WithBadRows returns the same table, whose writes, previews, upserts and changes heed b.
func (t *Table) WithBadRows(b BadRows) *Table {
	with := *t
	with.badRows = &b
	return &with
}

// CheckTakesBadRows refuses a table that cannot take those of another at a location.
func (t *Table) CheckTakesBadRows(ctx context.Context, loaded string) error {
	if place.Same(t.Location(), loaded) {
		return deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.BadRows.Use("with another table")}, "%s cannot take its own bad rows", t)
	}
	if err := t.refuseInTransaction("storing bad rows"); err != nil {
		return err
	}
	snap, err := commit.Latest(ctx, t.Log)
	if err != nil {
		return err
	}
	return write.CheckBadRowsTable(snap)
}

// SetAsideUndecoded is the load of a batch of which no message became a row. It returns their number.
func (t *Table) SetAsideUndecoded(ctx context.Context) (int64, error) {
	s := &screening{table: t}
	err := s.run(ctx, func() error {
		return s.attempt(ctx, func(*Table, *badrows.Sieve) error { return badrows.ErrNoColumns })
	}, nil)
	if errors.Is(err, badrows.ErrNoColumns) {
		err = nil
	}
	return s.count, err
}

// A screening is a load as far as its bad rows go.
type screening struct {
	table *Table
	txn   txlog.Txn
	// isDry says that the load commits nothing, and so stores no bad rows either.
	isDry bool
	// count is that of the bad rows, once the load has succeeded.
	count int64
}

// A search is a dry run of a load that has failed, in which the first bad record is the error.
type search func(s *screening, quietly func(*frame.Engine)) error

// run calls load, which makes each of its attempts through [screening.attempt].
func (s *screening) run(ctx context.Context, load func() error, find search) error {
	b := s.table.badRows
	switch {
	case b == nil:
		return load()
	case b.Table != nil:
		if err := b.Table.CheckTakesBadRows(ctx, s.table.Location()); err != nil {
			return err
		}
		return load()
	case len(b.Undecoded) > 0:
		_, err := badrows.NewCollector(s.table.Env, badrows.Options{Messages: b.Messages, StopsAtFirst: true})
		return badrows.Reworded("", err, badrows.Advice())
	}
	err := load()
	if find == nil || !badrows.IsFault(err) || errors.Is(err, deltaerr.ErrCommitUnknown) {
		return err
	}
	return s.locate(err, find)
}

// locate gives the error of a bad record its place, and advises a table for such. Rows
// carry their places only if asked to, so it takes a second reading to find one.
func (s *screening) locate(err error, find search) error {
	failure, ok := errors.AsType[*deltaerr.Error](err)
	if !ok || failure.Class == deltaerr.MetadataMismatch {
		return err
	}
	messages := s.table.badRows.Messages
	plain := *s.table
	plain.riders = nil
	searching := &screening{table: plain.WithBadRows(BadRows{Options: badrows.Options{Messages: messages, StopsAtFirst: true}}), isDry: true}
	found := find(searching, func(e *frame.Engine) {
		e.Env.Logger = slog.New(slog.DiscardHandler)
		e.Env.Progress = func(env.Progress) {}
	})
	located, isFound := errors.AsType[*badrows.Located](found)
	isFromReader := errors.Is(err, deltaerr.MalformedRecord) || errors.Is(err, deltaerr.MalformedEncoding) || errors.Is(err, deltaerr.InvalidInputValue)
	switch {
	case isFound && (messages.Place != nil || !isFromReader):
		return badrows.Reworded("", located, badrows.Advice())
	case isFound, errors.Is(found, frame.ErrNoPlaces) && breaksRule(err):
		return badrows.Reworded("", err, badrows.Advice())
	}
	return err
}

func breaksRule(err error) bool {
	return errors.Is(err, deltaerr.NotNullViolated) || errors.Is(err, deltaerr.CheckViolated) || errors.Is(err, deltaerr.StringTooLong)
}

// errDry keeps a dry run from committing.
var errDry = errors.New("no bad record was found")

// withoutCommits returns the same table, on which a load fails with errDry when it has read all.
func (t *Table) withoutCommits() *Table {
	dry := *t
	dry.riders = []commit.Rider{{Join: func(context.Context, *txlog.Snapshot, *commit.Change) error { return errDry }}}
	return &dry
}

// attempt calls load with the table to use, and with a sieve if bad rows are gathered.
func (s *screening) attempt(ctx context.Context, load func(*Table, *badrows.Sieve) error) error {
	t := s.table
	if t.badRows == nil || t.badRows.Table == nil && !t.badRows.StopsAtFirst {
		return load(t, nil)
	}
	collector, err := badrows.NewCollector(t.Env, t.badRows.Options)
	if err != nil {
		return err
	}
	defer collector.Close()

	isStored := false
	store := func() error {
		if isStored {
			return nil
		}
		err := s.store(ctx, collector)
		isStored = err == nil
		return err
	}
	t = t.WithRiders(commit.Rider{Join: func(context.Context, *txlog.Snapshot, *commit.Change) error {
		if s.isDry {
			return errDry
		}
		return store()
	}})
	sieve := &badrows.Sieve{Collector: collector}
	err = load(t, sieve)
	if errors.Is(err, deltaerr.MetadataMismatch) && collector.HasFiles() && !collector.StopsAtFirst() {
		// The columns that the table lacks may be those of bad records alone.
		sieve = &badrows.Sieve{Collector: collector, Probes: true}
		if probed := load(t.withoutCommits(), sieve); errors.Is(probed, badrows.ErrInferAgain) {
			err = probed
		}
	}
	if errors.Is(err, badrows.ErrInferAgain) {
		err = load(t, &badrows.Sieve{Collector: collector, Noted: sieve.Noted})
	}
	// These never come to a commit.
	if err == nil && s.isDry || errors.Is(err, badrows.ErrNoColumns) {
		if err := store(); err != nil {
			return err
		}
	}
	return err
}

// store is called when the load has read all its rows.
func (s *screening) store(ctx context.Context, collector *badrows.Collector) error {
	name := s.table.Location()
	if s.txn.App != "" && !collector.HasFiles() {
		// Nothing else tells a batch of Go values from an equal one.
		name = fmt.Sprintf("%s\n%s\n%d", name, s.txn.App, s.txn.Version)
	}
	records, err := collector.Finish(ctx, name)
	if err != nil {
		return err
	}
	s.count = records.Count()
	if s.isDry {
		return nil
	}
	bad := s.table.badRows.Table
	if err := write.SaveBadRows(ctx, collector.Env, bad.Log, records, bad.named(write.SaveOptions{})); err != nil {
		return fmt.Errorf("storing bad rows in %s: %w", bad, err)
	}
	return nil
}
