package postgres

import (
	"fmt"
	"sort"

	"github.com/jackc/pglogrepl"

	"github.com/deltastore/deltastore/ingest"
)

// A commitMark is the transaction of some rows of changes. It tells a bad row from an equal one
// of another transaction, however the stream is cut into batches.
type commitMark struct {
	firstRow int64
	commit   pglogrepl.LSN
}

// commitMarks are in the order of their rows. A copy has none.
type commitMarks []commitMark

// recordsOf returns [ingest.Batch.Record] for the rows of a table.
func (m commitMarks) recordsOf(table string) func(int64) ingest.Record {
	return func(row int64) ingest.Record {
		next := sort.Search(len(m), func(i int) bool { return m[i].firstRow > row })
		if next == 0 {
			return ingest.Record{File: table, Line: -1}
		}
		commit := m[next-1].commit
		return ingest.Record{File: table, Line: int64(commit), Place: fmt.Sprintf("%s, in the transaction that commits at %s", table, commit)}
	}
}
