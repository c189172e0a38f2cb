package merge_test

import (
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/txlog"
)

func TestLastRowOfASourceInOrderWins(t *testing.T) {
	inEverySetup(t, func(t *testing.T, s setup) {
		tb := s.create(t, pairs).add("(1, 'a'), (2, 'b')")
		source := sourceOf(tb.rowsOf(pairs + "| (1, 'z'), (3, 'y'), (NULL, 'x'), (1, 'c'), (3, 'd'), (NULL, 'e')"))
		source.InOrder = true
		tb.checked(func() (merge.Result, error) {
			return tb.engine().Upsert(t.Context(), source, merge.UpsertOptions{On: []string{"id"}})
		})
		tb.expect("(1, 'c'), (2, 'b'), (3, 'd'), (NULL, 'e')")
	})
}

func TestFlaggedRowsOfASourceInOrderDelete(t *testing.T) {
	inEverySetup(t, func(t *testing.T, s setup) {
		tb := s.create(t, pairs).add("(1, 'a'), (2, 'b'), (3, 'c')")
		source := sourceOf(tb.rowsOf(pairs + ", gone boolean | (1, 'z', NULL), (1, NULL, true), (2, NULL, true), (2, 'y', false), (4, NULL, true)"))
		opts := merge.UpsertOptions{On: []string{"id"}, InOrder: true, DeleteFlag: "gone", MergeSchema: true}
		tb.checked(func() (merge.Result, error) { return tb.engine().Upsert(t.Context(), source, opts) })
		tb.expect("(2, 'y'), (3, 'c')")
	})
}

func TestIDsOfASourcesBatchesAreRecorded(t *testing.T) {
	tb := setup{}.create(t, pairs)
	upsert := func(txns ...txlog.Txn) (merge.Result, error) {
		source := sourceOf(tb.rowsOf(pairs + "| (1, 'a')"))
		source.Txns = txns
		return tb.engine().Upsert(t.Context(), source, merge.UpsertOptions{On: []string{"id"}})
	}
	must(upsert(txlog.Txn{App: "a", Version: 2}, txlog.Txn{App: "b"}, txlog.Txn{App: "a", Version: 1}))(t)
	equal(t, tb.snapshot().Records(txlog.Txn{App: "a", Version: 2}), true)
	equal(t, tb.snapshot().Records(txlog.Txn{App: "b"}), true)
	tb.refuses(deltaerr.ConcurrentTransaction, `version 0 of "b"`, func() (merge.Result, error) {
		return upsert(txlog.Txn{App: "a", Version: 3}, txlog.Txn{App: "b"})
	})
}
