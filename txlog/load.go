package txlog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
)

// load builds a version, or the latest, from a listing. It does not use the
// checkpoints whose first files are in avoid.
func (l *Log) load(ctx context.Context, version int64, avoid []string) (*Snapshot, error) {
	loader := loader{log: l, avoid: slices.Clone(avoid)}
	// The hint may be stale, ahead of the log or left by another table, and a
	// listing may miss a file that appears or goes while it runs. So only the
	// last of these listings is believed when it shows a fault.
	starts := []int64{0, 0}
	if hint := l.lastCheckpoint(ctx); hint > 0 && (version == latest || hint <= version) {
		starts = []int64{hint, 0, 0}
	}
	var err error
	for _, from := range starts {
		var ls *listing
		if ls, err = l.list(ctx, from); err != nil {
			return nil, err
		}
		var s *Snapshot
		s, err = loader.build(ctx, ls, version)
		if err == nil || from == 0 && ls.newest < 0 || !isDamage(err) && !errors.Is(err, deltaerr.ErrNotFound) {
			return s, err
		}
	}
	return nil, err
}

// isDamage reports whether an error is the fault of a file, not of the way to it.
func isDamage(err error) bool {
	return errors.Is(err, deltaerr.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)
}

type loader struct {
	log    *Log
	avoid  []string
	damage error // of the newest checkpoint that could not be read
}

// build starts from the newest checkpoint that can be read, or from nothing.
func (b *loader) build(ctx context.Context, ls *listing, version int64) (*Snapshot, error) {
	l := b.log
	if ls.newest < 0 {
		return nil, l.errNoTable()
	}
	if version == latest {
		version = ls.newest
	}
	if oldest := ls.oldest(); version > ls.newest || version < oldest {
		return nil, deltaerr.VersionNotFound.Errorf("table %s has no version %d; the oldest that can be read is %d and the newest is %d", l.store.Location(), version, oldest, ls.newest)
	}
	s := &Snapshot{log: l, version: -1}
	for _, c := range ls.checkpoints {
		if c.version > version || slices.Contains(b.avoid, c.keys[0]) {
			continue
		}
		base, err := l.openCheckpoint(ctx, c)
		if err == nil {
			s = base
			l.shareCheckpoint(s.state)
			break
		}
		if !unreadable(err) {
			return nil, err
		}
		l.opts.Logger.Warn("skipping a checkpoint that cannot be read", "error", err)
		b.avoid, b.damage = append(b.avoid, c.keys[0]), cmp.Or(b.damage, err)
	}

	files, err := b.readSteps(ctx, ls, s.version, version, true)
	if isDamage(err) && len(ls.compactions) > 0 {
		files, err = b.readSteps(ctx, ls, s.version, version, false)
	}
	if err != nil {
		return nil, err
	}
	if _, ok := ls.commits[version]; ok && len(files) == 0 {
		// A checkpoint lacks the commit's identity and timestamp.
		info, head, err := l.readInfo(ctx, version)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		s.head, s.inCommitTimestamp = head, info.inCommitTimestamp
	}
	if s, err = s.apply(files); err != nil {
		return nil, err
	}
	s.refreshes, s.avoid = 0, b.avoid
	return s, nil
}

// shareCheckpoint saves reading a checkpoint twice where two versions are
// compared, as by RESTORE. z is not yet shared.
func (l *Log) shareCheckpoint(z *lazyState) {
	if newest := l.Cached(); newest != nil {
		if _, c, _ := newest.state.recipe(); z.checkpoint.sameAs(c) {
			z.checkpoint = c
		}
	}
}

func (b *loader) readSteps(ctx context.Context, ls *listing, after, version int64, compacted bool) ([]*logFile, error) {
	steps, missing := ls.steps(after, version, compacted)
	if missing >= 0 {
		return nil, cmp.Or(b.damage, b.log.errGap(missing))
	}
	return gather(ctx, b.log.requests(), len(steps), func(ctx context.Context, i int) (*logFile, error) {
		return b.log.readStep(ctx, steps[i])
	})
}
