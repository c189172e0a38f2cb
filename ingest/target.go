package ingest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/merge"
	"github.com/deltastore/deltastore/schema"
)

// This file makes a session a [Target].

func (s *session) IsDatabase() bool     { return s.isDatabase }
func (s *session) Location() string     { return s.location }
func (s *session) Options() Options     { return s.options }
func (s *session) Limits() Limits       { return s.options.limits(s.engine.Env.Memory.Limit()) }
func (s *session) Logger() *slog.Logger { return s.engine.Env.Logger }

func (s *session) NewChanges(key []string) *merge.Changes {
	return merge.NewChanges(merge.ChangesOptions{Key: key, CleanNames: s.options.CleanNames, Memory: s.engine.Env.Memory, TempDir: s.engine.Env.TempDir})
}

func (s *session) Table(ctx context.Context, name string) (*delta.Table, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.tableLocked(ctx, name)
}

func (s *session) tableLocked(ctx context.Context, name string) (*delta.Table, error) {
	if t, ok := s.tables[name]; ok {
		return t, nil
	}
	t, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	s.tables[name] = t
	return t, nil
}

func (s *session) Columns(ctx context.Context, name string) (schema.Schema, error) {
	t, err := s.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	columns, err := t.Schema(ctx)
	if errors.Is(err, deltaerr.TableNotFound) {
		return nil, nil
	}
	return columns, err
}

// Position reads a position once for each session. Were it read again, a batch that was
// gathered before another writer's commit could follow that.
func (s *session) Position(ctx context.Context, table, source string) (Position, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	name := feedName{table: table, source: source}
	if s.feeds[name] == nil {
		t, err := s.tableLocked(ctx, table)
		if err != nil {
			return nil, err
		}
		f, err := s.openFeed(ctx, unwrap.Table(t), name)
		if err != nil {
			return nil, err
		}
		s.feeds[name] = f
	}
	f := s.feeds[name]
	return position{Map: f.position.Load(), feed: f}, nil
}

func (s *session) feedOf(b Batch) (*feed, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	f := s.feeds[feedName{table: b.Table, source: b.Source}]
	if f == nil {
		return nil, deltaerr.InvalidArgument.Errorf("the source gave a batch for table %q and source %q without asking for that position first", b.Table, b.Source)
	}
	return f, nil
}

func (s *session) allFeeds() []*feed {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Collect(maps.Values(s.feeds))
}
