package terminal

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/fileformat/export"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/frame"
)

// ExportLive writes structs as one result, each as soon as it comes and the format allows.
// It returns when rows is closed, or at the first error. A frame would gather them first.
func ExportLive[T any](ctx context.Context, w io.Writer, format string, rows <-chan T) error {
	columns, err := frame.FromSlice([]T{}).Schema(ctx)
	if err != nil {
		return err
	}
	in := batch.Stream{Schema: columns, Batches: func(yield func(arrow.RecordBatch, error) bool) {
		for row := range rows {
			for b, err := range frame.FromRow(row).Batches(ctx) {
				if !yield(b, err) {
					return
				}
			}
		}
	}}
	if sniff.Format(format) != sniff.Table {
		return export.Write(ctx, env.New(), w, sniff.Format(format), in)
	}
	screen, _ := w.(Screen)
	screen.Live = true
	return export.WriteTable(env.New(), w, in, screen.TableOptions)
}
