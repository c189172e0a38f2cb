package cloud

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"github.com/deltastore/deltastore/storage"
)

type azureBucket struct {
	client *container.Client
}

// connectAzure takes a container, or container@account.dfs.domain.
func connectAzure(_ context.Context, authority string) (bucket, error) {
	name, host, _ := strings.Cut(authority, "@")
	account, domain, _ := strings.Cut(host, ".dfs.")
	options := azureblob.NewDefaultServiceURLOptions()
	if account != "" {
		options.AccountName = account
		if !options.IsLocalEmulator {
			// NewServiceURL accepts only Azure's own domains, so a path in a
			// table's log cannot send our token elsewhere.
			options.StorageDomain = "blob." + domain
		}
	}
	if options.AccountName == "" {
		return nil, errors.New("no storage account; set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING")
	}
	if !options.IsLocalEmulator {
		options.Protocol = "https" // A connection string brings its own endpoint, which may be http.
	}
	service, err := azureblob.NewServiceURL(options)
	if err != nil {
		return nil, err
	}
	client, err := azureblob.NewDefaultClient(service, azureblob.ContainerName(name))
	if err != nil {
		return nil, err
	}
	if url := client.URL(); account != "" && !strings.Contains(url, "//"+account+".") && !strings.Contains(url, "/"+account+"/") {
		return nil, fmt.Errorf("the connection string in the environment is not for account %s", account)
	}
	return azureBucket{client}, nil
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

func (b azureBucket) read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	out, err := b.client.NewBlobClient(name).DownloadStream(once(ctx), &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: length}})
	if err != nil {
		return nil, 0, err
	}
	return out.Body, valueOf(cmp.Or(out.ContentLength, new(int64(-1)))), nil
}

func (b azureBucket) stat(ctx context.Context, name string) (info storage.Info, claim string, err error) {
	out, err := b.client.NewBlobClient(name).GetProperties(once(ctx), nil)
	for key, value := range out.Metadata {
		if strings.EqualFold(key, claimKey) {
			claim = valueOf(value)
		}
	}
	return storage.Info{Size: valueOf(out.ContentLength), ModTime: valueOf(out.LastModified)}, claim, err
}

func (b azureBucket) list(ctx context.Context, q listQuery) ([]storage.Info, string, error) {
	out, err := b.client.NewListBlobsHierarchyPager(q.delimiter, &container.ListBlobsHierarchyOptions{
		Prefix: &q.prefix, StartFrom: optional(q.after), Marker: optional(q.token),
		Include: container.ListBlobsInclude{Metadata: true},
	}).NextPage(once(ctx))
	if err != nil {
		return nil, "", err
	}
	var page []storage.Info
	segment := valueOf(out.Segment)
	for _, item := range segment.BlobItems {
		properties := valueOf(item.Properties)
		page = append(page, storage.Info{
			Key: valueOf(item.Name), Size: valueOf(properties.ContentLength), ModTime: valueOf(properties.LastModified),
			IsDir: valueOf(item.Metadata["hdi_isfolder"]) == "true", // A real folder, in a hierarchical account.
		})
	}
	for _, folder := range segment.BlobPrefixes {
		page = append(page, storage.Info{Key: valueOf(folder.Name)})
	}
	return page, valueOf(out.NextMarker), nil
}

func (b azureBucket) put(ctx context.Context, name string, data []byte, claim string) error {
	var options blockblob.UploadOptions
	if claim != "" {
		options.Metadata = map[string]*string{claimKey: &claim}
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := b.client.NewBlockBlobClient(name).Upload(once(ctx), streaming.NopCloser(bytes.NewReader(data)), &options)
	return err
}

func (b azureBucket) upload(ctx context.Context, name string, body io.Reader) error {
	_, err := b.client.NewBlockBlobClient(name).UploadStream(ctx, body, &blockblob.UploadStreamOptions{BlockSize: partSize, Concurrency: parallelParts})
	return err
}

func (b azureBucket) delete(ctx context.Context, name string) error {
	_, err := b.client.NewBlobClient(name).Delete(once(ctx), nil)
	return err
}

func (azureBucket) refusal(err error) refusal {
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return refusal{response.StatusCode, response.ErrorCode}
	}
	return refusal{}
}
