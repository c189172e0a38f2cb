// Package retry is the loop in which a writer tries again after losing a race.
//
// It is the inner part of package commit, and knows nothing of tables, so that
// package txlog can run it for a program that commits to a log directly.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/parallel"
)

const (
	// MaxAdvances bounds how often a change moves on to a later version. Each move is
	// cheap, and means that another writer succeeded, so the bound is only there to end
	// the wait of a writer that is always the slowest.
	MaxAdvances = 10_000
	// MaxAttempts bounds how often a change is planned. It is far more than many writers
	// of one row need: each conflict means that another has won, and the waits soon
	// spread the rest out.
	MaxAttempts = 100

	// A wait is random, up to the time that the attempt took multiplied by the number
	// of conflicts: that many rivals could each take a turn in it. minWait stands in for
	// an attempt too quick to measure, and maxWait keeps a slow one from idling.
	minWait = 5 * time.Millisecond
	maxWait = 10 * time.Second
	// maxBurst is how many attempts may follow one another with no wait.
	maxBurst = 8
)

// Next says what must follow a try.
type Next int

const (
	// Stop ends the loop with the try's error, or with none.
	Stop Next = iota
	// Advance tries the same change at a later version, since no winner conflicts.
	Advance
	// Resume plans again after a conflict, where waiting would only add to the work.
	Resume
	// ResumeContested is Resume where the winners changed the same files.
	ResumeContested
	// Restart plans again after a conflict, from the beginning.
	Restart
)

// waits reports whether to pause after so many conflicts.
//
// A pause helps where writers keep changing the same files, since the others pause too.
// It does not help against writers that only add rows: they lose to nobody, and each of
// their commits is more to catch up with. But the winners may be a crowd of writers like
// this one, such as inserts that all need identity values, so each burst ends in a pause.
func (n Next) waits(conflicts int) bool {
	switch n {
	case Resume:
		return conflicts%maxBurst == 0
	case ResumeContested:
		return conflicts > 1
	default:
		return true
	}
}

// Loop calls try until that says Stop. With any other answer, try returns the error that
// made it lose, and Loop returns that one when it gives up.
//
// If try itself fails because a Loop gave up, this one stops too, so that the bounds
// never multiply. It also stops if a commit may have landed, whatever the cause of that
// doubt looks like, since another try could commit the same rows twice.
func Loop(ctx context.Context, try func() (Next, error)) error {
	var advances, conflicts int
	planned := time.Now()
	for {
		next, err := try()
		_, gaveUp := errors.AsType[*exhausted](err)
		if next == Stop || gaveUp || errors.Is(err, deltaerr.ErrCommitUnknown) {
			return err
		}
		if next == Advance {
			advances++
			if advances == MaxAdvances {
				return &exhausted{tries: advances, last: err}
			}
			continue
		}

		conflicts++
		if conflicts == MaxAttempts {
			return &exhausted{tries: conflicts, last: err}
		}
		if next.waits(conflicts) {
			limit := max(time.Since(planned), minWait) * time.Duration(conflicts)
			_ = parallel.Sleep(ctx, rand.N(min(limit, maxWait))) // The context is checked next.
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		planned = time.Now()
	}
}

// exhausted is the error of a loop that gave up.
type exhausted struct {
	tries int
	last  error
}

func (e *exhausted) Error() string {
	return fmt.Sprintf("gave up after %d attempts: %v", e.tries, e.last)
}
func (e *exhausted) Unwrap() error { return e.last }
