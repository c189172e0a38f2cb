package avrorows

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/avrorows/avrotest"
)

func TestReferencesAreFetchedOnce(t *testing.T) {
	server, r := start(t)
	money, left, right := avrotest.Reference{Subject: "a/b c?", Version: 2}, avrotest.Reference{Subject: "l", Version: 1}, avrotest.Reference{Subject: "r", Version: 1}
	server.AddVersion(money, `{"type": "fixed", "name": "x.Money", "size": 1, "logicalType": "decimal", "precision": 2, "scale": 1}`)
	server.AddVersion(left, recordOf("x.Left", "m", `"Money"`), money)
	server.AddVersion(right, recordOf("y.Right", "m", `"x.Money"`), money)
	server.Add(1, recordOf("x.Top", "l", `"Left"`, "r", `["null", "y.Right"]`), left, right)
	for range 2 {
		same(t, decode(t, r, frame(1, "\x01\x02\x02")), []string{"l struct<m:decimal(2,1)>, r struct<m:decimal(2,1)>", "{0.1}, {0.2}"})
	}
	same(t, server.Requests(), 4)
}

func TestReferencesEnd(t *testing.T) {
	server, r := start(t)
	version := func(n int) avrotest.Reference { return avrotest.Reference{Subject: "s", Version: n} }
	for n := range maxReferences + 1 {
		server.AddVersion(version(n), `"int"`, version(n+1))
	}
	server.AddVersion(version(-1), `"Other"`, version(-1))
	for i, want := range map[int]string{0: "more than 200", -1: "cannot be parsed", -2: `its reference to "s": the registry`} {
		id := uint32(10 + i)
		server.Add(id, `"int"`, version(i))
		if got := decode(t, r, frame(id, "\x00"))[0]; !strings.Contains(got, want) || len(got) > 300 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnswersAreSorted(t *testing.T) {
	elsewhere, _ := start(t, `"int"`)
	for _, c := range []struct {
		status int
		body   string
		want   error
	}{
		{500, "", ErrUnavailable},
		{429, "", ErrUnavailable},
		{401, `{"message": "secret is wrong"}`, deltaerr.InvalidArgument},
		{307, "", deltaerr.InvalidArgument},
		{404, "no such page", deltaerr.InvalidArgument},
		{404, `{"error_code": 404}`, deltaerr.InvalidArgument},
		{200, "<html>secret</html>", deltaerr.InvalidArgument},
		{404, `{"error_code": 40403}`, ErrBadRecord},
		{200, `{"schemaType": "PROTOBUF", "schema": "syntax"}`, ErrBadRecord},
		{200, strings.Repeat(" ", maxSchemaBytes) + `{"schema": "\"int\""}`, ErrBadRecord},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Location", elsewhere.URL+request.URL.Path)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		defer server.Close()
		r := client(t, RegistryOptions{URL: strings.Replace(server.URL, "//", "//me:secret@", 1)})
		_, bad, err := r.Decode(t.Context(), [][]byte{frame(1, "\x00")})
		same(t, len(bad) == 1, errors.Is(c.want, ErrBadRecord))
		if len(bad) == 1 {
			err = bad[0].Err
		}
		if !errors.Is(err, c.want) || strings.Contains(err.Error()+r.String(), "secret") {
			t.Errorf("%d %.40s: got %v, want %v", c.status, c.body, err, c.want)
		}
	}
	same(t, elsewhere.Requests(), 0)
}

func TestTLSPasswordAndOutage(t *testing.T) {
	schemas, _ := start(t, `"int"`)
	requests := 0
	server := httptest.NewUnstartedServer(http.StripPrefix("/api", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests++
		switch user, password, _ := request.BasicAuth(); {
		case user != "me" || password != "se/cret":
			w.WriteHeader(http.StatusUnauthorized)
		case requests == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			schemas.ServeHTTP(w, request)
		}
	})))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	want := func(ctx context.Context, r *Registry, id uint32, target error) {
		t.Helper()
		if _, err := r.AppendJSON(ctx, nil, frame(id, "\x00")); !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
	want(t.Context(), client(t, RegistryOptions{URL: server.URL}), 1, deltaerr.InvalidArgument)

	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AddCert(server.Certificate())
	r := client(t, RegistryOptions{URL: strings.Replace(server.URL, "//", "//me:old@", 1) + "/api/", Password: "se/cret", TLS: trusted})
	want(t.Context(), r, 1, ErrUnavailable)
	want(t.Context(), r, 1, nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	want(cancelled, r, 2, context.Canceled)
	server.Close()
	want(t.Context(), r, 1, nil)
	want(t.Context(), r, 2, ErrUnavailable)
}

func TestBadAddressIsNotShown(t *testing.T) {
	for _, address := range []string{"", "me:secret@127.0.0.1", "ftp://me:secret@127.0.0.1", "http://me:x/secret@127.0.0.1", "http://me:1/secret@127.0.0.1", "http://me:1#secret@127.0.0.1"} {
		if _, err := NewRegistry(RegistryOptions{URL: address}); !errors.Is(err, deltaerr.InvalidArgument) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
