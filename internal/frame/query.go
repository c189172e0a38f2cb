package frame

import (
	"cmp"
	"context"
	"time"

	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/sqlexpr"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/storage"
)

// A Statement is what the queries of one run of a SQL statement have in common.
type Statement struct {
	Engine *Engine
	// With is the WITH clause before a change.
	With []sql.NamedQuery
	// Syntax converts its expressions, with the arguments of the run.
	Syntax *sqlexpr.Statement
	// Resolve returns the table, view or file that a name in FROM stands for. x is
	// for the expressions that come with the name, such as a version.
	Resolve func(ref *sql.TableRef, x *Expressions) (*Frame, error)
	// Database is the session's current one. Variables may be nil.
	Database  string
	Variables bind.Variables
	// Began is when the run began. A table that was looked at since need not be again
	// to check a query.
	Began time.Time
	// AllowsStale is set for a statement that is only a query.
	AllowsStale bool
	// Guess then returns the table that Resolve will probably ask the catalog about,
	// or nil. It does no I/O.
	Guess func(ref *sql.TableRef) *Frame

	// resolved keeps the answers of Resolve, for every action on the statement's frames.
	resolved map[*sql.TableRef]*Frame
	// values is for the results of the subqueries that [Expressions] has run, or nil.
	values *memory.Reservation
}

// End gives back what the statement has reserved. Its frames stay usable.
func (s *Statement) End() {
	if s.values != nil {
		s.values.Release()
	}
}

// reserve counts rows that the statement holds until it ends, and cannot spill.
func (s *Statement) reserve(bytes int64) {
	if s.values == nil {
		s.values = s.Engine.Env.Memory.NewReservation()
	}
	s.values.Overdraw(s.values.Size() + bytes)
}

// Query returns the rows of a query, under an alias. Its names are looked up and
// checked now, so that a view keeps its meaning when they change.
func (s *Statement) Query(ctx context.Context, q *sql.Query, alias sql.Alias) (*Frame, error) {
	f := s.Rows(&sql.Subquery{Query: q, Alias: alias}, bind.Destination{})
	if s.AllowsStale {
		l, err := s.lookupOf(ctx, q)
		if err != nil {
			return nil, err
		}
		f.lookup = l
	}
	if f.isSearchOfKnownVersion(ctx) {
		return f, nil // Its action asks for the newest, and fails if that differs.
	}
	c := Consumer{allowsStale: s.AllowsStale, began: s.Began}
	if _, err := f.newAction(ctx, c).relation(f); err != nil {
		return nil, err
	}
	return f, nil
}

// lookupOf returns the lookup that a query is, or nil. It resolves the table's name.
func (s *Statement) lookupOf(ctx context.Context, q *sql.Query) (*lookup, error) {
	ref, l := lookupIn(q, s.Syntax.Converter())
	if l == nil || len(s.With) > 0 {
		return nil, nil
	}
	var table *Frame
	tasks := []func() error{func() (err error) {
		table, err = s.frameOf(ref, nil)
		return err
	}}
	// The round trips to the catalog leave time for those to the indexes.
	if guess := s.Guess(ref); guess != nil && storage.IsDistant(guess.lookup.log.Store()) {
		ahead := *l
		ahead.log = guess.lookup.log
		tasks = append(tasks, func() error { return ahead.prefetch(ctx, s.Engine, scan.Indexes) })
	}
	if err := parallel.Do(ctx, len(tasks), tasks); err != nil {
		return nil, err
	}
	if !table.lookup.isWholeTable() || table.settings != (settings{engine: s.Engine}) {
		return nil, nil
	}
	l.log = table.lookup.log
	return l, nil
}

// Rows returns the rows of what follows FROM or USING. The frame looks its names up
// in its first action, which must run alone.
func (s *Statement) Rows(from sql.Relation, to bind.Destination) *Frame {
	return &Frame{settings: settings{engine: s.Engine}, build: func(a *action) (bind.Relation, error) {
		b, err := s.binder(a)
		if err != nil {
			return bind.Relation{}, err
		}
		return b.FromInto(from, to)
	}}
}

// binder returns a binder for the statement in one action, inside its WITH clause.
func (s *Statement) binder(a *action) (bind.Binder, error) {
	resolve := func(b bind.Binder, ref *sql.TableRef) (bind.Relation, error) {
		var f *Frame
		// A subquery that gives a version is run now, and its rows go to no table.
		err := a.detached(func() (err error) {
			f, err = s.frameOf(ref, &Expressions{statement: s, action: a, binder: b})
			return err
		})
		if err != nil {
			return bind.Relation{}, err
		}
		// Inside a view, the current database is still that of its reader.
		defer func(outer string) { a.Database = outer }(a.Database)
		a.Database = b.Database
		return a.relation(f)
	}
	b := a.ForStatement(s.Syntax, resolve)
	b.Database = cmp.Or(b.Database, s.Database)
	b.Variables = s.Variables
	return b.With(s.With)
}

// Define makes a name in FROM stand for some rows, without asking Resolve.
func (s *Statement) Define(ref *sql.TableRef, rows *Frame) {
	if s.resolved == nil {
		s.resolved = map[*sql.TableRef]*Frame{}
	}
	s.resolved[ref] = rows
}

func (s *Statement) frameOf(ref *sql.TableRef, x *Expressions) (*Frame, error) {
	if f, ok := s.resolved[ref]; ok {
		return f, nil
	}
	f, err := s.Resolve(ref, x)
	if err != nil {
		return nil, err
	}
	s.Define(ref, f)
	return f, nil
}
