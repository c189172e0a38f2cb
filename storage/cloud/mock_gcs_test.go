package cloud

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"time"

	gcs "google.golang.org/api/storage/v1"

	"github.com/deltastore/deltastore/internal/objectstore"
)

func gcsError(w http.ResponseWriter, status int, reason string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"code": %d, "errors": [{"reason": %q}]}}`, status, reason)
}

func gcsResource(name string, object mockObject) *gcs.Object {
	return &gcs.Object{
		Name: name, Size: uint64(len(object.data)), Updated: object.modified.Format(time.RFC3339), Generation: object.generation(),
		ContentEncoding: object.contentEncoding, Metadata: map[string]string{objectstore.ClaimKey: object.claim},
	}
}

func (m *mock) serveGCS(w http.ResponseWriter, r *http.Request, body []byte) {
	_, address, _ := strings.Cut(r.URL.Path, "/storage/v1/b/")
	bucket, key, _ := strings.Cut(address, "/o")
	name := bucket + key
	query := r.URL.Query()
	object, exists := m.objects[name]
	switch {
	case query.Has("upload_id"):
		m.continueGCSUpload(w, r, body)
	case query.Get("uploadType") == "resumable":
		var resource gcs.Object
		_ = json.Unmarshal(body, &resource)
		id := rand.Text()
		m.uploads[id] = &mockUpload{name: bucket + "/" + resource.Name, claim: resource.Metadata[objectstore.ClaimKey], parts: map[string][]byte{}}
		w.Header().Set("Location", "http://"+r.Host+r.URL.Path+"?upload_id="+id)
	case query.Has("uploadType"):
		m.insertGCS(w, r, bucket, body)
	case key == "":
		m.listGCS(w, r, bucket)
	case !exists:
		gcsError(w, http.StatusNotFound, "notFound")
	case r.Method == http.MethodDelete:
		delete(m.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case query.Get("alt") != "media":
		_ = json.NewEncoder(w).Encode(gcsResource(key[1:], object))
	case object.contentEncoding == "gzip" && r.Header.Get("Accept-Encoding") != "gzip":
		// Decompressive transcoding ignores a range, and gives no length or encoding.
		w.Header().Set("X-Goog-Stored-Content-Encoding", "gzip")
		if content, err := gzip.NewReader(bytes.NewReader(object.data)); err == nil {
			_, _ = io.Copy(w, content)
		}
	default:
		serveStored(w, r, object)
	}
}

func (m *mock) insertGCS(w http.ResponseWriter, r *http.Request, bucket string, body []byte) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	var resource gcs.Object
	part, _ := parts.NextPart()
	_ = json.NewDecoder(part).Decode(&resource)
	part, _ = parts.NextPart()
	data, _ := io.ReadAll(part)
	name := bucket + "/" + resource.Name
	if _, exists := m.objects[name]; exists && r.URL.Query().Get("ifGenerationMatch") == "0" {
		gcsError(w, http.StatusPreconditionFailed, "conditionNotMet")
		return
	}
	m.store(name, mockObject{data: data, claim: resource.Metadata[objectstore.ClaimKey]})
	_ = json.NewEncoder(w).Encode(resource)
}

func (m *mock) continueGCSUpload(w http.ResponseWriter, r *http.Request, body []byte) {
	upload := m.uploads[r.URL.Query().Get("upload_id")]
	chunk, total, _ := strings.Cut(r.Header.Get("Content-Range"), "/")
	if _, persisted := upload.parts[chunk]; !persisted {
		upload.parts[chunk] = nil
		upload.parts["all"] = append(upload.parts["all"], body...)
	}
	if total == "*" {
		w.Header().Set("X-Http-Status-Code-Override", "308")
		return
	}
	m.store(upload.name, mockObject{data: upload.parts["all"], claim: upload.claim})
	_ = json.NewEncoder(w).Encode(gcsResource(upload.name, m.objects[upload.name]))
}

func (m *mock) listGCS(w http.ResponseWriter, r *http.Request, bucket string) {
	query := r.URL.Query()
	page, next := m.page(mockListing{
		bucket: bucket, prefix: query.Get("prefix"), delimiter: query.Get("delimiter"),
		from: query.Get("startOffset"), token: query.Get("pageToken"), sortKey: inByteOrder,
	})
	out := gcs.Objects{NextPageToken: next}
	for _, entry := range page {
		if !strings.Contains(query.Get("fields"), "contentEncoding") {
			entry.contentEncoding = ""
		}
		if entry.isPrefix {
			out.Prefixes = append(out.Prefixes, entry.name)
		} else {
			out.Items = append(out.Items, gcsResource(entry.name, entry.mockObject))
		}
	}
	_ = json.NewEncoder(w).Encode(out)
}
