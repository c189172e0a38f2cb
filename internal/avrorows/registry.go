// Package avrorows reads Avro records in Confluent's wire format, whose schemas are in a
// registry. They become batches, or JSON for Debezium's events.
//
// github.com/twmb/avro parses the schemas. Records are read here, straight into columns.
package avrorows

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/avro"

	"github.com/deltastore/deltastore/deltaerr"
)

var (
	// ErrUnavailable marks a failure of the registry that may pass.
	ErrUnavailable = errors.New("the schema registry is unavailable")
	// ErrBadRecord marks a record that cannot be read, whether for its bytes or its schema.
	ErrBadRecord = errors.New("bad Avro record")
)

// A badRecord matches [ErrBadRecord], and reads as its cause.
type badRecord struct{ error }

func (b badRecord) Unwrap() []error { return []error{b.error, ErrBadRecord} }

const (
	// maxSchemaBytes bounds a schema together with those that it refers to.
	maxSchemaBytes = 8 << 20
	maxReferences  = 200
	// maxCached bounds the cache, as a topic of noise would name ids without end.
	maxCached      = 1000
	requestTimeout = 30 * time.Second
	// missingFor is how long an id is taken to be unknown. A replica may only be behind.
	missingFor = time.Second
)

// RegistryOptions say how to reach a registry.
type RegistryOptions struct {
	// URL may hold a user and a password, which User and Password outrank.
	URL            string
	User, Password string
	// TLS is nil for the system's certificates.
	TLS *tls.Config
}

// A Registry reads records by the schemas that it fetches and keeps. It is safe for
// concurrent use.
type Registry struct {
	// base holds no credentials.
	base           string
	user, password string
	client         *http.Client

	mu    sync.Mutex
	cache map[uint32]cached
}

// A cached schema may be one that no record can be read by.
type cached struct {
	writer  *writer
	err     error
	expires time.Time
}

// NewRegistry checks the options, and makes no request.
func NewRegistry(opts RegistryOptions) (*Registry, error) {
	// What cannot be parsed is not shown, as nothing tells where its password ends.
	u, err := url.Parse(opts.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(opts.URL, "?#") || strings.Contains(u.Path, "@") {
		return nil, deltaerr.InvalidArgument.Errorf("the schema registry's address must be http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with the password percent-encoded")
	}
	password, _ := u.User.Password()
	r := &Registry{user: cmp.Or(opts.User, u.User.Username()), password: cmp.Or(opts.Password, password), cache: map[uint32]cached{}}
	u.User = nil
	r.base = strings.TrimRight(u.String(), "/")
	r.client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: opts.TLS, IdleConnTimeout: time.Minute},
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return r, nil
}

// String returns the registry's address, without credentials.
func (r *Registry) String() string { return r.base }

// Close ends the connections.
func (r *Registry) Close() { r.client.CloseIdleConnections() }

// writer returns the schema of an id.
func (r *Registry) writer(ctx context.Context, id uint32) (*writer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c, ok := r.cache[id]; ok && (c.expires.IsZero() || time.Now().Before(c.expires)) {
		return c.writer, c.err
	}
	var c cached
	c.writer, c.err = r.fetchWriter(ctx, id)
	if c.err != nil {
		c.err = fmt.Errorf("schema %d: %w", id, c.err)
	}
	if c.err != nil && !errors.Is(c.err, ErrBadRecord) {
		return nil, c.err
	}
	if errors.Is(c.err, errNoSchema) {
		c.expires = time.Now().Add(missingFor)
	}
	if len(r.cache) >= maxCached {
		clear(r.cache)
	}
	r.cache[id] = c
	return c.writer, c.err
}

func (r *Registry) fetchWriter(ctx context.Context, id uint32) (*writer, error) {
	f := fetch{Registry: r, seen: map[string]bool{}, bytesLeft: maxSchemaBytes}
	parsed, err := f.schema(ctx, fmt.Sprint("/schemas/ids/", id))
	if err != nil {
		return nil, err
	}
	w, err := newWriter(id, parsed)
	if err != nil {
		return nil, badRecord{err}
	}
	return w, nil
}

