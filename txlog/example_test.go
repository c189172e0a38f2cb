package txlog_test

import (
	"context"
	"fmt"
	"log"

	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

func Example() {
	ctx := context.Background()
	table := txlog.New(storage.NewMemory(), txlog.Options{})
	metadata, err := txlog.NewMetadata(schema.Schema{schema.Column("id", schema.Of(schema.Long))}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	_, err = table.Commit(ctx, txlog.Transaction{
		Operation: "WRITE",
		Metadata:  &metadata,
		Adds: []txlog.Add{{
			Path: txlog.EncodePath("part 1.parquet"), Size: 512, DataChange: true,
			Stats: `{"numRecords":3,"minValues":{"id":4},"maxValues":{"id":9}}`,
		}},
	})
	if err != nil {
		log.Fatal(err)
	}

	snapshot, err := table.Latest(ctx)
	if err != nil {
		log.Fatal(err)
	}
	files, err := snapshot.Files(ctx)
	if err != nil {
		log.Fatal(err)
	}
	ids := files.Stats(schema.Path{"id"})
	fmt.Println(snapshot.Version(), files.Path(0), ids.Min, ids.Max)
	// Output: 0 part%201.parquet [4] [9]
}
