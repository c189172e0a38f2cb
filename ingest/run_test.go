package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

func TestEachRunLoadsWhatIsNew(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, final func([]record) []record) {
		j := newJournal(20, 8)
		var told []string
		opts.OnCommit = func(c ingest.Commit) {
			told = append(told, fmt.Sprint(c.Table, " ", c.Version, " ", c.Lag.Records))
		}
		result := s.run(j, opts)
		s.want(final(j.records))
		if result.Commits != 3 || result.Inserted != int64(len(final(j.records))) || !result.CaughtUp {
			s.Errorf("the result is %+v", result)
		}
		s.run(j, opts)
		j.add(records(20, 22))
		s.run(j, opts)
		s.want(final(j.records))
		if want := []string{"default.t 0 12", "default.t 1 4", "default.t 2 0", "default.t 3 0"}; !slices.Equal(told, want) {
			s.Errorf("the commits are %q, want %q", told, want)
		}
	})
}

func TestTwoCopiesLoadEachRecordOnce(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, final func([]record) []record) {
		// Both have read their first batch before either commits.
		var gave, running sync.WaitGroup
		gave.Add(2)
		var commits atomic.Int64
		for i := range 2 {
			j := newJournal(60, 3)
			j.readsAhead = i == 0
			meet := sync.OnceFunc(func() { gave.Done(); gave.Wait() })
			j.giving = func(*ingest.Batch) error { meet(); return nil }
			running.Go(func() {
				result, err := s.try(j, opts)
				if err != nil || j.held.Load() != 0 || j.opens.Load() != j.closes.Load() {
					s.Errorf("%v, with %d batches held, and %d of %d readers closed", err, j.held.Load(), j.closes.Load(), j.opens.Load())
				}
				commits.Add(result.Commits)
			})
		}
		running.Wait()
		s.want(final(records(0, 60)))
		if commits.Load() != 20 {
			s.Errorf("they made %d commits", commits.Load())
		}
	})
}