// A fetch gets one schema, and those that it refers to.
type fetch struct {
	*Registry
	names     avro.SchemaCache
	seen      map[string]bool
	bytesLeft int64
}

// An answer is the registry's, to a request that succeeds or one that fails.
type answer struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ErrorCode int `json:"error_code"`
}

func (f *fetch) schema(ctx context.Context, path string) (*avro.Schema, error) {
	a, err := f.get(ctx, path)
	if err != nil {
		return nil, err
	}
	if a.SchemaType != "" && a.SchemaType != "AVRO" {
		return nil, badRecord{deltaerr.UnsupportedFeature.Errorf("it is of the type %.20q, and only Avro is supported", a.SchemaType)}
	}
	for _, reference := range a.References {
		// A deleted version still serves the schemas that refer to it.
		path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(reference.Subject), reference.Version)
		if f.seen[path] {
			continue
		}
		f.seen[path] = true
		if len(f.seen) > maxReferences {
			return nil, badRecord{deltaerr.LimitExceeded.Errorf("it refers to more than %d others", maxReferences)}
		}
		if _, err := f.schema(ctx, path); err != nil {
			return nil, inReference(reference.Subject, err)
		}
	}
	parsed, err := parseSchema(&f.names, a.Schema)
	if err != nil {
		return nil, badRecord{deltaerr.InvalidSchema.Errorf("it cannot be parsed: %w", err)}
	}
	return parsed, nil
}

// inReference names the subject that has a fault, and not those that lead to it.
func inReference(subject string, err error) error {
	if _, ok := errors.AsType[referenceError](err); ok {
		return err
	}
	return referenceError{fmt.Errorf("its reference to %.100q: %w", subject, err)}
}

type referenceError struct{ error }

func (e referenceError) Unwrap() error { return e.error }

var errNoSchema = errors.New("no such schema")

func (f *fetch) get(ctx context.Context, path string) (answer, error) {
	status, body, err := f.request(ctx, path)
	if err != nil {
		return answer{}, f.failed(ctx, err)
	}
	f.bytesLeft -= int64(len(body))
	var a answer
	isJSON := json.Unmarshal(body, &a) == nil
	// The server's own words are not passed on, since they might repeat the credentials.
	said := fmt.Sprintf("%s answered %d %s", f.base, status, http.StatusText(status))
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return a, fmt.Errorf("%w: %s", ErrUnavailable, said)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		advice := deltaerr.Advice{deltaerr.Do("check its user and password")}
		return a, deltaerr.InvalidArgument.Advise(advice, "the schema registry %s", said)
	case status == http.StatusNotFound && a.ErrorCode/100 == http.StatusNotFound:
		// Codes such as 40403 are the registry's. A plain 404 means a wrong address.
		return a, badRecord{deltaerr.MalformedRecord.Errorf("the registry %s has %w", f.base, errNoSchema)}
	case status == http.StatusOK && f.bytesLeft < 0:
		return a, badRecord{deltaerr.LimitExceeded.Errorf("it takes more than %d MiB", maxSchemaBytes>>20)}
	case status != http.StatusOK, !isJSON, a.Schema == "":
		advice := deltaerr.Advice{deltaerr.Do("check the registry's address, as no redirect is followed")}
		return a, deltaerr.InvalidArgument.Advise(advice, "%s, with no schema", said)
	}
	return a, nil
}

func (f *fetch) request(ctx context.Context, path string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.base+path, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if f.user != "" || f.password != "" {
		request.SetBasicAuth(f.user, f.password)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, f.bytesLeft+1))
	return response.StatusCode, body, err
}

// failed sorts the error of a request that got no whole answer.
func (r *Registry) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	isTLSAlert := operation != nil && operation.Op == "remote error"
	if isUntrusted || isNotTLS || isTLSAlert || errors.Is(err, http.ErrSchemeMismatch) {
		return deltaerr.InvalidArgument.Errorf("connecting to the schema registry %s: %w", r.base, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, r.base, err)
}
