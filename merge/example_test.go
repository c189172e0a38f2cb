package merge_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

// stockRows makes an Arrow batch from JSON.
func stockRows(text string) arrow.RecordBatch {
	columns, err := schema.Parse("sku STRING, count BIGINT")
	check(err)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns.Arrow(), strings.NewReader(text))
	check(err)
	return rows
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func report(r merge.Result, err error) {
	check(err)
	fmt.Printf("version %d: %d updated, %d deleted, %d inserted\n", r.Version, r.Updated, r.Deleted, r.Inserted)
}

// An upsert creates a table, and the other statements change it.
func Example() {
	ctx := context.Background()
	store := storage.NewMemory() // Or storage.Open, for a folder or a URL.
	counted := stockRows(`[{"sku": "nut", "count": 40}, {"sku": "bolt", "count": 3}]`)
	moves := stockRows(`[{"sku": "nut", "count": -15}, {"sku": "bolt", "count": -3}, {"sku": "screw", "count": 8}]`)

	stock := merge.New(txlog.New(store, txlog.Options{}), merge.Options{})
	result, err := stock.Upsert(ctx, merge.FromBatches(counted), merge.UpsertOptions{On: []string{"sku"}, Create: true})
	report(result, err)

	result, err = stock.Merge(ctx, merge.FromBatches(moves), merge.MergeOptions{
		On: merge.SQL("target.sku = source.sku"),
		Clauses: []merge.Clause{
			merge.WhenMatched(merge.SQL("target.count + source.count = 0")).Delete(),
			merge.WhenMatched(nil).Update(merge.Set("count", merge.SQL("target.count + source.count"))),
			merge.WhenNotMatched(nil).InsertAll(),
		},
	})
	report(result, err)

	report(stock.Update(ctx, merge.UpdateOptions{
		Set:   []merge.Assignment{merge.Set("count", merge.SQL("count + ?", 100))},
		Where: merge.SQL("count < 10"),
	}))
	report(stock.Delete(ctx, merge.DeleteOptions{Where: merge.SQL("count = ?", 108)}))
	// Output:
	// version 0: 0 updated, 0 deleted, 2 inserted
	// version 1: 1 updated, 1 deleted, 1 inserted
	// version 2: 1 updated, 0 deleted, 0 inserted
	// version 3: 0 updated, 1 deleted, 0 inserted
}

// The bolts go, and the nuts get another key and keep their count, in one commit.
func ExampleTable_Apply() {
	ctx := context.Background()
	stock := merge.New(txlog.New(storage.NewMemory(), txlog.Options{}), merge.Options{})
	counted := stockRows(`[{"sku": "nut", "count": 40}, {"sku": "bolt", "count": 3}]`)
	_, err := stock.Upsert(ctx, merge.FromBatches(counted), merge.UpsertOptions{On: []string{"sku"}, Create: true})
	check(err)

	changes := merge.NewChanges(merge.ChangesOptions{Key: []string{"sku"}})
	defer changes.Close()
	err = changes.Add(merge.ChangeBatch{
		Rows:      stockRows(`[{"sku": "bolt"}, {"sku": "nut"}, {"sku": "hex nut"}]`),
		Kinds:     []merge.ChangeKind{merge.Delete, merge.Before, merge.Update},
		Unchanged: []merge.Cell{{Row: 2, Column: 1}},
	})
	check(err)
	result, err := stock.Apply(ctx, changes, merge.ApplyOptions{})
	report(result, err)
	// Output: version 1: 0 updated, 2 deleted, 1 inserted
}
