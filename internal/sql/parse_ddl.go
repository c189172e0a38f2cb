package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
)

func (p *parser) create() any {
	replace := p.accept("OR", "REPLACE")
	if p.acceptAny("TEMP", "TEMPORARY") != "" {
		p.expect("VIEW")
		alias := p.namedColumns()
		if p.sees("USING") {
			p.unsupported("a view with USING (write AS SELECT * FROM csv.`path`)")
		}
		p.expect("AS")
		return &CreateView{NamedQuery{alias, p.query()}, replace}
	}
	if p.seesAny("VIEW", "GLOBAL", "MATERIALIZED") {
		p.unsupported("a view other than a TEMP VIEW")
	}
	if p.accept("EXTERNAL") || replace {
		p.expect("TABLE")
		return p.createTable(&CreateTable{Replace: replace})
	}
	switch p.expectAny("TABLE", "DATABASE", "SCHEMA", "BLOOMFILTER") {
	case "TABLE":
		return p.createTable(&CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS")})
	case "BLOOMFILTER":
		return p.createBloomIndex()
	}
	create := &CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.databaseName()}
	if p.seesAny("LOCATION", "COMMENT", "WITH") {
		p.unsupported("a location, comment or property on a database")
	}
	return create
}

func (p *parser) createTable(c *CreateTable) *CreateTable {
	c.Table, c.Properties = p.tableName(), map[string]string{}
	p.refuse("LIKE", "SHALLOW", "DEEP", "CLONE")
	if p.sees("(") && !p.opensQuery(p.at) {
		parenList(p, func() struct{} {
			if p.ahead(1).is("KEY") {
				p.refuse("PRIMARY", "FOREIGN")
			}
			if p.sees("CONSTRAINT") && slices.ContainsFunc([]string{"CHECK", "PRIMARY", "FOREIGN", "UNIQUE"}, p.ahead(2).is) {
				constraint := p.constraint()
				c.Properties["delta.constraints."+strings.ToLower(constraint.Name)] = constraint.Check
			} else {
				c.Columns = append(c.Columns, p.column())
			}
			return struct{}{}
		})
	}
	for p.tableClause(c) {
	}
	if p.accept("AS") || p.seesQuery() {
		if c.Columns != nil {
			p.fail(deltaerr.ParseSyntax, "a table made from a query takes its columns from it; leave out the list")
		}
		c.Query = p.query()
	}
	return c
}

func (p *parser) tableClause(c *CreateTable) bool {
	switch {
	case p.accept("USING"):
		if !p.accept("DELTA") {
			p.unsupported("a table in a format other than delta")
		}
	case p.accept("PARTITIONED", "BY"):
		c.PartitionBy = parenList(p, func() string {
			name := p.name()
			if p.sees("(") {
				p.unsupported("partitioning by a function (use a generated column)")
			}
			if !p.seesAny(",", ")") {
				c.Columns = append(c.Columns, p.columnNamed(name))
			}
			return name
		})
	case p.accept("CLUSTER", "BY"):
		p.refuse("AUTO")
		c.ClusterBy = parenList(p, p.path)
	case p.accept("LOCATION"):
		c.Location = p.str()
	case p.accept("COMMENT"):
		c.Comment = p.str()
	case p.accept("TBLPROPERTIES"):
		maps.Copy(c.Properties, p.properties())
	case p.accept("OPTIONS"):
		start, options := p.peek(), p.properties()
		for key, value := range options {
			if len(options) > 1 || !strings.EqualFold(key, "path") {
				p.failAt(start, deltaerr.UnsupportedFeature, "the only option of a table is path; use TBLPROPERTIES")
			}
			c.Location = value
		}
	default:
		p.refuse("CLUSTERED", "STORED")
		return false
	}
	return true
}

func (p *parser) constraint() *AddConstraint {
	p.expect("CONSTRAINT")
	c := &AddConstraint{Name: p.name()}
	p.refuse("PRIMARY", "FOREIGN", "UNIQUE")
	p.expect("CHECK", "(")
	c.Check = p.exprText()
	p.expect(")")
	return c
}

func (p *parser) drop() any {
	kind := p.expectAny("TABLE", "VIEW", "DATABASE", "SCHEMA", "BLOOMFILTER")
	if kind == "BLOOMFILTER" {
		return p.dropBloomIndex()
	}
	ifExists := p.accept("IF", "EXISTS")
	switch kind {
	case "TABLE":
		drop := &DropTable{p.tableName(), ifExists}
		p.accept("PURGE")
		return drop
	case "VIEW":
		return &DropView{p.name(), ifExists}
	}
	return &DropDatabase{p.databaseName(), ifExists, p.acceptAny("CASCADE", "RESTRICT") == "CASCADE"}
}

