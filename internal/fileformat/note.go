package fileformat

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/export"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
)

// maxNotes is how many notes one input may give of its layout and types, and
// again of how its values are read.
const maxNotes = 10

// A readingKey is a column and the way it is written. Files that share one
// share a note.
type readingKey struct {
	path  string
	mark  byte
	order notation.DateOrder
}

// readings hold, for each column of a file, a note of the first value that the
// load met in any but its plain form.
type readings struct {
	mu    sync.Mutex
	first map[readingKey]sniff.Note
}

// noteReading records that a cell was read as the one element of value.
func (c *column) noteReading(in *chunk, x raw.Cell, value arrow.Array) {
	f := in.file
	reading := (&export.Encoder{Zone: f.settings.zone}).Text(value, c.Type)(nil, 0)
	n := sniff.Notef(in.Position(x.Start), "column %s: %q is read as %s", c.path(), raw.Excerpt(string(in.Bytes(x))), reading)
	if f.open == nil {
		n.Offset = sniff.NoOffset // Names of folders have no lines.
	}
	f.recordReading(readingKey{path: c.path().String(), mark: c.Style.Mark, order: c.Style.Dates.Order}, n)
}

// recordReading keeps the note that comes first in the file.
func (f *textFile) recordReading(key readingKey, n sniff.Note) {
	r := &f.readings
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first == nil {
		r.first = map[readingKey]sniff.Note{}
	}
	if old, ok := r.first[key]; !ok || n.Offset < old.Offset {
		r.first[key] = n
	}
}

// untold returns the notes that are not in told, and adds them to it.
func (r *readings) untold(told map[readingKey]bool) (notes []sniff.Note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(r.first), func(a, b readingKey) int { return strings.Compare(a.path, b.path) }) {
		if !told[key] {
			told[key] = true
			notes = append(notes, r.first[key])
		}
	}
	return notes
}

// tellReadings logs the readings that no earlier read of the source has.
func (src *Source) tellReadings(ctx context.Context) {
	src.telling.Lock()
	defer src.telling.Unlock()
	src.tell(ctx, placeNotes(ctx, src.texts, func(f *textFile) []sniff.Note { return f.readings.untold(src.told) }))
}

// tell logs notes. Their advice is an attribute, which each door words for itself.
// reword gives the advice of an error, which may be nil, in the caller's words.
func (o Options) reword(err error) error {
	if o.Wording == nil {
		return err
	}
	return deltaerr.Reword(err, o.Wording)
}

func (src *Source) tell(ctx context.Context, notes []sniff.Note) {
	e := src.env
	for _, n := range notes {
		if wording := src.settings.Wording; wording != nil && len(n.Advice) > 0 {
			n.Advice = deltaerr.Advice{deltaerr.Do(n.Advice.Words(wording))}
		}
		if len(n.Advice) == 0 {
			e.Logger.InfoContext(ctx, n.Message)
		} else {
			e.Logger.InfoContext(ctx, n.Message, "advice", n.Advice)
		}
	}
}

// placeNotes returns the first notes of the files, each with its file and line.
func placeNotes(ctx context.Context, files []*textFile, notesOf func(*textFile) []sniff.Note) (placed []sniff.Note) {
	left := maxNotes
	for _, f := range files {
		notes := f.settings.untoldOf(notesOf(f))
		placed = append(placed, f.place(ctx, notes[:min(len(notes), max(left, 0))])...)
		left -= len(notes)
	}
	if left < 0 {
		placed = append(placed, sniff.Notef(sniff.NoOffset, "and %d more like these", -left))
	}
	return placed
}

// place puts the file's name before each note, and the line if it can be found.
func (f *textFile) place(ctx context.Context, notes []sniff.Note) (placed []sniff.Note) {
	slices.SortStableFunc(notes, func(a, b sniff.Note) int { return cmp.Compare(a.Offset, b.Offset) })
	var lines []int64
	if len(notes) > 0 && notes[len(notes)-1].Offset >= 0 {
		offsets := make([]int64, len(notes))
		for i, n := range notes {
			offsets[i] = n.Offset
		}
		lines, _ = f.lines(ctx, offsets...) // A note is worth giving without its line.
	}
	for i, n := range notes {
		where := f.name
		if n.Offset >= 0 && lines != nil {
			where = f.placeOf(lines[i])
		}
		n.Message = where + ": " + n.Message
		placed = append(placed, n)
	}
	return placed
}
