package sniff

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// A Pairing says how the fields of a file with a header meet a list of all its columns.
type Pairing uint8

// The pairings.
const (
	// AsHeaderShows is by name if the header has one of the names in another position,
	// and otherwise by position.
	AsHeaderShows Pairing = iota
	// ByPosition takes no notice of the header's names.
	ByPosition
	// ByName needs each name in the header.
	ByName
)

// lacksHeader reports whether a file whose columns are all listed starts with data. It does
// unless the user said otherwise, or the row that would be its header has most of their names.
func (l *Layout) lacksHeader(rows []sampleRow) bool {
	s := l.settings
	if len(s.Listed) == 0 || s.HasHeader {
		return false
	}
	candidate := rows[0]
	if s.HeaderLine == 0 {
		candidate = rows[l.likeliestHeader(rows)]
	}
	values := positionsOf(lists.Map(candidate.values, s.ColumnName))
	named := 0
	for _, name := range s.Names {
		if _, ok := values[raw.Fold(name)]; ok {
			named++
		}
	}
	return 2*named <= len(s.Names)
}

func positionsOf(names []string) map[string]int {
	positions := make(map[string]int, len(names))
	for i, name := range names {
		positions[raw.Fold(name)] = i
	}
	return positions
}

// pairWithNames gives the header's fields the listed names, if they go by position.
func (l *Layout) pairWithNames(c *raw.Chunk, at int) error {
	s := l.settings
	if len(s.Listed) == 0 {
		return nil
	}
	// A file may also hold the column of its folder, which would put the later ones out of place.
	if len(s.Names) < len(s.Listed) && slices.EqualFunc(l.Header, s.Listed, strings.EqualFold) {
		return nil
	}
	inHeader := positionsOf(l.Header)
	for i, name := range s.Names {
		position, found := inHeader[raw.Fold(name)]
		switch {
		case s.Pairing == ByName && !found:
			return c.Faultf(deltaerr.UnresolvedColumn, at, "the schema names %s, which the header lacks", schema.Quote(name))
		case s.Pairing == ByName, !found, position == i:
		case s.Pairing == AsHeaderShows:
			return nil
		default:
			l.Notes = append(l.Notes, Notef(int64(at), "column %s is read from field %d, as the schema has it, though the header names field %d so", schema.Quote(name), i+1, position+1))
		}
	}
	if s.Pairing == ByName {
		return nil
	}
	// Unless the names show that only the last are missing, the others may be out of place.
	if named := l.Header[:l.Named]; len(l.Header) < len(s.Names) && !s.AllowsShortRows && !slices.EqualFunc(named, s.Names[:l.Named], strings.EqualFold) {
		return c.Faultf(deltaerr.MalformedRecord, at, "the header, %q, has %d of the schema's %d fields", raw.Excerpt(strings.Join(named, string(l.Dialect.Delimiter))), len(l.Header), len(s.Names)).
			Advise(deltaerr.Delimiter.Use(""), deltaerr.HeaderLine.Use("if those were misread"), deltaerr.PadRows.Use("to read the rest as NULL"))
	}
	clear(l.Header)
	copy(l.Header, s.Names)
	l.Unnamed = nil
	taken := map[string]bool{}
	for name := range positionsOf(s.Names) {
		taken[name] = true
	}
	return l.nameTheRest(c, at, taken)
}
