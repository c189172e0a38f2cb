package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// This file reads a timeline's entries from the source, the table and side state.

func (l *timeline) sourceEntries() batch.Seq {
	m := l.lookup
	side := m.sourceSide()
	var next int64
	return batch.Map(m.src.spool.Batches(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		numbers := make([]int64, b.NumRows())
		for i := range numbers {
			numbers[i] = next + int64(i)
		}
		next += b.NumRows()
		c := entryColumns{numbers: longs(numbers)}
		keyed, err := m.sourceBatch(side, b, c.numbers)
		if err != nil {
			return nil, err
		}
		c.keys = keyed.Columns()[:l.keys()]
		c.positions, err = l.positionsOf(m.src, b)
		if err != nil {
			return nil, err
		}
		c.hashed, err = m.src.columns(b, lists.Ascending(len(m.source)))
		if err != nil {
			return nil, err
		}
		named := func(name string) arrow.Array {
			if i := m.source.Index(name); i >= 0 {
				return c.hashed[i]
			}
			return nil
		}
		c.values = lists.Map(l.stored.Names(), named)
		if l.recordsOmitted() {
			c.omitted = named(debezium.UnchangedColumn)
		}
		entries := l.entries(sourceRow, len(numbers), c)
		if deletes := named(deleteColumn); deletes != nil {
			return l.withKind(entries, deletion, batch.Selected(deletes)), nil
		}
		return entries, nil
	})
}

// tableEntries yields the table's rows of the source's keys, and the ends of their
// intervals. It reads some files or, given nil, all, and adds the paths of those that hold
// such rows to a set.
func (l *timeline) tableEntries(ctx context.Context, snap *txlog.Snapshot, files *txlog.Files, paths map[string]bool) batch.Seq {
	m := l.lookup
	var read []int
	for _, f := range slices.Concat(l.stored, l.computed) {
		if i := m.before.Index(f.Name); i >= 0 {
			read = append(read, i)
		}
	}
	opts := scan.Options{Schema: m.before.Select(read), Files: files, Addresses: true}
	if !l.convertsTable {
		opts.Predicate = m.predicate
	}
	return exec.Produce(ctx, func(emit exec.Emit) error {
		plan, err := scan.NewPlan(ctx, withoutProgress(m.src.env), snap, opts)
		if err != nil {
			return err
		}
		side := m.targetSide()
		// A row is joined as its keys, its address and the scanned columns.
		rows := batch.Stream{Schema: slices.Concat(side.schema, opts.Schema)}
		rows.Batches = batch.Map(batch.Coalesce(plan.Batches(ctx)), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			inputs := lists.Map(side.reads, func(i int) arrow.Array { return b.Column(slices.Index(read, i)) })
			keyed, err := side.batchOf(inputs, b.Column(len(read)))
			if err != nil {
				return nil, err
			}
			return batch.New(rows.Schema, slices.Concat(keyed.Columns(), b.Columns()[:len(read)]), int(b.NumRows())), nil
		})
		for b, err := range l.ofKeysThatCount(ctx, rows) {
			if err != nil {
				return err
			}
			for _, file := range slices.Compact(lists.Map(batch.Values[int64](b.Column(l.keys())), fileOf)) {
				paths[plan.Files.Path(file)] = true
			}
			if err := l.emitRows(emit, b, opts.Schema); err != nil {
				return err
			}
		}
		return nil
	})
}

// ofKeysThatCount is given rows that start with a key.
func (l *timeline) ofKeysThatCount(ctx context.Context, rows batch.Stream) batch.Seq {
	if l.convertsTable {
		return rows.Batches
	}
	return l.lookup.joinByKey(ctx, exec.LeftSemi, l.lookup.build, rows, lists.Ascending(len(rows.Schema))...)
}

