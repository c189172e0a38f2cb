package cloud

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
)

// These tests make a server misbehave. interop/cloud runs real ones.

// serve returns a store of the scheme whose requests all go to handler.
func serve(t *testing.T, scheme string, handler http.HandlerFunc) storage.Store {
	return newServer(t, handler).store(t, scheme+"://"+strings.ToLower(rand.Text())+"/table")
}

// A fakeS3 keeps objects with their claims.
type fakeS3 struct {
	ignoreCondition bool

	mu      sync.Mutex
	objects map[string]fakeObject
}

type fakeObject struct {
	data  []byte
	claim string
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const claimHeader = "X-Amz-Meta-" + objectstore.ClaimKey
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.objects == nil {
		f.objects = map[string]fakeObject{}
	}
	switch object, exists := f.objects[r.URL.Path]; {
	case r.Method == http.MethodDelete:
		delete(f.objects, r.URL.Path)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*" && !f.ignoreCondition:
		w.WriteHeader(http.StatusPreconditionFailed)
	case r.Method == http.MethodPut:
		data, _ := io.ReadAll(r.Body)
		f.objects[r.URL.Path] = fakeObject{data, r.Header.Get(claimHeader)}
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set(claimHeader, object.claim)
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(object.data))
	}
}

// scripted serves the first requests for "table/file" by steps, and others properly.
func scripted(t *testing.T, f *fakeS3, steps ...http.HandlerFunc) storage.Store {
	pending := make(chan http.HandlerFunc, len(steps))
	for _, step := range steps {
		pending <- step
	}
	close(pending)
	return serve(t, "s3", func(w http.ResponseWriter, r *http.Request) {
		step := f.ServeHTTP
		if strings.HasSuffix(r.URL.Path, "/table/file") {
			if next, ok := <-pending; ok {
				step = next
			}
		}
		step(w, r)
	})
}

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (f *fakeS3) loseReply(w http.ResponseWriter, r *http.Request) {
	f.ServeHTTP(httptest.NewRecorder(), r)
	hangUp(w, r)
}

func TestServerThatIgnoresTheConditionIsRefused(t *testing.T) {
	f := &fakeS3{ignoreCondition: true}
	for _, s := range []storage.Store{scripted(t, f), serve(t, "s3", answer(http.StatusNotImplemented))} {
		s.(storage.Preparer).Prepare(t.Context(), "log")
		if err := s.PutIfAbsent(t.Context(), "file", nil); !errors.Is(err, deltaerr.ErrUnsupported) || len(f.objects) != 0 {
			t.Errorf("got %v, leaving %v", err, f.objects)
		}
	}
}

func TestPreparedPutIsOneRequest(t *testing.T) {
	f, requests := new(fakeS3), new(atomic.Int64)
	s := serve(t, "s3", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		f.ServeHTTP(w, r)
	})
	s.(storage.Preparer).Prepare(t.Context(), "log")
	requests.Store(0)
	if err := s.PutIfAbsent(t.Context(), "log/file", nil); err != nil || requests.Load() != 1 || len(f.objects) != 1 {
		t.Errorf("got %v after %d requests, leaving %v", err, requests.Load(), f.objects)
	}
}

func TestPutIfAbsentWinsOnce(t *testing.T) {
	f := new(fakeS3)
	for name, steps := range map[string][]http.HandlerFunc{
		"reply lost":                   {f.loseReply},
		"collision with a failing put": {answer(http.StatusConflict)},
		"throttled":                    {answer(http.StatusServiceUnavailable), answer(http.StatusTooManyRequests), hangUp},
	} {
		s := scripted(t, f, steps...)
		if err := s.PutIfAbsent(t.Context(), "file", []byte("same")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := s.PutIfAbsent(t.Context(), "file", []byte("same")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: the second put gave %v", name, err)
		}
	}
}

func TestRefusalAfterALostReplyIsNotDefinite(t *testing.T) {
	f := new(fakeS3)
	if err := scripted(t, f, answer(http.StatusForbidden)).PutIfAbsent(t.Context(), "file", nil); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("refused at once: %v", err)
	}
	if err := scripted(t, f, f.loseReply, answer(http.StatusForbidden)).PutIfAbsent(t.Context(), "file", nil); err == nil || errors.Is(err, fs.ErrPermission) {
		t.Errorf("refused after landing: %v", err)
	}
}

