package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/internal/parallel"
)

// A relation is what PostgreSQL's catalog says of a table now.
type relation struct {
	// SQL is the full name, with quotes where it needs them.
	SQL string
	// Ancestors are the tables of which it is a partition.
	Ancestors []uint32
	// Readable and Filtered say whether the user may read it, and has rows hidden by a policy.
	Readable, Filtered bool
	// Owned says that the user has its owner's rights.
	Owned    bool
	HasHeirs bool
	// Attributes counts the columns that it ever had.
	Attributes int
	Columns    []column
	// Members are the table itself, and then its partitions at all levels.
	Members []member
	// Membership and PublicationVersion are as in a [shape].
	Membership, PublicationVersion string
}

// A column is one of a relation, and is stored as a part of a [shape].
type column struct {
	Number   int    `json:"number"`
	Name     string `json:"name"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Version is the transaction that last altered the column.
	Version string `json:"version"`
	// Generated is "s" for a stored generated column, and "v" for a virtual one.
	Generated string `json:"generated,omitempty"`
	// Labels holds what decides how the values of the type and its parts read: OID:LABEL for each
	// value of an enum, OID:NUMBERS for the fields of a composite, and a sample of money.
	Labels []string `json:"labels,omitempty"`
}

// A member is a table or one of its partitions.
type member struct {
	part
	SQL string
	// Kind, Persistence and Identity are pg_class's relkind, relpersistence and relreplident.
	Kind, Persistence, Identity string
	// IdentityKey has the columns of the index that is the replica identity, and PrimaryKey
	// those of the primary key. Neither is of a deferrable index, which allows repeats for a time.
	IdentityKey, PrimaryKey []string
	// Defaulted names the columns whose older rows take their value from the catalog.
	Defaulted []string
	// Born is set for a partition that was created as one, and so brought no rows along.
	Born bool
}

// describeSQL takes no lock on the tables, so it does not wait behind their DDL.
//
// A partition that is created as one gets its own columns in the command that makes its
// system columns, whereas ATTACH PARTITION updates them all.
const describeSQL = `
select c.oid, json_build_object(
	'sql', format('%I.%I', n.nspname, c.relname),
	'ancestors', array(select relid::oid::int8 from pg_partition_ancestors(c.oid) where relid <> c.oid),
	'readable', has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage'),
	'owned', pg_has_role(c.relowner, 'usage'),
	'filtered', row_security_active(c.oid),
	'hasHeirs', c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid),
	'attributes', c.relnatts,
	'columns', (
		select json_agg(json_build_object(
			'number', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
			'version', a.xmin::text, 'generated', a.attgenerated::text,
			'labels', case when a.atttypid >= 16384 or a.atttypid in ('money'::regtype, 'money[]'::regtype) then (
				with recursive types(oid) as (
					select a.atttypid
					union select unnest(array[t.typelem, t.typbasetype] || array(
						select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
						union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)))
					from types join pg_type t using (oid))
				select json_agg(label order by label collate "C") from (
					select e.oid || ':' || e.enumlabel from types join pg_enum e on e.enumtypid = types.oid
					union all select t.oid || ':' || string_agg(f.attnum::text, ',' order by f.attnum)
					from types join pg_type t using (oid) join pg_attribute f on f.attrelid = t.typrelid and f.attnum > 0 and not f.attisdropped
					group by t.oid
					union all select (-1234567)::money::text from types where oid = 'money'::regtype) labels(label)) end
		) order by a.attnum)
		from pg_attribute a where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped),
	'members', (
		with recursive tree(oid, attached) as (
			select c.oid, ''
			union all select i.inhrelid, i.xmin::text from tree join pg_inherits i on i.inhparent = tree.oid where c.relkind = 'p')
		select json_agg(json_build_object(
			'oid', m.oid::int8, 'file', m.relfilenode::int8, 'attached', tree.attached,
			'sql', format('%s.%I', m.relnamespace::regnamespace, m.relname),
			'kind', m.relkind, 'persistence', m.relpersistence, 'identity', m.relreplident,
			'identityKey', keys.identity, 'primaryKey', keys.main,
			'defaulted', array(select attname from pg_attribute where attrelid = m.oid and atthasmissing),
			'born', exists (
				select from pg_attribute own, pg_attribute ctid
				where own.attrelid = m.oid and own.attnum > 0 and not own.attisdropped and ctid.attrelid = m.oid and ctid.attnum = -1
					and own.xmin = ctid.xmin and own.cmin = ctid.cmin)
		) order by m.oid <> c.oid, m.oid)
		from tree join pg_class m using (oid), lateral (
			select json_agg(a.attname order by a.attnum) filter (where i.indisprimary) main,
				json_agg(a.attname order by a.attnum) filter (
					where m.relreplident = 'd' and i.indisprimary or m.relreplident = 'i' and i.indisreplident) identity
			from pg_index i join pg_attribute a on a.attrelid = m.oid and a.attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])
			where i.indrelid = m.oid and i.indimmediate and i.indisvalid) keys),
	'membership', p.oid || coalesce('/' || r.oid, ''),
	'publicationVersion', p.xmin::text)
