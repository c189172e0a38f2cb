package delta_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

// racedSession returns a session on the table t (a int), which holds 1 and gains 9
// just before the session's first commit.
func racedSession(t *testing.T) sqlTest {
	winner := newSQLTest(t)
	winner.want("create table t as select 1 a; select * from t", "1")
	var once sync.Once
	wh, err := delta.OpenWarehouse(t.Context(), winner.dir, delta.WithStorage(func(ctx context.Context, location string) (storage.Store, error) {
		store, err := storage.Open(ctx, location)
		return storagetest.Intercept(store, func(c storagetest.Call, do func() error) error {
			if c.Op == "PutIfAbsent" && strings.HasPrefix(c.Key, "_delta_log/") {
				once.Do(func() { winner.want("insert into t values (9)", "1, 1, 1") })
			}
			return do()
		}), err
	}))
	if err != nil {
		t.Fatal(err)
	}
	return sqlTest{t, wh.Session(), winner.dir}
}

func TestStatementThatReadsItsOwnTableRunsAgainAfterAnotherChange(t *testing.T) {
	for statement, want := range map[string]string{
		"insert overwrite t select a + 1 from t":                                              "2 | 10",
		"insert into t select max(a) + 1 from t":                                              "1 | 9 | 10",
		"insert into t replace where a > 0 select a * 2 from t":                               "2 | 18",
		"create or replace table t as select -a a from t":                                     "-9 | -1",
		"merge into t using (select max(a) a from t) s on t.a = s.a when matched then delete": "1",
		"delete from t where a in (select max(a) from t)":                                     "1",
		"create temp view v as select max(a) from t; update t set a = 0 where a in (table v)": "0 | 1",
		"with m as (select max(a) from t) delete from t where a in (select * from m)":         "1",
	} {
		racedSession(t).want(statement+"; select * from t order by a", want)
	}
}

func TestStatementIsNotRunAgainOnACallersStaleFrame(t *testing.T) {
	s := racedSession(t)
	rows, err := s.SQL(t.Context(), "select a + 1 as a from t")
	if err != nil {
		t.Fatal(err)
	}
	s.CreateOrReplaceTempView("cached", rows.Cache())
	s.fails("create temp view v as table cached; insert overwrite t table v", deltaerr.ErrConflict)
	s.want("select * from t order by a", "1 | 9")
}
