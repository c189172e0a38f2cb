package parquetio

import (
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"
)

// hashAll returns scratch with the hash of each value, as
// https://parquet.apache.org/docs/file-format/bloomfilter/ defines it.
func hashAll(v *vector) []uint64 {
	hashes := borrow[uint64](v.len())
	switch v.width {
	case 4:
		xxhash.MultiSum64Uint32(hashes, valuesOf[uint32](v))
	case 8:
		xxhash.MultiSum64Uint64(hashes, valuesOf[uint64](v))
	default:
		for i := range hashes {
			hashes[i] = xxhash.Sum64(v.at(i))
		}
	}
	return hashes
}

// bloomFilter returns the serialised filter of values. Its size is a power of
// two, which the C++ reader demands.
func (e *encoder) bloomFilter(values *vector, fpp float64) ([]byte, error) {
	hashes := hashAll(values)
	defer release(hashes)
	needed := -float64(len(hashes)) / math.Log1p(-math.Pow(min(fpp, 0.5), 1.0/8))
	size := 1 << bits.Len(uint(min(max(needed, bloom.BlockSize), MaxFooterBytes/2))-1)
	filter := make(bloom.SplitBlockFilter, size/bloom.BlockSize)
	filter.InsertBulk(hashes)
	header, err := e.serialise(&format.BloomFilterHeader{
		NumBytes:    int32(size),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header[:len(header):len(header)], filter.Bytes()...), err
}
