package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
)

// maxMessageBytes bounds a message of several lines, as the readers of files do one line.
const maxMessageBytes = 64 << 20

// Lines are strings that are whole messages, or lines of text. A NULL is an empty line.
type Lines struct {
	Text arrow.Array
	// Files names the file of each, and may be nil.
	Files arrow.Array
	// HasPlaces says that Files is a [PlaceColumn].
	HasPlaces bool
}

// PlaceColumn may come with whole messages in place of their files. It says where each is from.
const PlaceColumn = "__deltastore_place"

// A splitter finds the messages in lines of text. Mostly each is one line, but those that a
// tool has indented, or put in an array, come out the same. It only counts brackets.
type splitter struct {
	file string
	// isPlace says that file tells all of where the message is.
	isPlace bool
	// line counts the file's lines, and first is that on which the latest message starts.
	line, first int
	// pending is the start of a message that has not ended, in which depth brackets are open.
	pending []byte
	depth   int
}

// each calls do with the messages that end in some lines.
func (s *splitter) each(lines Lines, do func(message []byte) error) error {
	offsets, data := batch.Bytes(lines.Text)
	for i := range lines.Text.Len() {
		if err := s.followFile(lines, i); err != nil {
			return err
		}
		s.line++
		if lines.Text.IsNull(i) {
			continue
		}
		if err := s.add(data[offsets[i]:offsets[i+1]], do); err != nil {
			return s.locate(err)
		}
	}
	return nil
}

// followFile starts anew if a line is in another file than the one before.
func (s *splitter) followFile(lines Lines, line int) error {
	if lines.Files == nil {
		return nil
	}
	offsets, data := batch.Bytes(lines.Files)
	file := data[offsets[line]:offsets[line+1]]
	if string(file) == s.file {
		return nil
	}
	err := s.end()
	*s = splitter{file: string(file), isPlace: lines.HasPlaces}
	return err
}

func (s *splitter) locate(err error) error {
	place := fmt.Sprint("the message on line ", s.first)
	if s.isPlace {
		place = s.file
	} else if s.file != "" {
		place = strings.TrimPrefix(s.file, "file:") + ", " + place
	}
	if _, hasClass := errors.AsType[*deltaerr.Error](err); hasClass {
		return fmt.Errorf("%s: %w", place, err)
	}
	return deltaerr.MalformedRecord.Errorf("%s: %w", place, err)
}

func (s *splitter) add(line []byte, do func([]byte) error) error {
	for {
		if s.depth == 0 {
			s.first = s.line
			line = bytes.TrimLeft(line, " \t\r\n[],")
			if rest, isTombstone := bytes.CutPrefix(line, []byte("null")); isTombstone {
				line = rest
				continue
			}
			if len(line) == 0 {
				return nil
			}
			if line[0] != '{' {
				return fmt.Errorf("%.40q is not a JSON object", line)
			}
		}
		n, err := s.scan(line)
		if err != nil {
			return err
		}
		message := line[:n]
		if s.depth > 0 || len(s.pending) > 0 {
			s.pending = append(append(s.pending, message...), '\n')
			message = s.pending
		}
		if len(s.pending) > maxMessageBytes {
			return deltaerr.LimitExceeded.Errorf("it has not ended after %d MiB", maxMessageBytes>>20)
		}
		if s.depth > 0 {
			return nil
		}
		s.pending = nil
		if err := do(message); err != nil {
			return err
		}
		line = line[n:]
	}
}

// scan returns how much of a line belongs to the current message.
func (s *splitter) scan(line []byte) (int, error) {
	inString := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{':
			s.depth++
		case c == '}':
			s.depth--
			if s.depth == 0 {
				return i + 1, nil
			}
		}
	}
	if inString {
		return 0, errors.New("it is cut off within a string")
	}
	return len(line), nil
}

var errCutOff = errors.New("it is cut off before its closing brace")

// end is called after a file's last line.
func (s *splitter) end() error {
	if s.depth > 0 {
		return s.locate(errCutOff)
	}
	return nil
}
