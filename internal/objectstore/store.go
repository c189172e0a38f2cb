package objectstore

import (
	"context"
	"crypto/rand"
	"io/fs"
	"net/http"
	"net/http/httptrace"
	"path"
	"strings"
	"sync/atomic"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/panics"
	"github.com/deltastore/deltastore/storage"
)

// A store is the objects of a bucket whose names start with a prefix.
type store struct {
	*connection
	root   string // the bucket's URL
	prefix string // empty, or ending in a slash
}

func (s *store) Location() string { return strings.TrimSuffix(s.root+"/"+s.prefix, "/") }

func (s *store) name(key string) (string, error) { return s.prefix + key, storage.CheckKey(key) }

func (s *store) url(name string) string { return s.root + "/" + name }

func (s *store) Stat(ctx context.Context, key string) (storage.Info, error) {
	name, err := s.name(key)
	if err != nil {
		return storage.Info{}, err
	}
	stored, _, err := s.statObject(ctx, name)
	if err != nil {
		return storage.Info{}, err
	}
	info := storage.Info{Key: key, Size: stored.Size, ModTime: stored.ModTime, Revision: stored.Revision, IsDir: stored.IsDir}
	if stored.Size == 0 && !stored.IsDir {
		contents, err := s.contents(ctx, name)
		info.IsDir = contents != holdsNothing
		return info, err
	}
	if stored.IsCompressed {
		info.Size, err = s.expandedSize(ctx, name)
	}
	return info, err
}

// statObject describes an object as it is stored.
func (s *store) statObject(ctx context.Context, name string) (info storage.Info, claim string, err error) {
	err = s.retry(ctx, "stat", name, func() (err error) {
		info, claim, err = s.bucket.Stat(ctx, name)
		return err
	})
	return info, claim, err
}

// Sync has nothing to do: an object is durable once it is visible.
func (s *store) Sync(ctx context.Context, _ []string) error { return ctx.Err() }

func (s *store) Delete(ctx context.Context, key string) error {
	name, err := s.name(key)
	if err != nil {
		return err
	}
	return s.deleteObject(ctx, name)
}

func (s *store) deleteObject(ctx context.Context, name string) error {
	err := s.retry(ctx, "delete", name, func() error { return s.bucket.Delete(ctx, name) })
	if StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func (s *store) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	name, err := s.name(key)
	if err != nil {
		return err
	}
	tidy, err := s.checkConditional(ctx, path.Dir(key))
	defer tidy.Wait()
	if err != nil {
		return err
	}
	won, err := s.claim(ctx, name, data)
	if err == nil && !won {
		return &fs.PathError{Op: "put", Path: s.url(name), Err: fs.ErrExist}
	}
	return err
}

// claim puts an object if its name is free. A retry after a lost reply finds
// the name taken by its own first attempt, so each object carries a random
// claim that tells whose it is.
func (s *store) claim(ctx context.Context, name string, data []byte) (won bool, err error) {
	ours := rand.Text()
	attempts := 0
	// A caller's own transport or middleware may repeat a request unknown to us.
	var sent atomic.Int64
	counted := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { sent.Add(1) }})
	err = s.retry(ctx, "put", name, func() error {
		attempts++
		err := s.bucket.Put(counted, name, data, ours)
		if status := s.bucket.Refusal(err).Status; status != http.StatusPreconditionFailed && status != http.StatusConflict {
			won = err == nil
			return err
		}
		_, theirs, err := s.bucket.Stat(ctx, name)
		if s.bucket.Refusal(err).Status == http.StatusNotFound {
			return errAgain // The put that ours collided with has not landed, and may never.
		}
		won = theirs == ours
		return err
	})
	if err != nil && (attempts > 1 || sent.Load() > 1) && ctx.Err() == nil {
		// An earlier request may have landed, so this must not pass for a refusal.
		return false, indefinite(err)
	}
	return won, err
}

// Prepare leaves the report of a failure to PutIfAbsent, which checks again.
func (s *store) Prepare(ctx context.Context, dir string) {
	tidy, _ := s.checkConditional(ctx, dir)
	tidy.Wait()
}

// checkConditional tests the server, once, on a scratch object that tidy deletes.
func (s *store) checkConditional(ctx context.Context, dir string) (tidy *panics.WaitGroup, err error) {
	tidy = new(panics.WaitGroup)
	s.checking.Lock()
	defer s.checking.Unlock()
	if s.conditional {
		return tidy, nil
	}
	key := path.Join(dir, "."+rand.Text()+storage.TempSuffix)
	err = s.putTwice(ctx, s.prefix+key)
	s.conditional = err == nil
	tidy.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), MaxBackoff)
		defer cancel()
		_ = s.Delete(ctx, key) // VACUUM removes it otherwise.
	})
	return tidy, err
}

// putTwice fails if the server accepts both puts. That would let two writers
// commit the same version, losing one's rows.
func (s *store) putTwice(ctx context.Context, name string) error {
	put := func() error {
		return s.retry(ctx, "put", name, func() error { return s.bucket.Put(ctx, name, nil, "check") })
	}
	err := put()
	if err == nil {
		err = put()
	}
	switch status := StatusOf(err); {
	case status == http.StatusPreconditionFailed, status == http.StatusConflict:
		return nil
	case err == nil, status == http.StatusNotImplemented:
		return deltaerr.UnsupportedFeature.Errorf("the server of %s does not honour conditional puts, so commits could overwrite each other; tables there can be read, but upgrade the server to write them", s.root)
	}
	return err
}
