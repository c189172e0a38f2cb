// Command postgres measures replication from a PostgreSQL on loopback:
//
//	interop/postgres/server.sh go run ./bench/postgres
//
// It prints each figure beside its target, and fails if one is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
)

var (
	rows    = flag.Int("rows", 2_000_000, "number of rows in the table")
	changes = flag.Int("changes", 1_000_000, "number of changes to catch up with in each run")
	runs    = flag.Int("runs", 3, "timed runs of the copy and of the changes")
	seconds = flag.Int("seconds", 30, "how long to follow")
	dir     = flag.String("dir", "", "where to put the Delta table (default: the system's temporary folder)")
	profile = flag.String("cpuprofile", "", "write a CPU profile of everything to this file")
)

const (
	leastShare  = 0.7
	mostLatency = 2 * time.Second
	// slot names the publication too.
	slot = "bench"
	// perTransaction is the number of changes in each that a run catches up with.
	perTransaction = 1000
)

// A bench is the table orders, on the server and in a warehouse.
type bench struct {
	conn    *pgx.Conn
	source  *postgres.Source
	table   *delta.Table
	session *delta.Session
	// nextID is the key of the next new row, and deleted counts those that are gone.
	nextID, deleted int
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	if os.Getenv("PGHOST") != "127.0.0.1" {
		log.Fatal("PGHOST names no server on loopback; run this through interop/postgres/server.sh")
	}
	if *rows < perTransaction || *changes < perTransaction || *runs < 1 || *seconds < 1 {
		log.Fatalf("give at least %d rows and changes, one run and one second", perTransaction)
	}
	if err := measure(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context) (err error) {
	root, err := os.MkdirTemp(*dir, "postgres")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	warehouse, err := delta.OpenWarehouse(ctx, root)
	if err != nil {
		return err
	}
	b := &bench{session: warehouse.Session()}
	if err := b.create(ctx); err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	copyShare, err := b.compare(ctx, "first copy", *rows, b.bareCopy, func(run int) (err error) {
		if b.table, err = warehouse.Destination(ctx, fmt.Sprint("orders", run)); err == nil {
			_, err = b.source.RemoveSlot(ctx, b.table)
		}
		return err
	})
	if err != nil {
		return err
	}
	changeShare, err := b.compare(ctx, "changes", *changes, b.onlyDecode, func(int) error { return b.change(ctx) })
	if err != nil {
		return err
	}
	latency, err := b.follow(ctx)
	if err != nil {
		return err
	}
	if min(copyShare, changeShare) < leastShare || latency > mostLatency {
		return errors.New("a target is missed")
	}
	return nil
}

// newRows inserts those whose keys are from $1 to $2.
const newRows = `
	insert into orders
	select i, hashint8(i) & 1048575, (array['new', 'paid', 'sent', 'returned'])[1 + (hashint8(i) & 3)], (hashint8(-i) & 1048575) / 100.0,
		timestamptz '2024-01-01' + i * interval '1.5 s', md5(i::text)::uuid, 'Deliver to door ' || (hashint8(i) & 4095) || ' before noon', 0
	from generate_series($1::int8, $2::int8) i`

func (b *bench) create(ctx context.Context) (err error) {
	if b.conn, err = pgx.Connect(ctx, ""); err != nil {
		return err
	}
	if b.source, err = postgres.New("", postgres.Options{From: []string{"orders"}, Slot: slot}); err != nil {
		return err
	}
	_, err = b.conn.Exec(ctx, `create table orders (id bigint primary key, customer int, status text, total numeric(12,2),
		placed timestamptz, token uuid, note text, revision int) with (autovacuum_enabled = false)`)
	if err != nil {
		return err
	}
	if _, err = b.conn.Exec(ctx, newRows, 0, *rows-1); err != nil {
		return err
	}
	b.nextID = *rows
	_, err = b.conn.Exec(ctx, "vacuum analyze orders")
	return err
}

// compare times a floor and then a run, and returns the median of the run's share of the floor's rate.
func (b *bench) compare(ctx context.Context, name string, count int, floor func(context.Context) error, prepare func(run int) error) (float64, error) {
	var shares []float64
	for run := range *runs {
		if err := prepare(run); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := floor(ctx); err != nil {
			return 0, err
		}
		bare := time.Since(start)
		if _, err := ingest.Run(ctx, b.table, b.source, ingest.Options{}); err != nil {
			return 0, err
		}
		ours := time.Since(start) - bare
		fmt.Printf("%s: %.0f a second, beside %.0f\n", name, float64(count)/ours.Seconds(), float64(count)/bare.Seconds())
		shares = append(shares, bare.Seconds()/ours.Seconds())
		if err := b.checkEqual(ctx); err != nil {
			return 0, err
		}
	}
	slices.Sort(shares)
	median := shares[len(shares)/2]
	fmt.Printf("%s: %.0f%% of the rate; the target is %.0f%%\n", name, 100*median, 100*leastShare)
	return median, nil
}

func (b *bench) bareCopy(ctx context.Context) error {
	_, err := b.conn.PgConn().CopyTo(ctx, io.Discard, "copy orders to stdout (format binary)")
	return err
}

func (b *bench) checkEqual(ctx context.Context) error {
	const totals = `select concat_ws(' ', count(*), sum(id * (revision + 1)), sum(customer), sum(total), sum(length(status) + length(note)),
		min(cast(token as varchar(36))), count(placed)) as totals from `
	var want string
	if err := b.conn.QueryRow(ctx, totals+"orders").Scan(&want); err != nil {
		return err
	}
	b.session.CreateOrReplaceTempView("replica", b.table.Read())
	result, err := b.session.SQL(ctx, totals+"replica")
	if err != nil {
		return err
	}
	got, err := delta.Collect[struct{ Totals string }](ctx, result)
	if err == nil && got[0].Totals != want {
		err = fmt.Errorf("the table has the totals %s, and PostgreSQL %s", got[0].Totals, want)
	}
	return err
}
