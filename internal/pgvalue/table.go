// Package pgvalue turns PostgreSQL's values into batches: those of a binary COPY, and those
// of logical replication, which are text. A value comes out the same from each, or
// is refused with its column's name. The package links no database client.
//
// A type with no equal in Delta is stored as PostgreSQL prints it. The server does that
// printing, so the types of extensions need no code here.
package pgvalue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// Pin sets the parameters that decide how values are printed, among those with which a
// connection starts. They outrank the settings of the server, the database and the role.
//
// It leaves lc_monetary alone, as that says what the stored number of a money means.
func Pin(parameters map[string]string) {
	pinned := map[string]string{
		"client_encoding":    "UTF8",
		"datestyle":          "ISO",
		"intervalstyle":      "postgres",
		"timezone":           "UTC",
		"extra_float_digits": "3",
		"bytea_output":       "hex",
	}
	maps.DeleteFunc(parameters, func(name, _ string) bool { return pinned[strings.ToLower(name)] != "" })
	maps.Copy(parameters, pinned)
}

// An Attribute is a column, as pg_attribute or a relation message describes it.
type Attribute struct {
	Name     string
	Type     uint32
	Modifier int32
}

// Options choose among the types that a column could have.
type Options struct {
	// Text names the columns to store as PostgreSQL prints them.
	Text []string
	// Stored has the columns that the rows are headed for, if any. One that is a string
	// takes any type as its text, and the others settle what PostgreSQL leaves open.
	Stored schema.Schema
	// ClampInfinity stores an infinite date or timestamp as the first or last of the years
	// 1 to 9999, where it would be refused.
	ClampInfinity bool
}

// A Table knows how to read the columns of a relation. It is immutable.
type Table struct {
	catalog *catalog
	columns []column
	schema  schema.Schema
}

// A column is an attribute with all that decides its type.
type column struct {
	Attribute
	wish
	// hasBinary tells that its binary form can be read.
	hasBinary bool
}

// Describe looks the types of some of a relation's columns up, and chooses Delta's for them.
func Describe(ctx context.Context, query Query, relation uint32, attributes []Attribute, opts Options) (*Table, error) {
	if len(attributes) == 0 {
		return nil, deltaerr.UnsupportedFeature.Errorf("a table with no columns cannot be stored")
	}
	c, err := readCatalog(ctx, query, relation, attributes)
	if err != nil {
		return nil, fmt.Errorf("looking up the types of columns: %w", err)
	}
	return c.describe(attributes, opts)
}

func (c *catalog) describe(attributes []Attribute, opts Options) (*Table, error) {
	t := &Table{catalog: c}
	storedIndex := opts.Stored.Indexer()
	for _, a := range attributes {
		w := wish{modifier: a.Modifier, dimensions: c.dimensions[a.Name], clampsInfinity: opts.ClampInfinity}
		if slices.Contains(opts.Text, a.Name) {
			w.stored = schema.Of(schema.String)
		} else if i := storedIndex(a.Name); i >= 0 {
			w.stored = opts.Stored[i].Type
		}
		chosen := c.codec(a.Type, w)
		t.columns = append(t.columns, column{Attribute: a, wish: w, hasBinary: chosen.binary != nil})
		t.schema = append(t.schema, schema.Column(a.Name, chosen.typ))
	}
	return t, t.schema.Validate()
}

// Schema returns the columns of the batches. All are nullable.
func (t *Table) Schema() schema.Schema { return t.schema }

// CopyList returns the select list of the binary COPY that a [Copy] reads.
func (t *Table) CopyList() string {
	return strings.Join(lists.Map(t.columns, column.expression), ", ")
}

func (c column) expression() string {
	name := `"` + strings.ReplaceAll(c.Name, `"`, `""`) + `"`
	if c.hasBinary {
		return name
	}
	// Only format prints as replication does: a cast to text gives an inet a mask, for one.
	// And IS NULL would hold for a composite value of NULLs.
	return fmt.Sprintf("CASE WHEN pg_catalog.num_nulls(%s) = 0 THEN pg_catalog.format('%%s', %[1]s) END", name)
}
