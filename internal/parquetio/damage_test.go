package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/schema"
)

// pagedFile is small, yet has dictionaries, page indexes and a bloom filter.
func pagedFile(t testing.TB) (schema.Schema, []byte, Summary) {
	s := ddl("id int, name string, tags array<double>")
	rows := batchtest.Parse(t, s, `[{"id": 1, "name": "a"}, {"id": 2, "tags": []}, {"id": 3, "name": "c", "tags": [1.5, null]}]`)
	picks := append(make([]int32, pageValues), 1, 2)
	data, summary := write(t, s, WriterOptions{BloomColumns: map[string]float64{"id": 0.01}}, batch.TakeRows(rows, picks))
	return s, data, summary
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	s, data, summary := pagedFile(t)
	scans := []ReadOptions{{Schema: s}, {Schema: s[1:2]}, where(s, "id = 3")}
	scan := func(options ReadOptions, checksum string) ([]arrow.RecordBatch, error) {
		f, err := Open(bytes.NewReader(data), int64(len(data)), OpenOptions{Name: "test.parquet", Checksum: checksum})
		if err != nil {
			return nil, err
		}
		return batch.Collect(f.Read(t.Context(), options))
	}
	for _, options := range scans {
		want := must(scan(options, ""))
		for at := 0; at < 8*len(data); at += 1 + 30*bit(testing.Short()) {
			data[at/8] ^= 1 << (at % 8)
			if _, err := scan(options, summary.Checksum); err == nil || !strings.Contains(err.Error(), "test.parquet") {
				t.Fatalf("bit %d: got %v, want an error that names the file", at, err)
			}
			// Without the log's checksum, a flip may hide that the file is ours, but no more.
			if got, err := scan(options, ""); err == nil && !slices.EqualFunc(got, want, array.RecordEqual) {
				t.Fatalf("bit %d changes the rows silently", at)
			}
			data[at/8] ^= 1 << (at % 8)
		}
	}
}

func TestEveryBlockIsCheckedWhenItIsRead(t *testing.T) {
	s, rows := numbered(3*pageValues, 16)
	data, _ := write(t, s, WriterOptions{Codec: "none"}, rows)
	last := ReadOptions{Schema: s, Rows: []int64{rows.NumRows() - 1}}
	for at := 5; at < len(data); at += blockSize {
		data[at] ^= 1
		expectError(t, readAll(t, data, nil), deltaerr.CorruptFile, "test.parquet", "checksum")
		if f, err := Open(bytes.NewReader(data), int64(len(data)), OpenOptions{}); err == nil {
			if got, err := batch.Collect(f.Read(t.Context(), last)); err == nil {
				equalLines(t, batchtest.Lines(got...), batchtest.Lines(batch.SliceRows(rows, int(last.Rows[0]), int(rows.NumRows()))))
			}
		}
		data[at] ^= 1
	}
}

func TestForeignPageChecksumsAreCheckedAfterASeek(t *testing.T) {
	s, ours, _ := pagedFile(t)
	data := asForeign(t, ours, "another writer", nil)
	m := open(t, data).footer.RowGroups[0].Columns[0].MetaData
	data[m.DataPageOffset-1] ^= 1 // The dictionary's last byte.
	_, err := batch.Collect(open(t, data).Read(t.Context(), ReadOptions{Schema: s, Rows: []int64{pageValues + 1}}))
	expectError(t, err, deltaerr.CorruptFile, "test.parquet", "column id", "checksum")
}

func TestCutFilesAreRefused(t *testing.T) {
	_, data, _ := pagedFile(t)
	for n := range data {
		expectError(t, readAll(t, data[:n], nil), deltaerr.CorruptFile, "test.parquet")
	}
	_, err := Open(bytes.NewReader(data), int64(len(data))+1, OpenOptions{Name: "test.parquet"})
	expectError(t, err, deltaerr.CorruptFile, "test.parquet", "ends before")
}

