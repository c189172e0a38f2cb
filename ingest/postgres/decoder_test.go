package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch/batchtest"
	"github.com/deltastore/deltastore/internal/pgvalue"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/merge"
)

// encode returns a message of the given fields. A string is taken as its bytes.
func encode(fields ...any) (message []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		message, _ = binary.Append(message, binary.BigEndian, field)
	}
	return message
}

// logged wraps a message of pgoutput in one of the replication protocol.
func logged(fields ...any) []byte { return encode("w", [3]int64{}, encode(fields...)) }

// tuple takes cells parted by commas, of which - is NULL and = is an unchanged value.
func tuple(cells string) []byte {
	values := strings.Split(cells, ",")
	data := encode(int16(len(values)))
	for _, value := range values {
		if kind, special := map[string]string{"-": "n", "=": "u"}[value]; special {
			data = encode(data, kind)
		} else {
			data = encode(data, "t", int32(len(value)), value)
		}
	}
	return data
}

// describing returns the description of table 1. The name of a key's column starts with a star.
func describing(columns ...string) []byte {
	data := encode("R", int32(1), "public\x00t\x00d", int16(len(columns)))
	for _, c := range columns {
		name, isKey := strings.CutPrefix(c, "*")
		data = encode(data, isKey, name+"\x00", [2]int32{})
	}
	return logged(data)
}

func inserting(row string) []byte { return logged("I", int32(1), "N", tuple(row)) }

// transaction returns the messages of one whose commit is at lsn.
func transaction(lsn int64, messages ...[]byte) [][]byte {
	begin, commit := logged("B", lsn, int64(0), int32(lsn)), logged("C", byte(0), lsn, lsn+1, int64(0))
	return slices.Concat([][]byte{begin}, messages, [][]byte{commit})
}

func keepalive(lsn int64) []byte { return encode("k", lsn, int64(0), false) }

// testDecoder returns that of [testRelation], which has the transactions before 100.
func testDecoder(t testing.TB) *decoder {
	types := func(_ context.Context, sql string) ([][]string, error) {
		if !strings.Contains(sql, "pg_type") {
			return nil, nil
		}
		return [][]string{strings.Fields("23 0 -1 0 0 0 2 int4"), strings.Fields("25 0 -1 0 0 0 2 text")}, nil
	}
	r := testRelation()
	attributes := []pgvalue.Attribute{{Name: "id", Type: 23, Modifier: -1}, {Name: "v", Type: 25, Modifier: -1}}
	values := tt.Must(pgvalue.Describe(t.Context(), types, 1, attributes, pgvalue.Options{}))(t)
	only := &table{listed: listed{OID: 1, SQL: r.SQL}, relation: r, shape: r.shape(true), values: values, from: 100, last: witness{LSN: 100}}
	d := newDecoder([]*table{only}, func(key []string) *merge.Changes { return merge.NewChanges(merge.ChangesOptions{Key: key}) }, 50)
	t.Cleanup(d.close)
	return d
}

func (d *decoder) handleAll(messages [][]byte) error {
	for _, m := range messages {
		if err := d.handle(m); err != nil {
			return err
		}
	}
	return nil
}

func TestMessagesBecomeRows(t *testing.T) {
	d := testDecoder(t)
	tt.Must(0, d.handleAll(slices.Concat(
		// Nothing is wrong with a transaction that the table has.
		transaction(99, describing("*id", "gone"), inserting("9,copied")),
		transaction(100, describing("*id", "v"), inserting("8,truncated"), logged("T", int32(2), byte(0), [2]int32{7, 1})),
		transaction(110, describing("*id"), inserting("1"), logged("I", int32(7), "N", tuple("of,another,table"))),
		transaction(120, describing("*id", "v"), inserting("2,long"), inserting("3,c"), inserting("4,-"), inserting("6,"),
			logged("U", int32(1), "N", tuple("2,=")),
			logged("U", int32(1), "K", tuple("2,-"), "N", tuple("5,=")),
			logged("U", int32(1), "O", tuple("3,c"), "N", tuple("=,d")),
			logged("D", int32(1), "K", tuple("4,-"))),
	)))(t)
	tt.Same(t, "received", d.received, 121)

	changes := tt.Must(d.tables[1].take())(t)
	defer changes.Close()
	table := tt.Must(tt.Must(delta.OpenWarehouse(t.Context(), t.TempDir()))(t).Destination(t.Context(), "t"))(t)
	tt.Must(unwrap.Table(table).Apply(t.Context(), changes, merge.ApplyOptions{Create: true}))(t)
	rows := batchtest.Read(t, table.Read().Batches(t.Context()))
	slices.Sort(rows)
	tt.Same(t, "rows", rows, []string{"1, NULL", `3, "d"`, `5, "long"`, `6, ""`})
}

