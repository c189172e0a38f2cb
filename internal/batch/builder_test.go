package batch_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/schema"
)

func TestBuilderTakesValuesBack(t *testing.T) {
	s, err := schema.Parse("b boolean, t tinyint, d decimal(5,1), m map<string, array<smallint>>, v void")
	if err != nil {
		t.Fatal(err)
	}
	b := batch.NewBuilder(schema.StructOf(s...))
	addFields := func(n int64) {
		b.Children[0].Bool(n > 0)
		b.Children[1].Int(n)
		b.Children[2].Decimal(decimal128.FromI64(n))
		m := b.Children[3]
		m.Children[0].Appended(append(m.Children[0].Buffer(), "key"...))
		m.Children[1].Children[0].Int(n)
		m.Children[1].Children[0].Null()
		m.Children[1].End()
		m.End()
		b.Children[4].Null()
	}
	var batches []arrow.RecordBatch
	for _, n := range []int64{-1, 2} {
		addFields(n)
		b.End()
		b.Null()
		addFields(9)
		b.Truncate(1)
		b.Null()
		a, err := b.Finish()
		if err != nil {
			t.Fatal(err)
		}
		batches = append(batches, batch.New(s, batch.Fields(a), a.Len()))
	}
	const nulls = "NULL, NULL, NULL, NULL, NULL"
	want := []string{`false, -1, -0.1, [{"key", [-1, NULL]}], NULL`, nulls, `true, 2, 0.2, [{"key", [2, NULL]}], NULL`, nulls}
	if got := batchtest.Lines(batches...); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
