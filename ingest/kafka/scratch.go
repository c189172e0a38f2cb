package kafka

import (
	"bytes"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// errEnough leaves the rest of an answer to be fetched again.
var errEnough = errors.New("enough has been decompressed")

// A scratch is the memory in which franz-go unpacks one partition's answer, or a part. The next
// uses it again, since fresh memory costs more than the unpacking.
type scratch struct {
	decompressor kgo.Decompressor
	// left is how many more bytes may be decompressed. A small answer can stand for very many.
	left int64
	// failed tells that a batch was not decompressed. franz-go keeps quiet about that if it has earlier records.
	failed bool
	// plain has the decompressed batches one after another, if they fit.
	plain    []byte
	lastSize int
	records  []kgo.Record
}

func newScratch() *scratch {
	s := new(scratch)
	s.decompressor = kgo.DefaultDecompressor(s)
	return s
}

// reset ends the life of the last answer's records.
func (s *scratch) reset(mostBytes int64) {
	s.left = mostBytes
	s.failed = false
	s.plain = s.plain[:0]
	s.records = s.records[:0]
}

// Decompress implements [kgo.Decompressor].
func (s *scratch) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if s.left <= 0 {
		s.failed = true
		return nil, errEnough
	}
	plain, err := s.decompressor.Decompress(compressed, codec)
	s.failed = err != nil
	s.plain = s.plain[:min(len(s.plain)+len(plain), cap(s.plain))]
	s.left -= int64(len(plain))
	s.lastSize = len(plain)
	// franz-go clears all the capacity of a batch that it leaves out, such as an aborted one.
	return slices.Clip(plain), err
}

// GetDecompressBytes implements [kgo.PoolDecompressBytes].
func (s *scratch) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	// A batch is mostly much like the last, and a buffer that doubles its way there is cleared and copied each time.
	likely := s.lastSize + s.lastSize/8 + bytes.MinRead
	if likely > cap(s.plain)-len(s.plain) {
		s.plain = make([]byte, 0, max(likely, 2*cap(s.plain)))
	}
	return s.plain[len(s.plain):]
}

// GetRecords implements [kgo.PoolRecords].
func (s *scratch) GetRecords(n int) []kgo.Record {
	if n > cap(s.records)-len(s.records) {
		s.records = make([]kgo.Record, 0, max(n, 2*cap(s.records)))
	}
	start := len(s.records)
	s.records = s.records[:start+n]
	return s.records[start : start+n : start+n]
}

// Nothing is given back before reset.
func (*scratch) PutDecompressBytes([]byte) {}
func (*scratch) PutRecords([]kgo.Record)   {}
