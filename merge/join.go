package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

func (m *matcher) insertsOnly() bool { return !m.has(whenMatched) && !m.has(whenNotMatchedBySource) }

// deletesEveryMatch reports whether the only MATCHED clause is an unconditional
// DELETE. It then makes no difference which source row matches, or how many do.
func (m *matcher) deletesEveryMatch() bool {
	first := slices.IndexFunc(m.actions, func(a action) bool { return a.kind == whenMatched })
	return first >= 0 && m.actions[first].delete && m.actions[first].condition == nil
}

// allEdits yields the statement's numbered edits in no order, with noAction for
// the matches that no clause takes. The clauses decide the kind of join: a side's
// rows without a match are kept only if some clause is for them.
func (m *matcher) allEdits(ctx context.Context, probe batch.Stream) batch.Seq {
	switch {
	case m.insertsOnly():
		return m.insertEdits(m.sourceRows(ctx, exec.LeftAnti, m.build, probe))
	case !m.has(whenNotMatched):
		return m.targetEdits(ctx, m.build, probe)
	case m.has(whenNotMatchedBySource):
		return m.pairEdits(ctx, exec.FullOuter, m.build, probe)
	}
	return m.pairEdits(ctx, exec.RightOuter, m.build, probe)
}

// targetEdits is like allEdits without the inserts.
func (m *matcher) targetEdits(ctx context.Context, build *exec.Spool, probe batch.Stream) batch.Seq {
	if m.has(whenNotMatchedBySource) {
		return m.pairEdits(ctx, exec.LeftOuter, build, probe)
	}
	return m.pairEdits(ctx, exec.Inner, build, probe)
}

// A joined row is a wide row followed by the target row's address and the source
// row's number. These are the places there of what each side carries.
func (m *matcher) targetPlaces() []int { return append(slices.Clip(m.targetCarried), len(m.wide)) }
func (m *matcher) sourcePlaces() []int {
	return append(m.sourceInWideRow(m.sourceCarried), len(m.wide)+1)
}

// pairEdits joins with the table on the left.
func (m *matcher) pairEdits(ctx context.Context, kind exec.JoinKind, build *exec.Spool, probe batch.Stream) batch.Seq {
	places := slices.Concat(m.targetPlaces(), m.sourcePlaces())
	spec := exec.JoinSpec{Kind: kind, Build: build, Probe: probe, OnePair: m.deletesEveryMatch()}
	return m.toEdits(m.join(ctx, spec, m.targetPlaces(), m.sourcePlaces(), places), places)
}

// sourceRows yields what the source rows carry that have a match (LeftSemi), or
// have none (LeftAnti).
func (m *matcher) sourceRows(ctx context.Context, kind exec.JoinKind, build *exec.Spool, probe batch.Stream) batch.Seq {
	spec := exec.JoinSpec{Kind: kind, Build: build, Probe: probe, BuildLeft: true}
	return m.join(ctx, spec, m.sourcePlaces(), m.targetPlaces(), m.sourcePlaces())
}

// insertEdits takes what source rows with no match carry.
func (m *matcher) insertEdits(in batch.Seq) batch.Seq { return m.toEdits(in, m.sourcePlaces()) }

// joinByKey joins rows that start with the keys, where NULL matches NULL, and yields some columns.
func (m *matcher) joinByKey(ctx context.Context, kind exec.JoinKind, build *exec.Spool, probe batch.Stream, columns ...int) batch.Seq {
	keys := lists.Ascending(len(m.keys))
	return exec.Join(ctx, m.src.env, exec.JoinSpec{
		Kind:      kind,
		Probe:     probe,
		Build:     build,
		ProbeKeys: keys,
		BuildKeys: keys,
		NullSafe:  slices.Repeat([]bool{true}, len(keys)),
		Columns:   columns,
	})
}

// join completes a spec with the ON condition. The left and right sides carry
// the given places after their keys, and the join yields some of those.
func (m *matcher) join(ctx context.Context, spec exec.JoinSpec, left, right, yielded []int) batch.Seq {
	spec.BuildKeys = lists.Ascending(len(m.keys))
	spec.ProbeKeys = spec.BuildKeys
	spec.Repeated = m.repeated
	for _, k := range m.keys {
		spec.NullSafe = append(spec.NullSafe, k.nullSafe)
	}
	// joined has the place of each column of the two sides. A key has none.
	keys := slices.Repeat([]int{-1}, len(m.keys))
	joined := slices.Concat(keys, left, keys, right)
	for _, place := range yielded {
		spec.Columns = append(spec.Columns, slices.Index(joined, place))
	}
	if m.residual != nil {
		spec.Residual = func(b arrow.RecordBatch) ([]int32, error) { return expr.Filter(m.residual.tree, b) }
		for _, place := range m.residual.reads {
			spec.ResidualColumns = append(spec.ResidualColumns, slices.Index(joined, place))
		}
	}
	return exec.Join(ctx, m.src.env, spec)
}

