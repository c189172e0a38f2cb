package sql

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/suggest"
)

func (p *parser) script() []Statement {
	var statements []Statement
	for p.peek().kind != tokenEnd {
		if p.accept(";") {
			continue
		}
		statements = append(statements, p.statement())
		if !p.atStatementEnd() {
			p.expected("the end of the statement")
		}
	}
	return statements
}

func (p *parser) atStatementEnd() bool { return p.sees(";") || p.peek().kind == tokenEnd }

var commands = []string{
	"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "REPLACE", "DROP", "ALTER", "COMMENT", "USE", "SET", "SHOW",
	"DESCRIBE", "DESC", "EXPLAIN", "RESTORE", "OPTIMIZE", "REORG", "VACUUM", "CHECKPOINT", "VERIFY", "CONVERT",
}

func (p *parser) statement() Statement {
	s := Statement{Pos: p.peek().pos()}
	if !p.seesQuery() {
		s.Node = p.command()
		return s
	}
	switch with := p.with(); {
	case p.accept("INSERT"):
		insert := p.insert()
		insert.Query = &Query{With: with, Body: insert.Query}
		s.Node = insert
	case p.seesAny("UPDATE", "DELETE", "MERGE"):
		s.With, s.Node = with, p.command()
	default:
		s.Node = p.queryWith(with)
	}
	return s
}

func (p *parser) command() any {
	switch p.acceptAny(commands...) {
	case "INSERT":
		return p.insert()
	case "UPDATE":
		return p.update()
	case "DELETE":
		p.expect("FROM")
		return &Delete{p.target(), p.optionalExpr("WHERE")}
	case "MERGE":
		return p.merge()
	case "TRUNCATE":
		truncate := &Truncate{p.table()}
		if p.sees("PARTITION") {
			p.unsupported("truncating a partition (use DELETE)")
		}
		return truncate
	case "CREATE":
		return p.create()
	case "REPLACE":
		p.expect("TABLE")
		return p.createTable(&CreateTable{Replace: true, MustExist: true})
	case "DROP":
		return p.drop()
	case "ALTER":
		p.expect("TABLE")
		return &AlterTable{p.tableName(), p.tableChanges()}
	case "COMMENT":
		return p.commentOn()
	case "USE":
		return p.use()
	case "SET":
		return p.set()
	case "SHOW":
		return p.show()
	case "DESCRIBE", "DESC":
		return p.describe()
	case "EXPLAIN":
		mode := p.acceptAny("FORMATTED", "EXTENDED", "ANALYZE")
		return &Explain{Query: p.query(), Formatted: mode == "FORMATTED" || mode == "EXTENDED", Analyze: mode == "ANALYZE"}
	case "RESTORE":
		return p.restore()
	case "OPTIMIZE":
		return p.optimize()
	case "REORG":
		return p.reorg()
	case "VACUUM":
		return p.vacuum()
	case "CHECKPOINT":
		return &Checkpoint{p.table()}
	case "VERIFY":
		return &Verify{p.table()}
	case "CONVERT":
		return p.convert()
	}
	p.refuse("ANALYZE", "BEGIN", "CACHE", "COMMIT", "COPY", "FSCK", "GENERATE", "GRANT", "MSCK", "REFRESH", "ROLLBACK")
	word := p.peek().text
	p.fail(deltaerr.ParseSyntax, "no statement starts with %.60q%s", word, suggest.Hint(word, append(commands, queryStarts...)))
	return nil
}

// table reads a table's name, after the word TABLE if that is there.
func (p *parser) table() *TableRef {
	if after := p.ahead(1); after.isName() || after.kind == tokenString {
		p.accept("TABLE")
	}
	return p.tableName()
}

// catalogs are the names that Spark and Databricks give the one catalog there is.
var catalogs = []string{"spark_catalog", "hive_metastore"}

func (p *parser) seesCatalog() bool {
	return p.peek().isName() && slices.Contains(catalogs, strings.ToLower(p.peek().text))
}

