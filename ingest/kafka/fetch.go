package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deltastore/deltastore/internal/parallel"
)

const (
	// fetchBytes bounds what all the brokers send at once, and what one part of an answer is
	// decompressed to. A broker sends at least one batch of records, whatever its size.
	fetchBytes = 16 << 20
	// likelyCompression keeps a partition from sending much that is not decompressed.
	likelyCompression = 4
	// idleWait is how long a broker holds a fetch for which it has nothing. The others'
	// records wait for that.
	idleWait = 200 * time.Millisecond
	// lookInterval is how soon a new partition is noticed.
	lookInterval = time.Second
	// recordOverhead is counted for each record: its place, and the columns that tell of it.
	recordOverhead = 64
	// readCommitted is the protocol's number for that isolation level.
	readCommitted = 1
)

// A taker accepts the first records of some, and tells how many bytes they count for. It may go
// beyond the room that is left in its batch. If it accepts none, it claims all that room.
type taker func(records []*kgo.Record, room int64) (count int, bytes int64, err error)

// fetch asks each leader once for records, and hands on about so many bytes of them, some
// of one partition at a time. They last until take returns, and the cursor moves if it succeeds.
func (c *consumer) fetch(ctx context.Context, bytes int64, wait time.Duration, take taker) (taken int64, err error) {
	if time.Since(c.lookedAt) >= lookInterval {
		if err := c.look(ctx); err != nil {
			return 0, err
		}
	}
	if c.gotData {
		wait = 0 // An idle broker must not hold up a busy one.
	}
	c.gotData = false
	if c.queues != nil {
		return c.fetchInOrder(ctx, bytes, wait, take)
	}
	answers, err := c.ask(ctx, c.unfinished(), min(bytes, fetchBytes), wait)
	if err != nil {
		return 0, err
	}
	for i := range answers {
		if taken >= bytes {
			break
		}
		n, err := c.receive(&answers[i], bytes-taken, take)
		taken += n
		if err != nil {
			return taken, err
		}
	}
	return taken, nil
}

// ask sends a fetch to the leaders of some partitions.
func (c *consumer) ask(ctx context.Context, partitions []int32, bytes int64, wait time.Duration) ([]kmsg.FetchResponseTopicPartition, error) {
	// A broker fills its answer from the first partition on, so they take turns at being that.
	c.fetches++
	byNode := map[int32][]int32{}
	for _, partition := range partitions {
		node := c.leaders[partition].node
		byNode[node] = append(byNode[node], partition)
	}
	nodes := slices.Sorted(maps.Keys(byNode))
	answers, err := parallel.Map(ctx, max(len(nodes), 1), len(nodes), func(ctx context.Context, i int) ([]kmsg.FetchResponseTopicPartition, error) {
		partitions := rotated(byNode[nodes[i]], c.fetches/len(nodes))
		request := c.newRequest(partitions, bytes/int64(len(nodes)), wait)
		response, err := request.RequestWith(ctx, c.client.Broker(int(nodes[i])))
		if err != nil {
			return nil, err
		}
		if len(response.Topics) == 0 {
			return nil, kerr.ErrorForCode(response.ErrorCode)
		}
		return response.Topics[0].Partitions, kerr.ErrorForCode(response.ErrorCode)
	})
	return slices.Concat(rotated(answers, c.fetches)...), err
}

func rotated[T any](list []T, by int) []T {
	first := by % max(len(list), 1)
	return slices.Concat(list[first:], list[:first])
}

func (c *consumer) newRequest(partitions []int32, bytes int64, wait time.Duration) *kmsg.FetchRequest {
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic = c.Topic
	topic.TopicID = c.id
	for _, partition := range partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition = partition
		p.FetchOffset = c.cursors[partition].next
		p.PartitionMaxBytes = int32(c.partitionBytes() / likelyCompression)
		// A later leader refuses the fetch, and so is checked before it is read.
		p.CurrentLeaderEpoch = c.leaders[partition].epoch
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{topic}
	request.IsolationLevel = readCommitted
	request.MinBytes = 1
	request.MaxBytes = int32(max(bytes, 1))
	request.MaxWaitMillis = int32(wait.Milliseconds())
	return request
}

// receive hands on the committed records of one partition's answer. It unpacks a part at a
// time, so that they are still in the processor's cache when they are taken.
func (c *consumer) receive(answer *kmsg.FetchResponseTopicPartition, bytes int64, take taker) (taken int64, _ error) {
	for part := range partsOf(*answer) {
		q := queue{scratch: c.scratch}
		if err := c.fill(&q, part, min(bytes-taken, fetchBytes)); err != nil {
			return taken, err
		}
		if len(q.records) > 0 {
			n, err := c.handOn(&q, len(q.records), bytes-taken, take)
			taken += n
			if err != nil {
				return taken, err
			}
		}
		// To go on from a part of which something is left would skip that.
		isLeft := len(q.records) > 0 || q.scratch.failed
		if isLeft || taken >= bytes || c.isFinished(answer.Partition) {
			break
		}
	}
	return taken, nil
}

// A queue is the committed records of a partition that are fetched and not yet handed on.
type queue struct {
	scratch *scratch
	records []*kgo.Record
	// end is past the records, and past any offsets after them that hold none.
	end cursor
	// fetch is the number of the one that brought them.
	fetch int
}

// fill unpacks about so many bytes of an answer into an empty queue. Where its offsets hold no
// record, it moves the cursor past them.
func (c *consumer) fill(q *queue, answer *kmsg.FetchResponseTopicPartition, bytes int64) error {
	partition := answer.Partition
	from := c.cursors[partition].next
	options := kgo.ProcessFetchPartitionOpts{Topic: c.Topic, Partition: partition, Offset: from, IsolationLevel: kgo.ReadCommitted(), Pools: []kgo.Pool{q.scratch}}
	q.scratch.reset(bytes)
	fetched, next := kgo.ProcessFetchPartition(options, answer, q.scratch, nil)
	if fetched.Err != nil && !errors.Is(fetched.Err, errEnough) {
		return fmt.Errorf("partition %d, offset %d: %w", partition, from, fetched.Err)
	}
	if c.follows {
		c.ends[partition] = fetched.LastStableOffset
	} else {
		next = min(next, c.ends[partition])
	}
	if next == from {
		return nil
	}
	c.gotData = true
	count, _ := slices.BinarySearchFunc(fetched.Records, next, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	q.records = fetched.Records[:count]
	q.end = cursor{next: next, epoch: epochBefore(answer.RecordBatches, next)}
	q.fetch = c.fetches
	if count == 0 {
		c.move(partition, q.end)
	}
	return nil
}

// handOn offers the first n records of a queue, and moves the cursor past those that are taken.
func (c *consumer) handOn(q *queue, n int, room int64, take taker) (taken int64, err error) {
	count, taken, err := take(q.records[:n], room)
	if err != nil {
		return 0, err
	}
	if count == 0 {
		return taken, nil
	}
	last := q.records[count-1]
	q.records = q.records[count:]
	to := q.end
	if len(q.records) > 0 {
		to = cursor{next: last.Offset + 1, epoch: last.LeaderEpoch}
	}
	c.gotData = true
	c.move(last.Partition, to)
	return taken, nil
}
