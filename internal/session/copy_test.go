package session

import (
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/table"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

const (
	copyCSV    = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true') "
	copyJSON   = "COPY INTO t FROM 'in' FILEFORMAT = JSON "
	withMerged = "COPY_OPTIONS ('mergeSchema' = 'true')"
)

// onDisk returns a session in the working directory, whose files can be given a time.
func onDisk(t testing.TB) harness {
	return harness{TB: t, Session: New(tt.Must(table.OpenWarehouse(t.Context(), frame.NewEngine(), "w"))(t))}
}

func newCopyHarness(t *testing.T, create string) harness {
	t.Chdir(t.TempDir())
	h := onDisk(t)
	h.do(create)
	return h
}

// arrive writes a file in the folder in, which is too old to be waited for.
func (h harness) arrive(name, text string) {
	h.Helper()
	path := filepath.Join("in", name)
	then := time.Now().Add(-time.Hour)
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666), os.Chtimes(path, then, then)} {
		if err != nil {
			h.Fatal(err)
		}
	}
}

func TestCopyLoadsEachFileOnce(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int, zip string)")
	h.arrive("a.csv", "zip,ID\n00123,1\n")
	h.want(copyCSV, "1, 1, 0, 1")
	h.want(copyCSV, "0, 0, 0, 1")
	h.arrive("b.csv", "id\n2\n3\n")
	h.arrive("only header.csv", "id\n")
	h.want(copyCSV, "2, 2, 0, 2")
	h.want("SELECT * FROM t ORDER BY id", `1, "00123" | 2, NULL | 3, NULL`)
	h.want("SELECT operation, operationParameters.input LIKE '%/in/b.csv%', operationParameters.input LIKE '%a.csv%' FROM (DESCRIBE HISTORY t) WHERE version = 2", `"COPY INTO", true, false`)

	h.want("SELECT 1; RESTORE t TO VERSION AS OF 1; "+copyCSV, "2, 2, 0, 4")
	h.want(copyCSV+"COPY_OPTIONS ('force' = 'true')", "3, 3, 0, 5")
	h.want("TRUNCATE TABLE t; "+copyCSV, "0, 0, 0, 6")
	h.want("CREATE OR REPLACE TABLE t (id int, zip string); "+copyCSV, "3, 3, 0, 8")
}

func TestCopyReportsAChangedFile(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int)")
	h.arrive("a.csv", "id\n1\n")
	h.do(copyCSV)
	h.arrive("a.csv", "id\n1\n")
	h.want(copyCSV, "0, 0, 0, 2")
	h.arrive("a.csv", "id\n1\n2\n")
	h.arrive("b.csv", "id\n3\n")
	h.fails(copyCSV, deltaerr.FileChanged, "a.csv", "COPY_OPTIONS ('changedFiles' = 'load')")
	h.want(copyCSV+"COPY_OPTIONS (changedFiles = 'skip')", "1, 1, 0, 3")
	h.arrive("b.csv", "id\n40\n")
	h.want(copyCSV+"COPY_OPTIONS (changedFiles = 'load'); SELECT sum(id) FROM t", "44")
}

