package cloud

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/azure"
	"github.com/deltastore/deltastore/storage/gcs"
	"github.com/deltastore/deltastore/storage/s3"
)

const secret = "s3cr3t"

// A testServer is a server on loopback that gets every request of the stores that
// it opens, whichever host the request names.
type testServer struct {
	*httptest.Server
	// stallTimeout may be set until the first store is opened.
	stallTimeout time.Duration
	// dial, if set, takes the place of the network.
	dial    func() (net.Conn, error)
	usedTLS atomic.Bool
	// opener reaches every cloud with the credentials of the environment.
	opener func() storage.Opener
}

// newServer also sets the environment to dummy credentials for the server.
func newServer(t *testing.T, handler http.Handler) *testServer {
	return startServer(t, httptest.NewUnstartedServer(handler))
}

// newPipeServer is for a test on the fake clock of [synctest.Test], which moves only
// when all wait, and never while one waits on a socket. However busy the machine,
// a request then stalls only when the test means it to.
func newPipeServer(t *testing.T, handler http.Handler) *testServer {
	server := httptest.NewUnstartedServer(handler)
	open, closePipes := context.WithCancel(context.Background())
	listener := &pipeListener{server.Listener, make(chan net.Conn), open.Done(), closePipes}
	server.Listener = listener
	s := startServer(t, server)
	s.dial = listener.dial
	return s
}

// A pipeListener has the address of another, but its connections are in memory.
type pipeListener struct {
	net.Listener
	conns      chan net.Conn
	closed     <-chan struct{}
	closePipes func()
}

func (l *pipeListener) dial() (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closePipes()
	return l.Listener.Close()
}

func startServer(t *testing.T, server *httptest.Server) *testServer {
	server.Start()
	s := &testServer{Server: server, stallTimeout: objectstore.StallTimeout}
	t.Cleanup(s.Close)
	s.opener = sync.OnceValue(func() storage.Opener {
		open := azure.NewOpener(azure.Options{ClientOptions: azcore.ClientOptions{Transport: objectstore.NewClient(s.newTransport())}})
		open = gcs.NewOpener(gcs.Options{Transport: s.newTransport(), Others: open})
		return s3.NewOpener(s3.Options{Transport: s.newTransport(), Others: open})
	})
	host := s.Listener.Addr().String()
	setenv(t, map[string]string{
		"AWS_ENDPOINT_URL": s.URL, "AWS_ENDPOINT_URL_S3": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false", "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": secret, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": secret, "AWS_PROFILE": "", "AWS_CA_BUNDLE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"STORAGE_EMULATOR_HOST": "user:" + secret + "@" + host, "GCE_METADATA_HOST": host,
		"AZURE_STORAGE_ACCOUNT": "account", "AZURE_STORAGE_KEY": "", "AZURE_STORAGE_SAS_TOKEN": "sv=1&sig=" + secret,
		"AZURE_STORAGE_CONNECTION_STRING": "", "AZURE_STORAGEBLOB_CONNECTIONSTRING": "",
		"AZURE_STORAGE_IS_LOCAL_EMULATOR": "true", "AZURE_STORAGE_DOMAIN": host,
	})
	return s
}

func setenv(t *testing.T, values map[string]string) {
	for name, value := range values {
		t.Setenv(name, value)
	}
}

// network reaches the server, and nothing else.
func (s *testServer) network() *http.Transport {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		if s.dial != nil {
			return s.dial()
		}
		return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
	}
	dialTLS := func(ctx context.Context, network, address string) (net.Conn, error) {
		s.usedTLS.Store(true)
		return dial(ctx, network, address)
	}
	return &http.Transport{DialContext: dial, DialTLSContext: dialTLS}
}

func (s *testServer) newTransport() *objectstore.Transport {
	t := objectstore.NewTransport(s.network())
	t.StallTimeout = s.stallTimeout
	t.Backoff = time.Millisecond
	return t
}

func (s *testServer) open(ctx context.Context, location string) (storage.Store, error) {
	return s.opener()(ctx, location)
}

