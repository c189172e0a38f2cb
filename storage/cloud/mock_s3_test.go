package cloud

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"github.com/deltastore/deltastore/internal/objectstore"
)

const (
	s3ClaimHeader = "X-Amz-Meta-" + objectstore.ClaimKey
	sessionToken  = "session-" + secret
)

func s3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (m *mock) serveS3(w http.ResponseWriter, r *http.Request, body []byte) {
	address := r.URL.Path[1:]
	if strings.HasSuffix(r.Host, ".amazonaws.com") {
		bucket, _, _ := strings.Cut(r.Host, ".")
		address = bucket + r.URL.Path
	}
	bucket, key, _ := strings.Cut(address, "/")
	if !m.admitToS3(w, r, bucket, key) {
		return
	}
	if strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") {
		body, _ = io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(body)))
	}
	query := r.URL.Query()
	object, exists := m.objects[address]
	switch {
	case query.Has("list-type"):
		m.listS3(w, r, bucket)
	case query.Has("uploads"):
		id := rand.Text()
		m.uploads[id] = &mockUpload{name: address, claim: r.Header.Get(s3ClaimHeader), parts: map[string][]byte{}}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id)
	case query.Has("uploadId"):
		m.continueS3Upload(w, r, body)
	case key == "": // HeadBucket
	case r.Method == http.MethodDelete:
		delete(m.objects, address)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
		s3Error(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		m.store(address, mockObject{data: body, claim: r.Header.Get(s3ClaimHeader)})
	case !exists:
		s3Error(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set(s3ClaimHeader, object.claim)
		serveStored(w, r, object)
	}
}

// admitToS3 answers a request that is for the wrong region, or lacks a session.
func (m *mock) admitToS3(w http.ResponseWriter, r *http.Request, bucket, key string) bool {
	region := cmp.Or(m.regions[bucket], "us-east-1")
	scope := strings.Split(r.Header.Get("Authorization"), "/") // Key, date, region, service.
	isHeadBucket := r.Method == http.MethodHead && key == ""
	if isHeadBucket {
		w.Header().Set("X-Amz-Bucket-Region", region)
	}
	switch {
	case strings.HasSuffix(r.Host, ".amazonaws.com") && !strings.HasSuffix(r.Host, "."+region+".amazonaws.com"):
		w.Header().Set("X-Amz-Bucket-Region", region)
		s3Error(w, http.StatusMovedPermanently, "PermanentRedirect")
	case len(scope) == 1: // Anonymous.
		return true
	case scope[2] != region:
		s3Error(w, http.StatusBadRequest, "AuthorizationHeaderMalformed")
	case !strings.HasSuffix(bucket, "--x-s3"):
		return true
	case scope[3] != "s3express":
		s3Error(w, http.StatusBadRequest, "AuthorizationHeaderMalformed")
	case r.URL.Query().Has("session"):
		fmt.Fprintf(w, "<CreateSessionResult><Credentials><AccessKeyId>id</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></CreateSessionResult>",
			secret, sessionToken, time.Now().Add(5*time.Minute).UTC().Format(time.RFC3339))
	case r.Header.Get("X-Amz-S3session-Token") != sessionToken:
		s3Error(w, http.StatusForbidden, "AccessDenied")
	default:
		return true
	}
	return false
}

func (m *mock) listS3(w http.ResponseWriter, r *http.Request, bucket string) {
	query := r.URL.Query()
	listing := mockListing{bucket: bucket, prefix: query.Get("prefix"), delimiter: query.Get("delimiter"), token: query.Get("continuation-token"), sortKey: inByteOrder}
	if query.Has("start-after") {
		listing.from = query.Get("start-after") + "\x00"
	}
	if strings.HasSuffix(bucket, "--x-s3") {
		listing.sortKey = inNoOrder
		if query.Has("start-after") {
			s3Error(w, http.StatusNotImplemented, "NotImplemented")
			return
		}
		if query.Has("prefix") && !strings.HasSuffix(listing.prefix, "/") {
			s3Error(w, http.StatusBadRequest, "InvalidRequest")
			return
		}
	}
	page, next := m.page(listing)
	fmt.Fprint(w, "<ListBucketResult>")
	for _, entry := range page {
		if entry.isPrefix {
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", html.EscapeString(entry.name))
		} else {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>%s</LastModified><ETag>&quot;%x&quot;</ETag></Contents>",
				html.EscapeString(entry.name), len(entry.data), entry.modified.UTC().Format(time.RFC3339Nano), entry.generation())
		}
	}
	fmt.Fprintf(w, "<NextContinuationToken>%s</NextContinuationToken></ListBucketResult>", html.EscapeString(next))
}

func (m *mock) continueS3Upload(w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	upload := m.uploads[query.Get("uploadId")]
	switch {
	case upload.finished:
		s3Error(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		upload.parts[query.Get("partNumber")] = body
		w.Header().Set("ETag", `"part"`)
	case r.Method == http.MethodDelete:
		upload.finished = true
		w.WriteHeader(http.StatusNoContent)
	default:
		upload.finished = true
		var data []byte
		for i := range bytes.Count(body, []byte("<Part>")) {
			data = append(data, upload.parts[strconv.Itoa(i+1)]...)
		}
		m.store(upload.name, mockObject{data: data, claim: upload.claim})
		fmt.Fprint(w, `<CompleteMultipartUploadResult><ETag>"whole"</ETag></CompleteMultipartUploadResult>`)
	}
}
