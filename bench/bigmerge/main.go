//go:build linux

// Bigmerge upserts a large source into a larger table under the default memory
// limit. It fails if the rows come out wrong or the peak memory is too high.
//
//	go run ./bench/bigmerge
//
// The upsert runs in a process of its own, with Go's default garbage collection,
// so that its peak is not that of making the data.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/delta"
)

var (
	tableRows  = flag.Int64("table", 60_000_000, "rows in the table")
	sourceRows = flag.Int64("source", 20_000_000, "rows in the source, of which a quarter are new")
	vectors    = flag.Bool("deletion-vectors", false, "give the table deletion vectors")
	maxPeak    = flag.Int64("max-peak", 1536, "the most memory to allow, in MiB")
	child      = flag.String("upsert-in", "", "only upsert, in this prepared `folder`")
)

func main() {
	flag.Parse()
	run := measure
	if *child != "" {
		run = upsert
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "bigmerge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	properties := map[string]string{"delta.enableDeletionVectors": fmt.Sprint(*vectors)}
	table, err := delta.Save(ctx, filepath.Join(dir, "table"), rows(*tableRows, "i", 0), delta.WriteOptions{Properties: properties})
	if err != nil {
		return err
	}
	// Multiplying by a prime visits the keys once each, in scattered order.
	ids := fmt.Sprintf("if(i %% 4 = 0, %d + i, i * 2147483647 %% %[1]d)", *tableRows)
	if err := rows(*sourceRows, ids, 1).ExportFile(ctx, filepath.Join(dir, "source.parquet"), delta.ExportOptions{}); err != nil {
		return err
	}

	start, process := time.Now(), exec.CommandContext(ctx, os.Args[0], "-upsert-in", dir)
	process.Stdout, process.Stderr = os.Stdout, os.Stderr
	if err := process.Run(); err != nil {
		return err
	}
	state := process.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss >> 10
	fmt.Printf("%d rows into %d: %.1f s, %.1f s of CPU, peak %d MiB\n",
		*sourceRows, *tableRows, time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak)
	if peak > *maxPeak {
		return errors.New("the peak is too high")
	}
	return verify(ctx, table)
}

func upsert(ctx context.Context) error {
	table, err := delta.OpenTable(ctx, filepath.Join(*child, "table"))
	if err != nil {
		return err
	}
	_, err = table.Upsert(ctx, delta.ReadParquet(filepath.Join(*child, "source.parquet")), delta.UpsertOptions{On: []string{"id"}})
	return err
}

// values are the columns that follow from a row's id and revision.
var values = []string{"(id + revision) * 7919 % 100000 / 100", "concat('customer ', id % 99991, ', order ', id, '/', revision)"}

// rows returns n rows, whose ids are an expression over their number i.
func rows(n int64, id string, revision int) *delta.Frame {
	const batchRows = 1 << 15
	s := arrow.NewSchema([]arrow.Field{{Name: "i", Type: arrow.PrimitiveTypes.Int64}}, nil)
	numbers := array.ReaderFromIter(s, func(yield func(arrow.RecordBatch, error) bool) {
		b := array.NewRecordBuilder(memory.DefaultAllocator, s)
		for i := range n {
			b.Field(0).(*array.Int64Builder).Append(i)
			if ((i+1)%batchRows == 0 || i+1 == n) && !yield(b.NewRecordBatch(), nil) {
				return
			}
		}
	})
	return delta.FromArrow(numbers).Select(id+" AS id", fmt.Sprint(revision, " AS revision")).
		Select("id", "revision", values[0]+" AS amount", values[1]+" AS note")
}

func verify(ctx context.Context, table *delta.Table) error {
	type totals struct{ Intact, Revised, IDs int64 }
	got, err := delta.Collect[totals](ctx, table.Read().Where("amount = "+values[0]+" AND note = "+values[1]).
		Select("count(*) AS intact", "sum(revision) AS revised", "sum(id) AS ids"))
	if err != nil {
		return err
	}
	old, added := *tableRows, (*sourceRows+3)/4
	if want := (totals{old + added, *sourceRows, old*(old-1)/2 + added*old + 2*added*(added-1)}); got[0] != want {
		return fmt.Errorf("the table has %+v, not %+v", got[0], want)
	}
	return nil
}
