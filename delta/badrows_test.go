package delta_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
)

// A siftTest has a table t with rules, and bad for its bad rows.
type siftTest struct {
	*testing.T
	ctx         context.Context
	dir         string
	w           *delta.Warehouse
	target, bad *delta.Table
}

func newSiftTest(t *testing.T, options ...delta.Option) *siftTest {
	s := &siftTest{T: t, ctx: t.Context(), dir: t.TempDir()}
	var err error
	s.w, err = delta.OpenWarehouse(s.ctx, filepath.Join(s.dir, "w"), append(options, delta.WithLogger(slog.New(slog.DiscardHandler)))...)
	s.must(err)
	s.rows("CREATE TABLE t (id INT NOT NULL, name VARCHAR(12), qty INT)")
	s.rows("ALTER TABLE t ADD CONSTRAINT positive CHECK (qty > 0)")
	s.target = s.table("t")
	s.bad = s.table("bad")
	return s
}

func (s *siftTest) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *siftTest) table(name string) *delta.Table {
	t, err := s.w.Destination(s.ctx, name)
	s.must(err)
	return t
}

// rows returns each row of a statement as its values with bars between.
func (s *siftTest) rows(statement string) (lines []string) {
	s.Helper()
	f, err := s.w.Session().SQL(s.ctx, statement)
	s.must(err)
	rows, err := delta.Collect[[]any](s.ctx, f)
	s.must(err)
	for _, row := range rows {
		var values []string
		for _, value := range row {
			values = append(values, fmt.Sprint(value))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return lines
}

func (s *siftTest) expect(query string, want ...string) {
	s.Helper()
	if got := s.rows(query); !slices.Equal(got, want) {
		s.Fatalf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (s *siftTest) path(name, text string) string {
	path := filepath.Join(s.dir, name)
	if strings.HasSuffix(name, ".gz") {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, err := z.Write([]byte(text))
		s.must(errors.Join(err, z.Close()))
		text = packed.String()
	}
	s.must(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (s *siftTest) file(name, text string) *delta.Frame {
	return delta.ReadFiles(delta.FileOptions{}, s.path(name, text))
}

func (s *siftTest) append(rows *delta.Frame, wantBad int64) {
	s.Helper()
	r, err := s.target.Write(s.ctx, rows, delta.WriteOptions{Mode: delta.Append, BadRows: s.bad})
	s.must(err)
	if r.BadRows != wantBad {
		s.Fatalf("%d bad rows, want %d: %q", r.BadRows, wantBad, s.rows("SELECT * FROM bad"))
	}
}

func (s *siftTest) upsert(rows *delta.Frame, opts delta.UpsertOptions, wantBad int64) {
	s.Helper()
	opts.On = []string{"id"}
	opts.BadRows = s.bad
	r, err := s.target.Upsert(s.ctx, rows, opts)
	s.must(err)
	if r.BadRows != wantBad {
		s.Fatalf("%d bad rows, want %d: %q", r.BadRows, wantBad, s.rows("SELECT * FROM bad"))
	}
}

func (s *siftTest) expectNoBadTable() {
	s.Helper()
	if _, err := s.bad.Version(s.ctx); !errors.Is(err, deltaerr.TableNotFound) {
		s.Fatalf("the table of bad rows: %v", err)
	}
}

const (
	siftHeader = "id,name,qty\n"
	allIDs     = "SELECT id FROM t ORDER BY id"
	allPlaces  = "SELECT line, text FROM bad ORDER BY line, text"
)

func TestGoodAndBadRowsAreAllRowsOnceEach(t *testing.T) {
	badCSV := []string{`%d,a`, `%d,a,1,2`, `%d,"a,1`, `%d,"a,b"c,1`, "%d,\xe9,1", `%d,a,x`, `%d,a,1.5`, `%d,a,0`, `%d,a very long name,1`, `,a%d,1`, `%d,a,99999999999`, "%d,\"a\nb\",-1", `junk %d`}
	badJSON := []string{`{"id":%d,"name":`, `{"id":%d,"other":1`, `{"id":%d,"name":"a`, `[INFO] %d`, `{"id":%d,"qty":1}]`, "{\"id\":%d,\"name\":\"\xe9\",\"qty\":1}",
		`{"id":%d,"qty":"x"}`, `{"id":%d,"qty":0}`, `{"qty":%d}`, `{"id":%d,"qty":{"a":1}}`, `{"id":%d,"id":2,"qty":1}`, `%d`}
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := newSiftTest(t)
			name, text, line := "in.csv", []byte(siftHeader), 2
			good, bad := []string{`%d,a,1`, `%d,"a, b",2`, `%d,"a ""b""",3`, "%d,\"a\nb\",4"}, badCSV
			if seed%2 == 1 {
				name, text, line = "in.json", nil, 1
				good, bad = []string{`{"id":%d,"name":"a\"","qty":1}`, `{"qty":2,"id":%d}`}, badJSON
			}
			name += []string{"", "", ".gz"}[random.IntN(3)]
			lineEnd := []string{"\n", "\r\n"}[random.IntN(2)]
			// The largest has more than a sample's bytes.
			records := []int{30, 300, 6000}[seed%3]
			var ids, places []string
			for id := range records {
				record := fmt.Sprintf(good[random.IntN(len(good))], id)
				if random.IntN(6) == 0 {
					record = fmt.Sprintf(bad[random.IntN(len(bad))], id)
					places = append(places, fmt.Sprintf("%d|%s", line, strings.ReplaceAll(record, "\xe9", `\xE9`)))
				} else {
					ids = append(ids, fmt.Sprint(id))
				}
				text = append(text, record+lineEnd...)
				line += 1 + strings.Count(record, "\n")
			}
			rows := s.file(name, string(text))
			s.append(rows, int64(len(places)))
			s.expect(allIDs, ids...)
			s.upsert(rows, delta.UpsertOptions{MergeSchema: true}, int64(len(places)))
			s.expect(allIDs, ids...)
			if len(places) > 0 {
				s.expect(allPlaces, places...)
			}
		})
	}
}

func TestBadRowsAreStoredOnceAndNeverLost(t *testing.T) {
	s := newSiftTest(t)
	const text = siftHeader + "1,a,1\nx,a,1\n2,a,1\nx,a,1\n3,a,1\n"
	rows := s.file("in.csv", text)
	var twins sync.WaitGroup
	for range 3 {
		twins.Go(func() {
			if _, err := s.target.Upsert(s.ctx, rows, delta.UpsertOptions{On: []string{"id"}, BadRows: s.bad}); err != nil {
				t.Error(err)
			}
		})
	}
	twins.Wait()
	s.rows("RESTORE t TO VERSION AS OF 1")
	s.append(rows, 2)
	s.expect(allPlaces, "3|x,a,1", "5|x,a,1")
	s.expect("SELECT DISTINCT error FROM bad", `column id: "x" is not a valid int`)

	s.rows("DELETE FROM bad WHERE line = 3")
	s.append(rows, 2)
	s.expect(allPlaces, "3|x,a,1", "5|x,a,1")

	s.append(s.file("in.csv", text+"4,a,1\n"), 2)
	s.expect(allPlaces, "3|x,a,1", "3|x,a,1", "5|x,a,1", "5|x,a,1")
}

func TestMostlyBadInputCommitsNothing(t *testing.T) {
	s := newSiftTest(t)
	for name, text := range map[string]string{"one.csv": siftHeader + "x,a,1\n", "three.csv": siftHeader + "1,a,1\n2,a,0\n3\n", "junk.json": "a\nb\n"} {
		for _, target := range []*delta.Table{s.target, s.table("new")} {
			if target != s.target && name != "junk.json" {
				continue
			}
			_, err := target.Write(s.ctx, s.file(name, text), delta.WriteOptions{Mode: delta.Append, BadRows: s.bad})
			if !errors.Is(err, deltaerr.TooManyBadRows) || !strings.Contains(err.Error(), name+", line ") {
				t.Errorf("%s into %s: %v", name, target, err)
			}
		}
	}
	s.expect(allIDs)
	s.expectNoBadTable()
	s.append(s.file("two.csv", siftHeader+"x,a,1\n1,a,1\n"), 1)
}

func TestUnfitTablesForBadRowsAreRefused(t *testing.T) {
	s := newSiftTest(t)
	s.rows("CREATE TABLE other (file STRING)")
	for bad, class := range map[*delta.Table]error{s.table("t"): deltaerr.InvalidArgument, s.table("other"): deltaerr.MetadataMismatch} {
		if _, err := s.target.Write(s.ctx, s.file("in.csv", siftHeader+"1,a,1\n"), delta.WriteOptions{Mode: delta.Append, BadRows: bad}); !errors.Is(err, class) {
			t.Errorf("%s: %v", bad, err)
		}
	}
	s.expect(allIDs)
}

func TestBadRowsOfEachKindOfInput(t *testing.T) {
	type row struct {
		ID  int64 `delta:"id"`
		Qty int64 `delta:"qty"`
	}
	structs := []row{{1, 1}, {2, 0}, {3, 1 << 40}, {4, 1}}
	typed := func(name string) func(*siftTest) *delta.Frame {
		return func(s *siftTest) *delta.Frame {
			path := filepath.Join(s.dir, name)
			s.must(delta.FromSlice(structs).ExportFile(s.ctx, path, delta.ExportOptions{}))
			return delta.ReadFiles(delta.FileOptions{}, path)
		}
	}
	file := func(name, text string) func(*siftTest) *delta.Frame {
		return func(s *siftTest) *delta.Frame { return s.file(name, text) }
	}
	const text = siftHeader + "1,a,1\n2,a,0\n3,a,x\n4,a,1\n"
	ofText := []string{"3|2,a,0", "4|3,a,x"}
	rendered := func(first, second string) []string {
		return []string{first + `|{"id":2,"qty":0}`, second + `|{"id":3,"qty":1099511627776}`}
	}
	for name, c := range map[string]struct {
		rows func(*siftTest) *delta.Frame
		want []string
	}{
		"structs": {func(*siftTest) *delta.Frame { return delta.FromSlice(structs) }, rendered("<nil>", "<nil>")},
		"maps": {func(*siftTest) *delta.Frame {
			return delta.FromSlice([]map[string]any{{"id": 1, "qty": 1}, {"id": 2, "qty": 0}, {"id": 3, "qty": 1 << 40}, {"id": 4, "qty": 1}})
		}, rendered("<nil>", "<nil>")},
		"parquet": {typed("in.parquet"), rendered("2", "3")},
		"arrow":   {typed("in.arrow"), rendered("2", "3")},
		"stdin": {func(*siftTest) *delta.Frame {
			return delta.ReadFiles(delta.FileOptions{Stdin: strings.NewReader(text)}, "-")
		}, ofText},
		"steps": {func(s *siftTest) *delta.Frame {
			return s.file("in.csv", text+"5,b,y\n").Where("name = 'a'").WithColumn("name", "upper(name)").OrderBy("id DESC")
		}, ofText},
		"join": {func(s *siftTest) *delta.Frame {
			return s.file("in.csv", text).JoinUsing(delta.FromSlice(structs).Select("id"), "inner", "id")
		}, ofText},
		"union": {func(s *siftTest) *delta.Frame {
			return s.file("in.csv", text).Union(s.file("none.csv", siftHeader+"9,a,1\n").Where("id < 0"))
		}, ofText},
		"backslashes": {file("in.csv", siftHeader+`1,"a \"b\", c",1`+"\n2,a,0\n3,a,x\n4,a,1\n"), ofText},
		"margins":     {file("in.csv", siftHeader+"1,a,1\n"+siftHeader+"4,a,1\nTotal,,2\n"), []string{"3|id,name,qty", "5|Total,,2"}},
		"numbers":     {file("in.json", `[{"id":1,"qty":1},-2.5,{"id":4,"qty":1},7]`), []string{"1|-2.5", "1|7"}},
		"array": {file("in.json", "[\n{\"id\":1,\"qty\":1},\n{\"id\":2,\n\"qty\":oops},\nnull,\n{\"id\":4,\"qty\":1}\n]"),
			[]string{"3|{\"id\":2,\n\"qty\":oops}", "5|null"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSiftTest(t)
			rows := c.rows(s)
			s.append(rows, 2)
			s.upsert(rows, delta.UpsertOptions{Partial: true}, 2)
			s.expect(allIDs, "1", "4")
			s.expect(allPlaces, c.want...)
		})
	}
}

func TestBadRowsHaveNoSayInInferredTypes(t *testing.T) {
	s := newSiftTest(t)
	s.target = s.table("new")
	s.append(delta.ReadFiles(delta.FileOptions{Schema: "id int"}, s.path("in.csv", "id,price\n1,2\nx,y\n3,z,z\n4,5\n5,6\n")), 2)
	s.expect("SELECT typeof(price), count(*) FROM new GROUP BY 1", "bigint|3")
	s.expect(allPlaces, "3|x,y", "4|3,z,z")
}

func TestDeleteMissingSparesTheKeysOfBadRows(t *testing.T) {
	for text, want := range map[string][]string{
		"1,a,1\n2,a,x\n3,a,0\n5,a,1\n": {"1", "2", "3", "5"},
		"1,a,1\n2,a\nx,a,1\n5,a,1\n":   {"1", "2", "3", "4", "5"},
		"1,a,1\n2,a,0\nx,a,1\n5,a,1\n": {"1", "2", "3", "4", "5"},
	} {
		for _, filter := range []string{"", "name = 'a'"} {
			s := newSiftTest(t)
			s.rows("INSERT INTO t SELECT id, 'old', 1 FROM range(1, 5)")
			rows := s.file("in.csv", siftHeader+text)
			if filter != "" {
				rows = rows.Where(filter)
			}
			s.upsert(rows, delta.UpsertOptions{DeleteMissing: true}, 2)
			s.expect(allIDs, want...)
		}
	}
}

func TestSparedKeysOutlastInferringAgain(t *testing.T) {
	s := newSiftTest(t)
	s.rows("INSERT INTO t SELECT id, 'old', 1 FROM range(1, 6)")
	rows := s.file("in.csv", "id,name,qty,extra\n1,a,1,5\n2,a,x,y\n3,a,0,z\n4,a,1,7\n")
	s.upsert(rows, delta.UpsertOptions{DeleteMissing: true, MergeSchema: true}, 2)
	s.expect("SELECT id, name, typeof(extra) FROM t ORDER BY id", "1|a|bigint", "2|old|bigint", "3|old|bigint", "4|a|bigint")
}

func TestOneBadRowDoesNotChangeHowQuotesAreEscaped(t *testing.T) {
	// Each of these can be read in only one way.
	const backslashed, doubled, folder = `0,"a\"b, c",1`, `1,"a""b",1`, `1,"\\a\",1`
	for name, c := range map[string]struct {
		first, last []string
		want        string
	}{
		"folders":     {[]string{backslashed}, []string{folder, folder}, `\\a\|2`},
		"a tie":       {[]string{folder}, []string{backslashed}, `\\a\|1`},
		"doubled":     {[]string{backslashed}, []string{doubled, doubled}, `a"b|2`},
		"backslashes": {[]string{backslashed, backslashed}, []string{folder}, `a"b, c|2`},
	} {
		// The larger has its last rows beyond a sample.
		for _, between := range []int{1, 200_000} {
			t.Run(fmt.Sprint(name, " ", between), func(t *testing.T) {
				s := newSiftTest(t)
				lines := slices.Concat(c.first, slices.Repeat([]string{"2,a,1"}, between), c.last)
				s.append(s.file("in.csv", siftHeader+strings.Join(lines, "\n")), 1)
				s.expect("SELECT name, count(*) FROM t WHERE id < 2 GROUP BY name", c.want)
			})
		}
	}
}

func TestBadRowsWithOtherOptionsOfAWrite(t *testing.T) {
	s := newSiftTest(t, delta.WithMemoryLimit(16<<20))
	s.rows("INSERT INTO t VALUES (100, 'old', 1)")
	rows := s.file("in.csv", siftHeader+"1,a,1\n2,a,0\n")
	opts := delta.WriteOptions{Mode: delta.Overwrite, ReplaceWhere: "id < 10", BadRows: s.bad}
	_, err := s.target.PreviewWrite(s.ctx, rows, opts)
	s.must(err)
	s.expectNoBadTable()

	opts.Txn = delta.Txn{App: "a", Version: 1}
	for _, want := range []int64{1, 0} {
		r, err := s.target.Write(s.ctx, rows, opts)
		if err != nil || r.BadRows != want {
			t.Fatalf("%+v, %v", r, err)
		}
	}
	s.expect(allIDs, "1", "100")

	_, err = s.target.Transact(s.ctx, delta.TransactionOptions{}, func(tx *delta.Table) error {
		_, err := tx.Write(s.ctx, rows, delta.WriteOptions{Mode: delta.Overwrite, BadRows: s.bad})
		return err
	})
	s.must(err)
	s.expect(allIDs, "1")
	s.expect(allPlaces, "3|2,a,0")
}

func TestGeneratedColumnsAndDeletionsAmongBadRows(t *testing.T) {
	s := newSiftTest(t)
	s.rows("CREATE TABLE g (id INT, seq INT, a INT NOT NULL, twice INT GENERATED ALWAYS AS (a * 2))")
	s.rows("INSERT INTO g (id, seq, a) VALUES (1, 0, 1)")
	s.target = s.table("g")
	rows := s.file("in.csv", "id,seq,a,twice,op\n1,1,,,d\n2,1,2,4,u\n3,1,2,5,u\n")
	s.upsert(rows, delta.UpsertOptions{LatestBy: "seq", DeleteWhen: "op = 'd'"}, 1)
	s.expect("SELECT id FROM g", "2")
	s.expect(allPlaces, "4|3,1,2,5,u")
}

func TestBadDebeziumEvents(t *testing.T) {
	s := newSiftTest(t)
	event := func(lsn int, op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"lsn":%d}}`, op, before, after, lsn)
	}
	lines := []string{
		event(1, "c", "null", `{"id":1,"name":"a","qty":1}`),
		`{"op":"c","after":{"id":2`,
		event(3, "c", "null", `{"id":3,"name":"a","qty":"x"}`),
		// The old key must stay if the row of the new one is bad.
		event(4, "u", `{"id":1}`, `{"id":9,"name":"a","qty":0}`),
		event(5, "c", "null", `{"id":5,"name":"a","qty":1}`),
		event(6, "c", "null", `{"id":6,"name":"a","qty":1}`),
		event(7, "d", `{"id":6}`, "null"),
		`{"hello":1}`,
	}
	s.upsert(s.file("in.json", strings.Join(lines, "\n")), delta.UpsertOptions{Envelope: "debezium"}, 4)
	s.expect(allIDs, "1", "5")
	s.expect(allPlaces, "2|"+lines[1], "3|"+lines[2], "4|"+lines[3], "8|"+lines[7])
}

func TestBadRecordFailsWithItsPlaceAndAdvice(t *testing.T) {
	s := newSiftTest(t)
	for record, class := range map[string]error{"2,a,0": deltaerr.CheckViolated, ",a,1": deltaerr.NotNullViolated, "2,a,x": deltaerr.InvalidInputValue, "2": deltaerr.MalformedRecord} {
		rows := s.file("in.csv", siftHeader+"1,a,1\n"+record+"\n")
		_, appended := s.target.Append(s.ctx, rows)
		_, upserted := s.target.Upsert(s.ctx, rows, delta.UpsertOptions{On: []string{"id"}})
		for _, err := range []error{appended, upserted} {
			if !errors.Is(err, class) || !strings.Contains(err.Error(), "in.csv, line 3: ") || !strings.Contains(err.Error(), "BadRows to set such rows aside") {
				t.Errorf("%s: %v", record, err)
			}
		}
	}
	s.expect(allIDs)
}

func TestKeysOfBadRowsAloneAreNoColumns(t *testing.T) {
	s := newSiftTest(t)
	const good = `{"id":1,"name":"a","qty":1}` + "\n" + `{"id":2,"name":"a","qty":1}` + "\n"
	const bad = `{"id":"x","extra":1}` + "\n" + `{"id":3,"qty":0,"more":{"a":1}}` + "\n"
	s.append(s.file("a.jsonl", good+bad), 2)
	s.upsert(s.file("b.jsonl", bad+good), delta.UpsertOptions{}, 2)
	for _, text := range []string{good + `{"id":4,"qty":1,"extra":1}`, good + bad + `{"id":4,"qty":1,"extra":1}`} {
		_, err := s.target.Write(s.ctx, s.file("c.jsonl", text), delta.WriteOptions{Mode: delta.Append, BadRows: s.bad})
		if !errors.Is(err, deltaerr.MetadataMismatch) {
			t.Errorf("a good row with a new key: %v", err)
		}
	}
	s.expect("SELECT * FROM t ORDER BY id", "1|a|1", "2|a|1")
	s.expect("SELECT count(*) FROM bad", "4")
}

func TestRepeatedKeyInAFieldOfCSV(t *testing.T) {
	s := newSiftTest(t)
	s.rows("ALTER TABLE t ADD COLUMN s ARRAY<STRUCT<a: INT>>")
	s.append(s.file("a.csv", `id,qty,s
1,1,"[{""a"":1}]"
2,1,"[{""a"":2},{""b"":1,""a"":1,""a"":2}]"
3,1,"[{""a"":3}]"
`), 1)
	s.expect("SELECT id, s[0].a FROM t ORDER BY id", "1|1", "3|3")
	s.expect("SELECT line FROM bad", "3")
}
