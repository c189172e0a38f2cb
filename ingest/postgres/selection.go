package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
)

// A selection chooses tables by their names.
type selection []pattern

// A pattern is one name, or one with wildcards.
type pattern struct {
	text          string
	schema, table *regexp.Regexp
	wild, exclude bool
}

// A listed table is one that the database has.
type listed struct {
	OID          uint32
	Schema, Name string
	// SQL is the full name, with quotes where it needs them.
	SQL string
	// Plain is set for what a wildcard matches: a table that is not a partition.
	Plain bool
}

func parseSelection(lists []string) (selection, error) {
	var all selection
	for _, list := range lists {
		for _, text := range splitOutsideQuotes(list, ',') {
			p, ok := parsePattern(strings.TrimSpace(text))
			if !ok {
				return nil, deltaerr.InvalidArgument.Errorf(`%q does not name tables as [SCHEMA.]TABLE does, with "double quotes" around odd names`, list)
			}
			all = append(all, p)
		}
	}
	return all, nil
}

func splitOutsideQuotes(text string, separator byte) []string {
	var parts []string
	start, quoted := 0, false
	for i := range len(text) {
		switch {
		case text[i] == '"':
			quoted = !quoted
		case text[i] == separator && !quoted:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

func parsePattern(text string) (p pattern, ok bool) {
	p.text, p.exclude = strings.CutPrefix(text, "!")
	parts := splitOutsideQuotes(p.text, '.')
	if len(parts) == 1 {
		parts = []string{"public", parts[0]}
	}
	if len(parts) != 2 {
		return p, false
	}
	p.schema = p.compile(parts[0])
	p.table = p.compile(parts[1])
	return p, p.schema != nil && p.table != nil
}

// compile returns what matches one part of a name, or nil if that is malformed.
func (p *pattern) compile(part string) *regexp.Regexp {
	var expr strings.Builder
	var previous rune
	quoted := false
	for _, r := range part {
		switch {
		case r == '"':
			// Two quotes within quotes stand for one.
			if !quoted && previous == '"' {
				expr.WriteRune(r)
			}
			quoted = !quoted
		case !quoted && r == '*':
			p.wild = true
			expr.WriteString(".*")
		case !quoted && r == '?':
			p.wild = true
			expr.WriteString(".")
		case !quoted && 'A' <= r && r <= 'Z':
			expr.WriteRune(r - 'A' + 'a')
		default:
			expr.WriteString(regexp.QuoteMeta(string(r)))
		}
		previous = r
	}
	if quoted || expr.Len() == 0 {
		return nil
	}
	compiled, _ := regexp.Compile("(?s)^" + expr.String() + "$")
	return compiled
}

func (p pattern) matches(t listed) bool {
	return (t.Plain || !p.wild) && p.schema.MatchString(t.Schema) && p.table.MatchString(t.Name)
}

func (s selection) hasWildcards() bool {
	return slices.ContainsFunc(s, func(p pattern) bool { return p.wild && !p.exclude })
}

// names reports whether a table is asked for without a wildcard.
func (s selection) names(t listed) bool {
	return slices.ContainsFunc(s, func(p pattern) bool { return !p.wild && !p.exclude && p.matches(t) })
}

// choose returns the selected tables, in the order of all.
func (s selection) choose(all []listed) ([]listed, error) {
	for _, p := range s {
		if !p.exclude && !slices.ContainsFunc(all, p.matches) {
			return nil, p.notFound(all)
		}
	}
	var chosen []listed
	for _, t := range all {
		included := slices.ContainsFunc(s, func(p pattern) bool { return !p.exclude && p.matches(t) })
		excluded := slices.ContainsFunc(s, func(p pattern) bool { return p.exclude && p.matches(t) })
		if included && !excluded {
			chosen = append(chosen, t)
		}
	}
	if len(chosen) == 0 {
		return nil, deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.SourceTables.Use("to name some")}, "no table of PostgreSQL is selected")
	}
	return chosen, nil
}

// notFound suggests a table that differs only in its schema or its case.
func (p pattern) notFound(all []listed) error {
	anyCase := regexp.MustCompile("(?i)" + p.table.String())
	for _, t := range all {
		if !p.wild && anyCase.MatchString(t.Name) {
			return deltaerr.TableNotFound.Errorf("PostgreSQL has no table %s; did you mean %s?", p.text, t.SQL)
		}
	}
	return deltaerr.TableNotFound.Errorf("PostgreSQL has no table %s", p.text)
}

// resolve returns the selected tables of the database. Views are listed too, so that
// one which is named is refused for what it is.
func (s selection) resolve(ctx context.Context, conn *pgx.Conn) ([]listed, error) {
	all, err := queryAll[listed](ctx, conn, `
		select c.oid, n.nspname, c.relname, format('%I.%I', n.nspname, c.relname),
			c.relkind in ('r', 'p') and not c.relispartition
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname !~ '^(pg_|information_schema$)'
		order by 2, 3`)
	if err != nil {
		return nil, err
	}
	return s.choose(all)
}

// nameInDatabase is the name of the Delta table that a table of PostgreSQL feeds.
func nameInDatabase(name string) string {
	lower := strings.ToLower(name)
	if strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
		return lower
	}
	return schema.CleanName(name)
}
