package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// ingestIn returns the command that ingests a new folder of some files, one to a commit.
func ingestIn(t *testing.T, files []string, args ...string) *exec.Cmd {
	inbox := t.TempDir()
	for _, name := range files {
		if err := os.WriteFile(filepath.Join(inbox, name), []byte("name\n"+name+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "deltactl", append([]string{"ingest", "t", inbox, "--batch-files", "1", "--settle", "0"}, args...)...)
	cmd.Dir = t.TempDir()
	return cmd
}

func TestAFollowerPrintsAtOnceAndEndsWellOnASignal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt to one process")
	}
	for format, signal := range map[string]os.Signal{"table": os.Interrupt, "csv": syscall.SIGTERM, "jsonl": syscall.SIGTERM, "json": syscall.SIGTERM, "arrow-stream": syscall.SIGTERM} {
		cmd := ingestIn(t, []string{"a.csv"}, "--follow", "--format", format)
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		printed := bufio.NewReader(stdout)
		for text := ""; err == nil && !strings.HasSuffix(text, "default.t"); {
			var more string
			more, err = printed.ReadString('t')
			text += more
		}
		if err == nil {
			err = cmd.Process.Signal(signal)
		}
		if err == nil {
			err = cmd.Wait()
		}
		if err != nil {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestIngestFinishesThoughNobodyReadsItsRows(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	cmd := ingestIn(t, []string{"a.csv", "b.csv", "c.csv", "d.csv"}, "--format", "csv")
	cmd.Stdout = w
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	count := exec.Command("deltactl", "sql", "--format", "csv", "SELECT count(*) AS n FROM t")
	count.Dir = cmd.Dir
	if out, err := count.CombinedOutput(); err != nil || string(out) != "n\n4\n" {
		t.Errorf("got %q, %v", out, err)
	}
	// One that follows has no other end.
	cmd = ingestIn(t, []string{"a.csv"}, "--follow", "--format", "csv")
	cmd.Stdout = w
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}
