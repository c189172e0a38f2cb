package postgres

import (
	"cmp"
	"context"
	"slices"
)

// A follower takes on the tables that its wildcards come to match. One that is not fit to be
// replicated is left for later, since its key may be about to be added. It must not end the
// run either, which would stall the other tables and have the server keep its log.

// lookForNewTables returns errStale if a wildcard now matches another table that is fit.
func (s *session) lookForNewTables(ctx context.Context) error {
	if !s.source.selection.hasWildcards() {
		return nil
	}
	selected, err := s.source.selection.resolve(ctx, s.catalog)
	if err != nil {
		return err
	}
	var added []*table
	for _, t := range selected {
		if s.decoder.tables[t.OID] == nil {
			added = append(added, &table{listed: t})
		}
	}
	if len(added) == 0 {
		return nil
	}
	relations, err := describe(ctx, s.catalog, oidsOf(added), s.publication.name)
	if err != nil {
		return err
	}
	now, err := findPublication(ctx, s.catalog, s.feed.origin, s.server)
	if err != nil {
		return err
	}
	for _, t := range added {
		if t.relation = relations[t.OID]; t.relation != nil && s.admits(t, now) {
			return errStale
		}
	}
	return nil
}

// putOffUnfitTables takes them from a follower that has other tables to go on with.
func (s *session) putOffUnfitTables() {
	isOld := func(t *table) bool { return t.record.position != nil }
	if !s.target.Limits().Follow || !slices.ContainsFunc(s.tables, isOld) {
		return
	}
	s.tables = slices.DeleteFunc(s.tables, func(t *table) bool {
		return !isOld(t) && !s.source.selection.names(t.listed) && !s.admits(t, s.publication)
	})
}

// admits reports whether a new table can be replicated, and tells a person if not.
func (s *session) admits(t *table, p *publication) bool {
	err := cmp.Or(s.checkRelation(t.relation), p.check([]*table{t}), p.checkMayAdd(t))
	if err != nil {
		s.source.warnOnce(s.target, "a new table is not replicated yet: "+err.Error())
	}
	return err == nil
}
