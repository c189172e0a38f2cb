package ingest_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/merge"
)

// A scriptedSource has so many records, and gives them in batches of a size.
type scriptedSource struct {
	records, size int
	batch         func(target ingest.Target, from, to int) ingest.Batch

	target ingest.Target
	next   int
}

func (s *scriptedSource) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	position, err := target.Position(ctx, "", "script")
	if err != nil {
		return nil, err
	}
	s.target = target
	s.next = 0
	for entry, err := range position.All(ctx) {
		if err != nil {
			return nil, err
		}
		s.next, _ = strconv.Atoi(entry.Value)
	}
	return s, nil
}

func (s *scriptedSource) Close() error { return nil }

func (s *scriptedSource) Next(context.Context, <-chan struct{}) ([]ingest.Batch, error) {
	if s.next == s.records {
		return nil, io.EOF
	}
	from := s.next
	s.next = min(from+s.size, s.records)
	b := s.batch(s.target, from, s.next)
	b.Source = "script"
	b.Position = []ingest.Entry{{Key: "next", Value: strconv.Itoa(s.next)}}
	return []ingest.Batch{b}, nil
}

// topicOf gives messages as lines of JSON, but finds those that are "?" bad by itself.
func topicOf(size int, messages ...string) *scriptedSource {
	return &scriptedSource{records: len(messages), size: size, batch: func(_ ingest.Target, from, to int) (b ingest.Batch) {
		var lines []ingest.Record
		var text strings.Builder
		for offset := from; offset < to; offset++ {
			r := ingest.Record{File: "topic/0", Line: int64(offset), Place: "offset " + strconv.Itoa(offset), Text: messages[offset]}
			if r.Text == "?" {
				b.Bad = append(b.Bad, ingest.BadRecord{Record: r, Err: errors.New("no message")})
			} else {
				lines = append(lines, r)
				text.WriteString(r.Text + "\n")
			}
		}
		if len(lines) > 0 {
			b.Rows = delta.ReadFiles(delta.FileOptions{Format: "json", Stdin: strings.NewReader(text.String())}, "-")
			b.Record = func(n int64) ingest.Record { return lines[n] }
		}
		return b
	}}
}

type ruledTable struct {
	*testing.T
	session     *delta.Session
	target, bad *delta.Table
}