func TestReadThatBreaksOffIsContinued(t *testing.T) {
	f := new(fakeS3)
	breakOff := func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		f.ServeHTTP(whole, r)
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:3])
	}
	s := scripted(t, f, f.ServeHTTP, breakOff, f.ServeHTTP, breakOff, breakOff)
	if err := storage.Put(t.Context(), s, "file", []byte("0123456789")); err != nil {
		t.Fatal(err)
	}
	if data, err := s.Get(t.Context(), "file"); string(data) != "0123456789" {
		t.Errorf("Get: %q, %v", data, err)
	}
	r, _ := s.Open(t.Context(), "file")
	p := make([]byte, 8)
	if _, err := r.ReadAt(p, 1); err != nil || string(p) != "12345678" {
		t.Errorf("ReadAt: %q, %v", p, err)
	}
}

func TestHugeFileIsNotReadWhole(t *testing.T) {
	s := serve(t, "s3", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(storage.MaxGetSize+1))
	})
	if _, err := s.Get(t.Context(), "file"); !errors.Is(err, deltaerr.LimitExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestListingStartsAtTheServer(t *testing.T) {
	for scheme, parameter := range map[string]string{"s3": "start-after", "gs": "startOffset", "az": "startFrom"} {
		start := make(chan string, 1)
		s := serve(t, scheme, func(w http.ResponseWriter, r *http.Request) {
			start <- r.URL.Query().Get(parameter)
			w.WriteHeader(http.StatusForbidden)
		})
		_, _ = storage.Collect(s.List(t.Context(), storage.ListOptions{Dir: "log", After: "log/10"}))
		if got := <-start; got != "table/log/10" {
			t.Errorf("%s: %s is %q", scheme, parameter, got)
		}
	}
}

func TestFailuresHoldNoCredentialAndAreNotMissingFiles(t *testing.T) {
	quote := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>Denied</Code><Message>%s</Message></Error>", secret)
	}
	for _, scheme := range []string{"s3", "gs", "az"} {
		for _, handler := range []http.HandlerFunc{quote, hangUp} {
			wantFailuresWithoutSecret(t, serve(t, scheme, handler))
		}
	}
}

func wantFailuresWithoutSecret(t *testing.T, s storage.Store) {
	t.Helper()
	for _, err := range errorsOfEachCall(t, s) {
		if text := fmt.Sprint(err); !strings.Contains(text, s.Location()) || strings.Contains(text, secret) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", s.Location(), err)
		}
	}
}

func errorsOfEachCall(t *testing.T, s storage.Store) []error {
	ctx := t.Context()
	_, getErr := s.Get(ctx, "file")
	_, statErr := s.Stat(ctx, "file")
	_, listErr := storage.Collect(s.List(ctx, storage.ListOptions{}))
	return []error{getErr, statErr, listErr, storage.Put(ctx, s, "file", nil), s.PutIfAbsent(ctx, "file", nil), s.Delete(ctx, "file")}
}

func TestFailuresSayWhetherTheyMayPass(t *testing.T) {
	for _, scheme := range clouds {
		check := func(handler http.HandlerFunc, want bool) {
			for _, err := range errorsOfEachCall(t, serve(t, scheme, handler)) {
				if errors.Is(err, storage.ErrUnavailable) != want {
					t.Errorf("%v: want unavailable to be %t", err, want)
				}
			}
		}
		check(answer(http.StatusForbidden), false)
		check(answer(http.StatusServiceUnavailable), true)
		check(hangUp, true)
	}
}

func TestFailedUploadFailsTheWrite(t *testing.T) {
	for _, scheme := range []string{"s3", "gs", "az"} {
		err := storage.Put(t.Context(), serve(t, scheme, answer(http.StatusBadRequest)), "file", make([]byte, objectstore.PartSize+1))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", scheme, err)
		}
	}
}

func TestBadLocationsAreRefusedUnquoted(t *testing.T) {
	server := newServer(t, http.HandlerFunc(hangUp))
	for _, location := range []string{
		"s3://", "s3:/bucket", "s3://bucket/a/../b", "s3://bucket/a//b", "s3a://id:" + secret + "@bucket/t", "s3://id:" + secret + "/x@bucket",
		"az://container/t?sig=" + secret, "abfss://container/t", "wasbs://container@account/t", "gs://bucket:1/t",
	} {
		if _, err := server.open(t.Context(), location); !errors.Is(err, deltaerr.ErrInvalid) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestStoresOfABucketShareAConnection(t *testing.T) {
	m := newMock()
	var requests atomic.Int64
	server := newServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		m.ServeHTTP(w, r)
	}))
	a := server.store(t, "s3://bucket/table")
	must(t, a.PutIfAbsent(t.Context(), "file", nil))
	requests.Store(0)
	b := server.store(t, a.Location()+"_other/")
	must(t, b.PutIfAbsent(t.Context(), "file", nil))
	if requests.Load() != 1 || b.Location() != a.Location()+"_other" {
		t.Errorf("a put in %s took %d requests", b.Location(), requests.Load())
	}
}
