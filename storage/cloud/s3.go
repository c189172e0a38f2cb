package cloud

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	gcaws "gocloud.dev/aws"

	"github.com/deltastore/deltastore/storage"
)

type s3Bucket struct {
	name     *string
	client   *s3.Client
	uploader *transfermanager.Client
}

func connectS3(ctx context.Context, name string) (bucket, error) {
	config, err := gcaws.V2ConfigFromURLParams(ctx, nil)
	if err != nil {
		return nil, err
	}
	// The SDK's own message can quote the output of a credential process.
	if _, err := config.Credentials.Retrieve(ctx); err != nil {
		return nil, errors.New("no usable AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or log in again")
	}
	if client, ok := config.HTTPClient.(*awshttp.BuildableClient); ok {
		config.HTTPClient = client.WithTransportOptions(tuneTransport)
	} else {
		config.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(tuneTransport)
	}
	config.Region, config.Logger = cmp.Or(config.Region, "us-east-1"), logging.Nop{}
	newClient := func(attempts int) *s3.Client {
		return s3.NewFromConfig(config, func(o *s3.Options) {
			o.UsePathStyle = o.BaseEndpoint != nil // Compatible servers seldom have a host name per bucket.
			o.Retryer, o.RetryMaxAttempts = retry.AddWithMaxBackoffDelay(o.Retryer, maxBackoff), attempts
		})
	}
	uploader := transfermanager.New(newClient(maxAttempts), func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, parallelParts
		o.RequestChecksumCalculation = config.RequestChecksumCalculation
		o.FailTimeout = maxBackoff // Lets a cancelled upload discard its parts.
	})
	return s3Bucket{&name, newClient(1), uploader}, nil
}

func (b s3Bucket) read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	in := &s3.GetObjectInput{Bucket: b.name, Key: &name}
	if length > 0 {
		in.Range = new(byteRange(offset, length))
	}
	out, err := b.client.GetObject(ctx, in)
	if err != nil {
		return nil, 0, err
	}
	return out.Body, aws.ToInt64(cmp.Or(out.ContentLength, new(int64(-1)))), nil
}

func (b s3Bucket) stat(ctx context.Context, name string) (storage.Info, string, error) {
	out, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &name})
	if err != nil {
		return storage.Info{}, "", err
	}
	return storage.Info{Size: aws.ToInt64(out.ContentLength), ModTime: aws.ToTime(out.LastModified)}, out.Metadata[claimKey], nil
}

func (b s3Bucket) list(ctx context.Context, q listQuery) ([]storage.Info, string, error) {
	out, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: b.name, Prefix: &q.prefix,
		Delimiter: optional(q.delimiter), StartAfter: optional(q.after), ContinuationToken: optional(q.token),
	})
	if err != nil {
		return nil, "", err
	}
	var page []storage.Info
	for _, object := range out.Contents {
		page = append(page, storage.Info{Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), ModTime: aws.ToTime(object.LastModified)})
	}
	for _, folder := range out.CommonPrefixes {
		page = append(page, storage.Info{Key: aws.ToString(folder.Prefix)})
	}
	return page, aws.ToString(out.NextContinuationToken), nil
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (b s3Bucket) put(ctx context.Context, name string, data []byte, claim string) error {
	in := &s3.PutObjectInput{Bucket: b.name, Key: &name, Body: bytes.NewReader(data)}
	if claim != "" {
		in.IfNoneMatch, in.Metadata = new("*"), map[string]string{claimKey: claim}
	}
	_, err := b.client.PutObject(ctx, in)
	return err
}

func (b s3Bucket) upload(ctx context.Context, name string, body io.Reader) error {
	_, err := b.uploader.UploadObject(ctx, &transfermanager.UploadObjectInput{Bucket: b.name, Key: &name, Body: body})
	return err
}

func (b s3Bucket) delete(ctx context.Context, name string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &name})
	return err
}

func (s3Bucket) refusal(err error) (r refusal) {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() >= 300 {
		r.status = response.HTTPStatusCode()
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		r.code = api.ErrorCode()
	}
	return r
}
