// Package docs tests that the manual's examples are true.
package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range append(names, "../README.md") {
		texts[name] = read(t, name)
	}
	return texts
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func blocks(page, language string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

// TestConsoleBlocks runs each page's commands in order, in a folder that holds
// only testdata. A line "..." stands for any output.
func TestConsoleBlocks(t *testing.T) {
	path := pathWithDeltactl(t)
	for name, page := range pages(t) {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS("../testdata")); err != nil {
				t.Fatal(err)
			}
			runSession(t, blocks(page, "console"), dir, []string{path})
		})
	}
}

// pathWithDeltactl builds the command, and returns the variable PATH that finds it.
func pathWithDeltactl(t *testing.T) string {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "../cmd/deltactl").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")
}

func runSession(t *testing.T, blocks []string, dir string, env []string) {
	for _, step := range strings.Split("\n"+strings.Join(blocks, ""), "\n$ ")[1:] {
		command, want := splitCommand(step)
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		// Only an example that shows an error may fail.
		failed := err != nil && !strings.Contains(want, "SQLSTATE")
		if failed || !outputPattern(want).MatchString(trimLines(string(out))) {
			t.Fatalf("$ %s\n%s(%v)\nbut the page shows:\n%s", command, out, err, want)
		}
	}
}

// splitCommand takes lines until the quotes close and no backslash continues.
func splitCommand(step string) (command, output string) {
	var quote byte
	for i := 0; i < len(step); i++ {
		switch c := step[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		case c == '\n' && quote == 0:
			return step[:i], step[i+1:]
		}
	}
	return step, ""
}

func trimLines(text string) string {
	return regexp.MustCompile(`(?m)[ \t\r]+$`).ReplaceAllString(strings.TrimRight(text, "\n"), "") + "\n"
}

func outputPattern(shown string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(trimLines(shown))
	pattern = strings.NewReplacer(`\.\.\.`+"\n", `(?s:.*)`, `\.\.\.`, `.*`).Replace(pattern)
	return regexp.MustCompile("^" + pattern + "$")
}

func TestGoBlocksComeFromExamples(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples strings.Builder
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, "_test.go") {
			if code := read(t, name); strings.Contains(code, "\nfunc Example") {
				examples.WriteString(squeeze(code))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, page := range pages(t) {
		for _, block := range blocks(page, "go") {
			if !strings.Contains(examples.String(), squeeze(block)) {
				t.Errorf("%s shows code that no Example holds:\n%s", name, block)
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]+\.\w+)[#)]`)
	for name, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