func TestTwoSourcesFeedOneTable(t *testing.T) {
	s := newSite(t)
	var running sync.WaitGroup
	for i, name := range []string{"first", "Second/../source"} {
		j := &journal{name: name, perBatch: 2, records: records(int64(i)*20, int64(i+1)*20)}
		running.Go(func() {
			for range 2 {
				if _, err := s.try(j, ingest.Options{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	s.want(records(0, 40))
}

func TestAFollowerRidesOutItsSource(t *testing.T) {
	eachWay(t, func(s site, opts ingest.Options, final func([]record) []record) {
		j := newJournal(6, 2)
		var opens, batches int
		j.opening = func(context.Context) error {
			if opens++; opens == 2 {
				return ingest.Passing(errors.New("connection refused"))
			}
			return nil
		}
		j.giving = func(*ingest.Batch) error {
			if batches++; batches == 2 {
				return ingest.Passing(fmt.Errorf("connection lost: %w", io.EOF))
			}
			return nil
		}
		stop := s.follow(j, opts)
		defer stop()
		s.await(final(records(0, 6)))
		j.add(records(6, 9))
		s.await(final(records(0, 9)))
		if result := stop(); result.Commits != 5 || result.CaughtUp {
			s.Errorf("the result is %+v", result)
		}
		s.wantNote("connection refused")
	})
}

func TestARunThatDoesNotFollowGivesUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	down := errors.New("the server is down")
	for failure, want := range map[error]int{down: 1, ingest.Passing(down): 5} {
		tries := 0
		_, err := s.try(&journal{opening: func(context.Context) error { tries++; return failure }}, ingest.Options{})
		if !errors.Is(err, down) || tries != want {
			t.Errorf("got %v after %d tries, want %d", err, tries, want)
		}
	}
}

// A lastWord is a source whose one call of Next returns both a batch and an error.
type lastWord struct {
	script
	err error
}

func (l lastWord) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	_, err := l.script.Open(ctx, target)
	return &l, err
}

func (l *lastWord) Next(context.Context, <-chan struct{}) ([]ingest.Batch, error) {
	return l.script[0], l.err
}

func TestBatchesMayComeWithTheEnd(t *testing.T) {
	s := newSite(t)
	last := script{{{Rows: delta.FromSlice(records(0, 2)), Position: at("2")}}}
	_, err := s.try(lastWord{last, io.ErrUnexpectedEOF}, ingest.Options{})
	s.wantError(err, io.ErrUnexpectedEOF, "")
	if result := s.run(lastWord{last, io.EOF}, ingest.Options{}); !result.CaughtUp {
		t.Error("it has not caught up")
	}
	s.want(records(0, 2))
}

func TestStopCommitsWhatWasRead(t *testing.T) {
	for _, readsAhead := range []bool{false, true} {
		s := newSite(t)
		stop := make(chan struct{})
		j := newJournal(20, 2)
		j.readsAhead = readsAhead
		j.giving = func(b *ingest.Batch) error {
			if b.Position[0].Value == "6" {
				close(stop)
			}
			return nil
		}
		if result := s.run(j, ingest.Options{Stop: stop}); result.CaughtUp {
			t.Error("it says that it has caught up")
		}
		s.want(records(0, 6))
	}
}

func TestStopDoesNotWaitForASourceToOpen(t *testing.T) {
	stop := make(chan struct{})
	j := &journal{opening: func(ctx context.Context) error {
		close(stop)
		<-ctx.Done()
		return ctx.Err()
	}}
	newSite(t).run(j, ingest.Options{Follow: true, Stop: stop})
}

func TestCancellingGivesUpTheBatch(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j := newJournal(20, 2)
	_, err := ingest.Run(ctx, s.table(), j, ingest.Options{Follow: true, OnCommit: func(ingest.Commit) { cancel() }})
	s.wantError(err, context.Canceled, "")
	s.want(records(0, 2))
	s.run(j, ingest.Options{})
	s.want(j.records)
}

func TestReadingOverlapsCommittingByOneBatch(t *testing.T) {
	s := newSite(t)
	j := newJournal(10, 1)
	j.readsAhead = true
	secondGiven := make(chan struct{})
	var acknowledged []string
	j.giving = func(b *ingest.Batch) error {
		offset := b.Position[0].Value
		if offset == "2" {
			close(secondGiven)
		}
		if j.held.Load() > 1 {
			t.Errorf("batch %s is read while %d are held", offset, j.held.Load())
		}
		b.Committed = func() { acknowledged = append(acknowledged, fmt.Sprint(offset, "=", len(must(s.rows())))) }
		return nil
	}
	s.through(func(store storage.Store) storage.Store {
		return storagetest.Intercept(store, func(call storagetest.Call, do func() error) error {
			if isCommit(call) {
				<-secondGiven
			}
			return do()
		})
	}).run(j, ingest.Options{})
	if got := strings.Join(acknowledged, " "); got != "1=1 2=2 3=3 4=4 5=5 6=6 7=7 8=8 9=9 10=10" {
		t.Errorf("the offsets and the rows that the table then had are %s", got)
	}
}

func TestUpkeepRunsBesideTheCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	j := newJournal(70, 1)
	s.run(j, ingest.Options{})
	s.want(j.records)
	if version := must(s.table().Version(t.Context())); version < 70 || j.opens.Load() != 1 {
		t.Errorf("the table is at version %d, and the source was opened %d times", version, j.opens.Load())
	}
}

func TestADatabaseHasAPositionInEachTable(t *testing.T) {
	s := newSite(t)
	batch := func(table string, n int64) ingest.Batch {
		return ingest.Batch{Table: table, Rows: delta.FromSlice(records(0, n)), Position: []ingest.Entry{{Key: "at", Value: table}}}
	}
	w := s.warehouse()
	must(ingest.RunDatabase(t.Context(), w, "shop", script{{batch("a", 1), batch("b", 2)}, {batch("a", 3)}}, ingest.Options{}))
	for name, want := range map[string]int64{"shop.a": 4, "shop.b": 2} {
		if got := must(must(w.Table(t.Context(), name)).Read().Count(t.Context())); got != want {
			t.Errorf("%s has %d rows, want %d", name, got, want)
		}
	}
	for _, name := range []string{"", "../a", "x.a"} {
		_, err := ingest.RunDatabase(t.Context(), w, "shop", script{{batch(name, 1)}}, ingest.Options{})
		s.wantError(err, deltaerr.ErrInvalid, name)
	}
	_, err := s.try(script{{batch("a", 1)}}, ingest.Options{})
	s.wantError(err, deltaerr.ErrInvalid, "needs a database")
}

func TestRefusedOptions(t *testing.T) {
	s := newSite(t)
	for mention, opts := range map[string]ingest.Options{
		"negative":       {BatchDelay: -1},
		"missing keys":   {Upsert: &delta.UpsertOptions{On: []string{"key"}, DeleteMissing: true}},
		"transaction id": {CommitOptions: delta.CommitOptions{Txn: delta.Txn{App: "a"}}},
		"its key":        {Upsert: &delta.UpsertOptions{}},
	} {
		_, err := s.try(newJournal(1, 1), opts)
		s.wantError(err, deltaerr.ErrInvalid, mention)
	}
}

func TestAdviceNamesOptionsThatExist(t *testing.T) {
	for _, option := range deltaerr.Options() {
		name, isOurs := strings.CutPrefix(option.String(), "ingest.Options.")
		if _, exists := reflect.TypeFor[ingest.Options]().FieldByName(name); isOurs && !exists {
			t.Errorf("there is no %s", option)
		}
	}
}
