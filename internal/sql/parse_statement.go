package sql

import (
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
		pos := p.peek().pos()
		statements = append(statements, Statement{p.statement(), pos})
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

func (p *parser) statement() any {
	if p.seesQuery() {
		return p.queryOrChange()
	}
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
		return &Truncate{p.table()}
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
		if p.ahead(1).isName() {
			p.acceptAny("DATABASE", "SCHEMA")
		}
		return &Use{p.name()}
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

// queryOrChange reads a query, or an INSERT that a WITH clause comes before.
func (p *parser) queryOrChange() any {
	with := p.with()
	if with == nil || !p.accept("INSERT") {
		return p.queryWith(with)
	}
	insert := p.insert()
	insert.Query = &Query{With: with, Body: insert.Query}
	return insert
}

// table reads a table's name, after the word TABLE if that is there.
func (p *parser) table() *TableRef {
	if after := p.ahead(1); after.isName() || after.kind == tokenString {
		p.accept("TABLE")
	}
	return p.tableName()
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
	switch p.expectAny("DATABASES", "SCHEMAS", "TABLES", "TBLPROPERTIES", "CREATE") {
	case "TABLES":
		show := &ShowTables{}
		if p.acceptAny("IN", "FROM") != "" {
			show.Database = p.name()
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
	modifier("EXTENDED", "FORMATTED")
	return &Describe{p.tableName()}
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