// toEdits turns joined rows, of which only some places are given, into edits.
func (m *matcher) toEdits(in batch.Seq, places []int) batch.Seq {
	address, number := len(m.wide), len(m.wide)+1
	return batch.Map(in, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		r := newSparseRows(number+1, places, b.Columns(), int(b.NumRows()))
		return m.chooseActions(r, r.columns[address], r.columns[number])
	})
}

// chooseActions picks an action for each joined row: that of the first clause of the
// row's kind whose condition is true. targets is nil if no row has a match.
//
// The rows are first sorted into the three kinds. Each clause is then tested on the
// rows of its kind that no earlier clause took, so that its condition is never
// evaluated, and cannot fail, on a row that it is not meant for.
func (m *matcher) chooseActions(r sparseRows, targets, sources arrow.Array) (arrow.RecordBatch, error) {
	addresses := make([]int64, r.n)
	if targets != nil {
		copy(addresses, batch.Values[int64](targets))
	}
	numbers := slices.Clone(batch.Values[int64](sources))
	var pending [clauseKinds][]int32
	for i := range r.n {
		kind := whenMatched
		switch {
		case targets == nil || targets.IsNull(i):
			kind = whenNotMatched
			addresses[i] = firstInsert + numbers[i]
		case sources.IsNull(i):
			kind = whenNotMatchedBySource
			numbers[i] = noRow
		}
		if kind != whenNotMatched || !m.isOverruled(numbers[i]) {
			pending[kind] = append(pending[kind], int32(i))
		}
	}

	actions := slices.Repeat([]int32{noAction}, r.n)
	for number, a := range m.actions {
		taken, rest, err := a.test.split(r, pending[a.kind])
		if err != nil {
			return nil, err
		}
		pending[a.kind] = rest
		for _, i := range taken {
			actions[i] = int32(number)
		}
	}

	// A match with no action stays for now: it counts towards a row's several
	// matches, and its file is one that the outcome depends on.
	kept := make([]int32, 0, r.n)
	for i, action := range actions {
		isMatch := addresses[i] < firstInsert && numbers[i] != noRow
		if action != noAction || isMatch {
			kept = append(kept, int32(i))
		}
	}
	all := batch.New(numberedSchema(), []arrow.Array{longs(addresses), ints(actions), longs(numbers)}, r.n)
	return takeRows(all, kept), nil
}

// sortedEdits sorts numbered edits of a schema by address, and leaves one for each row to change.
func (m *matcher) sortedEdits(ctx context.Context, s schema.Schema, in batch.Seq) batch.Seq {
	// A row's matches are mostly adjacent before the sort too, and catching them
	// there stops a runaway join early.
	sorted := sortEdits(ctx, m.src.env, s, m.oneEditPerRow(in))
	return batch.Map(m.oneEditPerRow(sorted), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		m.noteMatchedFiles(edits{b})
		return edits{b}.withAction(), nil
	})
}

// oneEditPerRow fails on consecutive edits of one target row, unless whichever came
// first would delete it; then it keeps one.
func (m *matcher) oneEditPerRow(in batch.Seq) batch.Seq {
	harmless := m.deletesEveryMatch()
	lastAddress, lastRow := int64(-1), int64(noRow)
	return batch.Map(in, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		e := edits{b}
		numbers := e.rows()
		kept := make([]int32, 0, e.len())
		for i, address := range e.addresses() {
			if address != lastAddress {
				kept = append(kept, int32(i))
			} else if !harmless {
				return nil, m.multipleMatches(min(lastRow, numbers[i]), max(lastRow, numbers[i]))
			}
			lastAddress, lastRow = address, numbers[i]
		}
		return takeRows(b, kept), nil
	})
}

func (m *matcher) multipleMatches(first, second int64) error {
	values := ""
	if _, columns := m.sides(expr.Columns(m.on)); len(columns) > 0 {
		values = " (" + m.src.describe(second, columns) + ")"
	}
	return deltaerr.MultipleMatches.Errorf("source rows %d and %d%s match the same row of the table; keep one source row for each key, or narrow the ON condition",
		first+1, second+1, values)
}

// noteMatchedFiles takes edits in address order.
func (m *matcher) noteMatchedFiles(e edits) {
	last := insertFile
	for _, address := range e.addresses() {
		file := fileOf(address)
		if file != last && file < insertFile {
			m.matchedFiles = append(m.matchedFiles, file)
			last = file
		}
	}
	m.matchedFiles = slices.Compact(m.matchedFiles)
}