func (p *parser) commentOn() *AlterTable {
	p.expect("ON")
	if p.expectAny("TABLE", "COLUMN") == "TABLE" {
		return &AlterTable{p.tableName(), []any{&SetComment{p.commentText()}}}
	}
	start, path := p.peek(), p.path()
	last := len(path) - 1
	if last != 1 && last != 2 {
		p.failAt(start, deltaerr.ParseSyntax, "name the column as table.column or database.table.column")
	}
	return &AlterTable{&TableRef{Name: path[:last], Pos: start.pos()}, []any{&AlterColumn{Path: path[last:], Comment: new(p.commentText())}}}
}

func (p *parser) commentText() string {
	if p.expect("IS"); p.accept("NULL") {
		return ""
	}
	return p.str()
}

func (p *parser) tableChanges() []any {
	switch p.expectAny("ADD", "RENAME", "DROP", "ALTER", "CHANGE", "SET", "UNSET", "CLUSTER") {
	case "ADD":
		if p.sees("CONSTRAINT") {
			return []any{p.constraint()}
		}
		p.expectAny("COLUMN", "COLUMNS")
		if p.sees("IF", "NOT") {
			p.unsupported("IF NOT EXISTS on a column")
		}
		return looseList(p, func() any {
			path := p.path()
			return &AddColumn{path[:len(path)-1], p.columnNamed(path[len(path)-1]), p.placement()}
		})
	case "RENAME":
		if p.sees("TO") {
			p.unsupported("renaming a table")
		}
		p.expect("COLUMN")
		path := p.path()
		p.expect("TO")
		return []any{&RenameColumn{path, p.name()}}
	case "DROP":
		p.refuse("FEATURE", "PARTITION")
		constraint := p.expectAny("COLUMN", "COLUMNS", "CONSTRAINT") == "CONSTRAINT"
		ifExists := p.accept("IF", "EXISTS")
		if constraint {
			return []any{&DropConstraint{p.name(), ifExists}}
		}
		return looseList(p, func() any { return &DropColumn{p.path(), ifExists} })
	case "SET":
		p.expect("TBLPROPERTIES")
		return []any{&SetProperties{p.properties()}}
	case "UNSET":
		p.expect("TBLPROPERTIES")
		return []any{&UnsetProperties{IfExists: p.accept("IF", "EXISTS"), Keys: parenList(p, p.propertyKey)}}
	case "CLUSTER":
		var columns []schema.Path
		if p.expect("BY"); !p.accept("NONE") {
			columns = parenList(p, p.path)
		}
		return []any{&ClusterBy{columns}}
	}
	p.accept("COLUMN")
	return list(p, p.alterColumn)
}

func (p *parser) placement() Placement {
	if p.accept("AFTER") {
		return Placement{After: p.name()}
	}
	return Placement{First: p.accept("FIRST")}
}

// seesRestatedName reports whether Hive's form follows: CHANGE c c type.
func (p *parser) seesRestatedName(path schema.Path) bool {
	return p.peek().isName() && !p.seesAny("TYPE", "COMMENT", "SET", "DROP") && strings.EqualFold(p.peek().text, path[len(path)-1])
}

func (p *parser) alterColumn() any {
	c := &AlterColumn{Path: p.path()}
	if p.seesAny("FIRST", "AFTER") {
		c.Placement = p.placement()
		return c
	}
	if p.seesRestatedName(c.Path) {
		p.next()
		c.Type = new(schema.Type)
		if *c.Type, c.Declared = p.declaredType(0); p.accept("COMMENT") {
			c.Comment = new(p.str())
		}
		c.Placement = p.placement()
		return c
	}
	switch action := p.expectAny("TYPE", "COMMENT", "SET", "DROP"); {
	case action == "TYPE" || action == "SET" && p.accept("DATA", "TYPE"):
		c.Type = new(schema.Type)
		*c.Type, c.Declared = p.declaredType(0)
	case action == "COMMENT":
		c.Comment = new(p.str())
	case p.accept("NOT", "NULL"):
		c.Nullable = new(action == "DROP")
	default:
		p.expect("DEFAULT")
		if c.Default = new(""); action == "SET" {
			*c.Default = p.exprText()
		}
	}
	return c
}
