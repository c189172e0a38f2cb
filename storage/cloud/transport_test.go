package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
)

var clouds = []string{"s3", "gs", "az"}

func runOnFakeClock(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// A stall serves some of a request, and is followed by silence.
type stall func(m *mock, w http.ResponseWriter, r *http.Request)

func readNothing(*mock, http.ResponseWriter, *http.Request) {}

func actButSayNothing(m *mock, _ http.ResponseWriter, r *http.Request) {
	m.ServeHTTP(httptest.NewRecorder(), r)
}

func sendHalfOfReply(m *mock, w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	m.ServeHTTP(reply, r)
	if reply.Body.Len() == 0 || r.Method == http.MethodHead {
		return
	}
	writeHead(w, reply)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
}

// A stallingMock stalls the first attempt at each request.
type stallingMock struct {
	*mock
	stall stall
	// ended is closed with the test.
	ended <-chan struct{}
	seen  sync.Map
}

func (m *stallingMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, again := m.seen.LoadOrStore(r.Method+r.URL.String()+r.Header.Get("Content-Range"), true); again {
		m.mock.ServeHTTP(w, r)
		return
	}
	m.stall(m.mock, w, r)
	<-m.ended
}

// eachStall runs a test on each kind of bucket with each kind of stall.
func eachStall(t *testing.T, test func(t *testing.T, s storage.Store, m *stallingMock)) {
	for name, stall := range map[string]stall{"unread": readNothing, "unanswered": actButSayNothing, "midway": sendHalfOfReply} {
		for _, root := range []string{"s3://bucket", "s3://" + directoryBucket, "gs://bucket", "az://container"} {
			runOnFakeClock(t, root+"/"+name, func(t *testing.T) {
				m := &stallingMock{mock: newMock(), stall: stall, ended: t.Context().Done()}
				test(t, newPipeServer(t, m).store(t, root+"/table"), m)
			})
		}
	}
}

func TestStalledUploadIsRetried(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), objectstore.PartSize/10+1)
	eachStall(t, func(t *testing.T, s storage.Store, m *stallingMock) {
		must(t, storage.Put(t.Context(), s, "large", data))
		_, folder, _ := strings.Cut(s.Location(), "://")
		if got := m.get(folder + "/large").data; !bytes.Equal(got, data) {
			t.Errorf("stored %d bytes that are not the file's %d", len(got), len(data))
		}
	})
}

func TestStalledRequestsAreRetried(t *testing.T) { eachStall(t, useEveryRequest) }

func useEveryRequest(t *testing.T, s storage.Store, m *stallingMock) {
	ctx, next := t.Context(), m.seen.Clear
	must(t, storage.Put(ctx, s, "small", []byte("small")))
	next()
	must(t, s.PutIfAbsent(ctx, "commit", []byte("first")))
	next()
	if err := s.PutIfAbsent(ctx, "commit", []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second put gave %v", err)
	}
	next()
	if got, err := s.Get(ctx, "commit"); string(got) != "first" {
		t.Errorf("Get: %q, %v", got, err)
	}
	next()
	if got, err := readAt(t, s, "commit", 1, 4); got != "irst" {
		t.Errorf("ReadAt: %q, %v", got, err)
	}
	next()
	if info, err := s.Stat(ctx, "small"); info.Size != 5 {
		t.Errorf("Stat: %+v, %v", info, err)
	}
	next()
	must(t, s.Delete(ctx, "small"))
	next()
	// The scratch object of the first commit may be left.
	wantListing(t, s, storage.ListOptions{After: "a"}, "commit")
}

func readAt(t *testing.T, s storage.Store, key string, offset int64, length int) (string, error) {
	r, err := s.Open(t.Context(), key)
	must(t, err)
	defer r.Close()
	p := make([]byte, length)
	n, err := r.ReadAt(p, offset)
	return string(p[:n]), err
}

