package debezium

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/jsontext"
)

// A member is one of a JSON object. Its value is JSON, and lies in the message.
type member struct {
	name  string
	value []byte
}

type object []member

// parseObject returns nil for null, and for a value that is absent.
func parseObject(text []byte) (object, error) {
	if isNull(text) {
		return nil, nil
	}
	var s jsontext.Scanner
	s.Reset(text)
	if s.Peek() != jsontext.Object {
		return nil, fmt.Errorf("%.40q is not a JSON object", text)
	}
	o := object{}
	for s.Enter(); s.MoreMembers(); {
		name := string(s.Key())
		o = append(o, member{name: name, value: s.Skip()})
	}
	s.ExpectEnd()
	return o, s.Err()
}

// elementsOf splits an array that is known to be valid.
func elementsOf(text []byte) (elements [][]byte) {
	var s jsontext.Scanner
	s.Reset(text)
	s.Peek()
	for s.Enter(); s.MoreElements(); {
		elements = append(elements, s.Skip())
	}
	return elements
}

func isNull(value []byte) bool { return len(value) == 0 || string(value) == "null" }

// textOf returns the text of a string, "" for null, and the JSON of any other value.
func textOf(value []byte) string {
	if isNull(value) {
		return ""
	}
	if value[0] != '"' {
		return string(value)
	}
	var s jsontext.Scanner
	s.Reset(value)
	s.Peek()
	return string(s.Text())
}

// get returns nil if there is no such member.
func (o object) get(name string) []byte {
	for _, m := range o {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o object) text(name string) string { return textOf(o.get(name)) }

// The operations that change a row.
const (
	opCreate = "c"
	opUpdate = "u"
	opDelete = "d"
	// opRead is a row of a snapshot.
	opRead = "r"
)

// An event is the change of one row.
type event struct {
	op                              string
	envelope, source, before, after object
	// columns is the schema part's description of a row, or nil.
	columns *Field
	// added describes the columns of [AddedMember], or is nil.
	added *Field
}

// field returns the description of a column, or nil.
func (e *event) field(name string) *Field { return cmp.Or(e.added.child(name), e.columns.child(name)) }

// AddedMember is one that a source may put in a message, for more columns of its row. It is a
// wrapper of Kafka Connect's: an object with a schema and a payload.
const AddedMember = "__deltastore_added"

// A parser reads messages. Nearly each repeats the schema part of the one before, so it
// keeps the last.
type parser struct {
	schemaText []byte
	columns    *Field
	addedText  []byte
	added      *Field
}

// parse returns nil for a message that changes no row, such as a tombstone.
func (p *parser) parse(message []byte) (*event, error) {
	if !utf8.Valid(message) {
		return nil, errors.New("it is not UTF-8")
	}
	envelope, err := parseObject(message)
	if err != nil {
		return nil, err
	}
	e := new(event)
	added := envelope.get(AddedMember)
	if payload := envelope.get("payload"); payload != nil && envelope.get("op") == nil {
		e.columns, err = p.parseSchema(envelope.get("schema"))
		if err != nil {
			return nil, err
		}
		envelope, err = parseObject(payload)
	}
	if envelope == nil || err != nil {
		return nil, err
	}
	e.envelope = envelope
	e.op = envelope.text("op")
	switch e.op {
	case opCreate, opUpdate, opDelete, opRead:
		if err := e.parseRows(); err != nil || added == nil {
			return e, err
		}
		return e, p.addColumns(e, added)
	case "m":
		return nil, nil // PostgreSQL's logical decoding messages belong to no table.
	case "t":
		return nil, deltaerr.UnsupportedFeature.Errorf("a truncate event is not supported; run TRUNCATE TABLE, and merge only the events after it")
	case "":
		return nil, errors.New("it has no op, so it is not a change event in Debezium's envelope")
	}
	return nil, fmt.Errorf("its op is %.20q, and not c, u, d or r", e.op)
}

func (e *event) parseRows() (err error) {
	parts := [...]*object{&e.source, &e.before, &e.after}
	for i, name := range [...]string{"source", "before", "after"} {
		*parts[i], err = parseObject(e.envelope.get(name))
		if e.source.text("connector") == "mongodb" {
			return deltaerr.UnsupportedFeature.Errorf("the events of MongoDB are not supported, as they hold documents and not rows")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if e.op == opDelete && e.before == nil {
		return errors.New("it is a deletion with no before, which would hold the key")
	}
	if e.op != opDelete && e.after == nil {
		return fmt.Errorf("its op is %s, but it has no after", e.op)
	}
	return nil
}

// addColumns puts those of [AddedMember] in an event's rows.
func (p *parser) addColumns(e *event, text []byte) error {
	wrapper, err := parseObject(text)
	if err != nil {
		return err
	}
	if schemaText := wrapper.get("schema"); !bytes.Equal(schemaText, p.addedText) {
		added := new(Field)
		if err := json.Unmarshal(schemaText, added); err != nil {
			return err
		}
		p.addedText = bytes.Clone(schemaText)
		p.added = added
	}
	members, err := parseObject(wrapper.get("payload"))
	if err != nil {
		return err
	}
	for _, m := range members {
		if slices.ContainsFunc(e.row(), func(own member) bool { return strings.EqualFold(own.name, m.name) }) {
			return deltaerr.DuplicateColumns.Errorf("its row has a column %s; give the added column another name", m.name)
		}
	}
	e.added = p.added
	for _, row := range []*object{&e.before, &e.after} {
		if *row != nil {
			*row = append(*row, members...)
		}
	}
	return nil
}

func (p *parser) parseSchema(text []byte) (*Field, error) {
	if isNull(text) {
		return nil, nil
	}
	if bytes.Equal(text, p.schemaText) {
		return p.columns, nil
	}
	var envelope Field
	if err := json.Unmarshal(text, &envelope); err != nil {
		return nil, fmt.Errorf("its schema part cannot be read: %w", err)
	}
	p.schemaText = bytes.Clone(text)
	p.columns = envelope.child("after")
	return p.columns, nil
}

// row returns the state after the event or, for a deletion, before it.
func (e *event) row() object {
	if e.op == opDelete {
		return e.before
	}
	return e.after
}
