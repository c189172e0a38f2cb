package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

const firstCommit = "/_delta_log/00000000000000000000.json"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func warehouse(t *testing.T, files map[string]string) *Folder {
	store := must(storage.NewLocal(t.TempDir()))
	for key, content := range files {
		if err := storage.Put(t.Context(), store, key, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return NewFolder(store, FolderOptions{})
}

func at(entry Entry, location string) Entry {
	entry.Location = location
	return entry
}

func TestNamesStayInTheWarehouse(t *testing.T) {
	for _, name := range []string{"", "..", "a/b", `a\b`, "a b", "a\x00", "_CATALOG"} {
		if _, err := NewName(DefaultDatabase, name); !errors.Is(err, deltaerr.InvalidName) {
			t.Errorf("%q: got %v", name, err)
		}
	}
	if _, err := warehouse(t, nil).Place(Name{"db", "t"}, "../../x"); !errors.Is(err, deltaerr.InvalidArgument) {
		t.Errorf("a location above the warehouse gave %v", err)
	}
	if _, err := NewFolder(storage.NewMemory(), FolderOptions{}).Place(Name{"db", "t"}, t.TempDir()); !errors.Is(err, deltaerr.InvalidArgument) {
		t.Errorf("a local table in a remote warehouse gave %v", err)
	}
}

// The records below are format 1 as released. They must always read this way.
func TestStoredRecords(t *testing.T) {
	c := warehouse(t, map[string]string{
		"orders" + firstCommit:                              "{}",
		"silver.db/kept" + firstCommit:                      "{}",
		"silver.db/gone" + firstCommit:                      "{}",
		"silver.db/notes/readme.txt":                        "",
		"_catalog/empty.db/00000000000000000001.json":       `{"format":1,"state":"created"}`,
		"_catalog/silver.db/ext/00000000000000000001.json":  `{"format":1,"state":"external","location":"data/ext"}`,
		"_catalog/silver.db/gone/00000000000000000001.json": `{"format":1,"state":"external","location":"silver.db/gone"}`,
		"_catalog/silver.db/gone/00000000000000000002.json": `{"format":1,"state":"unlisted"}`,
	})
	var got []string
	for _, database := range must(c.Databases(t.Context())) {
		got = append(got, database)
		for _, entry := range must(c.Tables(t.Context(), database)) {
			got = append(got, entry.String()+"="+filepath.ToSlash(must(filepath.Rel(c.Location(), entry.Location))))
		}
	}
	want := []string{"default", "default.orders=orders", "empty", "silver", "silver.ext=data/ext", "silver.kept=silver.db/kept"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := c.Reserve(t.Context(), must(c.Lookup(t.Context(), Name{"silver", "gone"}))); !errors.Is(err, deltaerr.LocationNotEmpty) {
		t.Errorf("a managed table over a dropped external one gave %v", err)
	}
}

func TestOneRegistrationWins(t *testing.T) {
	c := warehouse(t, nil)
	free := must(c.Lookup(t.Context(), Name{"db", "t"}))
	if err := c.Register(t.Context(), at(free, "s3://bucket/first")); err != nil {
		t.Fatal(err)
	}
	if err := c.Register(t.Context(), at(free, "s3://bucket/second")); !errors.Is(err, deltaerr.ErrConflict) {
		t.Errorf("the loser got %v", err)
	}
	if got := must(c.Lookup(t.Context(), free.Name)).Location; got != "s3://bucket/first" {
		t.Errorf("the table is at %s", got)
	}
}

func TestDropOfALinkKeepsItsTarget(t *testing.T) {
	elsewhere, c := warehouse(t, map[string]string{"t" + firstCommit: "{}"}), warehouse(t, nil)
	link := filepath.Join(c.Location(), "t")
	if err := os.Symlink(filepath.Join(elsewhere.Location(), "t"), link); err != nil {
		t.Fatal(err)
	}
	name := Name{DefaultDatabase, "t"}
	if !must(c.Drop(t.Context(), name)) || must(c.Lookup(t.Context(), name)).Exists {
		t.Error("the name was not freed")
	}
	if !must(elsewhere.Lookup(t.Context(), name)).Exists {
		t.Error("the table behind the link is gone")
	}
}

type undeletable struct{ storage.Store }

func (undeletable) Delete(context.Context, string) error { return fs.ErrPermission }

func TestInterruptedDropHidesTheTableUntilFinished(t *testing.T) {
	ctx, name := t.Context(), Name{"db", "t"}
	c := warehouse(t, map[string]string{"db.db/t" + firstCommit: "{}", "db.db/t/p=1/data.parquet": "", "db.db/t2/data.parquet": ""})
	if _, err := NewFolder(undeletable{c.store}, FolderOptions{}).Drop(ctx, name); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("got %v", err)
	}
	entry := must(c.Lookup(ctx, name))
	if err := c.Reserve(ctx, entry); entry.Exists || !errors.Is(err, deltaerr.LocationNotEmpty) {
		t.Fatalf("half dropped: exists is %v, and creating gives %v", entry.Exists, err)
	}
	must(c.Drop(ctx, name))
	if _, err := c.store.Stat(ctx, "db.db/t"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
	if _, err := c.store.Stat(ctx, "db.db/t2/data.parquet"); err != nil {
		t.Errorf("the neighbour is gone: %v", err)
	}
	if err := c.Reserve(ctx, must(c.Lookup(ctx, name))); err != nil || !must(c.HasDatabase(ctx, "db")) {
		t.Errorf("the name or its database is unusable: %v", err)
	}
}

// A busyFolder has a writer that adds a file ahead of each listing, once one has been deleted.
type busyFolder struct {
	storage.Store
	deleted atomic.Bool
	adds    []string
}

func (b *busyFolder) Delete(ctx context.Context, key string) error {
	b.deleted.Store(true)
	return b.Store.Delete(ctx, key)
}

func (b *busyFolder) List(ctx context.Context, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	if b.deleted.Load() && len(b.adds) > 0 {
		must(0, storage.Put(ctx, b.Store, b.adds[0], []byte("{}")))
		b.adds = b.adds[1:]
	}
	return b.Store.List(ctx, opts)
}

func TestDropTellsALateCommitFromANewTable(t *testing.T) {
	const data = "db.db/t/new.parquet"
	for commit, stays := range map[string]bool{firstCommit: true, "/_delta_log/00000000000000000001.json": false, "/_deltastore/unrestored.json": false} {
		ctx, name := t.Context(), Name{"db", "t"}
		c := warehouse(t, map[string]string{"db.db/t" + firstCommit: "{}", "db.db/t/old.parquet": ""})
		busy := &busyFolder{Store: c.store, adds: []string{data, data + "2", "db.db/t" + commit}}
		must(NewFolder(busy, FolderOptions{}).Drop(ctx, name))
		_, err := c.store.Stat(ctx, data)
		if exists := must(c.Lookup(ctx, name)).Exists; exists != stays || (err == nil) != stays {
			t.Errorf("after %s: exists is %v, and its data gives %v", commit, exists, err)
		}
	}
}

type unlistableLog struct{ storage.Store }

func (s unlistableLog) List(ctx context.Context, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	if strings.HasSuffix(opts.Dir, logDir) {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, fs.ErrPermission) }
	}
	return s.Store.List(ctx, opts)
}

func TestLookupDoesNotListALongLog(t *testing.T) {
	c := NewFolder(unlistableLog{warehouse(t, map[string]string{"t/_delta_log/_last_checkpoint": "{}"}).store}, FolderOptions{})
	if entry, err := c.Lookup(t.Context(), Name{DefaultDatabase, "t"}); err != nil || !entry.Exists {
		t.Errorf("got %+v, %v", entry, err)
	}
}

type countingList struct {
	storage.Store
	listed *atomic.Int64
}

func (s countingList) List(ctx context.Context, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		for info, err := range s.Store.List(ctx, opts) {
			s.listed.Add(1)
			if !yield(info, err) {
				return
			}
		}
	}
}

