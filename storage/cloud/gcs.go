package cloud

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"gocloud.dev/gcp"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"

	"github.com/deltastore/deltastore/storage"
)

// A gcsBucket uses the JSON API's own client. The one in cloud.google.com/go
// links gRPC's service mesh, whose initialisation every command would wait for.
type gcsBucket struct {
	name    string
	objects *gcs.ObjectsService
}

func connectGCS(ctx context.Context, name string) (bucket, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, IdleConnTimeout: answerTimeout}
	tuneTransport(transport)
	client := gcp.NewAnonymousHTTPClient(transport)
	var options []option.ClientOption
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		options = append(options, option.WithEndpoint(strings.TrimSuffix(host, "/")+"/storage/v1/"))
	} else {
		credentials, err := gcp.DefaultCredentials(ctx)
		if err != nil {
			return nil, err
		}
		if client, err = gcp.NewHTTPClient(transport, gcp.CredentialsTokenSource(credentials)); err != nil {
			return nil, err
		}
	}
	service, err := gcs.NewService(ctx, append(options, option.WithHTTPClient(&client.Client))...)
	if err != nil {
		return nil, err
	}
	return gcsBucket{name, service.Objects}, nil
}

func (b gcsBucket) read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	call := b.objects.Get(b.name, name).Context(ctx)
	if length > 0 {
		call.Header().Set("Range", byteRange(offset, length))
	}
	response, err := call.Download()
	if err != nil {
		return nil, 0, err
	}
	return response.Body, response.ContentLength, nil
}

func (b gcsBucket) stat(ctx context.Context, name string) (storage.Info, string, error) {
	object, err := b.objects.Get(b.name, name).Context(ctx).Do()
	if err != nil {
		return storage.Info{}, "", err
	}
	info, err := gcsInfo(object)
	return info, object.Metadata[claimKey], err
}

func gcsInfo(object *gcs.Object) (storage.Info, error) {
	modTime, err := time.Parse(time.RFC3339, object.Updated)
	return storage.Info{Key: object.Name, Size: int64(object.Size), ModTime: modTime}, err
}

func (b gcsBucket) list(ctx context.Context, q listQuery) ([]storage.Info, string, error) {
	out, err := b.objects.List(b.name).Context(ctx).Fields("items(name,size,updated)", "prefixes", "nextPageToken").
		Prefix(q.prefix).Delimiter(q.delimiter).StartOffset(q.after).PageToken(q.token).Do()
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

func (b gcsBucket) insert(ctx context.Context, object *gcs.Object, body io.Reader, chunkSize int) *gcs.ObjectsInsertCall {
	return b.objects.Insert(b.name, object).Context(ctx).
		Media(body, googleapi.ChunkSize(chunkSize), googleapi.ContentType("application/octet-stream"))
}

func (b gcsBucket) put(ctx context.Context, name string, data []byte, claim string) error {
	object := &gcs.Object{Name: name}
	call := b.insert(ctx, object, bytes.NewReader(data), 0)
	if claim != "" {
		object.Metadata = map[string]string{claimKey: claim}
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	return err
}

func (b gcsBucket) upload(ctx context.Context, name string, body io.Reader) error {
	_, err := b.insert(ctx, &gcs.Object{Name: name}, body, partSize).WithRetry(nil, nil).Do()
	return err
}

func (b gcsBucket) delete(ctx context.Context, name string) error {
	return b.objects.Delete(b.name, name).Context(ctx).Do()
}

func (gcsBucket) refusal(err error) (r refusal) {
	if api, ok := errors.AsType[*googleapi.Error](err); ok {
		r.status = api.Code
		if len(api.Errors) > 0 {
			r.code = api.Errors[0].Reason
		}
	}
	return r
}