// databaseName reads [catalog.]database.
func (p *parser) databaseName() string {
	if p.ahead(1).is(".") {
		p.catalog()
		p.next()
	}
	return p.name()
}

func (p *parser) catalog() {
	if !p.seesCatalog() {
		p.fail(deltaerr.UnsupportedFeature, "%.60q names a catalog, and a warehouse has none; leave it out", p.peek().text)
	}
	p.next()
}

func (p *parser) use() *Use {
	if p.ahead(1).isName() && p.acceptAny("DATABASE", "SCHEMA", "CATALOG") == "CATALOG" {
		p.catalog()
		return &Use{"default"}
	}
	return &Use{p.databaseName()}
}

func (p *parser) set() *Set {
	if p.accept("TIME", "ZONE") {
		return &Set{"spark.sql.session.timeZone", p.str()}
	}
	key := p.propertyKey()
	p.expect("=")
	if p.peek().kind == tokenString {
		return &Set{key, p.str()}
	}
	start := p.peek().start
	for !p.atStatementEnd() {
		p.next()
	}
	return &Set{key, p.text[start:max(start, p.tokens[p.at-1].end)]}
}

func (p *parser) show() any {
	switch p.expectAny("DATABASES", "SCHEMAS", "TABLES", "TBLPROPERTIES", "COLUMNS", "PARTITIONS", "CREATE") {
	case "TABLES":
		show := &ShowTables{}
		if p.acceptAny("IN", "FROM") != "" {
			show.Database = p.databaseName()
		}
		show.Like = p.pattern()
		return show
	case "TBLPROPERTIES":
		show := &ShowProperties{Table: p.tableName()}
		if p.accept("(") {
			show.Key = p.propertyKey()
			p.expect(")")
		}
		return show
	case "COLUMNS":
		p.expectAny("IN", "FROM")
		return &ShowColumns{p.tableName()}
	case "PARTITIONS":
		return &ShowPartitions{p.tableName()}
	case "CREATE":
		p.expect("TABLE")
		return &ShowCreateTable{p.tableName()}
	}
	return &ShowDatabases{p.pattern()}
}

func (p *parser) pattern() string {
	if p.accept("LIKE") || p.peek().kind == tokenString {
		return p.str()
	}
	return ""
}

func (p *parser) describe() any {
	// A word is the table's name if no other follows it.
	modifier := func(words ...string) string {
		if after := p.ahead(1); after.isName() || after.kind == tokenString {
			return p.acceptAny(words...)
		}
		return ""
	}
	switch modifier("HISTORY", "DETAIL", "TABLE") {
	case "HISTORY":
		history := &DescribeHistory{Table: p.tableName()}
		if p.accept("LIMIT") {
			at := p.peek()
			if history.Limit = int(p.integer()); history.Limit < 1 {
				p.failAt(at, deltaerr.InvalidArgument, "the limit must be at least 1")
			}
		}
		return history
	case "DETAIL":
		return &DescribeDetail{p.tableName()}
	}
	if kind := modifier("DATABASE", "SCHEMA", "QUERY", "FUNCTION"); kind != "" {
		p.unsupported("DESCRIBE " + kind)
	}
	return &Describe{Extended: modifier("EXTENDED", "FORMATTED") != "", Table: p.tableName()}
}

func (p *parser) propertyKey() string {
	if p.peek().kind == tokenString {
		return p.next().text
	}
	return strings.Join(p.path(), ".")
}

// properties reads (key = value, ...).
func (p *parser) properties() map[string]string {
	properties := map[string]string{}
	parenList(p, func() struct{} {
		at, key := p.peek(), p.propertyKey()
		if _, repeated := properties[key]; repeated {
			p.failAt(at, deltaerr.ParseSyntax, "%s is given twice", key)
		}
		p.accept("=")
		if p.peek().kind == tokenNumber {
			properties[key] = p.next().text
		} else if properties[key] = p.acceptAny("true", "false"); properties[key] == "" {
			properties[key] = p.str()
		}
		return struct{}{}
	})
	return properties
}