func TestCopyKeepsTheTablesRules(t *testing.T) {
	h := newCopyHarness(t, `CREATE TABLE t (key bigint GENERATED ALWAYS AS IDENTITY, `+"`the id`"+` int NOT NULL,
		twice int GENERATED ALWAYS AS (`+"`the id`"+` * 2), note string DEFAULT 'none', day date) PARTITIONED BY (day)
		TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported'); ALTER TABLE t ADD CONSTRAINT small CHECK (twice < 100)`)
	from := func(columns, file string) string {
		return fmt.Sprintf("COPY INTO t %s FROM 'in' FILEFORMAT = CSV FILES = ('%s') ", columns, file)
	}
	h.arrive("all.csv", "1,a,2024-03-01\n")
	h.arrive("some.csv", "2024-03-02,2\n")
	h.arrive("day=2024-03-03/folder.csv", "3,c\n")
	h.arrive("named.csv", "the id\n4\n")
	h.do(from("BY POSITION", "all.csv"))
	h.do(from("(day, `the id`)", "some.csv"))
	h.do(from("BY POSITION", "day=2024-03-03/folder.csv"))
	h.do(from("", "named.csv") + "FORMAT_OPTIONS (header = true)")
	h.want("SELECT twice, note, string(day) FROM t ORDER BY key", `2, "a", "2024-03-01" | 4, "none", "2024-03-02" | 6, "c", "2024-03-03" | 8, "none", NULL`)

	h.arrive("bad.csv", "5,a\n50,b\n")
	h.fails(from("(`the id`, note)", "bad.csv"), deltaerr.ErrConstraint, "small")
	h.fails(from("(note, `the id`)", "bad.csv"), deltaerr.InvalidInputValue, "bad.csv, line 1")
	h.fails(from("BY POSITION", "bad.csv"), deltaerr.MalformedRecord, "bad.csv, line 1")
	h.fails(from("(`the id`)", "bad.csv"), deltaerr.MalformedRecord, "bad.csv, line 1")
	h.fails(from("(key, note)", "bad.csv"), deltaerr.InvalidArgument, "identity")
	h.fails(from("(note, NOTE)", "bad.csv"), deltaerr.DuplicateColumns)
	h.fails(from("", "bad.csv"), deltaerr.MetadataMismatch, "_c0", "'header' = 'true'")
	h.fails(from("", "bad.csv")+withMerged, deltaerr.MetadataMismatch, "_c0", "BY POSITION")
	h.fails(from("BY POSITION", "bad.csv")+"FORMAT_OPTIONS (header = true)", deltaerr.UnsupportedFeature, "without a header")
	h.fails(from("BY POSITION", "absent.csv"), deltaerr.PathNotFound, "absent.csv")
	h.fails(from("", "../w"), deltaerr.InvalidArgument, "out of the source")

	// A load that failed is not remembered.
	h.arrive("bad.csv", "5,a\n")
	h.want(from("(`the id`, note)", "bad.csv"), "1, 1, 0, 6")
}

func TestCopyWithAQuery(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int, code string, file string)")
	h.arrive("x/a1.csv", "1,007\n2,008\n")
	h.arrive("x/b1.csv", "3,009\n")
	h.arrive("y/a2.csv", "4,010\n")
	byName := h.prepare(`COPY INTO t FROM (SELECT _metadata.file_name AS file, _c0 AS id, f._c1 || ? AS code FROM ? f WHERE _c0 <> '2')
		FILEFORMAT = CSV PATTERN = ?`)
	h.gives(byName, "2, 2, 0, 1", "!", "in", "{x,y}/a?.csv")
	h.gives(byName, "0, 0, 0, 1", "!", "in", "*/a*")
	h.want("COPY INTO t (code, id) FROM (SELECT _c1, _c0::int * 10 FROM 'in') FILEFORMAT = CSV FORMAT_OPTIONS (recursiveFileLookup = true)", "1, 1, 0, 2")
	h.want("SELECT * FROM t ORDER BY id", `1, "007!", "a1.csv" | 4, "010!", "a2.csv" | 30, "009", NULL`)
}

func TestCopyTakesAQuestionMarkInAPatternBelowAURL(t *testing.T) {
	h := newHarness(t)
	bucket := tt.Must(h.store.Open(t.Context(), "s3://bucket/in"))(t)
	for _, name := range []string{"a1.json", "a22.json"} {
		if err := bucket.PutIfAbsent(t.Context(), name, []byte(`{"name": "`+name+`"}`)); err != nil {
			t.Fatal(err)
		}
	}
	h.want("CREATE TABLE t (name string); COPY INTO t FROM 's3://bucket/in/' FILEFORMAT = JSON PATTERN = 'a?.json'; SELECT * FROM t", `"a1.json"`)
}

