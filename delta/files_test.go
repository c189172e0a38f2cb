package delta_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
)

func TestLateValueStillSetsTheType(t *testing.T) {
	for last, want := range map[string]string{"2,y": "n bigint, s string", "12.5,y": "n double, s string", "007,y": "n string, s string"} {
		ctx, dir := t.Context(), t.TempDir()
		text := "n,s\n" + strings.Repeat("1,"+strings.Repeat("x", 100)+"\n", 50_000) + last
		table, err := delta.Save(ctx, dir, delta.ReadFiles(delta.FileOptions{Stdin: strings.NewReader(text)}, "-"), delta.WriteOptions{})
		if err != nil {
			t.Fatal(err)
		}
		d, err := table.Describe(ctx)
		stored, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
		if err != nil || d.Schema.String() != want || d.NumRows != 50_001 || d.Version != 0 || int64(len(stored)) != d.NumFiles {
			t.Errorf("after %s, version %d has %d rows of %s, and %d of %d files: %v", last, d.Version, d.NumRows, d.Schema, d.NumFiles, len(stored), err)
		}
	}
}
