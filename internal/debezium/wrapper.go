package debezium

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/schema"
)

// An Unwrapper makes plain JSON of what Kafka Connect writes as a schema and a payload,
// outside Debezium's envelope. Nearly each record repeats the schema of the one before, so
// it keeps the last. The zero value is ready to use.
type Unwrapper struct {
	schemaText []byte
	root       *Field
	// columns are those of all the schemas so far.
	columns schema.Schema
}

// Columns returns the fields of the schemas that have been met. Where their types differ
// it has the wider, or else the first.
func (u *Unwrapper) Columns() schema.Schema { return u.columns }

// Plain returns a payload with its decimals as numbers, its dates and timestamps in ISO 8601,
// and its maps as objects. Both arguments must be well-formed JSON.
func (u *Unwrapper) Plain(schemaPart, payload []byte) ([]byte, error) {
	if isNull(schemaPart) {
		return payload, nil
	}
	if !bytes.Equal(schemaPart, u.schemaText) {
		if err := u.setSchema(schemaPart); err != nil {
			return nil, fmt.Errorf("its schema part cannot be read: %w", err)
		}
	}
	return u.root.appendPlain(make([]byte, 0, len(payload)), payload)
}

func (u *Unwrapper) setSchema(text []byte) error {
	root := new(Field)
	if err := json.Unmarshal(text, root); err != nil {
		return err
	}
	root.markInstants()
	if t := root.deltaType(); t.Kind == schema.Struct {
		merged, err := schema.Merge(u.columns, t.Fields, schema.MergeOptions{Widen: true, Converts: func(_, _ schema.Type) bool { return true }})
		if err != nil {
			return err
		}
		u.columns = merged.Plain()
	}
	u.schemaText = bytes.Clone(text)
	u.root = root
	return nil
}

// markInstants gives Connect's timestamps their own meaning, which they have in Avro too.
// Only Debezium uses them for times without a zone.
func (f *Field) markInstants() {
	if f == nil {
		return
	}
	if f.Name == connectTimestamp {
		f.Name = instantMillis
	}
	f.Keys.markInstants()
	f.element().markInstants()
	for i := range f.Fields {
		f.Fields[i].markInstants()
	}
}

func (f *Field) appendPlain(dst, value []byte) ([]byte, error) {
	switch {
	case f == nil || isNull(value):
		return append(dst, value...), nil
	case f.Name == fixedDecimal || f.Name == variableDecimal || timeTypes[f.Name].kind != schema.Void:
		return f.appendLogical(dst, value)
	case f.Type == "array" && value[0] == '[':
		return f.appendArray(dst, value)
	case f.Type == "map" && value[0] == '[':
		entries, err := f.entriesOfPairs(value)
		if err != nil {
			return nil, err
		}
		return f.appendObject(dst, entries)
	case (f.Type == "struct" || f.Type == "map") && value[0] == '{':
		members, err := parseObject(value)
		if err != nil {
			return nil, err
		}
		return f.appendObject(dst, members)
	}
	return append(dst, value...), nil
}

func (f *Field) appendLogical(dst, value []byte) ([]byte, error) {
	t := f.deltaType()
	text, err := plainText(t, f, value)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == schema.Decimal:
		return append(dst, text...), nil
	case f.Name == instantMillis && value[0] != '"':
		text += "Z"
	}
	return jsontext.AppendString(dst, text), nil
}

func (f *Field) appendArray(dst, value []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, element := range elementsOf(value) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = f.element().appendPlain(dst, element)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func (f *Field) appendObject(dst []byte, members object) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsontext.AppendString(dst, m.name), ':')
		dst, err = f.member(i, m.name).appendPlain(dst, m.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", schema.Quote(m.name), err)
		}
	}
	return append(dst, '}'), nil
}

// member returns the schema of an object's member, which mostly stands at the same place.
func (f *Field) member(place int, name string) *Field {
	switch {
	case f.Type == "map":
		return f.element()
	case place < len(f.Fields) && f.Fields[place].Field == name:
		return &f.Fields[place]
	}
	return f.child(name)
}

// entriesOfPairs reads a map whose keys are no strings, which Connect writes as an array.
func (f *Field) entriesOfPairs(value []byte) (entries object, _ error) {
	for _, element := range elementsOf(value) {
		var pair [][]byte
		if element[0] == '[' {
			pair = elementsOf(element)
		}
		if len(pair) != 2 || isNull(pair[0]) {
			return nil, fmt.Errorf("%.40q is not a map's key and value", element)
		}
		key, err := f.Keys.appendPlain(nil, pair[0])
		if err != nil {
			return nil, err
		}
		entries = append(entries, member{name: textOf(key), value: pair[1]})
	}
	return entries, nil
}