func TestLogThatWasRewrittenIsNoticed(t *testing.T) {
	change := func(lsn int64) [][]byte { return transaction(lsn, describing("*id", "v"), inserting("1,a")) }
	last := witness{LSN: 70, Time: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()}
	for name, c := range map[string]struct {
		last    witness
		stream  [][]byte
		rewound bool
	}{
		"sent again":           {last, slices.Concat(change(60), [][]byte{keepalive(70)}, change(70), transaction(80), change(100)), false},
		"passed by the slot":   {witness{LSN: 49, Time: 1}, change(100), false},
		"missing":              {last, [][]byte{keepalive(71)}, true},
		"missing before later": {last, transaction(80), true},
		"at another time":      {witness{LSN: 70, Time: 1}, change(70), true},
		"one more":             {last, slices.Concat(change(70), change(99)), true},
		"one after a copy":     {witness{LSN: 70}, transaction(80, logged("T", int32(1), byte(0), int32(1))), true},
	} {
		d := testDecoder(t)
		only := d.tables[1].table
		only.last = c.last
		d.awaited = newWitnesses([]*table{only}, d.received)
		_, rewound := errors.AsType[*rewind](d.handleAll(c.stream))
		tt.Same(t, name, rewound, c.rewound)
	}
}

func TestKeepaliveCountsOnlyBetweenTransactions(t *testing.T) {
	d := testDecoder(t)
	tt.Must(0, d.handleAll([][]byte{keepalive(60), keepalive(10), transaction(200)[0], keepalive(300)}))(t)
	tt.Same(t, "received", d.received, 60)
}

func TestChangesThatDoNotFit(t *testing.T) {
	for want, messages := range map[string][][]byte{
		"without a description":   {inserting("1,a")},
		`column "w"`:              {describing("*id", "w"), inserting("1,a")},
		"another replica identit": {describing("id", "*v"), inserting("1,a")},
		"that were described":     {describing("*id", "v"), inserting("1")},
		`its value for "v"`:       {describing("*id", "v"), inserting("1,=")},
	} {
		m, ok := errors.AsType[*mismatch](testDecoder(t).handleAll(transaction(100, messages...)))
		if !ok || !strings.Contains(m.reason, want) {
			t.Errorf("got %v, want a mismatch with %q", m, want)
		}
	}
}

func TestMessageThatIsCutShortIsRefused(t *testing.T) {
	for _, whole := range [][]byte{describing("*id", "v"), inserting("1,a"), logged("U", int32(1), "K", tuple("2,-"), "N", tuple("5,=")), keepalive(1)} {
		for length := range whole {
			err := testDecoder(t).handleAll(transaction(100, describing("*id", "v"), whole[:length:length]))
			tt.WantError(t, err, deltaerr.InvalidArgument, "malformed")
		}
	}
}

// What we parse, pglogrepl parses alike, and no message makes the decoder panic.
func FuzzMessage(f *testing.F) {
	f.Add(encode("U", int32(1), "K", tuple("2,-"), "N", tuple("5,=")))
	f.Add(encode("T", int32(1), byte(0), int32(1)))
	f.Fuzz(func(t *testing.T, message []byte) {
		_ = testDecoder(t).handleAll(transaction(100, describing("*id", "v"), logged(message)))
		var c rowChange
		if c.parse(message) != nil || message[0] != 'U' {
			return
		}
		theirs := tt.Must(pglogrepl.Parse(message))(t).(*pglogrepl.UpdateMessage).NewTuple.Columns
		same := func(a cell, b *pglogrepl.TupleDataColumn) bool {
			return a.kind == b.DataType && slices.Equal(a.text, b.Data)
		}
		tt.Same(t, "cells are equal", slices.EqualFunc(c.after, theirs, same), true)
	})
}

func BenchmarkParseRow(b *testing.B) {
	message := encode("U", int32(1), "N", tuple("1234567,81234,sent,123.45,2024-01-01 00:00:01.5+00,Deliver to door 1234 before noon,-,0"))
	b.Run("ours", func(b *testing.B) {
		var c rowChange
		for b.Loop() {
			if err := c.parse(message); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("pglogrepl", func(b *testing.B) {
		for b.Loop() {
			if _, err := pglogrepl.Parse(message); err != nil {
				b.Fatal(err)
			}
		}
	})
}
