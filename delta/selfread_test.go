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

func TestStatementThatReadsItsOwnTableLosesToAnotherChange(t *testing.T) {
	for _, statement := range []string{
		"insert overwrite t select a + 1 from t",
		"insert into t select max(a) + 1 from t",
		"insert into t replace where a > 0 select * from t",
		"create or replace table t as select * from t",
		"merge into t using (select max(a) a from t) s on t.a = s.a when matched then delete",
		"delete from t where a in (select max(a) from t)",
		"update t set a = 0 where a in (select max(a) from t)",
	} {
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
		sqlTest{t, wh.Session(), winner.dir}.fails(statement, deltaerr.ErrConflict)
		winner.want("select * from t order by a", "1 | 9")
	}
}
