package fileformat

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
)

// Messages are JSON objects in memory, which are read in place of files.
//
// They are some of a stream, and a row must not depend on which others came with it. So a
// column or field of the table or the schema that they all lack is NULL, just as if only
// some lacked it.
type Messages struct {
	// Name says where they are from.
	Name string
	// Text has one on each line.
	Text []byte
	// Place says where the one on a line is from. Lines count from 1.
	Place func(line int64) string
	// Told is shared by all the messages of a stream, so that it gives each note once.
	Told *sync.Map
}

// withMessages returns the options that messages are read with.
func (o Options) withMessages() Options {
	if o.Messages == nil {
		return o
	}
	o.Format = sniff.JSON
	o.JSONMayLack = o.Schema.Names()
	return o
}

func (m *Messages) input() *input {
	open := func(context.Context) (storage.Reader, error) { return &sharedFile{bytes.NewReader(m.Text)}, nil }
	return &input{name: m.Name, size: int64(len(m.Text)), open: open}
}

func (s *settings) columnsOfMessages() schema.Schema {
	if s.Messages == nil {
		return nil
	}
	return withRest(withRest(nil, s.Schema), ColumnsOfMessages(s.Table))
}

// ColumnsOfMessages returns a table's columns that messages have whether they name them
// or not. That leaves out those for which the table has values of its own.
func ColumnsOfMessages(table schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(table), func(f schema.Field) bool {
		_, isIdentity := f.Int(schema.IdentityStepKey)
		return isIdentity || f.Text(schema.DefaultKey) != "" || f.Text(schema.GenerationKey) != ""
	})
}

// untoldOf returns the notes that earlier messages have not given, be it of another value.
func (s *settings) untoldOf(notes []sniff.Note) []sniff.Note {
	if s.Messages == nil {
		return notes
	}
	return slices.DeleteFunc(slices.Clone(notes), func(n sniff.Note) bool {
		subject, _, _ := strings.Cut(n.Message, `"`)
		_, isTold := s.Messages.Told.LoadOrStore(subject, true)
		return isTold
	})
}

// placeOf names a line of the file.
func (f *textFile) placeOf(line int64) string {
	if m := f.settings.Messages; m != nil {
		return m.Place(line)
	}
	return fmt.Sprintf("%s, line %d", f.name, line)
}

// ScanMessage returns a scanner of text that takes all that the reader of [Messages] does.
func ScanMessage(text []byte) jsontext.Scanner { return scanLine(text) }
