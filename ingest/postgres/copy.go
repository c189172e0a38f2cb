package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/unwrap"
)

// prepareCopies takes a snapshot for the tables that need a copy, whose changes then start
// at its point. Each copy commits with that point, so a run that is killed between two keeps
// the first, and the next run takes a new snapshot for the rest.
func (s *session) prepareCopies(ctx context.Context) error {
	copies := slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return !t.needsCopy })
	if len(copies) == 0 {
		return nil
	}
	for _, t := range copies {
		if t.record.note.Origin == s.feed.origin {
			continue
		}
		if former := t.record.note.Origin; former.Slot != "" && former.Slot != s.feed.origin.Slot {
			s.source.warnOnce(s.target, fmt.Sprintf("the slot %s of %s keeps PostgreSQL's log for as long as it exists; "+
				"if nothing needs it run SELECT pg_drop_replication_slot(%s)", former.Slot, former.Target, literal(former.Slot)))
		}
		t.record.note = note{Origin: s.feed.origin}
		if err := writeNote(ctx, t.store, t.record.note); err != nil {
			return err
		}
	}
	start, err := s.takeSnapshot(ctx, s.needsSlot())
	if err != nil {
		return err
	}
	written, err := s.writeSeal(ctx)
	if err != nil {
		return err
	}
	for _, t := range copies {
		t.from = start
		t.last = witness{LSN: start, Seal: written}
	}
	return s.lockTables(ctx, copies)
}

// needsSlot reports whether a table could go on from the slot. One that is to be copied
// counts, since it must not be refused after a run that is killed before the copy commits.
func (s *session) needsSlot() bool {
	if s.feed.slot == nil || s.feed.slot.Lost {
		return false
	}
	// A run that starts over is not shown the positions.
	return s.target.Options().StartOver ||
		slices.ContainsFunc(s.tables, func(t *table) bool { return t.record.position != nil && s.feed.gap(t.record) == "" })
}

// takeSnapshot begins the transaction that copies. The snapshot is that of a temporary slot
// if the slot is to be kept, and otherwise that of the slot, which is made anew.
func (s *session) takeSnapshot(ctx context.Context, keepSlot bool) (start pglogrepl.LSN, err error) {
	if s.snapshot, err = s.source.connect(ctx); err != nil {
		return 0, err
	}
	exporter, name := s.replication, s.feed.origin.Slot
	if keepSlot {
		if exporter, err = s.source.connectForReplication(ctx); err != nil {
			return 0, err
		}
		defer hangUp(exporter)
		name = ""
	} else if s.feed.slot != nil {
		if err := dropSlot(ctx, s.catalog, name); err != nil {
			return 0, err
		}
	}
	waiting := time.AfterFunc(slotPatience, func() {
		s.target.Logger().Info("waiting for PostgreSQL's open transactions to end, as it must before it gives a snapshot")
	})
	start, snapshot, err := createSlot(ctx, exporter, name)
	waiting.Stop()
	if err != nil {
		return 0, err
	}
	if !keepSlot {
		s.feed.slot = &slot{Confirmed: start, Fits: true}
		s.slotIsUnused.Store(true)
		s.target.Logger().Info(fmt.Sprintf("made the slot %s, which keeps PostgreSQL's log until it is read", name),
			"advice", deltaerr.Advice{deltaerr.RemoveSlot.Use("when it is no longer needed")})
	}
	// transaction_timeout is newer than some servers.
	_, err = s.snapshot.Exec(ctx, "select set_config(name, '0', false) from pg_settings where name = 'transaction_timeout'")
	if err != nil {
		return 0, err
	}
	_, err = s.snapshot.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(snapshot))
	return start, err
}

// lockTables keeps DDL from the tables until they are copied, and sees that there was none
// since they were described. To an older snapshot a rewritten table looks empty.
func (s *session) lockTables(ctx context.Context, tables []*table) error {
	names := lists.Map(tables, (*table).ownRows)
	_, err := s.snapshot.Exec(ctx, "LOCK TABLE "+strings.Join(names, ", ")+" IN ACCESS SHARE MODE")
	if hasCode(err, undefinedTable) {
		return errStale
	}
	if err != nil {
		return err
	}
	relations, err := describe(ctx, s.catalog, oidsOf(tables), s.publication.name)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if r := relations[t.OID]; r == nil || r.SQL != t.SQL || !r.shape(s.publication.withStored).equal(t.shape) {
			return errStale
		}
	}
	return nil
}

// ownRows names a table with its partitions, and without the tables that inherit from it.
func (t *table) ownRows() string {
	if t.relation.Members[0].Kind == "p" {
		return t.SQL
	}
	return "ONLY " + t.SQL
}

// copyOf returns a table's rows in the snapshot.
func (s *session) copyOf(t *table) *delta.Frame {
	conn := s.snapshot.PgConn()
	statement := fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)", t.values.CopyList(), t.ownRows())
	read := func(ctx context.Context, batchBytes int64, emit exec.Emit, reject frame.Reject) error {
		// A failure of the consumer is returned as it is.
		var emitErr error
		rows := t.values.NewCopy(batchBytes, func(b arrow.RecordBatch) error {
			emitErr = emit(b)
			return emitErr
		})
		rows.Reject = reject
		_, err := conn.CopyTo(ctx, rows, statement)
		if err == nil {
			err = rows.Close()
		}
		if err == nil {
			s.slotIsUnused.Store(false)
			return nil
		}
		if errors.Is(err, emitErr) {
			return err
		}
		return classify(fmt.Errorf("copying %s: %w", t.SQL, err))
	}
	return unwrap.PublicFrame(frame.FromStream("the copy of "+t.SQL, t.values.Schema(), read)).(*delta.Frame)
}

// dropUnusedSlot keeps a first copy that has failed from filling the server's disk. The next
// run would make the slot anew in any case.
func (s *session) dropUnusedSlot() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	conn, err := s.source.connect(ctx)
	if err != nil {
		return
	}
	defer hangUp(conn)
	name := s.feed.origin.Slot
	found, _ := lockSlot(ctx, conn, name)
	// One at another point has since been made by another run.
	if found != nil && found.Confirmed == s.feed.slot.Confirmed && dropSlot(ctx, conn, name) == nil {
		s.target.Logger().Info(fmt.Sprintf("dropped the slot %s again, as no table has been copied", name))
	}
}

func (s *session) closeSnapshot() {
	if s.snapshot != nil {
		hangUp(s.snapshot)
		s.snapshot = nil
	}
}
