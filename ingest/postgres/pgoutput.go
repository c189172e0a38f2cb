package postgres

import (
	"encoding/binary"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/panics"
)

// The messages are those of https://www.postgresql.org/docs/current/protocol-logicalrep-message-formats.html.
// pglogrepl parses all but those of rows, for which it would allocate twice for each value.

// A cell is a value in a message, and points into it.
type cell struct {
	// kind is one of pglogrepl's TupleDataType constants.
	kind byte
	text []byte
}

// A rowChange is the message of an insert, an update or a delete. Either tuple may be empty.
type rowChange struct {
	relation      uint32
	before, after []cell
}

// parse reads a message into c, whose slices it reuses.
func (c *rowChange) parse(message []byte) error {
	const header = 5 // The kind and the relation.
	if len(message) < header {
		return malformed(message)
	}
	c.relation = binary.BigEndian.Uint32(message[1:])
	c.before, c.after = c.before[:0], c.after[:0]
	rest, ok := message[header:], true
	kind := pglogrepl.MessageType(message[0])
	hasBefore := len(rest) > 0 && (rest[0] == pglogrepl.UpdateMessageTupleTypeKey || rest[0] == pglogrepl.UpdateMessageTupleTypeOld)
	if hasBefore && kind != pglogrepl.MessageTypeInsert {
		c.before, rest, ok = parseTuple(c.before, rest[1:])
	}
	if ok && len(rest) > 0 && rest[0] == pglogrepl.UpdateMessageTupleTypeNew {
		c.after, rest, ok = parseTuple(c.after, rest[1:])
	}
	if kind == pglogrepl.MessageTypeDelete {
		ok = ok && len(c.before) > 0 && len(c.after) == 0
	} else {
		ok = ok && len(c.after) > 0
	}
	if !ok || len(rest) > 0 {
		return malformed(message)
	}
	return nil
}

// fillUnchanged gives the new tuple those of its missing values that the old one has.
func (c *rowChange) fillUnchanged() {
	for i, old := range c.before {
		if c.after[i].kind == pglogrepl.TupleDataTypeToast && old.kind == pglogrepl.TupleDataTypeText {
			c.after[i] = old
		}
	}
}

// parseTuple appends the cells at the start of data, and returns what follows them.
func parseTuple(cells []cell, data []byte) (_ []cell, rest []byte, ok bool) {
	if len(data) < 2 {
		return cells, nil, false
	}
	count := binary.BigEndian.Uint16(data)
	data = data[2:]
	for range count {
		if len(data) == 0 {
			return cells, nil, false
		}
		c := cell{kind: data[0]}
		data = data[1:]
		switch c.kind {
		case pglogrepl.TupleDataTypeNull, pglogrepl.TupleDataTypeToast:
		case pglogrepl.TupleDataTypeText:
			if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
				return cells, nil, false
			}
			end := 4 + int(binary.BigEndian.Uint32(data))
			c.text, data = data[4:end], data[end:]
		default:
			return cells, nil, false
		}
		cells = append(cells, c)
	}
	return cells, data, true
}

// parseOther reads any other message. pglogrepl reads past the end of one that is cut short.
func parseOther(message []byte) (parsed pglogrepl.Message, err error) {
	// It also allocates for as many tables as a TRUNCATE claims to have.
	if len(message) > 5 && message[0] == byte(pglogrepl.MessageTypeTruncate) && int64(binary.BigEndian.Uint32(message[1:])) > int64(len(message)) {
		return nil, malformed(message)
	}
	if panics.Catch(func() { parsed, err = pglogrepl.Parse(message) }) != nil || err != nil {
		return nil, malformed(message)
	}
	return parsed, nil
}

func malformed(message []byte) error {
	return deltaerr.InvalidArgument.Errorf("PostgreSQL sent a malformed message of the kind %q and %d bytes", message[:min(len(message), 1)], len(message))
}
