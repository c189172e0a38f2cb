//go:build postgres

package docs

import (
	"os"
	"path/filepath"
	"testing"
)

// TestPostgresPage runs the page's commands beside a new server:
//
//	interop/postgres/server.sh go test -tags postgres -run TestPostgresPage ./docs
func TestPostgresPage(t *testing.T) {
	if os.Getenv("PGHOST") != "127.0.0.1" {
		t.Fatal("PGHOST names no server on loopback; run the test through server.sh")
	}
	home := t.TempDir()
	superuser := os.ExpandEnv("*:*:*:$PGUSER:$PGPASSWORD\n")
	if err := os.WriteFile(filepath.Join(home, ".pgpass"), []byte(superuser), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{pathWithDeltactl(t), "HOME=" + home, "PGPASSFILE=" + filepath.Join(home, ".pgpass")}
	for _, name := range []string{"PGHOST", "PGPORT", "PGUSER", "PGDATABASE"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	session := blocks(read(t, "postgres.md"), "shell-session")
	if len(session) == 0 {
		t.Fatal("the page has no commands")
	}
	runSession(t, session, home, env)
}
