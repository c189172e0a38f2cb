package merge

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// heirs finds the values that [Changes] leave out, for the rows that reach the table.
//
// It follows the changes of each key, and links such a row to the "donor" of its value. That
// is the latest change to give one, or else the first removal, which stands for the table's
// row. Where the row came from another key, the donor is the Before, which has a link of its
// own among that key's changes. Links are only numbers, so a large value is copied once,
// however many changes pass it on.
type heirs struct {
	changes *Changes
	matcher *matcher
	columns []*heirColumn
	// removed is the row of the latest removal.
	removed int64
	// orphans are the rows whose donor the table lacks.
	orphans roaring64.Bitmap
}

// An heirColumn is a column that some changes leave out.
type heirColumn struct {
	place     int
	unchanged *roaring64.Bitmap
	// donor is that of the current key's row.
	donor int64
	// links has a row's number and its donor's. rows and donors wait to join it.
	links        *exec.Spool
	rows, donors []int64
	// hasChains says that some Before has a link.
	hasChains bool
	// values has the number and the value of each heir, in order. next is the first that is
	// not in use yet, and starts rest, unless that is nil.
	values *exec.Spool
	next   int64
	rest   arrow.RecordBatch
}

func linkSchema() schema.Schema { return schema.Schema{bigint("row"), bigint("donor")} }

func newHeirs(c *Changes, m *matcher) *heirs {
	h := &heirs{changes: c, matcher: m}
	for _, place := range slices.Sorted(maps.Keys(c.unchanged)) {
		h.columns = append(h.columns, &heirColumn{
			place:     place,
			unchanged: c.unchanged[place],
			links:     exec.NewSpool(m.src.env, linkSchema()),
			values:    exec.NewSpool(m.src.env, schema.Schema{bigint("row"), m.source[place]}),
		})
	}
	return h
}

func (h *heirs) close() {
	for _, column := range h.columns {
		column.links.Close()
		column.values.Close()
	}
}

