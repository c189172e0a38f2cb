package exec

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/zeebo/xxh3"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// A KeyTable numbers distinct keys from 0, in order of first appearance. NULL
// equals NULL. It copies the keys that it keeps.
//
// It is an open-addressing table of tags. The tag of a key of one word is that
// word, so a probe touches one slot; any other key's tag is its hash.
type KeyTable struct {
	slots []slot
	shift uint
	count int32
	form  keyForm
	// stored holds the keys by id, unless they are words.
	stored rowKeys
	// nullID is the id of NULL, or -1, where the form cannot express it.
	nullID int32
}

// A slot is 12 bytes, with its tag in halves to avoid padding.
type slot struct {
	low, high uint32
	// next is the id plus one, and 0 in an empty slot.
	next int32
}

func (s slot) tag() uint64 { return uint64(s.high)<<32 | uint64(s.low) }

type keyForm uint8

const (
	encodedForm keyForm = iota
	wordForm
	bytesForm
)

// scratch holds the working space of one call.
type scratch struct {
	tags []uint64
	keys rowKeys
	ids  []int32
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// NewKeyTable returns an empty table for keys of one or more columns.
func NewKeyTable(types []schema.Type) *KeyTable {
	t := &KeyTable{nullID: -1, stored: rowKeys{offsets: []int{0}}}
	if len(types) == 1 {
		if kind := types[0].Kind; kind == schema.String || kind == schema.Binary {
			t.form = bytesForm
		} else if wordWidth(types[0].Arrow()) > 0 {
			t.form = wordForm
		}
	}
	t.Grow(16)
	return t
}

// Len returns the number of distinct keys.
func (t *KeyTable) Len() int { return int(t.count) }

// Size returns the bytes that the table holds.
func (t *KeyTable) Size() int64 { return 12*int64(len(t.slots)) + t.stored.size() }

// Grow makes room for n keys in all.
func (t *KeyTable) Grow(n int) {
	if 2*n <= len(t.slots) {
		return
	}
	old, order := t.slots, bits.Len(uint(2*n-1))
	t.slots, t.shift = make([]slot, 1<<order), uint(64-order)
	for _, s := range old {
		if s.next != 0 {
			p := t.home(s.tag())
			for t.slots[p].next != 0 {
				p = (p + 1) & (len(t.slots) - 1)
			}
			t.slots[p] = s
		}
	}
}

func (t *KeyTable) home(tag uint64) int { return int(mix(tag) >> (t.shift & 63)) }

// Insert returns the id of each row of keys, reusing ids, and adds the keys
// that are new.
func (t *KeyTable) Insert(keys []arrow.Array, ids []int32) []int32 { return t.lookUp(keys, ids, true) }

// Find is like Insert but gives -1 for a key that is absent. Calls of Find may
// run at the same time.
func (t *KeyTable) Find(keys []arrow.Array, ids []int32) []int32 { return t.lookUp(keys, ids, false) }

func (t *KeyTable) lookUp(keys []arrow.Array, ids []int32, insert bool) []int32 {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	view, valid := t.prepare(s, keys)
	ids = resize(ids, len(s.tags))
	for i, tag := range s.tags {
		if valid != nil && !bitutil.BitIsSet(valid, i) {
			if insert && t.nullID < 0 {
				t.nullID = t.add(nil)
			}
			ids[i] = t.nullID
			continue
		}
		var key []byte
		if t.form != wordForm {
			key = view.at(i)
		}
		p := t.home(tag)
		at := t.slots[p]
		for at.next != 0 && (at.tag() != tag || t.form != wordForm && !bytes.Equal(key, t.stored.at(int(at.next-1)))) {
			p = (p + 1) & (len(t.slots) - 1)
			at = t.slots[p]
		}
		ids[i] = at.next - 1
		if insert && at.next == 0 {
			ids[i] = t.add(key)
			t.slots[p] = slot{uint32(tag), uint32(tag >> 32), t.count}
			if 2*t.Len() > len(t.slots) {
				t.Grow(t.Len())
			}
		}
	}
	return ids
}

// prepare fills s.tags. It returns the keys, unless they are words, and the
// validity of those whose form cannot express NULL.
func (t *KeyTable) prepare(s *scratch, keys []arrow.Array) (view rowKeys, valid []byte) {
	n := keys[0].Len()
	switch t.form {
	case wordForm:
		s.tags = words(keys[0], s.tags)
		return view, batch.Validity(keys[0])
	case bytesForm:
		offsets, data := batch.Bytes(keys[0])
		s.keys.offsets = resize(s.keys.offsets, len(offsets))
		for i, o := range offsets {
			s.keys.offsets[i] = int(o)
		}
		view, valid = rowKeys{s.keys.offsets, data}, batch.Validity(keys[0])
	default:
		s.keys.encode(keys, nil)
		view = s.keys
	}
	s.tags = resize(s.tags, n)
	for i := range s.tags {
		s.tags[i] = xxh3.Hash(view.at(i))
	}
	return view, valid
}

func (t *KeyTable) add(key []byte) int32 {
	if t.form != wordForm {
		t.stored.data = append(t.stored.data, key...)
		t.stored.offsets = append(t.stored.offsets, len(t.stored.data))
	}
	t.count++
	return t.count - 1
}
