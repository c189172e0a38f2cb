package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/schema"
)

// addEvent adds a change event as its JSON, which the upsert reads. A tombstone adds
// nothing, since the event before it has deleted the row.
func (g *gathering) addEvent(ctx context.Context, r *kgo.Record) (err error) {
	if len(r.Value) == 0 {
		return nil
	}
	if g.registry == nil {
		if _, isNull, err := membersOf(r.Value, nil); isNull || err != nil {
			return err
		}
	}
	if err := g.startEvent(ctx, r); err != nil {
		return err
	}
	brace := len(g.text)
	if g.registry == nil {
		g.text = append(g.text, trim(bytes.TrimPrefix(r.Value, []byte(byteOrderMark)))...)
	} else if g.text, err = g.registry.AppendDebezium(ctx, g.text, r.Value); err != nil {
		return err
	}
	if len(g.added) > 0 {
		g.text[brace] = ','
	}
	g.lines = append(g.lines, line{offset: r.Offset, partition: r.Partition, start: brace + 1, end: len(g.text) - len("}")})
	return nil
}

// startEvent opens an event's object with a member for the added columns, if there are any.
func (g *gathering) startEvent(ctx context.Context, r *kgo.Record) (err error) {
	if len(g.added) == 0 {
		return nil
	}
	if g.eventStart == nil {
		g.eventStart, err = describeAdded(g.added)
		if err != nil {
			return err
		}
	}
	g.text = append(g.text, g.eventStart...)
	if err := g.appendColumns(ctx, r); err != nil {
		return err
	}
	g.text = append(bytes.TrimSuffix(g.text, []byte(",")), "}}"...)
	return nil
}

// describeAdded returns the text of an event up to the values of its added columns.
func describeAdded(columns schema.Schema) ([]byte, error) {
	row := debezium.Field{Type: "struct"}
	for _, column := range columns {
		field := debezium.Describe(column.Type)
		field.Field = column.Name
		row.Fields = append(row.Fields, *field)
	}
	description, err := json.Marshal(row)
	return fmt.Appendf(nil, `{%q:{"schema":%s,"payload":{`, debezium.AddedMember, description), err
}

// events returns the events, each with its place.
func (g *gathering) events() (*frame.Frame, error) {
	columns := schema.Schema{schema.Column("value", schema.Of(schema.Binary)), schema.Column(debezium.PlaceColumn, schema.Of(schema.String))}
	var batches []arrow.RecordBatch
	end := 0
	for lines := range slices.Chunk(g.lines, eventsInBatch) {
		start := end
		end = lines[len(lines)-1].end + len("}")
		if end-start > math.MaxInt32 {
			return nil, deltaerr.LimitExceeded.Errorf("%d events of the topic %s take more than 2 GiB; use smaller batches", len(lines), g.Topic)
		}
		var places []byte
		valueEnds, placeEnds := []int32{0}, []int32{0}
		for _, l := range lines {
			places = append(places, g.placeAt(l.partition, l.offset)...)
			placeEnds = append(placeEnds, int32(len(places)))
			valueEnds = append(valueEnds, int32(l.end+len("}")-start))
		}
		batches = append(batches, batch.New(columns, []arrow.Array{
			batch.FromBytes(columns[0].Type.Arrow(), valueEnds, g.text[start:end], nil),
			batch.FromBytes(columns[1].Type.Arrow(), placeEnds, places, nil),
		}, len(lines)))
	}
	return frame.FromBatches(batches[0], batches[1:]...), nil
}

// eventsInBatch keeps a batch of ordinary events, with their schema parts, to a few megabytes.
const eventsInBatch = 1024
