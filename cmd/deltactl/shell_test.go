package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/deltastore/deltastore/delta"
)

// Keys as a terminal sends them.
const (
	enter = "\r"
	ctrlC = "\x03"
	ctrlD = "\x04"
	up    = "\x1b[A"
)

// A shellTest runs shells on one warehouse, with one history.
type shellTest struct {
	*testing.T
	dir string
}

func newShellTest(t *testing.T) shellTest {
	dir := t.TempDir()
	t.Setenv("DELTACTL_HISTORY", filepath.Join(dir, "history"))
	return shellTest{T: t, dir: dir}
}

// run types keys into a shell, which must end well. It returns the results as CSV,
// what went to standard error, and what the editor drew.
func (t shellTest) run(keys string) (results, stderr, screen string) {
	t.Helper()
	a := &app{console: newConsole(t.create("out"), t.create("err")), releaseSignals: func() {}, format: "csv", zone: time.UTC}
	var err error
	a.warehouse, err = delta.OpenWarehouse(t.Context(), filepath.Join(t.dir, "warehouse"))
	if err != nil {
		t.Fatal(err)
	}
	var drawn strings.Builder
	isRaw := false
	err = a.shell(t.Context(), sqlSession{Session: a.warehouse.Session()}, tty{
		keys:   strings.NewReader(keys),
		screen: &drawn,
		width:  func() int { return 200 },
		makeRaw: func() (func(), error) {
			isRaw = true
			return func() { isRaw = false }, nil
		},
	})
	if err != nil || isRaw {
		t.Fatalf("the shell ends with %v, leaving the terminal raw: %v", err, isRaw)
	}
	_, results, _ = strings.Cut(t.read("out"), "Type help for more.\n")
	return strings.TrimSpace(results), t.read("err"), drawn.String()
}

