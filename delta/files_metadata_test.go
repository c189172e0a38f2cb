package delta_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/internal/terminal"
)

func TestFramesKnowTheirFiles(t *testing.T) {
	dir := t.TempDir()
	inputFile(t, dir, "a.csv", "n,m\n1,0\n2,0\n")
	inputFile(t, dir, "b.csv", "n,m\n3,0\n")
	rows := delta.ReadCSV(dir)
	last := rows.Where("_metadata.file_name = ?", "b.csv")
	for want, f := range map[string]*delta.Frame{
		`n, m: 3, 0`:    last,
		`k, size: 4, 8`: last.WithColumn("k", "n + 1").Drop("n", "m").WithColumn("size", "_metadata.file_size"),
		`local: true`:   last.Select("n").Select("input_file_name() LIKE 'file:///%/b.csv' AS local"),
		`file_name, count: "a.csv", 2; "b.csv", 1`: rows.GroupBy("_metadata.file_name").Count().OrderBy("file_name"),
		`file_size: 8; 8`:                          last.Union(last).Select("_metadata.file_size"),
		`a, b: 8, 12`:                              last.As("l").Join(rows.As("r"), delta.InnerJoin, "l.n = r.n + 1").Select("l._metadata.file_size a", "r._metadata.file_size b"),
		`files: 2`:                                 tripsTable(t).Read().GroupBy().Agg("count(DISTINCT input_file_name()) AS files"),
		`f: "b.csv"`:                               last.Select("_metadata.file_name AS f").Cache(),
	} {
		tt.Same(t, "the frame", frameText(t, f), want)
	}
	_, err := rows.Cache().Select("input_file_name()").Count(t.Context())
	wantRefusal(t, err, deltaerr.UnsupportedFeature, "before they are grouped, cached")
}

func TestMetadataOfManyRows(t *testing.T) {
	const rows = 150_000
	ctx := t.Context()
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 200), strings.Repeat("e", 200))
	file := inputFile(t, dir, "a.parquet", "")
	numbers := queryFrame(t, fmt.Sprintf("SELECT id FROM range(%d)", rows))
	if err := numbers.ExportFile(ctx, file, delta.ExportOptions{}); err != nil {
		t.Fatal(err)
	}
	table := tt.Must(delta.Save(ctx, filepath.Join(dir, "t"), numbers, delta.WriteOptions{}))(t)
	for _, source := range []*delta.Frame{delta.ReadParquet(file), table.Read()} {
		described := source.Select("id", "_metadata AS m", "input_file_name() AS f")
		for b, err := range described.Batches(ctx) {
			if err != nil || batch.Size(b) > 2*batch.MaxBytes {
				t.Fatalf("a batch of %d bytes: %v", batch.Size(b), err)
			}
		}
		sorted := described.With(delta.WithMemoryLimit(1 << 20)).OrderBy("id % 1000").Where("m.row_index = id")
		tt.Same(t, "rows at their positions", tt.Must(sorted.Count(ctx))(t), rows)
	}
}

func TestFileOptionsByName(t *testing.T) {
	file := inputFile(t, t.TempDir(), "a.csv", "#x\na;b\n-;?\n1;2\n")
	opts := delta.FileOptions{Nulls: []string{"-"}, Delimiter: ","}
	for name, value := range map[string]string{"comment": "#", "SEP": ";", "nullValue": "?"} {
		if err := opts.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	tt.Same(t, "the rows", frameText(t, delta.ReadFiles(opts, file)), "a, b: NULL, NULL; 1, 2")
	wantRefusal(t, opts.Set("header", "maybe"), deltaerr.InvalidOptions, "true or false")
}

func TestEveryFieldOfFileOptionsHasAFlag(t *testing.T) {
	fields := 0
	for f := range reflect.TypeFor[delta.FileOptions]().Fields() {
		// The flag of CleanNames is for other sources too, so it is not among those of files.
		if f.IsExported() && f.Name != "Stdin" && f.Name != "CleanNames" {
			fields++
		}
	}
	tt.Same(t, "flags", len(terminal.FileFlags()), fields)
}
