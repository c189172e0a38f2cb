package main

import (
	"context"
	"time"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/terminal"
)

// A commitRow is what ingest prints for a commit.
type commitRow struct {
	Table      string   `delta:"table"`
	Version    int64    `delta:"version"`
	Inserted   int64    `delta:"num_inserted_rows"`
	Updated    int64    `delta:"num_updated_rows"`
	Deleted    int64    `delta:"num_deleted_rows"`
	LagRecords int64    `delta:"lag_records"`
	LagBytes   int64    `delta:"lag_bytes"`
	LagSeconds *float64 `delta:"lag_seconds"`
	BadRows    int64    `delta:"num_bad_rows"`
}

func commitRowOf(c ingest.Commit) commitRow {
	row := commitRow{
		Table:      c.Table,
		Version:    c.Version,
		Inserted:   c.Inserted,
		Updated:    c.Updated,
		Deleted:    c.Deleted,
		LagRecords: c.Lag.Records,
		LagBytes:   c.Lag.Bytes,
		BadRows:    c.BadRows,
	}
	if !c.Lag.Oldest.IsZero() {
		seconds := float64(max(time.Since(c.Lag.Oldest), 0).Milliseconds()) / 1000
		row.LagSeconds = &seconds
	}
	return row
}

// A commitPrinter prints commits as one result, each as it is made.
type commitPrinter struct {
	// start begins the result. That waits for a row, so that a run which fails at once prints none.
	start func()
	rows  chan commitRow
	// ended is nil until the start, and is closed once err is set.
	ended chan struct{}
	err   error
}

// printCommits returns a printer that calls failed if it cannot write.
func (a *app) printCommits(ctx context.Context, failed func()) *commitPrinter {
	p := &commitPrinter{rows: make(chan commitRow)}
	screen := terminal.Screen{Writer: writerFunc(func(text []byte) (int, error) {
		n, err := a.out().Write(text)
		if err != nil {
			failed()
		}
		return n, err
	})}
	screen.Sizes = []string{"lag_bytes"}
	if a.file == nil {
		screen.Width = a.console.width()
	}
	p.start = func() {
		if p.ended != nil {
			return
		}
		p.ended = make(chan struct{})
		go func() {
			defer close(p.ended)
			p.err = terminal.ExportLive(ctx, screen, a.format, p.rows)
		}()
	}
	return p
}

func (p *commitPrinter) add(c ingest.Commit) {
	p.start()
	select {
	case p.rows <- commitRowOf(c):
	case <-p.ended:
	}
}

// finish ends the result. It returns the run's error, or else its own.
func (p *commitPrinter) finish(outcome error) error {
	if outcome != nil && p.ended == nil {
		return outcome
	}
	p.start()
	close(p.rows)
	<-p.ended
	if outcome != nil {
		return outcome
	}
	return p.err
}
