package postgres

import (
	"cmp"
	"fmt"
	"testing"
)

// testRelation is the table t (id int primary key, v text).
func testRelation() *relation {
	id := []string{"id"}
	return &relation{
		SQL: "public.t", Readable: true, Attributes: 2, Membership: "5/6", PublicationVersion: "1",
		Columns: []column{{Number: 1, Name: "id", Type: 23, Modifier: -1, Version: "1"}, {Number: 2, Name: "v", Type: 25, Modifier: -1, Version: "1"}},
		Members: []member{{part: part{OID: 1, File: 1}, SQL: "public.t", Kind: "r", Persistence: "p", Identity: "d", IdentityKey: id, PrimaryKey: id}},
	}
}

func addColumn(r *relation) {
	r.Attributes++
	r.Columns = append(r.Columns, column{Number: r.Attributes, Name: "n", Type: 23, Modifier: -1})
}

func addPartition(r *relation) {
	m := r.Members[len(r.Members)-1]
	m.part = part{OID: m.OID + 1, File: m.OID + 1, Attached: "1"}
	m.SQL = fmt.Sprint("public.t", m.OID)
	r.Members = append(r.Members, m)
	r.Members[0].Kind = "p"
}

func TestWhatDDLDoesToAShape(t *testing.T) {
	for name, c := range map[string]struct {
		before, alter func(*relation)
		want          string
	}{
		"added column":      {alter: addColumn},
		"truncated":         {alter: func(r *relation) { r.Members[0].File++ }},
		"granted a column":  {alter: func(r *relation) { r.Columns[1].Version = "2" }},
		"added default":     {alter: func(r *relation) { addColumn(r); r.Members[0].Defaulted = []string{"n"} }, want: "perhaps with values"},
		"added and rewrote": {alter: func(r *relation) { addColumn(r); r.Members[0].File++ }, want: "perhaps with values"},
		"added twice":       {alter: func(r *relation) { r.Attributes++; addColumn(r) }, want: "added and dropped"},
		"rewrote a column":  {alter: func(r *relation) { r.Columns[1].Version = "2"; r.Members[0].File++ }, want: "has been altered"},
		"dropped and added": {alter: func(r *relation) { r.Columns[1].Number = 3 }, want: `"v" has been dropped`},
		"renamed":           {alter: func(r *relation) { r.Columns[1].Name = "w" }, want: "renamed"},
		"published again":   {alter: func(r *relation) { r.Membership = "5/7" }, want: "publication"},
		"created partition": {before: addPartition, alter: func(r *relation) { addPartition(r); r.Members[2].Born = true }},
		"attached":          {before: addPartition, alter: addPartition, want: "public.t3 has been attached"},
		"attached again":    {before: addPartition, alter: func(r *relation) { r.Members[1].Attached = "2" }, want: "detached"},
		"emptied partition": {before: addPartition, alter: func(r *relation) { r.Members[1].File = 9 }, want: "truncated"},
	} {
		t.Run(name, func(t *testing.T) {
			r := testRelation()
			if c.before != nil {
				c.before(r)
			}
			old := r.shape(true)
			c.alter(r)
			now := r.shape(true)
			wantReason(t, cmp.Or(old.brokenBy(now), old.outdatedBy(now, r, nil)), c.want)
		})
	}
}

func TestChecks(t *testing.T) {
	for want, alter := range map[string]func(*relation){
		"":                                   func(r *relation) { r.Members[0].Identity, r.Members[0].IdentityKey = "f", nil },
		"public.t REPLICA IDENTITY DEFAULT":  func(r *relation) { r.Members[0].Identity, r.Members[0].IdentityKey = "n", nil },
		"public.t2 REPLICA IDENTITY FULL":    func(r *relation) { addPartition(r); r.Members[1].IdentityKey = []string{"v"} },
		"public.t2 is a foreign table":       func(r *relation) { addPartition(r); r.Members[1].Kind = "f" },
		"GRANT SELECT ON public.t TO reader": func(r *relation) { r.Readable = false },
		`has the generated column "id"`:      func(r *relation) { r.Columns[0].Generated = "s" },
		"ALTER TABLE public.t SET LOGGED":    func(r *relation) { r.Members[0].Persistence = "u" },
		"ALTER ROLE reader BYPASSRLS":        func(r *relation) { r.Filtered = true },
	} {
		r := testRelation()
		alter(r)
		_, unsent := r.sent(false)
		wantReason(t, message(r.check("reader", unsent)), want)
	}
	faults := message((&server{Version: 13_0005, WALLevel: "replica", User: "reader"}).check())
	for _, want := range []string{"PostgreSQL 13 is too old", "SET wal_level = logical", "ALTER ROLE reader REPLICATION"} {
		wantReason(t, faults, want)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
