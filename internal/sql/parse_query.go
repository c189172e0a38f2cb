package sql

import (
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
)

var (
	queryStarts = []string{"SELECT", "WITH", "VALUES", "TABLE", "FROM"}
	queryTails  = []string{"UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE", "LIMIT", "OFFSET", ")"}
	// notAliases are the words that go on with a statement where an alias could stand.
	notAliases = slices.Concat(queryTails, []string{
		"FROM", "WHERE", "GROUP", "HAVING", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI", "NATURAL",
		"LATERAL", "ON", "USING", "WHEN", "SET", "WINDOW", "QUALIFY", "TABLESAMPLE", "SELECT",
	})
)

// opensQuery reports whether token i is a "(" around a query, as opposed to one
// around an expression, a join or a list of columns. Where more "(" follow it, each
// must be closed by something that goes on with a query: ((SELECT 1) UNION ...) is a
// query, but ((SELECT 1) + 1) is not.
func (p *parser) opensQuery(i int) bool {
	last := min(i+MaxDepth, len(p.tokens)-3)
	for ; i <= last && p.tokens[i].is("("); i++ {
		inner := p.tokens[i+1]
		if !inner.is("(") {
			// A column may be named values or table.
			after := p.tokens[i+2]
			return inner.is("SELECT") || inner.is("WITH") || inner.isAny("TABLE", "FROM") && after.isName() ||
				inner.is("VALUES") && (after.is("(") || after.kind == tokenNumber || after.kind == tokenString)
		}
		if inner.closer == 0 || !p.tokens[inner.closer+1].isAny(queryTails...) {
			return false
		}
	}
	return false
}

func (p *parser) seesQuery() bool { return p.seesAny(queryStarts...) || p.opensQuery(p.at) }

func (p *parser) parenQuery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() *Query {
	defer p.restoreDepth(p.depth)
	p.deepen()
	return p.queryWith(p.with())
}

func (p *parser) with() []NamedQuery {
	if !p.accept("WITH") {
		return nil
	}
	if p.ahead(1).isName() && !p.ahead(1).is("AS") {
		p.refuse("RECURSIVE")
	}
	return list(p, func() NamedQuery {
		alias := p.namedColumns()
		p.accept("AS")
		return NamedQuery{Alias: alias, Query: p.parenQuery()}
	})
}

func (p *parser) queryWith(with []NamedQuery) *Query {
	firstWindow := len(p.windowUses)
	q := &Query{With: with, Body: p.setOperations()}
	q.OrderBy = p.ordering()
	p.defineWindows(firstWindow, p.windowClause())
	if p.accept("LIMIT") && !p.accept("ALL") {
		q.Limit = p.expr()
	}
	if p.accept("OFFSET") {
		q.Offset = p.expr()
	}
	return q
}

func (p *parser) queryTerm() QueryBody {
	if p.sees("(") {
		return p.parenQuery()
	}
	start := p.peek()
	if p.accept("FROM") {
		return p.fromFirst(start)
	}
	switch p.expectAny("SELECT", "VALUES", "TABLE") {
	case "VALUES":
		values := p.values()
		if alias := p.alias(); alias.Name != "" {
			return selectAll(start, &Subquery{Query: &Query{Body: values}, Alias: alias})
		}
		return values
	case "TABLE":
		return selectAll(start, p.tableName())
	}
	return p.selectBlock()
}

// fromFirst reads the rest of "FROM t [SELECT ...]".
func (p *parser) fromFirst(start token) *Select {
	from := p.relations()
	if p.sees("INSERT") {
		p.unsupported("INSERT after FROM")
	}
	if !p.accept("SELECT") {
		return selectAll(start, from)
	}
	s := p.selectBlock()
	if s.From != nil {
		p.failAt(start, deltaerr.ParseSyntax, "the query has FROM both before and after SELECT")
	}
	s.From = from
	return s
}

func selectAll(at token, from Relation) *Select {
	return &Select{Items: []SelectItem{{Expr: &Star{Start: startOf(at)}}}, From: from}
}

func (p *parser) values() *Values {
	width := 0
	rows := list(p, func() (row []Expr) {
		start := p.peek()
		if p.sees("(") {
			row = parenList(p, p.cell)
		} else {
			row = append(row, p.expr())
		}
		if width != 0 && len(row) != width {
			p.failAt(start, deltaerr.InlineTableWidth, "this row has %d values, but the first has %d", len(row), width)
		}
		width = len(row)
		return row
	})
	return &Values{Rows: rows}
}

// cell reads an item of a row of VALUES. As in Spark, its alias names no column.
func (p *parser) cell() Expr {
	value := p.expr()
	p.aliasName()
	return value
}

func (p *parser) selectBlock() *Select { return p.selectFrom(p.relations) }

// selectFrom reads what follows SELECT, with a rule for what follows FROM.
func (p *parser) selectFrom(from func() Relation) *Select {
	firstWindow := len(p.windowUses)
	s := &Select{Distinct: p.accept("DISTINCT")}
	if p.sees("ALL") && !p.ahead(1).is(",") && !p.ahead(1).is("FROM") {
		p.next()
	}
	s.Items = list(p, p.selectItem)
	if p.accept("FROM") {
		s.From = from()
	} else {
		s.From = p.lateralViews(nil)
	}
	s.Where = p.optionalExpr("WHERE")
	if p.accept("GROUP") {
		p.expect("BY")
		p.groupBy(s)
	}
	s.Having = p.optionalExpr("HAVING")
	windows := p.windowClause()
	s.Qualify = p.optionalExpr("QUALIFY")
	p.defineWindows(firstWindow, windows)
	return s
}

func (p *parser) selectItem() SelectItem {
	if !p.seesStar() {
		return p.aliasedItem(p.expr())
	}
	star := &Star{Start: startOf(p.peek())}
	item := SelectItem{Expr: star}
	if !p.sees("*") {
		star.Path = p.path()
		p.expect(".")
	}
	p.expect("*")
	if p.sees("EXCEPT", "(") && !p.opensQuery(p.at+1) {
		p.next()
		item.Except = parenList(p, p.path)
	}
	return item
}

func (p *parser) sortItem() SortItem {
	item := SortItem{Expr: p.expr(), Descending: p.acceptAny("ASC", "DESC") == "DESC"}
	item.NullsFirst = !item.Descending
	if p.accept("NULLS") {
		item.NullsFirst = p.expectAny("FIRST", "LAST") == "FIRST"
	}
	return item
}

func (p *parser) aliasName() string {
	if p.sees("INSERT") && p.ahead(1).isAny("INTO", "OVERWRITE") || p.seesPivot() {
		return ""
	}
	if p.accept("AS") || p.peek().isName() && !p.seesAny(notAliases...) {
		return p.name()
	}
	return ""
}

func (p *parser) alias() Alias {
	alias := Alias{Name: p.aliasName()}
	if alias.Name != "" {
		alias.Columns = p.optionalColumns()
	}
	return alias
}

func (p *parser) namedColumns() Alias { return Alias{Name: p.name(), Columns: p.optionalColumns()} }

func (p *parser) optionalColumns() []string {
	if p.sees("(") && !p.opensQuery(p.at) {
		return parenList(p, p.name)
	}
	return nil
}
