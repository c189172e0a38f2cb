package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/deltastore/deltastore/deltaerr"
)

// bounds are the offsets that the partitions hold.
type bounds struct {
	// A partition has those from start up to end. From stable on they wait for an open transaction.
	start, stable, end map[int32]int64
}

// checkOffsets gives each partition a cursor, and sees that none has lost what comes next
// or what it has read.
func (c *consumer) checkOffsets(ctx context.Context) error {
	b, err := c.findBounds(ctx)
	if err != nil {
		return err
	}
	if len(c.cursors) == 0 {
		if err := c.start(ctx, b); err != nil {
			return err
		}
	}
	epochEnds, err := c.findEpochEnds(ctx)
	if err != nil {
		return err
	}
	for _, partition := range c.partitions() {
		if _, isKnown := c.cursors[partition]; !isKnown {
			// All that a new partition ever held is newer than the position.
			c.move(partition, cursor{epoch: noEpoch})
		}
		end := b.end[partition]
		if epochEnd, ok := epochEnds[partition]; ok {
			end = min(end, epochEnd)
		}
		if err := c.checkWithin(ctx, partition, b.start[partition], end); err != nil {
			return err
		}
		c.setEnd(ctx, partition, b)
	}
	return nil
}

func (c *consumer) findBounds(ctx context.Context) (b bounds, err error) {
	admin := kadm.NewClient(c.client)
	b.start, err = c.byPartition(admin.ListStartOffsets(ctx, c.Topic))
	if err != nil {
		return bounds{}, err
	}
	b.stable, err = c.byPartition(admin.ListCommittedOffsets(ctx, c.Topic))
	if err != nil {
		return bounds{}, err
	}
	b.end, err = c.byPartition(admin.ListEndOffsets(ctx, c.Topic))
	return b, err
}

// byPartition takes the results of a call that lists offsets. It fails unless each partition has one.
func (c *consumer) byPartition(listed kadm.ListedOffsets, err error) (map[int32]int64, error) {
	if err != nil {
		return nil, firstCause(err)
	}
	offsets := map[int32]int64{}
	for partition := range c.leaders {
		found, ok := listed.Lookup(c.Topic, partition)
		if !ok {
			found.Err = kerr.LeaderNotAvailable
		}
		if found.Err != nil {
			return nil, fmt.Errorf("partition %d: %w", partition, found.Err)
		}
		offsets[partition] = found.Offset
	}
	return offsets, nil
}

// start sets the cursors of a first run.
func (c *consumer) start(ctx context.Context, b bounds) (err error) {
	offsets := b.start
	switch {
	case c.StartAtEnd:
		offsets = b.stable
	case !c.StartAt.IsZero():
		offsets, err = c.byPartition(kadm.NewClient(c.client).ListOffsetsAfterMilli(ctx, max(c.StartAt.UnixMilli(), 0), c.Topic))
	}
	for partition, offset := range offsets {
		c.move(partition, cursor{next: min(offset, b.end[partition]), epoch: noEpoch})
	}
	return err
}

// findEpochEnds returns where the term of the leader that wrote a cursor's last record ends
// in today's log. A cursor beyond that has read records that a later leader replaced.
func (c *consumer) findEpochEnds(ctx context.Context) (map[int32]int64, error) {
	var request kadm.OffsetForLeaderEpochRequest
	for partition, l := range c.leaders {
		if at, ok := c.cursors[partition]; ok && at.epoch != noEpoch && at.epoch != l.epoch {
			request.Add(c.Topic, partition, at.epoch)
		}
	}
	if len(request) == 0 {
		return nil, nil
	}
	answers, err := kadm.NewClient(c.client).OffsetForLeaderEpoch(ctx, request)
	if err != nil {
		return nil, firstCause(err)
	}
	ends := map[int32]int64{}
	for partition, answer := range answers[c.Topic] {
		if answer.Err != nil {
			return nil, fmt.Errorf("partition %d: %w", partition, answer.Err)
		}
		if answer.EndOffset >= 0 {
			ends[partition] = answer.EndOffset
		}
	}
	return ends, nil
}

// checkWithin fails if a partition's cursor is outside the offsets that it may be at.
func (c *consumer) checkWithin(ctx context.Context, partition int32, start, end int64) error {
	next := c.cursors[partition].next
	var loss string
	var resume int64
	switch {
	case next < start:
		loss = fmt.Sprintf("offsets %d to %d were deleted, as by retention, before the table got them", next, start-1)
		resume = start
	case next > end:
		loss = fmt.Sprintf("offsets %d to %d, which the table has read, were cut from the log, as by an unclean election of a leader", end, next-1)
		resume = max(end, start)
	default:
		return nil
	}
	loss = fmt.Sprintf("topic %s, partition %d: %s", c.Topic, partition, loss)
	if !c.SkipLost {
		advice := deltaerr.Advice{deltaerr.SkipLost.Use(fmt.Sprint("to accept that, and go on from offset ", resume))}
		return deltaerr.OffsetsLost.Advise(advice, "%s", loss)
	}
	c.logger.WarnContext(ctx, fmt.Sprintf("%s; going on from offset %d", loss, resume))
	c.move(partition, cursor{next: resume, epoch: noEpoch})
	return nil
}

func (c *consumer) setEnd(ctx context.Context, partition int32, b bounds) {
	stable := b.stable[partition]
	if known, ok := c.ends[partition]; ok && !c.follows {
		c.ends[partition] = min(known, b.end[partition])
		return
	}
	c.ends[partition] = stable
	if stable < b.end[partition] && !c.follows {
		c.logger.InfoContext(ctx, fmt.Sprintf("topic %s, partition %d: a transaction is open at offset %d, so the records from there on are left for a later run", c.Topic, partition, stable))
	}
}

// firstCause returns one broker's error, of a request that went to several.
func firstCause(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}
