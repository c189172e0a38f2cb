package postgres

import (
	"context"
	"slices"

	"github.com/deltastore/deltastore/ingest"
)

func (s *session) batchFor(t *table, marks commitMarks) ingest.Batch {
	return ingest.Batch{Table: t.name, Source: sourceName, Record: marks.recordsOf(t.SQL), Input: []string{s.source.String() + " " + t.SQL}}
}

// copyBatch returns the copy of a table.
func (s *session) copyBatch(ctx context.Context, t *table) ([]ingest.Batch, error) {
	// A run that is stopped commits what it has been given, so it is given one copy at a time.
	if len(s.progress.flights) > 0 {
		return nil, s.progress.await(ctx)
	}
	b := s.batchFor(t, nil)
	b.Rows = s.copyOf(t)
	b.Replace = true
	b.Mutable = true
	b.Key = t.shape.Key
	batches := []ingest.Batch{b}
	s.progress.launch(batches, []*table{t}, 0)
	return batches, nil
}

// changeBatches returns what has been gathered. The stream must be between two transactions.
func (s *session) changeBatches() ([]ingest.Batch, error) {
	var batches []ingest.Batch
	var tables []*table
	for _, t := range s.tables {
		g := s.decoder.tables[t.OID]
		changes, err := g.take()
		if err != nil {
			return batches, err
		}
		if changes == nil && !t.reshaped {
			continue
		}
		b := s.batchFor(t, g.marks)
		b.Changes = changes
		b.Bad = g.bad.records
		g.bad = badRows{}
		b.MergeSchema = t.widened
		if changes != nil {
			b.Lag.Oldest = g.oldest
		}
		b.Lag.Bytes = int64(max(s.feed.end.LSN, s.decoder.received) - s.decoder.received)
		batches = append(batches, b)
		tables = append(tables, t)
	}
	s.decoder.bytes = 0
	s.decoder.xids = nil
	s.progress.launch(batches, tables, s.decoder.received)
	return batches, nil
}

// recheckBeforeCommit sees that no DDL has outdated the changes that have been gathered, or
// if all is set, any table or the choice of tables.
func (s *session) recheckBeforeCommit(ctx context.Context, all bool) error {
	tables := s.tables
	if !all {
		tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return s.decoder.tables[t.OID].changes == nil })
	}
	if err := awaitDDL(ctx, s.catalog, s.decoder.xids); err != nil {
		return err
	}
	if err := s.recheck(ctx, tables); err != nil {
		return err
	}
	for _, t := range tables {
		g, parts := s.decoder.tables[t.OID], t.shape.partsByOID()
		if slices.ContainsFunc(g.partitions, func(oid uint32) bool { return parts[oid].OID == 0 }) {
			return &mismatch{t, "a partition has come and gone"}
		}
		g.partitions = nil
	}
	if !s.target.Limits().Follow {
		return nil
	}
	const logEnd = `select case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end::text`
	if err := s.catalog.QueryRow(ctx, logEnd).Scan(&s.feed.end.LSN); err != nil || !all {
		return err
	}
	return s.lookForNewTables(ctx)
}

// recheck brings the shapes of tables up to date, or returns errStale if that is not enough.
func (s *session) recheck(ctx context.Context, tables []*table) error {
	relations, err := describe(ctx, s.catalog, oidsOf(tables), s.publication.name)
	if err != nil {
		return err
	}
	for _, t := range tables {
		r := relations[t.OID]
		if r == nil || r.SQL != t.SQL {
			return errStale
		}
		now := r.shape(s.publication.withStored)
		if now.equal(t.shape) {
			continue
		}
		if !now.sameColumns(t.shape) || t.shape.brokenBy(now) != "" || s.checkRelation(r) != nil {
			return errStale
		}
		reason, err := outdated(ctx, s.catalog, t.shape, now, r)
		if err != nil {
			return err
		}
		if reason != "" {
			return errStale
		}
		t.relation = r
		t.shape = now
		t.reshaped = true
	}
	return nil
}
