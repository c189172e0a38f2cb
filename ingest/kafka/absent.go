package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/sqlexpr"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
)

// A table supplies a default, generated or identity value only for a column that a whole
// batch lacks, and an update takes no default. A record's row must not depend on its batch,
// so the batch's frame computes those values for the records that lack them. Only the table
// can number rows, so records that differ in having an identity go in separate batches.

// errStartsBatch says that a record cannot share the batch of those before it.
var errStartsBatch = errors.New("the record starts a new batch")

// A census tells which of some columns JSON objects have.
type census struct {
	*format
	columns schema.Schema
	// places has the column for each key so far, or -1.
	places map[string]int
	// present is for the last object, and isRow says that it is neither malformed nor a tombstone.
	present []bool
	isRow   bool
}

func (f *format) newCensus(columns schema.Schema) *census {
	return &census{format: f, columns: columns, places: map[string]int{}, present: make([]bool, len(columns))}
}

func (c *census) read(object []byte) {
	clear(c.present)
	c.isRow = true
	s := fileformat.ScanMessage(object)
	s.Peek()
	for s.Enter(); s.MoreMembers(); s.Skip() {
		key := s.Key()
		if i := c.placeOf(key); i >= 0 {
			c.present[i] = true
		}
		c.isRow = c.isRow && string(key) != tombstoneColumn
	}
	c.isRow = c.isRow && !s.Failed()
}

func (c *census) placeOf(key []byte) int {
	place, ok := c.places[string(key)]
	if !ok {
		place = slices.IndexFunc(c.columns, func(column schema.Field) bool { return c.sameName(column.Name, string(key)) })
		c.places[string(key)] = place
	}
	return place
}

// numberedColumns returns a table's identity columns, and those that are generated from them.
func numberedColumns(table schema.Schema) schema.Schema {
	identities := slices.DeleteFunc(slices.Clone(table), func(f schema.Field) bool { return !write.IsIdentity(f) })
	isIdentity := func(e *expr.Expr) bool { return e.Op == expr.OpName && identities.Index(e.Path[0]) >= 0 }
	numbered := identities
	for _, column := range table {
		if text := column.Text(schema.GenerationKey); text != "" {
			if generation, err := sqlexpr.Parse(text); err == nil && expr.Contains(generation, isIdentity) {
				numbered = append(numbered, column)
			}
		}
	}
	return numbered
}

// checkNumbering returns errStartsBatch if the last line has other numbered columns than those before it.
func (g *gathering) checkNumbering(ctx context.Context) error {
	if err := g.lookForTable(ctx); err != nil || len(g.numbered) == 0 {
		return err
	}
	if g.numbering == nil {
		g.numbering = g.newCensus(g.numbered)
	}
	last := len(g.lines) - 1
	g.numbering.read(g.text[g.lineStart(last):])
	switch {
	case !g.numbering.isRow:
	case g.hasNumbered == nil:
		g.hasNumbered = slices.Clone(g.numbering.present)
	case !slices.Equal(g.hasNumbered, g.numbering.present):
		g.lines = g.lines[:last]
		return errStartsBatch
	}
	return nil
}

// A suppliedColumn is one for which the table has values of its own.
type suppliedColumn struct {
	schema.Field
	// isGiven says that some line has it, and lacking are the rows' lines that do not.
	isGiven bool
	lacking []int
}

func (c suppliedColumn) hasDefault() bool { return c.Text(schema.DefaultKey) != "" }

func (g *gathering) suppliedColumns(table schema.Schema) []suppliedColumn {
	plain := fileformat.ColumnsOfMessages(table)
	if len(plain) == len(table) {
		return nil
	}
	inPlain := plain.Indexer()
	c := g.newCensus(slices.DeleteFunc(slices.Clone(table), func(f schema.Field) bool { return inPlain(f.Name) >= 0 }))
	supplied := make([]suppliedColumn, len(c.columns))
	for i, column := range c.columns {
		supplied[i].Field = column
	}
	for n := range g.lines {
		c.read(g.text[g.lineStart(n):g.lineStart(n+1)])
		for i, isPresent := range c.present {
			if isPresent {
				supplied[i].isGiven = true
			} else if c.isRow {
				supplied[i].lacking = append(supplied[i].lacking, n)
			}
		}
	}
	return supplied
}

// toFill returns the columns whose values cannot be left to the table, with the defaults first,
// as the others may be generated from them.
func (g *gathering) toFill(supplied []suppliedColumn, table schema.Schema) []suppliedColumn {
	numbered := numberedColumns(table)
	var defaults, generated []suppliedColumn
	for _, c := range supplied {
		switch {
		case len(c.lacking) == 0 || numbered.Index(c.Name) >= 0:
		case c.hasDefault():
			defaults = append(defaults, c)
		case c.isGiven || g.isCompared(c.Name):
			generated = append(generated, c)
		}
	}
	hasNoOthers := len(supplied) == len(table) // A batch needs some column.
	if g.key == nil && len(generated) == 0 && !hasNoOthers {
		return slices.DeleteFunc(defaults, func(c suppliedColumn) bool { return !c.isGiven })
	}
	return append(defaults, generated...)
}

