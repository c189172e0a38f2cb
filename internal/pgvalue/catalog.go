package pgvalue

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/internal/lists"
)

// A Query runs one statement without parameters, and returns its rows as text.
type Query = func(ctx context.Context, sql string) ([][]string, error)

// A catalog is what the server says of a relation's types.
type catalog struct {
	// types lacks one that was dropped after a change which is yet to be read.
	types map[uint32]pgType
	// dimensions counts the pairs of brackets with which each array column was declared.
	dimensions map[string]int
	// moneyScale is the digits that the server's currency has after the point.
	moneyScale int
}

// A pgType is a row of pg_type.
type pgType struct {
	// name is that of a type which is built in, or "enum" or "citext", or else empty.
	name string
	// base, modifier and dimensions are those of a domain.
	base       uint32
	modifier   int32
	dimensions int
	// element is that of an array, and delimiter what stands between two in its text.
	element   uint32
	delimiter byte
}

// typesQuery follows domains and arrays down. Types such as point and name have a typelem
// too, but are not that type's array.
const typesQuery = `WITH RECURSIVE used(id) AS (
	SELECT pg_catalog.unnest('{%s}'::pg_catalog.oid[])
	UNION
	SELECT CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END FROM pg_catalog.pg_type JOIN used ON oid = id
)
SELECT t.oid, t.typbasetype, t.typtypmod, t.typndims, COALESCE(e.oid, 0), COALESCE(pg_catalog.ascii(e.typdelim::text), 0),
	pg_catalog.scale(0::pg_catalog.money::numeric),
	CASE WHEN t.typtype = 'e' THEN 'enum'
		WHEN t.typtype = 'b' AND (t.oid < 10000 OR t.typname = 'citext') THEN t.typname::text ELSE '' END
FROM used JOIN pg_catalog.pg_type t ON t.oid = id
LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND e.typarray = t.oid`

const dimensionsQuery = `SELECT attndims, attname FROM pg_catalog.pg_attribute WHERE attrelid = '%d' AND attndims > 1`

func readCatalog(ctx context.Context, query Query, relation uint32, attributes []Attribute) (*catalog, error) {
	c := &catalog{types: map[uint32]pgType{}, dimensions: map[string]int{}}
	ids := lists.Map(attributes, func(a Attribute) string { return fmt.Sprint(a.Type) })
	err := eachRow(ctx, query, fmt.Sprintf(typesQuery, strings.Join(ids, ",")), 7, func(n []int64, name string) {
		c.types[uint32(n[0])] = pgType{
			name:       name,
			base:       uint32(n[1]),
			modifier:   int32(n[2]),
			dimensions: int(n[3]),
			element:    uint32(n[4]),
			delimiter:  byte(n[5]),
		}
		c.moneyScale = int(n[6])
	})
	if err != nil {
		return nil, err
	}
	err = eachRow(ctx, query, fmt.Sprintf(dimensionsQuery, relation), 1, func(n []int64, name string) {
		c.dimensions[name] = int(n[0])
	})
	return c, err
}

// eachRow runs a query whose rows are so many numbers and then a name.
func eachRow(ctx context.Context, query Query, sql string, count int, do func(numbers []int64, name string)) error {
	rows, err := query(ctx, sql)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if len(row) != count+1 {
			return fmt.Errorf("the server gave %d columns, and not %d", len(row), count+1)
		}
		numbers, err := lists.TryMap(row[:count], func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) })
		if err != nil {
			return err
		}
		do(numbers, row[count])
	}
	return nil
}
