package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/pgvalue"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 5 * time.Second
)

// parseURL returns the settings of a connection. Its error repeats nothing of the URL,
// since in a malformed one there is no telling where the password is.
func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || hasStrayAt(url) {
		return nil, deltaerr.InvalidArgument.Advise(deltaerr.Advice{
			deltaerr.Do("write it as postgres://USER@HOST:PORT/DATABASE, with any @, /, ?, # or % in a value as %40, %2F, %3F, %23 or %25"),
			deltaerr.Do("check its parameters, the files that they name, and the PG variables"),
		}, "PostgreSQL's URL cannot be used, and is not shown since it may hold a password")
	}
	if config.Database == "" {
		config.Database = config.User
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	settings := config.RuntimeParams
	delete(settings, "replication")
	if settings["application_name"] == "" {
		settings["application_name"] = "deltastore"
	}
	pgvalue.Pin(settings)
	// A policy must fail the copy, and not hide rows from it.
	settings["row_security"] = "off"
	// A copy is one long statement, in a transaction that waits for each table's commit.
	settings["statement_timeout"] = "0"
	settings["idle_in_transaction_session_timeout"] = "0"
	settings["idle_session_timeout"] = "0"
	// Compiling the catalog's queries would take far longer than running them.
	settings["jit"] = "off"
	return config, nil
}

// hasStrayAt reports whether a URL has an @ that does not end its user and password. A
// password with a bare @, /, ? or # makes one, and its rest would pass for the host or the
// database, which messages do show.
func hasStrayAt(url string) bool {
	_, rest, isURL := strings.Cut(url, "://")
	if !isURL {
		return false
	}
	first := strings.IndexAny(rest, "@/?#")
	return strings.Contains(rest[first+1:], "@")
}

func (s *Source) connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, s.config)
}

// connectForReplication returns a connection that takes the commands of replication.
func (s *Source) connectForReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if hasCode(err, tooManyConnections) {
		return nil, fmt.Errorf("%w; a run takes one of max_wal_senders, and briefly a second to add a table", err)
	}
	return conn, err
}

// hangUp closes a connection. Nothing depends on the server's answer.
func hangUp(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx)
}

// PostgreSQL's codes for the errors that we tell apart.
const (
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	undefinedFile         = "58P01"
	readOnlyTransaction   = "25006"
	tooManyConnections    = "53300"
	configurationLimit    = "53400"
	objectInUse           = "55006"
	deadlockDetected      = "40P01"
	// These two are the classes of lost connections, and of shutdowns and start-ups.
	connectionException  = "08"
	operatorIntervention = "57P"
)

// hasCode reports whether err is the server's, with a code that starts with one of codes.
func hasCode(err error, codes ...string) bool {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, code := range codes {
			if strings.HasPrefix(serverErr.Code, code) {
				return true
			}
		}
	}
	return false
}

// classify marks the errors that a new connection may not meet again.
func classify(err error) error {
	if _, fromServer := errors.AsType[*pgconn.PgError](err); fromServer {
		if hasCode(err, connectionException, operatorIntervention, tooManyConnections, objectInUse, deadlockDetected) {
			return ingest.Passing(err)
		}
		return err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) {
		// The cause is not wrapped, lest it pass for the end of the source.
		return ingest.Passing(errors.New("the connection to PostgreSQL was lost: " + err.Error()))
	}
	_, network := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if network || lookup || connecting && errors.Is(err, context.DeadlineExceeded) {
		return ingest.Passing(err)
	}
	return err
}

// quote returns a name, or the parts of one, as SQL takes it.
func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// literal returns a string as a replication command takes it, or SQL if it has no backslash.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// notReady is the error for what must be mended on the server first.
func notReady(remedy, format string, args ...any) error {
	return deltaerr.SourceNotReady.Advise(deltaerr.Advice{deltaerr.Do(remedy)}, format, args...)
}
