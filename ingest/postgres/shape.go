package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// A shape is what the catalog said of a table when its position was committed.
//
// PostgreSQL sends no DDL, and some DDL changes rows without sending those either. So the
// shape is compared with the catalog at each start, before each commit, and while idle.
type shape struct {
	OID uint32 `json:"oid"`
	// Ancestors are the tables of which it is a partition.
	Ancestors []uint32 `json:"ancestors,omitempty"`
	// Attributes counts the columns that it ever had, and Columns are those that are sent.
	Attributes int      `json:"attributes"`
	Columns    []column `json:"columns"`
	Key        []string `json:"key,omitempty"`
	// Parts are the table itself, and then its partitions.
	Parts []part `json:"parts"`
	// Membership is the OID of the publication, and after a slash that of the table's entry
	// in it, if it has its own. It changes if the table is taken out and put back.
	Membership string `json:"membership"`
	// PublicationVersion is the transaction that last set the publication's options.
	PublicationVersion string `json:"publicationVersion"`
}

// A part is a table or one of its partitions.
type part struct {
	OID uint32 `json:"oid"`
	// File changes when the rows are rewritten or truncated. At first it equals the OID.
	File uint32 `json:"file"`
	// Attached is the transaction that made it a partition.
	Attached string `json:"attached,omitempty"`
}

func (r *relation) shape(withStored bool) shape {
	s := shape{
		OID: r.Members[0].OID, Ancestors: r.Ancestors, Attributes: r.Attributes, Key: r.key(),
		Membership: r.Membership, PublicationVersion: r.PublicationVersion,
	}
	s.Columns, _ = r.sent(withStored)
	for _, m := range r.Members {
		s.Parts = append(s.Parts, m.part)
	}
	return s
}

func (s shape) column(number int) (column, bool) {
	i, found := slices.BinarySearchFunc(s.Columns, number, func(c column, number int) int { return c.Number - number })
	if !found {
		return column{}, false
	}
	return s.Columns[i], true
}

func (s shape) partsByOID() map[uint32]part {
	parts := make(map[uint32]part, len(s.Parts))
	for _, p := range s.Parts {
		parts[p.OID] = p
	}
	return parts
}

// sameColumns reports whether the same decoder serves both shapes.
func (s shape) sameColumns(other shape) bool {
	return slices.EqualFunc(s.Columns, other.Columns, func(a, b column) bool { return a.Name == b.Name && a.sameType(b) })
}

func (c column) sameType(other column) bool {
	return c.Type == other.Type && c.Modifier == other.Modifier
}

// brokenBy says why the table cannot follow PostgreSQL's without a person's consent, or is "".
// Its readers would lose a column, or it has been out of the stream.
func (s shape) brokenBy(now shape) string {
	if now.OID != s.OID {
		return "it was copied from another table, or from one that has been dropped and made again"
	}
	if now.Membership != s.Membership {
		return "its source has not been in the publication all the time"
	}
	for _, old := range s.Columns {
		c, found := now.column(old.Number)
		switch {
		case !found:
			return fmt.Sprintf("the column %s has been dropped", quote(old.Name))
		case c.Name != old.Name:
			return fmt.Sprintf("the column %s has been renamed to %s", quote(old.Name), quote(c.Name))
		}
	}
	return ""
}

// outdatedBy says how rows may have changed without PostgreSQL's sending that, or is "".
// The shape now is that of r, and is not one that breaks s. The set empty holds the new
// partitions that have no rows.
func (s shape) outdatedBy(now shape, r *relation, empty map[uint32]bool) string {
	switch {
	case !slices.Equal(s.Key, now.Key):
		return "its key has changed"
	case !slices.Equal(s.Ancestors, now.Ancestors):
		return "it has been attached or detached as a partition"
	case s.PublicationVersion != now.PublicationVersion:
		return "the publication has been altered"
	}
	if reason := s.partitionsOutdatedBy(now, r, empty); reason != "" {
		return reason
	}
	rewritten := s.Parts[0].File != now.Parts[0].File
	if rewritten && !strings.Contains(s.Membership, "/") {
		// Only a table with an entry of its own in a publication cannot be set unlogged.
		return "it has been rewritten, and may have been unlogged for a time"
	}
	return s.columnsOutdatedBy(now, r, rewritten)
}

// partitionsOutdatedBy looks for rows that came or went with a partition. The TRUNCATE of one
// is not sent, and in the catalog looks like that of the whole table, or like VACUUM FULL.
func (s shape) partitionsOutdatedBy(now shape, r *relation, empty map[uint32]bool) string {
	before, after := s.partsByOID(), now.partsByOID()
	for _, old := range s.Parts {
		if p, found := after[old.OID]; !found || p.Attached != old.Attached {
			return "a partition has been detached or dropped"
		}
	}
	for _, m := range r.Members[1:] {
		old, known := before[m.OID]
		if !known {
			old.File = m.OID
		}
		switch {
		case !known && !m.Born && !empty[m.OID]:
			return "the partition " + m.SQL + " has been attached"
		case m.Kind == "r" && m.File != old.File:
			return "the partition " + m.SQL + " has been truncated or rewritten"
		}
	}
	return ""
}

func (s shape) columnsOutdatedBy(now shape, r *relation, rewritten bool) string {
	for _, c := range now.Columns {
		old, known := s.column(c.Number)
		switch {
		case !known && (rewritten || c.Generated != "" || c.Number <= s.Attributes || r.isDefaulted(c.Name)):
			return fmt.Sprintf("the column %s has been added, perhaps with values", quote(c.Name))
		case known && rewritten && c.Version != old.Version:
			return fmt.Sprintf("the column %s has been altered, perhaps with its values", quote(c.Name))
		case known && !containsAll(c.Labels, old.Labels):
			return fmt.Sprintf("the values of the column %s now read otherwise, as an enum's value has been renamed, a composite type altered or lc_monetary changed", quote(c.Name))
		}
	}
	// Changes name their columns, so those of one that came and went could pass for a later one's.
	added := 0
	for _, c := range r.Columns {
		if c.Number > s.Attributes {
			added++
		}
	}
	if s.Attributes+added != now.Attributes {
		return "a column has been added and dropped"
	}
	return ""
}

// equal goes by what is stored, in which an empty list is like none.
func (s shape) equal(other shape) bool { return toJSON(s) == toJSON(other) }