// emitRows yields the entries of rows that have a key, an address and some scanned columns.
func (l *timeline) emitRows(emit exec.Emit, b arrow.RecordBatch, scanned schema.Schema) error {
	n := int(b.NumRows())
	all := slices.Concat(l.stored, l.computed)
	columns, err := lists.TryMap(all, func(f schema.Field) (arrow.Array, error) {
		i := scanned.Index(f.Name)
		if i < 0 {
			return batch.Nulls(f.Type.Arrow(), n), nil
		}
		return expr.Convert(b.Column(l.keys()+1+i), scanned[i].Type, f.Type, expr.Exact, l.lookup.src.env.Zone)
	})
	if err != nil {
		return err
	}
	_, path, err := all.Resolve(l.positionPath)
	if err != nil {
		return err
	}
	rows := batch.New(all, columns, n)
	c := entryColumns{
		keys:      b.Columns()[:l.keys()],
		positions: batch.Leaf(rows, all, path),
		numbers:   b.Column(l.keys()),
		values:    columns[:len(l.stored)],
		hashed:    columns,
	}
	if l.recordsOmitted() {
		c.omitted = columns[len(l.stored)]
	}
	if err := emit(l.entries(tableRow, n, c)); err != nil || !l.upsert.keepsHistory {
		return err
	}
	return l.emitEnds(emit, rows, c)
}

// emitEnds is given rows of a history, which end with their interval, and their entries.
func (l *timeline) emitEnds(emit exec.Emit, rows arrow.RecordBatch, c entryColumns) error {
	all := slices.Concat(l.stored, l.computed)
	starts, ends := rows.Column(len(all)-2), rows.Column(len(all)-1)
	compareStart, compareEnd := expr.Comparator(c.positions, starts), expr.Comparator(c.positions, ends)
	var closed, empty []int32
	for i := range ends.Len() {
		if starts.IsValid(i) && compareStart(i, i) != 0 {
			return deltaerr.InvalidArgument.Errorf("the history is not ordered by %s, which differs from %s in its row (%s)",
				l.positionPath, validFrom, write.DescribeRow(all, rows, []int{all.Index(l.positionPath[0]), len(all) - 2}, i))
		}
		if ends.IsNull(i) {
			continue
		}
		closed = append(closed, int32(i))
		// Only a deletion ends a state where it starts.
		if compareEnd(i, i) == 0 {
			empty = append(empty, int32(i))
		}
	}
	if len(closed) == 0 {
		return nil
	}
	entries := l.entries(intervalEnd, ends.Len(), entryColumns{keys: c.keys, positions: ends})
	return emit(batch.TakeRows(l.withKind(entries, deletionNote, empty), closed))
}

// noteEntries yields the notes of the source's keys. Like [timeline.mayChange], it leaves
// out those from before the source's first event in a history. The rows of a state that
// has no kinds are deletions.
func (l *timeline) noteEntries(ctx context.Context, side *streamState, state *sidestate.State) batch.Seq {
	if state.IsEmpty() || l.lookup.src.spool.Rows() == 0 {
		return batch.Of()
	}
	position, kind := side.shape.Schema.Index("position"), side.shape.Schema.Index(kindField().Name)
	entries := batch.Map(side.read(ctx, state, l.lookup.build, nil), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		c := entryColumns{keys: b.Columns()[:l.keys()], positions: batch.Relabel(b.Column(position), l.position.Type.Arrow())}
		if kind >= 0 {
			c.kinds = b.Column(kind)
			c.omitted = b.Column(kind + 1)
		}
		notes := l.entries(deletionNote, int(b.NumRows()), c)
		if l.earliest == nil {
			return notes, nil
		}
		compare := expr.Comparator(c.positions, l.earliest)
		var recent []int32
		for i := range c.positions.Len() {
			if compare(i, 0) >= 0 {
				recent = append(recent, int32(i))
			}
		}
		return batch.TakeRows(notes, recent), nil
	})
	return l.ofKeysThatCount(ctx, batch.Stream{Schema: l.schema(), Batches: entries})
}
