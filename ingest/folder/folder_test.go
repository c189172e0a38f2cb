package folder_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

var (
	plain     folder.Options
	appending ingest.Options
)

func byKey(latestBy string) ingest.Options {
	return ingest.Options{Upsert: &delta.UpsertOptions{On: []string{"id"}, LatestBy: latestBy}}
}

func TestEveryFormatLoadsOnce(t *testing.T) {
	s := newSite(t)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, "id\n2\n")
	s.must(w.Close())
	s.put("day=1/a.jsonl", `{"id": 1}`)
	s.put("day=1/b.csv.gz", zipped.String())
	for id, format := range map[int64]string{3: "parquet", 4: "arrow"} {
		var data strings.Builder
		rows := delta.FromSlice([]struct{ ID int64 }{{id}})
		s.must(rows.Export(t.Context(), &data, delta.ExportOptions{Format: format}))
		s.put("day=2/c."+format, data.String())
	}
	s.ingest(plain, appending)
	s.put("day=3/blank.csv", "\n")
	s.ingest(plain, appending)
	s.put("day=3/header.csv", "id\n")
	s.ingest(plain, appending)
	if again := s.ingest(plain, appending); again.Commits != 0 {
		t.Errorf("with nothing new: %+v", again)
	}
	got, err := s.query("SELECT id + 10 * day AS n FROM TABLE ORDER BY 1")
	if err != nil || strings.Join(got[1:], " ") != "11 12 23 24" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheResultDoesNotDependOnTheBatches(t *testing.T) {
	for _, files := range []int{1, 2, 0} {
		s := newSite(t)
		s.put("a.csv", "id,price\n1,5\n")
		s.put("b.csv", "price,id\n6.5,2\n")
		s.put("c.csv", "id,note\n3,x\n")
		s.ingest(folder.Options{BatchFiles: files}, appending)
		s.want("id,price,note", "1,5.0,", "2,6.5,", "3,,x")
	}
}

func TestALaterFileWins(t *testing.T) {
	for _, latestBy := range []string{"", "at"} {
		for _, files := range []int{1, 3, 0} {
			s := newSite(t)
			random := rand.New(rand.NewPCG(1, 2))
			lines := make([]string, 9)
			times := make([]int, len(lines))
			for file := range 12 {
				id, at := random.IntN(len(lines)), random.IntN(2)
				line := fmt.Sprintf("%d,%d,%d", id, at, file)
				s.put(fmt.Sprintf("%d.csv", 99-file), "id,at,file\n"+line+"\n")
				if latestBy == "" || at >= times[id] {
					lines[id] = line
					times[id] = at
				}
			}
			result := s.ingest(folder.Options{BatchFiles: files}, byKey(latestBy))
			s.want(strings.Fields("id,at,file " + strings.Join(lines, " "))...)
			if files != 1 && result.Commits >= 12 {
				t.Errorf("no files shared a batch: %+v", result)
			}
		}
	}
}

func TestAKeyRepeatedInOneFileFails(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id,at\n1,1\n")
	s.put("b.csv", "id,at\n2,1\n2,2\n")
	if _, err := s.run(plain, byKey("")); !strings.Contains(fmt.Sprint(err), "LatestBy") {
		t.Fatalf("got %v", err)
	}
	s.want("id,at", "1,1")
	s.ingest(plain, byKey("at"))
	s.want("id,at", "1,1", "2,2")
}

func TestPartialFilesKeepWhatTheyLack(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id,x,y\n1,a,a\n2,a,a\n")
	s.put("b.csv", "id,x\n1,b\n")
	s.put("c.csv", "id,y\n2,c\n")
	opts := byKey("")
	opts.Upsert.Partial = true
	s.ingest(plain, opts)
	s.want("id,x,y", "1,b,a", "2,a,c")
}

