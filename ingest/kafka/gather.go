package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/avrorows"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/schema"
)

// A gathering is the records of one batch.
//
// Each becomes a line of JSON, which has the added columns and then the members of its
// value. So the reader of files parses them as it does any others, and a line that it sets
// aside takes its key and offset along.
type gathering struct {
	*format
	buffers
	// avro has, for each line, a value whose fields are not in the text. A tombstone's is nil.
	avro [][]byte
	// meter is nil unless the records are Avro.
	meter *avrorows.Meter
	bad   []ingest.BadRecord
	// These read the values and the keys that have Kafka Connect's wrapper.
	wrappers, keyWrappers debezium.Unwrapper
	// numbering reads the numbered columns of lines, and hasNumbered says which the first row has.
	numbering   *census
	hasNumbered []bool

	spans          map[int32]span
	oldest         time.Time
	lookedForTable bool
}

// buffers are the memory of a gathering, which a later one uses again.
type buffers struct {
	text  []byte
	lines []line
}

// A line is where a record is from, and where its own members are in the text.
type line struct {
	offset     int64
	partition  int32
	start, end int
}

// A fault is what is wrong with one record.
type fault struct{ error }

func faultf(format string, args ...any) error {
	return fault{deltaerr.MalformedRecord.Errorf(format, args...)}
}

func (f *format) newGathering() *gathering {
	g := &gathering{format: f, spans: map[int32]span{}}
	if f.registry != nil {
		g.meter = f.registry.NewMeter(f.checkHasKey)
	}
	select {
	case g.buffers = <-f.spare:
	default:
	}
	return g
}

// recycle hands on buffers that are not far too large for such a batch.
func (g *gathering) recycle() {
	if 4*len(g.text) < cap(g.text) {
		return
	}
	select {
	case g.spare <- buffers{text: g.text[:0], lines: g.lines[:0]}:
	default:
	}
}

// add is a [taker] of one partition's records. Avro counts for what it becomes, if that is
// more, and may fill the batch long before the records end.
func (g *gathering) add(ctx context.Context, records []*kgo.Record, room int64) (count int, size int64, err error) {
	before := g.decodedAvro()
	var decoded int64
	for _, r := range records {
		err := g.addOrReject(ctx, r)
		if errors.Is(err, errStartsBatch) {
			size = max(size, room) // That ends the batch.
			break
		}
		if err != nil {
			return 0, 0, err
		}
		count++
		size += int64(len(r.Key) + len(r.Value) + recordOverhead)
		decoded = g.decodedAvro() - before
		if decoded > max(room, size) {
			break
		}
	}
	if count > 0 {
		g.note(records[0], records[count-1])
	}
	return count, max(size, decoded), nil
}

// decodedAvro returns the bytes that the records take as rows and as JSON, if they are Avro.
func (g *gathering) decodedAvro() int64 {
	if g.meter == nil {
		return 0
	}
	return g.meter.Size() + int64(len(g.text))
}

func (g *gathering) addOrReject(ctx context.Context, r *kgo.Record) error {
	if fits, err := g.fits(ctx, r.Value); err != nil || !fits {
		return cmp.Or(err, errStartsBatch)
	}
	size := len(g.text)
	err := g.addRecord(ctx, r)
	if err == nil {
		return nil
	}
	g.text = g.text[:size]
	if own, ok := errors.AsType[fault](err); ok {
		err = own.error
	} else if !errors.Is(err, avrorows.ErrBadRecord) {
		return err
	}
	g.reject(r.Partition, r.Offset, r.Value, err)
	return nil
}

func (g *gathering) note(first, last *kgo.Record) {
	s, ok := g.spans[first.Partition]
	if !ok {
		s.first = first.Offset
	}
	s.last = last.Offset
	g.spans[first.Partition] = s
	if hasTime(first) && (g.oldest.IsZero() || first.Timestamp.Before(g.oldest)) {
		g.oldest = first.Timestamp
	}
}

func hasTime(r *kgo.Record) bool { return r.Timestamp.UnixMilli() != -1 }

// reserve makes room for records, and for as many like them as are waiting and fit in some
// bytes. Growing step by step would take a backlog more time than parsing it does.
func (g *gathering) reserve(records []*kgo.Record, waiting func() int64, mostBytes int64) {
	size := 0
	for _, r := range records {
		size += len(r.Value)
	}
	if size <= cap(g.text)-len(g.text) && len(records) <= cap(g.lines)-len(g.lines) {
		return
	}
	each := size/len(records) + recordOverhead
	count := len(records) + int(min(waiting(), mostBytes/int64(each)))
	g.text = withRoom(g.text, count*each)
	g.lines = withRoom(g.lines, count)
}

// withRoom is like slices.Grow, but leaves the pages untouched until they are used.
func withRoom[T any](list []T, n int) []T {
	if n <= cap(list)-len(list) {
		return list
	}
	return append(make([]T, 0, len(list)+max(n, len(list)/4)), list...)
}

