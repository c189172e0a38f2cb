package sqldriver_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/storage"
)

func TestCopyInto(t *testing.T) {
	t.Chdir(t.TempDir())
	db := openDB(t, "CREATE TABLE loaded (n int)", delta.WithStorage(storage.Open))
	folder := t.TempDir()
	then := time.Now().Add(-time.Hour)
	for name, text := range map[string]string{"it's.csv": "1\n2\n", "other.csv": "3\n"} {
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
		check(t, os.Chtimes(filepath.Join(folder, name), then, then))
	}
	const statement = "COPY INTO loaded BY POSITION FROM $1 FILEFORMAT = CSV PATTERN = $2"
	tt.Same(t, "a preview", one[int](t, db, statement+" VALIDATE $3 ROWS", folder, "*", 1), 1)

	tx := tt.Must(db.Beginx())(t)
	tt.Same(t, "rows in a transaction", exec(t, tx, statement, folder, "it's*"), 2)
	check(t, tx.Commit())
	tt.Same(t, "the rest", exec(t, db, statement, folder, "*"), 1)
	tt.Same(t, "again", exec(t, db, statement, folder, "*"), 0)
}
