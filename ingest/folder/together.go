package folder

import (
	"context"
	"fmt"
	"slices"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// togetherUnder returns the test of whether one upsert of several files does what an upsert
// of each in turn would. That holds if they have the same columns, and no two rows are left
// for the order of the files to decide between. It is nil if any files may share a batch.
// Without an upsert it is the same test for appends.
//
// A fault only parts the files, so that the good ones before it load, and the upsert of
// the one that has it reports it.
func togetherUnder(upsert *delta.UpsertOptions, table schema.Schema, cleansNames bool) func(context.Context, *frame.Frame) bool {
	if upsert == nil {
		return togetherAppended(table)
	}
	if upsert.Envelope != "" {
		return nil
	}
	deciding := slices.Clone(upsert.On)
	if upsert.LatestBy != "" {
		deciding = append(deciding, upsert.LatestBy)
	}
	if cleansNames {
		deciding = lists.Map(deciding, schema.CleanName)
	}
	deciding = lists.Map(deciding, func(name string) string { return asStored(name, table) })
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

// asStored returns an expression for a column that makes one value of 1 and 01 if the table does.
func asStored(name string, table schema.Schema) string {
	i := table.Index(name)
	if i < 0 || !table[i].Type.Kind.IsNumeric() && !table[i].Type.Kind.IsTemporal() {
		return schema.Quote(name)
	}
	return fmt.Sprintf("CAST(%s AS %s)", schema.Quote(name), table[i].Type)
}

// togetherAppended keeps a file that leaves a column for the table to fill from those that
// have it, beside which it would give NULL. It is nil if the table fills none.
func togetherAppended(table schema.Schema) func(context.Context, *frame.Frame) bool {
	filled := slices.DeleteFunc(slices.Clone(table), func(f schema.Field) bool { return !isFilled(f) }).Names()
	if len(filled) == 0 {
		return nil
	}
	return func(ctx context.Context, rows *frame.Frame) bool {
		source, err := rows.Open(ctx, frame.Consumer{Columns: table})
		return err == nil && source.CheckNoFileLacks(ctx, filled, false) == nil
	}
}

func isFilled(f schema.Field) bool {
	_, isIdentity := f.Int(schema.IdentityStartKey)
	return isIdentity || f.Text(schema.DefaultKey) != "" || f.Text(schema.GenerationKey) != ""
}
