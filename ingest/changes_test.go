package ingest_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
)

// A changeLog is a source with a batch for each of its transactions.
type changeLog struct {
	transactions []merge.ChangeBatch
	// opened, if set, is called once the position has been read for the first time.
	opened func()
}

func (l *changeLog) add(t *testing.T, rows string, kinds ...merge.ChangeKind) {
	columns := must(schema.Parse("Key bigint, Value bigint"))
	l.transactions = append(l.transactions, merge.ChangeBatch{Rows: batchtest.Parse(t, columns, rows), Kinds: kinds})
}

func (l *changeLog) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	position, err := target.Position(ctx, "", "log")
	if err != nil {
		return nil, err
	}
	done := 0
	for entry, err := range position.All(ctx) {
		done = must(strconv.Atoi(must(entry, err).Value))
	}
	if opened := l.opened; opened != nil {
		l.opened = nil
		opened()
	}
	var rounds script
	for i := done; i < len(l.transactions); i++ {
		changes := target.NewChanges([]string{"Key"})
		if err := changes.Add(l.transactions[i]); err != nil {
			return nil, err
		}
		rounds = append(rounds, []ingest.Batch{{Source: "log", Changes: changes, Position: at(strconv.Itoa(i + 1))}})
	}
	return &rounds, nil
}

func TestChangesAreAppliedOnce(t *testing.T) {
	s := newSite(t)
	opts := ingest.Options{CleanNames: true}
	source := new(changeLog)
	source.add(t, `[{"Key": 1, "Value": 10}, {"Key": 2, "Value": 20}]`, merge.Insert, merge.Insert)
	source.add(t, `[{"Key": 3, "Value": 30}, {"Key": 3}]`, merge.Insert, merge.Delete)
	s.run(source, opts)
	if snap := s.snapshot(); snap.Version() != 1 || snap.Schema()[0].Name != "key" {
		t.Errorf("version %d has (%s); want clean names, and a position for changes that undo each other", snap.Version(), snap.Schema())
	}

	// A row that another copy has deleted first is no sign of drift.
	source.add(t, `[{"Key": 1}]`, merge.Delete)
	source.opened = func() { s.run(source, opts) }
	s.run(source, opts)
	s.want([]record{{Key: 2, Value: 20}})

	s.sql("DELETE FROM t")
	source.add(t, `[{"Key": 2, "Value": 21}]`, merge.Update)
	_, err := s.try(source, opts)
	s.wantError(err, deltaerr.Drifted, "key = 2")

	_, err = s.try(source, ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"key"}}})
	s.wantError(err, deltaerr.InvalidArgument, "ingest.Options.Upsert")
}

func TestCopyDoesNotReplaceAHistory(t *testing.T) {
	s := newSite(t)
	s.run(script{{{Rows: delta.FromSlice(records(0, 3))}}}, ingest.Options{Properties: map[string]string{"deltastore.keepHistory": "true"}})
	_, err := s.try(script{{{Rows: delta.FromSlice(records(3, 4)), Replace: true}}}, ingest.Options{StartOver: true})
	s.wantError(err, deltaerr.UnsupportedFeature, "is a history")
	s.want(records(0, 3))
}
