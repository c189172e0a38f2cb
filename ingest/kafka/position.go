package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
)

// The keys of a stored position. Brokers' addresses are no part of it: they change.
const (
	clusterKey      = "cluster"
	topicKey        = "topic"
	partitionPrefix = "partition/"
)

// noEpoch stands for a leader epoch that is not known.
const noEpoch = -1

// A position is how far a table has come in a topic.
type position struct {
	// clusterID and topicID tell the topic from another of its name. Old brokers give none.
	clusterID, topicID string
	// cursors has every partition that has been seen, read or not. It is empty before the first run.
	cursors map[int32]cursor
}

// A cursor is a place in a partition.
type cursor struct {
	// next is the first offset that has not been read.
	next int64
	// epoch is that of the leader which wrote the offset before.
	epoch int32
}

func loadPosition(ctx context.Context, stored ingest.Position) (position, error) {
	p := position{cursors: map[int32]cursor{}}
	for entry, err := range stored.All(ctx) {
		if err != nil {
			return position{}, err
		}
		if err := p.set(entry); err != nil {
			return position{}, deltaerr.SideStateLost.Errorf("the table's position has the entry %.40q = %.40q, which cannot be read: %w", entry.Key, entry.Value, err)
		}
	}
	return p, nil
}

func (p *position) set(entry ingest.Entry) error {
	switch entry.Key {
	case clusterKey:
		p.clusterID = entry.Value
		return nil
	case topicKey:
		p.topicID = entry.Value
		return nil
	}
	partition, err := strconv.ParseInt(strings.TrimPrefix(entry.Key, partitionPrefix), 10, 32)
	if err != nil {
		return err
	}
	var c cursor
	_, err = fmt.Sscan(entry.Value, &c.next, &c.epoch)
	p.cursors[int32(partition)] = c
	return err
}

// entries returns the whole position, so that a batch does not depend on an earlier one
// which had no rows, and so no table to commit to.
func (p *position) entries() []ingest.Entry {
	entries := []ingest.Entry{{Key: clusterKey, Value: p.clusterID}, {Key: topicKey, Value: p.topicID}}
	for partition, c := range p.cursors {
		entries = append(entries, ingest.Entry{Key: fmt.Sprint(partitionPrefix, partition), Value: fmt.Sprint(c.next, c.epoch)})
	}
	return entries
}