func (s *testServer) store(t *testing.T, location string) storage.Store {
	t.Helper()
	store, err := s.open(t.Context(), location)
	must(t, err)
	return store
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A mock serves the same objects as S3, GCS and Azure, each as its manual says.
type mock struct {
	// admitsAll turns off the check of Azure's credentials.
	admitsAll bool
	// hierarchical makes the Azure account one of ADLS Gen2.
	hierarchical bool
	// regions has the S3 buckets that are not in us-east-1.
	regions map[string]string
	// pageSize is the most entries in a page of a listing.
	pageSize int

	mu sync.Mutex
	// objects has the bucket at the start of each name.
	objects map[string]mockObject
	uploads map[string]*mockUpload
}

type mockObject struct {
	data            []byte
	claim           string
	contentEncoding string
	modified        time.Time
	// isFolder stands for Azure's metadata hdi_isfolder.
	isFolder bool
}

// A mockUpload is an object whose parts are arriving.
type mockUpload struct {
	name, claim string
	parts       map[string][]byte
	finished    bool
}

func newMock() *mock {
	return &mock{
		regions:  map[string]string{directoryBucket: "us-west-2"},
		pageSize: 3,
		objects:  map[string]mockObject{},
		uploads:  map[string]*mockUpload{},
	}
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	reply := httptest.NewRecorder()
	m.answer(reply, r, body)
	writeHead(w, reply)
	_, _ = w.Write(reply.Body.Bytes())
}

func (m *mock) answer(w http.ResponseWriter, r *http.Request, body []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case r.Header.Get("X-Ms-Version") != "":
		m.serveAzure(w, r, body)
	case strings.Contains(r.URL.Path, "/storage/v1/"):
		m.serveGCS(w, r, body)
	default:
		m.serveS3(w, r, body)
	}
}

func writeHead(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
}

func (m *mock) set(name string, object mockObject) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store(name, object)
}

func (m *mock) get(name string) mockObject {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.objects[name]
}

func (m *mock) store(name string, object mockObject) {
	if object.modified.IsZero() {
		object.modified = time.Now()
	}
	m.objects[name] = object
	for dir := path.Dir(name); m.hierarchical && strings.Contains(dir, "/"); dir = path.Dir(dir) {
		m.objects[dir] = mockObject{isFolder: true, modified: object.modified}
	}
}

// names returns the names of the objects that start with a prefix.
func (m *mock) names(prefix string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// A mockEntry is an object or a prefix in a listing.
type mockEntry struct {
	name     string
	isPrefix bool
	mockObject
}

// A mockListing is a request for a page.
type mockListing struct {
	bucket, prefix, delimiter string
	// from is the first name that may be listed, and token the last that has been.
	from, token string
	// sortKey gives the order.
	sortKey func(name string) string
}

func inByteOrder(name string) string { return name }

func inNoOrder(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

func (m *mock) page(l mockListing) (page []mockEntry, nextToken string) {
	entries := map[string]mockEntry{}
	for name, object := range m.objects {
		name, inBucket := strings.CutPrefix(name, l.bucket+"/")
		rest, inPrefix := strings.CutPrefix(name, l.prefix)
		if !inBucket || !inPrefix || l.from != "" && l.sortKey(name) < l.sortKey(l.from) {
			continue
		}
		entry := mockEntry{name: name, mockObject: object}
		folder, _, isBelow := strings.Cut(rest, "/")
		if l.delimiter != "" && (isBelow || m.hierarchical && object.isFolder) {
			entry = mockEntry{name: l.prefix + folder + "/", isPrefix: true}
		}
		if key := l.sortKey(entry.name); l.token == "" || key > l.sortKey(l.token) {
			entries[key] = entry
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if len(page) == m.pageSize {
			return page, page[len(page)-1].name
		}
		page = append(page, entries[key])
	}
	return page, ""
}

// generation differs with an object's bytes, as an ETag does.
func (o mockObject) generation() int64 { return int64(crc32.ChecksumIEEE(o.data)) + 1 }

// serveStored serves an object's stored bytes, or a range of them.
func serveStored(w http.ResponseWriter, r *http.Request, object mockObject) {
	if r.Header.Get("Range") != "" && len(object.data) == 0 {
		w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
		return
	}
	reply := httptest.NewRecorder()
	http.ServeContent(reply, r, "", object.modified, bytes.NewReader(object.data))
	if object.contentEncoding != "" && reply.Code < http.StatusMultipleChoices {
		w.Header().Set("Content-Encoding", object.contentEncoding)
	}
	writeHead(w, reply)
	_, _ = w.Write(reply.Body.Bytes())
}
