package folder

import (
	"context"
	"slices"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// togetherUnder returns the test of whether one upsert of several files does what an upsert
// of each in turn would. That holds if they have the same columns, and no two rows are left
// for the order of the files to decide between. It is nil if any files may share a batch.
//
// A fault only parts the files, so that the good ones before it load, and the upsert of
// the one that has it reports it.
func togetherUnder(upsert *delta.UpsertOptions, cleansNames bool) func(context.Context, *frame.Frame) bool {
	if upsert == nil || upsert.Envelope != "" {
		return nil
	}
	deciding := slices.Clone(upsert.On)
	if upsert.LatestBy != "" {
		deciding = append(deciding, upsert.LatestBy)
	}
	if cleansNames {
		deciding = lists.Map(deciding, schema.CleanName)
	}
	deciding = lists.Map(deciding, schema.Quote)
	return func(ctx context.Context, rows *frame.Frame) bool {
		source, err := rows.Open(ctx, frame.Consumer{})
		if err != nil || source.CheckNoFileLacks(ctx, source.Schema().Names(), false) != nil {
			return false
		}
		counts := rows.Aggregate(deciding, []string{"count(*) AS `rows of a key`"}, nil)
		repeated, err := counts.Where("`rows of a key` > 1").Count(ctx)
		return err == nil && repeated == 0
	}
}