func TestRowsAndHistoryNameTheirFiles(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id,zip\n1,01067\n")
	if _, err := s.run(folder.Options{FileColumn: "ZIP"}, appending); err == nil {
		t.Fatal("the file's column was replaced")
	}
	source := folder.Options{FileColumn: "from `file`"}
	s.ingest(source, appending)
	s.put("b.csv", "id,zip\n2,1.50\n")
	s.ingest(source, appending)
	for statement, want := range map[string]string{
		"SELECT zip || right(`from ``file```, 9) FROM TABLE WHERE id = 2": "1.50/in/b.csv",
		"DESCRIBE HISTORY TABLE LIMIT 1":                                  "b.csv",
	} {
		if got, err := s.query(statement); !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s gave %q, %v", statement, got, err)
		}
	}
}

func TestTheTableMayLieInTheFolder(t *testing.T) {
	s := newSite(t)
	s.location = "./in/table"
	s.put("table/part-00000-3f2b8a1c-7d4e-4f60-9b1a-5c6d7e8f9a0b.zstd.parquet", "PAR1") // As a killed first run leaves it.
	s.put("a.csv", "id\n1\n")
	s.ingest(plain, appending)
	s.ingest(plain, appending)
	s.want("id", "1")
}

func TestAChangedFileIsMendedByRestoring(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id\n1\n")
	s.ingest(plain, appending)
	s.put("b.csv", "id\n2\n3")
	s.ingest(plain, appending)
	s.put("b.csv", "id\n2\n33\n")
	s.put("c.csv", "id\n4\n")
	if _, err := s.run(plain, appending); !errors.Is(err, deltaerr.FileChanged) {
		t.Fatalf("got %v", err)
	}
	s.want("id", "1", "2", "3", "4")
	_, err := s.query("RESTORE TABLE TO VERSION AS OF 0")
	s.must(err)
	s.ingest(plain, appending)
	s.want("id", "1", "2", "4", "33")
}

func TestAFileThatGrowsAtAnyReadLoadsWhole(t *testing.T) {
	for at := 1; ; at++ {
		s := newSite(t)
		s.put("a.csv", "id\n1\n2")
		var mu sync.Mutex
		reads := 0
		s.wrap = func(store storage.Store) storage.Store {
			return storagetest.Intercept(store, func(call storagetest.Call, do func() error) error {
				mu.Lock()
				if call.Key == "a.csv" && call.Op != "Stat" {
					if reads++; reads == at {
						s.put("a.csv", "id\n1\n22\n")
					}
				}
				mu.Unlock()
				return do()
			})
		}
		s.ingest(plain, appending)
		if reads < at {
			return
		}
		s.ingest(plain, appending)
		s.want("id", "1", "22")
	}
}

func TestACrashAtAnyCallLosesAndDoublesNothing(t *testing.T) {
	for _, loseReply := range []bool{false, true} {
		for at := 1; ; at += 3 {
			s := newSite(t)
			s.put("a.csv", "id\n1\n")
			s.put("b.csv", "id\n2\n")
			fault := &storagetest.Fault{At: at, LoseReply: loseReply, Lasting: true, Err: os.ErrPermission}
			s.wrap = fault.Wrap
			// A dead process does not try again, so the run is stopped once it would.
			stop := make(chan struct{})
			s.onRetry = sync.OnceFunc(func() { close(stop) })
			_, _ = s.run(folder.Options{BatchFiles: 1}, ingest.Options{Stop: stop})
			s.wrap = nil
			s.ingest(plain, appending)
			s.want("id", "1", "2")
			if _, struck := fault.Struck(); !struck {
				break
			}
		}
	}
}

func TestTwoCopiesLoadEachFileOnce(t *testing.T) {
	s := newSite(t)
	want := []string{"id"}
	source := folder.Options{BatchFiles: 2}
	stops := []func(){s.follow(source, appending), s.follow(source, appending)}
	for id := range 20 {
		s.put(fmt.Sprintf("%d.csv", id), fmt.Sprintf("id\n%d\n", id))
		want = append(want, strconv.Itoa(id))
	}
	s.awaitRows(want...)
	for _, stop := range stops {
		stop()
	}
	s.want(want...)
}

