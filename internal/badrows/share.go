package badrows

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/deltaerr"
)

// Input that is mostly bad is in another format than was thought, or meant for another
// table. Setting it aside would hide that, so it fails the load.
//
// A stream must outlive a bad record that arrives alone, and so is all of its batch or
// file. It is judged by its recent records together.
const (
	// fewInFile bad records never fail a stream's file, however short that is.
	fewInFile = 2
	// mostDebt is by how many a stream's bad records may outnumber the good ones.
	mostDebt = 4
	// mostCredit bounds the good records that are remembered, so that a stream whose
	// format changes after a year still stops soon.
	mostCredit = 100
)

// A Balance is a stream's recent good records less its bad ones.
type Balance struct {
	credit int64
	// next is the credit after the batch in hand.
	next int64
}

// Settle is called once a batch has committed. A batch that is tried again counts once.
func (b *Balance) Settle() { b.credit = b.next }

// Credit counts the records of a batch that no collector has seen.
func (b *Balance) Credit(records int64) { b.next = min(b.credit+records, mostCredit) }

// A tally counts the bad records of a file, and keeps the first.
type tally struct {
	bad    int64
	offset int64
	place  Place
	cause  string
}

// add counts a row of gathered records.
func (t *tally) add(b arrow.RecordBatch, row int, offset int64) {
	t.bad++
	if t.bad > 1 && offset > t.offset {
		return
	}
	t.offset = offset
	t.place = Place{File: strings.Clone(b.Column(0).(*array.String).Value(row)), Line: -1}
	if lines := b.Column(1).(*array.Int64); lines.IsValid(row) {
		t.place.Line = lines.Value(row)
	}
	t.cause = strings.Clone(b.Column(3).(*array.String).Value(row))
}

// checkShare takes a tally for each file.
func (c *Collector) checkShare(tallies []tally) error {
	balance := c.options.Balance
	var allBad, all int64
	first := -1
	for i, t := range tallies {
		var records int64
		if i == 0 {
			records = int64(len(c.options.Undecoded))
		}
		for _, n := range c.files[i].counts {
			records += n
		}
		isJudgedAlone := balance == nil || i > 0 && !c.HasMessages() && t.bad > fewInFile
		if isJudgedAlone && 2*t.bad > records {
			return deltaerr.TooManyBadRows.Advise(tooManyAdvice(), "nothing was loaded, as %d of %d records are bad; the first is %s", t.bad, records, c.describeFirst(i, t))
		}
		if first < 0 && t.bad > 0 {
			first = i
		}
		allBad += t.bad
		all += records
	}
	if balance == nil {
		return nil
	}
	balance.Credit(all - 2*allBad)
	if balance.next < -mostDebt && first >= 0 {
		return deltaerr.TooManyBadRows.Advise(tooManyAdvice(), "most of the latest records are bad, as are %d of the %d that were not loaded; the first of those is %s",
			allBad, all, c.describeFirst(first, tallies[first]))
	}
	return nil
}

func (c *Collector) describeFirst(file int, t tally) string {
	if place := c.describe(c.files[file], t.place); place != "" {
		return "at " + place + t.cause
	}
	return "bad because " + t.cause
}

func tooManyAdvice() deltaerr.Advice {
	return deltaerr.Advice{deltaerr.Do("check the format and encoding of the input, and that it is meant for this table")}
}
