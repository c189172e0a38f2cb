// Package avrotest is a schema registry for tests, on loopback.
package avrotest

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/twmb/avro"
)

// A Registry answers as Confluent's does.
type Registry struct {
	URL string

	mu       sync.Mutex
	entries  map[string]entry
	requests int
}

// A Reference names a version of a subject.
type Reference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

type entry struct {
	Schema     string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
}

// NewRegistry starts one that has no schemas, and stops with the test.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{entries: map[string]entry{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Add gives a schema an id.
func (r *Registry) Add(id uint32, schema string, references ...Reference) {
	r.put(fmt.Sprint("/schemas/ids/", id), entry{Schema: schema, References: references})
}

// AddVersion adds a schema that others can refer to.
func (r *Registry) AddVersion(at Reference, schema string, references ...Reference) {
	r.put(fmt.Sprintf("/subjects/%s/versions/%d", at.Subject, at.Version), entry{Schema: schema, References: references})
}

func (r *Registry) put(path string, e entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries[path] = e
}

// Requests counts those so far.
func (r *Registry) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	var answer any
	answer, ok := r.entries[request.URL.Path]
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		answer = map[string]any{"error_code": 40403, "message": "Schema not found"}
	}
	_ = json.NewEncoder(w).Encode(answer) // The client reports what it misses.
}

// Encode returns a Go value in the wire format, by a schema that refers to no other.
func (r *Registry) Encode(t testing.TB, id uint32, value any) []byte {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	schema, err := avro.Parse(r.entries[fmt.Sprint("/schemas/ids/", id)].Schema)
	if err != nil {
		t.Fatal(err)
	}
	body, err := schema.Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	return Frame(id, string(body))
}

// Frame puts the wire format's header before a body.
func Frame(id uint32, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), body...)
}
