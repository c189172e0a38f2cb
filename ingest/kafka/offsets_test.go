package kafka_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/kafka"
)

func (f *fixture) addPartition() {
	_, err := kadm.NewClient(f.producer).CreatePartitions(f.Context(), 1, topic)
	f.check(err)
	f.producer = f.client()
}

func TestEachRecordLoadsOnce(t *testing.T) {
	f := newFixture(t, 3)
	if result := f.ingest(); result.Commits != 0 || !result.CaughtUp {
		t.Errorf("an empty topic gave %+v", result)
	}
	f.send(ids(0, 1, 2)...)
	f.send(ids(2, 3, 3)...)
	f.ingest()
	f.send(ids(1, 4, 5)...)
	f.source.Brokers = f.source.Brokers[1:]
	f.ingest()
	if result := f.ingest(); result.Commits != 0 {
		t.Errorf("a run with nothing new gave %+v", result)
	}
	f.wantIDs("1 2 3 4 5")

	f.exec("RESTORE t TO VERSION AS OF 0")
	if result := f.ingest(); result.Inserted != 2 {
		t.Errorf("the run after a restore gave %+v", result)
	}
	f.wantIDs("1 2 3 4 5")
}

func TestOnlyCommittedRecordsLoad(t *testing.T) {
	f := newFixture(t, 1)
	f.begin("a", ids(0, 1, 2)...)(kgo.TryCommit)
	f.begin("b", ids(0, 90, 91)...)(kgo.TryAbort)
	f.ingest()
	f.wantIDs("1 2")

	end := f.begin("c", ids(0, 3, 3)...)
	f.send(ids(0, 4, 4)...)
	f.ingest()
	f.wantIDs("1 2")
	f.wantNote("a transaction is open at offset 6")
	end(kgo.TryCommit)
	f.ingest()
	f.wantIDs("1 2 3 4")

	// Retention takes nothing when it removes offsets that held no committed record.
	f.begin("d", ids(0, 92, 93)...)(kgo.TryAbort)
	f.ingest()
	f.check(f.cluster.DeleteRecords(topic, 0, 12))
	f.send(ids(0, 5, 5)...)
	f.ingest()
	f.wantIDs("1 2 3 4 5")
}

func TestCompactionLeavesGaps(t *testing.T) {
	f := newFixture(t, 1)
	f.check(f.cluster.CreateTopic("compacted", 1, map[string]string{"cleanup.policy": "compact"}))
	f.source.Topic = "compacted"
	f.source.Columns.Offset = "at"
	for i, key := range []string{"a", "b", "b", "b", "c"} {
		r := keyed(key, fmt.Sprintf(`{"id":%d}`, i))
		r.Topic = "compacted"
		f.send(r)
	}
	f.cluster.Compact()
	f.ingest()
	f.want("SELECT at FROM t ORDER BY id", "0 3 4")
}

func TestRandomTransactionsInSmallBatches(t *testing.T) {
	f := newFixture(t, 4)
	random := rand.New(rand.NewPCG(1, 2))
	f.run.BatchBytes = 3000
	var mostLag int64
	f.run.OnCommit = func(c ingest.Commit) { mostLag = max(mostLag, c.Lag.Records) }
	producer := f.client(kgo.TransactionalID("random"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var rows, sum, id int
	for range 40 {
		commits := random.IntN(3) > 0
		f.check(producer.BeginTransaction())
		var records []*kgo.Record
		for range 1 + random.IntN(20) {
			id++
			records = append(records, values(random.Int32N(4), fmt.Sprintf(`{"id":%d,"pad":"%0200d"}`, id, 0))...)
			if commits {
				rows++
				sum += id
			}
		}
		f.check(producer.ProduceSync(t.Context(), records...).FirstErr())
		f.check(producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commits)))
	}
	// Unlike Kafka, kfake lists no aborted transactions where it cuts an answer at the
	// request's limit. At a partition's it does.
	f.cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		for i := range fetch.Topics[0].Partitions {
			fetch.Topics[0].Partitions[i].PartitionMaxBytes = fetch.MaxBytes
		}
		fetch.MaxBytes = math.MaxInt32
		return nil, nil, false
	})
	if result := f.ingest(); result.Commits < 10 || mostLag < 300 {
		t.Errorf("got %+v and a lag of at most %d, want many small batches", result, mostLag)
	}
	f.want("SELECT count(*), count(DISTINCT id), sum(id) FROM t", fmt.Sprintf("%d,%d,%d", rows, rows, sum))
}

