package merge

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
)

// A netChange is what is left of [Changes] once those that undo each other are gone, as
// the numbers of their rows.
//
// Each change removes a row's state, adds one, or does both. Among those of one key, a
// removal cancels the addition before it. A removal with none is for a row of the table,
// and an addition that no removal follows is for the table. Where a key has both, that is
// an update. So a changed key is a deletion and an insertion, and needs no case of its own.
type netChange struct {
	inserts, updates, deletes roaring64.Bitmap
}

// eachByKey sorts rows that are a key and then a number, and visits the numbers. Those of
// one key keep their order, and endKey follows the last of them.
func (m *matcher) eachByKey(ctx context.Context, in batch.Stream, visit func(number int64) error, endKey func() error) error {
	keys := lists.Ascending(len(m.keys))
	order := lists.Map(keys, func(i int) exec.SortKey { return exec.SortKey{Column: i} })
	var previous entry
	for b, err := range exec.Sort(ctx, m.src.env, in, order) {
		if err != nil {
			return err
		}
		var compare []func(i, j int) int
		for row, number := range lastColumn(b) {
			if previous.batch != nil && row <= 1 {
				compare = lists.Map(keys, func(i int) func(i, j int) int { return expr.Comparator(previous.batch.Column(i), b.Column(i)) })
			}
			if differ(compare, previous.row, row) {
				if err := endKey(); err != nil {
					return err
				}
			}
			if err := visit(number); err != nil {
				return err
			}
			previous = entry{batch: b, row: row}
		}
	}
	return endKey()
}

// findByKey is for changes that have a key, which m matches. It tells heirs of each one.
func (n *netChange) findByKey(ctx context.Context, c *Changes, m *matcher, heirs *heirs) error {
	// old is the key's removal from the table, and open its latest addition, unless removed.
	old, open := int64(noRow), int64(noRow)
	isFirst := true
	visit := func(row int64) error {
		if c.removes.Contains(uint64(row)) {
			switch {
			case isFirst:
				old = row
			case open == noRow:
				return m.drifted(row, "an earlier change has removed")
			}
			if err := heirs.remove(row, isFirst); err != nil {
				return err
			}
			open = noRow
		}
		isFirst = false
		if !c.adds.Contains(uint64(row)) {
			return nil
		}
		if open != noRow {
			return deltaerr.RepeatedKey.Errorf("changes %d and %d give two rows the same key (%s); a key that may repeat for a while cannot tell rows apart", open+1, row+1, m.describeKey(row))
		}
		open = row
		heirs.add(row)
		return nil
	}
	endKey := func() (err error) {
		switch {
		case old != noRow && open != noRow:
			n.updates.Add(uint64(open))
		case old != noRow:
			n.deletes.Add(uint64(old))
		case open != noRow:
			n.inserts.Add(uint64(open))
		}
		if open != noRow {
			err = heirs.keep(open)
		}
		old, open = noRow, noRow
		isFirst = true
		return err
	}
	return m.eachByKey(ctx, m.buildSide(nil), visit, endKey)
}

// findByRow is for changes without a key. m matches whole rows, which may repeat.
func (n *netChange) findByRow(ctx context.Context, c *Changes, m *matcher) error {
	n.inserts.Or(&c.adds)
	var open roaring64.Bitmap
	visit := func(row int64) error {
		switch {
		case c.adds.Contains(uint64(row)):
			open.Add(uint64(row))
		case open.IsEmpty():
			n.deletes.Add(uint64(row))
		default:
			n.inserts.Remove(takeOne(&open))
		}
		return nil
	}
	return m.eachByKey(ctx, m.buildSide(nil), visit, func() error { open.Clear(); return nil })
}

func takeOne(set *roaring64.Bitmap) uint64 {
	taken := set.Minimum()
	set.Remove(taken)
	return taken
}

// describeKey prints the values by which a source row is matched.
func (m *matcher) describeKey(row int64) string {
	_, columns := m.sides(expr.Columns(m.on))
	return m.src.describe(row, columns)
}

// drifted returns the error for a change that cannot be made, and says why.
func (m *matcher) drifted(row int64, why string) error {
	return deltaerr.Drifted.Errorf("the table no longer equals its source: a change is for a row (%s) that %s", m.describeKey(row), why)
}
