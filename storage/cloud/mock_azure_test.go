package cloud

import (
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"strings"

	"github.com/deltastore/deltastore/internal/objectstore"
)

const azureClaimHeader = "X-Ms-Meta-" + objectstore.ClaimKey

func azureError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (m *mock) serveAzure(w http.ResponseWriter, r *http.Request, body []byte) {
	name := r.URL.Path[1:]
	if !strings.HasPrefix(r.Host, "account.blob.") {
		name = strings.TrimPrefix(name, "account/")
	}
	query := r.URL.Query()
	object, exists := m.objects[name]
	switch {
	case !m.admitsAll && (query.Get("sig") != secret || !query.Has("sv")) && !strings.HasPrefix(r.Header.Get("Authorization"), "SharedKey account:"):
		azureError(w, http.StatusForbidden, "AuthenticationFailed")
	case query.Get("comp") == "list":
		m.listAzure(w, r, name)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
		azureError(w, http.StatusConflict, "BlobAlreadyExists")
	case r.Method == http.MethodPut:
		m.putAzure(r, name, body)
		w.WriteHeader(http.StatusCreated)
	case !exists:
		azureError(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete && m.hierarchical && m.holdsObjects(name):
		azureError(w, http.StatusConflict, "DirectoryIsNotEmpty")
	case r.Method == http.MethodDelete:
		delete(m.objects, name)
		w.WriteHeader(http.StatusAccepted)
	default:
		if object.isFolder {
			w.Header().Set("X-Ms-Meta-hdi_isfolder", "true")
		}
		w.Header().Set(azureClaimHeader, object.claim)
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		serveStored(w, r, object)
	}
}

func (m *mock) holdsObjects(folder string) bool {
	for name := range m.objects {
		if strings.HasPrefix(name, folder+"/") {
			return true
		}
	}
	return false
}

func (m *mock) putAzure(r *http.Request, name string, body []byte) {
	switch query := r.URL.Query(); query.Get("comp") {
	case "block":
		if m.uploads[name] == nil {
			m.uploads[name] = &mockUpload{parts: map[string][]byte{}}
		}
		m.uploads[name].parts[query.Get("blockid")] = body
		return
	case "blocklist":
		var list struct{ Latest []string }
		_ = xml.Unmarshal(body, &list)
		body = nil
		for _, id := range list.Latest {
			body = append(body, m.uploads[name].parts[id]...)
		}
	}
	m.store(name, mockObject{data: body, claim: r.Header.Get(azureClaimHeader)})
}

func (m *mock) listAzure(w http.ResponseWriter, r *http.Request, container string) {
	query := r.URL.Query()
	listing := mockListing{
		bucket: container, prefix: query.Get("prefix"), delimiter: query.Get("delimiter"),
		from: query.Get("startFrom"), token: query.Get("marker"), sortKey: inByteOrder,
	}
	if m.hierarchical && listing.delimiter == "" {
		listing.sortKey = func(name string) string { return strings.ReplaceAll(name, "/", "\x00") }
	}
	page, next := m.page(listing)
	fmt.Fprint(w, "<EnumerationResults><Blobs>")
	for _, entry := range page {
		if entry.isPrefix {
			fmt.Fprintf(w, "<BlobPrefix><Name>%s</Name></BlobPrefix>", html.EscapeString(entry.name))
			continue
		}
		fmt.Fprintf(w, "<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified><Content-Length>%d</Content-Length><Content-Encoding>%s</Content-Encoding><Etag>%x</Etag></Properties>",
			html.EscapeString(entry.name), entry.modified.UTC().Format(http.TimeFormat), len(entry.data), entry.contentEncoding, entry.generation())
		if entry.isFolder && strings.Contains(query.Get("include"), "metadata") {
			fmt.Fprint(w, "<Metadata><hdi_isfolder>true</hdi_isfolder></Metadata>")
		}
		fmt.Fprint(w, "</Blob>")
	}
	fmt.Fprintf(w, "</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", html.EscapeString(next))
}