func TestCodecs(t *testing.T) {
	f := newFixture(t, 2)
	f.run.BatchBytes = 100_000
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for i, codec := range slices.Repeat(codecs, 2) {
		f.producer = f.client(kgo.ProducerBatchCompression(codec))
		f.send(ids(int32(i%2), 1000*i+1, 1000*i+1000)...)
	}
	f.ingest()
	f.want("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t", "10000,10000,1,10000")
}

// sendNoisy sends the ids from first to last, in batches of which a few fill a part of an answer.
func (f *fixture) sendNoisy(first, last int, options ...kgo.Opt) {
	f.producer = f.client(append(options, kgo.ProducerBatchMaxBytes(100_000))...)
	random := rand.New(rand.NewPCG(1, uint64(first)))
	var records []*kgo.Record
	for id := first; id <= last; id++ {
		records = append(records, values(0, fmt.Sprintf(`{"id":%d,"pad":"%x%x%0*d"}`, id, random.Uint64(), random.Uint64(), random.IntN(200), 0))...)
	}
	f.send(records...)
}

func TestAnswersOfManyParts(t *testing.T) {
	for _, batchBytes := range []int64{150_000, 2 << 20, 64 << 20} {
		t.Run(fmt.Sprint(batchBytes), func(t *testing.T) {
			f := newFixture(t, 1)
			f.run.BatchBytes = batchBytes
			f.sendNoisy(1, 10_000, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
			f.sendNoisy(10_001, 15_000, kgo.ProducerBatchCompression(kgo.NoCompression()))
			f.sendNoisy(15_001, 25_000, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
			f.ingest()
			f.want("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t", "25000,25000,1,25000")
		})
	}
}

func TestAnAbortedTransactionOfManyParts(t *testing.T) {
	f := newFixture(t, 1)
	f.producer = f.client(kgo.TransactionalID("long"), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(50_000))
	for i, how := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		f.check(f.producer.BeginTransaction())
		f.send(ids(0, 20_000*i+1, 20_000*i+20_000)...)
		f.check(f.producer.EndTransaction(t.Context(), how))
	}
	f.ingest()
	f.want("SELECT count(*), min(id), max(id) FROM t", "20000,20001,40000")
}

func TestTwoCopiesFollowThroughChangesOfTheCluster(t *testing.T) {
	f := newFixture(t, 2)
	defer f.follow()()
	defer f.follow()()
	f.send(ids(0, 1, 2)...)
	f.awaitIDs("1 2")
	f.cluster.ShufflePartitionLeaders()
	f.send(ids(1, 3, 3)...)
	f.awaitIDs("1 2 3")
	f.addPartition()
	f.send(ids(2, 4, 5)...)
	f.awaitIDs("1 2 3 4 5")
}

func TestFollowRidesOutARestart(t *testing.T) {
	options := []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(t.TempDir())}
	f := newFixture(t, 1, options...)
	defer f.follow()()
	f.send(ids(0, 1, 2)...)
	f.awaitIDs("1 2")
	address, err := net.ResolveTCPAddr("tcp", f.source.Brokers[0])
	f.check(err)
	f.cluster.Close()
	f.await("warning", func() bool { return strings.Contains(f.log.String(), "refused") })
	f.start(append(options, kfake.Ports(address.Port))...)
	f.send(ids(0, 3, 3)...)
	f.awaitIDs("1 2 3")
}

