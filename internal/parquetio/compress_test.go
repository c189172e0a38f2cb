package parquetio

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
)

func TestCompressionFollowsWhatPagesHold(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	longs := func(value func(i int) int64) []byte {
		values := make([]int64, pageValues)
		for i := range values {
			values[i] = value(i)
		}
		return unsafecast.Slice[byte](values)
	}
	random := longs(func(int) int64 { return r.Int64() })
	prices, cycle := longs(func(int) int64 { return r.Int64N(1 << 24) }), longs(func(i int) int64 { return int64(i%100) * 1e5 })
	hexes, prose := []byte(hex.EncodeToString(random)), bytes.Repeat([]byte("the same few words again "), 9000)

	for name, c := range map[string]struct {
		content content
		pages   [][]byte
		want    method
	}{
		"small numbers":               {int64Content, [][]byte{prices, prices}, lowBytes},
		"repeating numbers":           {int64Content, [][]byte{cycle}, search},
		"numbers that come to repeat": {int64Content, [][]byte{prices, longs(func(int) int64 { return 7 }), cycle}, search},
		"random text":                 {byteContent, [][]byte{hexes, hexes}, huffman},
		"prose":                       {byteContent, [][]byte{prose}, search},
		"text that comes to repeat":   {byteContent, [][]byte{hexes, make([]byte, len(hexes)), prose}, search},
		"random indices":              {indexContent, [][]byte{random, random}, verbatim},
	} {
		compressor := compressor{codec: format.Zstd}
		compressor.start(c.content)
		var stored, page []byte
		for _, page = range c.pages {
			stored = must(compressor.compress(page, len(page)))
			if got := borrow[byte](len(page)); decompress(format.Zstd, got, stored) != nil || !bytes.Equal(got, page) {
				t.Fatalf("%s: a page does not come back", name)
			}
		}
		if searched := len(must(searchZstd(nil, page))); compressor.method != c.want || len(stored) > searched*11/10 {
			t.Errorf("%s: method %d gives %d bytes and a search %d; want method %d", name, compressor.method, len(stored), searched, c.want)
		}
	}
}

func TestShortAndSimilarStringsKeepTheirBoundsAndIdentity(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		prefix, choices := bytes.Repeat([]byte{'p'}, r.IntN(20)), make([][]byte, 1+r.IntN(60))
		for i := range choices {
			choices[i] = slices.Clone(prefix[:len(prefix)-bit(r.IntN(40) == 0)*r.IntN(len(prefix)+1)])
			for range r.IntN(1 + int(seed%12)) {
				choices[i] = append(choices[i], []byte{0, 1, 'a', 0xff}[r.IntN(4)])
			}
		}
		all := make([][]byte, 3000)
		for i := range all {
			all[i] = choices[r.IntN(len(choices))]
		}
		if seed%4 == 0 {
			slices.SortFunc(all, bytes.Compare)
		}
		var v vector
		v.reset(0)
		for _, value := range all {
			v.push(value)
		}
		if s := measure(format.ByteArray, &v, 0, len(all)); !bytes.Equal(s.min, slices.MinFunc(all, bytes.Compare)) || !bytes.Equal(s.max, slices.MaxFunc(all, bytes.Compare)) {
			t.Fatalf("seed %d: bounds %q and %q", seed, s.min, s.max)
		}
		var d dictionary
		if !d.build(&v) {
			t.Fatalf("seed %d: %d choices got no dictionary", seed, len(choices))
		}
		for i, value := range all {
			if entry := d.entries.at(int(d.indices[i])); !bytes.Equal(entry, value) {
				t.Fatalf("seed %d: %q became %q", seed, value, entry)
			}
		}
	}
}
