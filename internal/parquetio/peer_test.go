package parquetio

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	codec "github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/schema"
)

// These tests use arrow-go's Parquet code, which shares nothing with ours, as a
// second opinion.

func readByPeer(t *testing.T, data []byte, s schema.Schema) (lines []string) {
	t.Helper()
	table := must(pqarrow.ReadTable(t.Context(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	for reader := array.NewTableReader(table, 0); reader.Next(); {
		b := reader.RecordBatch()
		columns := make([]arrow.Array, len(s))
		for i, f := range s {
			columns[i] = must(batch.Import(b.Column(i), f.Type))
		}
		lines = append(lines, batchtest.Lines(batch.New(s, columns, int(b.NumRows())))...)
	}
	return lines
}

func TestAnotherReaderSeesOurRows(t *testing.T) {
	for seed := range *seeds {
		t.Log("seed", seed)
		s, all, data, _ := randomFile(t, rand.New(rand.NewPCG(seed, 3)))
		equalLines(t, readByPeer(t, data, s), batchtest.Lines(all))
	}
}

func TestZerosSparseNullsAndEmptyListsSurvive(t *testing.T) {
	s := ddl("n bigint, b boolean, s string, l array<array<string>>, m map<string,struct<x:int>>")
	odd := batchtest.Parse(t, s, `[
		{"n": 0, "b": false, "s": "", "l": [], "m": []},
		{"l": [[], null, [null, ""]], "m": [{"key": "", "value": null}, {"key": "k", "value": {"x": null}}]},
		{}]`)
	picks := make([]int32, 3*pageValues)
	picks[7], picks[pageValues], picks[len(picks)-1] = 1, 2, 2
	rows := batch.TakeRows(odd, picks)
	data, _ := write(t, s, WriterOptions{}, rows)
	equalLines(t, readByPeer(t, data, s), batchtest.Lines(rows))
	equalLines(t, batchtest.Read(t, open(t, data).Read(t.Context(), ReadOptions{Schema: s})), batchtest.Lines(rows))
}

func writeByPeer(rng *rand.Rand, b arrow.RecordBatch) []byte {
	codecs := []codec.Compression{codec.Codecs.Uncompressed, codec.Codecs.Snappy, codec.Codecs.Gzip, codec.Codecs.Brotli, codec.Codecs.Zstd, codec.Codecs.Lz4Raw}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(codecs[rng.IntN(len(codecs))]), parquet.WithDataPageVersion(parquet.DataPageVersion(rng.IntN(2))),
		parquet.WithDictionaryDefault(rng.IntN(3) > 0), parquet.WithDictionaryPageSizeLimit(200), parquet.WithStoreDecimalAsInteger(rng.IntN(2) == 0),
		parquet.WithDataPageSize(300), parquet.WithBatchSize(40), parquet.WithPageIndexEnabled(rng.IntN(2) == 0),
	)
	var out bytes.Buffer
	must(0, pqarrow.WriteTable(array.NewTableFromRecords(b.Schema(), []arrow.RecordBatch{b}), &out, b.NumRows(), properties, pqarrow.DefaultWriterProps()))
	return out.Bytes()
}

func TestWeSeeAnotherWritersRows(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 4))
			s := batchtest.RandomSchema(rng)
			data := writeByPeer(rng, batchtest.Random(rng, s, 1+rng.IntN(300)))
			want, f := readByPeer(t, data, s), open(t, data)
			equalLines(t, batchtest.Read(t, f.Read(t.Context(), ReadOptions{Schema: s})), want)

			var rows []int64
			var picked []string
			for row, line := range want {
				if row%97 < 2 || row == len(want)-1 {
					rows, picked = append(rows, int64(row)), append(picked, line)
				}
			}
			equalLines(t, batchtest.Read(t, f.Read(t.Context(), ReadOptions{Schema: s, Rows: rows})), picked)
		})
	}
}
