package zframe

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/bitpack/unsafecast"
)

func expectDecodes(t testing.TB, frame, want []byte) {
	t.Helper()
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("a frame of %d bytes decodes to %d that differ, with error %v", len(want), len(got), err)
	}
}

func numbersOf[T uint32 | uint64](t testing.TB, head []byte, values []T) []byte {
	t.Helper()
	frame := Numbers(nil, head, values)
	expectDecodes(t, frame, slices.Concat(head, unsafecast.Slice[byte](values)))
	return frame
}

func TestNumbersOfAnyShapeDecode(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := []int{r.IntN(4), r.IntN(300), 4090 + r.IntN(12), r.IntN(40_000)}[r.IntN(4)]
		base, step, noise, outliers := r.Uint64()>>r.IntN(65), r.Uint64N(3)<<r.IntN(30), r.IntN(65), 1+r.IntN(1<<r.IntN(16))
		long, short := make([]uint64, n), make([]uint32, n)
		for i := range long {
			if long[i] = base + uint64(i)*step + r.Uint64()>>noise; r.IntN(outliers) == 0 {
				long[i] = r.Uint64()
			}
			short[i] = uint32(long[i])
		}
		head := make([]byte, []int{0, 7, maxBlock + 1}[r.IntN(3)])
		numbersOf(t, head, long)
		numbersOf(t, head, short)
	}
}

func TestNumbersKeepLittleButTheirLowBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for name, c := range map[string]struct {
		value func(i uint64) uint64
		bytes float64
	}{
		"counter":    {func(i uint64) uint64 { return 1e12 + i }, 1.2},
		"random":     {func(uint64) uint64 { return r.Uint64N(1 << 24) }, 3.05},
		"negative":   {func(uint64) uint64 { return ^r.Uint64N(1 << 16) }, 2.05},
		"timestamps": {func(i uint64) uint64 { return 1.8e15 + 40_000*i + r.Uint64N(40_000) }, 3.15},
	} {
		values := make([]uint64, 16384)
		for i := range values {
			values[i] = c.value(uint64(i))
		}
		if got := float64(len(numbersOf(t, nil, values))) / float64(len(values)); got > c.bytes {
			t.Errorf("%s: %.2f bytes a value, want at most %.2f", name, got, c.bytes)
		}
	}
}

func TestHuffmanHalvesHexadecimalText(t *testing.T) {
	random := make([]byte, 3*maxBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	text := []byte(hex.EncodeToString(random))
	var tables huff0.Scratch
	for _, page := range [][]byte{nil, text[:minCoded-1], text[:minCoded], text[:maxBlock], text[:maxBlock+1], random, make([]byte, 1000)} {
		expectDecodes(t, Huffman(nil, page, &tables), page)
		expectDecodes(t, Raw(nil, page), page)
	}
	frame := Huffman(nil, text, &tables)
	if expectDecodes(t, frame, text); len(frame) > len(text)*51/100 {
		t.Errorf("%d bytes became %d", len(text), len(frame))
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("levels"), bytes.Repeat([]byte{1, 2, 0, 0, 0, 0, 0, 0}, 70), uint8(80))
	f.Fuzz(func(t *testing.T, head, data []byte, times uint8) {
		data = bytes.Repeat(data[:min(len(data), 2048)], int(times))
		numbersOf(t, head, unsafecast.Slice[uint32](data))
		numbersOf(t, head, unsafecast.Slice[uint64](data))
		expectDecodes(t, Huffman(nil, data, new(huff0.Scratch)), data)
	})
}
