// Package ingest feeds tables from a folder, a database or a topic, exactly once.
package ingest

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/schema"
)

// A Source is where records come from. It keeps no position of its own: each table holds
// one, which commits with its rows.
type Source interface {
	// Open starts to read from the positions that the target's tables hold. It is called
	// again after a passing failure, and when another writer has moved a position.
	Open(ctx context.Context, target Target) (Reader, error)
}

// A Reader yields the records of an opened [Source]. One goroutine calls its methods.
type Reader interface {
	// Next returns the records that follow those it returned last, in at most one batch for
	// each table. It first waits for some, as long as the target's [Limits] allow, and may
	// return none. Unless the run follows, it returns io.EOF once it has given all that
	// the source held when it was opened.
	//
	// When finish is closed it returns soon, with the records that it has gathered.
	Next(ctx context.Context, finish <-chan struct{}) ([]Batch, error)
	// Committed says that all the batches returned so far are in their tables.
	Committed(ctx context.Context) error
	Close() error
}

// A Target is the table that a source feeds, or the database whose tables it does.
// Its methods take the name of a table in that database, or "" for the one table.
type Target interface {
	// IsDatabase reports whether each batch must name its table.
	IsDatabase() bool
	// Position returns what a table remembers of the source of a name. A batch for
	// that table commits only if nobody else has changed that since.
	Position(ctx context.Context, table, source string) (Position, error)
	// Columns returns those of a table, or nil if it does not exist yet.
	Columns(ctx context.Context, table string) (schema.Schema, error)
	Limits() Limits
	// Logger takes notes for a person.
	Logger() *slog.Logger
}

// Limits say when a batch is complete.
type Limits struct {
	// Follow says to go on when the source has no more records for now.
	Follow bool
	// Bytes is about the most input that one call of Next should gather.
	Bytes int64
	// Delay is the longest that a record should wait for others to share its batch.
	Delay time.Duration
}

// A Position is what a table remembers of a source, as values by key: an offset for each
// partition, say, or an entry for each loaded file.
type Position interface {
	// All yields the entries in the order of their keys.
	All(ctx context.Context) iter.Seq2[Entry, error]
	// TableID is the id in the table's metadata, or "" if there is no table yet.
	TableID() string
}

// An Entry is a part of a [Position].
type Entry struct{ Key, Value string }

// A Batch becomes one version of one table.
type Batch struct {
	// Table and Source are as for [Target.Position].
	Table, Source string
	// Rows are appended, or applied as the run's options say. Nil only moves the position.
	Rows *delta.Frame
	// Replace first removes all the table's rows.
	Replace bool
	// Key names the source's own key, if it has one.
	Key []string
	// Position holds the entries that the batch adds or changes.
	Position []Entry
	// Input says in the table's history what was loaded. It holds no secret.
	Input []string
	// Lag is how far the source is ahead of the batch.
	Lag Lag
}

// Lag is how far a table is behind its source. A source sets the fields that it knows.
type Lag struct {
	Records, Bytes int64
	// Oldest is when the batch's first record was made.
	Oldest time.Time
}

// Passing marks an error of a source as one that may go away, as when a server restarts.
// A run that follows then opens the source again.
func Passing(err error) error { return passing{err} }

type passing struct{ error }

func (p passing) Unwrap() error { return p.error }
