package sidestate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/internal/write"
)

func (tb *table) openMap() *sidestate.Map {
	tb.T.Helper()
	return must(sidestate.OpenMap(tb.T.Context(), tb.Env, tb.Log, tb.Snapshot(), name))(tb.T)
}

// tryChange appends no rows, with a change of a map as its rider.
func (tb *table) tryChange(c *sidestate.MapChange) error {
	rows := batch.Stream{Schema: tb.Snapshot().Schema(), Batches: batch.Of()}
	opts := write.SaveOptions{Mode: write.Append, Commit: commit.Options{Riders: []commit.Rider{c.Rider()}}}
	_, err := write.Save(tb.T.Context(), tb.Env, tb.Log, rows, opts)
	return err
}

func (tb *table) change(m *sidestate.Map, entries ...sidestate.Entry) *sidestate.Map {
	tb.T.Helper()
	c := m.Put(entries)
	must(0, tb.tryChange(c))(tb.T)
	return c.Committed()
}

func TestAMapHoldsTheLastValueOfEachKey(t *testing.T) {
	tb := newTable(t, "")
	rng := rand.New(rand.NewPCG(1, 2))
	model := map[string]string{}
	m := tb.openMap()
	for range 30 {
		entries := make([]sidestate.Entry, rng.IntN(20))
		for i := range entries {
			entries[i] = sidestate.Entry{Key: fmt.Sprint("é", rng.IntN(40)), Value: []string{"", "a", "b", "c"}[rng.IntN(4)]}
			model[entries[i].Key] = entries[i].Value
		}
		m = tb.change(m, entries...)
		var want []sidestate.Entry
		for _, key := range slices.Sorted(maps.Keys(model)) {
			if model[key] != "" {
				want = append(want, sidestate.Entry{Key: key, Value: model[key]})
			}
		}
		for _, m := range []*sidestate.Map{m, tb.openMap()} {
			var got []sidestate.Entry
			for entry, err := range m.All(t.Context()) {
				got = append(got, must(entry, err)(t))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
}

func TestAMapChangesOnlyAsItWasRead(t *testing.T) {
	tb := newTable(t, "")
	entry := sidestate.Entry{Key: "k", Value: "v"}
	empty := tb.openMap()
	forgotten := sidestate.ForgottenMap(tb.Env, tb.Log, tb.Snapshot(), name)
	first := tb.change(empty, entry)
	tb.pass(2)
	second := tb.change(first, entry)
	files := len(tb.files(""))
	for _, stale := range []*sidestate.Map{empty, forgotten, first} {
		tabletest.WantError(t, tb.tryChange(stale.Put([]sidestate.Entry{entry})), sidestate.ErrMoved, "nothing was committed")
	}
	if len(tb.files("")) != files {
		t.Error("a refused change has left files")
	}
	tb.restore(1)
	tabletest.WantError(t, tb.tryChange(second.Put(nil)), sidestate.ErrMoved, "")
	tb.change(first, entry)
}

func TestAChangeToAMapCostsNoMoreAsThatGrows(t *testing.T) {
	cost := func(size int) int {
		tb := newTable(t, "")
		entries := make([]sidestate.Entry, size)
		for i := range entries {
			entries[i] = sidestate.Entry{Key: fmt.Sprint("file", i), Value: "loaded"}
		}
		m := tb.change(tb.openMap(), entries...)
		before := tb.bytes("Write") + tb.bytes("ReadAt")
		for i := range 20 {
			m = tb.change(m, sidestate.Entry{Key: fmt.Sprint("new", i), Value: "loaded"})
		}
		return tb.bytes("Write") + tb.bytes("ReadAt") - before
	}
	if small, large := cost(1000), cost(20_000); large > small*11/10 {
		t.Errorf("changes to a small map move %d bytes, and to a large one %d", small, large)
	}
}
