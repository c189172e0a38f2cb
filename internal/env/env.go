// Package env holds the settings and the memory budget that operations share.
package env

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// DefaultMemoryLimit is the budget of an Env that is given none.
const DefaultMemoryLimit = 1 << 30

// An Env is immutable, apart from its budget, and safe for concurrent use.
type Env struct {
	// Zone is the session time zone. It is never the machine's.
	Zone   *time.Location
	Clock  func() time.Time
	Logger *slog.Logger
	Memory *Budget
	// TempDir holds spill files; "" means the system's folder.
	TempDir string
	// Progress is told of work done, from any goroutine.
	Progress func(Progress)
}

// Progress reports one stage of an operation.
type Progress struct {
	// Stage is a word for users, such as "reading".
	Stage string
	// Done and Total count bytes. Total is 0 when unknown.
	Done, Total int64
}

// New returns an Env with the defaults.
func New() *Env {
	return &Env{
		Zone:     time.UTC,
		Clock:    time.Now,
		Logger:   slog.New(slog.DiscardHandler),
		Memory:   NewBudget(DefaultMemoryLimit),
		Progress: func(Progress) {},
	}
}

// A Budget accounts for the memory that operators hold on to. One that is
// refused spills or flushes; none waits, so they cannot deadlock.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Limit returns the budget's size.
func (b *Budget) Limit() int64 { return b.limit }

// Reserve takes n bytes, or takes nothing and reports false.
func (b *Budget) Reserve(n int64) bool {
	if b.used.Add(n) > b.limit {
		b.used.Add(-n)
		return false
	}
	return true
}

// Release gives back n reserved bytes.
func (b *Budget) Release(n int64) { b.used.Add(-n) }
