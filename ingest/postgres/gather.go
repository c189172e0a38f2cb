package postgres

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/internal/pgvalue"
	"github.com/deltastore/deltastore/merge"
)

// Rows are passed on in pieces of this size, since only then do they count against the
// memory limit, and can spill. Each table of a transaction may hold one.
const (
	pieceRows  = 8192
	pieceBytes = 1 << 20
)

// A gatherer turns the changes of one table into [merge.Changes].
type gatherer struct {
	table         *table
	isPartitioned bool
	// isKey has an element for each column. All are set if the table has no key.
	isKey      []bool
	newChanges func(key []string) *merge.Changes

	// cells has the place of each column in the server's tuples, or -1 if it was added later.
	cells []int
	// width is the number of cells in those tuples.
	width int
	// misfit says why those tuples cannot be used.
	misfit string
	// partitions have had changes, and must be looked for in the catalog.
	partitions []uint32
	// lastXID is the transaction of the latest change to a row.
	lastXID uint32

	// changes is nil until there is one. Oldest is when the first was committed.
	changes *merge.Changes
	oldest  time.Time
	// marks give the transaction of each row of the changes.
	marks commitMarks
	// These are the piece that is not yet in changes.
	rows      *pgvalue.Builder
	kinds     []merge.ChangeKind
	unchanged []merge.Cell

	// roomForBad is the most bytes of bad rows in a batch, or 0 if the first is an error.
	roomForBad int64
	bad        badRows
}

func newGatherer(t *table, newChanges func(key []string) *merge.Changes) *gatherer {
	g := &gatherer{table: t, newChanges: newChanges, rows: t.values.NewBuilder(), misfit: "its changes came without a description"}
	g.isPartitioned = t.relation.Members[0].Kind == "p"
	for _, c := range t.shape.Columns {
		g.isKey = append(g.isKey, t.shape.Key == nil || slices.Contains(t.shape.Key, c.Name))
	}
	return g
}

// noteTransaction says where the transaction of the next rows commits.
func (g *gatherer) noteTransaction(commit pglogrepl.LSN) {
	if n := len(g.marks); n == 0 || g.marks[n-1].commit != commit {
		g.marks = append(g.marks, commitMark{firstRow: g.changes.Len() + int64(len(g.kinds)), commit: commit})
	}
}

// describe takes the columns of the tuples that follow. They are as of the change, and so may be
// older or newer than the table's. That matters only if such a change is needed.
func (g *gatherer) describe(m *pglogrepl.RelationMessage) {
	columns := g.table.shape.Columns
	g.cells = slices.Repeat([]int{-1}, len(columns))
	g.width = len(m.Columns)
	g.misfit = ""
	keys := 0
	for cell, sent := range m.Columns {
		i := slices.IndexFunc(columns, func(c column) bool { return c.Name == sent.Name })
		if i < 0 {
			g.misfit = fmt.Sprintf("it had a column %s for a time", quote(sent.Name))
			return
		}
		g.cells[i] = cell
		// The identity of a partitioned table says nothing of what its partitions send.
		if g.isKey[i] && (sent.Flags&1 != 0 || g.isPartitioned) {
			keys++
		}
	}
	wanted := len(g.table.shape.Key)
	if wanted == 0 {
		wanted = g.width
	}
	if keys < wanted {
		g.misfit = "it had another replica identity for a time"
	}
}

// begin makes sure that there are changes, of which one was committed at the given time.
func (g *gatherer) begin(committed time.Time) {
	if g.changes == nil {
		g.changes = g.newChanges(g.table.shape.Key)
		g.oldest = committed
		g.marks = nil
	}
}