// isCompared reports whether a column is in the run's key, or orders a key's changes.
func (f *format) isCompared(name string) bool {
	isColumn := func(column string) bool { return f.sameName(column, name) }
	return f.key != nil && (slices.ContainsFunc(f.key, isColumn) || isColumn(columnOf(f.target.Options().Upsert.LatestBy)))
}

// filledJSONRows returns the rows with the table's values for the keys that they lack, or nil
// if it has no such values.
func (g *gathering) filledJSONRows(options fileformat.Options, table schema.Schema) *frame.Frame {
	supplied := g.suppliedColumns(table)
	if supplied == nil {
		return nil
	}
	filled := g.toFill(supplied, table)
	options.CleanNames = g.cleansNames
	options.Schema = slices.Clone(options.Schema)
	// A column that is computed with, or whose struct must be whole, needs its type declared.
	generates := slices.ContainsFunc(filled, func(c suppliedColumn) bool { return !c.hasDefault() })
	for _, column := range chars.AsStored(table).Plain() {
		isColumn := func(c suppliedColumn) bool { return c.Name == column.Name }
		i := slices.IndexFunc(supplied, isColumn)
		switch {
		case i >= 0 && !supplied[i].isGiven && !slices.ContainsFunc(filled, isColumn):
			options.Schema = slices.DeleteFunc(options.Schema, func(f schema.Field) bool { return g.sameName(f.Name, column.Name) })
		case (i >= 0 || generates) && !g.has(options.Schema, column.Name):
			options.Schema = append(options.Schema, column)
		}
	}
	for i := range filled {
		options.Schema = append(options.Schema, schema.Column(lackFlag(i), schema.Of(schema.Boolean)))
	}
	rows := g.messages(options, g.flagged(filled), g.placeOfLine)
	for i, c := range filled {
		rows = filledWhere(rows, lackFlag(i), c.Field)
	}
	return rows
}

// filledWhere gives a column the table's value in the rows that have a flag, and drops that.
func filledWhere(rows *frame.Frame, flag string, column schema.Field) *frame.Frame {
	const supplied = "deltastore_supplied"
	rows = rows.WithColumn(supplied, suppliedValue(column))
	if column.Type.Contains(schema.Struct) {
		// The records may bring new fields.
		rows = rows.WithFieldsOf(supplied, func(columns schema.Schema) schema.Type { return columns[columns.Index(column.Name)].Type })
	}
	value := fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", flag, supplied, schema.Quote(column.Name))
	return rows.WithColumn(column.Name, value).Drop(flag, supplied)
}

// lackFlag names the member that tells an absent key from a null. It is not stored.
func lackFlag(i int) string { return fmt.Sprintf("deltastore_lacks_%d", i) }

// flagged returns the text with a flag for each of the columns that a line lacks.
func (g *gathering) flagged(columns []suppliedColumn) []byte {
	if len(columns) == 0 {
		return g.text
	}
	flags := make([][]byte, len(columns))
	size := len(g.text)
	for i, c := range columns {
		flags[i] = append(appendName(nil, lackFlag(i)), "true,"...)
		size += len(c.lacking) * len(flags[i])
	}
	text := make([]byte, 0, size)
	done := make([]int, len(columns))
	for n := range g.lines {
		text = append(text, '{')
		for i, c := range columns {
			if done[i] < len(c.lacking) && c.lacking[done[i]] == n {
				text = append(text, flags[i]...)
				done[i]++
			}
		}
		rest := g.text[g.lineStart(n)+len("{") : g.lineStart(n+1)]
		if rest[0] == '}' && text[len(text)-1] == ',' {
			text = text[:len(text)-len(",")]
		}
		text = append(text, rest...)
	}
	return text
}

// suppliedValue returns SQL for a column's default or generated value, or else for NULL.
func suppliedValue(column schema.Field) string {
	value := cmp.Or(column.Text(schema.DefaultKey), column.Text(schema.GenerationKey), "NULL")
	return fmt.Sprintf("CAST((%s\n) AS %s)", value, chars.AsStored(schema.Schema{column}).Plain()[0].Type)
}

// wholeAvroRows adds to keyed rows the table's columns and fields that their schemas lack,
// whose old values an update would keep.
func (g *gathering) wholeAvroRows(rows *frame.Frame, given, table schema.Schema) *frame.Frame {
	if g.cleansNames {
		rows = rows.CleanNames()
	}
	for _, column := range table {
		switch {
		case write.IsComputed(column) || g.isAdded(column.Name):
		case !g.has(given, column.Name):
			rows = rows.WithColumn(column.Name, suppliedValue(column))
		case column.Type.Kind == schema.Struct:
			rows = rows.WithFieldsOf(column.Name, func(schema.Schema) schema.Type { return column.Type })
		}
	}
	return rows
}
