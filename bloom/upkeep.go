package bloom

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

// Coverage tells which files an index has no filter for.
type Coverage struct {
	Definition
	// Missing holds the positions of the files with no filter, or with one that
	// was sized for a higher false-positive rate than the definition's.
	Missing []int
}

// Cover returns the coverage of each index. It reads one stripe of every pack.
func Cover(ctx context.Context, snap *txlog.Snapshot, files *txlog.Files) ([]Coverage, error) {
	store := snap.Log().Store()
	var coverage []Coverage
	for _, ix := range indexesOf(snap.Layout()) {
		var mu sync.Mutex
		covered, strength := map[fileID]bool{}, strengthOf(ix.FPP)
		err := eachPack(ctx, store, ix.column, func(p pack) error {
			entries, err := p.readEntries(ctx, store)
			mu.Lock()
			defer mu.Unlock()
			for _, e := range entries {
				covered[e.file] = covered[e.file] || e.strength >= strength
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		c := Coverage{Definition: ix.Definition}
		for i := range files.Len() {
			if !covered[identify(files.Add(i))] {
				c.Missing = append(c.Missing, i)
			}
		}
		coverage = append(coverage, c)
	}
	return coverage, nil
}

// Scrub reads every pack of the table's indexes whole, and deletes the damaged
// ones. Their files then count as missing, and can be indexed again.
func Scrub(ctx context.Context, layout *txlog.Layout, store storage.Store) error {
	for _, ix := range indexesOf(layout) {
		packs, err := ix.column.packs(ctx, store)
		if err != nil {
			return err
		}
		for _, p := range packs {
			if err := settle(ctx, store, p.check(ctx, store)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p pack) check(ctx context.Context, store storage.Store) error {
	c, err := p.scan(ctx, store, maxReadSpan)
	if err != nil {
		return err
	}
	defer c.close()
	for i := 1; i < p.stripes() && err == nil; i++ {
		_, err = c.stripe(i)
	}
	return err
}

// A Sweep is a plan to remove dead filters: those of files that are gone, and
// those of indexes that are.
type Sweep struct {
	// Dead lists the packs that hold nothing of use.
	Dead []storage.Info
	// Mixed lists the packs that will be replaced by one with their live filters.
	Mixed []storage.Info

	store storage.Store
	live  map[uint64]bool
}

// PlanSweep looks through listing, the files under [Folder], for dead filters.
// Those of an index that layouts define are alive if their data file is among
// paths, which are not escaped. A data file is written before its filters, so
// paths must have been listed after the packs were.
func PlanSweep(ctx context.Context, store storage.Store, listing []storage.Info, layouts []*txlog.Layout, paths []string) (*Sweep, error) {
	s := &Sweep{store: store, live: make(map[uint64]bool, len(paths))}
	for _, path := range paths {
		s.live[hashPath(path)] = true
	}
	defined := map[columnID]bool{}
	for _, layout := range layouts {
		for _, ix := range indexesOf(layout) {
			defined[ix.column] = true
		}
	}
	for _, info := range listing {
		p, ok := parsePack(info)
		if !ok {
			continue
		}
		var entries []placedEntry
		if defined[p.column] {
			var err error
			entries, err = p.readEntries(ctx, store)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if _, damaged := errors.AsType[damageError](err); err != nil && !damaged {
				return nil, err
			}
		}
		switch alive := slices.DeleteFunc(entries, func(e placedEntry) bool { return !s.keeps(e.file) }); {
		case len(alive) == 0:
			s.Dead = append(s.Dead, info)
		case len(alive) < p.files:
			s.Mixed = append(s.Mixed, info)
		}
	}
	return s, nil
}

func (s *Sweep) keeps(file fileID) bool { return s.live[file.path] }

// Apply carries out the plan.
func (s *Sweep) Apply(ctx context.Context) error {
	for _, info := range s.Dead {
		if err := s.store.Delete(ctx, info.Key); err != nil {
			return err
		}
	}
	for _, info := range s.Mixed {
		p, _ := parsePack(info)
		if err := settle(ctx, s.store, merge(ctx, s.store, []pack{p}, s.keeps)); err != nil {
			return err
		}
	}
	return nil
}
