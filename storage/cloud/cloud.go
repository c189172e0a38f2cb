// Package cloud adds stores for S3, Google Cloud Storage and Azure Blob Storage.
// Import it for effect:
//
//	import _ "github.com/deltastore/deltastore/storage/cloud"
//
// Locations look like these, and the path is taken as written, not unescaped:
//
//	s3://bucket/path    s3a://bucket/path
//	gs://bucket/path
//	az://container/path
//	abfss://container@account.dfs.core.windows.net/path
//
// Credentials and endpoints come from each cloud's usual variables and files,
// which are read once per bucket. Commits rely on a conditional put, and a
// server that ignores the condition is refused.
package cloud

import (
	"context"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

// A bucket makes single requests to one cloud. Only upload retries.
//
// gocloud.dev finds the credentials and settings, but its blob package is not
// used for requests. It rewrites names (a "%" on Azure, a "../" anywhere), so
// other engines would not find the files that our log names, and it reports
// some refusals and network failures as a missing file.
type bucket interface {
	// read returns length bytes, or all if length is 0, and how many will come.
	read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error)
	// stat also returns the claim that the object was put with.
	stat(ctx context.Context, name string) (info storage.Info, claim string, err error)
	// list returns one page, whose keys are whole names, and the next page's token.
	list(ctx context.Context, query listQuery) (page []storage.Info, next string, err error)
	// put stores an object. Given a claim, it does so only if the name is free.
	put(ctx context.Context, name string, data []byte, claim string) error
	// upload stores an object in parts, and leaves nothing if body fails.
	upload(ctx context.Context, name string, body io.Reader) error
	delete(ctx context.Context, name string) error
	// refusal returns the server's answer within err, or the zero value.
	refusal(err error) refusal
}

// claimKey is the object metadata that holds a claim.
const claimKey = "deltastoreclaim"

type listQuery struct {
	prefix, delimiter string
	// after is a hint: names up to it may be left out.
	after string
	token string
}

// A connection is shared by all stores in one bucket.
type connection struct {
	bucket
	// backoff is the wait before the first retry.
	backoff time.Duration
	// conditional is set once the server is seen to honour a conditional put.
	conditional bool
	checking    sync.Mutex // guards conditional
}

type connector func(ctx context.Context, authority string) (bucket, error)

func init() {
	const name = `[a-zA-Z0-9$][a-zA-Z0-9._-]*`
	storage.Register("s3", opener(connectS3, name, "s3://bucket/path"))
	storage.Register("s3a", opener(connectS3, name, "s3a://bucket/path"))
	storage.Register("gs", opener(connectGCS, name, "gs://bucket/path"))
	storage.Register("az", opener(connectAzure, name, "az://container/path"))
	storage.Register("abfss", opener(connectAzure, name+`@[a-z0-9]+\.dfs\.[a-z.]+`, "abfss://container@account.dfs.core.windows.net/path"))
}

func opener(connect connector, authorityPattern, example string) storage.Opener {
	var mu sync.Mutex
	connections := map[string]*connection{}
	pattern := sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\w+://(` + authorityPattern + `)(?:/([^?]*?)/*)?$`)
	})
	return func(ctx context.Context, location string) (storage.Store, error) {
		match := pattern().FindStringSubmatch(location)
		if match == nil || match[2] != "" && (!fs.ValidPath(match[2]) || match[2] == ".") {
			// The location is not repeated, as it may hold a secret.
			return nil, deltaerr.InvalidArgument.Errorf(`a location looks like %s, with no "?", ".." or "//" in the path; credentials and settings come from the environment`, example)
		}
		authority, path := match[1], match[2]
		root := storage.Scheme(location) + "://" + authority
		mu.Lock()
		defer mu.Unlock()
		if connections[authority] == nil {
			// Credentials are refreshed long after this call has returned.
			b, err := connect(context.WithoutCancel(ctx), authority)
			if err != nil {
				return nil, deltaerr.InvalidArgument.Errorf("cannot connect to %s: %s", root, redact(err))
			}
			connections[authority] = &connection{bucket: b, backoff: firstBackoff}
		}
		return &store{connections[authority], root, strings.TrimPrefix(path+"/", "/")}, nil
	}
}
