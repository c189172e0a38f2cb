package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
)

const (
	perSecond    = 200
	pollInterval = 20 * time.Millisecond
)

// follow returns the 99th percentile of the time from the start of a transaction until
// another handle reads its new row. Each also updates an old row.
func (b *bench) follow(ctx context.Context) (time.Duration, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	stop := make(chan struct{})
	group.Go(func() error {
		_, err := ingest.Run(groupCtx, b.table, b.source, ingest.Options{Follow: true, Stop: stop})
		return err
	})
	written := make([]time.Time, *seconds*perSecond)
	group.Go(func() error {
		random := rand.New(rand.NewPCG(1, 0))
		start := time.Now()
		for i := range written {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / perSecond)))
			written[i] = time.Now()
			_, err := b.conn.Exec(groupCtx, `with updated as (update orders set revision = revision + 1 where id = $3)`+newRows,
				b.nextID+i, b.nextID+i, b.deleted+random.IntN(b.nextID-b.deleted))
			if err != nil {
				return err
			}
		}
		return nil
	})
	var read []time.Time
	group.Go(func() (err error) {
		defer close(stop)
		read, err = b.watch(groupCtx, len(written))
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	latencies := make([]time.Duration, len(written))
	for i := range written {
		latencies[i] = read[i].Sub(written[i]).Round(time.Millisecond)
	}
	slices.Sort(latencies)
	p99 := latencies[len(latencies)*99/100]
	fmt.Printf("following: half are readable within %v, and 99%% within %v; the target is %v\n", latencies[len(latencies)/2], p99, mostLatency)
	return p99, b.checkEqual(ctx)
}

// watch returns when each of so many new rows was first read.
func (b *bench) watch(ctx context.Context, count int) (read []time.Time, err error) {
	table, err := delta.OpenTable(ctx, b.table.Location())
	if err != nil {
		return nil, err
	}
	for seen := int64(-1); len(read) < count; time.Sleep(pollInterval) {
		version, err := table.Version(ctx)
		if err != nil {
			return nil, err
		}
		if version == seen {
			continue
		}
		seen = version
		found, err := table.Read().Where("id >= ?", b.nextID).Count(ctx)
		if err != nil {
			return nil, err
		}
		read = append(read, slices.Repeat([]time.Time{time.Now()}, int(found)-len(read))...)
	}
	return read, nil
}
