package ingest

import (
	"context"
	"errors"
	"strconv"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/txlog"
)

// startOverParameter marks, in the history, the commit that forgets a position.
const startOverParameter = "startOver"

// errOvertaken is the one lost race that a run does not try again, as it could lose for ever.
var errOvertaken = errors.New("another run, or a RESTORE, has moved the source's position")

// A past is what the sessions of a run hand on to each other about one position.
type past struct {
	// forgotten is nil unless the run has yet to start over. It stands in for the position.
	forgotten *sidestate.Map
	// hadTable says that the table has existed during the run.
	hadTable bool
	// upserted says that an upsert has been committed, or may have been.
	upserted bool
	// balance weighs the recent good records against the bad.
	balance badrows.Balance
	// unsure is nil unless the store did not tell the outcome of the last commit.
	unsure *unsureCommit
}

// An unsureCommit has what finds a commit in the log, and what that does not say of it.
type unsureCommit struct {
	move    *sidestate.MapChange
	lag     Lag
	badRows int64
}

func (r *run) pastOf(t *table.Table, snap *txlog.Snapshot, name feedName) *past {
	first := new(past)
	if r.options.StartOver && snap != nil {
		first.forgotten = sidestate.ForgottenMap(t.Env, t.Log, snap, name.stateName())
	}
	stored, _ := r.pasts.LoadOrStore(name, first)
	return stored.(*past)
}

// stillForgotten returns nil if there is no more need to start over. A run must not undo
// its own commit or its twin's, nor may it take up the position of a run that went on.
func (p *past) stillForgotten(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (*sidestate.Map, error) {
	if p.forgotten == nil {
		return nil, nil
	}
	if _, err := p.forgotten.At(ctx, snap); !errors.Is(err, sidestate.ErrMoved) {
		return p.forgotten, err
	}
	startsOver := func(c *txlog.Commit) bool { return c.Info.Parameters[startOverParameter] != "" }
	done, err := p.forgotten.FindChange(ctx, snap, startsOver)
	if err != nil {
		return nil, err
	}
	if done == nil && p.forgotten.Outlives(snap) {
		return nil, deltaerr.ConcurrentTransaction.Errorf("could not start over in %s, because %w; stop the other runs first", t, errOvertaken)
	}
	p.forgotten = nil
	return nil, nil
}

// reportIfLanded looks in the log for the commit whose outcome the store did not tell.
func (r *run) reportIfLanded(ctx context.Context, f *feed, snap *txlog.Snapshot) error {
	unsure := f.past.unsure
	if unsure == nil {
		return nil
	}
	landed, err := unsure.move.Find(ctx, snap)
	if err != nil {
		return err
	}
	f.past.unsure = nil
	if landed == nil {
		return nil
	}
	f.past.balance.Settle()
	counts := countsIn(landed.Info)
	counts.BadRows = unsure.badRows
	r.report(Commit{Table: f.table.String(), Version: landed.Version, Counts: counts, Lag: unsure.lag})
	return nil
}

func countsIn(info txlog.CommitInfo) Counts {
	metric := func(name string) int64 {
		n, _ := strconv.ParseInt(info.Metrics[name], 10, 64) // One that is missing is 0.
		return n
	}
	if info.Operation == "MERGE" {
		return Counts{Inserted: metric("numTargetRowsInserted"), Updated: metric("numTargetRowsUpdated"), Deleted: metric("numTargetRowsDeleted")}
	}
	return Counts{Inserted: metric("numOutputRows")}
}
