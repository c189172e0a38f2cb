package folder_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
	"github.com/deltastore/deltastore/storage"
)

// A site is a working directory, with the landing folder "in" and a table.
type site struct {
	*testing.T
	location string
	// wrap, if set, is put around each store.
	wrap func(storage.Store) storage.Store
	// onRetry, if set, is called when a run says that it will try again.
	onRetry func()
	clock   time.Time

	mu  sync.Mutex
	log strings.Builder
}

func newSite(t *testing.T) *site {
	t.Chdir(t.TempDir())
	s := &site{T: t, location: "./table", clock: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)}
	s.must(os.Mkdir("in", 0o777))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onRetry != nil && strings.Contains(string(p), "trying again") {
		s.onRetry()
	}
	return s.log.Write(p)
}

func (s *site) logged(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), text)
}

// put makes a file appear whole, with a later time than the last, long ago.
func (s *site) put(name, text string) {
	s.Helper()
	name = filepath.Join("in", name)
	s.clock = s.clock.Add(time.Minute)
	s.must(os.MkdirAll(filepath.Dir(name), 0o777))
	s.must(os.WriteFile(name+".tmp", []byte(text), 0o666))
	s.must(os.Chtimes(name+".tmp", s.clock, s.clock))
	s.must(os.Rename(name+".tmp", name))
}

// table returns a new handle, as another process would have.
func (s *site) table() (*delta.Table, error) {
	wrap := s.wrap
	open := func(ctx context.Context, location string) (storage.Store, error) {
		store, err := storage.Open(ctx, location)
		if err != nil || wrap == nil {
			return store, err
		}
		return wrap(store), nil
	}
	w, err := delta.OpenWarehouse(s.Context(), "warehouse", delta.WithStorage(open), delta.WithLogger(slog.New(slog.NewTextHandler(s, nil))))
	if err != nil {
		return nil, err
	}
	return w.Destination(s.Context(), s.location)
}

func (s *site) run(source folder.Options, opts ingest.Options) (ingest.Result, error) {
	table, err := s.table()
	if err != nil {
		return ingest.Result{}, err
	}
	return ingest.Run(s.Context(), table, folder.New("in", source), opts)
}

func (s *site) ingest(source folder.Options, opts ingest.Options) ingest.Result {
	s.Helper()
	result, err := s.run(source, opts)
	s.must(err)
	return result
}

// query returns the lines of a statement's result, in which TABLE stands for the table.
func (s *site) query(statement string) ([]string, error) {
	w, err := delta.OpenWarehouse(s.Context(), "warehouse")
	if err != nil {
		return nil, err
	}
	rows, err := w.Session().SQL(s.Context(), strings.ReplaceAll(statement, "TABLE", "delta.`"+s.location+"`"))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = rows.Export(s.Context(), &text, delta.ExportOptions{Format: "csv"})
	return strings.Fields(text.String()), err
}

func (s *site) want(lines ...string) {
	s.Helper()
	got, err := s.query("SELECT * FROM TABLE ORDER BY 1")
	s.must(err)
	if !slices.Equal(got, lines) {
		s.Fatalf("the table has %q, want %q", got, lines)
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *site) awaitRows(lines ...string) {
	s.Helper()
	s.await(strings.Join(lines, " "), func() bool {
		got, _ := s.query("SELECT * FROM TABLE ORDER BY 1")
		return slices.Equal(got, lines)
	})
}

// follow starts a run, and returns the function that stops it.
func (s *site) follow(source folder.Options, opts ingest.Options) (stop func()) {
	stopping := make(chan struct{})
	opts.Follow = true
	opts.Stop = stopping
	ended := make(chan error, 1)
	go func() {
		_, err := s.run(source, opts)
		ended <- err
	}()
	return func() {
		s.Helper()
		close(stopping)
		s.must(<-ended)
	}
}
