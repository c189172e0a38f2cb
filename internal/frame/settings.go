package frame

import (
	"cmp"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/bind"
)

// settings are what a frame inherits from those that it is made from, and what
// together decide the engine in which it runs.
type settings struct {
	// engine is that of the first table in the frame, and nil if it has none.
	engine *Engine
	// options are the latest that With gave, or nil.
	options *options
}

// options are changes to an engine. They are kept as changes, since a frame with no
// table learns only from its consumer which engine they change.
type options struct {
	earlier *options
	change  func(*Engine)
}

// applyTo makes the changes, oldest first.
func (o *options) applyTo(e *Engine) {
	if o != nil {
		o.earlier.applyTo(e)
		o.change(e)
	}
}

func (o *options) includes(other *options) bool {
	return o != nil && (o == other || o.earlier.includes(other))
}

// or returns the settings of a join or a union, whose first frame has s.
func (s settings) or(second settings) settings {
	if s == (settings{}) {
		return second
	}
	return settings{engine: cmp.Or(s.engine, second.engine), options: s.options}
}

// engineOr returns the engine in which the frame runs: its own, or else fallback,
// or else the default, with the frame's options.
func (s settings) engineOr(fallback *Engine) *Engine {
	e := cmp.Or(s.engine, fallback)
	if e == nil {
		e = NewEngine()
	}
	if s.options == nil {
		return e
	}
	return e.changed(s.options.applyTo)
}

// With returns f with a change to the engine in which it runs.
func (f *Frame) With(change func(*Engine)) *Frame {
	defaults := NewEngine()
	changed := defaults.changed(change)
	if err := changed.Check(); err != nil {
		return Failed(err)
	}
	// A memory limit makes a budget each time that it is applied. The frame's actions
	// must share one, as those of a table do.
	budget := changed.Env.Memory
	own := &options{earlier: f.settings.options, change: func(e *Engine) {
		change(e)
		if budget != defaults.Env.Memory {
			e.Env.Memory = budget
		}
	}}
	build := func(a *action) (bind.Relation, error) { return a.relationWith(f, own) }
	with := &Frame{settings: settings{engine: f.settings.engine, options: own}, cache: f.cache, lookup: f.lookup, cleansNames: f.cleansNames, build: build}
	if f.isFiles {
		with.isFiles = true
		with.cleanFiles = func() *Frame { return f.cleanFiles().With(change) }
	}
	return with
}

// relationWith resolves a frame that was given options. Unless the action already runs
// with them, it is a later side of a join or a view, and they apply to its leaves alone.
func (a *action) relationWith(f *Frame, own *options) (bind.Relation, error) {
	if a.options.includes(own) {
		return a.relation(f)
	}
	inner := a.changed(own.applyTo)
	// Text can become a time after its frame is bound, where only the action's zone is known.
	if given := inner.Env.Zone; !sameZone(given, a.Zone, a.Now) {
		return bind.Relation{}, deltaerr.InvalidArgument.Errorf(
			"a frame with the time zone %s is part of one that runs in %s; give both the same zone, or Checkpoint the first", given, a.Zone)
	}
	outer, outerOptions := a.Engine, a.options
	defer func() {
		a.Engine = outer
		a.options = outerOptions
	}()
	a.Engine = inner
	a.options = own
	return a.relation(f)
}

// sameZone compares names, since each load of a zone gives another value, and offsets,
// since fixed zones may have any name or none.
func sameZone(a, b *time.Location, now time.Time) bool {
	_, offsetA := now.In(a).Zone()
	_, offsetB := now.In(b).Zone()
	return a.String() == b.String() && offsetA == offsetB
}
