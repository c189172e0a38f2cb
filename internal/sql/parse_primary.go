package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

func cast(at token, name string, e *expr.Expr, t schema.Type) *expr.Expr {
	return &expr.Expr{Op: expr.OpCast, Name: name, Args: []*expr.Expr{e}, Type: t, Pos: at.pos()}
}

func (p *parser) tooComplex(what string, nodes int) {
	p.fail(deltaerr.LimitExceeded, "%s has more than %d terms", what, nodes)
}

func (p *parser) primary() *expr.Expr {
	if e := p.constant(); e != nil {
		return e
	}
	start := p.peek()
	switch {
	case p.opensQuery(p.at):
		return &expr.Expr{Op: expr.OpInQuery, Query: p.parenQuery(), Pos: start.pos()}
	case p.sees("EXISTS") && p.opensQuery(p.at+1):
		p.unsupported("EXISTS (use IN, or a semi or anti join)")
	case p.seesInterval():
		p.unsupported("an interval that is not added to or taken from a date or time")
	case p.sees("("):
		items := parenList(p, p.expr)
		if len(items) > 1 {
			return call(start, "struct", items...)
		}
		return items[0]
	case p.accept("CASE"):
		return p.caseExpr(start)
	case !start.isName() || p.seesAny("SELECT", "FROM", "WHEN"):
		p.expected("an expression")
	case p.ahead(1).is("("):
		return p.function()
	case p.acceptAny("CURRENT_DATE", "CURRENT_TIMESTAMP") != "":
		return call(start, strings.ToLower(start.text))
	}
	return &expr.Expr{Op: expr.OpName, Path: p.path(), Pos: start.pos()}
}

func (p *parser) caseExpr(start token) *expr.Expr {
	var operand *expr.Expr
	if !p.sees("WHEN") {
		operand = p.expr()
		p.checkRepeatable(operand)
	}
	var args []*expr.Expr
	for len(args) == 0 || p.sees("WHEN") {
		p.expect("WHEN")
		at, condition := p.peek(), p.expr()
		if operand != nil {
			condition = call(at, "=", operand, condition)
		}
		p.expect("THEN")
		args = append(args, condition, p.expr())
	}
	if p.accept("ELSE") {
		args = append(args, p.expr())
	}
	p.expect("END")
	return call(start, "case", args...)
}

func (p *parser) function() *expr.Expr {
	start := p.next()
	p.expect("(")
	e := call(start, strings.ToLower(start.text))
	switch e.Name {
	case "cast", "try_cast":
		value := p.expr()
		p.expect("AS")
		e = cast(start, e.Name, value, p.dataType())
	case "extract":
		field := p.literal(p.peek(), p.name())
		p.expect("FROM")
		e.Args = []*expr.Expr{field, p.expr()}
	case "trim":
		p.trimArguments(e)
	case "position":
		e.Args = []*expr.Expr{p.binary(0)}
		p.expectAny("IN", ",")
		e.Args = append(e.Args, list(p, p.expr)...)
	case "struct":
		p.structArguments(e)
	default:
		p.arguments(e)
	}
	p.expect(")")
	if p.ahead(1).is("(") {
		p.refuse("OVER", "FILTER")
	}
	return e
}

func (p *parser) arguments(e *expr.Expr) {
	if p.sees(")") {
		return
	}
	if start := p.peek(); p.accept("*") {
		e.Args = []*expr.Expr{{Op: expr.OpStar, Pos: start.pos()}}
		return
	}
	e.Distinct = p.accept("DISTINCT")
	e.Args = list(p, p.expr)
	switch e.Name {
	case "substring", "substr":
		for _, keyword := range []string{"FROM", "FOR"} {
			if p.accept(keyword) {
				e.Args = append(e.Args, p.expr())
			}
		}
	case "timestampadd", "timestampdiff", "dateadd", "date_add", "datediff", "date_diff":
		// With three arguments, the first is a bare unit.
		if unit := e.Args[0]; len(e.Args) == 3 && unit.Op == expr.OpName && len(unit.Path) == 1 {
			e.Args[0] = p.literal(p.peek(), strings.ToUpper(unit.Path[0]))
			e.Name = map[bool]string{true: "timestampadd", false: "timestampdiff"}[strings.HasSuffix(e.Name, "add")]
		}
	}
}

// structArguments turns struct(x AS a, ...) into named_struct('a', x, ...).
func (p *parser) structArguments(e *expr.Expr) {
	if p.sees(")") {
		return
	}
	items := list(p, p.selectItem)
	named := slices.ContainsFunc(items, func(item SelectItem) bool { return item.Alias != "" })
	for i, item := range items {
		if named {
			e.Name = "named_struct"
			e.Args = append(e.Args, p.literal(p.peek(), structFieldName(item, i)))
		}
		e.Args = append(e.Args, item.Expr)
	}
}

func structFieldName(item SelectItem, i int) string {
	switch {
	case item.Alias != "":
		return item.Alias
	case item.Expr.Op == expr.OpName:
		return item.Expr.Path[len(item.Expr.Path)-1]
	}
	return "col" + strconv.Itoa(i+1)
}

// trimArguments reads [BOTH | LEADING | TRAILING] [characters] FROM text, and
// leaves the characters first, as Spark's trim, ltrim and rtrim take them.
func (p *parser) trimArguments(e *expr.Expr) {
	if !p.ahead(1).is(")") {
		switch p.acceptAny("BOTH", "LEADING", "TRAILING") {
		case "LEADING":
			e.Name = "ltrim"
		case "TRAILING":
			e.Name = "rtrim"
		}
	}
	if !p.sees("FROM") {
		e.Args = list(p, p.expr)
	}
	if p.accept("FROM") {
		e.Args = append(e.Args, p.expr())
	}
}
