package merge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/carried"
	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// A BadRowsTable is a *delta.Table, which this package cannot name.
type BadRowsTable interface {
	Location() string
}

type carriedSieve = carried.Value[*badrows.Sieve]

// A rowTrial tells whether an upsert could store some of its source's rows.
type rowTrial struct {
	whole *write.Trial
	// compared names all that is used of a row that deletes its key.
	compared []string
	// These are positions in the rows, or -1.
	deletes, unchanged int
	// byUnchanged has the trial for each value of the column unchanged, and for "".
	byUnchanged map[string]*write.Trial
}

func (u upsert) newRowTrial(e *env.Env, layout *txlog.Layout, source schema.Schema) (*rowTrial, error) {
	whole, err := write.NewTrial(e, layout, source, expr.Exact)
	if err != nil {
		return nil, err
	}
	t := &rowTrial{whole: whole, deletes: source.Index(deleteColumn), unchanged: -1}
	t.compared = lists.Map(u.compared(), func(path schema.Path) string { return path[0] })
	t.byUnchanged = map[string]*write.Trial{"": whole.AsUpdates()}
	if u.hasEnvelope {
		t.unchanged = source.Index(debezium.UnchangedColumn)
	}
	return t, nil
}

func (t *rowTrial) try(b arrow.RecordBatch) error {
	if t.deletes < 0 {
		return t.byUnchanged[""].Try(b)
	}
	var deleting []int32
	states := map[string][]int32{}
	flags := b.Column(t.deletes).(*array.Boolean)
	for row := range int32(b.NumRows()) {
		switch {
		case flags.Value(int(row)):
			deleting = append(deleting, row)
		case t.unchanged < 0 || b.Column(t.unchanged).IsNull(int(row)):
			states[""] = append(states[""], row)
		default:
			unchanged := b.Column(t.unchanged).ValueStr(int(row))
			states[unchanged] = append(states[unchanged], row)
		}
	}
	for unchanged, rows := range states {
		if t.byUnchanged[unchanged] == nil {
			kept, err := debezium.ParseUnchanged(unchanged)
			if err != nil {
				return err
			}
			t.byUnchanged[strings.Clone(unchanged)] = t.whole.AsUpdates(slices.Collect(maps.Keys(kept))...)
		}
		if err := t.byUnchanged[unchanged].Try(takeRows(b, rows)); err != nil {
			return err
		}
	}
	if len(deleting) == 0 {
		return nil
	}
	return t.whole.TryValues(takeRows(b, deleting), t.compared)
}

// sift has the source's sieve try each row on a version of the table, and then reads them
// all. Only the first attempt at a commit does that.
func (u *upsert) sift(ctx context.Context, in input, src *spooledSource, target write.Target) error {
	if in.sieve == nil || src.unread == nil {
		return nil
	}
	trial, err := u.newRowTrial(src.env, target.Layout, in.Schema)
	if err != nil {
		return err
	}
	in.sieve.Try = func(b arrow.RecordBatch) error {
		b, err := in.mark(b)
		if err != nil {
			return err
		}
		return trial.try(b)
	}
	if !u.deleteMissing {
		return src.load(ctx)
	}

	spared, err := newSparedKeys(src.env, u.key, in.unmarked, target.Layout)
	if err != nil {
		return err
	}
	if earlier, ok := in.sieve.Noted.(*sparedKeys); ok {
		spared.takeOver(earlier)
	}
	in.sieve.Noted = spared
	in.sieve.Rejected = spared.add
	if err := src.load(ctx); err != nil {
		return err
	}
	if spared.hasUnknown || in.sieve.HasUnread() {
		u.deleteMissing = false
		src.env.Logger.Warn("no missing key is deleted, as a bad row has no key that can be read, and might be any of them")
	} else if spared.keys.Len() > 0 {
		u.spared = spared
	}
	return nil
}

// sparedKeys are those of the bad rows. The source has them, so they are not missing.
type sparedKeys struct {
	env    *env.Env
	paths  []schema.Path
	source schema.Schema
	// from and to are the types of the key's parts in the source and in the table.
	from, to []schema.Type
	// hasUnknown tells that some bad row's key is at fault, or may be.
	hasUnknown bool

	mu   sync.Mutex
	keys *exec.KeyTable
}

func newSparedKeys(e *env.Env, key []schema.Path, source schema.Schema, layout *txlog.Layout) (*sparedKeys, error) {
	s := &sparedKeys{env: e, source: source}
	for _, path := range key {
		given, path, err := source.Resolve(path)
		if err != nil {
			return nil, unresolved(err, "in the source, ")
		}
		stored, _, err := layout.Schema.Resolve(path)
		if err != nil {
			return nil, unresolved(err, "in the table, ")
		}
		s.paths = append(s.paths, path)
		s.from = append(s.from, given.Type)
		s.to = append(s.to, stored.Type)
	}
	s.keys = exec.NewKeyTable(s.to)
	return s, nil
}

// takeOver starts with the keys of an earlier attempt. If their types have changed, they are not known.
func (s *sparedKeys) takeOver(earlier *sparedKeys) {
	s.hasUnknown = earlier.hasUnknown
	if slices.EqualFunc(s.to, earlier.to, schema.Type.Equal) {
		s.keys = earlier.keys
	} else {
		s.hasUnknown = true
	}
}

func (s *sparedKeys) add(row arrow.RecordBatch) error {
	key, err := s.asStored(lists.Map(s.paths, func(path schema.Path) arrow.Array { return batch.Leaf(row, s.source, path) }), s.from)
	// An empty string is stored as NULL in a partition column.
	isBlank := func(a arrow.Array) bool { return a.IsNull(0) || a.ValueStr(0) == "" }
	if err != nil || slices.ContainsFunc(key, isBlank) {
		s.hasUnknown = true
	} else {
		s.keys.Insert(key, nil)
	}
	return nil
}

func (s *sparedKeys) asStored(parts []arrow.Array, types []schema.Type) ([]arrow.Array, error) {
	stored := make([]arrow.Array, len(parts))
	for i, part := range parts {
		converted, err := expr.Convert(part, types[i], s.to[i], expr.Exact, s.env.Zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.paths[i], err)
		}
		stored[i] = chars.Fit(converted, s.to[i])
	}
	return stored, nil
}

// excludes returns the condition that a row of a table has none of the keys. With no keys it is nil.
func (s *sparedKeys) excludes(table schema.Schema) (*expr.Expr, error) {
	if s == nil {
		return nil, nil
	}
	parts, err := lists.TryMap(s.paths, func(path schema.Path) (*expr.Expr, error) { return write.Scope(s.env, table).Bind(expr.Name(path...)) })
	if err != nil {
		return nil, err
	}
	types := lists.Map(parts, func(part *expr.Expr) schema.Type { return part.Type })
	return expr.Apply("is_in_no_bad_row", schema.Of(schema.Boolean), func(args []arrow.Array) (arrow.Array, error) {
		key, err := s.asStored(args, types)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		var others []int32
		for row, id := range s.keys.Find(key, nil) {
			if id < 0 {
				others = append(others, int32(row))
			}
		}
		return booleans(key[0].Len(), others), nil
	}, parts...), nil
}
