package ingest_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type record struct {
	Key   int64 `delta:"key"`
	Value int64 `delta:"value"`
}

func byValue(a, b record) int { return cmp.Compare(a.Value, b.Value) }

// records returns those with the values from..to-1, whose keys repeat after every 5.
func records(from, to int64) (all []record) {
	for value := from; value < to; value++ {
		all = append(all, record{Key: value % 5, Value: value})
	}
	return all
}

// lastOfEachKey returns what a keyed table holds after some of [records].
func lastOfEachKey(all []record) []record { return all[max(len(all)-5, 0):] }

// A journal is a source whose position is an offset in its records.
type journal struct {
	name string
	// perBatch is how many records a batch takes.
	perBatch   int
	readsAhead bool
	// opening and giving, if set, are called by Open, and by Next with each batch.
	opening func(context.Context) error
	giving  func(*ingest.Batch) error

	mu      sync.Mutex
	records []record
	// held counts the batches that were given and are not done with.
	opens, closes, held atomic.Int64
}

func newJournal(n int64, perBatch int) *journal {
	return &journal{name: "journal", perBatch: perBatch, records: records(0, n)}
}

func (j *journal) add(more []record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.records = append(j.records, more...)
}

func (j *journal) from(offset int) []record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.records[offset:]
}

func (j *journal) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	if j.opening != nil {
		if err := j.opening(ctx); err != nil {
			return nil, err
		}
	}
	position, err := target.Position(ctx, "", j.name)
	if err != nil {
		return nil, err
	}
	r := &journalReader{journal: j, follows: target.Limits().Follow}
	for entry, err := range position.All(ctx) {
		if err != nil {
			return nil, err
		}
		r.offset = must(strconv.Atoi(entry.Value))
	}
	j.opens.Add(1)
	if j.readsAhead {
		return aheadReader{r}, nil
	}
	return r, nil
}

type journalReader struct {
	*journal
	follows bool
	offset  int
}

type aheadReader struct{ *journalReader }

func (aheadReader) ReadsAhead() {}

func (r *journalReader) Next(ctx context.Context, _ <-chan struct{}) ([]ingest.Batch, error) {
	left := r.from(r.offset)
	if len(left) == 0 && !r.follows {
		return nil, io.EOF
	}
	if len(left) == 0 {
		time.Sleep(time.Millisecond)
		return nil, ctx.Err()
	}
	taken := left[:min(len(left), r.perBatch)]
	r.offset += len(taken)
	b := ingest.Batch{
		Source:   r.name,
		Rows:     delta.FromSlice(taken),
		Position: []ingest.Entry{{Key: "offset", Value: strconv.Itoa(r.offset)}},
		Input:    []string{"up to " + strconv.Itoa(r.offset)},
		Lag:      ingest.Lag{Records: int64(len(left) - len(taken))},
		Done:     func() { r.held.Add(-1) },
	}
	if r.giving != nil {
		if err := r.giving(&b); err != nil {
			return nil, err
		}
	}
	r.held.Add(1)
	return []ingest.Batch{b}, nil
}

func (r *journalReader) Close() error {
	r.closes.Add(1)
	return nil
}

// A script is a source of some rounds of batches, whatever the positions are.
type script [][]ingest.Batch

func (s script) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	for _, b := range slices.Concat(s...) {
		if _, err := target.Position(ctx, b.Table, b.Source); err != nil {
			return nil, err
		}
	}
	return &s, nil
}

func (s *script) Next(context.Context, <-chan struct{}) ([]ingest.Batch, error) {
	if len(*s) == 0 {
		return nil, io.EOF
	}
	round := (*s)[0]
	*s = (*s)[1:]
	return round, nil
}

func (s *script) Close() error { return nil }

// A site is a warehouse in memory, with one table t. Each use has a handle of its own, as
// another process would.
type site struct {
	*testing.T
	open storage.Opener
	// ahead is added to the clock.
	ahead time.Duration
	notes *notes
}

func newSite(t *testing.T) site {
	return site{T: t, open: new(storage.Memory).Open, notes: new(notes)}
}

func (s site) through(wrap func(storage.Store) storage.Store) site {
	s.open = storagetest.WrapAll(s.open, wrap)
	return s
}

func (s site) warehouse() *delta.Warehouse {
	return must(delta.OpenWarehouse(s.Context(), "memory://lake", delta.WithStorage(s.open),
		delta.WithClock(func() time.Time { return time.Now().Add(s.ahead) }),
		delta.WithLogger(slog.New(slog.NewTextHandler(s.notes, nil)))))
}

func (s site) table() *delta.Table { return must(s.warehouse().Destination(s.Context(), "t")) }

func (s site) sql(statements string) {
	s.Helper()
	if _, err := s.warehouse().Session().Exec(s.Context(), delta.CommitOptions{}, statements); err != nil {
		s.Fatal(err)
	}
}

func (s site) try(source ingest.Source, opts ingest.Options) (ingest.Result, error) {
	t, err := s.warehouse().Destination(s.Context(), "t")
	if err != nil {
		return ingest.Result{}, err
	}
	return ingest.Run(s.Context(), t, source, opts)
}

func (s site) run(source ingest.Source, opts ingest.Options) ingest.Result {
	s.Helper()
	result, err := s.try(source, opts)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

// follow starts a run, and returns what stops it.
func (s site) follow(source ingest.Source, opts ingest.Options) (stop func() ingest.Result) {
	stopping := make(chan struct{})
	opts.Follow = true
	opts.Stop = stopping
	var result ingest.Result
	var running sync.WaitGroup
	running.Go(func() {
		var err error
		if result, err = s.try(source, opts); err != nil {
			s.Error(err)
		}
	})
	stop = sync.OnceValue(func() ingest.Result {
		close(stopping)
		running.Wait()
		return result
	})
	return stop
}

func (s site) rows() ([]record, error) {
	rows, err := delta.Collect[record](s.Context(), s.table().Read())
	slices.SortFunc(rows, byValue)
	return rows, err
}

func (s site) want(want []record) {
	s.Helper()
	if got, err := s.rows(); err != nil || !slices.Equal(got, want) {
		s.Fatalf("the table has %v, %v; want %v", got, err, want)
	}
}

// await waits for the table to have some rows.
func (s site) await(want []record) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if got, err := s.rows(); err == nil && slices.Equal(got, want) {
			return
		}
	}
	s.want(want)
}

func (s site) wantError(err, kind error, mention string) {
	s.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mention) {
		s.Fatalf("got the error %v, want %v with %q", err, kind, mention)
	}
}

func (s site) wantNote(mention string) {
	s.Helper()
	if !strings.Contains(s.notes.String(), mention) {
		s.Errorf("no note has %q:\n%s", mention, s.notes)
	}
}

// notes are a log's text.
type notes struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (n *notes) Write(text []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.Write(text)
}

func (n *notes) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.String()
}

func keyed() ingest.Options {
	return ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"key"}}}
}

// eachWay runs a test for appends and for upserts. final gives the table after some records.
func eachWay(t *testing.T, test func(s site, opts ingest.Options, final func([]record) []record)) {
	t.Parallel()
	t.Run("append", func(t *testing.T) {
		t.Parallel()
		test(newSite(t), ingest.Options{}, slices.Clone)
	})
	t.Run("upsert", func(t *testing.T) {
		t.Parallel()
		test(newSite(t), keyed(), lastOfEachKey)
	})
}