func TestDatabaseCreatedAndDroppedManyTimes(t *testing.T) {
	c := NewFolder(storage.NewMemory(), FolderOptions{})
	for i := range 20 {
		if !must(c.CreateDatabase(t.Context(), "db")) || !must(c.HasDatabase(t.Context(), "db")) {
			t.Fatalf("creation %d failed", i)
		}
		if err := c.DropDatabase(t.Context(), "db", false); err != nil || must(c.HasDatabase(t.Context(), "db")) {
			t.Fatalf("drop %d failed: %v", i, err)
		}
	}
}

// dropMany makes and drops tables, by a clock that ticks for each file listed.
func dropMany(t *testing.T, tables int) (c *Folder, listed *atomic.Int64) {
	listed = new(atomic.Int64)
	c = NewFolder(countingList{storage.NewMemory(), listed}, FolderOptions{})
	c.clock = func() time.Time { return time.Unix(listed.Load(), 0) }
	for i := range tables {
		name := Name{DefaultDatabase, fmt.Sprint("t", i)}
		put(t, c, name.Table+firstCommit, "{}")
		must(c.Drop(t.Context(), name))
	}
	return c, listed
}

func put(t *testing.T, c *Folder, key, content string) {
	if err := storage.Put(t.Context(), c.store, key, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func TestDropsCostInProportionToTheirNumber(t *testing.T) {
	_, few := dropMany(t, 300)
	_, many := dropMany(t, 1200)
	if many.Load() > 4*few.Load() {
		t.Errorf("300 drops listed %d files, and 1,200 listed %d", few.Load(), many.Load())
	}
}

func TestDropAfterManySeesExternalTables(t *testing.T) {
	c, listed := dropMany(t, shareFrom)
	refuses := func(c *Folder, table string) {
		t.Helper()
		put(t, c, table+firstCommit, "{}")
		if _, err := c.Drop(t.Context(), Name{DefaultDatabase, table}); !errors.Is(err, deltaerr.LocationInUse) {
			t.Errorf("dropping %s gave %v", table, err)
		}
	}
	other := NewFolder(c.store, FolderOptions{})
	if err := other.Register(t.Context(), at(must(other.Lookup(t.Context(), Name{"db", "new"})), storage.Join(c.Location(), "a"))); err != nil {
		t.Fatal(err)
	}
	refuses(c, "a")

	// A release that writes no index registers a new name, and one that was dropped.
	put(t, c, "_catalog/default.db/fresh/00000000000000000001.json", `{"format":1,"state":"external","location":"b"}`)
	put(t, c, "_catalog/default.db/t7/00000000000000000003.json", `{"format":1,"state":"external","location":"c"}`)
	listed.Add(100 * shareFrom)
	for _, table := range []string{"b", "c"} {
		refuses(NewFolder(c.store, FolderOptions{}), table)
		refuses(c, table)
	}
}
