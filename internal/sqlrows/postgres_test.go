package sqlrows

import (
	"context"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/internal/pgvalue"
	"github.com/deltastore/deltastore/schema"
)

// A query's rows and replicated ones can then go to one table.
func TestTypesAreThoseOfReplication(t *testing.T) {
	names := "bool int2 int4 int8 oid float4 float8 date timestamp timestamptz bytea json jsonb " +
		"text varchar bpchar name uuid xml inet cidr macaddr interval time timetz"
	for name := range strings.FieldsSeq(names) {
		catalog := func(_ context.Context, sql string) ([][]string, error) {
			if strings.Contains(sql, "pg_attribute") {
				return nil, nil
			}
			return [][]string{{"1", "0", "-1", "0", "0", "0", "2", name}}, nil
		}
		table, err := pgvalue.Describe(t.Context(), catalog, 1, []pgvalue.Attribute{{Name: "v", Type: 1}}, pgvalue.Options{})
		if err != nil {
			t.Fatal(err)
		}
		kind, _ := dialects["github.com/jackc/pgx"].kindOf(strings.ToUpper(name))
		if got, want := typeOfKind(nil, kind, schema.Type{}), table.Schema()[0].Type; !got.Equal(want) {
			t.Errorf("%s is %s here and %s in replication", name, got, want)
		}
	}
}
