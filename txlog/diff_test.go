package txlog_test

import (
	"fmt"
	"testing"

	"github.com/deltastore/deltastore/storage/storagetest"
	"github.com/deltastore/deltastore/txlog"
)

func TestVersionsThatAreComparedReadTheirCheckpointOnce(t *testing.T) {
	tb := newTable(t)
	tb.appendUpTo(11)
	tb.commit(tb.removeOf("f2", "f3", "f11"))
	tb.commit(appendOf("f3", "new"))

	var calls storagetest.Counter
	log := tb.through(calls.Wrap(tb.store)).Log
	current := must(log.Latest(t.Context()))
	old := must(log.At(t.Context(), 11))
	have := tb.files(current)
	calls.Reset()
	shared := tb.files(old)
	equal(t, calls.Count("", ""), 0)

	apart := tb.files(must(tb.reopen().At(t.Context(), 11)))
	for _, want := range []*txlog.Files{shared, apart} {
		names := func(files *txlog.Files, positions []int) (paths []string) {
			for _, i := range positions {
				paths = append(paths, files.Path(i))
			}
			return paths
		}
		added, removed := have.Diff(want)
		equal(t, fmt.Sprint(names(have, added), names(want, removed)), "[new] [f2 f11]")
	}
}

func TestSpacedActionsAreRead(t *testing.T) {
	tb := newTable(t)
	tb.put(logKey(1, "json"), `{"commitInfo": {"operation": "WRITE"}}`, `{"add": {"path": "a"}}`, `{"add": {"path": "b"}}`)
	tb.put(logKey(2, "json"), `{"add": null, "remove": {"path": "a"}}`)
	equal(t, tb.paths(), "b")
	equal(t, must(tb.History(t.Context(), 2))[1].Operation, "WRITE")
}
