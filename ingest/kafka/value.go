package kafka

import (
	"bytes"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/avrorows"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/jsontext"
)

const byteOrderMark = "\xef\xbb\xbf"

// trim is bytes.Trim of JSON's spaces, without building a set of them for each record.
func trim(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// membersOf returns what is between the braces of a value, on one line. It sees to it that
// the value is one object, since the reader would run on into the next record's, or take two
// rows from one. All else is left to the reader.
func membersOf(value []byte, wrappers *debezium.Unwrapper) (members []byte, isNull bool, err error) {
	if !isFlat(value) {
		value, err = payloadOf(value, wrappers)
		if err != nil {
			return nil, false, err
		}
	}
	switch {
	case !utf8.Valid(value):
		return nil, false, faultf("the value is not UTF-8")
	case string(value) == "null":
		return nil, true, nil
	case value[0] == '[':
		return nil, false, faultf("the value is a JSON array, but a record must be one object")
	case value[0] != '{':
		return nil, false, faultf("the value is %.40q, but must be a JSON object", value)
	}
	return trim(value[1 : len(value)-1]), false, nil
}

// isFlat spares the commonest values a scan. An object with no other in it either ends at
// its last byte or is malformed before that.
func isFlat(value []byte) bool {
	if len(value) < 2 || value[0] != '{' || bytes.IndexByte(value, '}') != len(value)-1 {
		return false
	}
	return bytes.IndexByte(value[1:], '{') < 0 && !hasLineEnd(value) && !bytes.HasPrefix(value, []byte(`{"schema"`))
}

func hasLineEnd(text []byte) bool {
	return bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
}

// payloadOf checks that text is one JSON value, and returns that on one line. Of Kafka
// Connect's wrapper, which has just a schema and a payload, it returns the payload,
// which wrappers makes plain unless it is nil.
func payloadOf(text []byte, wrappers *debezium.Unwrapper) (_ []byte, err error) {
	if avrorows.IsFramed(text) {
		advice := deltaerr.Advice{deltaerr.SchemaRegistry.Use("if it is Avro")}
		return nil, fault{deltaerr.MalformedRecord.Advise(advice, "the value is not JSON: it starts with a zero byte, as those of a schema registry do")}
	}
	text = trim(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	if len(text) == 0 {
		return nil, faultf("the value is empty, which is neither JSON nor a tombstone")
	}
	s := fileformat.ScanMessage(text)
	var schemaPart []byte
	payload := text
	if s.Peek() == jsontext.Object {
		schemaPart, payload = unwrapped(&s, text)
	} else {
		s.Skip()
	}
	s.ExpectEnd()
	switch {
	case s.Failed() && !utf8.Valid(text):
		return nil, faultf("the value is neither JSON nor UTF-8")
	case s.Failed():
		return nil, faultf("the value is not one JSON object: %v", s.Err())
	case hasLineEnd(payload):
		payload, err = onOneLine(payload)
	}
	if err != nil || wrappers == nil {
		return payload, err
	}
	if schemaPart != nil && !utf8.Valid(payload) {
		return nil, faultf("the value is not UTF-8")
	}
	payload, err = wrappers.Plain(schemaPart, payload)
	if err != nil {
		return nil, faultf("%w", err)
	}
	return payload, nil
}

// unwrapped reads an object, and returns its parts if it is a wrapper and else all its text.
func unwrapped(s *jsontext.Scanner, text []byte) (schemaPart, payload []byte) {
	members, hasSchema := 0, false
	for s.Enter(); s.MoreMembers(); members++ {
		switch string(s.Key()) {
		case "schema":
			hasSchema = s.Peek() == jsontext.Null || s.Peek() == jsontext.Object
			schemaPart = s.Skip()
		case "payload":
			payload = s.Skip()
		default:
			s.Skip()
		}
	}
	if members == 2 && hasSchema && len(payload) > 0 {
		return schemaPart, payload
	}
	return nil, text
}

// onOneLine returns a copy of well-formed JSON with spaces for its line ends.
func onOneLine(text []byte) ([]byte, error) {
	text = bytes.Clone(text)
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case c != '\n' && c != '\r':
		case inString:
			return nil, faultf(`a string has a line break; write it as \n`)
		default:
			text[i] = ' '
		}
	}
	return text, nil
}
