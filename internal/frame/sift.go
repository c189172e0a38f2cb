package frame

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/schema"
)

// For a consumer with a sieve, the frame's relation ends in a column of records, which
// follows the rows of files through the steps as _metadata does. The source tries each
// batch, sets its bad rows aside, and gives the consumer the others without that column.

// ErrNoPlaces is the answer to a search for the place of a bad row, if no row has one.
var ErrNoPlaces = errors.New("the rows come from no file")

// A lateParsing keeps the plan from parsing text as the consumer's types, where one bad
// value would end it. The plan yields the origins, and the sieve parses them.
type lateParsing struct {
	// parse has an element for each of the relation's columns, bound to the plan's. It is
	// nil for a column that is ready, or if all are.
	parse []*expr.Expr
}

func (l *lateParsing) deferring(outputs plan.Outputs) plan.Outputs {
	if outputs == nil {
		return nil
	}
	return func(t filetext.Tracer, columns []*expr.Expr) ([]*expr.Expr, error) {
		exprs, err := outputs(t, columns)
		if err != nil {
			return nil, err
		}
		l.parse = make([]*expr.Expr, len(columns))
		for i := range columns {
			parse := exprs[i]
			if expr.IsColumn(parse) {
				continue
			}
			positions := map[int]int{}
			for part := range expr.Nodes(parse) {
				if _, known := positions[part.Index]; expr.IsColumn(part) && !known {
					positions[part.Index] = len(exprs)
					exprs = append(exprs, part)
				}
			}
			l.parse[i] = expr.Remap(parse, func(column int) int { return positions[column] })
			exprs[i] = expr.Null(parse.Type)
		}
		return exprs, nil
	}
}

// A sifter is one reading of a source through its sieve.
type sifter struct {
	*Source
	*badrows.Sieve
	// width counts the consumer's columns. The records follow them.
	width  int
	labels *arrow.Schema
	// seen counts the rows so far, and unplaced those of them that no file holds.
	seen, unplaced int64
	// hash and render are bound when first needed.
	hash   *expr.Expr
	render *badrows.Renderer
}

func (s *Source) sifted(batches batch.Seq) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		f := &sifter{Source: s, Sieve: s.action.consumer.Sieve, width: len(s.columns), labels: s.columns.Arrow()}
		// Only where each row stays itself can one be passed on with a value missing.
		leaf, _ := s.relation.Plan().WholeLeaf()
		f.MarksRows = f.Rejected != nil && leaf != nil
		sift := f.sift
		if s.action.consumer.KeepsRecords {
			sift = f.withAllRecords
		}
		for b, err := range batch.Map(batches, sift) {
			if (err != nil || b.NumRows() > 0) && !yield(b, err) || err != nil {
				return
			}
		}
		if s.infersColumns() && f.MustInferAgain() {
			yield(nil, badrows.ErrInferAgain)
		}
	}
}

// infersColumns reports whether the consumer gains a column of a guessed type, from rows
// that can be read again.
func (s *Source) infersColumns() bool {
	if slices.ContainsFunc(s.action.leaves, func(l leaf) bool { return l.node != nil && l.files == nil }) {
		return false
	}
	for path, f := range s.relation.Schema().All() {
		if _, _, err := s.table.Resolve(path); err != nil && f.Type.IsGuessed() {
			return true
		}
	}
	return false
}

// withAllRecords gives a record to the rows that no file holds.
func (f *sifter) withAllRecords(b arrow.RecordBatch) (arrow.RecordBatch, error) {
	position := slices.IndexFunc(f.columns, filemeta.IsRecord)
	columns := slices.Clone(b.Columns())
	first := f.seen
	if err := f.count(batch.Project(b, []int{0}), columns[position]); err != nil {
		return nil, err
	}
	if columns[position].NullN() > 0 {
		columns[position] = badrows.OfRows(0, first, int(b.NumRows()))
	}
	return batch.WithColumns(b, columns, int(b.NumRows())), nil
}

