// Package postgres replicates tables of PostgreSQL 14 or newer, by logical replication:
// a consistent first copy, and then the changes.
//
// A [Source] makes a publication and a replication slot on the server. The slot keeps the
// server's log until the tables have it, so call [Source.RemoveSlot] when it is no longer
// needed. PostgreSQL cannot send changes twice: a table that lacks some which the slot has
// passed, as after a RESTORE, is refused with [deltaerr.CannotResume].
package postgres

import (
	"context"
	"net"
	"regexp"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
)

// Options say what to replicate, and through what.
type Options struct {
	// From names the tables as SQL does, in the schema public unless another is given.
	// An element may be a list with commas. Outside double quotes * and ? are wildcards,
	// and a leading ! leaves tables out. Only a database can be fed from several tables.
	From []string
	// Slot names the replication slot. By default it is the one that the tables came
	// through, or else has a name made from the target's location.
	Slot string
	// Publication names the publication, by default like the slot. One that is missing
	// is made. One that somebody else made is checked, and never changed.
	Publication string
	// FreshCopy replaces the rows and columns of each table that would be refused with
	// [deltaerr.CannotResume]. [ingest.Options.StartOver] does so for all.
	FreshCopy bool
	// TextColumns names columns to store as PostgreSQL's text for their values. With
	// several tables, TABLE.COLUMN names that of just one.
	TextColumns []string
	// ClampInfinity stores infinite dates and timestamps as the first or last of the
	// years 1 to 9999. Without it they are refused.
	ClampInfinity bool
}

// A Source is a set of tables in one database of PostgreSQL.
type Source struct {
	config    *pgx.ConnConfig
	options   Options
	selection selection
	// said holds the notes that have been logged, which a new connection does not repeat.
	said sync.Map
}

// New returns the source at a URL such as postgres://USER@HOST/DATABASE, without connecting.
// What the URL leaves out comes from libpq's variables, such as PGPASSWORD, and its files.
func New(url string, options Options) (*Source, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	selection, err := parseSelection(options.From)
	if err != nil {
		return nil, err
	}
	// The name goes into replication commands, which have no parameters.
	if !regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62})?$`).MatchString(options.Slot) {
		return nil, deltaerr.InvalidArgument.Errorf(
			"%q cannot name a replication slot, which takes up to 63 lower-case letters, digits and underscores, and no digit first", options.Slot)
	}
	if len(options.Publication) > maxNameBytes {
		return nil, deltaerr.InvalidArgument.Errorf("the publication's name %q is longer than %d bytes", options.Publication, maxNameBytes)
	}
	return &Source{config: config, options: options, selection: selection}, nil
}

// maxNameBytes is the length at which PostgreSQL cuts a name short.
const maxNameBytes = 63

// String names the server and the database, and holds no secret.
func (s *Source) String() string {
	return "postgres://" + net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port))) + "/" + s.config.Database
}

// Open implements [ingest.Source]. It changes nothing on the server until every table
// has passed its checks.
func (s *Source) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	if target.Options().Upsert != nil {
		return nil, deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.Do("leave ingest.Options.Upsert nil")},
			"PostgreSQL's changes have their own key and order, so they take none of an upsert's options")
	}
	r := &reader{source: s, target: target, recopy: map[uint32]string{}}
	if err := r.open(ctx); err != nil {
		return nil, classify(err)
	}
	return r, nil
}

// warnOnce logs a note, unless this source has already.
func (s *Source) warnOnce(target ingest.Target, note string) {
	if _, said := s.said.LoadOrStore(note, true); !said {
		target.Logger().Warn(note)
	}
}
