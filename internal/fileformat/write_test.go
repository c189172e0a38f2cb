package fileformat

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/scalar"
)

func TestExportLoadsAgainAsTheSameRows(t *testing.T) {
	e := env.New()
	e.Zone, _ = scalar.ParseZone("America/New_York")
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := batchtest.RandomSchema(rng)
		rows := batchtest.Random(rng, s, 1+rng.IntN(40))
		for _, format := range []Format{CSV, TSV, JSON, JSONLines, Parquet, Arrow, ArrowStream} {
			var out bytes.Buffer
			if err := Write(t.Context(), e, &out, format, batch.Stream{Schema: s, Batches: batch.Of(rows)}); err != nil {
				t.Fatal(seed, format, err)
			}
			in, err := files{"x": out.String()}.open(e, Options{Format: format, Like: s, chunkBytes: 1 + rng.IntN(2000)})
			if err != nil {
				t.Fatalf("seed %d, %s: %v", seed, format, err)
			}
			if diff := cmp.Diff(batchtest.Lines(rows), batchtest.Read(t, in.Batches)); diff != "" {
				t.Fatalf("seed %d, %s of %s:\n%s", seed, format, s, diff)
			}
		}
	}
}

func stream(t *testing.T, columns, rows string) batch.Stream {
	s := ddl(t, columns)
	return batch.Stream{Schema: s, Batches: batch.Of(batchtest.Parse(t, s, rows))}
}

func TestTextSurvivesCSVWithoutASchema(t *testing.T) {
	for _, rows := range []string{
		`[{"a":"1","b":""},{},{"a":"NA","b":"\\N"},{"a":"2.50","b":" x;y "},{"a":"Total","b":"5"}]`,
		`[{"a":"true","b":"x"},{"a":"false"},{}]`,
		`[{"a":"x","b":"y"},{"a":"a","b":"b"}]`,
	} {
		var out strings.Builder
		if err := Write(t.Context(), env.New(), &out, CSV, stream(t, "a string, b string", rows)); err != nil {
			t.Fatal(err)
		}
		in, err := files{"a.csv": out.String()}.open(env.New(), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(batchtest.Read(t, stream(t, "a string, b string", rows).Batches), batchtest.Read(t, in.Batches)); diff != "" {
			t.Errorf("%s\n%s", &out, diff)
		}
	}
}

func TestFormulasStayTextInExcel(t *testing.T) {
	var out strings.Builder
	in := stream(t, "`=h` string, n int, at timestamp", `[{"=h":"=1+1","n":-1,"at":"2024-01-31T01:02:03Z"},{"=h":"\t@é"},{"=h":"a-b"}]`)
	if err := Write(t.Context(), env.New(), &out, ExcelCSV, in); err != nil {
		t.Fatal(err)
	}
	if want := "\uFEFF'=h,n,at\r\n'=1+1,-1,2024-01-31 01:02:03\r\n\"'\t@é\",,\r\na-b,,\r\n"; out.String() != want {
		t.Errorf("got %q\nwant %q", &out, want)
	}
}

func TestTable(t *testing.T) {
	const rows = `[{"name":"東京\u001b[31m\n","size":1536,"note":"a rather long remark that will not fit"},{"size":7}]`
	for width, want := range map[int]string{
		0: `
name               size  note
--------------  -------  --------------------------------------
東京\x1b[31m\n  1.5 KiB  a rather long remark that will not fit
NULL                7 B  NULL
`,
		45: `
name               size  note
--------------  -------  --------------------
東京\x1b[31m\n  1.5 KiB  a rather long remar…
NULL                7 B  NULL
`,
		30: `
-- row 1 --
name  東京\x1b[31m\n
size  1.5 KiB
note  a rather long remark tha
      t will not fit
-- row 2 --
name  NULL
size  7 B
note  NULL
`,
	} {
		var out strings.Builder
		err := WriteTable(env.New(), &out, stream(t, "name string, size bigint, note string", rows), TableOptions{Width: width, Sizes: []string{"size"}})
		if err != nil || out.String() != want[1:] {
			t.Errorf("at width %d, got %v\n%s", width, err, &out)
		}
	}
}
