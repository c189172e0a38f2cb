package delta

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"strings"
	"sync"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/catalog"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/schema"
)

// A Session runs SQL, in Spark's dialect, on a warehouse. It owns what USE and
// SET choose, and its temporary views. It is safe for concurrent use.
type Session struct {
	warehouse *Warehouse

	mu    sync.Mutex
	state sessionState
}

// A sessionState is copied by each statement, so its parts are never changed in place.
type sessionState struct {
	*engine
	database string
	views    map[string]*Frame
	// These are the settings of SET.
	autoMerge, dynamicPartitions, forceVacuum bool
	userMetadata                              string
}

// Session starts a session in the default database.
func (w *Warehouse) Session() *Session {
	return &Session{warehouse: w, state: sessionState{engine: w.engine, database: catalog.DefaultDatabase}}
}

func (s *Session) update(change func(*sessionState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// CreateOrReplaceTempView lets the session's SQL use a frame by name. A view
// hides a table of the same name.
func (s *Session) CreateOrReplaceTempView(name string, rows *Frame) {
	s.changeViews(func(views map[string]*Frame) { views[strings.ToLower(name)] = rows })
}

func (s *Session) changeViews(change func(map[string]*Frame)) {
	s.update(func(state *sessionState) {
		views := map[string]*Frame{}
		maps.Copy(views, state.views)
		change(views)
		state.views = views
	})
}

// SQL runs statements separated by semicolons, and returns the result of the
// last. Each ? takes the next of args as a value, never as SQL. A query is only
// planned: it runs when an action is called on the frame.
func (s *Session) SQL(ctx context.Context, script string, args ...any) (*Frame, error) {
	result, err := s.Exec(ctx, CommitOptions{}, script, args...)
	return result.Rows, err
}

// A StatementResult is the outcome of one statement.
type StatementResult struct {
	// Rows has no columns for a statement such as USE.
	Rows *Frame
	// Commit is zero unless the statement is one that changes a table.
	Commit
}

// Exec is like SQL, with options for what it commits.
func (s *Session) Exec(ctx context.Context, opts CommitOptions, script string, args ...any) (StatementResult, error) {
	last := noResult()
	for result, err := range s.Script(ctx, opts, script, args...) {
		if err != nil {
			return StatementResult{}, err
		}
		last = result
	}
	return last, nil
}

// Script is like Exec, but yields each result before it runs the next statement.
// Nothing runs unless the whole script parses. After that each statement is its
// own transaction, and the first error ends the script.
func (s *Session) Script(ctx context.Context, opts CommitOptions, script string, args ...any) iter.Seq2[StatementResult, error] {
	return func(yield func(StatementResult, error) bool) {
		statements, err := sql.Parse(script, args...)
		if err == nil && opts.Txn != (Txn{}) {
			err = checkOneTransaction(statements)
		}
		if err != nil {
			yield(StatementResult{}, err)
			return
		}
		for _, statement := range statements {
			result, err := s.run(ctx, statement, opts)
			if !yield(result, err) || err != nil {
				return
			}
		}
	}
}

// takesTxn reports whether a statement records a transaction id.
func takesTxn(node any) bool {
	switch node := node.(type) {
	case *sql.CreateTable:
		return !node.IfNotExists || node.Query != nil
	case *sql.Insert, *sql.Update, *sql.Delete, *sql.Truncate, *sql.Merge, *sql.AlterTable, *sql.Restore,
		*sql.CreateBloomIndex, *sql.DropBloomIndex, *sql.Optimize, *sql.Convert:
		return true
	}
	return false
}

// checkOneTransaction keeps the second of two changes from passing for a replay
// of the first, and a drop from erasing the record of one.
func checkOneTransaction(statements []sql.Statement) error {
	changes := 0
	for _, statement := range statements {
		switch statement.Node.(type) {
		case *sql.DropTable, *sql.DropDatabase:
			return deltaerr.InvalidArgument.At(statement.Pos, "a script with a transaction id cannot drop tables, which is where the id is kept")
		}
		if takesTxn(statement.Node) {
			if changes++; changes > 1 {
				return deltaerr.InvalidArgument.At(statement.Pos, "a transaction id covers one change, and this is the script's second; run each with its own version")
			}
		}
	}
	return nil
}

// An execution is the run of one statement.
type execution struct {
	ctx     context.Context
	session *Session
	sessionState
	catalog *catalog.Catalog
	commit  CommitOptions
}

func (s *Session) run(ctx context.Context, statement sql.Statement, opts CommitOptions) (StatementResult, error) {
	if err := ctx.Err(); err != nil {
		return StatementResult{}, err
	}
	x := &execution{ctx: ctx, session: s, catalog: s.warehouse.catalog, commit: opts}
	s.update(func(state *sessionState) { x.sessionState = *state })
	x.commit.UserMetadata = cmp.Or(opts.UserMetadata, x.userMetadata)
	if !takesTxn(statement.Node) {
		x.commit.Txn = Txn{}
	}
	result, err := x.run(statement.Node)
	if err != nil {
		return StatementResult{}, placed(err, statement.Pos)
	}
	return result, nil
}

// placed gives a classified error a position, unless it has one.
func placed(err error, pos deltaerr.Position) error {
	if e, ok := errors.AsType[*deltaerr.Error](err); ok && error(e) == err && e.Line == 0 { //nolint:errorlint // A wrapper's text must not be lost.
		return &deltaerr.Error{Class: e.Class, Position: pos, Err: e.Err}
	}
	return err
}

func noResult() StatementResult { return StatementResult{Rows: rowsFrame(schema.Schema{})} }

func rowsResult(rows *Frame, err error) (StatementResult, error) {
	return StatementResult{Rows: rows}, err
}

func (x *execution) run(node any) (StatementResult, error) {
	switch n := node.(type) {
	case *sql.Query:
		return rowsResult(x.query(n))
	case *sql.Explain:
		return rowsResult(x.explain(n))
	case *sql.Set:
		return noResult(), x.set(n)
	case *sql.Use:
		return noResult(), x.use(n)
	case *sql.CreateDatabase:
		return noResult(), x.createDatabase(n)
	case *sql.DropDatabase:
		return noResult(), x.dropDatabase(n)
	case *sql.CreateView:
		return noResult(), x.createView(n)
	case *sql.DropView:
		return noResult(), x.dropView(n)
	case *sql.DropTable:
		return noResult(), x.dropTable(n)
	case *sql.CreateTable:
		return x.createTable(n)
	case *sql.ShowDatabases:
		return rowsResult(x.showDatabases(n))
	case *sql.ShowTables:
		return rowsResult(x.showTables(n))
	case *sql.Describe:
		return rowsResult(x.describe(n))
	case *sql.Convert:
		return x.convert(n)
	case *sql.ShowProperties:
		return onTable(x, n.Table, n, x.showProperties)
	case *sql.ShowCreateTable:
		return onTable(x, n.Table, n, x.showCreateTable)
	case *sql.DescribeDetail:
		return onTable(x, n.Table, n, x.describeDetail)
	case *sql.DescribeHistory:
		return onTable(x, n.Table, n, x.describeHistory)
	case *sql.Insert:
		return onTable(x, n.Table, n, x.insert)
	case *sql.Update:
		return onTable(x, n.Table, n, x.updateRows)
	case *sql.Delete:
		return onTable(x, n.Table, n, x.deleteRows)
	case *sql.Truncate:
		return onTable(x, n.Table, n, x.truncate)
	case *sql.Merge:
		return onTable(x, n.Table, n, x.merge)
	case *sql.AlterTable:
		return onTable(x, n.Table, n, x.alter)
	case *sql.Restore:
		return onTable(x, n.Table, n, x.restore)
	case *sql.CreateBloomIndex:
		return onTable(x, n.Table, n, x.createBloomIndex)
	case *sql.DropBloomIndex:
		return onTable(x, n.Table, n, x.dropBloomIndex)
	case *sql.Optimize:
		return onTable(x, n.Table, n, x.optimize)
	case *sql.Vacuum:
		return onTable(x, n.Table, n, x.vacuum)
	case *sql.Checkpoint:
		return onTable(x, n.Table, n, x.checkpoint)
	case *sql.Verify:
		return rowsResult(x.verify(n))
	}
	return StatementResult{}, deltaerr.UnsupportedFeature.Errorf("a %T statement cannot be run", node)
}

func onTable[N any](x *execution, ref *sql.TableRef, node N, run func(*Table, N) (StatementResult, error)) (StatementResult, error) {
	t, err := x.table(x.ctx, ref)
	if err != nil {
		return StatementResult{}, err
	}
	return run(t, node)
}