func TestFollowingGoesOnPastAChangedFileAndAMissingFolder(t *testing.T) {
	s := newSite(t)
	stop := s.follow(plain, appending)
	s.put("a.csv", "id\n1\n")
	s.awaitRows("id", "1")
	s.put("a.csv", "id\n1\n9\n")
	s.put("b.csv", "id\n2\n")
	s.awaitRows("id", "1", "2")
	s.put("c.csv", "id\n3\n")
	s.awaitRows("id", "1", "2", "3")
	if n := s.logged("a.csv had 5 bytes"); n != 1 {
		t.Errorf("the change was reported %d times", n)
	}
	s.must(os.Rename("in", "away"))
	s.await("a failure", func() bool { return s.logged("trying again") > 0 })
	s.must(os.Rename("away", "in"))
	s.put("d.csv", "id\n4\n")
	s.awaitRows("id", "1", "2", "3", "4")
	stop()
}

func TestLagCountsTheFilesThatAreLeft(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id\n1\n")
	s.put("b.csv", "id\n22\n")
	var lags []string
	s.ingest(plain, ingest.Options{BatchBytes: 1, OnCommit: func(c ingest.Commit) {
		lags = append(lags, fmt.Sprint(c.Lag.Records, c.Lag.Bytes, c.Lag.Oldest.UTC().Minute()))
	}})
	if got := strings.Join(lags, ", "); got != "1 6 1, 0 0 2" {
		t.Errorf("got %s", got)
	}
}

func TestAdviceNamesTheFieldThatSettlesAChange(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id\n1\n")
	s.ingest(plain, appending)
	s.put("a.csv", "id\n2\n")
	if _, err := s.run(plain, appending); !strings.Contains(fmt.Sprint(err), `folder.Options.Changed = "load"`) {
		t.Fatalf("got %v", err)
	}
	s.ingest(folder.Options{Changed: folder.Load}, appending)
	s.want("id", "1", "2")
}

func TestCopyIntoSharesTheRecord(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id\n1\n")
	s.ingest(plain, appending)
	s.put("b.csv", "id\n2\n")
	_, err := s.query("COPY INTO TABLE FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')")
	s.must(err)
	s.want("id", "1", "2")
	s.put("c.csv", "id\n3\n")
	s.ingest(plain, appending)
	s.want("id", "1", "2", "3")
}

func TestFilesWithoutRowsDoNotSettleTheTypes(t *testing.T) {
	s := newSite(t)
	s.put("blank.csv", "\n")
	s.put("header.csv", "id\n")
	if result := s.ingest(plain, appending); result.Commits != 0 || s.logged("until a file has rows") != 1 {
		t.Fatalf("got %+v", result)
	}
	s.put("rows.csv", "id\n10\n9\n")
	s.ingest(folder.Options{BatchFiles: 1}, appending)
	s.want("id", "9", "10")
}

func TestAnAddedColumnTakesTheTypeOfAllFiles(t *testing.T) {
	for _, opts := range []ingest.Options{appending, byKey("")} {
		s := newSite(t)
		opts.MergeSchema = true
		s.put("a.csv", "id\n1\n")
		s.ingest(plain, opts)
		s.put("b.csv", "id,code,price\n2,x5,5\n")
		s.put("c.csv", "id,code,price,zip\n3,x,5.5,12345\n")
		s.put("d.csv", "id,code,price,zip\n4,x,6,01067\n")
		s.ingest(folder.Options{BatchFiles: 1}, opts)
		s.want("id,code,price,zip", "1,,,", "2,x5,5.0,", `3,x,5.5,"12345"`, "4,x,6.0,01067")
	}
}

func TestTheTableFillsWhatOneFileOfABatchLacks(t *testing.T) {
	for _, filling := range []string{"DEFAULT 4", "GENERATED ALWAYS AS (id + 3)"} {
		s := newSite(t)
		_, err := s.query("CREATE table TABLE (id INT, n INT " + filling + ") TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')")
		s.must(err)
		s.put("a.csv", "id\n1\n")
		s.put("b.csv", "id,n\n2,5\n")
		s.ingest(plain, appending)
		s.want("id,n", "1,4", "2,5")
	}
}

