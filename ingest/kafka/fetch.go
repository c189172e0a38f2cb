package kafka

import (
	"context"
	"encoding/binary"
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
	// fetchBytes bounds what all the brokers send at once, and partitionBytes one partition's
	// share. A broker sends at least one batch of records, whatever its size.
	fetchBytes     = 16 << 20
	partitionBytes = 4 << 20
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

// A taker accepts the first records of some, at least one, and tells how many bytes they count
// for. It may go beyond the room that is left in its batch.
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
	answers, err := c.ask(ctx, min(bytes, fetchBytes), wait)
	if err != nil {
		return 0, err
	}
	c.gotData = false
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

// ask sends a fetch to each leader of an unfinished partition.
func (c *consumer) ask(ctx context.Context, bytes int64, wait time.Duration) ([]kmsg.FetchResponseTopicPartition, error) {
	// A broker fills its answer from the first partition on, so they take turns at being that.
	c.fetches++
	byNode := map[int32][]int32{}
	for _, partition := range c.unfinished() {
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
		p.PartitionMaxBytes = partitionBytes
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

// receive hands on the committed records of one partition's answer, and moves its cursor.
func (c *consumer) receive(answer *kmsg.FetchResponseTopicPartition, bytes int64, take taker) (taken int64, err error) {
	partition := answer.Partition
	from := c.cursors[partition].next
	options := kgo.ProcessFetchPartitionOpts{Topic: c.Topic, Partition: partition, Offset: from, IsolationLevel: kgo.ReadCommitted(), Pools: []kgo.Pool{c.scratch}}
	c.scratch.reset(min(bytes, fetchBytes))
	fetched, next := kgo.ProcessFetchPartition(options, answer, c.scratch, nil)
	if fetched.Err != nil && !errors.Is(fetched.Err, errEnough) {
		return 0, fmt.Errorf("partition %d, offset %d: %w", partition, from, fetched.Err)
	}
	if c.follows {
		c.ends[partition] = fetched.LastStableOffset
	}
	if next == from {
		return 0, nil
	}
	count, taken, err := take(fetched.Records, bytes)
	if err != nil {
		return 0, err
	}
	if count < len(fetched.Records) {
		next = fetched.Records[count].Offset
	}
	c.gotData = true
	c.move(partition, cursor{next: next, epoch: epochBefore(answer.RecordBatches, next)})
	return taken, nil
}

// epochBefore returns the leader epoch of the last batch of records that starts before an
// offset. The records themselves do not tell, since aborted ones are left out.
// See https://kafka.apache.org/documentation/#recordbatch.
func epochBefore(batches []byte, offset int64) int32 {
	const lengthAt, epochAt, magicAt = 8, 12, 16
	epoch := int32(noEpoch)
	for len(batches) > magicAt && int64(binary.BigEndian.Uint64(batches)) < offset {
		if batches[magicAt] >= 2 {
			epoch = int32(binary.BigEndian.Uint32(batches[epochAt:]))
		}
		size := epochAt + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
		batches = batches[min(size, int64(len(batches))):]
	}
	return epoch
}
