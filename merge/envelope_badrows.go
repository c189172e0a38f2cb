package merge

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/schema"
)

// An eventSieve reads Debezium's events and sets the bad ones aside. An event can become
// two rows, which stand or fall together. So it is whole messages that are kept and tried.
type eventSieve struct {
	*badrows.Sieve
	decoder *debezium.Decoder
	// messages has the record of each that has passed the survey, whose text is the message.
	messages *exec.Spool
	gathered *array.BinaryBuilder
	splitter debezium.LenientSplitter[badrows.Record]
	file     uint32
}

func recordsSchema() schema.Schema {
	return schema.Schema{schema.Column("record", schema.Of(schema.Binary))}
}

func newEventSieve(sieve *badrows.Sieve, decoder *debezium.Decoder, messages *exec.Spool) *eventSieve {
	s := &eventSieve{Sieve: sieve, decoder: decoder, messages: messages}
	s.gathered = array.NewBinaryBuilder(arrowmemory.DefaultAllocator, arrow.BinaryTypes.Binary)
	s.splitter.Found = s.surveyOne
	return s
}

// survey takes lines of text, and the record of each.
func (s *eventSieve) survey(lines, records arrow.Array) error {
	offsets, data := batch.Bytes(lines)
	for i := range lines.Len() {
		record := badrows.RecordAt(records, i)
		if record.File != s.file || s.HasMessages() {
			if err := s.splitter.End(); err != nil {
				return err
			}
			s.file = record.File
		}
		if lines.IsNull(i) {
			continue
		}
		if err := s.splitter.Add(data[offsets[i]:offsets[i+1]], badrows.Record{File: record.File, Offset: record.Offset, Line: record.Line}); err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *eventSieve) endSurvey() error {
	if err := s.splitter.End(); err != nil {
		return err
	}
	return s.flush()
}

// surveyOne is given a message, or text that is none with its fault. The record is that
// of its first line, on which so many others start before it.
func (s *eventSieve) surveyOne(text []byte, record badrows.Record, earlier int, fault error) error {
	record.Text = text
	record.Offset = record.Offset<<32 | int64(earlier)
	if fault == nil {
		var isOwn bool
		isOwn, fault = s.decoder.SurveyMessage(text)
		if fault != nil && !isOwn {
			return s.Locate(record, fault)
		}
	}
	if fault != nil {
		return s.Add(record, badrows.Uncut, fault)
	}
	s.gathered.Append(record.Append(nil))
	return nil
}

func (s *eventSieve) flush() error {
	n := s.gathered.Len()
	if n == 0 {
		return nil
	}
	return s.messages.Add(batch.New(recordsSchema(), []arrow.Array{s.gathered.NewArray()}, n))
}

// decode returns the rows of the good ones among some of the spool's messages.
func (s *eventSieve) decode(b arrow.RecordBatch) (arrow.RecordBatch, error) {
	records := make([]badrows.Record, b.NumRows())
	texts := make([][]byte, len(records))
	for i := range records {
		records[i] = badrows.RecordAt(b.Column(0), i)
		texts[i] = records[i].Text
	}
	rows, err := badrows.Sift(len(records), func(from, to int) (arrow.RecordBatch, error) {
		rows, err := s.decoder.DecodeMessages(texts[from:to])
		if err == nil && rows.NumRows() > 0 {
			err = s.Try(rows)
		}
		return rows, err
	}, func(i int, cause error) error { return s.Add(records[i], badrows.Uncut, cause) })
	if rows == nil && err == nil {
		return s.decoder.DecodeMessages(nil)
	}
	return rows, err
}
