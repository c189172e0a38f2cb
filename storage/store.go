// Package storage is the small file interface that tables are kept through,
// with stores for local disk and memory. Packages storage/s3, storage/gcs and
// storage/azure add the clouds, and storage/cloud adds all three.
package storage

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
)

// ErrUnavailable is matched by a failure that may go away by itself, as when a server
// throttles or cannot be reached, and that has outlasted the store's own retries.
var ErrUnavailable = errors.New("the store is unavailable")

// A Store is a folder of files. Keys are slash-separated paths below it, valid
// by [io/fs.ValidPath]. A missing file gives an error that matches
// [io/fs.ErrNotExist]. Stores are safe for concurrent use.
type Store interface {
	// Location names the folder: an absolute path or a URL, with no trailing
	// slash and no credentials.
	Location() string
	// Get returns a whole file, unless [CheckGetSize] refuses it.
	Get(ctx context.Context, key string) ([]byte, error)
	// Open returns a reader of ranges, bound to ctx. It may put off finding
	// that the file is missing until the first read.
	Open(ctx context.Context, key string) (Reader, error)
	// Stat describes a file.
	Stat(ctx context.Context, key string) (Info, error)
	// List yields files in no set order. A missing folder is empty.
	List(ctx context.Context, opts ListOptions) iter.Seq2[Info, error]
	// Create starts a file, which appears whole on Close, replacing any other.
	// It may not survive a crash of the machine until Sync.
	Create(ctx context.Context, key string) (Writer, error)
	// Sync makes created files and their names durable. Syncing many at once
	// costs far less than one at a time.
	Sync(ctx context.Context, keys []string) error
	// PutIfAbsent stores a file atomically and durably, across processes. If
	// the key is taken, the error matches [io/fs.ErrExist]. After any other
	// error the file may or may not exist.
	PutIfAbsent(ctx context.Context, key string, data []byte) error
	// Delete removes a file or an empty folder. A missing one is no error.
	Delete(ctx context.Context, key string) error
}

// A Preparer is a [Store] whose first PutIfAbsent has work to do that can be
// done sooner, beside other requests.
type Preparer interface {
	// Prepare gets ready for a PutIfAbsent in a folder. It need not be called.
	Prepare(ctx context.Context, dir string)
}

// MaxGetSize is the largest file that is read whole, such as a commit.
const MaxGetSize = 1 << 30

// CheckGetSize refuses a file of more than [MaxGetSize] bytes.
func CheckGetSize(name string, size int64) error {
	if size > MaxGetSize {
		return deltaerr.LimitExceeded.Errorf("%s has %d bytes, and the limit for a log file is %d", name, size, MaxGetSize)
	}
	return nil
}

// A Reader reads ranges of one file, from any number of goroutines.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// A Writer writes one file. Close publishes it, or fails and leaves nothing.
type Writer interface {
	io.WriteCloser
	// Abort discards the file. After Close it does nothing, so defer it.
	Abort()
}

// Info describes a file or folder.
type Info struct {
	// Key is relative to the store, whichever folder was listed.
	Key     string
	Size    int64
	ModTime time.Time
	// Revision differs once a file has been written again, even with the same size and
	// time, and may differ for less. It is zero if the store cannot tell.
	Revision uint64
	IsDir    bool
	// IsLink marks a symbolic link in a listing, whose Size is not its target's.
	IsLink bool
	// IsCompressed marks an object in a listing that is stored with a content
	// encoding. Its Size is not that of the bytes that are read; Stat's is.
	IsCompressed bool
}

// ListOptions selects what to list.
type ListOptions struct {
	// Dir is the folder to list; "" is the store's own.
	Dir string
	// After, if set, leaves out keys that are not greater.
	After string
	// Recursive lists the folders within too, never following a link. An object
	// store yields only the folders that exist as objects then.
	Recursive bool
	// NamesOnly lets the store leave Size and ModTime zero where they would
	// cost a call per file.
	NamesOnly bool
}

// Put creates or replaces a small file, as [Store.Create] does.
func Put(ctx context.Context, s Store, key string, data []byte) error {
	w, err := s.Create(ctx, key)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// Collect returns a whole listing.
func Collect(listing iter.Seq2[Info, error]) ([]Info, error) {
	var infos []Info
	for info, err := range listing {
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}
