package ingest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strconv"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/storage"
)

type Event struct{ Name string }

// An outbox is a list of events that only grows. Its position is how many were loaded.
type outbox []Event

func (o outbox) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	position, err := target.Position(ctx, "", "outbox")
	if err != nil {
		return nil, err
	}
	reader := &outboxReader{events: o}
	for entry, err := range position.All(ctx) {
		if err != nil {
			return nil, err
		}
		if reader.loaded, err = strconv.Atoi(entry.Value); err != nil {
			return nil, err
		}
	}
	return reader, nil
}

type outboxReader struct {
	events []Event
	loaded int
}

func (r *outboxReader) Next(context.Context, <-chan struct{}) ([]ingest.Batch, error) {
	fresh := r.events[r.loaded:]
	if len(fresh) == 0 {
		return nil, io.EOF
	}
	r.loaded = len(r.events)
	return []ingest.Batch{{
		Source:   "outbox",
		Rows:     delta.FromSlice(fresh),
		Position: []ingest.Entry{{Key: "loaded", Value: strconv.Itoa(r.loaded)}},
	}}, nil
}

func (r *outboxReader) Close() error { return nil }

// A source of your own has only to say where it is, and to go on from there.
func Example() {
	ctx := context.Background()
	warehouse, err := delta.OpenWarehouse(ctx, "memory://lake", delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}
	table, err := warehouse.Destination(ctx, "events")
	if err != nil {
		log.Fatal(err)
	}
	events := outbox{{"ordered"}, {"paid"}, {"shipped"}}
	for _, source := range []outbox{events[:2], events[:2], events} {
		result, err := ingest.Run(ctx, table, source, ingest.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Inserted, "new")
	}
	// Output:
	// 2 new
	// 0 new
	// 1 new
}
