package merge

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/deltastore/deltastore/internal/carried"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/observe"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/txlog"
)

// A Table runs statements on one Delta table. It is safe for concurrent use.
type Table struct {
	log *txlog.Log
	env *env.Env
	// riders join the commit of each statement.
	riders []commit.Rider
	// stage is nil but in the copy that [Table.forStatement] returns.
	stage *memory.Stage
}

// Options configure a [Table]. The zero value has the defaults.
type Options struct {
	// Zone is that of times that name none. The default is UTC.
	Zone *time.Location
	// Clock gives current_timestamp(). The default is the log's.
	Clock func() time.Time
	// Logger hears of choices that were made for the user. The default is the log's.
	Logger *slog.Logger
	// Memory is what statements may hold between them before they spill to disk.
	// The default is a budget of 1 GiB for this Table alone.
	Memory *memory.Budget
	// TempDir is the folder to spill to. The default is the system's.
	TempDir string
	// Progress, if set, is told of the bytes done in a stage such as "reading".
	// total is 0 when unknown. Any goroutine may call it.
	Progress func(stage string, done, total int64)

	carriedRiders
}

type carriedRiders = carried.Value[[]commit.Rider]

// New returns the table of a log, which need not exist yet. It does no I/O.
func New(log *txlog.Log, opts Options) *Table {
	e := env.New()
	e.Zone = cmp.Or(opts.Zone, e.Zone)
	e.Logger = cmp.Or(opts.Logger, log.Logger())
	e.TempDir = opts.TempDir
	e.Observer = observe.Of(log.Store())
	e.Clock = log.Now
	if opts.Clock != nil {
		e.Clock = opts.Clock
	}
	if opts.Progress != nil {
		e.Progress = func(p env.Progress) { opts.Progress(p.Stage, p.Done, p.Total) }
	}
	if opts.Memory != nil {
		e.Memory = opts.Memory
	}
	return &Table{log: log, env: e, riders: carried.Get(&opts)}
}

// forStatement returns a copy of t for one statement. That is one stage of the
// budget, so its scans and writers do not wait for turns of their own.
func (t *Table) forStatement() *Table {
	stage := t.env.Memory.NewStage()
	return &Table{log: t.log, env: t.env.WithMemory(stage.Budget), riders: t.riders, stage: stage}
}

// A Result is the outcome of a statement.
type Result struct {
	// Version is the one committed or, if none was, the newest.
	Version int64
	// Committed is false if there was nothing to change.
	Committed bool
	// Replayed says that nothing was done because the table already records the
	// statement's [txlog.Txn].
	Replayed bool
	// These count rows.
	Updated, Deleted, Inserted int64
	// Metrics are those of the table's history, under Spark's names.
	Metrics map[string]int64
}

func resultOf(r commit.Result) Result {
	// A MERGE has other names for its counts than the statements without a source.
	return Result{
		Version:   r.Version,
		Committed: r.Committed,
		Replayed:  r.Replayed,
		Updated:   r.Metrics["numTargetRowsUpdated"] + r.Metrics["numUpdatedRows"],
		Deleted:   r.Metrics["numTargetRowsDeleted"] + r.Metrics["numDeletedRows"],
		Inserted:  r.Metrics["numTargetRowsInserted"],
		Metrics:   r.Metrics,
	}
}
