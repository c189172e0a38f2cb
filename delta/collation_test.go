package delta_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
)

// collatedTable makes table c, in which name, tags, s.f and the keys of m ignore
// case, and table plain with the same rows.
func collatedTable(t *testing.T) sqlTest {
	s := newSQLTest(t)
	s.want(`create table plain (id int, name string, raw string, tags array<string>, s struct<f:string,g:string>, m map<string,string>);
		insert into plain values (1, 'Ada', 'Ada', array('X'), named_struct('f', 'F', 'g', 'G'), map('K', 'V')), (2, 'ADA', 'ADA', null, null, null);
		create table c as select * from plain; select 1`, "1")
	field := func(name, typ, path, collation string) string {
		metadata := `{"__COLLATIONS":{"` + path + `":"spark.` + collation + `"}}`
		if path == "" {
			metadata = "{}"
		}
		return `{"name":"` + name + `","type":` + typ + `,"nullable":true,"metadata":` + metadata + `}`
	}
	structOf := func(fields ...string) string { return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}` }
	columns := structOf(
		field("id", `"integer"`, "", ""),
		field("name", `"string"`, "name", "UTF8_LCASE"),
		field("raw", `"string"`, "raw", "UTF8_BINARY"),
		field("tags", `{"type":"array","elementType":"string","containsNull":true}`, "tags.element", "UTF8_LCASE"),
		field("s", structOf(field("f", `"string"`, "f", "UTF8_LCASE"), field("g", `"string"`, "", "")), "", ""),
		field("m", `{"type":"map","keyType":"string","valueType":"string","valueContainsNull":true}`, "m.key", "UTF8_LCASE"))
	commit := `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["collations","domainMetadata"]}}` + "\n" +
		`{"metaData":{"id":"c","format":{"provider":"parquet"},"partitionColumns":[],"configuration":{},"schemaString":` + strconv.Quote(columns) + "}}\n"
	if err := os.WriteFile(filepath.Join(s.dir, "c", "_delta_log", "00000000000000000001.json"), []byte(commit), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCollatedColumnsCanBeRead(t *testing.T) {
	s := collatedTable(t)
	s.want("select name, tags[0], s.f, length(name), name || '!' from c where id = 1", `"Ada", "X", "F", 3, "Ada!"`)
	s.want("select count(name) from c where name is not null", "2")
	s.want("select id from c where raw = 'ADA'", "2")
	s.want("select id from c where s.g = 'G' and map_values(m)[0] = 'V' and struct(name, raw).raw = 'Ada'", "1")
	s.want("select id from c where cast(name as string) = 'ADA'", "2")
	s.want("select n from (select string(name) n from c) group by n order by n", `"ADA" | "Ada"`)
	s.want("select id from c where cast(tags as array<string>) = array('X')", "1")
	s.want("create table copy as select * from c; select id from copy where name = 'ADA'", "2")
}

func TestWhatDependsOnACollationIsRefused(t *testing.T) {
	s := collatedTable(t)
	for _, statement := range []string{
		"select * from c where name = 'ada'",
		"select * from c where name in ('ada', 'x')",
		"select * from c where name like 'a%'",
		"select * from c where s.f > 'a'",
		"select * from c where tags[0] = 'x'",
		"select * from c where array_contains(tags, 'x')",
		"select * from c where substring(name, 1, 2) || 'x' = 'adx'",
		"select * from c where coalesce('ada', name) = 'ADA'",
		"select * from c where array(raw, name)[1] = 'ada'",
		"select * from c where array(name, raw)[0] = 'ada'",
		"select case name when 'ada' then 1 end from c",
		"select m['k'] from c",
		"select m.k from c",
		"select replace(name, 'a', '') from c",
		"select * from c order by name",
		"select * from c order by s",
		"select name from c group by name",
		"select distinct name from c",
		"select max(name) from c",
		"select count(distinct name) from c",
		"select * from (select name as n from c) where n = 'ada'",
		"select name from plain union select name from c",
		"select * from (select name from c union all select name from plain) where name = 'ada'",
		"select * from plain join c using (name)",
		"select * from plain where name in (select name from c)",
		"select * from c where name in (select name from plain)",
		"delete from plain where name in (select name from c)",
		"merge into plain using c on plain.name = c.name when matched then delete",
	} {
		if got, err := s.rows(statement); err == nil || !strings.Contains(err.Error(), "collation spark.UTF8_LCASE") {
			t.Errorf("%s\ngot %s (%v), want a refusal that names the collation", statement, got, err)
		}
	}
	s.fails("select * from c where name = 'ada'", deltaerr.UnsupportedCollation)
	s.fails("insert into c (id) values (3)", deltaerr.UnsupportedForWrite)
}
