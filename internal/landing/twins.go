package landing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/storage"
)

// twins tells, for one scan, whether a file with the bytes of a loaded one is that file.
type twins struct {
	*Tracker
	// bySum holds the records that a candidate may be the twin of, in order.
	bySum map[string][]*record
	// left says, by location, whether a record's file has left its place.
	left map[string]bool
}

func newTwins(t *Tracker, ofSize map[int64][]*record) *twins {
	w := &twins{Tracker: t, bySum: map[string][]*record{}, left: map[string]bool{}}
	for _, c := range t.candidates {
		w.bySum[c.sum] = nil
	}
	for _, records := range ofSize {
		for _, r := range records {
			if others, ok := w.bySum[r.sum]; ok && !r.moved {
				w.bySum[r.sum] = append(others, r)
			}
		}
	}
	for _, records := range w.bySum {
		slices.SortFunc(records, func(a, b *record) int { return strings.Compare(a.location, b.location) })
	}
	return w
}

func (w *twins) has(c *candidate) bool { return len(w.bySum[c.sum]) > 0 }

// A move is that of a folder, or of a file that kept its name, without the end that both
// locations share.
type move struct{ from, to string }

func moveBetween(from, to string) (m move, keptName bool) {
	for {
		i, j := strings.LastIndexAny(from, `/\`), strings.LastIndexAny(to, `/\`)
		if i < 0 || j < 0 || from[i:] != to[j:] {
			return move{from: from, to: to}, keptName
		}
		from, to = from[:i], to[:j]
		keptName = true
	}
}

// isAway reports whether the move is of a whole folder. One into a folder below, as to an
// archive, or out of it, leaves the old name to other files.
func (m move) isAway() bool {
	return !isBelow(m.from, m.to) && !isBelow(m.to, m.from)
}

func isBelow(folder, location string) bool {
	return strings.HasPrefix(filepath.ToSlash(location), filepath.ToSlash(folder)+"/")
}

// followMoves records as loaded the candidates that are loaded files in a new place.
func (w *twins) followMoves(ctx context.Context, suspects []*candidate) error {
	var moved []*candidate
	folders := map[move]bool{}
	for _, c := range suspects {
		if r := w.loaded[c.Location]; r != nil && r.sum == c.sum {
			continue
		}
		origin, hasLeft, err := w.claimOrigin(ctx, c)
		if err != nil {
			return err
		}
		if origin == nil {
			continue
		}
		moved = append(moved, c)
		w.recordListed(c)
		m, keptName := moveBetween(origin.location, c.Location)
		switch {
		case keptName && m.isAway():
			// The old place may be the same folder on another machine, so its record stands.
			folders[m] = true
		case hasLeft && w.loaded[origin.location] == origin:
			origin.moved = true
			w.amend(origin)
		}
	}
	if len(moved) > 0 {
		w.note(ctx, slog.LevelInfo, fmt.Sprintf("skipped %s, as loaded before under another path", some(moved)))
	}
	for m := range folders {
		w.carryRecords(m)
	}
	return nil
}

// claimOrigin returns the record of which a candidate is the file, if any. A move keeps
// a file's time, which a new file with the same bytes is not likely to have.
func (w *twins) claimOrigin(ctx context.Context, c *candidate) (origin *record, hasLeft bool, err error) {
	for i, r := range w.bySum[c.sum] {
		if r.stamp != stampOf(c.File) {
			continue
		}
		// The listing does not count, since it may have met a moving file in both places.
		hasLeft, err := w.hasLeft(ctx, r, c)
		if err != nil {
			return nil, false, err
		}
		if hasLeft {
			w.bySum[c.sum] = slices.Delete(w.bySum[c.sum], i, i+1)
		}
		if hasLeft || isSameFile(r.location, c.Location) {
			return r, hasLeft, nil
		}
	}
	return nil, false, nil
}

// carryRecords gives the rest of a moved folder's files their records, so that one which
// has changed as well does not pass for new.
func (w *twins) carryRecords(m move) {
	for location := range w.candidates {
		if !isBelow(m.to, location) || w.loaded[location] != nil {
			continue
		}
		if old := w.loaded[m.from+location[len(m.to):]]; old != nil && old.listedIn != w.scans {
			carried := *old
			carried.location = location
			w.amend(&carried)
		}
	}
}

// doubtAbout says why a file in a new place may be a loaded one all the same, or returns "".
// A move to another disk or within an object store gives a file a new time, and then
// nothing tells it from new rows that equal the old. A log may grow before it is rotated.
func (w *twins) doubtAbout(ctx context.Context, c *candidate) (string, error) {
	for _, r := range w.bySum[c.sum] {
		if doubt, err := w.doubtOf(ctx, r, c); doubt != "" || err != nil {
			return doubt, err
		}
	}
	if c.startsWith == nil {
		return "", nil
	}
	return w.doubtOf(ctx, c.startsWith, c)
}

// doubtOf is for a record whose bytes are all of a candidate's, or the first of them.
func (w *twins) doubtOf(ctx context.Context, r *record, c *candidate) (string, error) {
	if r.listedIn == w.scans || partitionsOf(r.location) != partitionsOf(c.Location) {
		return "", nil
	}
	hasLeft, err := w.hasLeft(ctx, r, c)
	if err != nil {
		return "", err
	}
	_, keptName := moveBetween(r.location, c.Location)
	has := "has"
	if r.size < c.Size {
		has = "starts with"
	}
	var how string
	switch {
	case hasLeft:
		how = "moved"
	case keptName && w.candidates[r.location] == nil:
		how = "in a copy of its folder"
	}
	// An export of a quiet day has only its header, of which nothing can be doubled.
	if how == "" || w.hasNoRows(ctx, c.File, r.size) {
		return "", nil
	}
	return fmt.Sprintf("%s the bytes of %s, which was loaded, and may be that file %s", has, r.location, how), nil
}

// partitionsOf returns the folders of a location that may give its rows columns.
func partitionsOf(location string) string {
	names := strings.Split(filepath.ToSlash(location), "/")
	folders := slices.DeleteFunc(names[:len(names)-1], func(name string) bool { return !strings.Contains(name, "=") })
	return strings.Join(folders, "/")
}

// hasLeft reports whether a record's file is no longer in its place, as far as the store
// of a candidate shows. No other bucket is asked, for which there may be no credentials.
func (w *twins) hasLeft(ctx context.Context, r *record, c *candidate) (bool, error) {
	if bucketOf(r.location) != bucketOf(c.Location) {
		return true, nil
	}
	if left, ok := w.left[r.location]; ok {
		return left, nil
	}
	folder, key := storage.Split(r.location)
	store, err := w.engine.Store(ctx, folder)
	if err != nil {
		return false, err
	}
	info, err := store.Stat(ctx, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	left := err != nil || info.Size != r.size
	if other := w.candidates[r.location]; other != nil && other.sum != "" && other.sum != r.sum {
		left = true
	} else if !left && storage.IsPath(r.location) && stampOf(c.File) == r.stamp {
		// It may have been replaced since the listing, or by a file that is too fresh to have a sum.
		left = info.ModTime.UnixNano() != r.modified
	}
	w.left[r.location] = left
	return left, nil
}

// bucketOf returns a URL's scheme and authority, or "" for a path.
func bucketOf(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return ""
	}
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + authority
}

// isSameFile reports whether two paths are one file, as hard links and second mounts are.
func isSameFile(a, b string) bool {
	if !storage.IsPath(a) || !storage.IsPath(b) {
		return false
	}
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
