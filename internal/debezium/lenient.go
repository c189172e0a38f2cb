package debezium

import (
	"bytes"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
)

// This file is for a reader that goes on after a bad message.

// A LenientSplitter finds the messages in lines, each of which has a place of type P.
type LenientSplitter[P any] struct {
	// Found is given each message, and each text that is none with its fault. The place is
	// that of its first line, on which so many others start before it.
	Found func(text []byte, place P, earlier int, fault error) error

	splitter splitter
	// These are of the line on which the next text starts.
	place   P
	earlier int
}

// Add takes the next line. One that opens an object in its first column starts a message,
// even if the last has not ended: the lines within an indented one are indented.
func (s *LenientSplitter[P]) Add(line []byte, place P) error {
	if bytes.HasPrefix(line, []byte("{")) {
		if err := s.End(); err != nil {
			return err
		}
	}
	if s.splitter.depth == 0 {
		s.place = place
		s.earlier = 0
	}
	// A line whose end is at fault is bad as a whole, so its messages wait until then.
	before := s.splitter.pending
	var messages [][]byte
	fault := s.splitter.add(line, func(message []byte) error {
		messages = append(messages, message)
		return nil
	})
	if fault != nil {
		s.splitter = splitter{}
		return s.found(append(before, line...), fault)
	}
	for i, message := range messages {
		if err := s.found(message, nil); err != nil {
			return err
		}
		if i == 0 && len(before) > 0 {
			s.place = place
			s.earlier = 0
		}
	}
	return nil
}

func (s *LenientSplitter[P]) found(text []byte, fault error) error {
	s.earlier++
	return s.Found(bytes.TrimSuffix(text, []byte("\n")), s.place, s.earlier-1, fault)
}

// End is called after a file's last line.
func (s *LenientSplitter[P]) End() error {
	pending := s.splitter.pending
	isOpen := s.splitter.depth > 0
	s.splitter = splitter{}
	if !isOpen {
		return nil
	}
	return s.found(pending, errCutOff)
}

// SurveyMessage is like [Decoder.Survey] for one whole message. If that fails, isOwn tells
// that the fault is the message's alone, and not that it disagrees with others.
func (d *Decoder) SurveyMessage(message []byte) (isOwn bool, _ error) {
	e, err := d.parser.parse(message)
	if e != nil && err == nil {
		_, err = e.position(&d.opts)
	}
	if e == nil || err != nil {
		return !errors.Is(err, deltaerr.ErrUnsupported), err
	}
	return false, d.survey(e)
}

// DecodeMessages is like [Decoder.Decode] for whole messages, which it may be given again.
func (d *Decoder) DecodeMessages(messages [][]byte) (arrow.RecordBatch, error) {
	w := d.newRowWriter()
	for _, message := range messages {
		e, err := d.parser.parse(message)
		if e != nil && err == nil {
			err = w.addEvent(e)
		}
		if err != nil {
			return nil, classified(err)
		}
	}
	return w.finish()
}

func classified(err error) error {
	if _, hasClass := errors.AsType[*deltaerr.Error](err); hasClass {
		return err
	}
	return deltaerr.MalformedRecord.Errorf("%w", err)
}
