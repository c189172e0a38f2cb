package fileformat

import (
	"bytes"
	"cmp"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
)

// A fault is what shows that a file has another escaping, and a bad record is none. So the
// records that another escaping would read are counted. The next is tried for their sake,
// and kept only if it makes fewer bad than it mends.

// misfits are the bad records that another escaping can read.
type misfits struct {
	// ofNext and ofLast count them for the next to try, and for the one that was given up.
	ofNext, ofLast int
	// first is the fault of the first that ofNext counts.
	first *raw.Fault
}

func (m *misfits) merge(later misfits) {
	m.ofNext += later.ofNext
	m.ofLast += later.ofLast
	m.first = cmp.Or(m.first, later.first)
}

// A lastEscaping is the one that a file's survey has given up.
type lastEscaping struct {
	escaping raw.Escaping
	// misfits counts the records that spoke against it.
	misfits int
}

// noteMisfit counts a bad record if another escaping can read it.
func (t *csvCutter) noteMisfit(start, end int, fault error) {
	f, m, record := t.file, &t.sifting.misfits, t.Data[start:end]
	fits := func(escaping raw.Escaping) bool {
		d := f.layout.Dialect
		d.Escaping = escaping
		row, err := d.Scan(raw.NewChunk(bytes.Clone(record), 0), 0).Record(nil)
		return err == nil && len(row) == len(t.root.fields)
	}
	if bytes.IndexByte(record, '"') < 0 || fits(f.escapings[0]) {
		return
	}
	if f.lastEscaping != nil && fits(f.lastEscaping.escaping) {
		m.ofLast++
	}
	if len(f.escapings) < 2 || !fits(f.escapings[1]) {
		return
	}
	m.ofNext++
	if m.first == nil {
		m.first = t.Faultf(deltaerr.MalformedRecord, start, "%v", fault)
	}
}

// favoursNext reports whether some misfits are a reason to try the next escaping. One row
// with a backslash says nothing against rows that have doubled quotes.
func (f *textFile) favoursNext(m misfits) bool { return m.ofNext > 0 && !f.layout.Quotes.Escaped }

// judgeEscaping is called once all of a file is surveyed. It returns a fault if the next
// escaping is to be tried, which may be the last one again.
func (f *textFile) judgeEscaping() error {
	if m := f.misfits; m.ofLast > 0 && m.ofLast >= f.lastEscaping.misfits {
		f.escapings = []raw.Escaping{f.escapings[0], f.lastEscaping.escaping}
		f.returnsToLast = true
		return f.furthestFault
	}
	if f.favoursNext(f.misfits) {
		return f.misfits.first
	}
	return nil
}

// giveUpEscaping moves on to the next.
func (f *textFile) giveUpEscaping() {
	f.lastEscaping = &lastEscaping{escaping: f.escapings[0], misfits: f.misfits.ofNext}
	if f.returnsToLast {
		f.lastEscaping = nil
	}
	f.escapings = f.escapings[1:]
}
