package delta_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
)

func TestSQLDropSparesOtherTables(t *testing.T) {
	s := newSQLTest(t)
	s.want(`create database d; create table d.e location 'e_data' as select 1 as a; drop database d cascade;
		create table again location 'd.db/e_data'; select a from again`, "1")

	s.want("create database d; create table d.a (a int); create table d.t as select 2 as a; create table same location 'd.db/t'; select a from same", "2")
	s.fails("drop table d.t", deltaerr.LocationInUse)
	s.fails("drop database d cascade", deltaerr.LocationInUse)
	s.want("drop table same; create table nested location 'd.db/t/in' as select 3 as a; drop table nested; select count(*) from d.a", "0")
	s.fails("drop table d.t", deltaerr.LocationInUse)
	s.want("select a from d.t", "2")
}

func TestSQLNoTableInAPartitionFolder(t *testing.T) {
	s := newSQLTest(t)
	s.want("create table t partitioned by (p, q) as select 1 as a, 2 as p, 3 as q; select a from t", "1")
	for _, folder := range []string{"t/p=2", "t/p=2/q=3", "t/p=9/q=9"} {
		s.fails("create table part location '"+folder+"' as select 4 as a", deltaerr.LocationInUse)
	}
	s.want("create table alone location 'runs/id=1' as select 5 as a; verify t; select a from alone", "5")
}

func TestSQLDropSparesATableNamedThroughALink(t *testing.T) {
	s, link := newSQLTest(t), filepath.Join(t.TempDir(), "link")
	s.want("create database d; create table d.t as select 1 as a; table d.t", "1")
	if err := os.Symlink(filepath.Join(s.dir, "d.db"), link); err != nil {
		t.Fatal(err)
	}
	link = filepath.ToSlash(link)
	s.want("create table same location '"+link+"/t'; table same", "1")
	s.fails("drop table d.t", deltaerr.LocationInUse)
	s.fails("drop database d cascade", deltaerr.LocationInUse)
	s.want("drop table same; create table e location '"+link+"/e' as select 2 as a; drop table e; drop database d cascade; table delta.`"+link+"/e`", "2")
}
