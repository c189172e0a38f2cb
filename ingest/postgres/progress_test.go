package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/deltastore/deltastore/ingest"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/storage"
)

// A fakeServer is the other end of a wire whose slot starts at 100.
type fakeServer struct {
	wire *wire
	conn net.Conn
	// acknowledged has the flushed point of each status that the wire sends.
	acknowledged chan pglogrepl.LSN
}

func newFakeServer(t *testing.T) *fakeServer {
	client, server := net.Pipe()
	s := &fakeServer{conn: server, acknowledged: make(chan pglogrepl.LSN, 1000)}
	go func() {
		backend := pgproto3.NewBackend(server, server)
		for {
			switch m, _ := backend.Receive(); m := m.(type) {
			case *pgproto3.Query:
				backend.Send(&pgproto3.CopyBothResponse{})
				_ = backend.Flush()
			case *pgproto3.CopyData:
				s.acknowledged <- pglogrepl.LSN(binary.BigEndian.Uint64(m.Data[9:]))
			default:
				return
			}
		}
	}()
	config := tt.Must(pgconn.ParseConfig("postgres://127.0.0.1/db"))(t)
	conn := tt.Must(pgconn.Construct(&pgconn.HijackedConn{Conn: client, Config: config}))(t)
	s.wire = tt.Must(startWire(t.Context(), conn, testOrigin, 100, 100))(t)
	t.Cleanup(func() {
		s.wire.close()
		client.Close()
	})
	return s
}

func TestSlotMovesOnlyAsFarAsEveryTableCanShow(t *testing.T) {
	server := newFakeServer(t)
	busy, idle := &table{store: storage.NewMemory(), from: 100, needsCopy: true}, &table{store: storage.NewMemory(), from: 150, needsCopy: true}
	p := &progress{tables: []*table{busy, idle}, origin: testOrigin, timeline: 1, wire: server.wire, acknowledged: 100}
	// stored is what the tables would show to the next run.
	stored := map[*table]*position{}
	launch := func(t *table, through pglogrepl.LSN) (commit func()) {
		batches := make([]ingest.Batch, 1)
		p.launch(batches, []*table{t}, through)
		next := p.flights[len(p.flights)-1].positions[t]
		return func() {
			stored[t] = next
			batches[0].Committed()
		}
	}
	wantSlot := func(want pglogrepl.LSN) {
		t.Helper()
		tt.Must(0, p.acknowledge(t.Context()))(t)
		tt.Same(t, "acknowledged", p.acknowledged, want)
		f := &feed{origin: testOrigin, end: point{1, 1000}, slot: &slot{Confirmed: want}}
		for table, position := range stored {
			wantReason(t, f.gap(record{position, tt.Must(readNote(t.Context(), table.store))(t)}), "")
		}
	}
	launch(busy, 0)()
	wantSlot(100)
	launch(idle, 0)()

	first, second := launch(busy, 200), launch(busy, 300)
	p.launch(nil, nil, 400)
	wantSlot(100)
	first()
	wantSlot(200)
	second()
	wantSlot(400)
	p.launch(nil, nil, 500)
	wantSlot(500)
	for lsn := range server.acknowledged {
		if lsn == 500 {
			break
		}
	}

	idle.store = unwritable{idle.store}
	p.launch(nil, nil, 600)
	tt.WantError(t, p.acknowledge(t.Context()), io.ErrShortWrite)
	tt.Same(t, "acknowledged without a note", p.acknowledged, 500)
}

type unwritable struct{ storage.Store }

func (unwritable) Create(context.Context, string) (storage.Writer, error) {
	return nil, io.ErrShortWrite
}

func TestWireBeatsWhileNobodyReceives(t *testing.T) {
	server := newFakeServer(t)
	for range 2 {
		tt.Same(t, "acknowledged", <-server.acknowledged, 100)
	}
}

func TestMessageSurvivesADeadlineInItsMiddle(t *testing.T) {
	server := newFakeServer(t)
	data := tt.Must((&pgproto3.CopyData{Data: keepalive(7)}).Encode(nil))(t)
	data = tt.Must((&pgproto3.ErrorResponse{Severity: "ERROR", Code: objectInUse}).Encode(data))(t)
	go func() {
		for i := range data {
			_, _ = server.conn.Write(data[i : i+1])
			time.Sleep(2 * time.Millisecond)
		}
	}()
	var got []string
	var err error
	for err == nil {
		err = server.wire.receiveUntil(time.Now().Add(time.Millisecond), func(message []byte) (bool, error) {
			got = append(got, string(message))
			return false, nil
		})
	}
	tt.Same(t, "messages", got, []string{string(keepalive(7))})
	tt.Same(t, "the error is the server's", hasCode(err, objectInUse), true)
}
