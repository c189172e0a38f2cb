package txlog

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
)

// A fileSet picks rows out of chunks. Versions share their chunks, so moving to
// the next copies only the picks, and statistics parsed once stay parsed.
type fileSet struct {
	chunks []*chunk
	rows   []batch.Pick
}

func (s *fileSet) at(i int) (*chunk, int) {
	pick := s.rows[i]
	return s.chunks[pick.Source], int(pick.Row)
}

func (s *fileSet) key(i int) fileKey {
	c, row := s.at(i)
	return c.key(row)
}

// without returns the positions of the rows that other does not pick too.
func (s *fileSet) without(other *fileSet) (positions []int) {
	picked := make(map[*chunk][]bool, len(other.chunks))
	bySource := make([][]bool, len(other.chunks))
	for i, c := range other.chunks {
		bySource[i] = make([]bool, c.rows.Len())
		picked[c] = bySource[i]
	}
	for _, pick := range other.rows {
		bySource[pick.Source][pick.Row] = true
	}
	bySource = make([][]bool, len(s.chunks))
	for i, c := range s.chunks {
		bySource[i] = picked[c]
	}
	for i, pick := range s.rows {
		if rows := bySource[pick.Source]; rows == nil || !rows[pick.Row] {
			positions = append(positions, i)
		}
	}
	return positions
}

// addAll adds every action of c.
func (s *fileSet) addAll(c *chunk) {
	before := len(s.rows)
	s.rows = slices.Grow(s.rows, c.rows.Len()-c.path.NullN())
	for row := range c.rows.Len() {
		if c.path.IsValid(row) {
			s.rows = append(s.rows, batch.Pick{Source: int32(len(s.chunks)), Row: int32(row)})
		}
	}
	if len(s.rows) > before {
		s.chunks = append(s.chunks, c)
	}
}

// array returns the actions from one position to another.
func (s *fileSet) array(from, to int) arrow.Array {
	first, last := s.rows[from], s.rows[to-1]
	if first.Source == last.Source && int(last.Row-first.Row) == to-from-1 {
		return batch.Slice(s.chunks[first.Source].rows, int(first.Row), int(last.Row)+1)
	}
	sources := make([]arrow.Array, len(s.chunks))
	for i, c := range s.chunks {
		sources[i] = c.rows
	}
	return batch.Interleave(sources, s.rows[from:to])
}

// tidy rebuilds a set that has frayed into many chunks or mostly dead rows.
func (s *fileSet) tidy() {
	held := 0
	for _, c := range s.chunks {
		held += c.rows.Len() - c.path.NullN()
	}
	if len(s.chunks) <= 32+len(s.rows)/512 && held <= 1024+4*len(s.rows) {
		return
	}
	var tidy fileSet
	for from := 0; from < len(s.rows); from += chunkRows {
		tidy.addAll(newChunk(s.array(from, min(from+chunkRows, len(s.rows)))))
	}
	*s = tidy
}

// A fileKey identifies a logical file: a path with a deletion vector.
type fileKey struct{ path, vector string }

// fileState is a version's file actions, reconciled.
type fileState struct{ live, removed fileSet }

// A lazyState is a fileState, or the recipe for one: a checkpoint, or a parent
// and the log files since. Loading drops the recipe.
type lazyState struct {
	mu         sync.Mutex
	loaded     *fileState
	checkpoint *openCheckpoint
	parent     *lazyState
	files      []*logFile
}

func (z *lazyState) set(state *fileState) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.loaded, z.checkpoint, z.parent, z.files = state, nil, nil, nil
}

// recipe returns the nearest state or checkpoint, and the log files since.
func (z *lazyState) recipe() (base *fileState, c *openCheckpoint, files []*logFile) {
	for z != nil {
		z.mu.Lock()
		base, c = z.loaded, z.checkpoint
		for _, f := range slices.Backward(z.files) {
			files = append(files, f)
		}
		parent := z.parent
		z.mu.Unlock()
		z = parent
	}
	slices.Reverse(files)
	return base, c, files
}

func (z *lazyState) load(ctx context.Context, l *Log) (_ *fileState, err error) {
	defer batch.Recover(&err)
	state, c, files := z.recipe()
	switch {
	case c != nil:
		if state, err = c.readFiles(ctx, l); err != nil {
			return nil, err
		}
	case state == nil:
		state = new(fileState)
	}
	if state, err = state.replay(ctx, files); err != nil {
		return nil, err
	}
	z.set(state)
	return state, nil
}

// replay returns the state after some log files: for each logical file, the
// newest action stands.
func (s *fileState) replay(ctx context.Context, files []*logFile) (*fileState, error) {
	var blocks []block
	for _, f := range files {
		blocks = append(blocks, f.blocks()...)
	}
	parts, err := gather(ctx, cores(), len(blocks), func(_ context.Context, i int) (*Commit, error) { return blocks[i].parse() })
	if err != nil {
		return nil, err
	}
	count := 0
	for _, part := range parts {
		count += len(part.Adds) + len(part.Removes)
	}
	if count == 0 {
		return s, nil
	}

	seen := make(map[fileKey]struct{}, count)
	newest := func(path string, vector *DeletionVector) bool {
		before := len(seen)
		seen[fileKey{canonicalPath(path), vector.ID()}] = struct{}{}
		return len(seen) > before
	}
	var adds []*Add
	var removes []*Remove
	for _, part := range slices.Backward(parts) {
		for i := range slices.Backward(part.Adds) {
			if a := &part.Adds[i]; newest(a.Path, a.DeletionVector) {
				adds = append(adds, a)
			}
		}
		for i := range slices.Backward(part.Removes) {
			if r := &part.Removes[i]; newest(r.Path, r.DeletionVector) {
				removes = append(removes, r)
			}
		}
	}
	slices.Reverse(adds)
	slices.Reverse(removes)

	sets, err := gather(ctx, cores(), 2, func(ctx context.Context, i int) (fileSet, error) {
		if i == 0 {
			return supersede(ctx, s.live, seen, adds, addChunk)
		}
		return supersede(ctx, s.removed, seen, removes, removeChunk)
	})
	if err != nil {
		return nil, err
	}
	return &fileState{live: sets[0], removed: sets[1]}, nil
}

// supersede returns old without the files seen since, and with new actions.
func supersede[T any](ctx context.Context, old fileSet, seen map[fileKey]struct{}, actions []*T, toChunk func([]*T) *chunk) (fileSet, error) {
	set := fileSet{chunks: slices.Clip(old.chunks), rows: make([]batch.Pick, 0, len(old.rows)+len(actions))}
	olds := slices.Collect(slices.Chunk(old.rows, chunkRows))
	kept, err := gather(ctx, cores(), len(olds), func(_ context.Context, i int) ([]batch.Pick, error) {
		return slices.DeleteFunc(slices.Clone(olds[i]), func(pick batch.Pick) bool {
			_, ok := seen[old.chunks[pick.Source].key(int(pick.Row))]
			return ok
		}), nil
	})
	if err != nil {
		return fileSet{}, err
	}
	for _, picks := range kept {
		set.rows = append(set.rows, picks...)
	}
	runs := slices.Collect(slices.Chunk(actions, chunkRows))
	chunks, err := gather(ctx, cores(), len(runs), func(_ context.Context, i int) (*chunk, error) { return toChunk(runs[i]), nil })
	if err != nil {
		return fileSet{}, err
	}
	for _, c := range chunks {
		set.addAll(c)
	}
	set.tidy()
	return set, nil
}
