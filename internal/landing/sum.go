package landing

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/parallel"
)

// filesAtOnce is how many files are summed side by side, which is mostly waiting.
const filesAtOnce = 16

// sumAll gives files their sums, and returns those that have not changed or gone meanwhile.
// On the way it finds which of some records, smallest first, each file starts with.
func (t *Tracker) sumAll(ctx context.Context, files []*candidate, starts []*record) ([]*candidate, error) {
	err := parallel.Each(ctx, filesAtOnce, len(files), func(ctx context.Context, i int) error {
		c := files[i]
		if c.sum != "" {
			return nil
		}
		s := summer{hash: xxh3.New(), ahead: starts}
		var to io.Writer = &s
		var gaps fileformat.GapFinder
		if c.IsPlainText(t.options.Read) {
			to = io.MultiWriter(&s, &gaps)
		}
		err := c.CopyTo(ctx, to)
		if err == nil {
			c.sum = s.sum()
			c.startsWith = s.longest
			c.hasGap = gaps.Found(true)
		}
		if errors.Is(err, deltaerr.FileInFlux) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(slices.Clone(files), func(c *candidate) bool { return c.sum == "" }), err
}

// A summer takes a file's bytes, and looks at their sum at the size of each record.
type summer struct {
	hash    *xxh3.Hasher
	written int64
	ahead   []*record
	// longest is the last record that the bytes have matched and gone beyond.
	longest *record
}

func (s *summer) Write(p []byte) (int, error) {
	end := s.written + int64(len(p))
	rest := p
	for ; len(s.ahead) > 0 && s.ahead[0].size < end; s.ahead = s.ahead[1:] {
		r := s.ahead[0]
		part := r.size - s.written
		_, _ = s.hash.Write(rest[:part]) // A hash does not fail.
		rest = rest[part:]
		s.written = r.size
		if s.sum() == r.sum {
			s.longest = r
		}
	}
	_, _ = s.hash.Write(rest)
	s.written = end
	return len(p), nil
}

func (s *summer) sum() string {
	sum := s.hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}
