package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/avrorows"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// avroRows decodes the values, and joins them to what their lines hold: the added columns,
// and the keys of tombstones. It returns nil if no record is good.
func (g *gathering) avroRows(ctx context.Context) (*frame.Frame, error) {
	decoded, err := g.decode(ctx)
	if err == nil {
		err = g.warnOfRenames(ctx, decoded)
	}
	switch {
	case err != nil || len(g.lines) == 0:
		return nil, err
	case decoded.Batch == nil:
		return g.jsonRows(g.reading), nil // There are only tombstones.
	case len(g.added) == 0:
		return frame.FromBatches(decoded.Batch), nil
	}
	if i := slices.IndexFunc(decoded.Schema.Names(), g.isAdded); i >= 0 {
		return nil, deltaerr.DuplicateColumns.Errorf("the records of the topic %s have a field %s; give the added column another name", g.Topic, decoded.Schema[i].Name)
	}
	faults := map[int]error{}
	told, err := badrows.Sift(len(g.lines), func(from, to int) (arrow.RecordBatch, error) {
		return g.readLines(ctx, decoded.Schema, from, to)
	}, func(line int, cause error) error {
		faults[line] = cause
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(faults) > 0 {
		g.setAside(faults)
		return g.avroRows(ctx)
	}
	rows := frame.FromBatches(g.join(decoded, told))
	if g.key == nil {
		return rows, nil
	}
	return rows.ForTable(func(table schema.Schema) *frame.Frame { return g.wholeAvroRows(rows, decoded.Schema, table) }), nil
}

// fits reports whether a record gives the row in this batch that it would in one of its own.
func (g *gathering) fits(ctx context.Context, value []byte) (bool, error) {
	if g.meter == nil || g.isDebezium {
		return true, nil
	}
	return g.meter.Fits(ctx, value, func(a, b schema.Schema) (bool, error) {
		table, err := g.target.Columns(ctx, "")
		// The table has a value of its own for such a column only if the whole batch lacks it.
		nullIfLacked := fileformat.ColumnsOfMessages(table)
		differs := func(name string) bool { return nullIfLacked.Index(name) < 0 && g.has(a, name) != g.has(b, name) }
		return !slices.ContainsFunc(table.Names(), differs), err
	})
}

// warnOfRenames tells once of each renamed field whose old name is in the table or the batch.
func (g *gathering) warnOfRenames(ctx context.Context, decoded avrorows.Rows) error {
	for _, r := range decoded.Renames {
		if !slices.Contains(g.renames, r) {
			g.renames = append(g.renames, r)
		}
	}
	if len(g.renames) == 0 {
		return nil
	}
	table, err := g.target.Columns(ctx, "")
	for _, f := range slices.Concat(table, decoded.Schema).All() {
		for _, r := range g.renames {
			if !g.sameName(f.Name, r.From) {
				continue
			}
			if _, isTold := g.told.LoadOrStore(r, true); !isTold {
				g.logger.WarnContext(ctx, fmt.Sprintf("an Avro schema of the topic %s renames the field %s to %s, but fields match by name, so the two are separate columns; read them as coalesce(%[3]s, %[2]s)",
					g.Topic, schema.Quote(r.From), schema.Quote(r.To)))
			}
		}
	}
	return err
}

// checkHasKey refuses a schema that lacks a column of the key, as after its renaming. Its records
// would all have the key NULL, and replace each other.
func (f *format) checkHasKey(columns schema.Schema) error {
	for _, name := range f.keyInValues() {
		if !f.has(columns, name) {
			return deltaerr.UnresolvedColumn.Errorf("it has no field %s, which is in the key", schema.Quote(name))
		}
	}
	return nil
}

// decode returns a row for each line that has a value, and sets the bad records aside.
func (g *gathering) decode(ctx context.Context) (avrorows.Rows, error) {
	values := make([][]byte, 0, len(g.avro))
	lineOf := make([]int, 0, len(g.avro))
	for i, value := range g.avro {
		if value != nil {
			values = append(values, value)
			lineOf = append(lineOf, i)
		}
	}
	rows, bad, err := g.registry.Decode(ctx, values)
	if err != nil || len(bad) == 0 {
		return rows, err
	}
	faults := map[int]error{}
	for _, b := range bad {
		faults[lineOf[b.Index]] = b.Err
	}
	g.setAside(faults)
	return rows, nil
}

// setAside makes bad records of some lines, and removes them.
func (g *gathering) setAside(faults map[int]error) {
	var kept buffers
	var values [][]byte
	for i, l := range g.lines {
		if cause, isBad := faults[i]; isBad {
			g.reject(l.partition, l.offset, g.avro[i], cause)
			continue
		}
		shift := g.lineStart(i) - len(kept.text)
		kept.text = append(kept.text, g.text[g.lineStart(i):g.lineStart(i+1)]...)
		kept.lines = append(kept.lines, line{offset: l.offset, partition: l.partition, start: l.start - shift, end: l.end - shift})
		values = append(values, g.avro[i])
	}
	g.buffers = kept
	g.avro = values
}

// lineStart returns where a line starts in the text, or where the last ends.
func (g *gathering) lineStart(i int) int {
	if i == 0 {
		return 0
	}
	return g.lines[i-1].end + len("}\n")
}

// readLines parses some of the text, in which a column of the key has the type that the values give it.
func (g *gathering) readLines(ctx context.Context, ofValues schema.Schema, from, to int) (arrow.RecordBatch, error) {
	options := fileformat.Options{Schema: slices.Clone(g.added), CleanNames: g.cleansNames}
	for _, column := range ofValues {
		if slices.ContainsFunc(g.key, func(name string) bool { return g.sameName(name, column.Name) }) {
			options.Schema = append(options.Schema, column)
		}
	}
	text := g.text[g.lineStart(from):g.lineStart(to)]
	// An error gets its record's place once that is set aside.
	place := func(int64) string { return "beside its Avro value" }
	source, err := g.messages(options, text, place).Open(ctx, frame.Consumer{})
	if err != nil {
		return nil, err
	}
	batches, err := batch.Collect(source.Keep().Batches)
	if err != nil {
		return nil, err
	}
	// The reader has the columns in the order in which the lines name them.
	read := batch.ConcatRows(batches)
	return batch.Project(read, lists.Map(options.Schema, func(column schema.Field) int {
		return slices.IndexFunc(read.Schema().Fields(), func(field arrow.Field) bool { return g.sameName(field.Name, column.Name) })
	})), nil
}

// join returns a row for each line: the columns of the values and the added ones.
func (g *gathering) join(decoded avrorows.Rows, told arrow.RecordBatch) arrow.RecordBatch {
	picks := make([]batch.Pick, len(g.avro))
	var row int32
	for i, value := range g.avro {
		if value == nil {
			picks[i] = batch.Pick{Source: 1, Row: int32(i)}
			continue
		}
		picks[i] = batch.Pick{Row: row}
		row++
	}
	toldColumn := func(column schema.Field) arrow.Array {
		for i, field := range told.Schema().Fields() {
			if g.sameName(field.Name, column.Name) {
				return batch.Relabel(told.Column(i), column.Type.Arrow())
			}
		}
		return batch.Nulls(column.Type.Arrow(), len(picks))
	}
	columns := slices.Concat(decoded.Schema.AsNullable(), g.added)
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		arrays[i] = toldColumn(column)
		if i < len(decoded.Schema) {
			ofValues := batch.Relabel(decoded.Batch.Column(i), column.Type.Arrow())
			arrays[i] = batch.Interleave([]arrow.Array{ofValues, arrays[i]}, picks)
		}
	}
	return batch.New(columns, arrays, len(picks))
}
