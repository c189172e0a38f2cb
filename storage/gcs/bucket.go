package gcs

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	gcs "google.golang.org/api/storage/v1"

	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
)

// A bucket uses the JSON API's own client. The one in cloud.google.com/go
// links gRPC's service mesh, whose initialisation every command would wait for.
type bucket struct {
	name    string
	objects *gcs.ObjectsService
	backoff time.Duration
	// billed is the parameter that names who pays, if any.
	billed     []googleapi.CallOption
	kmsKeyName string
}

// acceptGzip asks for a gzip-encoded object as it is stored. GCS would otherwise
// expand it, which is more to download. The API's client does not let a call set
// the header.
type acceptGzip struct {
	http.RoundTripper
}

func (a acceptGzip) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("alt") == "media" {
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
	}
	return a.RoundTripper.RoundTrip(request)
}

func (b bucket) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, storage.Info, error) {
	call := b.objects.Get(b.name, name).Context(ctx)
	if length > 0 {
		call.Header().Set("Range", objectstore.ByteRange(offset, length))
	}
	response, err := call.Download(b.billed...)
	if err != nil {
		return nil, storage.Info{}, err
	}
	// If a proxy drops Accept-Encoding, GCS expands the object and ignores the range.
	isCompressed := objectstore.IsGzip(response.Header.Get("Content-Encoding")) || objectstore.IsGzip(response.Header.Get("X-Goog-Stored-Content-Encoding"))
	return response.Body, storage.Info{Size: response.ContentLength, IsCompressed: isCompressed}, nil
}

func (b bucket) Stat(ctx context.Context, name string) (storage.Info, string, error) {
	object, err := b.objects.Get(b.name, name).Context(ctx).Do(b.billed...)
	if err != nil {
		return storage.Info{}, "", err
	}
	info, err := gcsInfo(object)
	return info, object.Metadata[objectstore.ClaimKey], err
}

func gcsInfo(object *gcs.Object) (storage.Info, error) {
	modTime, err := time.Parse(time.RFC3339, object.Updated)
	return storage.Info{Key: object.Name, Size: int64(object.Size), ModTime: modTime, Revision: uint64(object.Generation), IsCompressed: objectstore.IsGzip(object.ContentEncoding)}, err
}

func (b bucket) List(ctx context.Context, q objectstore.ListQuery) ([]storage.Info, string, error) {
	call := b.objects.List(b.name).Context(ctx).Fields("items(name,size,updated,generation,contentEncoding)", "prefixes", "nextPageToken").
		Prefix(q.Prefix).Delimiter(q.Delimiter).StartOffset(q.After).PageToken(q.Token)
	if q.PageSize > 0 {
		call.MaxResults(int64(q.PageSize))
	}
	out, err := call.Do(b.billed...)
	if err != nil {
		return nil, "", err
	}
	var page []storage.Info
	for _, object := range out.Items {
		info, err := gcsInfo(object)
		if err != nil {
			return nil, "", err
		}
		page = append(page, info)
	}
	for _, folder := range out.Prefixes {
		page = append(page, storage.Info{Key: folder})
	}
	return page, out.NextPageToken, nil
}

func (b bucket) insert(ctx context.Context, object *gcs.Object, body io.Reader, chunkSize int) *gcs.ObjectsInsertCall {
	// By default a chunk is given up 32 seconds after its first attempt began,
	// which a slow one reaches before it has stalled.
	const chunkRetryDeadline = 24 * time.Hour
	call := b.objects.Insert(b.name, object).Context(ctx).Media(body,
		googleapi.ChunkSize(chunkSize), googleapi.ChunkRetryDeadline(chunkRetryDeadline), googleapi.ContentType("application/octet-stream"))
	if b.kmsKeyName != "" {
		call.KmsKeyName(b.kmsKeyName)
	}
	return call
}

func (b bucket) Put(ctx context.Context, name string, data []byte, claim string) error {
	object := &gcs.Object{Name: name}
	call := b.insert(ctx, object, bytes.NewReader(data), 0)
	if claim != "" {
		object.Metadata = map[string]string{objectstore.ClaimKey: claim}
		call.IfGenerationMatch(0)
	}
	_, err := call.Do(b.billed...)
	return err
}

func (b bucket) Upload(ctx context.Context, name string, body io.Reader, claim string) error {
	// The client asks after each request, and has no limit of its own on attempts.
	failures := 0
	shouldRetry := func(err error) bool {
		if err == nil {
			failures = 0
			return false
		}
		failures++
		return failures < objectstore.MaxAttempts && objectstore.Transient(b, err)
	}
	object := &gcs.Object{Name: name, Metadata: map[string]string{objectstore.ClaimKey: claim}}
	backoff := &gax.Backoff{Initial: b.backoff, Max: objectstore.MaxBackoff}
	_, err := b.insert(ctx, object, body, objectstore.PartSize).WithRetry(backoff, shouldRetry).Do(b.billed...)
	return err
}

func (b bucket) Delete(ctx context.Context, name string) error {
	return b.objects.Delete(b.name, name).Context(ctx).Do(b.billed...)
}
