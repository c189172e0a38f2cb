package landing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/lists"
)

// DropCorrupt reads each file that is ready, leaves out those that are damaged, and counts
// them. They are not remembered, so they load once they are mended. A bad record in a
// sound file is no damage, and is left for the load to meet.
func (t *Tracker) DropCorrupt(ctx context.Context) (dropped int64, _ error) {
	var sound []*candidate
	for _, c := range t.ready {
		if err := t.readThrough(ctx, c); errors.Is(err, deltaerr.CorruptFile) {
			t.note(ctx, slog.LevelWarn, fmt.Sprintf("skipped a corrupt file: %v", err))
			dropped++
		} else {
			sound = append(sound, c)
		}
	}
	t.ready = sound
	return dropped, ctx.Err()
}

// dropUnfilled leaves out the ready files that have a gap, before a survey meets them.
func (t *Tracker) dropUnfilled(ctx context.Context) error {
	_, err := t.sumAll(ctx, t.ready, nil)
	t.ready = t.withoutUnfilled(ctx, t.ready)
	return err
}

// withoutUnfilled leaves out, with a warning, the files whose sums have shown a gap.
func (t *Tracker) withoutUnfilled(ctx context.Context, files []*candidate) []*candidate {
	return slices.DeleteFunc(files, func(c *candidate) bool {
		if c.hasGap {
			t.note(ctx, slog.LevelWarn, fmt.Sprintf("left out %s until it is whole: NUL bytes stand in place of its text, as when a copy has stalled", c.Name))
		}
		return c.hasGap
	})
}

func (t *Tracker) readThrough(ctx context.Context, c *candidate) error {
	options := t.options.Read
	options.Listed = []fileformat.File{c.File}
	// The load will give the notes.
	quiet := *t.engine.Env
	quiet.Logger = slog.New(slog.DiscardHandler)
	source, err := fileformat.Open(ctx, &quiet, t.engine.Opener(), t.options.Locations, options)
	if err != nil {
		return err
	}
	for _, err := range source.Read(ctx, lists.Ascending(len(source.Schema()))) {
		if err != nil {
			return err
		}
	}
	return nil
}
