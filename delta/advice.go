package delta

import (
	"context"

	"github.com/deltastore/deltastore/internal/maintain"
)

// PreviewOptimize counts the files, and their bytes, that [Table.Optimize] with
// no options would rewrite. It reads only the log.
func (t *Table) PreviewOptimize(ctx context.Context) (files, bytes int64, err error) {
	snap, err := t.log.Latest(ctx)
	if err != nil {
		return 0, 0, err
	}
	return maintain.Compactable(ctx, t.env, snap)
}
