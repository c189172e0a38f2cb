package kafka_test

import (
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/kafka"
	"github.com/deltastore/deltastore/storage"
)

func Example() {
	ctx := context.Background()
	brokers, stop := startKafka(ctx,
		&kgo.Record{Topic: "users", Key: []byte("1"), Value: []byte(`{"id": 1, "email": "ana@example.com"}`)},
		&kgo.Record{Topic: "users", Key: []byte("2"), Value: []byte(`{"id": 2, "email": "bo@example.com"}`)},
		&kgo.Record{Topic: "users", Key: []byte("1"), Value: []byte(`{"id": 1, "email": "ana@example.org"}`)},
		&kgo.Record{Topic: "users", Key: []byte("2")},
	)
	defer stop()
	warehouse, err := delta.OpenWarehouse(ctx, "memory://lake", delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}
	table, err := warehouse.Destination(ctx, "users")
	if err != nil {
		log.Fatal(err)
	}

	source, err := kafka.New(kafka.Options{Brokers: brokers, Topic: "users", Columns: kafka.Columns{Offset: "offset"}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = ingest.Run(ctx, table, source, ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"id"}}})
	if err != nil {
		log.Fatal(err)
	}
	if err := table.Read().Export(ctx, os.Stdout, delta.ExportOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// offset,id,email
	// 2,1,ana@example.org
}

// startKafka stands in for a cluster that has some records.
func startKafka(ctx context.Context, records ...*kgo.Record) (brokers []string, stop func()) {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, records[0].Topic))
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		log.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		log.Fatal(err)
	}
	return cluster.ListenAddrs(), cluster.Close
}