func (g *gathering) addRecord(ctx context.Context, r *kgo.Record) error {
	switch {
	case g.isDebezium:
		return g.addEvent(ctx, r)
	case r.Value == nil:
		return g.addTombstone(ctx, r)
	case g.registry != nil:
		if err := g.meter.Add(ctx, r.Value); err != nil {
			return err
		}
		return g.addLine(ctx, r, nil, bytes.Clone(r.Value))
	}
	members, isNull, err := membersOf(r.Value, &g.wrappers)
	switch {
	case err != nil:
		return err
	case isNull:
		return g.addTombstone(ctx, r)
	}
	if err := g.addLine(ctx, r, members, nil); err != nil {
		return err
	}
	return g.checkNumbering(ctx)
}

func (g *gathering) addLine(ctx context.Context, r *kgo.Record, members, avro []byte) error {
	g.text = append(g.text, '{')
	if g.addsColumns {
		if err := g.appendColumns(ctx, r); err != nil {
			return err
		}
		if len(members) == 0 {
			g.text = g.text[:len(g.text)-len(",")]
		}
	}
	g.mayHaveRows = true
	start := len(g.text)
	g.text = append(g.text, members...)
	g.lines = append(g.lines, line{offset: r.Offset, partition: r.Partition, start: start, end: len(g.text)})
	g.text = append(g.text, "}\n"...)
	if g.registry != nil {
		g.avro = append(g.avro, avro)
	}
	return nil
}

func (g *gathering) reject(partition int32, offset int64, value []byte, cause error) {
	record := g.recordAt(partition, offset)
	record.Text = printable(value)
	g.bad = append(g.bad, ingest.BadRecord{Record: record, Err: cause})
}

// printable returns text as it is, and other bytes in Base64.
func printable(value []byte) string {
	if utf8.Valid(value) && !avrorows.IsFramed(value) {
		return string(value)
	}
	return base64.StdEncoding.EncodeToString(value)
}

func (g *gathering) recordAt(partition int32, offset int64) ingest.Record {
	return ingest.Record{File: fmt.Sprintf("%s/%d", g.Topic, partition), Line: offset, Place: g.placeAt(partition, offset)}
}

func (g *gathering) placeAt(partition int32, offset int64) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", g.Topic, partition, offset)
}

// finish returns the batch's rows and bad records.
func (g *gathering) finish(ctx context.Context) (b ingest.Batch, err error) {
	var rows *frame.Frame
	switch {
	case len(g.lines) == 0:
	case g.isDebezium:
		rows, err = g.events()
	case g.registry != nil:
		rows, err = g.avroRows(ctx)
	default:
		rows, err = g.typedJSONRows(ctx)
	}
	if rows != nil {
		b.Rows = unwrap.PublicFrame(rows).(*delta.Frame)
		b.Record = g.record
	}
	if g.key != nil {
		b.DeleteFlag = tombstoneColumn
	}
	b.Bad = g.bad
	b.Done = g.recycle
	return b, err
}

// typedJSONRows gives each column the type that the run's schema has for it, or else the
// table, or else the records' wrappers.
func (g *gathering) typedJSONRows(ctx context.Context) (_ *frame.Frame, err error) {
	described := g.wrappers.Columns()
	if len(described) == 0 {
		return g.jsonRows(g.reading), nil
	}
	if g.cleansNames {
		described, err = described.CleanNames()
		if err != nil {
			return nil, err
		}
	}
	table, err := g.target.Columns(ctx, "")
	if err != nil {
		return nil, err
	}
	merged, err := schema.Merge(table.Plain(), described, schema.MergeOptions{KeepTypes: true, Converts: func(_, _ schema.Type) bool { return true }})
	if err != nil {
		return nil, err
	}
	options := g.reading
	options.Schema = slices.Clip(options.Schema)
	inMerged := merged.Indexer()
	for _, name := range described.Names() {
		if !g.has(g.reading.Schema, name) {
			options.Schema = append(options.Schema, merged[inMerged(name)])
		}
	}
	return g.jsonRows(options), nil
}

func (g *gathering) jsonRows(options fileformat.Options) *frame.Frame {
	rows := g.messages(options, g.text, g.placeOfLine)
	return rows.ForTable(func(table schema.Schema) *frame.Frame { return g.filledJSONRows(options, table) })
}

func (g *gathering) placeOfLine(number int64) string {
	l := g.lines[min(max(number, 1), int64(len(g.lines)))-1]
	return g.placeAt(l.partition, l.offset)
}

func (g *gathering) messages(options fileformat.Options, text []byte, place func(line int64) string) *frame.Frame {
	name := "topic " + g.Topic
	options.Messages = &fileformat.Messages{Name: name, Text: text, Place: place, Told: &g.told}
	return frame.FromFiles([]string{name}, options)
}

// record returns the record of row n.
func (g *gathering) record(n int64) ingest.Record {
	l := g.lines[n]
	record := g.recordAt(l.partition, l.offset)
	if g.isDebezium || g.registry == nil {
		record.Text = "{" + string(g.text[l.start:l.end]) + "}"
	} else {
		record.Text = printable(g.avro[n])
	}
	return record
}