// remove is told of a change that removes the current key's row, which may be the table's.
func (h *heirs) remove(row int64, isInTable bool) error {
	h.removed = row
	for _, column := range h.columns {
		switch next := uint64(row + 1); {
		case isInTable:
			column.donor = row
		case column.unchanged.Contains(next) && !h.changes.removes.Contains(next): // So row is a Before.
			column.hasChains = true
			if err := column.link(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// add is told of a change that gives the current key a row.
func (h *heirs) add(row int64) {
	for _, column := range h.columns {
		switch {
		case !column.unchanged.Contains(uint64(row)):
			column.donor = row
		case h.removed != row:
			column.donor = row - 1
		}
	}
}

// keep is told of the change whose row the current key is left with.
func (h *heirs) keep(row int64) error {
	for _, column := range h.columns {
		if !column.unchanged.Contains(uint64(row)) {
			continue
		}
		if err := column.link(row); err != nil {
			return err
		}
	}
	return nil
}

func (c *heirColumn) link(row int64) error {
	c.rows = append(c.rows, row)
	c.donors = append(c.donors, c.donor)
	if len(c.rows) < batch.Rows {
		return nil
	}
	return c.flush()
}

func (c *heirColumn) flush() error {
	b := batch.New(linkSchema(), []arrow.Array{longs(c.rows), longs(c.donors)}, len(c.rows))
	c.rows, c.donors = nil, nil
	return c.links.Add(b)
}

// filled returns the source's rows, under the same numbers, with the values of the heirs. One
// whose row the table lacks gets none, but the statement then fails, as it cannot remove that.
func (h *heirs) filled(ctx context.Context, snap *txlog.Snapshot) (*exec.Spool, error) {
	src := h.matcher.src
	columns := slices.Clone(src.spool.Schema())
	for _, column := range h.columns {
		if err := column.flush(); err != nil {
			return nil, err
		}
		for column.hasChains {
			if err := h.shortenChains(ctx, column); err != nil {
				return nil, err
			}
		}
		if err := h.findValues(ctx, snap, column); err != nil {
			return nil, err
		}
		columns[column.place] = src.schema[column.place]
	}
	out := exec.NewSpool(src.env, columns)
	var first int64
	fill := func(b arrow.RecordBatch) error {
		for b.NumRows() > 0 {
			filled, err := h.fillSome(b, first, columns)
			if err != nil {
				return err
			}
			if err := out.Add(filled); err != nil {
				return err
			}
			first += filled.NumRows()
			b = batch.SliceRows(b, int(filled.NumRows()), int(b.NumRows()))
		}
		return ctx.Err()
	}
	if err := exec.Emit(fill).All(src.spool.Batches()); err != nil {
		out.Close()
		return nil, err
	}
	return out, nil
}

// shortenChains gives each link its donor's donor, if there is one. That halves every chain, so a row
// whose key changed n times takes log n rounds.
func (h *heirs) shortenChains(ctx context.Context, column *heirColumn) error {
	links := column.links
	defer links.Close()
	column.links = exec.NewSpool(h.matcher.src.env, linkSchema())
	column.hasChains = false
	joined := exec.Join(ctx, h.matcher.src.env, exec.JoinSpec{
		Kind:      exec.LeftOuter,
		Probe:     batch.Stream{Schema: linkSchema(), Batches: links.Batches()},
		Build:     links,
		ProbeKeys: []int{1},
		BuildKeys: []int{0},
		Columns:   []int{0, 1, 3},
	})
	return column.links.Fill(batch.Map(joined, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		donors := slices.Clone(batch.Values[int64](b.Column(1)))
		for i, further := range lastColumn(b) {
			if b.Column(2).IsValid(i) && further != donors[i] {
				donors[i] = further
				column.hasChains = true
			}
		}
		return batch.New(linkSchema(), []arrow.Array{b.Column(0), longs(donors)}, len(donors)), nil
	}))
}

// findValues fills column.values, once no link leads to another.
func (h *heirs) findValues(ctx context.Context, snap *txlog.Snapshot, column *heirColumn) error {
	src := h.matcher.src
	links := exec.NewSpool(src.env, linkSchema())
	defer links.Close()
	err := links.Fill(batch.Map(column.links.Batches(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		var ofHeirs []int32
		for i, row := range batch.Values[int64](b.Column(0)) {
			if h.changes.adds.Contains(uint64(row)) {
				ofHeirs = append(ofHeirs, int32(i))
			}
		}
		return takeRows(b, ofHeirs), nil
	}))
	if err != nil {
		return err
	}
	all, err := numbersOf(links.Batches())
	if err != nil {
		return err
	}
	inSource := roaring64.AndNot(roaring64.And(all, &h.changes.adds), column.unchanged)
	s := column.values.Schema()
	fromSource := batch.Map(src.pick(inSource), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		values, err := src.convert(b.Column(column.place), column.place)
		if err != nil {
			return nil, err
		}
		return batch.New(s, []arrow.Array{longs(lastColumn(b)), values}, values.Len()), nil
	})
	donated := inTurn(ctx, fromSource, h.fromTable(ctx, snap, roaring64.AndNot(all, inSource), s))
	inherited := exec.Join(ctx, src.env, exec.JoinSpec{
		Kind:      exec.Inner,
		Probe:     batch.Stream{Schema: s, Batches: donated},
		Build:     links,
		ProbeKeys: []int{0},
		BuildKeys: []int{1},
		Columns:   []int{2, 1},
	})
	if err := column.values.Fill(exec.Sort(ctx, src.env, batch.Stream{Schema: s, Batches: inherited}, []exec.SortKey{{Column: 0}})); err != nil {
		return err
	}
	return h.noteOrphans(links, column.values)
}

// fromTable yields rows of s: the number of each of some removals, and one value of the row that it removes.
func (h *heirs) fromTable(ctx context.Context, snap *txlog.Snapshot, removals *roaring64.Bitmap, s schema.Schema) batch.Seq {
	m, field := h.matcher, s[1]
	return exec.Produce(ctx, func(emit exec.Emit) error {
		if removals.IsEmpty() || isBlank(snap) {
			return nil
		}
		place := m.before.Index(field.Name)
		if place < 0 {
			return m.drifted(int64(removals.Minimum()), "keeps its value of "+schema.Quote(field.Name)+", a column that the table lacks")
		}
		build, predicate, err := m.narrowedTo(ctx, removals)
		if err != nil {
			return err
		}
		defer build.Close()
		side := m.targetSide()
		opts := scan.Options{Schema: m.before.Select(append(slices.Clip(side.reads), place)), Predicate: predicate}
		plan, err := scan.NewPlan(ctx, withoutProgress(m.src.env), snap, opts)
		if err != nil {
			return err
		}
		keys := len(m.keys)
		side.schema[keys] = field // The value goes through the join in place of an address.
		probe := batch.Map(batch.Coalesce(plan.Batches(ctx)), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			values, err := columnAs(m.src.env, b, opts.Schema, field)
			if err != nil {
				return nil, err
			}
			return side.batchOf(b.Columns(), values)
		})
		return emit.All(m.joinByKey(ctx, exec.Inner, build, batch.Stream{Schema: side.schema, Batches: probe}, 2*keys+1, keys))
	})
}

// fillSome gives the first rows of b their values, and returns them as rows of s. first is the
// number of b's first. It takes from one batch of values for each column, which bounds the result's size.
func (h *heirs) fillSome(b arrow.RecordBatch, first int64, s schema.Schema) (arrow.RecordBatch, error) {
	end := first + b.NumRows()
	for _, column := range h.columns {
		if err := column.skipTo(first); err != nil {
			return nil, err
		}
		if column.rest != nil {
			end = min(end, column.heirs()[column.rest.NumRows()-1]+1)
		}
	}
	n := int(end - first)
	arrays := slices.Clone(batch.SliceRows(b, 0, n).Columns())
	for _, column := range h.columns {
		given, err := h.matcher.src.convert(arrays[column.place], column.place)
		if err != nil {
			return nil, err
		}
		arrays[column.place] = column.fill(given, first)
	}
	return batch.New(s, arrays, n), nil
}

// heirs returns the numbers of the rows that c.rest has values for.
func (c *heirColumn) heirs() []int64 { return batch.Values[int64](c.rest.Column(0)) }

// skipTo drops the values of the rows before one. It leaves c.rest nil if none remain.
func (c *heirColumn) skipTo(row int64) (err error) {
	for c.next < c.values.Rows() {
		if c.rest == nil {
			c.rest, _, err = c.values.BatchWith(c.next)
			if err != nil {
				return err
			}
		}
		used, _ := slices.BinarySearch(c.heirs(), row)
		c.next += int64(used)
		if n := int(c.rest.NumRows()); used < n {
			c.rest = batch.SliceRows(c.rest, used, n)
			return nil
		}
		c.rest = nil
	}
	return nil
}

// fill returns the values of the rows from first on, with those that c.rest has for them.
func (c *heirColumn) fill(given arrow.Array, first int64) arrow.Array {
	if c.rest == nil {
		return given
	}
	picks := make([]batch.Pick, given.Len())
	for i := range picks {
		picks[i].Row = int32(i)
	}
	for i, row := range c.heirs() {
		if row-first >= int64(len(picks)) {
			break
		}
		picks[row-first] = batch.Pick{Source: 1, Row: int32(i)}
	}
	return batch.Interleave([]arrow.Array{given, c.rest.Column(1)}, picks)
}