func TestCopyIntoATableWithoutColumns(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE IF NOT EXISTS t COMMENT 'raw'; CREATE TABLE mapped TBLPROPERTIES (delta.columnMapping.mode = 'name')")
	h.do("CREATE TABLE altered; ALTER TABLE altered SET TBLPROPERTIES (delta.columnMapping.mode = 'name')")
	h.do("DESCRIBE EXTENDED t; DESCRIBE DETAIL t; SHOW CREATE TABLE t; OPTIMIZE t; CHECKPOINT t; VACUUM t; VERIFY t; DELETE FROM t")
	h = onDisk(t)
	h.want("SELECT count(*) FROM t", "0")
	h.do("CREATE TABLE twin LIKE t")
	h.want("SHOW CREATE TABLE twin", `"CREATE TABLE default.twin\nUSING delta\nCOMMENT 'raw'\nTBLPROPERTIES (\n  'delta.minReaderVersion' = '1',\n  'delta.minWriterVersion' = '2')"`)
	h.fails("INSERT INTO t VALUES (1)", deltaerr.InsertArity)
	h.fails("CREATE OR REPLACE TABLE t", deltaerr.InvalidArgument, "at least one column")

	h.arrive("a.csv", "Order ID,n\n1,2\n")
	h.fails(copyCSV, deltaerr.MetadataMismatch, "mergeSchema")
	h.fails(copyCSV+withMerged, deltaerr.InvalidColumnName, "Order ID")
	h.do("COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS (header = true, inferSchema = true, cleanNames = true, mergeSchema = true)" + withMerged)
	for _, name := range []string{"mapped", "altered"} {
		h.do(strings.Replace(copyCSV, " t ", " "+name+" ", 1) + withMerged)
		h.want("VERIFY "+name+"; SELECT `Order ID` FROM "+name, `"1"`)
	}

	// Without inferSchema a new column is a string, and the table's are still parsed.
	h.arrive("b.csv", "n,more\n3,4\n")
	h.want(copyCSV+withMerged+"; SELECT * FROM t ORDER BY n", `1, 2, NULL | NULL, 3, "4"`)
	h.do("VERIFY t")
}

func TestCopyValidates(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int NOT NULL, twice int GENERATED ALWAYS AS (id * 2))")
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, `{"id": %d}`+"\n", i)
	}
	h.arrive("a.json", text.String())
	if got := tt.Must(h.rows(h.prepare(copyJSON + "VALIDATE ALL")))(t); strings.Count(got, "|") != 49 {
		t.Errorf("the preview is %s", got)
	}
	h.arrive("b.json", `{"id": null}`)
	h.want(copyJSON+"VALIDATE 2 ROWS", "0, 0 | 1, 2")
	h.fails(copyJSON+"VALIDATE", deltaerr.ErrConstraint, "id")
	h.want(copyJSON+"PATTERN = 'a*'", "60, 60, 0, 1")
	h.want(copyJSON+"PATTERN = 'a*' VALIDATE", "")
}

func TestCopySkipsCorruptFilesUntilTheyAreMended(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int)")
	const skipping = copyJSON + "FORMAT_OPTIONS (ignoreCorruptFiles = true)"
	h.arrive("a.json", `{"id": 1}`)
	var whole strings.Builder
	zipper := gzip.NewWriter(&whole)
	fmt.Fprint(zipper, `{"id": 2}`)
	zipper.Close()
	h.arrive("b.json.gz", whole.String()[:20])
	h.fails(copyJSON, deltaerr.CorruptFile, "b.json.gz")
	h.want(skipping, "1, 1, 1, 1")
	h.want(skipping, "0, 0, 1, 1")
	h.arrive("b.json.gz", whole.String())
	h.want(skipping, "1, 1, 0, 2")
}

func TestCopyRefusesOptionsByName(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int)")
	h.fails("COPY INTO t FROM 'in' FILEFORMAT = ORC", deltaerr.UnsupportedFeature, "ORC")
	h.fails(copyJSON+"COPY_OPTIONS (forse = true)", deltaerr.InvalidOptions, "force")
	h.fails(copyJSON+"COPY_OPTIONS (header = true)", deltaerr.InvalidOptions, "FORMAT_OPTIONS")
	h.fails(copyJSON+"COPY_OPTIONS (force = 'maybe')", deltaerr.InvalidOptions, "true or false")
	h.fails(copyJSON, deltaerr.PathNotFound, "in")
}

func TestCopyInATransaction(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int)")
	h.arrive("a.json", `{"id": 1}`)
	h.want("BEGIN; "+copyJSON+"; ROLLBACK; SELECT count(*) FROM t", "0")
	h.do("BEGIN")
	h.do(copyJSON)
	h.arrive("b.json", `{"id": 2}`)
	h.want(copyJSON+"; "+copyJSON+"; UPDATE t SET id = id * 10; SELECT sum(id) FROM t", "30")
	h.want("COMMIT", "1")
	h.want("SELECT operationParameters.input LIKE '%a.json%b.json%' FROM (DESCRIBE HISTORY t) WHERE version = 1", "true")

	other := onDisk(t)
	other.want(copyJSON, "0, 0, 0, 1")
	h.arrive("c.json", `{"id": 3}`)
	h.do("BEGIN")
	h.do(copyJSON)
	other.want(copyJSON, "1, 1, 0, 2")
	h.fails("COMMIT", deltaerr.ErrConflict)
	h.want(copyJSON+"; SELECT sum(id) FROM t", "33")
}