// wantListing expects a slash after the key of a folder.
func wantListing(t *testing.T, s storage.Store, opts storage.ListOptions, want ...string) {
	t.Helper()
	var got []string
	for info, err := range s.List(t.Context(), opts) {
		must(t, err)
		if info.IsDir {
			info.Key += "/"
		}
		got = append(got, info.Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("List(%+v) = %q, want %q", opts, got, want)
	}
}

func TestServerThatAlwaysStallsIsGivenUp(t *testing.T) {
	var tests sync.WaitGroup
	defer tests.Wait()
	for _, scheme := range clouds {
		server := newServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
		server.stallTimeout = time.Millisecond
		s := server.store(t, scheme+"://bucket/table")
		check := func(err error) {
			if text := fmt.Sprint(err); !strings.Contains(text, "stalled") || !strings.Contains(text, s.Location()) || strings.Contains(text, secret) {
				t.Errorf("%s: %v", scheme, err)
			}
			if !errors.Is(err, storage.ErrUnavailable) {
				t.Errorf("%s: %v does not say that it may pass", scheme, err)
			}
		}
		tests.Go(func() {
			_, err := s.Get(t.Context(), "file")
			check(err)
			check(storage.Put(t.Context(), s, "file", make([]byte, objectstore.PartSize+1)))
		})
	}
}

// A put that we have given up may reach the server at any later time.
func TestStalledPutThatLandsLateChangesNothing(t *testing.T) {
	for _, scheme := range clouds {
		for _, rivalWins := range []bool{false, true} {
			runOnFakeClock(t, fmt.Sprint(scheme, "/", rivalWins), func(t *testing.T) {
				m := newMock()
				var holdNext atomic.Bool
				held := make(chan func(), 1)
				server := newPipeServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, err := io.ReadAll(r.Body)
					if err != nil {
						return
					}
					if !holdNext.Swap(false) {
						m.answer(w, r, body)
						return
					}
					if rivalWins {
						m.set("bucket/table/commit", mockObject{data: []byte("theirs"), claim: "theirs"})
					}
					held <- func() { m.answer(httptest.NewRecorder(), r, body) }
					<-t.Context().Done()
				}))
				s := server.store(t, scheme+"://bucket/table")
				must(t, s.PutIfAbsent(t.Context(), "first", nil))

				holdNext.Store(true)
				err := s.PutIfAbsent(t.Context(), "commit", []byte("ours"))
				land := <-held
				land()
				want, wantErr := "ours", error(nil)
				if rivalWins {
					want, wantErr = "theirs", fs.ErrExist
				}
				if got, _ := s.Get(t.Context(), "commit"); string(got) != want || !errors.Is(err, wantErr) {
					t.Errorf("%s: the put gave %v, and the file holds %q, want %q", scheme, err, got, want)
				}
			})
		}
	}
}

func TestStalledTokenRequestIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMock()
		var asked atomic.Bool
		server := newPipeServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/token" && !asked.Swap(true):
				<-t.Context().Done()
			case r.URL.Path == "/token":
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"access_token": "dummy", "token_type": "Bearer", "expires_in": 3600}`)
			case r.Header.Get("Authorization") == "Bearer dummy":
				m.ServeHTTP(w, r)
			default:
				gcsError(w, http.StatusUnauthorized, "required")
			}
		}))
		credentials := filepath.Join(t.TempDir(), "credentials.json")
		text := fmt.Sprintf(`{"type": "authorized_user", "client_id": "id", "client_secret": "dummy", "refresh_token": "dummy", "token_uri": %q}`, server.URL+"/token")
		must(t, os.WriteFile(credentials, []byte(text), 0o600))
		setenv(t, map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": credentials, "STORAGE_EMULATOR_HOST": ""})
		must(t, storage.Put(t.Context(), server.store(t, "gs://bucket/table"), "file", nil))
	})
}

func TestWriterAndListerMayPause(t *testing.T) {
	for _, scheme := range clouds {
		runOnFakeClock(t, scheme, func(t *testing.T) {
			m := newMock()
			m.pageSize = 1
			m.set("bucket/table/other", mockObject{data: []byte("x")})
			s := newPipeServer(t, m).store(t, scheme+"://bucket/table")
			w, err := s.Create(t.Context(), "file")
			must(t, err)
			_, err = w.Write(make([]byte, objectstore.PartSize+1))
			must(t, err)
			time.Sleep(time.Hour)
			must(t, w.Close())
			var size int64
			for info, err := range s.List(t.Context(), storage.ListOptions{}) {
				must(t, err)
				size += info.Size
				time.Sleep(time.Hour)
			}
			if size != objectstore.PartSize+2 {
				t.Errorf("listed %d bytes", size)
			}
		})
	}
}
