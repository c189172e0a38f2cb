package parallel

import (
	"context"
	"time"
)

// Sleep waits for a while. It returns early, with ctx's error, if that ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// IsClosed reports, without waiting, whether a channel that is only ever closed has been.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