func TestDeclaredSizesAreRefusedBeforeMemoryIsTaken(t *testing.T) {
	page := func(encoding format.Encoding, values []byte, edit func(*format.PageHeader)) []byte {
		file := oneColumn(required(format.Int32, nil), 1, encoding, values)
		file.columns[0][0].edit = edit
		return file.bytes()
	}
	deep := oneColumn(required(format.Int32, nil), 1, format.Plain, raw[int32](1))
	deep.edit = func(m *format.FileMetaData) {
		m.Schema = slices.Insert(m.Schema, 1, slices.Repeat([]format.SchemaElement{groupOf("g", format.Optional, 1, nil)}, 300)...)
	}
	huge := binary.AppendUvarint(nil, math.MaxInt32)
	for name, c := range map[string]struct {
		data  []byte
		class deltaerr.Class
	}{
		"page bytes":   {page(format.Plain, raw[int32](1), func(h *format.PageHeader) { h.UncompressedPageSize = math.MaxInt32 }), deltaerr.LimitExceeded},
		"page values":  {page(format.Plain, raw[int32](1), func(h *format.PageHeader) { h.DataPageHeader.V.NumValues = math.MaxInt32 }), deltaerr.LimitExceeded},
		"stored bytes": {page(format.Plain, raw[int32](1), func(h *format.PageHeader) { h.CompressedPageSize = MaxPageBytes }), deltaerr.CorruptFile},
		"dictionary": {page(format.Plain, raw[int32](1), func(h *format.PageHeader) {
			h.Type, h.DictionaryPageHeader = format.DictionaryPage, thrift.New(format.DictionaryPageHeader{NumValues: MaxPageValues})
		}), deltaerr.CorruptFile},
		"run length":   {page(format.RLEDictionary, slices.Concat([]byte{1}, binary.AppendUvarint(nil, MaxPageValues<<1), []byte{0}), nil), deltaerr.CorruptFile},
		"delta count":  {page(format.DeltaBinaryPacked, slices.Concat([]byte{0x80, 1, 4}, huge, []byte{0}), nil), deltaerr.CorruptFile},
		"schema depth": {deep.bytes(), deltaerr.LimitExceeded},
		"Thrift depth": {withFooter([]byte(magic), append([]byte{0xfc}, bytes.Repeat([]byte{0x1c}, 1<<20)...)), deltaerr.LimitExceeded},
		"Thrift list":  {withFooter([]byte(magic), slices.Concat([]byte{0x29, 0xfc}, huge)), deltaerr.CorruptFile},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expectError(t, readAll(t, c.data, nil), c.class, "test.parquet")
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 {
			t.Errorf("%s: took %d bytes", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
	_, err := Open(readerFunc(func(p []byte, _ int64) (int, error) {
		copy(p[len(p)-8:], "\x00\x00\x00\x40PAR1")
		return len(p), nil
	}), 1<<32, OpenOptions{})
	expectError(t, err, deltaerr.LimitExceeded, "footer")
}

// exercise reads a file in every way, and checks what no damage may cause.
func exercise(t *testing.T, data []byte) {
	check := func(err error) bool {
		if _, classified := errors.AsType[*deltaerr.Error](err); err != nil && (!classified || strings.Contains(err.Error(), "decoding failed")) {
			t.Fatal(err)
		}
		return err == nil
	}
	f, err := Open(bytes.NewReader(data), int64(len(data)), OpenOptions{})
	if !check(err) {
		return
	}
	s, err := f.Schema()
	if !check(err) {
		return
	}
	everyOther := func(n int, bounds func(schema.Path) batch.Bounds) []bool {
		for path := range s.All() {
			bounds(path)
		}
		return slices.Repeat([]bool{true, false}, n)[:n]
	}
	for _, options := range []ReadOptions{{Schema: s}, {Schema: s, Rows: []int64{0, 2, 3, 150, pageValues + 1}}, {Schema: s, Prune: everyOther}} {
		for b, err := range f.Read(t.Context(), options) {
			if check(err) {
				// Printing the last rows fails on an array that is not sound.
				batchtest.Lines(batch.SliceRows(b, max(int(b.NumRows())-20, 0), int(b.NumRows())))
				for i, field := range s {
					if len(f.groups) > 0 && !field.Type.Kind.IsNested() {
						f.MayContain(0, options, schema.Path{field.Name}, batch.Slice(b.Column(i), 0, 1))
					}
				}
			}
			break
		}
	}
}

// unguardedFiles have no checksums, so that damage reaches the decoders.
func unguardedFiles(t testing.TB) (files [][]byte) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 9))
		files = append(files, writeByPeer(rng, batchtest.Random(rng, batchtest.RandomSchema(rng), 60)))
	}
	for _, c := range foreignColumns() {
		files = append(files, oneColumn(c.element, len(c.want), c.encoding, c.values).bytes())
	}
	_, ours, _ := pagedFile(t)
	return append(files, ours, asForeign(t, ours, "another writer", nil))
}

var mutations = flag.Int("mutations", 100, "how many times each file is damaged at random")

func TestDamagedFilesNeverPanic(t *testing.T) {
	rng := rand.New(rand.NewPCG(10, 10))
	for _, sound := range unguardedFiles(t) {
		for range *mutations {
			data := slices.Clone(sound)
			for range 1 + rng.IntN(2) {
				data[rng.IntN(len(data))] ^= byte(1 << rng.IntN(8))
			}
			exercise(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range unguardedFiles(f) {
		f.Add(data)
	}
	f.Fuzz(exercise)
}
