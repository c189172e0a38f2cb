package landing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/schema"
)

// sortOut makes each of the settled candidates ready or held, or amends a record by it.
func (t *Tracker) sortOut(ctx context.Context, settled []*candidate) error {
	t.ready = nil
	t.held = nil
	if t.options.Force || len(settled) == 0 {
		t.ready = settled
		return nil
	}
	// Only a file of a loaded one's size can have its bytes, and only a larger one can have
	// grown from one that is missing. The others are not read until their batch is due.
	ofSize := t.recordsOfSizes(settled)
	missing := t.latestMissing()
	isSuspect := func(c *candidate) bool {
		r := t.loaded[c.Location]
		return len(ofSize[c.Size]) > 0 || (r == nil || r.moved) && len(missing) > 0 && missing[0].size < c.Size
	}
	var suspects []*candidate
	for _, c := range settled {
		if isSuspect(c) {
			suspects = append(suspects, c)
		}
	}
	suspects, err := t.sumAll(ctx, suspects, missing)
	if err != nil {
		return err
	}
	// One that has no sum after all is in flux, and the next scan will tell what it became.
	settled = slices.DeleteFunc(settled, func(c *candidate) bool { return c.sum == "" && isSuspect(c) })

	twins := newTwins(t, ofSize)
	if err := twins.followMoves(ctx, suspects); err != nil {
		return err
	}
	var copies, skipped []*candidate
	for _, c := range settled {
		r := t.loaded[c.Location]
		switch {
		case r != nil && r.sum == c.sum:
			t.recordListed(c)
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

// mostMissing bounds the sums that are taken on the way through a new file.
const mostMissing = 1000

// latestMissing returns, smallest first, the latest records whose files the last scan did
// not find as they were. One of them may have grown and been renamed.
func (t *Tracker) latestMissing() (missing []*record) {
	for _, r := range t.loaded {
		if r.listedIn != t.scans && !r.moved && r.size > 0 {
			missing = append(missing, r)
		}
	}
	slices.SortFunc(missing, func(a, b *record) int { return cmp.Compare(b.modified, a.modified) })
	missing = missing[:min(len(missing), mostMissing)]
	slices.SortFunc(missing, func(a, b *record) int { return cmp.Compare(a.size, b.size) })
	return missing
}

func changeOf(r *record, c *candidate) string {
	if c.Size == r.size {
		return "has other bytes than when it was loaded"
	}
	return fmt.Sprintf("had %d bytes when it was loaded, and has %d now", r.size, c.Size)
}

func (t *Tracker) skip(ctx context.Context, files []*candidate) error {
	files, err := t.sumAll(ctx, files, nil)
	if err != nil || len(files) == 0 {
		return err
	}
	for _, c := range files {
		t.recordListed(c)
	}
	t.note(ctx, slog.LevelWarn, fmt.Sprintf("counted %s as loaded, although it %s", some(files), files[0].problem))
	return nil
}

// mostBytesWithoutRows is more than a header takes. A larger file is not read to see.
const mostBytesWithoutRows = 1 << 20

// hasNoRows reports whether a file's first bytes are blank, or only the names of columns.
// Any fault is left for its load to report.
func (t *Tracker) hasNoRows(ctx context.Context, f fileformat.File, size int64) bool {
	if size > mostBytesWithoutRows {
		return false
	}
	options := t.readOptions([]fileformat.File{f.Start(size)})
	options.Table = schema.Schema{schema.Column("any", schema.Of(schema.String))} // A blank file needs one.
	source, err := fileformat.Open(ctx, t.engine.Env, t.engine.Opener(), t.options.Locations, options)
	if err != nil {
		return false
	}
	empty, _ := source.EmptyFile(ctx)
	return empty != ""
}
