package kafka

import (
	"bytes"
	"context"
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
	text := g.text
	if g.registry != nil {
		text, err = g.registry.AppendDebezium(ctx, text, r.Value)
	} else {
		var isNull bool
		if _, isNull, err = membersOf(r.Value, nil); isNull {
			return nil
		}
		text = append(text, bytes.TrimPrefix(r.Value, []byte(byteOrderMark))...)
	}
	if err != nil {
		return err
	}
	g.lines = append(g.lines, line{offset: r.Offset, partition: r.Partition, start: len(g.text), end: len(text)})
	g.text = text
	return nil
}

// events returns the events, each with its place.
func (g *gathering) events() (*frame.Frame, error) {
	columns := schema.Schema{schema.Column("value", schema.Of(schema.Binary)), schema.Column(debezium.PlaceColumn, schema.Of(schema.String))}
	var batches []arrow.RecordBatch
	for lines := range slices.Chunk(g.lines, eventsInBatch) {
		start, end := lines[0].start, lines[len(lines)-1].end
		if end-start > math.MaxInt32 {
			return nil, deltaerr.LimitExceeded.Errorf("%d events of the topic %s take more than 2 GiB; use smaller batches", len(lines), g.Topic)
		}
		var places []byte
		valueEnds, placeEnds := []int32{0}, []int32{0}
		for _, l := range lines {
			places = append(places, g.placeAt(l.partition, l.offset)...)
			placeEnds = append(placeEnds, int32(len(places)))
			valueEnds = append(valueEnds, int32(l.end-start))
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