func TestWhereToStart(t *testing.T) {
	t.Run("time", func(t *testing.T) {
		f := newFixture(t, 2)
		noon := time.Now().Truncate(time.Hour)
		for i, r := range append(ids(1, 0, 0), ids(0, 1, 3)...) {
			r.Timestamp = noon.Add(time.Duration(i) * time.Second)
			f.send(r)
		}
		f.source.StartAt = noon.Add(2 * time.Second)
		f.ingest()
		f.wantIDs("2 3")
	})
	t.Run("end", func(t *testing.T) {
		f := newFixture(t, 1)
		f.send(ids(0, 1, 2)...)
		f.source.StartAtEnd = true
		f.refused(deltaerr.TableNotFound, "create the table first")
		f.exec("CREATE TABLE t (id bigint)")
		f.ingest()
		f.send(ids(0, 3, 3)...)
		f.addPartition()
		f.send(ids(1, 4, 4)...)
		f.ingest()
		f.wantIDs("3 4")
	})
	t.Run("end, and a failure before the first commit", func(t *testing.T) {
		f := newFixture(t, 1)
		f.send(ids(0, 1, 2)...)
		f.source.StartAtEnd = true
		fault := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1})
		defer f.follow()()
		f.await("fetch", func() bool { return fault.Hits() > 0 })
		f.send(ids(0, 3, 3)...)
		hits := fault.Hits()
		f.await("more fetches", func() bool { return fault.Hits() > hits+1 })
		fault.Remove()
		f.awaitIDs("3")
	})
}

func TestOffsetsLostToRetention(t *testing.T) {
	for name, partition := range map[string]int32{"read": 0, "empty": 1, "new": 2} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			f.send(ids(0, 0, 1)...)
			f.check(f.cluster.DeleteRecords(topic, 0, 1)) // Before the first run, that is no loss.
			f.ingest()
			f.addPartition()
			f.send(ids(partition, 2, 4)...)
			end := f.cluster.PartitionInfo(topic, partition).HighWatermark
			f.check(f.cluster.DeleteRecords(topic, partition, end-1))

			loss := fmt.Sprintf("partition %d: offsets %d to %d were deleted", partition, end-3, end-2)
			f.refused(deltaerr.OffsetsLost, loss, "SkipLost")
			f.wantIDs("1")
			f.source.SkipLost = true
			f.ingest()
			f.wantNote(loss)
			f.wantIDs("1 4")
		})
	}
}

func TestAnotherTopicOfTheSameName(t *testing.T) {
	f := newFixture(t, 1, kfake.ClusterID("first"))
	f.send(ids(0, 1, 1)...)
	f.ingest()
	f.check(f.cluster.DeleteTopic(topic))
	f.refused(deltaerr.ErrNotFound, "has no topic orders")
	f.check(f.cluster.CreateTopic(topic, 1, nil))
	f.producer = f.client()
	f.send(ids(0, 2, 3)...)
	f.source.SkipLost = true
	f.refused(deltaerr.OffsetsLost, "deleted and made again", "StartOver")
	f.run.StartOver = true
	f.ingest()
	f.run.StartOver = false
	f.wantIDs("1 2 3")

	f.start(kfake.ClusterID("second"), kfake.SeedTopics(1, topic))
	f.refused(deltaerr.OffsetsLost, "of the cluster first, but this is the cluster second")
}

func TestTruncatedLog(t *testing.T) {
	f := newFixture(t, 1, kfake.NumBrokers(2))
	f.source.Columns = kafka.Columns{Offset: "at"}
	f.send(ids(0, 0, 2)...)
	f.ingest()
	// A new leader that had only offset 0 has since written as many records again.
	f.check(f.cluster.MoveTopicPartition(topic, 0, 1-f.cluster.LeaderFor(topic, 0)))
	f.send(ids(0, 3, 3)...)
	f.cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}}}
		return response, nil, true
	})
	f.refused(deltaerr.OffsetsLost, "offsets 1 to 2, which the table has read, were cut from the log")
	f.source.SkipLost = true
	f.ingest()
	f.want("SELECT at FROM t ORDER BY at", "0 1 1 2 2 3")
}