func newRuledTable(t *testing.T, exists bool) ruledTable {
	w, err := delta.OpenWarehouse(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := ruledTable{T: t, session: w.Session()}
	if exists {
		r.query("CREATE TABLE t (id BIGINT, qty BIGINT, note STRING); ALTER TABLE t ADD CONSTRAINT positive CHECK (qty > 0); SELECT ''")
	}
	var errTarget, errBad error
	r.target, errTarget = w.Destination(t.Context(), "t")
	r.bad, errBad = w.Destination(t.Context(), "bad")
	if err := errors.Join(errTarget, errBad); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r ruledTable) query(script string) []string {
	r.Helper()
	f, err := r.session.SQL(r.Context(), script)
	if err != nil {
		r.Fatal(err)
	}
	values, err := delta.Collect[string](r.Context(), f)
	if err != nil {
		r.Fatal(err)
	}
	return values
}

func (r ruledTable) want(query string, want ...string) {
	r.Helper()
	if got := r.query(query); !slices.Equal(got, want) {
		r.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func (r ruledTable) load(source ingest.Source, wantBad int64) {
	r.Helper()
	result, err := ingest.Run(r.Context(), r.target, source, ingest.Options{BadRows: r.bad})
	if err != nil || result.BadRows != wantBad {
		r.Fatalf("%+v, %v; want %d bad rows", result, err, wantBad)
	}
}

func TestBadMessagesAreStoredOnceHoweverBatchesAreCut(t *testing.T) {
	messages := []string{"?", `{"id":1,"qty":1}`, `{"id":`, `{"id":2,"qty":0}`, `{"id":3,"qty":1}`, `{"id":2,"qty":0}`, `{"id":4,"qty":"x"}`, `{"id":5,"qty":1}`, `{"id":6,"qty":1}`}
	r := newRuledTable(t, true)
	for _, size := range []int{1, 4, 9} {
		r.query("RESTORE t TO VERSION AS OF 1; SELECT ''")
		r.load(topicOf(size, messages...), 5)
		r.want("SELECT string(id) FROM t ORDER BY 1", "1", "3", "5", "6")
		r.want("SELECT concat_ws(' ', file, line) FROM bad ORDER BY 1", "topic/0 0", "topic/0 2", "topic/0 3", "topic/0 5", "topic/0 6")
	}
}

func TestBadFirstMessagesWaitForTheTable(t *testing.T) {
	r := newRuledTable(t, false)
	r.load(topicOf(1, "?", "junk", `{"id":1}`), 2)
	r.want("SELECT string(id) FROM t", "1")
	r.want("SELECT text FROM bad ORDER BY line", "?", "junk")
}

func TestWrongFormatStopsEvenInBatchesOfOne(t *testing.T) {
	r := newRuledTable(t, true)
	_, err := ingest.Run(t.Context(), r.target, topicOf(1, slices.Repeat([]string{"a,b"}, 9)...), ingest.Options{BadRows: r.bad})
	if !errors.Is(err, deltaerr.TooManyBadRows) {
		t.Error(err)
	}
}

func TestBadMessageStopsARunWithItsPlace(t *testing.T) {
	for _, message := range []string{"?", "junk", `{"id":2,"qty":0}`} {
		r := newRuledTable(t, true)
		_, err := ingest.Run(t.Context(), r.target, topicOf(2, `{"id":1,"qty":1}`, message), ingest.Options{})
		if err == nil || !strings.Contains(err.Error(), "offset 1: ") || !strings.Contains(err.Error(), "BadRows") {
			t.Errorf("%s: %v", message, err)
		}
	}
}

func TestReplicaHoldsTheRowsThatMeetItsRules(t *testing.T) {
	changes := []struct {
		kind      merge.ChangeKind
		row       string
		keepsNote bool
	}{
		{merge.Insert, `{"id":1,"qty":1,"note":"a"}`, false},
		{merge.Insert, `{"id":2,"qty":0,"note":"b"}`, false},
		{merge.Insert, `{"id":3,"qty":0,"note":"c"}`, false},
		{merge.Insert, `{"id":4,"qty":1,"note":"d"}`, false},
		{merge.Insert, `{"id":5,"qty":0,"note":"e"}`, false},
		{merge.Update, `{"id":1,"qty":-1}`, true},
		{merge.Update, `{"id":2,"qty":2,"note":"b"}`, false},
		{merge.Delete, `{"id":3}`, false},
		{merge.Update, `{"id":4,"qty":2}`, true},
		{merge.Update, `{"id":5,"qty":2}`, true},
	}
	columns := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "qty", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "note", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	r := newRuledTable(t, true)
	r.load(&scriptedSource{records: len(changes), size: 5, batch: func(target ingest.Target, from, to int) ingest.Batch {
		b := ingest.Batch{Changes: target.NewChanges([]string{"id"})}
		for _, c := range changes[from:to] {
			rows, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, columns, strings.NewReader("["+c.row+"]"))
			one := merge.ChangeBatch{Rows: rows, Kinds: []merge.ChangeKind{c.kind}}
			if c.keepsNote {
				one.Unchanged = []merge.Cell{{Column: 2}}
			}
			if err := errors.Join(err, b.Changes.Add(one)); err != nil {
				t.Error(err)
			}
		}
		return b
	}}, 5)
	r.want("SELECT concat_ws(' ', id, qty, note) FROM t ORDER BY 1", "2 2 b", "4 2 d")
	r.want("SELECT text FROM bad WHERE text LIKE '%-1%'", `{"id":1,"qty":-1,"note":"a"}`)
}
