package storagetest

import (
	"slices"
	"strings"
	"sync"

	"github.com/deltastore/deltastore/storage"
)

// A Counter records the calls made to the stores that it wraps. The zero value
// is ready to use, from any goroutine.
type Counter struct {
	mu    sync.Mutex
	calls []Call
}

// Wrap returns store with its calls recorded.
func (c *Counter) Wrap(store storage.Store) storage.Store {
	return Intercept(store, func(call Call, do func() error) error {
		c.mu.Lock()
		c.calls = append(c.calls, call)
		c.mu.Unlock()
		return do()
	})
}

// Calls returns the calls of one method, or all for "", whose keys contain part.
func (c *Counter) Calls(op, part string) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(call Call) bool {
		return op != "" && call.Op != op || !strings.Contains(call.Key, part)
	})
}

// Count returns how many calls [Counter.Calls] would.
func (c *Counter) Count(op, part string) int { return len(c.Calls(op, part)) }

// Reset forgets the calls so far.
func (c *Counter) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = nil
}
