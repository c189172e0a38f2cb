package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A key moves to another partition when the topic gets more, and a producer may spread keys as
// it likes. Were the partitions read each at its own pace, a key's older record could come
// last, and stay in the table. So a keyed run merges them by their records' times. Each keeps
// its own order, whatever its times are.

const (
	// queuedBytes is shared among the queues, but each may have minQueueBytes.
	queuedBytes   = 32 << 20
	minQueueBytes = 512 << 10
)

// partitionBytes is about the most that one partition's answer is decompressed to.
func (c *consumer) partitionBytes() int64 {
	if c.queues == nil {
		return fetchBytes
	}
	return min(max(queuedBytes/int64(len(c.leaders)), minQueueBytes), fetchBytes)
}

// fetchInOrder fills the empty queues, and hands on what no unfetched record can precede.
func (c *consumer) fetchInOrder(ctx context.Context, bytes int64, wait time.Duration, take taker) (taken int64, err error) {
	var empty []int32
	for _, partition := range c.unfinished() {
		if c.queues[partition] == nil {
			c.queues[partition] = &queue{scratch: newScratch()}
		}
		if len(c.queues[partition].records) == 0 {
			empty = append(empty, partition)
		}
	}
	answers, err := c.ask(ctx, empty, fetchBytes, wait)
	if err != nil {
		return 0, err
	}
	for i := range answers {
		if err := c.fill(c.queues[answers[i].Partition], &answers[i], c.partitionBytes()); err != nil {
			return 0, err
		}
	}
	var filled []*queue
	for _, partition := range c.unfinished() {
		if q := c.queues[partition]; len(q.records) > 0 {
			filled = append(filled, q)
		} else if c.isBehind(partition) {
			return 0, nil
		}
	}
	return c.merge(filled, bytes, take)
}

func (c *consumer) isBehind(partition int32) bool {
	return c.cursors[partition].next < c.ends[partition]
}

// merge hands on about so many bytes, but stops when a queue is empty whose partition may have more.
func (c *consumer) merge(filled []*queue, bytes int64, take taker) (taken int64, _ error) {
	byFirst := func(a, b *queue) int { return byTime(a.records[0], b.records[0]) }
	slices.SortFunc(filled, byFirst)
	for len(filled) > 0 && taken < bytes {
		q := filled[0]
		partition := q.records[0].Partition
		filled = slices.Delete(filled, 0, 1)
		n := 1
		for n < len(q.records) && (len(filled) == 0 || byTime(q.records[n], filled[0].records[0]) < 0) {
			n++
		}
		size, err := c.handOn(q, n, bytes-taken, take)
		taken += size
		switch {
		case err != nil:
			return taken, err
		case len(q.records) > 0:
			i, _ := slices.BinarySearchFunc(filled, q, byFirst)
			filled = slices.Insert(filled, i, q)
		case c.isBehind(partition), c.follows && q.fetch != c.fetches:
			return taken, nil
		}
	}
	return taken, nil
}

func byTime(a, b *kgo.Record) int {
	return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.Partition, b.Partition))
}