func TestALaterFileWinsHoweverItSpellsTheKey(t *testing.T) {
	s := newSite(t)
	s.put("a.csv", "id,n\n1,1\n")
	s.ingest(plain, byKey(""))
	s.put("b.csv", "id,n\n01,2\n")
	s.put("c.csv", "id,n\n1,3\n")
	s.ingest(plain, byKey(""))
	s.want("id,n", "1,3")
	s.put("d.csv", "id,n\n02,4\n")
	s.put("e.csv", "id,n\n03,5\n")
	if result := s.ingest(plain, byKey("")); result.Commits != 1 {
		t.Errorf("other keys did not share a batch: %+v", result)
	}
}

func TestTheBadRowsMayLieInTheFolder(t *testing.T) {
	s := newSite(t)
	s.location = "./in/bad"
	bad, err := s.table()
	s.must(err)
	s.location = "./table"
	s.put("bad/part-00000-3f2b8a1c-7d4e-4f60-9b1a-5c6d7e8f9a0b.zstd.parquet", "PAR1") // As a killed first run leaves it.
	s.put("a.csv", "id,n\n1,1\n2,2\n")
	s.put("b.csv", "id,n\n3,3\n4,4,4\n5,5\n")
	for range 2 {
		s.ingest(folder.Options{BatchFiles: 1}, ingest.Options{BadRows: bad})
	}
	s.want("id,n", "1,1", "2,2", "3,3", "5,5")
	s.location = "./in/bad"
	if got, err := s.query("SELECT count(*) AS n FROM TABLE"); fmt.Sprint(got) != "[n 1]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnAddedFieldTakesTheTypeOfAllFiles(t *testing.T) {
	for _, opts := range []ingest.Options{appending, byKey("")} {
		s := newSite(t)
		opts.MergeSchema = true
		s.put("a.json", `{"id": 1, "s": {"a": 1}, "l": [{"a": 1}]}`)
		s.ingest(plain, opts)
		s.put("b.json", `{"id": 2, "s": {"zip": 12345}, "l": [{"a": 1, "n": 1}]}`)
		s.put("c.json", `{"id": 3, "s": {"a": 3, "zip": "01067"}, "l": [{"n": 1.5}]}`)
		s.ingest(folder.Options{BatchFiles: 1}, opts)
		got, err := s.query("SELECT concat_ws('/', id, s.a, s.zip, l[0].n) AS r FROM TABLE ORDER BY 1")
		if want := "[r 1/1 2/12345/1.0 3/3/01067/1.5]"; fmt.Sprint(got) != want {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}

func TestAStatedFormatJudgesEachFileByItsOwnName(t *testing.T) {
	s := newSite(t)
	var source folder.Options
	source.Files.Format = "csv"
	s.put("README.md", "id\n9\n")
	s.put("other.json", `{"id":9}`)
	s.ingest(source, appending)
	s.put("a.csv", "id\n1\n")
	s.put("b.dat", "id\n2\n")
	s.ingest(source, appending)
	s.want("id", "1", "2")
	s.must(os.Remove("in/a.csv"))
	s.ingest(source, appending)
	s.want("id", "1", "2")
}

func TestAStalledCopyWaitsUntilItIsFilled(t *testing.T) {
	s := newSite(t)
	nuls := strings.Repeat("\x00", 5000)
	s.put("a.csv", "id\na\n")
	s.put("b.csv", "id\nb\nc"+nuls[:2])
	s.ingest(folder.Options{BatchFiles: 1}, appending)
	s.put("c.jsonl", `{"id":"d"}`+"\n"+nuls+`{"id":"e"}`)
	s.put("d.csv", "\xff\xfei\x00d\x00\n\x00g\x00\n\x00")
	s.ingest(plain, appending)
	s.want("id", "a", "g")
	if s.logged("b.csv until it is whole") != 2 || s.logged("c.jsonl until it is whole") != 1 {
		t.Errorf("the log is %s", &s.log)
	}
	s.put("b.csv", "id\nb\ncc\n")
	s.ingest(plain, appending)
	s.want("id", "a", "b", "cc", "g")
}
