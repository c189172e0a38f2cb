package postgres

import (
	"cmp"
	"slices"

	"github.com/jackc/pglogrepl"
)

// A server that is put back from a disk snapshot keeps its identity and its timeline, and
// writes other transactions at the points that the tables have passed. Its slot goes back
// with it, as a slot also does after a mere crash. So the stream starts early enough to
// show that it still has each table's last transaction, and no later one that the table lacks.

// A witness is the last transaction that changed a table. That of a copy has its point and a seal.
type witness struct {
	LSN pglogrepl.LSN `json:"lsn"`
	// Time is when it committed, in microseconds since 1970.
	Time int64 `json:"time,omitempty"`
	Seal seal  `json:"seal,omitzero"`
}

func witnessOf(m *pglogrepl.BeginMessage) witness {
	return witness{LSN: m.FinalLSN, Time: m.CommitTime.UnixMicro()}
}

// A rewind says that the server's log is no longer the one that a table was fed from.
type rewind struct{ table *table }

const rewoundReason = "the server's log no longer has the changes that it was given, as when a server is put back from a disk snapshot"

func (*rewind) Error() string { return rewoundReason }

// witnesses are the tables whose last transaction is yet to be sent again, earliest first.
type witnesses []*table

func newWitnesses(tables []*table, start pglogrepl.LSN) witnesses {
	w := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.last.Time == 0 || t.last.LSN < start })
	slices.SortFunc(w, func(a, b *table) int { return cmp.Compare(a.last.LSN, b.last.LSN) })
	return w
}

// see takes the start of a transaction.
func (w *witnesses) see(m *pglogrepl.BeginMessage) error {
	for len(*w) > 0 && (*w)[0].last == witnessOf(m) {
		*w = (*w)[1:]
	}
	return w.checkSeenBefore(m.FinalLSN + 1)
}

// checkSeenBefore fails if the stream has come to a point without one that it should have had.
func (w *witnesses) checkSeenBefore(lsn pglogrepl.LSN) error {
	if len(*w) > 0 && (*w)[0].last.LSN < lsn {
		return &rewind{(*w)[0]}
	}
	return nil
}
