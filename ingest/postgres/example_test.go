package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
)

// This follows all tables of a schema until Ctrl-C. It needs a server.
func Example() {
	ctx := context.Background()
	stop, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	warehouse, err := delta.OpenWarehouse(ctx, "warehouse")
	if err != nil {
		log.Fatal(err)
	}

	source, err := postgres.New("postgres://shop@127.0.0.1/shop", postgres.Options{From: []string{"public.*"}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := ingest.RunDatabase(ctx, warehouse, "bronze", source, ingest.Options{Follow: true, Stop: stop.Done()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Commits, "commits")
}

func ExampleNew() {
	source, err := postgres.New("postgres://shop:example@127.0.0.1:5432/shop", postgres.Options{From: []string{"orders"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(source)
	// Output: postgres://127.0.0.1:5432/shop
}
