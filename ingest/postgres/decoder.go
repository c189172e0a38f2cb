package postgres

import (
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/merge"
)

// A decoder gathers the messages of a stream into changes for each table.
type decoder struct {
	tables map[uint32]*gatherer
	// received is the point before which all transactions have been gathered.
	received pglogrepl.LSN
	// transaction is the one that is being sent, or nil between two.
	transaction *pglogrepl.BeginMessage
	// delay is how long the server took to send the last transaction, by its own clock.
	delay time.Duration
	// bytes counts the messages of the changes that have been gathered.
	bytes int64
	// replyAsked says that the server wants an acknowledgement, as it does before it shuts down.
	replyAsked bool
	awaited    witnesses
	// xids are the transactions whose changes have been gathered.
	xids []uint32

	// described is the table that the last message described, if it was such a message.
	described *gatherer
	change    rowChange
}

func newDecoder(tables []*table, newChanges func(key []string) *merge.Changes, start pglogrepl.LSN) *decoder {
	d := &decoder{tables: map[uint32]*gatherer{}, received: start, awaited: newWitnesses(tables, start)}
	for _, t := range tables {
		d.tables[t.OID] = newGatherer(t, newChanges)
	}
	return d
}

// A mismatch says that changes do not fit a table as the session knows it.
type mismatch struct {
	table  *table
	reason string
}

func (m *mismatch) Error() string { return m.table.SQL + ": " + m.reason }

// handle takes one message of the replication protocol.
func (d *decoder) handle(message []byte) error {
	switch {
	case len(message) > 0 && message[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(message[1:])
		if err != nil {
			return malformed(message)
		}
		d.replyAsked = d.replyAsked || keepalive.ReplyRequested
		if d.transaction == nil {
			d.received = max(d.received, keepalive.ServerWALEnd)
		}
		return d.awaited.checkSeenBefore(d.received)
	case len(message) > 0 && message[0] == pglogrepl.XLogDataByteID:
		data, err := pglogrepl.ParseXLogData(message[1:])
		if err != nil || len(data.WALData) == 0 {
			return malformed(message)
		}
		return d.handleData(data)
	}
	return malformed(message)
}

func (d *decoder) handleData(data pglogrepl.XLogData) error {
	switch pglogrepl.MessageType(data.WALData[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		d.described = nil
		return d.handleRow(data)
	}
	parsed, err := parseOther(data.WALData)
	if err != nil {
		return err
	}
	switch m := parsed.(type) {
	case *pglogrepl.BeginMessage:
		d.transaction = m
		return d.awaited.see(m)
	case *pglogrepl.CommitMessage:
		d.transaction = nil
		d.received = max(d.received, m.TransactionEndLSN)
		d.delay = data.ServerTime.Sub(m.CommitTime)
	case *pglogrepl.RelationMessage:
		d.handleRelation(m)
	case *pglogrepl.TruncateMessage:
		d.described = nil
		for _, oid := range m.RelationIDs {
			g, err := d.gathererFor(oid, data)
			if g != nil {
				err = g.truncate(d.transaction.CommitTime)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// gathererFor counts a change to a table, and returns nil if no table of ours needs it.
func (d *decoder) gathererFor(oid uint32, change pglogrepl.XLogData) (*gatherer, error) {
	if d.transaction == nil {
		return nil, malformed(change.WALData)
	}
	g := d.tables[oid]
	if !d.lacksTransaction(g) {
		if g != nil && d.transaction.FinalLSN > g.table.last.LSN {
			return nil, &rewind{g.table}
		}
		return nil, nil
	}
	d.bytes += int64(len(change.WALData))
	g.table.last = witnessOf(d.transaction)
	g.lastXID = d.transaction.Xid
	if len(d.xids) == 0 || d.xids[len(d.xids)-1] != g.lastXID {
		d.xids = append(d.xids, g.lastXID)
	}
	return g, nil
}

// lacksTransaction reports whether g is one of our tables, and needs the current transaction.
// The rule is that by which the server starts a slot after its snapshot.
func (d *decoder) lacksTransaction(g *gatherer) bool {
	return g != nil && d.transaction != nil && d.transaction.FinalLSN >= g.table.from
}

// handleRelation takes a description. Before the first change in a partition, the server
// describes the partitioned table and then the partition.
func (d *decoder) handleRelation(m *pglogrepl.RelationMessage) {
	g := d.tables[m.RelationID]
	if g != nil {
		g.describe(m)
	} else if d.lacksTransaction(d.described) && d.described.isPartitioned {
		d.described.partitions = append(d.described.partitions, m.RelationID)
	}
	d.described = g
}

func (d *decoder) handleRow(data pglogrepl.XLogData) error {
	if err := d.change.parse(data.WALData); err != nil {
		return err
	}
	g, err := d.gathererFor(d.change.relation, data)
	if g == nil {
		return err
	}
	if err := g.add(pglogrepl.MessageType(data.WALData[0]), &d.change, data.WALStart, d.transaction); err != nil {
		return fmt.Errorf("the change to %s at %s, in transaction %d: %w", g.table.SQL, data.WALStart, d.transaction.Xid, err)
	}
	return nil
}

func (d *decoder) close() {
	for _, g := range d.tables {
		g.close()
	}
}
