package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/deltastore/deltastore/internal/panics"
)

// heartbeat is well within any wal_sender_timeout in use, whose default is a minute.
const heartbeat = 500 * time.Millisecond

// A wire is a connection on which the server streams a slot. One goroutine receives.
// Another tells the server that we are alive, however long a copy or a commit takes.
type wire struct {
	conn  *pgconn.PgConn
	stop  chan struct{}
	beats *panics.Task

	mu           sync.Mutex // Held to send.
	acknowledged pglogrepl.LSN
}

// startWire has the server send the transactions that commit from start on. The slot
// is at confirmed, and stays there until more is acknowledged.
func startWire(ctx context.Context, conn *pgconn.PgConn, o origin, start, confirmed pglogrepl.LSN) (*wire, error) {
	// Version 1 sends only whole, committed transactions: the server spills large ones.
	arguments := []string{"proto_version '1'", "publication_names " + literal(quote(o.Publication))}
	err := pglogrepl.StartReplication(ctx, conn, quote(o.Slot), start, pglogrepl.StartReplicationOptions{PluginArgs: arguments})
	if err != nil {
		return nil, err
	}
	w := &wire{conn: conn, stop: make(chan struct{}), acknowledged: confirmed}
	w.beats = panics.Start(w.beat)
	return w, nil
}

func (w *wire) beat() error {
	for {
		if err := w.acknowledge(0); err != nil {
			return err
		}
		select {
		case <-w.stop:
			return nil
		case <-time.After(heartbeat):
		}
	}
}

// acknowledge lets the slot move up to lsn, and asks how far the server has read its log.
func (w *wire) acknowledge(lsn pglogrepl.LSN) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged = max(w.acknowledged, lsn)
	status := pglogrepl.StandbyStatusUpdate{WALWritePosition: w.acknowledged, ReplyRequested: true}
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), w.conn, status)
}

// receiveUntil passes the server's messages to handle until the deadline, or until that
// returns true. A message is valid only during the call.
func (w *wire) receiveUntil(deadline time.Time, handle func(message []byte) (enough bool, err error)) error {
	// One deadline serves many messages. Watching a context for each would cost more than decoding it.
	if err := w.conn.Conn().SetReadDeadline(deadline); err != nil {
		return err
	}
	for {
		received, err := w.conn.ReceiveMessage(context.Background())
		if err != nil {
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return nil
			}
			return err
		}
		switch received := received.(type) {
		case *pgproto3.CopyData:
			if enough, err := handle(received.Data); enough || err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(received)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fmt.Errorf("the server ended the stream: %w", io.ErrUnexpectedEOF)
		}
	}
}

// close ends the heartbeat, and leaves the connection to its owner.
func (w *wire) close() {
	close(w.stop)
	// A send to a server that has vanished could otherwise wait for minutes.
	_ = w.conn.Conn().SetWriteDeadline(time.Now().Add(closeTimeout))
	// Whoever receives meets the same failure.
	_ = w.beats.Wait()
}
