package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/deltaerr"
)

// A consumer reads all the partitions of a topic from a position.
//
// It sends its own fetches, where franz-go's consumer would hand over records alone. A
// partition may end in offsets that hold none: aborted, compacted away, or a transaction's
// marker. Only a fetch shows that those are passed, and without that a run could neither tell
// that it has caught up, nor that retention took nothing when it removed them.
type consumer struct {
	*Options
	client  *kgo.Client
	scratch *scratch
	logger  *slog.Logger
	// follows says that the partitions have no end.
	follows bool

	position
	// moved tells that the position differs from the one that was last handed on.
	moved bool

	// id and leaders are from the metadata of lookedAt.
	id       kadm.TopicID
	leaders  map[int32]leader
	lookedAt time.Time
	// ends has, for each partition, the offset below which all transactions are decided.
	// Unless the consumer follows, each stays as it was first found.
	ends map[int32]int64
	// queues is nil unless the records are handed on in the order of their times.
	queues map[int32]*queue
	// fetches counts those sent, and gotData tells that the last brought something.
	fetches int
	gotData bool
}

// A leader is the broker that serves a partition, and its term.
type leader struct{ node, epoch int32 }

// look reads the topic's metadata. If a partition is new or has another leader,
// it checks that the position is still one in the topic.
func (c *consumer) look(ctx context.Context) error {
	metadata, err := kadm.NewClient(c.client).Metadata(ctx, c.Topic)
	if err != nil {
		return firstCause(err)
	}
	topic := metadata.Topics[c.Topic]
	if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
		return deltaerr.PathNotFound.Errorf("%s has no topic %s", c.server(), c.Topic)
	}
	if topic.Err != nil {
		return topic.Err
	}
	if err := c.checkIdentity(metadata.Cluster, topic.ID); err != nil {
		return err
	}
	leaders := map[int32]leader{}
	for partition, detail := range topic.Partitions {
		if detail.Leader < 0 {
			return fmt.Errorf("partition %d: %w", partition, cmp.Or[error](detail.Err, kerr.LeaderNotAvailable))
		}
		leaders[partition] = leader{node: detail.Leader, epoch: detail.LeaderEpoch}
	}
	if len(leaders) == 0 {
		return kerr.LeaderNotAvailable
	}
	if !maps.Equal(leaders, c.leaders) {
		c.leaders = leaders
		clear(c.queues) // They may be cut from the log.
		if err := c.checkOffsets(ctx); err != nil {
			return err
		}
	}
	c.lookedAt = time.Now()
	return nil
}

// checkIdentity refuses another topic of the same name, in which the offsets mean nothing.
func (c *consumer) checkIdentity(clusterID string, id kadm.TopicID) error {
	var topicID string
	if id != (kadm.TopicID{}) {
		topicID = id.String()
	}
	differ := func(stored, found string) bool { return stored != "" && found != "" && stored != found }
	startOver := deltaerr.StartOver.Use("to read this one from its start, keeping the table's rows")
	if differ(c.clusterID, clusterID) {
		advice := deltaerr.Advice{deltaerr.Do("check the brokers' addresses"), startOver}
		return deltaerr.OffsetsLost.Advise(advice, "the table was fed from the topic %s of the cluster %s, but this is the cluster %s", c.Topic, c.clusterID, clusterID)
	}
	if differ(c.topicID, topicID) {
		return deltaerr.OffsetsLost.Advise(deltaerr.Advice{startOver}, "the topic %s was deleted and made again since the table was fed from it: its id was %s, and is %s", c.Topic, c.topicID, topicID)
	}
	c.clusterID = cmp.Or(clusterID, c.clusterID)
	c.topicID = cmp.Or(topicID, c.topicID)
	c.id = id
	return nil
}

func (c *consumer) partitions() []int32 { return slices.Sorted(maps.Keys(c.leaders)) }

// unfinished returns the partitions that have more to read, or may get more.
func (c *consumer) unfinished() []int32 { return slices.DeleteFunc(c.partitions(), c.isFinished) }

func (c *consumer) isFinished(partition int32) bool { return !c.follows && !c.isBehind(partition) }

// lag counts the offsets that are decided and not yet read.
func (c *consumer) lag() (offsets int64) {
	for partition, end := range c.ends {
		offsets += max(end-c.cursors[partition].next, 0)
	}
	return offsets
}

func (c *consumer) move(partition int32, to cursor) {
	c.cursors[partition] = to
	c.moved = true
}
