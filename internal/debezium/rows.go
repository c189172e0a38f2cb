package debezium

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/jsonvalue"
	"github.com/deltastore/deltastore/schema"
)

// A rowWriter builds one batch.
type rowWriter struct {
	opts   Options
	values valueReader
	// columns are the database's, with which all start.
	columns, all schema.Schema
	index        func(name string) int
	// isKey and keepsIfAbsent have an element for each of columns.
	isKey, keepsIfAbsent []bool
	// builders are those of all. That of a variant gathers JSON.
	builders []array.Builder
}

func (d *Decoder) newRowWriter() *rowWriter {
	w := &rowWriter{opts: d.opts, values: valueReader{zone: d.opts.Zone}, columns: d.columns, all: d.all, index: d.columns.Indexer()}
	if d.opts.CleanNames {
		w.values.cleansNames = true
		inColumns := w.index
		w.index = func(name string) int {
			if c, ok := d.places[name]; ok {
				return inColumns(c.Name)
			}
			return inColumns(schema.CleanName(name))
		}
	}
	for _, f := range w.columns {
		isColumn := func(name string) bool { return strings.EqualFold(name, f.Name) }
		w.isKey = append(w.isKey, slices.ContainsFunc(d.opts.Key, isColumn))
		w.keepsIfAbsent = append(w.keepsIfAbsent, d.keepsIfAbsent(f.Name))
	}
	for _, f := range w.all {
		built := f.Type
		if built.Kind == schema.Variant {
			built = schema.Of(schema.String)
		}
		w.builders = append(w.builders, array.NewBuilder(arrowmemory.DefaultAllocator, built.Arrow()))
	}
	return w
}

func (w *rowWriter) addEvent(e *event) error {
	at, err := e.position(&w.opts)
	if err != nil {
		return err
	}
	row := w.inOrder(e.row())
	if e.op == opDelete {
		return w.addDeletion(e, row, at)
	}
	// Debezium makes two events of a change of the primary key, but not of another key.
	if before := w.inOrder(e.before); e.op == opUpdate && w.changesKey(before, row) {
		if err := w.addDeletion(e, before, at); err != nil {
			return err
		}
		e.op = opCreate
	}
	return w.addState(e, row, at)
}

// inOrder returns a member for each column, which is zero where the row has none.
func (w *rowWriter) inOrder(row object) []member {
	ordered := make([]member, len(w.columns))
	for _, m := range row {
		if i := w.index(m.name); i >= 0 {
			ordered[i] = m
		}
	}
	return ordered
}

func (w *rowWriter) changesKey(before, after []member) (changes bool) {
	for i, isKey := range w.isKey {
		if isKey && isNull(before[i].value) {
			return false
		}
		changes = changes || isKey && !bytes.Equal(before[i].value, after[i].value)
	}
	return changes
}

func (w *rowWriter) addDeletion(e *event, row []member, at position) error {
	hasKey := false
	for i, isKey := range w.isKey {
		if !isKey {
			row[i] = member{}
		}
		hasKey = hasKey || !isNull(row[i].value)
	}
	if !hasKey {
		return fmt.Errorf("it is a deletion whose before has no value for %s; merge on the primary key, or have the database log whole rows", strings.Join(w.opts.Key, ", "))
	}
	w.addOwn(at, nil, true)
	return w.addRow(e, row)
}

func (w *rowWriter) addState(e *event, row []member, at position) error {
	unchanged := map[string]string{}
	for i, m := range row {
		if m.value == nil && w.keepsIfAbsent[i] {
			unchanged[w.columns[i].Name] = ""
		}
		if !isPlaceholder(m.value) {
			continue
		}
		// The value is then in the row of another key.
		if e.op != opUpdate || w.isKey[i] {
			return deltaerr.UnsupportedFeature.Errorf("it gives a row a new key, but leaves out the value of %s; have the database log whole rows, as REPLICA IDENTITY FULL does", schema.Quote(m.name))
		}
		unchanged[w.columns[i].Name] = ""
		row[i] = member{}
	}
	w.addOwn(at, unchanged, false)
	return w.addRow(e, row)
}

// addOwn adds to the columns that follow the database's.
func (w *rowWriter) addOwn(at position, unchanged map[string]string, deletes bool) {
	own := w.builders[len(w.columns):]
	if at.isNumber {
		own[0].(*array.Int64Builder).Append(at.number)
	} else {
		own[0].(*array.StringBuilder).Append(at.text)
	}
	switch texts, hasColumn := own[1].(*array.StringBuilder); {
	case !hasColumn:
	case len(unchanged) == 0:
		texts.AppendNull()
	default:
		texts.Append(FormatUnchanged(unchanged))
	}
	own[len(own)-1].(*array.BooleanBuilder).Append(deletes)
}

func (w *rowWriter) addRow(e *event, row []member) error {
	for i, m := range row {
		if w.isKey[i] && m.value == nil {
			return fmt.Errorf("its row lacks %s, which is in the key", schema.Quote(w.columns[i].Name))
		}
		if err := w.values.add(w.builders[i], w.columns[i].Type, e.field(m.name), m.value); err != nil {
			return deltaerr.InvalidInputValue.Errorf("column %s: %w", schema.Quote(m.name), err)
		}
	}
	return nil
}

func (w *rowWriter) finish() (arrow.RecordBatch, error) {
	rows := w.builders[0].Len()
	var arrays []arrow.Array
	for i, b := range w.builders {
		a, err := finishColumn(b, w.all[i].Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", schema.Quote(w.all[i].Name), err)
		}
		arrays = append(arrays, a)
	}
	return batch.New(w.all, arrays, rows), nil
}

func finishColumn(b array.Builder, t schema.Type) (arrow.Array, error) {
	if t.Kind != schema.Variant {
		return batch.Import(b.NewArray(), t)
	}
	texts, err := batch.Import(b.NewArray(), schema.Of(schema.String))
	if err != nil {
		return nil, err
	}
	variants := jsonvalue.Decoder{Type: t, FailFast: true, CorruptField: -1}
	return variants.Decode(texts)
}
