package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

// The wait doubles with each attempt, so they span about five seconds: enough for a
// throttled prefix or a restarting server, and soon over if the server is gone.
const (
	MaxAttempts  = 8
	firstBackoff = 50 * time.Millisecond
	MaxBackoff   = 5 * time.Second
)

// A Refusal is an error answer. Only its status and code are ever shown, since
// the text that comes with them may quote keys and signatures.
type Refusal struct {
	Status int
	Code   string
}

func (r Refusal) answer() string {
	text := fmt.Sprintf("%d %s", r.Status, http.StatusText(r.Status))
	if r.Code != "" {
		text += fmt.Sprintf(" (%q)", r.Code)
	}
	return text
}

func (r Refusal) Error() string {
	text := "the server answered " + r.answer()
	switch {
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden:
		return text + "; check the credentials and what they permit"
	case r.Status == http.StatusMovedPermanently, r.Code == "AuthorizationHeaderMalformed":
		return text + "; set AWS_REGION to the bucket's region"
	}
	return text
}

// Is matches the errors of package fs.
func (r Refusal) Is(target error) bool {
	switch r.Status {
	case http.StatusNotFound:
		return target == fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == fs.ErrPermission
	}
	return false
}

// errAgain marks a failure that is known to be worth another attempt.
var errAgain = errors.New("interrupted")

// Interrupted marks err as worth another attempt.
func Interrupted(err error) error { return fmt.Errorf("%w: %w", errAgain, err) }

// Transient reports whether a request that gave err is worth another attempt.
func Transient(b Bucket, err error) bool {
	switch r := b.Refusal(err); r.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case 0:
	default:
		return r.Code == "RequestTimeout" // S3 sends it with status 400.
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, errAgain) || errors.Is(err, io.ErrUnexpectedEOF)
}

// retry makes a request until it succeeds or fails for good, with back-off.
func (s *store) retry(ctx context.Context, op, name string, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := ctx.Err()
		if err == nil {
			err = request()
		}
		if err == nil || attempt == MaxAttempts || ctx.Err() != nil || !Transient(s.bucket, err) {
			return s.describe(ctx, op, name, err)
		}
		select {
		case <-time.After(RetryDelay(s.backoff, attempt)):
		case <-ctx.Done():
		}
	}
}

// RetryDelay returns the wait after a failed attempt, counted from 1.
func RetryDelay(first time.Duration, attempt int) time.Duration {
	limit := min(first<<(attempt-1), MaxBackoff)
	return limit/2 + rand.N(limit/2)
}

// describe turns an SDK's error into one that holds no credential. It does not
// wrap the original, which does, but carries a scrubbed copy.
func (s *store) describe(ctx context.Context, op, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return &fs.PathError{Op: op, Path: s.url(name), Err: ctx.Err()}
	}
	failure := &requestError{sdk: s.bucket.Scrub(err), transient: Transient(s.bucket, err)}
	stall, stalled := errors.AsType[StallError](err)
	token, lacksToken := errors.AsType[*TokenError](failure.sdk)
	switch r := s.bucket.Refusal(err); {
	case lacksToken:
		failure.shown = token
	case r.Code == "NoSuchBucket", r.Code == "ContainerNotFound", r.Status == http.StatusNotFound && op == "list":
		failure.shown = deltaerr.PathNotFound.Errorf("%s does not exist; check its name, or create it first", s.root)
		return failure
	case r.Status != 0:
		failure.shown = r
	case stalled:
		failure.shown = stall
	default:
		failure.shown = errors.New(redact(err.Error()))
	}
	return &fs.PathError{Op: op, Path: s.url(name), Err: failure}
}

// A requestError lets [errors.As] reach the SDK's error, but not [errors.Is]: a
// socket's "permission denied" must not pass for the server's.
type requestError struct {
	shown     error
	sdk       error
	transient bool
}

func (e *requestError) Error() string        { return e.shown.Error() }
func (e *requestError) Unwrap() error        { return e.shown }
func (e *requestError) Is(target error) bool { return e.transient && target == storage.ErrUnavailable }
func (e *requestError) As(target any) bool   { return errors.As(e.sdk, target) }

// indefinite returns an error with the text and the SDK's error of err, but that is no refusal.
func indefinite(err error) error {
	failure := &requestError{shown: errors.New(err.Error())}
	if described, ok := errors.AsType[*requestError](err); ok {
		failure.sdk = described.sdk
		failure.transient = described.transient
	}
	return failure
}

// StatusOf returns the status of the refusal that a store's error reports, or 0.
func StatusOf(err error) int {
	r, _ := errors.AsType[Refusal](err)
	return r.Status
}
