package merge_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	budget "github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

const benchRows = 500_000

// everyNth returns the rows whose id is a multiple of n, with the given amount.
func everyNth(b *testing.B, n, amount int64) merge.Source {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, must(schema.Parse("id bigint, name string, amount bigint"))(b).Arrow())
	for id := int64(0); id < benchRows; id += n {
		builder.Field(0).(*array.Int64Builder).Append(id)
		builder.Field(1).(*array.StringBuilder).Append("customer " + strconv.FormatInt(id*7919%benchRows, 10))
		builder.Field(2).(*array.Int64Builder).Append(amount)
	}
	return merge.FromBatches(builder.NewRecordBatch())
}

// benchmarkStatement runs a statement on a new table each time, with and without
// deletion vectors.
func benchmarkStatement(b *testing.B, run func(*merge.Table) (merge.Result, error)) {
	all := everyNth(b, 1, 0)
	for _, c := range []struct {
		name string
		setup
	}{{"rewrite", setup{}}, {"vectors", with(vectors)}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				table := merge.New(txlog.New(storage.NewMemory(), txlog.Options{}), merge.Options{})
				must(table.Upsert(b.Context(), all, merge.UpsertOptions{On: onID.On, Create: true, Properties: c.properties}))(b)
				b.StartTimer()
				if result := must(run(table))(b); !result.Committed {
					b.Fatal("the statement changed nothing")
				}
			}
		})
	}
}

func BenchmarkUpsert(b *testing.B) {
	for _, n := range []int64{benchRows, 100, 2} {
		b.Run(strconv.FormatInt(benchRows/n, 10)+" rows", func(b *testing.B) {
			source := everyNth(b, n, 1)
			benchmarkStatement(b, func(table *merge.Table) (merge.Result, error) { return table.Upsert(b.Context(), source, onID) })
		})
	}
}

func BenchmarkUpdate(b *testing.B) {
	opts := merge.UpdateOptions{Set: []merge.Assignment{merge.Set("amount", merge.SQL("amount + 1"))}, Where: merge.SQL("id % 100 = 0")}
	benchmarkStatement(b, func(table *merge.Table) (merge.Result, error) { return table.Update(b.Context(), opts) })
}

func BenchmarkDelete(b *testing.B) {
	opts := merge.DeleteOptions{Where: merge.SQL("id % 100 = 0")}
	benchmarkStatement(b, func(table *merge.Table) (merge.Result, error) { return table.Delete(b.Context(), opts) })
}

// BenchmarkApplyToCopies updates every row of a table that has no key, and only copies of one
// wide row, in far less memory than they take.
func BenchmarkApplyToCopies(b *testing.B) {
	const piece = 1000
	text := strings.Repeat("x", 1000)
	columns := must(schema.Parse("n bigint, text string"))(b).Arrow()
	copies := func(kinds ...merge.ChangeKind) merge.ChangeBatch {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, columns)
		kinds = slices.Repeat(kinds, piece)
		for _, kind := range kinds {
			builder.Field(0).(*array.Int64Builder).Append(map[merge.ChangeKind]int64{merge.Update: 1}[kind])
			builder.Field(1).(*array.StringBuilder).Append(text)
		}
		return merge.ChangeBatch{Rows: builder.NewRecordBatch(), Kinds: kinds}
	}
	for _, rows := range []int{20_000, 200_000} {
		b.Run(strconv.Itoa(rows)+" rows", func(b *testing.B) {
			for b.Loop() {
				limit := budget.NewBudget(32 << 20)
				table := merge.New(txlog.New(storage.NewMemory(), txlog.Options{}), merge.Options{Memory: limit})
				for _, changed := range []merge.ChangeBatch{copies(merge.Insert), copies(merge.Before, merge.Update)} {
					c := merge.NewChanges(merge.ChangesOptions{Memory: limit})
					for range rows / piece {
						must(0, c.Add(changed))(b)
					}
					must(table.Apply(b.Context(), c, merge.ApplyOptions{Create: true, Properties: with(vectors).properties}))(b)
					c.Close()
				}
			}
		})
	}
}
