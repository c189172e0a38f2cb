package bloom

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/deltastore/deltastore/storage"
)

// A packReader reads and checks stripes of one pack, from any goroutine.
type packReader struct {
	pack
	file storage.Reader

	mu        sync.Mutex
	directory []byte
	// entries is set by the first stripe decoded. All others must agree.
	entries []placedEntry
}

func (p pack) open(ctx context.Context, store storage.Store) (*packReader, error) {
	if err := p.checkSize(); err != nil {
		return nil, err
	}
	file, err := store.Open(ctx, p.Key)
	if err != nil {
		return nil, err
	}
	return &packReader{pack: p, file: file}, nil
}

func (r *packReader) close() { _ = r.file.Close() }

// read fills buffer with whole stripes, starting at first, in one request.
func (r *packReader) read(buffer []byte, first int) error {
	n, err := r.file.ReadAt(buffer, int64(first)*int64(r.stripeSize()))
	switch {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		return r.damaged("it ends early")
	}
	return err
}

// decode checks the numbered stripe, at the start of data, and returns its blocks.
func (r *packReader) decode(data []byte, stripe int) ([]byte, error) {
	directory, blocks, err := r.splitStripe(data[:r.stripeSize()], stripe)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.directory = bytes.Clone(directory)
		r.entries, err = r.parseDirectory(directory, len(blocks))
	} else if !bytes.Equal(directory, r.directory) {
		err = r.damaged("stripe %d is of another pack", stripe)
	}
	return blocks, err
}

// A cursor reads a pack's stripes in ascending order, many to a request.
type cursor struct {
	*packReader
	buffer     []byte
	first, end int // the stripes in buffer
	at         int // the stripe that blocks belongs to
	blocks     []byte
}

// scan opens a cursor whose entries are known. It reads about bufferSize bytes at a time.
func (p pack) scan(ctx context.Context, store storage.Store, bufferSize int) (*cursor, error) {
	r, err := p.open(ctx, store)
	if err != nil {
		return nil, err
	}
	stripes := min(max(bufferSize/p.stripeSize(), 1), p.stripes())
	c := &cursor{packReader: r, buffer: make([]byte, stripes*p.stripeSize()), at: -1}
	if _, err := c.stripe(0); err != nil {
		r.close()
		return nil, err
	}
	return c, nil
}

// stripe returns the blocks of stripe i, which are valid until the next call.
func (c *cursor) stripe(i int) (_ []byte, err error) {
	if i == c.at {
		return c.blocks, nil
	}
	size := c.stripeSize()
	if i < c.first || i >= c.end {
		c.first, c.end = i, min(i+len(c.buffer)/size, c.stripes())
		if err := c.read(c.buffer[:(c.end-i)*size], i); err != nil {
			return nil, err
		}
	}
	c.at = i
	c.blocks, err = c.decode(c.buffer[(i-c.first)*size:], i)
	return c.blocks, err
}

// readEntries returns a pack's directory, at the cost of reading one stripe.
func (p pack) readEntries(ctx context.Context, store storage.Store) ([]placedEntry, error) {
	c, err := p.scan(ctx, store, 0)
	if err != nil {
		return nil, err
	}
	c.close()
	return c.entries, nil
}