func (f *sifter) sift(b arrow.RecordBatch) (arrow.RecordBatch, error) {
	n := int(b.NumRows())
	first := f.seen
	records := b.Column(f.width)
	if err := f.count(batch.Project(b, lists.Ascending(f.width)), records); err != nil {
		return nil, err
	}
	good, err := badrows.Sift(n, func(from, to int) (arrow.RecordBatch, error) {
		return f.try(batch.Piece(b, from, to))
	}, func(i int, cause error) error {
		record := badrows.OfRow(0, first+int64(i))
		if records.IsValid(i) {
			record = badrows.RecordAt(records, i)
		}
		return f.reject(f.parsedOrNull(batch.SliceRows(b, i, i+1)), record, cause)
	})
	switch {
	case err != nil:
		return nil, err
	case good == nil:
		return f.parsedOrNull(batch.SliceRows(b, 0, 0)), nil
	}
	return batch.Derive(good, b), nil
}

// count notes some rows. Those that no file holds are known by the hash of them all.
func (f *sifter) count(rows arrow.RecordBatch, records arrow.Array) (err error) {
	f.seen += rows.NumRows()
	if records.NullN() == 0 {
		return nil
	}
	f.unplaced += int64(records.NullN())
	f.Count(0, 0, f.unplaced)
	if f.HasMessages() {
		return nil
	}
	if f.hash == nil {
		f.hash, err = f.bindHash(f.columns[:rows.NumCols()])
		if err != nil {
			return err
		}
	}
	hashes, err := expr.Eval(f.hash, rows)
	if err != nil {
		return err
	}
	var sum uint64
	for _, hash := range batch.Values[int64](hashes) {
		sum += uint64(hash)
	}
	f.HashRows(sum)
	return nil
}

// bindHash takes Spark's hash, which is the same in every process and release.
func (f *sifter) bindHash(columns schema.Schema) (*expr.Expr, error) {
	args := expr.ColumnsOf(columns)
	for i, arg := range args {
		if arg.Type.Contains(schema.Map) || arg.Type.Contains(schema.Variant) {
			args[i] = expr.Cast(arg, schema.Of(schema.String))
		}
	}
	return f.scope(columns).Bind(expr.Call("xxhash64", args...))
}

func (f *sifter) scope(columns schema.Schema) expr.Scope {
	return expr.Scope{Schema: columns, Zone: f.action.Zone, Now: f.action.Now}
}

// try returns some rows of the plan as the consumer takes them, unless one is bad.
func (f *sifter) try(b arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	if records := b.Column(f.width); f.MarksRows && records.NullN() == 0 {
		for i := range records.Len() {
			if fault := badrows.RecordAt(records, i).Fault; len(fault) > 0 {
				return nil, deltaerr.InvalidInputValue.Errorf("%s", fault)
			}
		}
	}
	columns := slices.Clone(b.Columns()[:f.width])
	for i, parse := range f.late.parse {
		if parse == nil {
			continue
		}
		columns[i], err = expr.Eval(parse, b)
		if err != nil {
			return nil, err
		}
	}
	rows := batch.Relabelled(f.labels, columns, int(b.NumRows()))
	if f.Try == nil {
		return rows, nil
	}
	return rows, f.Try(rows)
}

// parsedOrNull is like try, but has NULL for each column that fails.
func (f *sifter) parsedOrNull(b arrow.RecordBatch) arrow.RecordBatch {
	columns := slices.Clone(b.Columns()[:f.width])
	for i, parse := range f.late.parse {
		if parse == nil || b.NumRows() == 0 {
			continue
		}
		if parsed, err := expr.Eval(parse, b); err == nil {
			columns[i] = parsed
		}
	}
	return batch.Relabelled(f.labels, columns, int(b.NumRows()))
}

func (f *sifter) reject(row arrow.RecordBatch, record badrows.Record, cause error) (err error) {
	if len(record.Text) == 0 {
		if f.render == nil {
			f.render, err = badrows.NewRenderer(f.scope(f.columns))
			if err != nil {
				return err
			}
		}
		record.Text, err = f.render.JSON(row)
		if err != nil {
			return err
		}
	}
	if f.Rejected != nil {
		if err := f.Rejected(row); err != nil {
			return err
		}
	}
	return f.Add(record, badrows.Refused, cause)
}
