package main

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// startRefusingPostgres returns the address of a server that takes a password, and refuses it.
func startRefusingPostgres(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			backend := pgproto3.NewBackend(conn, conn)
			_, _ = backend.ReceiveStartupMessage()
			backend.Send(&pgproto3.AuthenticationCleartextPassword{})
			_ = backend.Flush()
			_, _ = backend.Receive()
			backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "password authentication failed"})
			_ = backend.Flush()
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestPostgresErrorsShowNoPassword(t *testing.T) {
	server := startRefusingPostgres(t)
	for _, step := range []struct{ args, want string }{
		{"ingest t postgres://u:dummy@SERVER/db", "needs --from"},
		{"ingest t postgres://u:dummy@SERVER/db --from t --on id", "does not apply"},
		{"ingest t postgres://u:dummy@SERVER/db --from t --slot A", "cannot name a replication slot"},
		{"ingest t postgres://u:a@dummy@SERVER/db --from t", "%40"},
		{"ingest postgres://u:dummy@SERVER/db t --from t", "TABLE first"},
		{"ingest t postgresql://u:dummy@SERVER/db --from t --follow --verbose", "authentication failed"},
		{"ingest db.* postgres://u@SERVER/db --remove-slot", "authentication failed"},
	} {
		cmd := exec.CommandContext(t.Context(), "deltactl", strings.Fields(strings.ReplaceAll(step.args, "SERVER", server))...)
		cmd.Env = []string{"PGPASSWORD=dummy", "PGSSLMODE=disable"}
		cmd.Dir = t.TempDir()
		output, err := cmd.CombinedOutput()
		if got := string(output); err == nil || !strings.Contains(got, step.want) || strings.Contains(got, "dummy") {
			t.Errorf("%s: got %q, want %q", step.args, got, step.want)
		}
	}
}
