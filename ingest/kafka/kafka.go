// Package kafka is the source by which package ingest feeds a table from a Kafka topic.
//
// A record's value is a JSON object, or Avro that a schema registry describes, and becomes
// one row; or it is a change event of Debezium's. Only committed records are read. The
// table holds an offset for each partition, so there is no consumer group, and nothing is
// written to Kafka.
package kafka

import (
	"context"
	"crypto/tls"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
)

// Options say which topic to read, and how. Only Brokers and Topic are required.
type Options struct {
	// Brokers are some of the cluster's, each as HOST or HOST:PORT. The default port is 9092.
	Brokers []string
	Topic   string
	// TLS, if set, encrypts the connections to the brokers.
	TLS *tls.Config
	// SASL is plain, scram-sha-256 or scram-sha-512, to log in with User and Password.
	SASL, User, Password string
	// Client has more options for franz-go's client, such as another SASL mechanism or a
	// dialer. Those for consuming have no effect.
	Client []kgo.Opt

	// A table that has no position in the topic starts at the oldest records. With StartAt it
	// starts at the first of that time or later, and with StartAtEnd at those that come after
	// the source is first opened. A partition that is added later is read from its start.
	StartAt    time.Time
	StartAtEnd bool
	// SkipLost goes on, with a warning, where offsets were deleted before they were read
	// or cut from the log afterwards. Without it that is [deltaerr.OffsetsLost].
	SkipLost bool

	// JSON says how to read values, as it does for files: their Schema, DateFormat and so on.
	JSON delta.FileOptions
	// Registry, if it has a URL, says that the values are Avro in Confluent's framing.
	Registry Registry
	// Columns adds some that tell of each record.
	Columns Columns
	// SkipTombstones passes over records that have no value. Otherwise, in a run that has
	// a key, each deletes the row that the record's own key names.
	SkipTombstones bool
}

// A Registry is a schema registry with Confluent's API.
type Registry struct {
	URL, User, Password string
	// TLS is for a URL with https, and may be nil.
	TLS *tls.Config
}

// Columns names those that tell of a row's record. One with no name is left out.
type Columns struct {
	// Key is a string, unless the table or the schema has it as binary.
	Key string
	// Partition is an int, Offset a bigint and Time a timestamp.
	Partition, Offset, Time string
}

// A Source is a topic. It may feed several tables at once.
type Source struct {
	options Options

	mu sync.Mutex
	// reached tells that a broker has answered once, so that the options are not at fault.
	reached bool
	// firstEnd is where StartAtEnd starts. Were it found again after a failure, the records
	// between would be missed.
	firstEnd *position
}

// New checks the options. It connects to nothing.
func New(opts Options) (*Source, error) {
	if len(opts.Brokers) == 0 || slices.Contains(opts.Brokers, "") {
		return nil, deltaerr.InvalidArgument.Errorf("the address of a Kafka broker is missing")
	}
	if slices.ContainsFunc(opts.Brokers, func(address string) bool { return strings.ContainsAny(address, "@/?") }) {
		return nil, deltaerr.InvalidArgument.Errorf("the address of a Kafka broker must be just HOST or HOST:PORT")
	}
	if !regexp.MustCompile(`^[\w.-]{1,249}$`).MatchString(opts.Topic) {
		return nil, deltaerr.InvalidArgument.Errorf("the name of a topic has from 1 to 249 letters, digits, dots, hyphens and underscores")
	}
	if opts.StartAtEnd && !opts.StartAt.IsZero() {
		return nil, deltaerr.InvalidArgument.Errorf("a topic cannot start both at a time and at its end")
	}
	if opts.SASL != "" {
		if _, err := opts.mechanism(); err != nil {
			return nil, err
		}
	}
	opts.Brokers = slices.Clone(opts.Brokers)
	return &Source{options: opts}, nil
}

// String names the topic, and holds no secret.
func (s *Source) String() string {
	return "kafka://" + strings.Join(s.options.Brokers, ",") + "/" + s.options.Topic
}

// Open implements [ingest.Source].
func (s *Source) Open(ctx context.Context, target ingest.Target) (_ ingest.Reader, err error) {
	r := &reader{name: "kafka:" + s.options.Topic, limits: target.Limits()}
	stored, err := target.Position(ctx, "", r.name)
	if err != nil {
		return nil, err
	}
	if s.options.StartAtEnd && !r.limits.Follow && stored.TableID() == "" {
		return nil, deltaerr.TableNotFound.Errorf("a run that starts at the topic's end and does not follow has no record to make a table from, and so none to keep its position in; create the table first")
	}
	from, err := loadPosition(ctx, stored)
	if err != nil {
		return nil, err
	}
	r.format, err = newFormat(ctx, &s.options, target)
	if err != nil {
		return nil, err
	}
	r.consumer, err = s.consume(ctx, from, target)
	if err != nil {
		r.format.close()
		return nil, err
	}
	return r, nil
}

func (s *Source) consume(ctx context.Context, from position, target ingest.Target) (*consumer, error) {
	client, err := s.options.connect()
	if err != nil {
		return nil, err
	}
	c := &consumer{
		Options:  &s.options,
		client:   client,
		scratch:  newScratch(),
		logger:   target.Logger(),
		follows:  target.Limits().Follow,
		position: from,
		ends:     map[int32]int64{},
	}
	if upsert := target.Options().Upsert; upsert != nil && upsert.Envelope == "" {
		c.queues = map[int32]*queue{}
	}
	if err := s.begin(ctx, c); err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

// begin takes the consumer's first look at the topic.
func (s *Source) begin(ctx context.Context, c *consumer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.reached {
		// A run would wait for ever for a wrong address to pass.
		if err := c.client.Ping(ctx); err != nil {
			return c.explainFirst(err)
		}
		s.reached = true
		if strings.EqualFold(c.SASL, "plain") && c.TLS == nil && len(c.Client) == 0 {
			c.logger.WarnContext(ctx, "SASL PLAIN without TLS sends the password unencrypted")
		}
	}
	startsAtEnd := c.StartAtEnd && len(c.cursors) == 0
	if startsAtEnd && s.firstEnd != nil {
		c.position = s.firstEnd.clone()
		c.moved = true
	}
	if err := c.look(ctx); err != nil {
		return c.marked(err)
	}
	if startsAtEnd {
		end := c.clone()
		s.firstEnd = &end
	}
	return nil
}

func (p position) clone() position {
	p.cursors = maps.Clone(p.cursors)
	return p
}
