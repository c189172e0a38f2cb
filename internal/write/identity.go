package write

import (
	"cmp"
	"math/big"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// Keys of the field metadata of an identity column.
const (
	identityMarkKey = "delta.identity.highWaterMark"
)

// IsIdentity reports whether f is an identity column.
func IsIdentity(f schema.Field) bool {
	return f.Metadata[schema.IdentityStartKey] != nil || f.Metadata[schema.IdentityStepKey] != nil
}

// IsComputed reports whether f is a generated or an identity column.
func IsComputed(f schema.Field) bool { return IsIdentity(f) || f.Text(schema.GenerationKey) != "" }

// IsAlwaysIdentity reports whether f is an identity column that takes no value from a writer.
func IsAlwaysIdentity(f schema.Field) bool {
	return IsIdentity(f) && f.Metadata[schema.IdentityExplicitKey] != true
}

// An identity hands out the values of one identity column. It counts without
// bound, so that running out is noticed and never wraps.
type identity struct {
	name     string
	step     int64
	explicit bool

	mu   sync.Mutex
	next *big.Int
	// last is nil until it has handed out a value. The count values from first up
	// to it have been.
	last         *int64
	first, count int64
	// overtaken says that its values have been taken by another writer before.
	overtaken bool
}

func newIdentity(f schema.Field) (*identity, error) {
	start, hasStart := f.Int(schema.IdentityStartKey)
	step, _ := f.Int(schema.IdentityStepKey)
	if !hasStart || step == 0 || f.Type.Kind != schema.Long || f.Text(schema.GenerationKey) != "" || f.Text(schema.DefaultKey) != "" {
		return nil, deltaerr.InvalidIdentity.Errorf("identity column %s must be a bigint with a start, a step that is not 0, and no default or generation expression", schema.Quote(f.Name))
	}
	id := &identity{name: f.Name, step: step, explicit: !IsAlwaysIdentity(f), next: big.NewInt(start)}
	// The first start + k*step beyond the mark, which need not be of that form.
	if mark, ok := f.Int(identityMarkKey); ok && (mark == start || mark > start == (step > 0)) {
		k := new(big.Int).Sub(big.NewInt(mark), id.next)
		k.Quo(k, big.NewInt(step)).Add(k, big.NewInt(1))
		id.next.Add(id.next, k.Mul(k, big.NewInt(step)))
	}
	return id, nil
}

func (id *identity) take(n int) (arrow.Array, error) {
	values := make([]int64, n)
	if n > 0 {
		id.mu.Lock()
		defer id.mu.Unlock()
		last := big.NewInt(int64(n - 1))
		last.Mul(last, big.NewInt(id.step)).Add(last, id.next)
		if !last.IsInt64() {
			return nil, deltaerr.IdentityExhausted.Errorf("identity column %s has run out of bigint values", schema.Quote(id.name))
		}
		first := id.next.Int64()
		if id.last == nil {
			id.first = first
		}
		id.count += int64(n)
		for i := range values {
			values[i] = first + int64(i)*id.step
		}
		id.last = new(last.Int64())
		id.next = last.Add(last, big.NewInt(id.step))
	}
	return batch.FromValues(arrow.PrimitiveTypes.Int64, values, nil), nil
}

// overlaps reports whether a table, whose next value is that of theirs, has used
// values that id has handed out.
func (id *identity) overlaps(theirs *identity) bool {
	return id.last != nil && theirs.next.Cmp(big.NewInt(id.first)) == cmp.Compare(id.step, 0)
}

// restart forgets the values that were handed out, and goes on from theirs.
//
// A writer that is overtaken twice is slower than the others, and would be
// overtaken for ever. So it then leaves them as many values as it needs itself,
// and its own stay free until they have used those.
func (id *identity) restart(theirs *identity) {
	id.next = theirs.next
	if id.overtaken {
		gap := new(big.Int).Mul(big.NewInt(id.count), big.NewInt(id.step))
		id.next.Add(id.next, gap)
	}
	id.overtaken = id.overtaken || id.last != nil
	id.last = nil
	id.count = 0
}

// marked returns f with its high-water mark, and whether that has moved.
func (id *identity) marked(f schema.Field) (schema.Field, bool) {
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.last == nil {
		return f, false
	}
	return f.With(identityMarkKey, *id.last), true
}
