package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/catalog"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

type showCreateTable struct{ *sql.ShowCreateTable }

func (showCreateTable) about() (string, effect) { return "SHOW CREATE TABLE", reads }

func (s showCreateTable) run(x *execution) (Result, error) {
	found, err := x.find(s.Table)
	if err != nil {
		return Result{}, err
	}
	if found.table == nil {
		return createResult(createViewStatement(found.Entry)), nil
	}
	snap, err := found.table.Log.Latest(x.ctx)
	if err != nil {
		return Result{}, err
	}
	return createResult(createStatement(found.table, snap)), nil
}

func createResult(statement string) Result {
	row := struct {
		Statement string `delta:"createtab_stmt"`
	}{statement}
	return Result{Rows: frame.FromText(row, statement)}
}

func createViewStatement(entry catalog.Entry) string {
	v := entry.View
	columns := lists.Map(v.Columns, func(f schema.Field) string { return schema.Quote(f.Name) + columnOptions(f) })
	lines := []string{"CREATE VIEW " + schema.Path{entry.Database, entry.Table}.String()}
	// With a list, the columns could no longer evolve.
	if v.SchemaMode != catalog.Evolution {
		lines[0] += " (\n  " + strings.Join(columns, ",\n  ") + ")"
	}
	if v.Comment != "" {
		lines = append(lines, "COMMENT "+quoteString(v.Comment))
	}
	if len(v.Properties) > 0 {
		lines = append(lines, propertiesClause(v.Properties))
	}
	return strings.Join(append(lines, "WITH SCHEMA "+string(v.SchemaMode), "AS "+v.Query), "\n")
}

func propertiesClause(properties map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, quoteString(key)+" = "+quoteString(properties[key]))
	}
	return "TBLPROPERTIES (\n  " + strings.Join(pairs, ",\n  ") + ")"
}

func quoteString(text string) string {
	literal, _ := expr.Lit(strings.ToValidUTF8(text, "\uFFFD"))
	return literal.String()
}

func createStatement(t *table.Table, snap *txlog.Snapshot) string {
	var partitions, clustering []string
	for _, column := range snap.PartitionColumns() {
		partitions = append(partitions, schema.Quote(column))
	}
	for _, path := range snap.Layout().ClusteringColumns {
		clustering = append(clustering, path.String())
	}

	lines := []string{fmt.Sprintf("CREATE TABLE %s", t.Reference()), "USING delta"}
	if len(snap.Schema()) > 0 {
		lines[0] += " (\n  " + columnList(snap.Schema()) + ")"
	}
	if partitions != nil {
		lines = append(lines, "PARTITIONED BY ("+strings.Join(partitions, ", ")+")")
	}
	if clustering != nil {
		lines = append(lines, "CLUSTER BY ("+strings.Join(clustering, ", ")+")")
	}
	if comment := snap.Metadata().Description; comment != "" {
		lines = append(lines, "COMMENT "+quoteString(comment))
	}
	if t.Name != "" && !t.Managed {
		lines = append(lines, "LOCATION "+quoteString(t.Location()))
	}
	return strings.Join(append(lines, propertiesClause(shownProperties(snap))), "\n")
}

// columnList returns what stands in the parentheses of CREATE TABLE.
func columnList(columns schema.Schema) string {
	return strings.Join(lists.Map(columns, func(f schema.Field) string { return schema.Quote(f.Name) + " " + columnDefinition(f) }), ",\n  ")
}

// columnDefinition returns what follows a column's name in CREATE TABLE.
func columnDefinition(f schema.Field) string {
	return f.Type.Definition(columnOptions) + columnOptions(f)
}

// columnOptions returns what follows its type.
func columnOptions(f schema.Field) string {
	var text string
	if !f.Nullable {
		text += " NOT NULL"
	}
	if generation := f.Text(schema.GenerationKey); generation != "" {
		text += " GENERATED ALWAYS AS (" + generation + ")"
	}
	if write.IsIdentity(f) {
		start, _ := f.Int(schema.IdentityStartKey)
		step, _ := f.Int(schema.IdentityStepKey)
		when := "ALWAYS"
		if !write.IsAlwaysIdentity(f) {
			when = "BY DEFAULT"
		}
		text += fmt.Sprintf(" GENERATED %s AS IDENTITY (START WITH %d INCREMENT BY %d)", when, start, step)
	}
	if fallback := f.Text(schema.DefaultKey); fallback != "" {
		text += " DEFAULT " + fallback
	}
	if comment := f.Text(schema.CommentKey); comment != "" {
		text += " COMMENT " + quoteString(comment)
	}
	return text
}
