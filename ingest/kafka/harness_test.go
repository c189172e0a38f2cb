package kafka_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/kafka"
)

const topic = "orders"

// A fixture is a cluster with one topic, and a warehouse with the table t.
type fixture struct {
	*testing.T
	cluster   *kfake.Cluster
	producer  *kgo.Client
	warehouse *delta.Warehouse
	session   *delta.Session
	table     *delta.Table
	log       lockedBuffer
	source    kafka.Options
	run       ingest.Options
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func newFixture(t *testing.T, partitions int32, options ...kfake.Opt) *fixture {
	t.Parallel()
	f := &fixture{T: t}
	f.start(append(options, kfake.SeedTopics(partitions, topic))...)
	var err error
	f.warehouse, err = delta.OpenWarehouse(t.Context(), t.TempDir(), delta.WithLogger(slog.New(slog.NewTextHandler(&f.log, nil))))
	f.check(err)
	f.table, err = f.warehouse.Destination(t.Context(), "t")
	f.check(err)
	f.session = f.warehouse.Session()
	f.source.Topic = topic
	f.run.BatchDelay = 10 * time.Millisecond
	return f
}

func (f *fixture) start(options ...kfake.Opt) {
	var err error
	f.cluster, err = kfake.NewCluster(options...)
	f.check(err)
	f.Cleanup(f.cluster.Close)
	f.source.Brokers = f.cluster.ListenAddrs()
	f.producer = f.client()
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10*time.Millisecond))...)
	f.check(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func values(partition int32, texts ...string) (records []*kgo.Record) {
	for _, text := range texts {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(text)})
	}
	return records
}

// ids returns records with the ids from first to last.
func ids(partition int32, first, last int) (records []*kgo.Record) {
	for id := first; id <= last; id++ {
		records = append(records, values(partition, fmt.Sprintf(`{"id":%d}`, id))...)
	}
	return records
}

// keyed returns a record, or with no value a tombstone.
func keyed(key, value string) *kgo.Record {
	r := &kgo.Record{Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

func (f *fixture) send(records ...*kgo.Record) {
	f.Helper()
	f.check(f.producer.ProduceSync(f.Context(), records...).FirstErr())
}

// begin sends records in a transaction, and returns what ends it.
func (f *fixture) begin(name string, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	client := f.client(kgo.TransactionalID(name))
	f.check(client.BeginTransaction())
	f.check(client.ProduceSync(f.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { f.check(client.EndTransaction(f.Context(), how)) }
}

func (f *fixture) try() (ingest.Result, error) {
	source, err := kafka.New(f.source)
	if err != nil {
		return ingest.Result{}, err
	}
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	return ingest.Run(ctx, f.table, source, f.run)
}

func (f *fixture) ingest() ingest.Result {
	f.Helper()
	result, err := f.try()
	f.check(err)
	return result
}

// refused checks that a run fails with an error of a class, if that is given, and some words.
func (f *fixture) refused(class error, words ...string) (message string) {
	f.Helper()
	_, err := f.try()
	if err == nil || class != nil && !errors.Is(err, class) {
		f.Fatalf("got the error %v, want %v", err, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			f.Errorf("the error lacks %q: %v", word, err)
		}
	}
	return err.Error()
}

// follow starts a run, and returns what stops it.
func (f *fixture) follow() (stop func()) {
	source, err := kafka.New(f.source)
	f.check(err)
	stopping, ended := make(chan struct{}), make(chan error, 1)
	options := f.run
	options.Follow = true
	options.Stop = stopping
	go func() {
		_, err := ingest.Run(f.Context(), f.table, source, options)
		ended <- err
	}()
	return func() {
		close(stopping)
		f.check(<-ended)
	}
}

// query returns the rows of a statement as CSV, with spaces between them and no header.
func (f *fixture) query(statement string) (string, error) {
	rows, err := f.session.SQL(f.Context(), statement)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = rows.Export(f.Context(), &text, delta.ExportOptions{})
	_, body, _ := strings.Cut(strings.TrimSpace(text.String()), "\n")
	return strings.ReplaceAll(body, "\n", " "), err
}

func (f *fixture) exec(statement string) {
	f.Helper()
	_, err := f.session.SQL(f.Context(), statement)
	f.check(err)
}

func (f *fixture) want(statement, want string) {
	f.Helper()
	got, err := f.query(statement)
	f.check(err)
	if got != want {
		f.Errorf("%s\n got %s\nwant %s", statement, got, want)
	}
}

func (f *fixture) wantIDs(want string) {
	f.Helper()
	f.want("SELECT id FROM t ORDER BY id", want)
}

func (f *fixture) await(what string, happened func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("still no %s; the log has:\n%s", what, f.log.String())
		}
	}
}

func (f *fixture) awaitIDs(want string) {
	f.Helper()
	f.await("ids "+want, func() bool {
		got, _ := f.query("SELECT id FROM t ORDER BY id")
		return got == want
	})
}

func (f *fixture) wantNote(words string) {
	f.Helper()
	if !strings.Contains(f.log.String(), words) {
		f.Errorf("the log lacks %q:\n%s", words, f.log.String())
	}
}
