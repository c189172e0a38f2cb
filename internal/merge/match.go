package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/schema"
)

// A matcher joins the source with the table and decides each row's action.
//
// Both sides are cut down to their keys, the columns that other conditions
// read, and last a number: the target row's address, or the source row's place.
type matcher struct {
	*program
	src  *source
	keys []key
	// filter is the part of ON that the scan applies, and residual the part that
	// is tested on pairs with equal keys. Either may be nil.
	filter   *expr.Expr
	residual *formula
	// targetCarried and sourceCarried are the columns that follow the keys.
	targetCarried, sourceCarried []int
	// repeated is as in [exec.JoinSpec].
	repeated func(pair arrow.RecordBatch) error

	// predicate is true of every target row that can matter, or is nil.
	predicate *expr.Expr
	// matchedFiles are ascending, and hold the rows that were matched or changed.
	matchedFiles []int
}

// A key is an equality between an expression over each side.
type key struct {
	target, source *expr.Expr
	nullSafe       bool
}

func newMatcher(p *program, src *source) *matcher {
	m := &matcher{program: p, src: src}
	var rest []*expr.Expr
	for _, term := range expr.Conjuncts(p.on) {
		_, source := p.sides(expr.Columns(term))
		if k, ok := p.asKey(term); ok {
			m.keys = append(m.keys, k)
			continue
		}
		if len(source) == 0 {
			m.filter = expr.And(m.filter, term)
		}
		// With NOT MATCHED BY SOURCE, the scan keeps rows that fail the filter.
		if len(source) > 0 || p.has(sql.NotMatchedBySource) {
			rest = append(rest, term)
		}
	}
	m.residual = newFormula(expr.And(rest...), p.wide)
	for _, a := range p.actions {
		rest = append(rest, a.condition)
	}
	m.targetCarried, m.sourceCarried = p.sides(expr.Columns(rest...))
	return m
}

func (p *program) asKey(term *expr.Expr) (key, bool) {
	if term.Op != expr.OpCall || term.Name != "=" && term.Name != "<=>" || !term.Args[0].Type.Equal(term.Args[1].Type) {
		return key{}, false
	}
	for _, side := range []int{0, 1} {
		k := key{term.Args[side], term.Args[1-side], term.Name == "<=>"}
		target, strayInTarget := p.sides(expr.Columns(k.target))
		strayInSource, source := p.sides(expr.Columns(k.source))
		if len(target) > 0 && len(source) > 0 && len(strayInTarget)+len(strayInSource) == 0 {
			return k, true
		}
	}
	return key{}, false
}

// A narrowing makes one side's batches for the join.
type narrowing struct {
	schema schema.Schema
	keys   []*formula
	// reads and carried are places in the wide row.
	reads, carried []int
	width          int
}

func (m *matcher) narrowing(side func(key) *expr.Expr, carried []int) narrowing {
	n := narrowing{reads: carried, carried: carried, width: len(m.wide)}
	for _, k := range m.keys {
		f := newFormula(side(k), m.wide)
		n.keys, n.reads = append(n.keys, f), union(n.reads, f.reads)
		n.schema = append(n.schema, schema.Column("key", f.tree.Type))
	}
	n.schema = slices.Concat(n.schema, m.wide.Select(carried), schema.Schema{bigint("number")})
	return n
}

// of is given the columns that the narrowing reads, and the rows' numbers.
func (n narrowing) of(columns []arrow.Array, numbers arrow.Array) (_ arrow.RecordBatch, err error) {
	r := spread(n.width, n.reads, columns, numbers.Len())
	out := make([]arrow.Array, len(n.keys), len(n.schema))
	for i, f := range n.keys {
		if out[i], err = f.eval(r, nil); err != nil {
			return nil, err
		}
	}
	for _, place := range n.carried {
		out = append(out, r.columns[place])
	}
	return batch.New(n.schema, append(out, numbers), r.n), nil
}

// buildSide returns the source as the join takes it. If more is not nil, it
// makes further columns of the given fields from each spooled batch.
func (m *matcher) buildSide(more func(arrow.RecordBatch) ([]arrow.Array, error), fields ...schema.Field) batch.Stream {
	n := m.narrowing(func(k key) *expr.Expr { return k.source }, m.widen(m.sourceCarried))
	_, reads := m.sides(n.reads)
	out := slices.Concat(n.schema, fields)
	var next int64
	return batch.Stream{Schema: out, Batches: batch.Own(batch.Map(m.src.spool.Lend(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		numbers := make([]int64, b.NumRows())
		for i := range numbers {
			numbers[i] = next + int64(i)
		}
		next += b.NumRows()
		columns, err := m.src.columns(b, reads)
		if err != nil {
			return nil, err
		}
		narrow, err := n.of(columns, longs(numbers))
		if err != nil || more == nil {
			return narrow, err
		}
		if columns, err = more(b); err != nil {
			return nil, err
		}
		return batch.New(out, slices.Concat(narrow.Columns(), columns), len(numbers)), nil
	}))}
}

func (m *matcher) targetNarrowing() narrowing {
	return m.narrowing(func(k key) *expr.Expr { return k.target }, m.targetCarried)
}

// scanOptions returns how to read the table for probeSide.
func (m *matcher) scanOptions() scan.Options {
	return scan.Options{Schema: m.before.Select(m.targetNarrowing().reads), Predicate: m.predicate, Addresses: true}
}

// probeSide returns scanned rows as the join takes them.
func (m *matcher) probeSide(scanned batch.Seq) batch.Stream {
	n := m.targetNarrowing()
	return batch.Stream{Schema: n.schema, Batches: batch.Map(batch.Coalesce(scanned), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return n.of(b.Columns(), b.Column(len(n.reads)))
	})}
}

