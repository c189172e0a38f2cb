package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
)

func TestKeyInSeveralPartitionsKeepsItsLatestRecord(t *testing.T) {
	for name, test := range map[string]struct {
		partitions, padding int
		batchBytes          int64
		follows             bool
	}{
		"one batch":     {partitions: 3},
		"small batches": {partitions: 3, batchBytes: 2000},
		// Each of so many partitions has a short queue, which these records overflow.
		"many fetches":            {partitions: 64, padding: 50_000},
		"many fetches, following": {partitions: 64, padding: 50_000, follows: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, int32(test.partitions))
			f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
			f.run.BatchBytes = test.batchBytes
			random := rand.New(rand.NewPCG(5, 6))
			latest := make([]int, 40)
			for n := 1; n <= 150; n++ {
				id := random.IntN(len(latest))
				r := keyed(fmt.Sprint(id), fmt.Sprintf(`{"id":%d,"n":%d,"padding":"%s"}`, id, n, strings.Repeat("x", test.padding)))
				latest[id] = n
				if random.IntN(5) == 0 {
					r.Value = nil
					latest[id] = 0
				}
				r.Partition = int32(min(random.IntN(5), 2))
				r.Timestamp = time.Unix(int64(n), 0)
				f.send(r)
			}
			var want []string
			for _, n := range latest {
				if n > 0 {
					want = append(want, fmt.Sprint(n))
				}
			}
			const query = "SELECT n FROM t ORDER BY id"
			if test.follows {
				stop := f.follow()
				f.await("latest rows", func() bool {
					got, _ := f.query(query)
					return got == strings.Join(want, " ")
				})
				stop()
			}
			f.ingest()
			f.want(query, strings.Join(want, " "))
		})
	}
}

func TestPartitionKeepsItsOrderWhateverItsTimes(t *testing.T) {
	f := newFixture(t, 2)
	f.run.Upsert = &delta.UpsertOptions{On: []string{"id"}}
	record := func(partition int32, second int64, value string) *kgo.Record {
		return &kgo.Record{Partition: partition, Timestamp: time.Unix(second, 0), Value: []byte(value)}
	}
	f.send(record(0, 9, `{"id":1,"n":1}`), record(0, 1, `{"id":1,"n":2}`), record(1, 5, `{"id":2,"n":3}`))
	f.begin("undone", record(1, 20, `{"id":1,"n":4}`))(kgo.TryAbort)
	f.ingest()
	f.want("SELECT n FROM t ORDER BY id", "2 3")
}
