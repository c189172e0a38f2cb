package landing

import (
	"bytes"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltastore/deltastore/internal/frame"
)

// A site is a working directory, and what a table there remembers.
type site struct {
	*testing.T
	engine  *frame.Engine
	entries map[string]string
	log     bytes.Buffer
	// clock gives each file a later time than the last, long ago.
	clock time.Time
}

func newSite(t *testing.T) *site {
	t.Chdir(t.TempDir())
	s := &site{T: t, engine: frame.NewEngine(), entries: map[string]string{}, clock: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)}
	s.engine.Env.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) put(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(name), 0o777))
	s.must(os.WriteFile(name, []byte(text), 0o666))
	s.touch(name)
}

func (s *site) touch(name string) {
	s.clock = s.clock.Add(time.Minute)
	s.must(os.Chtimes(name, s.clock, s.clock))
}

func (s *site) move(from, to string) {
	s.must(os.MkdirAll(filepath.Dir(to), 0o777))
	s.must(os.Rename(from, to))
}

func (s *site) tracker(options Options) *Tracker {
	s.Helper()
	if options.Locations == nil {
		options.Locations = []string{"in"}
	}
	t := NewTracker(s.engine, options)
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		s.must(t.Remember(key, s.entries[key]))
	}
	return t
}

func (s *site) commit(b Batch) (names []string) {
	for _, e := range b.Entries {
		s.entries[e.Key] = e.Value
	}
	for _, f := range b.Files {
		names = append(names, f.Name)
	}
	return names
}

// run loads as a new process would, checks which files it took, and returns those held.
func (s *site) run(options Options, want ...string) error {
	s.Helper()
	t := s.tracker(options)
	s.must(t.ScanSettled(s.Context()))
	b, err := t.Take(s.Context(), Limits{})
	s.must(err)
	if got := s.commit(b); !slices.Equal(got, want) {
		s.Fatalf("took %q, want %q\n%s", got, want, &s.log)
	}
	return t.Held()
}

func (s *site) loads(want ...string) {
	s.Helper()
	s.must(s.run(Options{}, want...))
}

func (s *site) contains(text, want string) {
	s.Helper()
	if !strings.Contains(text, want) {
		s.Fatalf("%q lacks %q", text, want)
	}
}

func (s *site) csv(rows *frame.Frame) string {
	s.Helper()
	var text strings.Builder
	s.must(rows.Export(s.Context(), &text, frame.ExportOptions{Format: "csv"}))
	return text.String()
}

func at(locations ...string) Options { return Options{Locations: locations} }