func (g *gatherer) add(kind pglogrepl.MessageType, c *rowChange, lsn pglogrepl.LSN, in *pglogrepl.BeginMessage) (err error) {
	if g.misfit != "" {
		return &mismatch{g.table, g.misfit}
	}
	if len(c.before) != 0 && len(c.before) != g.width || len(c.after) != 0 && len(c.after) != g.width {
		return &mismatch{g.table, "a change did not have the columns that were described"}
	}
	g.begin(in.CommitTime)
	g.noteTransaction(in.FinalLSN)
	if g.roomForBad > 0 {
		err = g.addOrSetAside(kind, c, lsn)
	} else {
		err = g.addChange(kind, c)
	}
	if err != nil || len(g.kinds) < pieceRows && g.rows.Size() < pieceBytes {
		return err
	}
	return g.flush()
}

func (g *gatherer) addChange(kind pglogrepl.MessageType, c *rowChange) error {
	switch kind {
	case pglogrepl.MessageTypeInsert:
		return g.addRow(merge.Insert, c.after)
	case pglogrepl.MessageTypeDelete:
		return g.addRow(merge.Delete, c.before)
	}
	c.fillUnchanged()
	return g.addUpdate(c.before, c.after)
}

// addUpdate adds an update, whose old tuple comes only if the key has changed or is
// stored out of line, or if the replica identity is the whole row.
func (g *gatherer) addUpdate(before, after []cell) error {
	hasKey := g.table.shape.Key != nil
	if len(before) == 0 {
		if !hasKey {
			return &mismatch{g.table, "an update came without the old row"}
		}
		return g.addRow(merge.Update, after)
	}
	if !hasKey || !g.sameKey(before, after) {
		if err := g.addRow(merge.Before, before); err != nil {
			return err
		}
	}
	return g.addRow(merge.Update, after)
}

func (g *gatherer) sameKey(before, after []cell) bool {
	for i, cell := range g.cells {
		if g.isKey[i] && (before[cell].kind != after[cell].kind || !bytes.Equal(before[cell].text, after[cell].text)) {
			return false
		}
	}
	return true
}

func (g *gatherer) addRow(kind merge.ChangeKind, tuple []cell) error {
	onlyKey := kind == merge.Delete || kind == merge.Before
	for i, cell := range g.cells {
		switch {
		case cell < 0 || onlyKey && !g.isKey[i] || tuple[cell].kind == pglogrepl.TupleDataTypeNull:
			g.rows.Null(i)
		case tuple[cell].kind == pglogrepl.TupleDataTypeText:
			if err := g.rows.Text(i, tuple[cell].text); err != nil {
				return err
			}
		case kind == merge.Update:
			g.rows.Null(i)
			g.unchanged = append(g.unchanged, merge.Cell{Row: len(g.kinds), Column: i})
		default:
			return &mismatch{g.table, fmt.Sprintf("a change came without its value for %s", quote(g.table.shape.Columns[i].Name))}
		}
	}
	g.kinds = append(g.kinds, kind)
	return nil
}

func (g *gatherer) truncate(committed time.Time) error {
	g.begin(committed)
	if err := g.flush(); err != nil {
		return err
	}
	g.changes.Truncate()
	clear(g.bad.keys)
	g.marks = nil
	return nil
}

// flush passes the piece on. Even an empty one tells the table's columns.
func (g *gatherer) flush() error {
	rows, err := g.rows.Finish()
	if err != nil {
		return err
	}
	err = g.changes.Add(merge.ChangeBatch{Schema: g.table.values.Schema(), Rows: rows, Kinds: g.kinds, Unchanged: g.unchanged})
	g.kinds = g.kinds[:0]
	g.unchanged = g.unchanged[:0]
	return err
}

// take returns the changes so far, which the caller must close, or nil if there are none.
func (g *gatherer) take() (*merge.Changes, error) {
	if g.table.widened {
		g.begin(time.Time{})
	}
	if g.changes == nil {
		return nil, nil
	}
	if err := g.flush(); err != nil {
		return nil, err
	}
	changes := g.changes
	g.changes = nil
	return changes, nil
}

func (g *gatherer) close() {
	if g.changes != nil {
		g.changes.Close()
		g.changes = nil
	}
}
