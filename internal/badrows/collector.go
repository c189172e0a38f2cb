package badrows

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/schema"
)

// Messages tell of the records of a load that come from a topic or a database.
type Messages struct {
	// Place, if set, returns that of record n, from 0: a line if the rows are read from
	// text, and otherwise a row. Its Text may be empty.
	Place func(n int64) Place
	// Undecoded are those that became no row.
	Undecoded []Undecoded
}

// Undecoded is a message that its source found to be bad.
type Undecoded struct {
	Place
	Cause error
}

// Options configure a [Collector].
type Options struct {
	Messages
	// Balance is set if the load is one batch of a stream.
	Balance *Balance
	// StopsAtFirst makes the first bad record an error that has its place.
	StopsAtFirst bool
}

// A Collector holds the bad records of one load. It is safe for concurrent use, and must
// be closed.
type Collector struct {
	// Env has a budget of its own. The records are stored while the load still runs, and
	// a write that waited for the load's memory would wait for ever.
	Env     *env.Env
	options Options

	// MarksRows asks readers to pass on a row with a bad value, with NULL in its place and
	// a Fault in its record. It is set before any is read.
	MarksRows bool

	mu sync.Mutex
	// files has first what stands for the rows that no file holds.
	files []*File
	byKey map[fileKey]*File
	// pending are the latest records, and spool the others. Both have [gatheredColumns].
	pending      *array.RecordBuilder
	pendingBytes int
	spool        *exec.Spool
	// hasUnread tells that some bad record never reached the sieve.
	hasUnread bool
	// infersAgain tells that the load has returned ErrInferAgain.
	infersAgain bool
	// rowsHash is the sum of the hashes of the rows that no file holds.
	rowsHash uint64
	finished *Finished
}

// ownBudgetBytes is the most that a collector holds before it spills.
const ownBudgetBytes = 64 << 20

// The positions of the columns that follow [Columns] in a collector's spool.
const (
	fileIDColumn = iota + 4
	offsetColumn
)

func gatheredColumns() schema.Schema {
	long := schema.Of(schema.Long)
	return append(Columns(), schema.Column("id", long), schema.Column("offset", long))
}

