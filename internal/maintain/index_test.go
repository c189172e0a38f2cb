package maintain_test

import (
	"os"
	"slices"
	"testing"

	"github.com/deltastore/deltastore/bloom"
	"github.com/deltastore/deltastore/deltaerr"
)

// Statistics cannot tell these files apart for ids from 1 to 99.
const threeFiles = "; insert into t values (0), (1), (100); insert into t values (0), (2), (100); insert into t values (0), (3), (100)"

func TestCreateIndexesFilesWithoutRewritingThem(t *testing.T) {
	f := newFixture(t, "create table t (id int)"+threeFiles)
	before := f.keys(".parquet")
	f.want("create bloomfilter index on t for columns (ID)", "4, 3")
	f.want("create bloomfilter index on t for columns (id)", "4, 0")
	f.want("create bloomfilter index on t for columns (id options (fpp = 0.00001))", "5, 3")
	if after := f.keys(".parquet"); !slices.Equal(before, after) {
		t.Errorf("files were %v, and are %v", before, after)
	}
	f.run("insert into t values (0), (4), (100); update t set id = 5 where id = 1")
	f.wantCoverage("id 4/4")
	for where, want := range map[string]int64{"id = 5": 1, "id = 1": 0, "id in (2, 4)": 2, "id <=> 3 or id = 50": 1, "id = 2 or id > 3": 4} {
		if got := f.filesToRead(where); got != want {
			t.Errorf("%s reads %d files, want %d", where, got, want)
		}
	}
	f.wantSound()

	f.run("drop bloomfilter index on t")
	f.wantCoverage("")
	f.fails("drop bloomfilter index on t for columns (id)", deltaerr.BloomNotIndexed)
	if f.run(everything); f.keys(bloom.Folder) != nil {
		t.Errorf("vacuum left %v", f.keys(bloom.Folder))
	}
}

func TestListedStatementsRecreateTheIndexes(t *testing.T) {
	f := newFixture(t, "create table t (`a.b` bigint, a struct<b: string>)"+withMapping+`;
		insert into t values (1, struct('a')), (3, struct('z')), (4, null);
		create bloomfilter index on t for columns (`+"`a.b`"+` options (fpp = 0.1, numItems = 5), a.b)`)
	want := must(f.table().BloomIndexes(t.Context()))
	f.run("drop bloomfilter index on t")
	for _, index := range want {
		f.run(index.Statement)
	}
	byLocation := must(must(f.warehouse.Table(t.Context(), f.dir)).BloomIndexes(t.Context()))
	f.run(byLocation[0].Statement)
	if got := must(f.table().BloomIndexes(t.Context())); len(got) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if n := f.filesToRead("a.b = 'm'"); n != 0 {
		t.Errorf("a lookup of a nested field reads %d files", n)
	}
}

func TestIndexHoldsRowsThatRestoreBringsBack(t *testing.T) {
	f := newFixture(t, "create table t (id int)"+withVectors+threeFiles+"; create bloomfilter index on t for columns (id); delete from t where id = 2")
	f.check(os.RemoveAll(f.path(bloom.Folder)))
	f.wantCoverage("id 0/3")
	f.want("create bloomfilter index on t for columns (id)", "5, 3")
	f.want("restore t to version as of 4; select * from t where id = 2", "2")
	f.wantCoverage("id 3/3")
}

func TestIndexOutlastsRenameWideningAndRestore(t *testing.T) {
	f := newFixture(t, "create table t (id smallint) tblproperties ('delta.columnMapping.mode' = 'name', 'delta.enableTypeWidening' = 'true')"+threeFiles+`;
		create bloomfilter index on t for columns (id); alter table t rename column id to k`)
	for _, typ := range []string{"int", "decimal(12, 2)", "decimal(30, 10)"} {
		f.want("alter table t alter column k type "+typ+"; select count(*) from t where k = 2", "1")
		if n := f.filesToRead("k = 2"); n != 1 {
			t.Errorf("as %s, a lookup reads %d files", typ, n)
		}
	}
	f.wantSound()
	f.want("restore t to version as of 4; select * from t where id = 2", "2")
	f.wantCoverage("id 3/3")
}

func TestZeroFindsNegativeZero(t *testing.T) {
	f := newFixture(t, "create table t (x double); create bloomfilter index on t for columns (x); insert into t values (cast('-0.0' as double)), (cast('NaN' as double)), (-1)")
	f.want("select count(*) from t where x = 0.0", "1")
	f.want("select count(*) from t where x = cast('NaN' as double)", "1")
}

func TestOptimizeRebuildsADamagedIndex(t *testing.T) {
	f := newFixture(t, "create table t (id int); insert into t values (0), (1), (100); create bloomfilter index on t for columns (id)")
	f.flipBit(f.keys(".pack")[0], -10)
	f.want("select * from t where id = 1", "1")
	f.fails("verify t", deltaerr.TableDamaged)
	f.want("optimize t", "2, 0, 0, 0, 0, 0, 1")
	f.wantSound()
	f.wantCoverage("id 1/1")
}
