package s3

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	transfertypes "github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/deltastore/deltastore/internal/objectstore"
	"github.com/deltastore/deltastore/storage"
)

type bucket struct {
	name *string
	// options are those of every client, but for the region and the retries.
	options s3.Options
	backoff time.Duration
	// payer and kmsKeyID are empty unless they were asked for.
	payer    types.RequestPayer
	kmsKeyID string
	// client makes one attempt at each request.
	client *s3.Client
	// region is where the bucket is thought to be, until a request confirms it.
	region          atomic.Pointer[string]
	regionConfirmed atomic.Bool
}

func (b *bucket) newClient(attempts int) *s3.Client {
	return s3.New(b.options, withRegion(*b.region.Load()), func(o *s3.Options) {
		o.RetryMaxAttempts = attempts
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return objectstore.RetryDelay(b.backoff, max(attempt, 1)), nil
			})
			o.RateLimiter = ratelimit.None
		})
	})
}

func (b *bucket) encryption() types.ServerSideEncryption {
	if b.kmsKeyID == "" {
		return ""
	}
	return types.ServerSideEncryptionAwsKms
}

// Read ignores a content encoding. S3 serves what is stored, and its listings
// would not tell which sizes are those of compressed objects.
func (b *bucket) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, storage.Info, error) {
	in := &s3.GetObjectInput{Bucket: b.name, Key: &name, RequestPayer: b.payer}
	if length > 0 {
		in.Range = new(objectstore.ByteRange(offset, length))
	}
	out, err := inRegion(ctx, b, func(region func(*s3.Options)) (*s3.GetObjectOutput, error) {
		return b.client.GetObject(ctx, in, region)
	})
	if err != nil {
		return nil, storage.Info{}, err
	}
	return out.Body, storage.Info{Size: *cmp.Or(out.ContentLength, new(int64(-1)))}, nil
}

func (b *bucket) head(ctx context.Context, client *s3.Client, name string) (*s3.HeadObjectOutput, error) {
	return inRegion(ctx, b, func(region func(*s3.Options)) (*s3.HeadObjectOutput, error) {
		return client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &name, RequestPayer: b.payer}, region)
	})
}

func (b *bucket) Stat(ctx context.Context, name string) (storage.Info, string, error) {
	out, err := b.head(ctx, b.client, name)
	if err != nil {
		return storage.Info{}, "", err
	}
	revision := objectstore.RevisionOf(aws.ToString(out.ETag))
	return storage.Info{Size: aws.ToInt64(out.ContentLength), ModTime: aws.ToTime(out.LastModified), Revision: revision}, out.Metadata[objectstore.ClaimKey], nil
}

func (b *bucket) List(ctx context.Context, q objectstore.ListQuery) ([]storage.Info, string, error) {
	in := &s3.ListObjectsV2Input{
		Bucket: b.name, Prefix: objectstore.Optional(q.Prefix), Delimiter: objectstore.Optional(q.Delimiter),
		ContinuationToken: objectstore.Optional(q.Token), MaxKeys: objectstore.Optional(q.PageSize), RequestPayer: b.payer,
	}
	// A directory bucket lists in no order, and refuses StartAfter.
	if !isDirectoryBucket(*b.name) {
		in.StartAfter = objectstore.Optional(q.After)
	}
	out, err := inRegion(ctx, b, func(region func(*s3.Options)) (*s3.ListObjectsV2Output, error) {
		return b.client.ListObjectsV2(ctx, in, region)
	})
	if err != nil {
		return nil, "", err
	}
	var page []storage.Info
	for _, object := range out.Contents {
		revision := objectstore.RevisionOf(aws.ToString(object.ETag))
		page = append(page, storage.Info{Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), ModTime: aws.ToTime(object.LastModified), Revision: revision})
	}
	for _, folder := range out.CommonPrefixes {
		page = append(page, storage.Info{Key: aws.ToString(folder.Prefix)})
	}
	return page, aws.ToString(out.NextContinuationToken), nil
}

func (b *bucket) Put(ctx context.Context, name string, data []byte, claim string) error {
	_, err := inRegion(ctx, b, func(region func(*s3.Options)) (*s3.PutObjectOutput, error) {
		in := &s3.PutObjectInput{
			Bucket: b.name, Key: &name, Body: bytes.NewReader(data), RequestPayer: b.payer,
			ServerSideEncryption: b.encryption(), SSEKMSKeyId: objectstore.Optional(b.kmsKeyID),
		}
		if claim != "" {
			in.IfNoneMatch = new("*")
			in.Metadata = map[string]string{objectstore.ClaimKey: claim}
		}
		return b.client.PutObject(ctx, in, region)
	})
	return err
}

func (b *bucket) Upload(ctx context.Context, name string, body io.Reader, claim string) error {
	// A stream cannot be sent again to another region, so a request that
	// can goes first. Its answer does not matter.
	if !b.regionConfirmed.Load() && !isDirectoryBucket(*b.name) {
		if _, err := b.head(ctx, b.newClient(objectstore.MaxAttempts), name); objectstore.Transient(b, err) {
			return err
		}
	}
	uploader := transfermanager.New(uploadClient{b.newClient(objectstore.MaxAttempts)}, func(o *transfermanager.Options) {
		o.PartSizeBytes = objectstore.PartSize
		o.MultipartUploadThreshold = objectstore.PartSize
		o.Concurrency = objectstore.ParallelParts
		o.RequestChecksumCalculation = b.options.RequestChecksumCalculation
		o.FailTimeout = objectstore.MaxBackoff // Lets a cancelled upload discard its parts.
	})
	_, err := uploader.UploadObject(ctx, &transfermanager.UploadObjectInput{
		Bucket: b.name, Key: &name, Body: body, Metadata: map[string]string{objectstore.ClaimKey: claim},
		RequestPayer:         transfertypes.RequestPayer(b.payer),
		ServerSideEncryption: transfertypes.ServerSideEncryption(b.encryption()), SSEKMSKeyID: objectstore.Optional(b.kmsKeyID),
	})
	return err
}

// An uploadClient hides the text of the one error that the transfer manager writes
// to the standard logger, since a server's message may quote credentials.
type uploadClient struct {
	*s3.Client
}

func (c uploadClient) CompleteMultipartUpload(ctx context.Context, in *s3.CompleteMultipartUploadInput, options ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error) {
	out, err := c.Client.CompleteMultipartUpload(ctx, in, options...)
	if err != nil {
		return nil, unconfirmedError{err}
	}
	return out, nil
}

type unconfirmedError struct {
	cause error
}

func (unconfirmedError) Error() string   { return "the server did not confirm the upload" }
func (e unconfirmedError) Unwrap() error { return e.cause }

func (b *bucket) Delete(ctx context.Context, name string) error {
	_, err := inRegion(ctx, b, func(region func(*s3.Options)) (*s3.DeleteObjectOutput, error) {
		return b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &name, RequestPayer: b.payer}, region)
	})
	return err
}