from pg_class c
	join pg_namespace n on n.oid = c.relnamespace
	left join pg_publication p on p.pubname = $2
	left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid
where c.oid = any ($1)`

// describe returns those of the relations that still exist.
func describe(ctx context.Context, conn *pgx.Conn, oids []uint32, publication string) (map[uint32]*relation, error) {
	rows, err := queryAll[struct {
		OID      uint32
		Relation *relation
	}](ctx, conn, describeSQL, oids, publication)
	relations := make(map[uint32]*relation, len(rows))
	for _, row := range rows {
		relations[row.OID] = row.Relation
	}
	return relations, err
}

// key returns the columns that tell rows apart, or nil if only all of them together do.
func (r *relation) key() []string {
	root := r.Members[0]
	if root.IdentityKey != nil {
		return root.IdentityKey
	}
	return root.PrimaryKey
}

// leavesPartitionsBare reports whether a new partition would have no replica identity. Only a
// primary key passes to one: neither REPLICA IDENTITY FULL nor USING INDEX does.
func (r *relation) leavesPartitionsBare() bool {
	return r.Members[0].Kind == "p" && r.Members[0].PrimaryKey == nil
}

// sent returns the columns that changes have, and the generated ones that they lack.
func (r *relation) sent(withStored bool) (sent, unsent []column) {
	for _, c := range r.Columns {
		if c.Generated == "" || c.Generated == "s" && withStored {
			sent = append(sent, c)
		} else {
			unsent = append(unsent, c)
		}
	}
	return sent, unsent
}

// isDefaulted reports whether some rows have a value in a column that no change gave them.
func (r *relation) isDefaulted(column string) bool {
	return slices.ContainsFunc(r.Members, func(m member) bool { return slices.Contains(m.Defaulted, column) })
}

// awaitVisible waits until queries see a transaction that the stream has sent. The server sends
// one as soon as its commit is in the log, which is before it ends and lets go of its locks.
func awaitVisible(ctx context.Context, conn *pgx.Conn, xid uint32) error {
	const isRunning = `select exists (select from pg_locks where transactionid = $1::xid and mode = 'ExclusiveLock')`
	for {
		var running bool
		if err := conn.QueryRow(ctx, isRunning, xid).Scan(&running); err != nil || !running {
			return err
		}
		// The server's settings may have changed, so that the transaction waits for us.
		now, err := describeServer(ctx, conn)
		if err != nil {
			return err
		}
		if err := now.check(); err != nil {
			return err
		}
		if err := parallel.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// awaitDDL is [awaitVisible] for those of some transactions that have locked a table as DDL does.
// Until they end, the catalog shows nothing of what they have done to rows without sending it.
func awaitDDL(ctx context.Context, conn *pgx.Conn, xids []uint32) error {
	if len(xids) == 0 {
		return nil
	}
	running, err := queryAll[struct{ XID uint32 }](ctx, conn, `
		select transactionid from pg_locks where locktype = 'transactionid' and mode = 'ExclusiveLock'
			and virtualtransaction in (select virtualtransaction from pg_locks where locktype = 'relation' and mode = 'AccessExclusiveLock')`)
	for _, r := range running {
		if err == nil && slices.Contains(xids, r.XID) {
			err = awaitVisible(ctx, conn, r.XID)
		}
	}
	return err
}

// queryAll returns a query's rows, each with its columns in the fields of a T.
func queryAll[T any](ctx context.Context, conn *pgx.Conn, sql string, args ...any) ([]T, error) {
	rows, _ := conn.Query(ctx, sql, args...) // The rows hold any error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// queryFirst is like queryAll for the first row, and returns nil if there is none.
func queryFirst[T any](ctx context.Context, conn *pgx.Conn, sql string, args ...any) (*T, error) {
	rows, err := queryAll[T](ctx, conn, sql, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// queryText returns a query's rows as text.
func queryText(ctx context.Context, conn *pgx.Conn, sql string) ([][]string, error) {
	result := conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}
