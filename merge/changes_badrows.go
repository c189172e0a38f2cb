package merge

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/write"
)

// Where bad rows are set aside, the table holds those of the database's rows that meet its
// rules, however the changes are cut into batches. So an update to a bad state deletes the
// row, and a change for a row that the table lacks is no sign of drift.

// sift takes the bad states out of the net change.
func (r *replication) sift() error {
	if r.sieve == nil {
		return nil
	}
	e, columns := r.src.env, r.src.spool.Schema()
	whole, err := write.NewTrial(e, r.target.Layout, columns, expr.Exact)
	if err != nil {
		return err
	}
	trial := whole.AsUpdates()
	renderer, err := badrows.NewRenderer(write.Scope(e, columns))
	if err != nil {
		return err
	}
	r.sieve.Count(0, 0, r.changes.rows)
	for b, err := range r.src.pick(roaring64.Or(&r.net.inserts, &r.net.updates)) {
		if err != nil {
			return err
		}
		numbers := lastColumn(b)
		states := batch.Project(b, lists.Ascending(len(columns)))
		try := func(from, to int) (arrow.RecordBatch, error) {
			for _, number := range numbers[from:to] {
				if r.orphans.Contains(uint64(number)) {
					return nil, deltaerr.InvalidInputValue.Errorf("the change leaves a value as it was, but the table lacks the row that has it")
				}
			}
			return batch.SliceRows(states, 0, 0), trial.Try(batch.Piece(states, from, to))
		}
		reject := func(i int, cause error) (err error) {
			row := uint64(numbers[i])
			r.net.inserts.Remove(row)
			if r.net.updates.CheckedRemove(row) {
				r.net.deletes.Add(row)
			}
			record := badrows.OfRow(0, numbers[i])
			record.Text, err = renderer.JSON(batch.SliceRows(states, i, i+1))
			if err != nil {
				return err
			}
			return r.sieve.Add(record, badrows.Refused, cause)
		}
		if _, err := badrows.Sift(len(numbers), try, reject); err != nil {
			return err
		}
	}
	return nil
}

// settleMissing is given the removals whose rows the table lacks. It makes inserts of the updates.
func (r *replication) settleMissing(missing *roaring64.Bitmap, todo *work) error {
	if missing.IsEmpty() {
		return nil
	}
	if r.sieve == nil {
		return r.drifted(int64(missing.Minimum()), "the table lacks")
	}
	updates := roaring64.And(missing, &r.net.updates)
	r.net.updates.AndNot(updates)
	r.net.inserts.Or(updates)
	if todo != nil {
		todo.inserts.Or(updates)
	}
	return nil
}

// noteOrphans adds the rows of links for which there are no values.
func (h *heirs) noteOrphans(links, values *exec.Spool) error {
	if links.Rows() == values.Rows() {
		return nil
	}
	rowsOf := func(s *exec.Spool) (*roaring64.Bitmap, error) {
		return numbersOf(batch.Map(s.Batches(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return batch.Project(b, []int{0}), nil }))
	}
	all, err := rowsOf(links)
	if err != nil {
		return err
	}
	found, err := rowsOf(values)
	if err == nil {
		h.orphans.Or(roaring64.AndNot(all, found))
	}
	return err
}
