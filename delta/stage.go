package delta

import (
	"context"

	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/txlog"
)

// Staged describes data files that are in a table's folder but in no commit.
// Send it, as JSON or otherwise, to the process that calls [Table.CommitStaged].
type Staged struct {
	// Metadata is the table's when the files were written.
	Metadata txlog.Metadata `json:"metaData"`
	Adds     []txlog.Add    `json:"adds"`
	Rows     int64          `json:"rows"`
}

// Stage checks and writes rows as [Table.Append] does, but commits nothing, so
// that workers on many machines can contribute to one commit. Vacuum may delete
// files that have waited for longer than a day.
func (t *Table) Stage(ctx context.Context, rows *Frame) (Staged, error) {
	snap, err := t.log.Latest(ctx)
	if err != nil {
		return Staged{}, err
	}
	source, err := rows.stream(ctx, t.engine, snap.Schema())
	if err != nil {
		return Staged{}, err
	}
	staged, err := write.Stage(ctx, t.env, snap, source)
	return Staged(staged), err
}

// CommitStagedOptions configure [Table.CommitStaged]. The zero value appends.
type CommitStagedOptions struct {
	// Overwrite replaces the table's rows with the staged ones.
	Overwrite bool
	CommitOptions
}

// CommitStaged adds staged files to the table, all or none. It fails if one is
// missing or already committed, or if the table has since changed in more than
// new columns that may be NULL, comments, indexes and properties.
func (t *Table) CommitStaged(ctx context.Context, staged []Staged, opts CommitStagedOptions) (WriteResult, error) {
	parts := make([]write.Staged, len(staged))
	for i, s := range staged {
		parts[i] = write.Staged(s)
	}
	result, err := write.CommitStaged(ctx, t.env, t.log, parts, opts.Overwrite, opts.internal())
	return writeResultOf(result), err
}
