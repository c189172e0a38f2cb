package maintain_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/txlog"
)

func (f *fixture) wantDamage(intact int64, files ...string) {
	f.Helper()
	report := must(f.with().warehouse.Verify(f.Context(), "t"))
	var got []string
	for _, p := range report.Problems {
		got = append(got, p.File)
	}
	if !slices.Equal(got, files) || report.IntactVersion != intact {
		f.Fatalf("got %v with version %d intact, want %q and %d", report.Problems, report.IntactVersion, files, intact)
	}
	f.with().fails("verify t", deltaerr.TableDamaged)
}

func TestVerifyFindsAnyDamagedByteOfADataFile(t *testing.T) {
	f := newFixture(t, "create table t (id int, p string) partitioned by (p); create bloomfilter index on t for columns (id); insert into t values (1, 'a'); insert into t values (2, 'b:c'); insert into t values (3, 'a')")
	f.want("verify t", `"ok", 4, 4, 3, 3, NULL, NULL`)
	key := f.keys("p=b")[0]
	intact := must(os.ReadFile(f.path(key)))
	for at := 0; at < len(intact); at += 13 {
		f.flipBit(key, at)
		f.wantDamage(2, key)
		f.flipBit(key, at)
	}
	f.check(os.WriteFile(f.path(key), append(intact, 0), 0o666))
	f.wantDamage(2, key)
	f.check(os.Remove(f.path(key)))
	f.wantDamage(2, key)
	f.run("restore t to version as of 2")
	f.wantSound()
}

func TestVerifyNamesDamagedVectorsAndChangeFiles(t *testing.T) {
	f := newFixture(t, "create table t (id int) tblproperties ('delta.enableDeletionVectors' = 'true', 'delta.enableChangeDataFeed' = 'true'); insert into t"+values(0, 9, "")+"; delete from t where id = 3")
	changes, vector := f.keys("_change_data")[0], f.keys("deletion_vector")[0]
	f.flipBit(changes, 10)
	f.wantDamage(2, changes)
	f.flipBit(vector, -6)
	f.wantDamage(1, changes, vector)
}

func TestVerifyComparesStatisticsWithRows(t *testing.T) {
	for right, wrong := range map[string]string{
		`"numRecords":3`:       `"numRecords":4`,
		`"minValues":\{"id":1`: `"minValues":{"id":2`,
		`"maxValues":\{"id":5`: `"maxValues":{"id":4`,
		`"nullCount":\{"id":1`: `"nullCount":{"id":0`,
	} {
		f := newFixture(t, "create table t (id int); insert into t values (1), (5), (null)")
		add := f.adds()[0]
		add.Stats = regexp.MustCompile(right).ReplaceAllString(add.Stats, wrong)
		f.commit(txlog.Transaction{Adds: []txlog.Add{add}})
		f.wantDamage(1, add.Path)
	}
}

func TestVerifyNamesDamageToTheLog(t *testing.T) {
	const commit = "_delta_log/00000000000000000002.json"
	f := newFixture(t, "create table t (id int)"+threeFiles)
	f.check(os.WriteFile(f.path(commit), []byte(`{"add":`), 0o666))
	f.wantDamage(1, commit)
	f.check(os.Remove(f.path(commit)))
	f.wantDamage(1, txlog.Dir)

	f = newFixture(t, "create table t (id int)"+threeFiles)
	const newest = "_delta_log/00000000000000000003"
	f.check(os.WriteFile(f.path(newest+".crc"), []byte("junk"), 0o666))
	f.wantDamage(3, newest+".crc")
	f.check(os.Remove(f.path(newest + ".json")))
	f.wantDamage(2, newest+".json")

	f = newFixture(t, "create table t (id int)"+threeFiles+"; checkpoint t")
	f.flipBit("_delta_log/00000000000000000003.checkpoint.parquet", 30)
	f.wantDamage(3, txlog.Dir)
	if _, err := f.try("verify t"); !strings.Contains(err.Error(), "3.checkpoint.parquet") {
		t.Errorf("the checkpoint is not named: %v", err)
	}
}
