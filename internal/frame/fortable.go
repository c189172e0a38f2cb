package frame

import (
	"slices"
	"sync"

	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

// ForTable returns a frame that choose picks by the columns of the table that its rows are
// loaded into, which the load has at hand. If choose returns nil, it is f.
func (f *Frame) ForTable(choose func(table schema.Schema) *Frame) *Frame {
	var (
		mu        sync.Mutex
		chosenFor schema.Schema
		chosen    *Frame
	)
	// A load builds its frame several times, and must meet the same leaves.
	return f.unless(func(table schema.Schema) *Frame {
		mu.Lock()
		defer mu.Unlock()
		if !table.Identical(chosenFor) {
			chosen = choose(table)
			chosenFor = table
		}
		return chosen
	})
}

func (f *Frame) unless(choose func(table schema.Schema) *Frame) *Frame {
	either := &Frame{settings: f.settings, isFiles: f.isFiles, cleansNames: f.cleansNames}
	either.cleanFiles = func() *Frame { return f.cleanFiles().unless(choose) }
	either.build = func(a *action) (bind.Relation, error) {
		chosen := choose(slices.Concat(a.consumer.Columns, a.consumer.Withheld))
		if chosen == nil {
			return f.build(a)
		}
		return a.relation(chosen)
	}
	return either
}

// WithFieldsOf gives a column's structs the fields that only another type has, as NULL.
// other returns that type, given the frame's columns.
func (f *Frame) WithFieldsOf(name string, other func(columns schema.Schema) schema.Type) *Frame {
	return f.then(nil, func(b bind.Binder, r bind.Relation) (bind.Relation, error) {
		columns := r.Schema()
		own, _, err := columns.Resolve(schema.Path{name})
		if err != nil {
			return bind.Relation{}, err
		}
		keep := schema.MergeOptions{KeepTypes: true, Converts: func(_, _ schema.Type) bool { return true }}
		merged, err := schema.Merge(schema.Schema{own}.Plain(), schema.Schema{schema.Column(name, other(columns))}.Plain(), keep)
		if err != nil {
			return bind.Relation{}, err
		}
		editor := b.Edit(r)
		if err := editor.WithColumn(name, expr.ExactCast(expr.Name(name), merged[0].Type)); err != nil {
			return bind.Relation{}, err
		}
		return editor.Relation(), nil
	})
}
