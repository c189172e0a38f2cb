package badrows

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
)

func TestSiftFindsEachBadRecordInFewTries(t *testing.T) {
	const n = 4096
	for every, mostTries := range map[int]int{1: n + 20, 2: 2 * n, 1000: 200} {
		var rejected, want []int
		for i := 0; i < n; i += every {
			want = append(want, i)
		}
		tries := 0
		good, err := Sift(n, func(from, to int) (arrow.RecordBatch, error) {
			tries++
			if next, _ := slices.BinarySearch(want, from); next < len(want) && want[next] < to {
				return nil, deltaerr.CheckViolated.Errorf("bad")
			}
			return batch.New(nil, nil, to-from), nil
		}, func(i int, _ error) error {
			rejected = append(rejected, i)
			return nil
		})
		if err != nil || !slices.Equal(rejected, want) || tries > mostTries {
			t.Errorf("every %d: %d rejected in %d tries, %v", every, len(rejected), tries, err)
		}
		if len(want) < n && int(good.NumRows()) != n-len(want) {
			t.Errorf("every %d: %d good rows", every, good.NumRows())
		}
	}
}

func TestSiftBlamesNoRecordForOtherFailures(t *testing.T) {
	for _, failure := range []error{context.Canceled, OfNoRecord(deltaerr.InvalidArgument.Errorf("no"))} {
		_, err := Sift(4, func(int, int) (arrow.RecordBatch, error) { return nil, failure }, func(int, error) error { return nil })
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
	}
}
