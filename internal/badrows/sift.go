package badrows

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
)

// Sift finds which of n records make try fail, and returns what it makes of the others,
// or nil if there are none. So whatever can refuse a batch can refuse a record, with no
// second form of its checks.
//
// The run that is tried shrinks after a failure and grows after a success. A bad record
// among many good ones costs about 2 log n tries, and where most are bad each costs one.
func Sift(n int, try func(from, to int) (arrow.RecordBatch, error), reject func(i int, cause error) error) (arrow.RecordBatch, error) {
	var good []arrow.RecordBatch
	size := n
	// Some record before suspectEnd is known to fail, so no run reaches that far.
	suspectEnd := 0
	for from := 0; from < n; {
		if from < suspectEnd {
			size = max((suspectEnd-from)/2, 1)
		}
		to := min(from+size, n)
		b, err := try(from, to)
		switch {
		case err == nil:
			good = append(good, b)
			size *= 2
			from = to
		case to-from > 1:
			suspectEnd = to
		case !IsFault(err):
			return nil, err
		default:
			if err := reject(from, err); err != nil {
				return nil, err
			}
			suspectEnd = 0
			from = to
		}
	}
	if len(good) == 0 {
		return nil, nil
	}
	if len(good) == 1 {
		return good[0], nil
	}
	return batch.ConcatRows(good), nil
}

// A Sieve stands between a frame and its consumer, which sets its functions before it
// reads a row.
type Sieve struct {
	*Collector
	// Try, if set, fails for rows of which one is bad. It must keep none, and change nothing.
	Try func(rows arrow.RecordBatch) error
	// Rejected, if set, is shown each bad row that could be cut into columns. A value
	// that could not be parsed is NULL.
	Rejected func(row arrow.RecordBatch) error
	// Noted is for what the consumer learns from Rejected. It outlasts [ErrInferAgain],
	// after which those rows are not shown again.
	Noted any
	// Probes says that the load is only to find the bad rows, and commits nothing.
	Probes bool
}

// AdmitsColumns reports whether the load must take columns that its table lacks, whatever
// its options say. s may be nil.
func (s *Sieve) AdmitsColumns() bool { return s != nil && s.Probes }

// These end an attempt at a load.
var (
	// ErrInferAgain says that bad records had a say in the types of new columns. The next
	// attempt leaves them out, if it has the same collector.
	ErrInferAgain = errors.New("the types must be inferred again without the bad rows")
	// ErrNoColumns says that there is no table, and no good record to take columns from.
	ErrNoColumns = errors.New("no record is good")
)
