package folder_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "warehouse")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	warehouse, err := delta.OpenWarehouse(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	table, err := warehouse.Destination(ctx, "prices")
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		source := folder.New("../../testdata/prices*.csv", folder.Options{FileColumn: "file"})
		result, err := ingest.Run(ctx, table, source, ingest.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("commits:", result.Commits)
	}
	// Output:
	// commits: 1
	// commits: 0
}
