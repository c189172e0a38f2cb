package azure

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
)

type bucket struct {
	client *container.Client
	// scope is the encryption scope of what is written, or nil.
	scope *blob.CPKScopeInfo
}

// once turns off the SDK's retries.
func once(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1})
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// metadataValue ignores case, which differs between headers and listings.
func metadataValue(metadata map[string]*string, key string) string {
	for name, value := range metadata {
		if strings.EqualFold(name, key) {
			return valueOf(value)
		}
	}
	return ""
}

func azureInfo(size *int64, contentEncoding *string, metadata map[string]*string) storage.Info {
	return storage.Info{
		Size:         valueOf(size),
		IsDir:        strings.EqualFold(metadataValue(metadata, "hdi_isfolder"), "true"),
		IsCompressed: objectstore.IsGzip(valueOf(contentEncoding)),
	}
}

func (b bucket) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, storage.Info, error) {
	out, err := b.client.NewBlobClient(name).DownloadStream(once(ctx), &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: length}})
	if err != nil {
		return nil, storage.Info{}, err
	}
	return out.Body, azureInfo(cmp.Or(out.ContentLength, new(int64(-1))), out.ContentEncoding, out.Metadata), nil
}

func (b bucket) Stat(ctx context.Context, name string) (storage.Info, string, error) {
	out, err := b.client.NewBlobClient(name).GetProperties(once(ctx), nil)
	if err != nil {
		return storage.Info{}, "", err
	}
	info := azureInfo(out.ContentLength, out.ContentEncoding, out.Metadata)
	info.ModTime = valueOf(out.LastModified)
	info.Revision = objectstore.RevisionOf(string(valueOf(out.ETag)))
	return info, metadataValue(out.Metadata, objectstore.ClaimKey), nil
}

func (b bucket) List(ctx context.Context, q objectstore.ListQuery) ([]storage.Info, string, error) {
	options := &container.ListBlobsHierarchyOptions{
		Prefix: &q.Prefix, Marker: objectstore.Optional(q.Token), MaxResults: objectstore.Optional(q.PageSize),
		Include: container.ListBlobsInclude{Metadata: true},
	}
	// ADLS Gen2 sorts a slash before all else, so a start is safe only among the
	// names of one folder.
	if q.Token == "" && q.Delimiter != "" && !strings.Contains(strings.TrimPrefix(q.After, q.Prefix), "/") {
		options.StartFrom = objectstore.Optional(q.After)
	}
	out, err := b.client.NewListBlobsHierarchyPager(q.Delimiter, options).NextPage(once(ctx))
	if err != nil {
		return nil, "", err
	}
	var page []storage.Info
	segment := valueOf(out.Segment)
	for _, item := range segment.BlobItems {
		properties := valueOf(item.Properties)
		info := azureInfo(properties.ContentLength, properties.ContentEncoding, item.Metadata)
		info.Key = valueOf(item.Name)
		info.ModTime = valueOf(properties.LastModified)
		info.Revision = objectstore.RevisionOf(string(valueOf(properties.ETag)))
		info.IsDir = info.IsDir || valueOf(properties.ResourceType) == "directory"
		page = append(page, info)
	}
	for _, folder := range segment.BlobPrefixes {
		page = append(page, storage.Info{Key: valueOf(folder.Name)})
	}
	return page, valueOf(out.NextMarker), nil
}

func (b bucket) Put(ctx context.Context, name string, data []byte, claim string) error {
	options := blockblob.UploadOptions{CPKScopeInfo: b.scope}
	if claim != "" {
		options.Metadata = map[string]*string{objectstore.ClaimKey: &claim}
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := b.client.NewBlockBlobClient(name).Upload(once(ctx), streaming.NopCloser(bytes.NewReader(data)), &options)
	return err
}

func (b bucket) Upload(ctx context.Context, name string, body io.Reader, claim string) error {
	options := &blockblob.UploadStreamOptions{
		BlockSize: objectstore.PartSize, Concurrency: objectstore.ParallelParts, CPKScopeInfo: b.scope,
		Metadata: map[string]*string{objectstore.ClaimKey: &claim},
	}
	_, err := b.client.NewBlockBlobClient(name).UploadStream(ctx, body, options)
	return err
}

func (b bucket) Delete(ctx context.Context, name string) error {
	_, err := b.client.NewBlobClient(name).Delete(once(ctx), nil)
	return err
}

// MeansNoFolder knows how ADLS Gen2 refuses to list below a file.
func (bucket) MeansNoFolder(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusConflict
}
