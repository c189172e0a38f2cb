package parallel

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if err := Sleep(ctx, time.Nanosecond); err != nil {
		t.Errorf("a whole sleep gave %v", err)
	}
	cancel()
	if err := Sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled sleep gave %v", err)
	}
}

func TestIsClosed(t *testing.T) {
	c := make(chan struct{})
	if IsClosed(c) || IsClosed(nil) {
		t.Error("an open or nil channel counts as closed")
	}
	close(c)
	if !IsClosed(c) {
		t.Error("a closed channel counts as open")
	}
}
