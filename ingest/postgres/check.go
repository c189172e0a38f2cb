package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/deltaerr"
)

// Versions of PostgreSQL, as server_version_num has them.
const (
	oldestVersion = 14_0000
	// generatedVersion is the first that can send stored generated columns.
	generatedVersion = 18_0000
)

// A server is what decides whether PostgreSQL can replicate to this user.
type server struct {
	Version      int
	WALLevel     string
	MayReplicate bool
	// User has quotes if it needs them.
	User string
	// Standbys is synchronous_standby_names, or "" on a standby, which waits for none.
	Standbys string
	// Application is the name by which Standbys would know our connections.
	Application string
	// Started is when the server was, in microseconds since 1970.
	Started int64
}

func describeServer(ctx context.Context, conn *pgx.Conn) (*server, error) {
	// Amazon RDS gives the right through a role.
	return queryFirst[server](ctx, conn, `
		select current_setting('server_version_num')::int, current_setting('wal_level'),
			rolsuper or rolreplication or exists (select from pg_roles r where r.rolname = 'rds_replication' and pg_has_role(r.oid, 'member')),
			quote_ident(rolname),
			case when pg_is_in_recovery() then '' else current_setting('synchronous_standby_names') end,
			current_setting('application_name'), (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8
		from pg_roles where rolname = session_user`)
}

// check returns all that keeps the server from replicating.
func (s *server) check() error {
	var faults []error
	if s.Version < oldestVersion {
		faults = append(faults, deltaerr.UnsupportedFeature.Errorf("PostgreSQL %d is too old: replication needs %d or newer", s.Version/1_0000, oldestVersion/1_0000))
	}
	if s.WALLevel != "logical" {
		faults = append(faults, notReady("run ALTER SYSTEM SET wal_level = logical and restart the server",
			"PostgreSQL's wal_level is %s, so its log does not hold the changes of rows", s.WALLevel))
	}
	if !s.MayReplicate {
		faults = append(faults, notReady("run ALTER ROLE "+s.User+" REPLICATION", "the user %s may not replicate", s.User))
	}
	if s.takesUsForStandby() {
		faults = append(faults, notReady("name only the real standbys there, and reload the server's configuration",
			"PostgreSQL's synchronous_standby_names is %q, which takes in %q, so the server's commits would wait for this replication", s.Standbys, s.Application))
	}
	return errors.Join(faults...)
}

// takesUsForStandby reports whether commits would wait for our acknowledgements. Those come seconds
// apart, and never for a new column, which we must first see in the catalog.
func (s *server) takesUsForStandby() bool {
	// The list may stand in parentheses, after words such as ANY 2.
	names := regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`).FindAllString(s.Standbys, -1)
	return slices.ContainsFunc(names, func(name string) bool {
		name = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, `"`), `"`), `""`, `"`)
		return name == "*" || strings.EqualFold(name, s.Application)
	})
}

// check returns all that keeps a relation from being copied whole, or would make PostgreSQL
// refuse its updates once it is published. The columns that changes will lack are unsent.
func (r *relation) check(user string, unsent []column) error {
	if kind := kindName(r.Members[0].Kind); kind != "" {
		return deltaerr.UnsupportedFeature.Errorf("%s is %s, for which PostgreSQL sends no changes", r.SQL, kind)
	}
	var faults []error
	if len(r.Columns) == len(unsent) {
		faults = append(faults, deltaerr.UnsupportedFeature.Errorf("%s has no columns to replicate", r.SQL))
	}
	if !r.Readable {
		schema := splitOutsideQuotes(r.SQL, '.')[0]
		faults = append(faults, notReady(fmt.Sprintf("run GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", schema, user, r.SQL),
			"the user %s may not read %s", user, r.SQL))
	}
	if r.Filtered {
		faults = append(faults, notReady("run ALTER ROLE "+user+" BYPASSRLS", "row-level security would hide rows of %s from its copy", r.SQL))
	}
	for _, m := range r.Members {
		faults = append(faults, m.check(r.key(), unsent))
	}
	return errors.Join(faults...)
}

func kindName(kind string) string {
	return map[string]string{"v": "a view", "m": "a materialized view", "f": "a foreign table"}[kind]
}

// check is that of a table that holds rows. Its changes must have the key of the whole table.
func (m member) check(key []string, unsent []column) error {
	alter := "run ALTER TABLE " + m.SQL
	full := m.Identity == "f"
	switch {
	case m.Kind == "p":
		return nil
	case m.Kind != "r":
		return deltaerr.UnsupportedFeature.Errorf("the partition %s is %s, for which PostgreSQL sends no changes", m.SQL, kindName(m.Kind))
	case m.Persistence != "p":
		return notReady(alter+" SET LOGGED", "%s is unlogged, so PostgreSQL sends no changes for it", m.SQL)
	case !full && m.IdentityKey == nil:
		remedy := "give it a primary key that is not deferrable, or " + alter + " REPLICA IDENTITY FULL"
		if m.PrimaryKey != nil {
			remedy = alter + " REPLICA IDENTITY DEFAULT"
		}
		return notReady(remedy, "%s has no replica identity, so PostgreSQL would refuse its updates and deletes once it is published", m.SQL)
	case !full && (key == nil || !containsAll(m.IdentityKey, key)):
		return notReady("give the partitioned table a primary key that its partitions use, or "+alter+" REPLICA IDENTITY FULL",
			"the replica identity of the partition %s does not tell its rows from those of the others", m.SQL)
	}
	for _, c := range unsent {
		if full && c.Generated == "v" || slices.Contains(key, c.Name) || slices.Contains(m.IdentityKey, c.Name) {
			return m.unsentIdentity(c)
		}
	}
	return nil
}

func (m member) unsentIdentity(c column) error {
	return notReady("run ALTER TABLE "+m.SQL+" REPLICA IDENTITY USING INDEX with a unique index of other columns",
		"the replica identity of %s has the generated column %s, which PostgreSQL does not send", m.SQL, quote(c.Name))
}

func containsAll[T comparable](all, some []T) bool {
	has := make(map[T]bool, len(all))
	for _, element := range all {
		has[element] = true
	}
	return !slices.ContainsFunc(some, func(element T) bool { return !has[element] })
}
