package merge_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/maintain"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
)

type record map[string]any

// A database is the model: a list of rows that is changed at random, and logs what it does.
type database struct {
	*testing.T
	*rand.Rand
	key     []string
	columns schema.Schema
	rows    []record

	log     *merge.Changes
	pending merge.ChangeBatch
	logged  []record
}

func (d *database) batchOf(rows []record) merge.ChangeBatch {
	b := d.pending
	b.Schema = d.columns
	b.Rows = batchtest.Parse(d, d.columns.AsNullable(), string(must(json.Marshal(append([]record{}, rows...)))(d)))
	return b
}

func (d *database) flush() {
	if err := d.log.Add(d.batchOf(d.logged)); err != nil {
		d.Fatal(err)
	}
	d.pending, d.logged = merge.ChangeBatch{}, nil
}

func (d *database) note(kind merge.ChangeKind, r record) {
	d.Log(kind, r)
	d.pending.Kinds = append(d.pending.Kinds, kind)
	d.logged = append(d.logged, r)
}

// identity returns what tells a row.
func (d *database) identity(r record) record {
	r = maps.Clone(r)
	maps.DeleteFunc(r, func(name string, _ any) bool { return d.key != nil && !slices.Contains(d.key, name) })
	return r
}

func (d *database) has(r record) bool {
	return d.key != nil && slices.ContainsFunc(d.rows, func(other record) bool { return maps.Equal(d.identity(r), d.identity(other)) })
}

// value draws from few values, so that keys are used again and rows repeat.
func (d *database) value(f schema.Field) any {
	switch {
	case f.Name == "id":
		return d.IntN(4 + 4*len(d.key))
	case f.Nullable && d.IntN(4) == 0:
		return nil
	case f.Name == "p" || d.key == nil:
		return fmt.Sprint(d.IntN(2))
	}
	return fmt.Sprint(d.IntN(1000))
}

func (d *database) insert() {
	r := record{}
	for _, f := range d.columns {
		r[f.Name] = d.value(f)
	}
	if !d.has(r) {
		d.rows = append(d.rows, r)
		d.note(merge.Insert, r)
	}
}

func (d *database) update(i int) {
	old := d.rows[i]
	next, sent := maps.Clone(old), record{}
	for _, f := range d.columns {
		if d.IntN(3) == 0 {
			next[f.Name] = d.value(f)
		}
	}
	moves := !maps.Equal(d.identity(old), d.identity(next))
	if moves && d.has(next) {
		return
	}
	d.rows[i] = next
	hasBefore := moves || d.key == nil || d.IntN(4) == 0
	if hasBefore {
		d.note(merge.Before, d.identity(old))
	}
	for column, f := range d.columns {
		mayOmit := old[f.Name] != nil && old[f.Name] == next[f.Name] && (hasBefore || !slices.Contains(d.key, f.Name))
		if mayOmit && d.IntN(5) > 0 {
			d.pending.Unchanged = append(d.pending.Unchanged, merge.Cell{Row: len(d.logged), Column: column})
		} else {
			sent[f.Name] = next[f.Name]
		}
	}
	d.note(merge.Update, sent)
}

func (d *database) step() {
	switch n := d.IntN(100); {
	case n < 1:
		d.Log("truncate")
		d.flush()
		d.log.Truncate()
		d.rows = nil
	case n < 3:
		d.flush()
		d.columns = append(slices.Clip(d.columns), schema.Column(fmt.Sprint("c", len(d.columns)), schema.Of(schema.String)))
	case n < 13:
		d.flush()
	case n < 43 || len(d.rows) == 0:
		d.insert()
	case n < 53:
		i := d.IntN(len(d.rows))
		d.note(merge.Delete, d.identity(d.rows[i]))
		d.rows = slices.Delete(d.rows, i, i+1)
	default:
		d.update(d.IntN(len(d.rows)))
	}
}

// After each batch the table equals the database, whatever its features, and although
// other writers that change no value commit first.
func TestAppliedChangesFollowTheDatabase(t *testing.T) {
	for seed := range sized[uint64](600, 60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &database{T: t, Rand: rand.New(rand.NewPCG(seed, 2))}
			d.key = [][]string{{"id"}, {"id"}, {"p", "id"}, nil}[d.IntN(4)]
			d.columns = must(schema.Parse("id int NOT NULL, p string, a string NOT NULL, b string"))(t)
			features := []string{vectors, feed, tracking, "delta.columnMapping.mode=name"}
			s := with(slices.DeleteFunc(features, func(string) bool { return d.IntN(2) == 0 })...)
			if d.IntN(4) == 0 {
				s.memory = 1
			}
			tb := s.define(t, d.columns, []string{"p"}[:d.IntN(2)]...)
			winners := []func(){
				func() {
					rival := tb.rival()
					if _, _, err := maintain.Optimize(t.Context(), rival.env, rival.log, maintain.OptimizeOptions{}); err != nil {
						t.Error(err)
					}
				},
				func() { tb.rival().run(fmt.Sprint("UPDATE t SET a = a WHERE id % 3 = ", d.IntN(3))) },
			}
			for range 5 {
				d.log = tb.newChanges(d.key...)
				for range 1 + d.IntN(40) {
					d.step()
				}
				d.flush()
				loser := tb.racing(slices.Repeat([]func(){func() { winners[d.IntN(2)]() }}, d.IntN(3))...)
				t.Log("apply")
				tb.checked(loser.applying(d.log))
				want := slices.Sorted(slices.Values(batchtest.Lines(d.batchOf(d.rows).Rows)))
				equal(t, tb.read(tb.snapshot(), scan.Options{}), want)
			}
			tb.checkNoOrphans()
		})
	}
}