func (t shellTest) create(name string) *os.File {
	file, err := os.Create(filepath.Join(t.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func (t shellTest) read(name string) string {
	text, err := os.ReadFile(filepath.Join(t.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func lines(typed ...string) string { return strings.Join(typed, enter) + enter }

func TestShell(t *testing.T) {
	for _, c := range []struct{ name, keys, want, wantError string }{
		{name: "several lines", keys: lines("SELECT 1", "", "  + 2 AS n", ";"), want: "n\n3"},
		{name: "several statements on a line", keys: lines("CREATE TEMP VIEW v AS SELECT 4 AS n; SELECT n FROM v;"), want: "n\n4"},
		{name: "a statement and a half", keys: lines("SELECT 1 AS a; SELECT", "2 AS b;"), want: "b\n2"},
		{name: "semicolon in a string", keys: lines("SELECT 'a;", "b' AS s;"), want: "s\n\"a;\nb\""},
		{name: "semicolon after an escaped quote", keys: lines(`SELECT 'it\';`, "s' AS s;"), want: "s\n\"it';\ns\""},
		{name: "backslash in a raw string", keys: lines(`SELECT r'a\' AS s;`), want: "s\n" + `a\`},
		{name: "semicolon in a name", keys: lines("SELECT 1 AS `a;", "b`;"), want: "\"a;\nb\"\n1"},
		{name: "semicolon in a comment", keys: lines("SELECT 1 -- so far;", "+ 1 AS n;"), want: "n\n2"},
		{name: "semicolon in nested comments", keys: lines("SELECT 1 /* a /* b */ ;", "*/ + 1 AS n;"), want: "n\n2"},
		{name: "quote in a comment", keys: lines("SELECT 1 AS n; -- that's all"), want: "n\n1"},

		{name: "syntax error", keys: lines("SELEC 1;", "SELECT 2 AS n;"), want: "n\n2", wantError: "PARSE_SYNTAX_ERROR"},
		{name: "stray character", keys: lines("SELECT § 1;", "SELECT 2 AS n;"), want: "n\n2", wantError: "PARSE_SYNTAX_ERROR"},
		{name: "missing table", keys: lines("SELECT * FROM gone;", "SELECT 2 AS n;"), want: "n\n2", wantError: "TABLE_OR_VIEW_NOT_FOUND"},
		{
			name: "the session outlives an error",
			keys: lines("CREATE TEMP VIEW v AS SELECT 4 AS n;", "SELECT m FROM v;", "SELECT n FROM v;"),
			want: "n\n4", wantError: "UNRESOLVED_COLUMN",
		},

		{name: "end of input"},
		{name: "end of input in a statement", keys: lines("SELECT 1 AS n;", "SELECT 2 AS n"), want: "n\n1"},
		{name: "Ctrl-D", keys: ctrlD + lines("SELECT 1;")},
		{name: "Ctrl-C drops a statement", keys: lines("SELECT 1 AS n;", "SELECT 'a") + "b';" + ctrlC + lines("SELECT 2 AS n;"), want: "n\n1\nn\n2"},

		{name: "help", keys: lines("help", "HELP;"), want: shellHelp + "\n" + shellHelp},
		{name: "exit", keys: lines("exit", "SELECT 1;")},
		{name: "quit", keys: lines(" Quit ;", "SELECT 1;")},
		{name: `\q`, keys: lines(`\q`, "SELECT 1;")},
		{name: "exit within a statement", keys: lines("SELECT 1 AS", "exit", ";"), want: "exit\n1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, stderr, _ := newShellTest(t).run(c.keys)
			if got != c.want || (stderr == "") != (c.wantError == "") || !strings.Contains(stderr, c.wantError) {
				t.Errorf("got %q and %q\nwant %q and %q", got, stderr, c.want, c.wantError)
			}
		})
	}
}

func TestShellRunsNoUnfinishedChange(t *testing.T) {
	shell := newShellTest(t)
	_, _, screen := shell.run(lines("CREATE TABLE orders AS SELECT 1 AS n;", "DELETE FROM orders -- all?;"))
	if !strings.HasSuffix(screen, "  -> ") {
		t.Errorf("the shell does not ask for more: %q", screen)
	}
	if got, stderr, _ := shell.run(lines("SELECT n FROM Ord\t;")); got != "n\n1" {
		t.Errorf("got %q and %q", got, stderr)
	}
}

func TestShellKeepsATransactionAcrossLines(t *testing.T) {
	shell := newShellTest(t)
	shell.run(lines("CREATE TABLE t AS SELECT 1 AS n;", "BEGIN; DELETE FROM t;", "INSERT INTO t VALUES (2);", "COMMIT;"))
	_, stderr, _ := shell.run(lines("BEGIN; DELETE FROM t;", "INSRT INTO t VALUES (3);", "INSERT INTO t VALUES (4);", "COMMIT;"))
	if !strings.Contains(stderr, "rolled back") {
		t.Errorf("a transaction with a mistake says %q", stderr)
	}
	const query = "SELECT n, (SELECT max(version) FROM (DESCRIBE HISTORY t)) AS version FROM t;"
	if got, stderr, _ := shell.run(lines(query)); got != "n,version\n2,1" {
		t.Errorf("got %q and %q", got, stderr)
	}
}

func TestShellRecallsWholeStatements(t *testing.T) {
	shell := newShellTest(t)
	// On one line, the comment would swallow the rest of its statement.
	shell.run(lines("SELECT 1", "AS n;", "SELECT 2 -- two", "AS n;"))
	if got, _, _ := shell.run(up + enter); got != "n\n1" {
		t.Errorf("the last statement gives %q", got)
	}
	if got := shell.read("history"); got != "SELECT 1 AS n;\n" {
		t.Errorf("the history is %q", got)
	}
}

func TestShellKeepsNoSecretInItsHistoryFile(t *testing.T) {
	shell := newShellTest(t)
	const harmless = "SELECT 'abfss://box@account/a?.csv' AS place;"
	shell.run(lines(
		"COPY INTO t FROM 'in'", "WITH (CREDENTIAL (AWS_KEY = 'hush')) FILEFORMAT = CSV;",
		"COPY INTO t FROM 'in' WITH (encryption (MASTER_KEY = 'hush')) FILEFORMAT = CSV;",
		"SELEC * FROM read_files('in', `fs.azure.sas.box` => 'hush');",
		"CREATE CONNECTION c OPTIONS (password 'hush');",
		"SELECT 's3://key:hu/sh@bucket/in';",
		"SELECT 'az://box/in?sv=1&sig=hush';",
		harmless,
	))
	if got := shell.read("history"); got != harmless+"\n" {
		t.Errorf("the history is %q", got)
	}
	if got, _, _ := shell.run(lines("SELECT 1 AS token;") + up + enter); strings.Count(got, "token") != 2 {
		t.Errorf("a statement that is run and recalled gives %q", got)
	}
}

func TestShellTakesNoTransactionID(t *testing.T) {
	opts := delta.CommitOptions{Txn: delta.Txn{App: "a", Version: 1}}
	if err := new(app).shell(t.Context(), sqlSession{opts: opts}, tty{}); !errors.Is(err, errUsage) {
		t.Errorf("got %v", err)
	}
}

func TestCompleteWord(t *testing.T) {
	for word, want := range map[string]string{"Sil": "silver.or", "g": "gold.x", "FROM": "FROM ", "": " "} {
		if got := completeWord(word, []string{"silver.orders", "gold.x", "silver.origins"}); got != want {
			t.Errorf("%q is completed to %q, not %q", word, got, want)
		}
	}
}
