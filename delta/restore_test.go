package delta_test

import (
	"context"
	"fmt"
	"log"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/storage"
)

type balance struct {
	Account string
	Amount  int64
}

// overwrittenBalances returns a table whose version 1 was a mistake.
func overwrittenBalances(ctx context.Context) *delta.Table {
	table, err := delta.Save(ctx, "balances", delta.FromSlice([]balance{{"ada", 30}, {"bob", 5}}), delta.WriteOptions{}, delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}
	mistake := delta.WriteOptions{Mode: delta.Overwrite, CommitOptions: delta.CommitOptions{UserMetadata: "nightly load"}}
	if _, err := table.Write(ctx, delta.FromSlice([]balance{{"ada", 0}}), mistake); err != nil {
		log.Fatal(err)
	}
	return table
}

func ExampleTable_Restore() {
	ctx := context.Background()
	table := overwrittenBalances(ctx)

	preview, err := table.Restore(ctx, delta.AtVersion(0), delta.RestoreOptions{DryRun: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("would restore", preview.NumRestoredFiles, "and remove", preview.NumRemovedFiles)

	restored, err := table.Restore(ctx, delta.AtVersion(0))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("committed version", restored.Version)
	fmt.Println(delta.Collect[balance](ctx, table.Read()))
	// Output:
	// would restore 1 and remove 1
	// committed version 2
	// [{ada 30} {bob 5}] <nil>
}

func ExampleTable_History() {
	ctx := context.Background()
	table := overwrittenBalances(ctx)

	history, err := table.History(ctx, 10)
	if err != nil {
		log.Fatal(err)
	}
	for _, commit := range history {
		rows, err := delta.Collect[balance](ctx, table.Read(delta.AtTime(commit.Timestamp)))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(commit.Version, commit.Operation, commit.Parameters["mode"], rows)
	}
	// Output:
	// 1 WRITE Overwrite [{ada 0}]
	// 0 WRITE ErrorIfExists [{ada 30} {bob 5}]
}

func ExampleHistory_Frame() {
	ctx := context.Background()
	history, err := overwrittenBalances(ctx).History(ctx, 0)
	if err != nil {
		log.Fatal(err)
	}
	loads := history.Frame().Where("userMetadata = ?", "nightly load").Select("operationMetrics['numOutputRows']")
	fmt.Println(delta.Collect[string](ctx, loads))
	// Output: [1] <nil>
}
