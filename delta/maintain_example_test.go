package delta_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/storage"
)

type parcel struct {
	Code  string
	Grams int64
}

// parcelsInThreeFiles returns a table whose files' ranges of codes all overlap.
func parcelsInThreeFiles(ctx context.Context, options ...delta.Option) *delta.Table {
	var table *delta.Table
	options = append(options, delta.WithStorage(new(storage.Memory).Open))
	for i := range int64(3) {
		rows := []parcel{{fmt.Sprint("A-", i), 100 + i}, {fmt.Sprint("M-", i), 200 + i}, {fmt.Sprint("Z-", i), 300 + i}}
		var err error
		if table, err = delta.Save(ctx, "parcels", delta.FromSlice(rows), delta.WriteOptions{Mode: delta.Append}, options...); err != nil {
			log.Fatal(err)
		}
	}
	return table
}

func ExampleTable_CreateBloomIndex() {
	ctx := context.Background()
	parcels := parcelsInThreeFiles(ctx)

	created, err := parcels.CreateBloomIndex(ctx, delta.BloomIndex{Column: "code"})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := parcels.Read().Where("code = ?", "M-1").Explain(ctx, delta.ExplainSimple)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("indexed", created.NumIndexedFiles, "files; a lookup skips", plan.FilesSkippedBloom)
	// Output: indexed 3 files; a lookup skips 2
}

func ExampleTable_Optimize() {
	ctx := context.Background()
	parcels := parcelsInThreeFiles(ctx)

	optimized, err := parcels.Optimize(ctx, delta.OptimizeOptions{ZOrderBy: []string{"code", "grams"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(optimized.NumRemovedFiles, "files became", optimized.NumAddedFiles)
	// Output: 3 files became 1
}

func ExampleTable_Vacuum() {
	ctx := context.Background()
	now := time.Now()
	parcels := parcelsInThreeFiles(ctx, delta.WithClock(func() time.Time { return now }))
	if _, err := parcels.Optimize(ctx, delta.OptimizeOptions{}); err != nil {
		log.Fatal(err)
	}
	now = now.AddDate(0, 0, 10)

	vacuumed, err := parcels.Vacuum(ctx, delta.VacuumOptions{Retain: new(8 * 24 * time.Hour)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("deleted", len(vacuumed.Files), "files")
	// Output: deleted 3 files
}

func ExampleTable_Verify() {
	ctx := context.Background()
	parcels := parcelsInThreeFiles(ctx)

	report, err := parcels.Verify(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.NumRows, "rows; damage:", report.Err())
	// Output: 9 rows; damage: <nil>
}