// NewCollector returns one that holds the undecoded messages.
func NewCollector(e *env.Env, opts Options) (*Collector, error) {
	own := e.WithMemory(memory.NewBudget(min(e.Memory.Limit()/2, ownBudgetBytes)))
	own.Progress = func(env.Progress) {}
	c := &Collector{Env: own, options: opts, byKey: map[fileKey]*File{}, spool: exec.NewSpool(own, gatheredColumns())}
	c.pending = array.NewRecordBuilder(arrowmemory.DefaultAllocator, gatheredColumns().Arrow())
	c.files = []*File{{counts: map[int64]int64{}}}
	for i, m := range opts.Undecoded {
		c.hasUnread = true
		if err := c.add(c.files[0], int64(i-len(opts.Undecoded)), m.Place, m.Cause); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Close frees the records.
func (c *Collector) Close() {
	c.spool.Close()
	if c.finished != nil {
		c.finished.spool.Close()
	}
}

// HasMessages reports whether each line or row is a message with a place of its own.
func (c *Collector) HasMessages() bool { return c.options.Place != nil }

// HasFiles reports whether the load reads any.
func (c *Collector) HasFiles() bool { return len(c.files) > 1 }

// HasGathered reports whether any record has been added.
func (c *Collector) HasGathered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spool.Rows() > 0 || c.pending.Field(0).Len() > 0
}

// StopsAtFirst is that of the options.
func (c *Collector) StopsAtFirst() bool { return c.options.StopsAtFirst }

// A File is one that the load reads.
type File struct {
	// ID is what its records have for their File.
	ID   uint32
	Name string
	// HasLines is false if it has rows instead.
	HasLines bool
	// Fingerprint hashes its content, which tells it from a later file of the same name.
	Fingerprint func(context.Context) (uint64, error)

	// counts has the number of records in each part of the file, by its start.
	counts map[int64]int64
	// surveyed are the offsets of the bad records that had a say in inferring types, and
	// leftOut are those of them that were known when this attempt began.
	surveyed, leftOut roaring64.Bitmap
}

// IsLeftOut reports whether the record at an offset is to be passed over, as an earlier
// attempt has gathered it.
func (f *File) IsLeftOut(offset int64) bool { return f.leftOut.Contains(uint64(offset)) }

// LeavesOut reports whether any is.
func (f *File) LeavesOut() bool { return !f.leftOut.IsEmpty() }

type fileKey struct {
	source   any
	position int
}

// Register returns the collector's own copy of the file at a position in some source. It
// is the same however often the load opens that.
func (c *Collector) Register(source any, position int, f File) *File {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := fileKey{source: source, position: position}
	if known := c.byKey[key]; known != nil && known.Name == f.Name {
		return known
	}
	f.ID = uint32(len(c.files))
	f.counts = map[int64]int64{}
	c.files = append(c.files, &f)
	c.byKey[key] = &f
	return &f
}

// Count notes how many records, good and bad, are in the part of a file that has some
// start. A part that is read twice counts once.
func (c *Collector) Count(file uint32, start, records int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files[file].counts[start] = records
}

// HashRows adds to the hash of the rows that no file holds.
func (c *Collector) HashRows(sum uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rowsHash += sum
}

// A Stage says how far a bad record came.
type Stage int

// The stages.
const (
	// Uncut is that of a record that could not be cut into values.
	Uncut Stage = iota
	// Unparsed is that of one whose values were surveyed, but which became no row.
	Unparsed
	// Refused is that of one which reached the sieve.
	Refused
)

// Add gathers a bad record. One that is added twice counts once.
func (c *Collector) Add(r Record, stage Stage, cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished != nil {
		return deltaerr.MetadataChanged.Errorf("nothing was loaded, because another writer changed the table after its bad rows were set aside; run it again")
	}
	file := c.files[r.File]
	c.hasUnread = c.hasUnread || stage != Refused
	if stage != Uncut && file.HasLines {
		file.surveyed.Add(uint64(r.Offset))
	}
	return c.add(file, r.Offset, c.placeOf(r), cause)
}

// Locate returns an error that a record met with its place, and does not gather that.
func (c *Collector) Locate(r Record, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Reworded(c.describe(c.files[r.File], c.placeOf(r)), err)
}

func (c *Collector) placeOf(r Record) Place {
	place := Place{File: c.files[r.File].Name, Line: r.Line, Text: string(r.Text)}
	switch {
	case c.HasMessages():
		own := place.Text
		place = c.options.Place(r.Line - 1)
		if place.Text == "" {
			place.Text = own
		}
	case r.File == 0:
		place.Line = -1
	}
	return place
}

func (c *Collector) add(file *File, offset int64, place Place, cause error) error {
	if c.options.StopsAtFirst {
		return &Located{Reworded(c.describe(file, place), cause)}
	}
	fields := c.pending.Fields()
	if place.File == "" {
		fields[0].AppendNull()
	} else {
		fields[0].(*array.StringBuilder).Append(validText(place.File))
	}
	if place.Line < 0 {
		fields[1].AppendNull()
	} else {
		fields[1].(*array.Int64Builder).Append(place.Line)
	}
	message := Cause(cause)
	fields[2].(*array.StringBuilder).Append(validText(place.Text))
	fields[3].(*array.StringBuilder).Append(validText(message))
	fields[fileIDColumn].(*array.Int64Builder).Append(int64(file.ID))
	fields[offsetColumn].(*array.Int64Builder).Append(offset)

	const mostPendingBytes = 1 << 20
	c.pendingBytes += len(place.File) + len(place.Text) + len(message)
	if c.pendingBytes < mostPendingBytes {
		return nil
	}
	return c.flush()
}

func (c *Collector) flush() error {
	c.pendingBytes = 0
	if c.pending.Field(0).Len() == 0 {
		return nil
	}
	b, err := batch.ImportRows(c.pending.NewRecordBatch(), c.spool.Schema())
	if err != nil {
		return err
	}
	return c.spool.Add(b)
}

func (c *Collector) describe(file *File, place Place) string {
	switch {
	case c.HasMessages() || file.ID == 0:
		return place.describe("record")
	case file.HasLines:
		return place.describe("line")
	}
	return place.describe("row")
}

// Located is the error with which [Options.StopsAtFirst] ends a load.
type Located struct{ error }

func (l *Located) Unwrap() error { return l.error }

// HasUnread reports whether some bad record was never shown to [Sieve.Rejected].
func (c *Collector) HasUnread() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasUnread
}

// MustInferAgain is called after the last row of a load that infers the types of columns.
// If it reports true, the load returns [ErrInferAgain]. That happens at most once.
func (c *Collector) MustInferAgain() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.infersAgain {
		return false
	}
	for _, f := range c.files {
		f.leftOut = *f.surveyed.Clone()
		c.infersAgain = c.infersAgain || f.LeavesOut()
	}
	return c.infersAgain
}
