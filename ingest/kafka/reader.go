package kafka

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/parallel"
)

// stallTime is how long a run that does not follow waits for offsets that a broker has
// listed, and does not send.
const stallTime = time.Minute

// backlog is a lag, in offsets, that is more than those which come during one fetch.
const backlog = 10_000

// A reader gathers a consumer's records into batches.
type reader struct {
	// name is that of the position.
	name     string
	limits   ingest.Limits
	consumer *consumer
	format   *format
	// failure ends the reader, once the records from before it are handed on.
	failure error
}

// ReadsAhead implements [ingest.AheadReader].
func (*reader) ReadsAhead() {}

func (r *reader) Close() error {
	r.consumer.client.Close()
	r.format.close()
	return nil
}

func (r *reader) Next(ctx context.Context, finish <-chan struct{}) ([]ingest.Batch, error) {
	c := r.consumer
	if r.failure != nil {
		return nil, c.marked(r.failure)
	}
	if len(c.unfinished()) == 0 && !c.moved {
		return nil, io.EOF
	}
	g := r.format.newGathering()
	if err := r.gather(ctx, finish, g); err != nil {
		return nil, c.marked(err)
	}
	if !c.moved {
		return nil, nil
	}
	c.moved = false
	b, err := g.finish(ctx)
	if err != nil {
		return nil, c.marked(err)
	}
	b.Source = r.name
	b.Position = c.entries()
	b.Input = g.describe()
	b.Lag = ingest.Lag{Records: c.lag(), Oldest: g.oldest}
	return []ingest.Batch{b}, nil
}

// gather fetches until the batch is complete. It returns an error that spoils the batch, and
// keeps one that does not as the reader's failure.
func (r *reader) gather(ctx context.Context, finish <-chan struct{}, g *gathering) (spoiled error) {
	c := r.consumer
	take := func(records []*kgo.Record, room int64) (count int, bytes int64, _ error) {
		g.reserve(records, c.lag, room)
		count, bytes, spoiled = g.add(ctx, records, room)
		return count, bytes, spoiled
	}
	var bytes int64
	// due is set when the batch has something to commit, if the run follows.
	var due time.Time
	progressed := time.Now()
	for bytes < r.limits.Bytes && len(c.unfinished()) > 0 && r.failure == nil {
		wait := idleWait
		if c.follows && c.moved {
			if due.IsZero() {
				due = time.Now().Add(r.limits.Delay)
			}
			wait = min(wait, time.Until(due))
		}
		// A backlog is worked off in whole batches, which cost the least.
		if wait <= 0 && c.lag() < backlog || parallel.IsClosed(finish) {
			break
		}
		var taken int64
		taken, r.failure = c.fetch(ctx, r.limits.Bytes-bytes, max(wait, 0), take)
		bytes += taken
		if c.gotData {
			progressed = time.Now()
		} else if !c.follows && r.failure == nil && time.Since(progressed) > stallTime {
			r.failure = fmt.Errorf("partitions %v have sent nothing for %v, though they have %d more offsets", c.unfinished(), stallTime, c.lag())
		}
	}
	return spoiled
}

// A span is the first and last offsets that a batch has of a partition.
type span struct{ first, last int64 }

// describe says for the table's history what a batch holds.
func (g *gathering) describe() (input []string) {
	const mostPartitions = 100
	for i, partition := range slices.Sorted(maps.Keys(g.spans)) {
		if i == mostPartitions {
			return append(input, fmt.Sprintf("and %d more partitions", len(g.spans)-i))
		}
		s := g.spans[partition]
		input = append(input, fmt.Sprintf("%s/%d offsets %d-%d", g.Topic, partition, s.first, s.last))
	}
	return input
}