func TestRacingCopiesLoadEachFileOnce(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t")
	const rounds = 5
	for round := range rounds {
		h.arrive(fmt.Sprint(round, ".json"), fmt.Sprintf(`{"id": %d}`, round))
		var racers sync.WaitGroup
		for range 3 {
			racer := onDisk(t)
			statement := racer.prepare(copyJSON + withMerged)
			racers.Go(func() {
				if _, err := racer.rows(statement); err != nil {
					t.Error(err)
				}
			})
		}
		racers.Wait()
	}
	h.want("SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprintf("%d, %d", rounds, rounds))
}

func TestForcedCopyGoesOnFromALostRecord(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int) LOCATION 't'")
	h.arrive("a.json", `{"id": 1}`)
	h.do(copyJSON)
	if err := os.RemoveAll("w/t/_deltastore"); err != nil {
		t.Fatal(err)
	}
	h = onDisk(t)
	h.fails(copyJSON, deltaerr.SideStateLost, "_deltastore/files", "'force' = 'true'")
	h.want(copyJSON+"COPY_OPTIONS (force = true)", "1, 1, 0, 2")
	h.want(copyJSON, "0, 0, 0, 2")
}

func TestCopyTakesNamesLiterallyAndPatternsLoosely(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id int, day int)")
	h.arrive("a1.json", `{"id": 1}`)
	for _, name := range []string{"a[1].json", "a{1,2}.json", "a*", "absent"} {
		h.fails(copyJSON+"FILES = ('"+name+"')", deltaerr.PathNotFound, name)
	}
	for _, pattern := range []string{"2024/*.json", "a2.json", "{x,y}/a?.json", "x"} {
		h.want(copyJSON+"PATTERN = '"+pattern+"'", "0, 0, 0, 0")
	}
	h.fails("COPY INTO t FROM 'absent' FILEFORMAT = JSON PATTERN = '*.json'", deltaerr.PathNotFound, "absent")
	h.want(copyJSON+"FILES = ('a1.json', './a1.json', 'a1.json') COPY_OPTIONS (force = true)", "1, 1, 0, 1")

	h.arrive("[x]{y}/day=5/b.json", `{"id": 2}`)
	h.arrive("xy/day=6/b.json", `{"id": 3}`)
	h.want("COPY INTO t FROM 'in/[x]{y}' FILEFORMAT = JSON PATTERN = '*/{b,c}.json'; SELECT * FROM t WHERE id > 1", "2, 5")
	h.want("COPY INTO t FROM 'in/x*' FILEFORMAT = JSON PATTERN = '*/b.json'; SELECT sum(id) FROM t", "6")
}

func TestCopyWaitsForRowsToTakeColumnsFrom(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t; CREATE TABLE doubled (twice int)")
	const inferring = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS (header = true, inferSchema = true) " + withMerged
	const querying = "COPY INTO doubled FROM (SELECT n * 2 AS twice FROM 'in') FILEFORMAT = CSV FORMAT_OPTIONS (header = true)"
	h.arrive("blank.csv", "\n")
	h.want(querying, "0, 0, 0, 0")
	h.arrive("header.csv", "n\n")
	h.want(inferring, "0, 0, 0, 0")
	h.arrive("rows.csv", "n\n4\n")
	h.want(inferring+"; SELECT * FROM t", "4")
	h.want(querying+"; SELECT * FROM doubled", "8")
}

func TestCopyAdvisesItsOwnWayToMatchByName(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (a int, b int)")
	h.arrive("a.json", `{"a":1,"b":2}`)
	const advice = "with neither BY POSITION nor a list of columns"
	h.fails("COPY INTO t BY POSITION FROM (SELECT b, a FROM 'in') FILEFORMAT = JSON", deltaerr.ColumnOrderMismatch, advice)
	h.fails("COPY INTO t (a, b) FROM (SELECT a FROM 'in') FILEFORMAT = JSON", deltaerr.InsertArity, advice)
	h.want("COPY INTO t FROM (SELECT b, a FROM 'in') FILEFORMAT = JSON; SELECT * FROM t", "1, 2")
}

func TestCopyLeavesOutAREADMEThatIsAlone(t *testing.T) {
	h := newCopyHarness(t, "CREATE TABLE t (id string)")
	h.arrive("README.md", "id\nis the key\n")
	h.want(copyCSV, "0, 0, 0, 0")
	h.arrive("export", "id\n1\n")
	h.want(copyCSV+"; SELECT * FROM t", `"1"`)
}
