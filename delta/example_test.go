package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/deltastore/deltastore/delta"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "warehouse")
	defer os.RemoveAll(dir)
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}

	type Order struct {
		ID       string `delta:"order_id"`
		Customer string
		Amount   float64
	}
	wh, err := delta.OpenWarehouse(ctx, dir)
	check(err)
	orders, err := wh.SaveAsTable(ctx, "silver.orders", delta.ReadCSV("../testdata/orders.csv"), delta.WriteOptions{})
	check(err)

	updates := []Order{{"A-1037", "Ada Okafor", 64.9}, {"A-1060", "Ada Okafor", 12}}
	merged, err := orders.Upsert(ctx, delta.FromSlice(updates), delta.UpsertOptions{On: []string{"order_id"}, MergeSchema: true})
	check(err)
	fmt.Println("version", merged.Version)

	for order, err := range delta.Rows[Order](ctx, orders.Read().Where("customer = ?", "Ada Okafor").OrderBy("order_id")) {
		check(err)
		fmt.Println(order.ID, order.Amount)
	}

	_, err = orders.Restore(ctx, delta.AtVersion(0))
	check(err)
	// Output:
	// version 1
	// A-1037 64.9
	// A-1050 129
	// A-1060 12
}
