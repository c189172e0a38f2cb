package sql

import (
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
)

// CopyInto is Databricks' COPY INTO.
type CopyInto struct {
	Table *TableRef
	// ByPosition is set by those words, and by a list of Columns.
	ByPosition bool
	Columns    []string
	// Source has only a Location and perhaps an Alias. Query, if not nil, reads it.
	Source *TableRef
	Query  *Query
	// Format is in lower case.
	Format string
	// Validate loads nothing. It checks ValidateRows rows, or with 0 all.
	Validate     bool
	ValidateRows int64
	// At most one of Files and Pattern is set.
	Files   []string
	Pattern string
	// The options have their names as typed.
	FormatOptions, CopyOptions map[string]string
}

func (p *parser) copyInto() *CopyInto {
	p.refuseCredentials()
	if !p.accept("INTO") {
		p.unsupported("COPY without INTO")
	}
	c := &CopyInto{Table: p.tableName()}
	if p.sees("(") {
		c.Columns = parenList(p, p.name)
	}
	c.ByPosition = c.Columns != nil || p.accept("BY", "POSITION")
	p.expect("FROM")
	if p.accept("(") {
		p.expect("SELECT")
		c.Query = &Query{Body: p.selectFrom(func() Relation {
			c.Source = p.copySource()
			c.Source.Alias = p.alias()
			return p.lateralViews(c.Source)
		})}
		if c.Source == nil {
			p.expected("FROM and the files' location")
		}
		p.refuseForms("in COPY INTO,", "JOIN", "UNION", "ORDER BY", "LIMIT")
		p.expect(")")
	} else {
		c.Source = p.copySource()
	}
	given := map[string]bool{}
	for !p.atStatementEnd() || !given["FILEFORMAT"] {
		p.copyClause(c, given)
	}
	return c
}

func (p *parser) copySource() *TableRef {
	start := p.peek()
	if start.kind != tokenString && !p.seesParameter() {
		p.expected("the files' location in quotes")
	}
	return &TableRef{Format: "files", Location: p.str(), Pos: start.pos()}
}

// copyClause reads one of the clauses after the source, and adds it to those given.
func (p *parser) copyClause(c *CopyInto, given map[string]bool) {
	start := p.peek()
	if p.atStatementEnd() {
		p.expected("FILEFORMAT")
	}
	clause := p.expectAny("FILEFORMAT", "VALIDATE", "FILES", "PATTERN", "FORMAT_OPTIONS", "COPY_OPTIONS")
	if given[clause] {
		p.failAt(start, deltaerr.ParseSyntax, "%s is given twice", clause)
	}
	given[clause] = true
	if given["FILES"] && given["PATTERN"] {
		p.failAt(start, deltaerr.ParseSyntax, "FILES and PATTERN both choose the files; give one")
	}
	switch clause {
	case "FILEFORMAT":
		p.expect("=")
		c.Format = strings.ToLower(p.propertyKey())
	case "VALIDATE":
		c.Validate = true
		c.ValidateRows = p.rowsToValidate()
	case "FILES":
		p.expect("=")
		c.Files = parenList(p, p.fileName)
	case "PATTERN":
		p.expect("=")
		c.Pattern = p.fileName()
	case "FORMAT_OPTIONS":
		c.FormatOptions = p.propertiesOf(p.optionValue)
	case "COPY_OPTIONS":
		c.CopyOptions = p.propertiesOf(p.optionValue)
	}
}

func (p *parser) rowsToValidate() int64 {
	start := p.peek()
	if p.accept("ALL") || start.kind != tokenNumber && !p.seesParameter() {
		return 0
	}
	rows := p.integer()
	if rows < 1 {
		p.failAt(start, deltaerr.InvalidArgument, "VALIDATE needs at least one row")
	}
	p.expect("ROWS")
	return rows
}

// fileName refuses an empty one, as an unset variable gives, which would mean every file.
func (p *parser) fileName() string {
	start := p.peek()
	name := p.str()
	if strings.Trim(name, "/") == "" {
		p.failAt(start, deltaerr.InvalidArgument, "a file's name or pattern is empty")
	}
	return name
}

// refuseCredentials looks through the rest of a statement for the clauses that hold secrets.
// It comes first, since the message of another fault could show a part of them.
func (p *parser) refuseCredentials() {
	for n := 0; !p.endsStatement(n + 2); n++ {
		word := p.ahead(n + 2)
		inWith := p.ahead(n).is("WITH") && p.ahead(n+1).is("(")
		opensList := p.ahead(n+3).is("(") || p.ahead(n+3).is("=") && p.ahead(n+4).is("(")
		followsLocation := p.ahead(n+1).kind == tokenString && opensList
		if word.isAny("CREDENTIAL", "CREDENTIALS", "ENCRYPTION") && (inWith || followsLocation) {
			p.failAt(word, deltaerr.UnsupportedFeature, "%s is not supported; a store takes its settings and credentials from the environment", strings.ToUpper(word.text))
		}
	}
}
