package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/deltaerr"
)

// A publication says which tables' changes a slot sends.
type publication struct {
	name string
	// exists is false for one that is yet to be made, which has the options that we give it.
	exists bool
	// ours is set for one that was made for this slot, and may be changed and dropped.
	ours bool
	// complete says that it sends all kinds of change, and withStored stored generated columns.
	complete, withStored bool
	tables               map[uint32]published
}

// A published table is one whose changes are sent under its own name.
type published struct {
	OID       uint32
	Name, SQL string
	// Partial is set if it has a row filter or a list of columns.
	Partial bool
}

// publicationMark is the comment on a publication that was made for a slot.
func publicationMark(slot string) string { return "Made by deltastore for the slot " + slot }

func findPublication(ctx context.Context, conn *pgx.Conn, o origin, s *server) (*publication, error) {
	// to_jsonb reaches columns that older servers lack.
	found, err := queryFirst[struct{ Ours, Complete, WithStored bool }](ctx, conn, `
		select coalesce(obj_description(oid, 'pg_publication') = $2, false), pubinsert and pubupdate and pubdelete and pubtruncate,
			coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false)
		from pg_publication p where pubname = $1`, o.Publication, publicationMark(o.Slot))
	if err != nil {
		return nil, err
	}
	if found == nil {
		return &publication{name: o.Publication, ours: true, complete: true, withStored: s.Version >= generatedVersion}, nil
	}
	tables, err := queryAll[published](ctx, conn, `
		select c.oid, c.relname, format('%s.%I', c.relnamespace::regnamespace, c.relname),
			coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') is not null
		from pg_get_publication_tables($1::text) t
			join pg_class c on c.oid = t.relid
			left join pg_publication_rel r on r.prrelid = c.oid and r.prpubid = (select oid from pg_publication where pubname = $1::text)`,
		o.Publication)
	p := &publication{name: o.Publication, exists: true, ours: found.Ours, complete: found.Complete, withStored: found.WithStored}
	p.tables = make(map[uint32]published, len(tables))
	for _, t := range tables {
		p.tables[t.OID] = t
	}
	return p, err
}

// check returns all that would keep changes of the tables from being sent, or us from publishing them.
func (p *publication) check(tables []*table) error {
	var faults []error
	alter := "run ALTER PUBLICATION " + quote(p.name)
	if !p.complete {
		faults = append(faults, notReady(alter+" SET (publish = 'insert, update, delete, truncate')",
			"the publication %s leaves out some kinds of change", quote(p.name)))
	}
	for _, t := range tables {
		entry, found := p.tables[t.OID]
		switch {
		case entry.Partial:
			faults = append(faults, notReady("use a publication of the whole table",
				"the publication %s has a row filter or a list of columns for %s", quote(p.name), t.SQL))
		case found:
		case len(t.relation.Members) > 1 && !p.ours:
			faults = append(faults, notReady("publish it with publish_via_partition_root = true",
				"the publication %s does not send the changes of the partitioned table %s under its name", quote(p.name), t.SQL))
		case !p.ours:
			faults = append(faults, notReady(alter+" ADD TABLE ONLY "+t.SQL, "the publication %s lacks %s", quote(p.name), t.SQL))
		case t.relation.leavesPartitionsBare():
			statement := alter + " ADD TABLE ONLY " + t.SQL
			if !p.exists {
				statement = "run " + p.statements(tables)[0]
			}
			faults = append(faults, deltaerr.SourceNotReady.Advise(deltaerr.Advice{
				deltaerr.Do("give it a primary key that is not deferrable"),
				deltaerr.Do("if each new partition will be given REPLICA IDENTITY FULL, have its owner " + statement),
			}, "new partitions of %s get no replica identity, so PostgreSQL would refuse their updates and deletes once it is published", t.SQL))
		}
	}
	return errors.Join(faults...)
}

// checkMayAdd fails if a table is missing, and the user has no right to publish it.
func (p *publication) checkMayAdd(t *table) error {
	if _, found := p.tables[t.OID]; found || t.relation.Owned {
		return nil
	}
	return notReady("have a superuser run ALTER PUBLICATION "+quote(p.name)+" ADD TABLE ONLY "+t.SQL, "only the owner of %s may publish it", t.SQL)
}

// statements returns what makes a publication of ours hold just the given tables.
func (p *publication) statements(tables []*table) []string {
	var missing, extra []string
	wanted := map[uint32]bool{}
	for _, t := range tables {
		wanted[t.OID] = true
		if _, found := p.tables[t.OID]; !found {
			missing = append(missing, "ONLY "+t.SQL)
		}
	}
	for oid, t := range p.tables {
		if !wanted[oid] {
			extra = append(extra, "ONLY "+t.SQL)
		}
	}
	if !p.exists {
		options := "publish_via_partition_root = true"
		if p.withStored {
			options += ", publish_generated_columns = stored"
		}
		return []string{fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (%s)", quote(p.name), strings.Join(missing, ", "), options)}
	}
	var statements []string
	if len(extra) > 0 {
		statements = append(statements, "ALTER PUBLICATION "+quote(p.name)+" DROP TABLE "+strings.Join(extra, ", "))
	}
	if len(missing) > 0 {
		statements = append(statements, "ALTER PUBLICATION "+quote(p.name)+" ADD TABLE "+strings.Join(missing, ", "))
	}
	return statements
}

// publish makes a publication of ours hold just the given tables, and reports whether it did not.
func (p *publication) publish(ctx context.Context, conn *pgx.Conn, slot string, tables []*table) (changed bool, err error) {
	statements := p.statements(tables)
	if !p.ours || len(statements) == 0 {
		return false, nil
	}
	script := strings.Join(statements, "; ")
	_, err = conn.Exec(ctx, script+"; COMMENT ON PUBLICATION "+quote(p.name)+" IS "+literal(publicationMark(slot)))
	if hasCode(err, insufficientPrivilege, readOnlyTransaction) {
		return false, notReady("have a superuser or the tables' owner run "+script, "the tables cannot be published: %v", err)
	}
	return true, err
}
