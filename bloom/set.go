package bloom

import (
	"iter"
	"math/bits"
)

// A hashSet holds the distinct hashes of one column of a file. It picks slots
// by the top bits, as a filter picks blocks, so that growing the set and filling
// a filter from it both walk memory in order.
type hashSet struct {
	slots   []uint64 // 0 marks a free slot
	used    int
	hasZero bool
}

func (s *hashSet) len() int {
	if s.hasZero {
		return s.used + 1
	}
	return s.used
}

func (s *hashSet) add(hashes []uint64) {
	for len(hashes) > 0 {
		if s.room() <= len(s.slots)/16 {
			s.grow()
		}
		n := min(len(hashes), s.room())
		for _, h := range hashes[:n] {
			s.hasZero = s.hasZero || h == 0
		}
		s.insert(hashes[:n])
		hashes = hashes[n:]
	}
}

func (s *hashSet) room() int { return len(s.slots)/4*3 - s.used }

func (s *hashSet) grow() {
	old := s.slots
	s.slots, s.used = make([]uint64, max(16, 2*len(old))), 0
	s.insert(old)
}

// insert passes over zeros. There must be room for all the others.
func (s *hashSet) insert(hashes []uint64) {
	slots, mask := s.slots, uint64(len(s.slots)-1)
	shift := bits.LeadingZeros64(mask)
	for _, h := range hashes {
		if h == 0 {
			continue
		}
		i := h >> shift
		for slots[i] != h && slots[i] != 0 {
			i = (i + 1) & mask
		}
		if slots[i] == 0 {
			slots[i] = h
			s.used++
		}
	}
}

func (s *hashSet) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if s.hasZero && !yield(0) {
			return
		}
		for _, h := range s.slots {
			if h != 0 && !yield(h) {
				return
			}
		}
	}
}
