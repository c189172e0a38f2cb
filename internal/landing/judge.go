package landing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/schema"
)

// filesAtOnce is how many files are summed side by side, which is mostly waiting.
const filesAtOnce = 16

// sortOut makes each of the settled candidates ready or held, or amends a record by it.
func (t *Tracker) sortOut(ctx context.Context, settled []*candidate) error {
	t.ready = nil
	t.held = nil
	if t.options.Force || len(settled) == 0 {
		t.ready = settled
		return nil
	}
	// Only a file of a loaded one's size can have its bytes. The others are not read
	// until their batch is due.
	ofSize := t.recordsOfSizes(settled)
	var suspects []*candidate
	for _, c := range settled {
		if len(ofSize[c.Size]) > 0 {
			suspects = append(suspects, c)
		}
	}
	suspects, err := sumAll(ctx, suspects)
	if err != nil {
		return err
	}
	// One that has no sum after all is in flux, and the next scan will tell what it became.
	settled = slices.DeleteFunc(settled, func(c *candidate) bool { return c.sum == "" && len(ofSize[c.Size]) > 0 })

	twins := newTwins(t, ofSize)
	if err := twins.followMoves(ctx, suspects); err != nil {
		return err
	}
	var copies, skipped []*candidate
	for _, c := range settled {
		r := t.loaded[c.Location]
		switch {
		case r != nil && r.sum == c.sum:
			t.amend(c.record())
			continue
		case r != nil && !r.moved:
			c.problem = changeOf(r, c)
		default:
			c.problem, err = twins.doubtAbout(ctx, c)
			if err != nil {
				return err
			}
		}
		switch {
		case c.problem == "" && twins.has(c):
			copies = append(copies, c)
			t.ready = append(t.ready, c)
		case c.problem == "" || t.options.Changed == Load:
			t.ready = append(t.ready, c)
		case t.options.Changed == Skip:
			skipped = append(skipped, c)
		default:
			t.held = append(t.held, c)
		}
	}
	if len(copies) > 0 {
		t.note(ctx, slog.LevelInfo, fmt.Sprintf("loading %s, although another file with the same bytes was loaded before", some(copies)))
	}
	return t.skip(ctx, skipped)
}

// recordsOfSizes returns, by size, the records that have that of a candidate.
func (t *Tracker) recordsOfSizes(candidates []*candidate) map[int64][]*record {
	ofSize := map[int64][]*record{}
	for _, c := range candidates {
		ofSize[c.Size] = nil
	}
	for _, r := range t.loaded {
		if records, ok := ofSize[r.size]; ok {
			ofSize[r.size] = append(records, r)
		}
	}
	return ofSize
}

func changeOf(r *record, c *candidate) string {
	if c.Size == r.size {
		return "has other bytes than when it was loaded"
	}
	return fmt.Sprintf("had %d bytes when it was loaded, and has %d now", r.size, c.Size)
}

func (t *Tracker) skip(ctx context.Context, files []*candidate) error {
	files, err := sumAll(ctx, files)
	if err != nil || len(files) == 0 {
		return err
	}
	for _, c := range files {
		t.amend(c.record())
	}
	t.note(ctx, slog.LevelWarn, fmt.Sprintf("counted %s as loaded, although it %s", some(files), files[0].problem))
	return nil
}

// sumAll gives files their sums, and returns those that have not changed or gone meanwhile.
func sumAll(ctx context.Context, files []*candidate) ([]*candidate, error) {
	err := parallel.Each(ctx, filesAtOnce, len(files), func(ctx context.Context, i int) (err error) {
		if c := files[i]; c.sum == "" {
			c.sum, err = sumOf(ctx, c.File)
		}
		if errors.Is(err, deltaerr.FileInFlux) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(slices.Clone(files), func(c *candidate) bool { return c.sum == "" }), err
}

// mostBytesWithoutRows is more than a header takes. A larger file is not read to see.
const mostBytesWithoutRows = 1 << 20

// hasNoRows reports whether a file is blank, or has only the names of columns. Any fault
// is left for its load to report.
func (t *Tracker) hasNoRows(ctx context.Context, c *candidate) bool {
	if c.Size > mostBytesWithoutRows {
		return false
	}
	options := t.options.Read
	options.Listed = []fileformat.File{c.File}
	options.EmptyIsNoRows = true
	options.Table = schema.Schema{schema.Column("any", schema.Of(schema.String))} // A blank file needs one.
	source, err := fileformat.Open(ctx, t.engine.Env, t.engine.Opener(), t.options.Locations, options)
	if err != nil {
		return false
	}
	empty, _ := source.EmptyFile(ctx)
	return empty != ""
}
