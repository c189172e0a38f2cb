package sidestate

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// ErrMoved says that a [Map] is no longer as it was read. Nothing was committed, and the
// caller should read it again, and then choose its rows again.
var ErrMoved = errors.New("another writer has changed what the table remembers of the source")

// An Entry is a part of a [Map]. Putting one with no value removes its key.
type Entry struct{ Key, Value string }

// A Map is a state of strings by key, which never expire, as of one version of a table.
// It is immutable.
type Map struct {
	env   *env.Env
	state *State
	// forgotten says that the state stands in for whatever the table has under its id.
	forgotten bool
}

func mapShape() Shape {
	text := schema.Of(schema.String)
	return Shape{Schema: schema.Schema{schema.Column("key", text), schema.Column("value", text)}, Keys: 1}
}

// OpenMap returns a map as of a version, which is nil if there is no table yet. The name
// is that of a folder. It fails as [Open] does.
func OpenMap(ctx context.Context, e *env.Env, log *txlog.Log, snap *txlog.Snapshot, name string) (*Map, error) {
	if snap == nil {
		return &Map{env: e, state: Empty(log, nil, "", name)}, nil
	}
	state, err := Open(ctx, snap, name)
	if err != nil {
		return nil, movedIfSuperseded(ctx, snap, name, err)
	}
	return &Map{env: e, state: state}, nil
}

// ForgottenMap is like [OpenMap], but returns an empty map whatever the table holds, even
// if that is lost. Its update replaces what was there.
func ForgottenMap(e *env.Env, log *txlog.Log, snap *txlog.Snapshot, name string) *Map {
	if snap == nil {
		return &Map{env: e, state: Empty(log, nil, "", name)}
	}
	state := Empty(log, snap, snap.Metadata().ID, name)
	state.id, _ = snap.TxnVersion(App(name))
	return &Map{env: e, state: state, forgotten: true}
}

// TableID returns the id in the table's metadata, or "" if there was no table.
func (m *Map) TableID() string { return m.state.tableID }

// Label returns a short text about the whole map, which costs no reading of its entries.
func (m *Map) Label() string { return m.state.label }

// IsForgotten reports whether the map is from [ForgottenMap], and has yet to replace another.
func (m *Map) IsForgotten() bool { return m.forgotten }

// Refresh returns the same map as of the table's newest version, or fails with [ErrMoved].
func (m *Map) Refresh(ctx context.Context) (*Map, error) {
	newest, err := commit.Latest(ctx, m.state.log)
	if err != nil {
		return nil, err
	}
	return m.At(ctx, newest)
}

// At is [Map.Refresh] for a version that the caller has, which is nil if there is no table.
func (m *Map) At(ctx context.Context, snap *txlog.Snapshot) (*Map, error) {
	state, err := m.current(ctx, snap)
	if err != nil {
		return nil, err
	}
	return &Map{env: m.env, state: state, forgotten: m.forgotten}, nil
}

// Outlives reports whether the table had a state under the map's name, and at a later
// version is the same table and still has one.
func (m *Map) Outlives(snap *txlog.Snapshot) bool {
	if snap == nil || snap.Metadata().ID != m.state.tableID {
		return false
	}
	id, _ := snap.TxnVersion(App(m.state.name))
	return m.state.id != noManifest && id != noManifest
}

// FindChange returns the newest commit that matches, of those that have set the state since
// the map was read and up to a version. It is nil if the log shows none.
func (m *Map) FindChange(ctx context.Context, snap *txlog.Snapshot, matches func(*txlog.Commit) bool) (*txlog.Commit, error) {
	if snap == nil {
		return nil, nil
	}
	for c, err := range commit.Backwards(ctx, snap.Log(), snap.Version(), m.state.version) {
		if commit.IsCleanedUp(err) {
			break
		}
		if err != nil || m.state.isNamedBy(c) && matches(c) {
			return c, err
		}
	}
	return nil, nil
}

// IsEmpty reports whether no entry was ever put.
func (m *Map) IsEmpty() bool { return m.state.IsEmpty() }

