//go:build postgres

package postgres

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

// A replica is a new database on the server, beside an empty warehouse.
type replica struct {
	*testing.T
	database, url string
	conn          *pgx.Conn
	wh            *delta.Warehouse
	notes         *notes
	// source and run are the options of the next run.
	source postgres.Options
	run    ingest.Options
}

type notes struct {
	sync.Mutex
	text bytes.Buffer
}

func (n *notes) Write(p []byte) (int, error) {
	n.Lock()
	defer n.Unlock()
	return n.text.Write(p)
}

func (n *notes) String() string {
	n.Lock()
	defer n.Unlock()
	return n.text.String()
}

var databases atomic.Int64

// administer runs a statement on a connection of its own, outside the tests' databases.
func administer(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// newReplica runs a script in a new database, which is made with the given clauses.
func newReplica(t *testing.T, script string, clauses ...string) *replica {
	if os.Getenv("PGHOST") != "127.0.0.1" {
		t.Fatal("PGHOST names no server on loopback; run the tests through server.sh")
	}
	ctx := context.Background()
	r := &replica{T: t, database: fmt.Sprintf("replica_%d_%d", os.Getpid(), databases.Add(1)), notes: new(notes)}
	r.url = "postgres://127.0.0.1/" + r.database
	tt.Must(0, administer("create database "+r.database+" "+strings.Join(clauses, " ")))(t)
	r.conn = r.connect()
	t.Cleanup(func() {
		r.until("the database is dropped", func() bool { return administer("drop database "+r.database+" with (force)") == nil })
	})
	logger := slog.New(slog.NewTextHandler(r.notes, nil))
	r.wh = tt.Must(delta.OpenWarehouse(ctx, t.TempDir(), delta.WithMemoryLimit(32<<20), delta.WithLogger(logger)))(t)
	r.source.From = []string{"*"}
	r.exec(script)
	return r
}

func (r *replica) connect() *pgx.Conn {
	conn := tt.Must(pgx.Connect(r.Context(), "dbname="+r.database+" client_encoding=UTF8"))(r.T)
	r.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// exec runs each script as one transaction.
func (r *replica) exec(scripts ...string) {
	r.Helper()
	for _, script := range scripts {
		tt.Must(r.conn.Exec(r.Context(), script))(r.T)
	}
}

// ask returns the rows of a query of PostgreSQL, as [replica.sql] prints strings.
func (r *replica) ask(query string) []string {
	r.Helper()
	result := r.conn.PgConn().ExecParams(r.Context(), query, nil, nil, nil, nil).Read()
	var rows []string
	for _, row := range tt.Must(result.Rows, result.Err)(r.T) {
		var cells []string
		for _, value := range row {
			if value == nil {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, fmt.Sprintf("%q", value))
			}
		}
		rows = append(rows, strings.Join(cells, ", "))
	}
	return rows
}

// value returns the text of a query's only value.
func (r *replica) value(query string) string {
	r.Helper()
	return strings.Trim(strings.Join(r.ask(query), ""), `"`)
}

func (r *replica) slot() string {
	return r.value("select slot_name from pg_replication_slots where database = current_database() and not temporary")
}

func (r *replica) sql(script string) []string {
	r.Helper()
	return batchtest.Read(r.T, tt.Must(r.wh.Session().SQL(r.Context(), script))(r.T).Batches(r.Context()))
}

func (r *replica) table(name string) *delta.Table {
	r.Helper()
	return tt.Must(r.wh.Destination(r.Context(), name))(r.T)
}

func (r *replica) version(name string) int64 {
	r.Helper()
	return tt.Must(r.table(name).Version(r.Context()))(r.T)
}

// ingest feeds a table, or the database db if target is "".
func (r *replica) ingest(ctx context.Context, target string, options ingest.Options) error {
	source, err := postgres.New(r.url, r.source)
	if err != nil {
		return err
	}
	if target == "" {
		_, err = ingest.RunDatabase(ctx, r.wh, "db", source, options)
	} else {
		_, err = ingest.Run(ctx, r.table(target), source, options)
	}
	return err
}

func (r *replica) try() error { return r.ingest(r.Context(), "", r.run) }

// sync catches up, and checks that each named table equals its namesake.
func (r *replica) sync(tables ...string) {
	r.Helper()
	tt.Must(0, r.try())(r.T)
	for _, name := range tables {
		r.wantEqual("db."+name, name)
	}
}

func (r *replica) difference(table, source string) string {
	r.Helper()
	columns, err := r.table(table).Schema(r.Context())
	if err != nil {
		return err.Error()
	}
	var casts []string
	for _, c := range columns {
		casts = append(casts, "cast(`"+c.Name+"` as string)")
	}
	got := r.sql("select " + strings.Join(casts, ", ") + " from delta.`" + r.table(table).Location() + "`")
	want := r.ask("select * from " + source)
	slices.Sort(got)
	slices.Sort(want)
	if slices.Equal(got, want) {
		return ""
	}
	return fmt.Sprintf("%s has %d rows: %.600s\n%s has %d: %.600s", table, len(got), strings.Join(got, "; "), source, len(want), strings.Join(want, "; "))
}

func (r *replica) wantEqual(table, source string) {
	r.Helper()
	if difference := r.difference(table, source); difference != "" {
		r.Fatal(difference, "\n", r.notes)
	}
}

func (r *replica) untilEqual(name string) {
	r.Helper()
	r.until(name+" equals its source", func() bool { return r.difference("db."+name, name) == "" })
}

func (r *replica) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s\n%s", what, r.notes)
		}
	}
}

// A follower is a run in the background.
type follower struct {
	stop func()
	// wait returns the run's error once it has ended.
	wait func() error
}

func (r *replica) follow() follower {
	stopping, stop := context.WithCancel(r.Context())
	options := r.run
	options.Follow, options.Stop, options.BatchDelay = true, stopping.Done(), 20*time.Millisecond
	ended := make(chan error, 1)
	go func() { ended <- r.ingest(context.Background(), "", options) }()
	wait := sync.OnceValue(func() error {
		defer time.AfterFunc(time.Minute, stop).Stop()
		return <-ended
	})
	r.Cleanup(func() { _ = wait() })
	return follower{wait: wait, stop: func() {
		stop()
		tt.Must(0, wait())(r.T)
	}}
}

func (r *replica) wantCopies(want int) {
	r.Helper()
	if got := strings.Count(r.notes.String(), " afresh: "); got != want {
		r.Fatalf("%d fresh copies, want %d\n%s", got, want, r.notes)
	}
}

func (r *replica) wantNothingMade() {
	r.Helper()
	tt.Same(r.T, "slots", r.slot(), "")
	tt.Same(r.T, "publications", r.value("select pubname from pg_publication where pubname ~ 'deltastore'"), "")
}
