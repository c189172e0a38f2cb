package txlog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
)

// load builds a version, or the latest, from a listing. It does not use the
// checkpoints whose first files are in avoid.
func (l *Log) load(ctx context.Context, version int64, avoid []string) (*Snapshot, error) {
	loader := loader{log: l, avoid: slices.Clone(avoid)}
	// The hint may be stale, ahead of the log or left by another table, and a
	// listing may miss a file that appears or goes while it runs. So only a
	// second whole listing is believed when it shows a fault.
	ls, from, err := l.listFromHint(ctx, version)
	for believed := false; err == nil; from, believed = 0, from == 0 {
		s, fault := loader.build(ctx, ls, version)
		if fault == nil || believed || from == 0 && ls.newest < 0 || !isDamage(fault) && !errors.Is(fault, deltaerr.ErrNotFound) {
			return s, fault
		}
		ls, err = l.list(ctx, 0)
	}
	return nil, err
}

// listFromHint lists the log from the last checkpoint, if that can lead to the
// version, and else from 0. On an object store the whole listing starts at once,
// which saves a round trip unless there is such a checkpoint.
func (l *Log) listFromHint(ctx context.Context, version int64) (ls *listing, from int64, err error) {
	wholeCtx, cancel := context.WithCancel(ctx)
	whole := sync.OnceValues(func() (_ *listing, err error) {
		defer batch.Recover(&err)
		return l.list(wholeCtx, 0)
	})
	var early sync.WaitGroup
	defer early.Wait()
	defer cancel()
	if l.remote() {
		early.Go(func() { _, _ = whole() })
	}
	if from = l.lastCheckpoint(ctx); from == 0 || version != latest && from > version {
		ls, err = whole()
		return ls, 0, err
	}
	cancel()
	ls, err = l.list(ctx, from)
	return ls, from, err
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
