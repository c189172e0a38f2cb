package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/merge"
)

// Where bad rows are set aside, a table holds those of its source's rows that it can store.
// So an update to a value that has no equal in Delta is a deletion, and one that mends the
// row an insertion.

// badRows are those that a gatherer has set aside for its next batch.
type badRows struct {
	records []ingest.BadRecord
	// keys are those of the records whose rows the source still has.
	keys map[string]bool
	// bytes counts the records' texts, which cannot spill.
	bytes int64
}

func isUnstorable(err error) bool { return errors.Is(err, deltaerr.CannotSafelyConvert) }

// addOrSetAside is addChange for a gatherer that has room for bad rows. The change is at lsn.
func (g *gatherer) addOrSetAside(kind pglogrepl.MessageType, c *rowChange, lsn pglogrepl.LSN) error {
	old := c.before
	if len(old) == 0 && kind == pglogrepl.MessageTypeUpdate {
		old = c.after
	}
	wasBad := len(old) > 0 && len(g.bad.keys) > 0 && g.bad.keys[g.keyOf(old)]
	if wasBad {
		delete(g.bad.keys, g.keyOf(old))
	} else if err := g.wholeOrNothing(func() error { return g.addChange(kind, c) }); !isUnstorable(err) {
		return err
	}
	if len(old) > 0 && !wasBad {
		// A row whose key cannot be stored was never in the table.
		if err := g.wholeOrNothing(func() error { return g.addRow(merge.Delete, old) }); err != nil && !isUnstorable(err) {
			return err
		}
	}
	if kind == pglogrepl.MessageTypeDelete {
		return nil
	}
	c.fillUnchanged()
	err := g.wholeOrNothing(func() error { return g.addRow(merge.Insert, c.after) })
	if _, lacksValue := errors.AsType[*mismatch](err); lacksValue {
		err = deltaerr.InvalidInputValue.Errorf("the change leaves a value as it was, but the table lacks the row that has it")
	} else if !isUnstorable(err) {
		return err
	}
	return g.setAside(c.after, lsn, err)
}

// wholeOrNothing takes back what add has added if that fails.
func (g *gatherer) wholeOrNothing(add func() error) error {
	rows, unchanged := len(g.kinds), len(g.unchanged)
	err := add()
	if err != nil {
		g.rows.Truncate(rows)
		g.kinds = g.kinds[:rows]
		g.unchanged = g.unchanged[:unchanged]
	}
	return err
}

func (g *gatherer) setAside(tuple []cell, lsn pglogrepl.LSN, cause error) error {
	text := g.textOf(tuple)
	if g.bad.bytes > g.roomForBad {
		return fmt.Errorf("one transaction has more bad rows than a batch can hold: %w", cause)
	}
	g.bad.bytes += int64(len(text))
	g.bad.records = append(g.bad.records, ingest.BadRecord{Record: ingest.Record{File: g.table.SQL, Line: int64(lsn), Text: text}, Err: cause})
	if g.bad.keys == nil {
		g.bad.keys = map[string]bool{}
	}
	// Without a key, the next change to the row has its bad value again.
	if g.table.shape.Key != nil {
		g.bad.keys[g.keyOf(tuple)] = true
	}
	return nil
}

func (g *gatherer) keyOf(tuple []cell) string {
	var key []byte
	for i, cell := range g.cells {
		if g.isKey[i] && cell >= 0 {
			// No text of PostgreSQL's holds a zero byte.
			key = append(append(key, tuple[cell].text...), 0)
		}
	}
	return string(key)
}

// textOf returns a tuple as a JSON object of PostgreSQL's texts, without the values that it leaves out.
func (g *gatherer) textOf(tuple []cell) string {
	var fields []string
	for i, cell := range g.cells {
		name := toJSON(g.table.shape.Columns[i].Name)
		switch {
		case cell < 0 || tuple[cell].kind == pglogrepl.TupleDataTypeNull:
			fields = append(fields, name+":null")
		case tuple[cell].kind == pglogrepl.TupleDataTypeText:
			fields = append(fields, name+":"+toJSON(string(tuple[cell].text)))
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}
