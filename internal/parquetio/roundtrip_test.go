package parquetio

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/schema"
)

var seeds = flag.Uint64("seeds", 60, "how many random files each property test tries")

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		*seeds, *mutations = min(*seeds, 12), min(*mutations, 10)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, s schema.Schema, options WriterOptions, batches ...arrow.RecordBatch) ([]byte, Summary) {
	t.Helper()
	var out bytes.Buffer
	w := must(NewWriter(&out, s, options))
	for _, b := range batches {
		if err := w.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	summary := must(w.Close())
	return out.Bytes(), summary
}

func open(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := Open(bytes.NewReader(data), int64(len(data)), OpenOptions{Name: "test.parquet"})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func equalLines(t testing.TB, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %.400s\nwant %.400s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

// randomFile writes slices of random rows, now and then enough for many pages.
func randomFile(t testing.TB, rng *rand.Rand) (schema.Schema, arrow.RecordBatch, []byte, Summary) {
	s, rows := batchtest.RandomSchema(rng), 1+rng.IntN(300)
	options := WriterOptions{Codec: []string{"zstd", "snappy", "gzip", "lz4_raw", "none"}[rng.IntN(5)], RowGroupRows: 1 + rng.IntN(400)}
	if rng.IntN(12) == 0 {
		s, rows, options.RowGroupRows = s[:min(len(s), 2)], 2*pageValues+rng.IntN(pageValues), 0
	}
	all := batchtest.Random(rng, s, rows)
	a, b := rng.IntN(rows), rng.IntN(rows)
	a, b = min(a, b), max(a, b)
	data, summary := write(t, s, options, batch.SliceRows(all, 0, a), batch.SliceRows(all, a, b), batch.SliceRows(all, b, rows))
	return s, all, data, summary
}

func TestRandomRowsRoundTrip(t *testing.T) {
	for seed := range *seeds {
		t.Log("seed", seed)
		s, all, data, summary := randomFile(t, rand.New(rand.NewPCG(seed, 1)))
		f := must(Open(bytes.NewReader(data), int64(len(data)), OpenOptions{Checksum: summary.Checksum}))
		if got := must(f.Schema()); !got.Equal(s) || summary.Size != int64(len(data)) || summary.Rows != all.NumRows() || f.NumRows() != all.NumRows() {
			t.Fatalf("schema %s, want %s; summary %+v", got, s, summary)
		}
		equalLines(t, batchtest.Read(t, f.Read(t.Context(), ReadOptions{Schema: s})), batchtest.Lines(all))
	}
}

func TestSelectedAndFilteredRowsMatchAFullRead(t *testing.T) {
	for seed := range *seeds {
		t.Log("seed", seed)
		rng := rand.New(rand.NewPCG(seed, 2))
		s, all, data, _ := randomFile(t, rng)
		share, modulus := []float64{1, 0.997, 0.5, 0.02, 0.0001}[seed%5], int64(1)
		if seed%2 == 0 {
			modulus += rng.Int64N(4)
		}
		options := ReadOptions{Schema: s, RowIndex: true, Rows: []int64{}, FilterColumns: rng.Perm(len(s))[:rng.IntN(len(s)+1)]}
		var kept []int32
		var positions []int64
		for row := range all.NumRows() {
			if rng.Float64() < share || row == all.NumRows()-1 {
				if options.Rows = append(options.Rows, row); row%modulus == 0 {
					kept, positions = append(kept, int32(row)), append(positions, row)
				}
			}
		}
		if modulus > 1 {
			options.Filter = func(_ arrow.RecordBatch, positions []int64) (passed []int32, _ error) {
				for i, row := range positions {
					if row%modulus == 0 {
						passed = append(passed, int32(i))
					}
				}
				return passed, nil
			}
		}
		columns := append(slices.Clip(batch.TakeRows(all, kept).Columns()), batch.FromValues(arrow.PrimitiveTypes.Int64, positions, nil))
		want := batch.New(append(slices.Clip(s), schema.Column(RowIndexColumn, schema.Of(schema.Long))), columns, len(kept))
		equalLines(t, batchtest.Read(t, open(t, data).Read(t.Context(), options)), batchtest.Lines(want))
	}
}
