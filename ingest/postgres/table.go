package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/pgvalue"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
)

// A table is one of PostgreSQL's together with the Delta table that it feeds.
type table struct {
	listed
	// name is the Delta table's in the target, and title is that for a person.
	name, title string
	store       storage.Store
	stored      ingest.Position
	// record is as of the last commit that is known to have landed.
	record record

	relation *relation
	shape    shape
	values   *pgvalue.Table

	// needsCopy is set until the table's copy has been handed out.
	needsCopy bool
	// whyCopy is the reason for a copy that is not the first.
	whyCopy string
	// from is the point before which the table has all transactions, or will by its copy.
	from pglogrepl.LSN
	// last is the latest transaction that it has, or that has been gathered for it.
	last witness
	// reshaped says that the shape is yet to be committed, and widened that it has new columns.
	reshaped, widened bool
}

// openTables returns the selected tables, with their positions and notes.
func (s *Source) openTables(ctx context.Context, conn *pgx.Conn, target ingest.Target) ([]*table, error) {
	selected, err := s.selection.resolve(ctx, conn)
	if err != nil {
		return nil, err
	}
	if len(selected) > 1 && !target.IsDatabase() {
		return nil, deltaerr.InvalidArgument.Errorf("%d tables are selected, such as %s and %s, so the target must be a database and not one table",
			len(selected), selected[0].SQL, selected[1].SQL)
	}
	tables := make([]*table, len(selected))
	byName := map[string]*table{}
	for i, source := range selected {
		t := &table{listed: source}
		if target.IsDatabase() {
			t.name = nameInDatabase(source.Name)
		}
		if other := byName[t.name]; other != nil {
			return nil, deltaerr.InvalidArgument.Advise(deltaerr.Advice{deltaerr.Do("replicate them into different databases")},
				"%s and %s would both feed the table %s", other.SQL, t.SQL, t.name)
		}
		if err := t.open(ctx, target); err != nil {
			return nil, err
		}
		byName[t.name] = t
		tables[i] = t
	}
	return tables, nil
}

func (t *table) open(ctx context.Context, target ingest.Target) (err error) {
	if t.store, t.title, err = storeOf(ctx, target, t.name); err != nil {
		return err
	}
	if t.stored, err = target.Position(ctx, t.name, sourceName); err != nil {
		return err
	}
	if t.record.position, err = readPosition(ctx, t.stored); err != nil {
		return fmt.Errorf("%s: %w", t.title, err)
	}
	t.record.note, err = readNote(ctx, t.store)
	return err
}

// asksForText reports whether an element of [Options.TextColumns] names one of the table's columns.
func (t *table) asksForText(asked string, c column) bool {
	return asked == c.Name || asked == t.Name+"."+c.Name
}

// chooseTypes settles the Delta type of each column. If that of a column which the table
// already has must change, it says so.
func (t *table) chooseTypes(ctx context.Context, conn *pgx.Conn, target ingest.Target, options Options) (retyped string, err error) {
	has, err := target.Columns(ctx, t.name)
	if err != nil {
		return "", err
	}
	index := has.Indexer()
	choices := pgvalue.Options{ClampInfinity: options.ClampInfinity}
	// reopened has the table's type for each column that need not keep it.
	reopened := map[string]schema.Type{}
	for _, c := range t.shape.Columns {
		asText := slices.ContainsFunc(options.TextColumns, func(asked string) bool { return t.asksForText(asked, c) })
		if asText {
			choices.Text = append(choices.Text, c.Name)
		}
		name := c.Name
		if target.Options().CleanNames {
			name = schema.CleanName(name)
		}
		switch i := index(name); {
		case i < 0 || t.record.position == nil && target.Options().StartOver:
		case asText || t.isRetyped(c):
			reopened[c.Name] = has[i].Type
		default:
			choices.Stored = append(choices.Stored, schema.Column(c.Name, has[i].Type))
		}
	}
	attributes := lists.Map(t.shape.Columns, func(c column) pgvalue.Attribute {
		return pgvalue.Attribute{Name: c.Name, Type: c.Type, Modifier: c.Modifier}
	})
	query := func(ctx context.Context, sql string) ([][]string, error) { return queryText(ctx, conn, sql) }
	if t.values, err = pgvalue.Describe(ctx, query, t.OID, attributes, choices); err != nil {
		return "", fmt.Errorf("%s: %w", t.SQL, err)
	}
	for _, f := range t.values.Schema() {
		if old, ok := reopened[f.Name]; ok && !old.Equal(f.Type) {
			return fmt.Sprintf("the column %s would now be %s, and not %s", quote(f.Name), f.Type, old), nil
		}
	}
	return "", nil
}

func (t *table) isRetyped(c column) bool {
	if t.record.position == nil {
		return false
	}
	old, found := t.record.position.shape.column(c.Number)
	return !found || !old.sameType(c)
}

// outdated says how rows may have changed unsent between a shape and a relation, or is "".
func outdated(ctx context.Context, conn *pgx.Conn, old, now shape, r *relation) (string, error) {
	known := old.partsByOID()
	empty := map[uint32]bool{}
	for _, m := range r.Members {
		if _, isKnown := known[m.OID]; isKnown || m.Born || m.Kind != "r" {
			continue
		}
		var isEmpty bool
		if err := conn.QueryRow(ctx, `select coalesce(pg_relation_size($1::oid) = 0, false)`, m.OID).Scan(&isEmpty); err != nil {
			return "", err
		}
		empty[m.OID] = isEmpty
	}
	return old.outdatedBy(now, r, empty), nil
}

func oidsOf(tables []*table) []uint32 {
	return lists.Map(tables, func(t *table) uint32 { return t.OID })
}

func (t *table) cannotResume(reason string) error {
	advice := deltaerr.Advice{deltaerr.FreshCopy.Use("to replace its rows with a fresh copy")}
	return deltaerr.CannotResume.Advise(advice, "%s cannot go on following %s: %s", t.title, t.SQL, reason)
}

// resumeUnless has a table with a position go on from there, unless there is a reason to copy it.
func (t *table) resumeUnless(whyCopy string) {
	t.whyCopy = whyCopy
	t.needsCopy = whyCopy != ""
	if !t.needsCopy {
		old := t.record.position.shape
		t.from = t.record.reached().LSN
		t.last = t.record.position.last
		t.reshaped = !old.equal(t.shape)
		t.widened = len(t.shape.Columns) > len(old.Columns)
	}
}
