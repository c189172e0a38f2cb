package ingest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/deltastore/deltastore/catalog"
	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/maintain"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/storage"
)

const (
	// The pause before a source is opened again doubles for each session in a row that
	// commits nothing. Of two copies, the one that keeps losing so comes to stand by.
	minPause = 100 * time.Millisecond
	maxPause = 5 * time.Second
	// maxFailures in a row end a run that does not follow.
	maxFailures = 5
	// A session that lasts healthyTime ends a row of failures, even if it was idle.
	healthyTime = 30 * time.Second
	// upkeepGrace is how long a run that is told to stop waits for upkeep.
	upkeepGrace = 2 * time.Second
)

// Run feeds a table from a source, until it has caught up or, with [Options.Follow], is
// stopped. It creates the table if need be: get its handle from [delta.Warehouse.Destination].
// Meanwhile the table has upkeep, as by [delta.Table.StartUpkeep].
//
// After an error, the batches before the one that failed are in the table, and the next
// run starts with that one. Dropping the table ends the run with an error.
func Run(ctx context.Context, table *delta.Table, source Source, opts Options) (Result, error) {
	t := unwrap.Table(table)
	if t.Log.Draft() != nil {
		return Result{}, deltaerr.InvalidArgument.Errorf("ingestion makes its own commits, so it cannot be part of a transaction")
	}
	find := func(_ context.Context, name string) (*delta.Table, error) {
		if name != "" {
			return nil, deltaerr.InvalidArgument.Errorf("the source feeds a table %q, and so needs a database as its target", name)
		}
		return table, nil
	}
	r := &run{engine: t.Engine, source: source, location: table.Location(), find: find}
	return r.feed(ctx, opts, table.Location())
}

// RunDatabase is [Run] for a source that feeds many tables of one database, and names them.
// Each has its own commits and its own position.
func RunDatabase(ctx context.Context, warehouse *delta.Warehouse, database string, source Source, opts Options) (Result, error) {
	database, err := catalog.CheckName(database)
	if err != nil {
		return Result{}, err
	}
	find := func(ctx context.Context, name string) (*delta.Table, error) {
		if name == "" {
			return nil, deltaerr.InvalidArgument.Errorf("the source feeds one table, but the target is the database %s; name a table in it", database)
		}
		// Nothing that a source calls a table may be taken for a location.
		name, err := catalog.CheckName(name)
		if err != nil {
			return nil, err
		}
		return warehouse.Destination(ctx, database+"."+name)
	}
	r := &run{engine: unwrap.Warehouse(warehouse).Engine, source: source, location: warehouse.Location() + "/" + database, find: find, isDatabase: true}
	return r.feed(ctx, opts, maintain.AllTables)
}

// A run is a series of sessions, each from one opening of the source to its first failure.
type run struct {
	engine     *frame.Engine
	source     Source
	options    Options
	location   string
	isDatabase bool
	find       func(ctx context.Context, table string) (*delta.Table, error)

	pasts sync.Map // of feedName to *past

	mu     sync.Mutex
	result Result
}

func (r *run) feed(ctx context.Context, opts Options, upkept string) (_ Result, err error) {
	r.options, err = opts.settled()
	if err != nil {
		return Result{}, err
	}
	if err := r.checkBadRows(ctx); err != nil {
		return Result{}, err
	}
	finishUpkeep := r.engine.Upkeep.Hold(upkept)
	defer r.finishUpkeep(ctx, finishUpkeep)
	err = r.sessions(ctx)
	return r.result, err
}

func (r *run) finishUpkeep(ctx context.Context, finish func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer onClose(r.options.Stop, func() { time.AfterFunc(upkeepGrace, cancel) })()
	_ = finish(ctx) // Abandoned upkeep is no failure of the run.
}

// sessions opens the source again after whatever may go away by itself. That is always
// safe, since a session starts from what the tables hold.
func (r *run) sessions(ctx context.Context) error {
	var setbacks, failures int
	var noted time.Time
	for !parallel.IsClosed(r.options.Stop) {
		began := time.Now()
		commits := r.result.Commits
		s := newSession(r)
		err := s.serve(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if r.result.Commits > commits || time.Since(began) > healthyTime {
			setbacks = 0
			failures = 0
		}
		switch {
		case errors.Is(err, sidestate.ErrMoved):
			// Somebody else has made progress, so there is no bound on this.
			if time.Since(noted) > healthyTime {
				noted = time.Now()
				r.engine.Env.Logger.Info("another run, or a RESTORE, has moved the source's position in " + r.location + "; going on from there")
			}
		case !mayPass(err):
			return s.blameDrop(ctx, err)
		default:
			failures++
			if failures == maxFailures && !r.options.Follow {
				return err
			}
			r.engine.Env.Logger.Warn(fmt.Sprintf("trying again from the last commit, after failure %d in a row", failures), "error", err)
		}
		if err := r.pause(ctx, setbacks); err != nil {
			return err
		}
		setbacks++
	}
	return nil
}

func mayPass(err error) bool {
	_, isPassing := errors.AsType[passing](err)
	lostRace := errors.Is(err, deltaerr.ErrConflict) && !errors.Is(err, errOvertaken)
	return isPassing || lostRace || errors.Is(err, storage.ErrUnavailable) || errors.Is(err, deltaerr.ErrCommitUnknown)
}

// pause waits for a random time, so that two copies do not keep step.
func (r *run) pause(ctx context.Context, setbacks int) error {
	const maxDoublings = 10
	longest := min(minPause<<min(setbacks, maxDoublings), maxPause)
	select {
	case <-time.After(longest/2 + rand.N(longest/2)):
	case <-r.options.Stop:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (r *run) report(c Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.add(c)
	if r.options.OnCommit != nil {
		r.options.OnCommit(c)
	}
}
