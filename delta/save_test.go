package delta_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
)

func TestSaveModesByName(t *testing.T) {
	type row struct{ ID int64 }
	ctx := t.Context()
	wh, err := delta.OpenWarehouse(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		opts delta.WriteOptions
		err  error
		want []int64
	}{
		{delta.WriteOptions{}, nil, []int64{0}},
		{delta.WriteOptions{}, deltaerr.TableExists, []int64{0}},
		{delta.WriteOptions{Mode: delta.Ignore}, nil, []int64{0}},
		{delta.WriteOptions{Mode: delta.Append}, nil, []int64{0, 3}},
		{delta.WriteOptions{Mode: delta.Overwrite, ReplaceWhere: "id > ?", Args: []any{2}}, nil, []int64{0, 4}},
		{delta.WriteOptions{Mode: delta.Append, ReplaceWhere: "id > 2"}, deltaerr.ErrInvalid, []int64{0, 4}},
		{delta.WriteOptions{Mode: delta.Overwrite}, nil, []int64{6}},
	} {
		if _, err := wh.SaveAsTable(ctx, "Silver.T", delta.FromSlice([]row{{int64(i)}}), step.opts); !errors.Is(err, step.err) {
			t.Fatalf("step %d: got %v, want %v", i, err, step.err)
		}
		table, err := wh.Table(ctx, "silver.t")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := delta.Collect[int64](ctx, table.Read().OrderBy("id")); err != nil || !slices.Equal(got, step.want) {
			t.Fatalf("step %d: got %v, %v; want %v", i, got, err, step.want)
		}
	}
	if _, err := wh.Table(ctx, "silvr.t"); !errors.Is(err, deltaerr.TableNotFound) || !strings.Contains(err.Error(), "did you mean silver.t?") {
		t.Errorf("a mistyped name gave %v", err)
	}
}

func TestArrowReaderIsSavedOnce(t *testing.T) {
	foreign := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Uint8}}, nil)
	b, _, err := array.RecordFromJSON(memory.DefaultAllocator, foreign, strings.NewReader(`[{"n": 170}, {"n": 1}]`))
	if err != nil {
		t.Fatal(err)
	}
	reader, err := array.NewRecordReader(foreign, []arrow.RecordBatch{b, b})
	if err != nil {
		t.Fatal(err)
	}
	rows := delta.FromArrow(reader)
	table, err := delta.Save(t.Context(), t.TempDir(), rows, delta.WriteOptions{})
	if err != nil {
		t.Fatal(err)
	}
	// A spent reader must not pass for an empty one, which would empty the table.
	if _, err := table.Write(t.Context(), rows, delta.WriteOptions{Mode: delta.Overwrite}); !errors.Is(err, deltaerr.InvalidArgument) {
		t.Errorf("reading it again gave %v", err)
	}
	if got, err := delta.Collect[int16](t.Context(), table.Read()); err != nil || !slices.Equal(got, []int16{170, 1, 170, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCollectStopsAtTheMemoryLimit(t *testing.T) {
	table, err := delta.Save(t.Context(), t.TempDir(), delta.FromSlice(make([]struct{ N int64 }, 200_000)), delta.WriteOptions{}, delta.WithMemoryLimit(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := delta.Collect[int64](t.Context(), table.Read()); !errors.Is(err, deltaerr.MemoryLimit) || !strings.Contains(err.Error(), "Take") {
		t.Errorf("got %v", err)
	}
}