func (m *matcher) insertsOnly() bool { return !m.has(sql.Matched) && !m.has(sql.NotMatchedBySource) }

// join yields numbered edits in no order, with noAction for the matches that no
// clause takes. Unless withInserts, it leaves out source rows with no match.
func (m *matcher) join(ctx context.Context, probe batch.Stream, withInserts bool) batch.Seq {
	keys := upTo(len(m.keys))
	spec := exec.JoinSpec{Build: m.src.keys, Probe: probe, BuildKeys: keys, ProbeKeys: keys, Repeated: m.repeated}
	for _, k := range m.keys {
		spec.NullSafe = append(spec.NullSafe, k.nullSafe)
	}
	// The join's columns, by their places in a wide row followed by the two numbers.
	address, row, keyPlaces := len(m.wide), len(m.wide)+1, slices.Repeat([]int{-1}, len(keys))
	target, source := append(slices.Clip(m.targetCarried), address), append(m.widen(m.sourceCarried), row)
	joined, yielded := slices.Concat(keyPlaces, target, keyPlaces, source), slices.Concat(target, source)
	switch bySource := m.has(sql.NotMatchedBySource); {
	case withInserts && m.insertsOnly():
		spec.Kind, spec.BuildLeft = exec.LeftAnti, true
		joined, yielded = slices.Concat(keyPlaces, source, keyPlaces, target), source
	case withInserts && bySource:
		spec.Kind = exec.FullOuter
	case withInserts:
		spec.Kind = exec.RightOuter
	case bySource:
		spec.Kind = exec.LeftOuter
	}
	for _, place := range yielded {
		spec.Columns = append(spec.Columns, slices.Index(joined, place))
	}
	if m.residual != nil {
		spec.Residual = func(b arrow.RecordBatch) ([]int32, error) { return expr.Filter(m.residual.tree, b) }
		for _, place := range m.residual.reads {
			spec.ResidualColumns = append(spec.ResidualColumns, slices.Index(joined, place))
		}
	}
	return batch.Map(exec.Join(ctx, m.src.env, spec), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		r := spread(row+1, yielded, b.Columns(), int(b.NumRows()))
		return m.decide(r, r.columns[address], r.columns[row])
	})
}

// decide picks an action for each joined row: that of the first clause of the
// row's kind whose condition is true. targets is nil if no row has a match.
func (m *matcher) decide(r rows, targets, sources arrow.Array) (_ arrow.RecordBatch, err error) {
	addresses, numbers := make([]int64, r.n), slices.Clone(batch.Values[int64](sources))
	if targets != nil {
		copy(addresses, batch.Values[int64](targets))
	}
	var pending [sql.NotMatchedBySource + 1][]int32
	for i := range r.n {
		when := sql.Matched
		if targets == nil || targets.IsNull(i) {
			when, addresses[i] = sql.NotMatched, firstInsert+numbers[i]
		} else if sources.IsNull(i) {
			when, numbers[i] = sql.NotMatchedBySource, noRow
		}
		pending[when] = append(pending[when], int32(i))
	}
	actions := slices.Repeat([]int32{noAction}, r.n)
	for number, a := range m.actions {
		var taken []int32
		if taken, pending[a.when], err = a.test.split(r, pending[a.when]); err != nil {
			return nil, err
		}
		for _, i := range taken {
			actions[i] = int32(number)
		}
	}
	kept := make([]int32, 0, r.n)
	for i, action := range actions {
		if action != noAction || addresses[i] < firstInsert && numbers[i] != noRow {
			kept = append(kept, int32(i))
		}
	}
	return takeRows(batch.New(numberedSchema(), []arrow.Array{longs(addresses), ints(actions), longs(numbers)}, r.n), kept), nil
}

// edits yields the statement's numbered edits in address order, given the scanned table.
func (m *matcher) edits(ctx context.Context, scanned batch.Seq) batch.Seq {
	// A row's matches are mostly adjacent before the sort too, and catching them
	// there stops a runaway join early.
	joined := m.single(m.join(ctx, m.probeSide(scanned), m.has(sql.NotMatched)))
	sorted := m.single(sortEdits(ctx, m.src.env, numberedSchema(), joined))
	return batch.Map(sorted, m.settle)
}

// single fails on consecutive edits of one target row, unless whichever came
// first would delete it; then it keeps one.
func (m *matcher) single(in batch.Seq) batch.Seq {
	first := slices.IndexFunc(m.actions, func(a action) bool { return a.when == sql.Matched })
	harmless := first >= 0 && m.actions[first].delete && m.actions[first].condition == nil
	lastAddress, lastRow := int64(-1), int64(noRow)
	return batch.Map(in, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		kept, numbers := make([]int32, 0, b.NumRows()), edits{b}.rows()
		for i, address := range (edits{b}).addresses() {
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

// settle notes the files of sorted edits, and drops the edits with no action.
func (m *matcher) settle(b arrow.RecordBatch) (arrow.RecordBatch, error) {
	kept, addresses, last := make([]int32, 0, b.NumRows()), edits{b}.addresses(), insertFile
	for i, action := range (edits{b}).actions() {
		if file := fileOf(addresses[i]); file != last && file < insertFile {
			m.matchedFiles, last = append(m.matchedFiles, file), file
		}
		if action != noAction {
			kept = append(kept, int32(i))
		}
	}
	m.matchedFiles = slices.Compact(m.matchedFiles)
	return takeRows(b, kept), nil
}
