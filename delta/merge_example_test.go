package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/storage"
)

type stockItem struct {
	SKU   string `delta:"sku"`
	Count int64  `delta:"count"`
}

// stockWarehouse returns a warehouse, and its table of three items with the change feed on.
func stockWarehouse(ctx context.Context) (*delta.Warehouse, *delta.Table) {
	wh, err := delta.OpenWarehouse(ctx, "warehouse", delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}
	items := delta.FromSlice([]stockItem{{"bolt", 10}, {"nut", 4}, {"washer", 7}})
	stock, err := wh.SaveAsTable(ctx, "stock", items, delta.WriteOptions{Properties: map[string]string{"delta.enableChangeDataFeed": "true"}})
	if err != nil {
		log.Fatal(err)
	}
	return wh, stock
}

func printStock(ctx context.Context, rows *delta.Frame) {
	items, err := delta.Collect[stockItem](ctx, rows.OrderBy("sku"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(items)
}

func ExampleTable_Upsert() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)

	counted := delta.FromSlice([]stockItem{{"nut", 40}, {"screw", 25}})
	result, err := stock.Upsert(ctx, counted, delta.UpsertOptions{On: []string{"sku"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Updated, "updated,", result.Inserted, "inserted")
	printStock(ctx, stock.Read())
	// Output:
	// 1 updated, 1 inserted
	// [{bolt 10} {nut 40} {screw 25} {washer 7}]
}

func ExampleTable_Merge() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)

	moves := delta.FromSlice([]stockItem{{"bolt", 5}, {"nut", -4}, {"screw", 25}})
	result, err := stock.Merge(ctx, moves, delta.MergeOptions{
		On: "target.sku = source.sku",
		Clauses: []delta.Clause{
			delta.WhenMatched("target.count + source.count = 0").Delete(),
			delta.WhenMatched("").Update(delta.Set("count", "target.count + source.count")),
			delta.WhenNotMatched("count >= ?", 1).InsertAll(),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Updated, result.Deleted, result.Inserted)
	printStock(ctx, stock.Read())
	// Output:
	// 1 1 1
	// [{bolt 15} {screw 25} {washer 7}]
}

func ExampleTable_Update() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)

	updated, err := stock.Update(ctx, delta.UpdateOptions{
		Set:   []delta.Assignment{delta.Set("count", "count + ?", 100)},
		Where: "count < 10",
	})
	if err != nil {
		log.Fatal(err)
	}
	deleted, err := stock.Delete(ctx, delta.DeleteOptions{Where: "sku = ?", Args: []any{"bolt"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(updated.Rows, deleted.Rows)
	printStock(ctx, stock.Read())
	// Output:
	// 2 1
	// [{nut 104} {washer 107}]
}

func ExampleTable_Changes() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)
	if _, err := stock.Upsert(ctx, delta.FromSlice([]stockItem{{"nut", 40}, {"screw", 25}}), delta.UpsertOptions{On: []string{"sku"}}); err != nil {
		log.Fatal(err)
	}

	changes := stock.Changes(delta.AtVersion(1), delta.Travel{})
	if err := changes.Drop("_commit_timestamp").Export(ctx, os.Stdout, delta.ExportOptions{Format: "csv"}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// sku,count,_change_type,_commit_version
	// nut,4,update_preimage,1
	// nut,40,update_postimage,1
	// screw,25,insert,1
}

func ExampleTable_Diff() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)
	recount := delta.FromSlice([]stockItem{{"bolt", 10}, {"nut", 5}})
	if _, err := stock.Write(ctx, recount, delta.WriteOptions{Mode: delta.Overwrite}); err != nil {
		log.Fatal(err)
	}

	diff := stock.Diff(delta.AtVersion(0), delta.AtVersion(1), "sku")
	if err := diff.Export(ctx, os.Stdout, delta.ExportOptions{Format: "csv"}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// sku,count,_change_type
	// nut,4,update_preimage
	// nut,5,update_postimage
	// washer,7,delete
}

func ExampleTable_ForEachBatch() {
	ctx := context.Background()
	wh, _ := stockWarehouse(ctx)
	session := wh.Session()
	_, err := session.SQL(ctx, `CREATE TABLE aggregates (key string, value bigint);
		CREATE TABLE readings (key string, value bigint);
		INSERT INTO readings VALUES ('a', 1), ('b', 2);
		INSERT INTO readings VALUES ('a', 3)`)
	if err != nil {
		log.Fatal(err)
	}
	readings, err := wh.Table(ctx, "readings")
	if err != nil {
		log.Fatal(err)
	}

	options := delta.StreamOptions{Checkpoint: "checkpoints/aggregates", Start: delta.AtVersion(0), MaxFiles: 1}
	err = readings.ForEachBatch(ctx, options, func(ctx context.Context, batch delta.MicroBatch) error {
		session.CreateOrReplaceTempView("updates", batch.Rows)
		_, err := session.Exec(ctx, delta.CommitOptions{Txn: batch.Txn}, `
			MERGE INTO aggregates t USING updates s ON s.key = t.key
			WHEN MATCHED THEN UPDATE SET *
			WHEN NOT MATCHED THEN INSERT *`)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}

	aggregates, err := session.SQL(ctx, "SELECT key AS sku, value AS count FROM aggregates")
	if err != nil {
		log.Fatal(err)
	}
	printStock(ctx, aggregates)
	// Output: [{a 3} {b 2}]
}

func ExampleBufferedWriter() {
	ctx := context.Background()
	_, stock := stockWarehouse(ctx)

	writer, err := delta.NewBufferedWriter[stockItem](ctx, stock, delta.BufferOptions{MaxRows: 1000})
	if err != nil {
		log.Fatal(err)
	}
	var requests sync.WaitGroup
	for _, sku := range []string{"pin", "rivet"} {
		requests.Go(func() {
			// Add returns once the row is in the table.
			if _, err := writer.Add(ctx, stockItem{sku, 1}); err != nil {
				log.Print(err)
			}
		})
	}
	requests.Wait()
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	printStock(ctx, stock.Read().Where("count = 1"))
	// Output: [{pin 1} {rivet 1}]
}