// All yields the entries in the order of their keys' bytes.
func (m *Map) All(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if m.IsEmpty() {
			return
		}
		for b, err := range m.state.Read(ctx, m.env, mapShape(), nil) {
			if err != nil {
				yield(Entry{}, m.explainLoss(ctx, err))
				return
			}
			keys := b.Column(0).(*array.String)
			values := b.Column(1).(*array.String)
			for i := range keys.Len() {
				entry := Entry{Key: keys.Value(i), Value: values.Value(i)}
				if entry.Value != "" && !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// explainLoss returns [ErrMoved] for a file that is gone since the table needs it no more.
func (m *Map) explainLoss(ctx context.Context, err error) error {
	if !errors.Is(err, deltaerr.SideStateLost) {
		return err
	}
	if _, moved := m.Refresh(ctx); errors.Is(moved, ErrMoved) {
		return moved
	}
	return err
}

func movedIfSuperseded(ctx context.Context, snap *txlog.Snapshot, name string, err error) error {
	if errors.Is(err, deltaerr.SideStateLost) && Superseded(ctx, snap, name) {
		return errMoved(snap.Log())
	}
	return err
}

func errMoved(log *txlog.Log) error {
	return deltaerr.ConcurrentTransaction.Errorf("nothing was committed to %s: %w", log.Store().Location(), ErrMoved)
}

// current returns the map's state as of a later version, or fails with [ErrMoved].
func (m *Map) current(ctx context.Context, snap *txlog.Snapshot) (*State, error) {
	read := m.state
	switch {
	case snap == nil && read.tableID == "":
		return read, nil
	case snap == nil, read.tableID != "" && read.tableID != snap.Metadata().ID:
		return nil, errMoved(read.log)
	}
	id, _ := snap.TxnVersion(App(read.name))
	same := *read
	same.version = snap.Version()
	switch {
	case m.forgotten && id != read.id:
		return nil, errMoved(read.log)
	case m.forgotten:
		return &same, nil
	case id == read.id && id != noManifest:
		// It was sound when it was read, so only the commits since can have cut it.
		return &same, same.checkNotRestored(ctx, snap, read.version)
	}
	now, err := Open(ctx, snap, read.name)
	if err != nil {
		return nil, movedIfSuperseded(ctx, snap, read.name, err)
	}
	if !now.Same(read) {
		return nil, errMoved(read.log)
	}
	return now, nil
}

// Put returns the change that sets some entries. Of those with one key, the last holds.
// It does no I/O.
func (m *Map) Put(entries []Entry) *MapChange {
	return &MapChange{Label: m.Label(), before: m, entries: entries}
}

// A MapChange rides on one operation's commit.
type MapChange struct {
	// Label starts as the map's, and is stored with the entries if there are any.
	Label string

	before  *Map
	entries []Entry
	// planned and written are the last attempt's states: the one it found, and the one it leaves.
	planned, written *State
}

// Rider returns what commits the change. It fails the operation with [ErrMoved] unless the
// map is still as it was read. With no entries it only checks that, and forces no commit.
func (c *MapChange) Rider() commit.Rider { return commit.Rider{Check: c.check, Join: c.join} }

// Committed returns the map as the operation has left it, once that has succeeded.
func (c *MapChange) Committed() *Map {
	if c.written == nil {
		return c.before
	}
	return &Map{env: c.before.env, state: c.written}
}

// Find returns the change's commit, after an operation of unknown outcome, or nil if it has
// not landed by a version.
func (c *MapChange) Find(ctx context.Context, snap *txlog.Snapshot) (*txlog.Commit, error) {
	if c.written == nil {
		return nil, nil
	}
	return c.before.FindChange(ctx, snap, func(found *txlog.Commit) bool {
		// A RESTORE to the change's version names its manifest too.
		return found.Info.Operation != restoreOperation && slices.ContainsFunc(found.Txns, c.isWrittenBy)
	})
}

func (c *MapChange) isWrittenBy(txn txlog.SetTransaction) bool {
	return txn.AppID == App(c.written.name) && txn.Version == c.written.id
}

func (c *MapChange) check(ctx context.Context, on *txlog.Snapshot) (err error) {
	c.planned, err = c.before.current(ctx, on)
	return err
}

func (c *MapChange) join(ctx context.Context, on *txlog.Snapshot, change *commit.Change) error {
	state := *c.planned
	if on == nil && change.Metadata != nil {
		state.tableID = change.Metadata.ID
	}
	change.ReadApps = append(change.ReadApps, App(state.name))
	if len(c.entries) > 0 || c.before.forgotten {
		state.label = c.Label
		update, err := c.write(ctx, &state)
		if err != nil {
			return c.before.explainLoss(ctx, err)
		}
		update.AddTo(change)
		state.id = update.txn.Version
		state.segments = update.segments
	}
	c.written = &state
	return nil
}

func (c *MapChange) write(ctx context.Context, state *State) (*Update, error) {
	if len(c.entries) == 0 {
		return state.Renew(ctx)
	}
	shape := mapShape()
	rows := exec.NewSpool(c.before.env, shape.Schema)
	defer rows.Close()
	// Put keeps the first row of each key.
	lastFirst := slices.Clone(c.entries)
	slices.Reverse(lastFirst)
	for entries := range slices.Chunk(lastFirst, batch.Rows) {
		if err := rows.Add(batchOf(shape, entries)); err != nil {
			return nil, err
		}
	}
	return state.Put(ctx, c.before.env, rows, shape.Keys, time.UnixMilli(math.MaxInt64))
}

func batchOf(shape Shape, entries []Entry) arrow.RecordBatch {
	keys := array.NewStringBuilder(arrowmemory.DefaultAllocator)
	values := array.NewStringBuilder(arrowmemory.DefaultAllocator)
	for _, entry := range entries {
		keys.Append(entry.Key)
		values.Append(entry.Value)
	}
	return batch.New(shape.Schema, []arrow.Array{keys.NewArray(), values.NewArray()}, len(entries))
}
