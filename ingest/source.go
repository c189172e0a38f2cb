package ingest

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
)

// A Source is where records come from. It keeps no position of its own: each table holds
// one, which commits with its rows.
type Source interface {
	// Open starts to read from the positions that the target's tables hold. It is called
	// again after a passing failure, and when another writer has moved a position. ctx
	// lasts until the reader is closed.
	Open(ctx context.Context, target Target) (Reader, error)
}

// A Reader yields the records of an opened [Source]. One goroutine calls its methods.
type Reader interface {
	// Next returns the records that follow those it returned last, in at most one batch for
	// each table. It first waits for some, as long as the target's [Limits] allow, and may
	// return none. Unless the run follows, it returns io.EOF once it has given all that
	// the source held when it was opened, with the last batches or after them. Batches that
	// come with another error are dropped.
	//
	// When finish is closed it returns soon, with the records that it has gathered. The next
	// call waits until those are committed, unless the reader is an [AheadReader].
	Next(ctx context.Context, finish <-chan struct{}) ([]Batch, error)
	Close() error
}

// An AheadReader is asked for more batches while the last are still being committed, so
// its frames must not depend on it.
type AheadReader interface {
	Reader
	// ReadsAhead marks the type, and is never called.
	ReadsAhead()
}

// A Target is the table that a source feeds, or the database whose tables it does.
// Its methods take the name of a table in that database, or "" for the one table. It is
// safe for concurrent use.
type Target interface {
	// IsDatabase reports whether each batch must name its table.
	IsDatabase() bool
	// Location is the table's, or the warehouse's and then a slash and the database's name.
	Location() string
	// Table returns a handle on a table, which need not exist yet.
	Table(ctx context.Context, table string) (*delta.Table, error)
	// Position returns what a table remembers of the source of a name, with the batches
	// that are committed so far. The source must ask before it gives a batch for that
	// table, which then commits only if nobody else has changed the position.
	Position(ctx context.Context, table, source string) (Position, error)
	// Columns returns those of a table, or nil if it does not exist yet.
	Columns(ctx context.Context, table string) (schema.Schema, error)
	// NewChanges returns an empty [Batch.Changes], under the run's memory limit.
	NewChanges(key []string) *merge.Changes
	// Options are the run's.
	Options() Options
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
	// CheckUnmoved fails if another writer has changed the position since it was read. A
	// source that returns that error is opened again.
	CheckUnmoved(ctx context.Context) error
	// CheckMayReplace fails if a batch with [Batch.Replace] would be refused.
	CheckMayReplace(ctx context.Context) error
}

// An Entry is a part of a [Position]. In a [Batch], one with no value removes its key.
type Entry struct{ Key, Value string }

// A Batch becomes one version of one table.
type Batch struct {
	// Table and Source are as for [Target.Position].
	Table, Source string
	// Rows are appended, or upserted if the run or the batch has a key. Of those with one
	// key the last wins, unless the run's options order them. A frame with no rows still
	// creates the table. Nil only moves the position; where there is no table yet, that
	// waits for the batch that creates it.
	Rows *delta.Frame
	// Changes stand in place of Rows, for a database's. The run closes them.
	Changes *merge.Changes
	// Unordered says that a later row is not a newer one, so a repeated key is an error
	// unless the run's options order the rows.
	Unordered bool
	// Replace makes Rows all the table's rows, and gives it their columns, beside any that it
	// generates. The first batch of a source may not replace rows that it did not load, but
	// for [Options.StartOver]. No batch may replace a history.
	Replace bool
	// Mutable says that later batches may update or delete these rows, with or without a key.
	// A table that the batch creates then gets deletion vectors.
	Mutable bool
	// MergeSchema lets the batch add columns, whatever the run's options say.
	MergeSchema bool
	// Key names the source's own key, if it has one. The run's comes first.
	Key []string
	// DeleteFlag names a boolean column of Rows, as [delta.UpsertOptions] does.
	DeleteFlag string
	// Bad are the records that the source could not make rows of.
	Bad []BadRecord
	// Record, if set, returns the record that row n of Rows or Changes is from, counting from
	// 0. Rows that are read from files need none. If they have one, n counts their lines.
	Record func(n int64) Record
	// Position holds the entries that the batch adds or changes.
	Position []Entry
	// Input says in the table's history what was loaded. It holds no secret.
	Input []string
	// Lag is how far the source is ahead of the batch.
	Lag Lag

	// Committed, if set, is called once this batch and all that came with it or before it
	// are in their tables. For an [AheadReader], that is while Next may be running.
	Committed func()
	// Done, if set, is called when the run needs the batch no more, committed or not.
	Done func()
}

// A Record is one of a source's, in terms that do not depend on its batch.
type Record struct {
	// File and Line are where it is, such as a partition and an offset. A negative Line is none.
	File string
	Line int64
	// Place says that in words, for an error.
	Place string
	// Text is the record as it stood. For a row it may be empty, and is then the row as JSON.
	Text string
}

// A BadRecord is a record, and what is wrong with it.
type BadRecord struct {
	Record
	Err error
}

// Lag is how far a table is behind its source. A source sets the fields that it knows.
type Lag struct {
	Records, Bytes int64
	// Oldest is when the batch's first record was made.
	Oldest time.Time
}

// Passing marks an error of a source as one that may go away, as when a server restarts.
// The run then opens the source again: for as long as it takes if it follows, and else a
// few times. Passing(nil) is nil.
func Passing(err error) error {
	if err == nil {
		return nil
	}
	return passing{err}
}

type passing struct{ error }

func (p passing) Unwrap() error { return p.error }
