package dv

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

func TestZ85(t *testing.T) {
	for text, data := range map[string][]byte{
		"HelloWorld":      {0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B},
		"00000%nSc000000": {0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0},
	} {
		decoded, err := decodeZ85(text)
		if err != nil || !bytes.Equal(decoded, data) || encodeZ85(data) != text {
			t.Errorf("%s decoded to %x, %v, and encoded as %s", text, decoded, err, encodeZ85(data))
		}
	}
}

func randomRows(rng *rand.Rand) *roaring64.Bitmap {
	rows := roaring64.New()
	for range rng.IntN(1 << rng.IntN(14)) {
		from := rng.Uint64N(1<<17) + rng.Uint64N(2)<<33
		rows.AddRange(from, from+1+rng.Uint64N(1<<rng.IntN(8)))
	}
	return rows
}

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	w := NewWriter()
	for i := range 100 {
		rows := randomRows(rng)
		offset, size, err := w.Add(rows)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Read(bytes.NewReader(w.Bytes()), int64(offset), size)
		if err != nil || !got.Equals(rows) {
			t.Fatalf("set %d of %d rows did not come back: %v", i, rows.GetCardinality(), err)
		}
	}
}

func TestAbsurdSizesAreRefused(t *testing.T) {
	if _, err := Read(bytes.NewReader(nil), 1, MaxSize+1); !errors.Is(err, ErrMalformed) {
		t.Errorf("oversized vector: %v", err)
	}
	if _, err := decode([]byte("\xd1\xd3\x39\x64\xff\xff\xff\xff\xff\xff\xff\x7f")); !errors.Is(err, ErrMalformed) {
		t.Errorf("endless buckets: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, rows := range []*roaring64.Bitmap{roaring64.BitmapOf(1, 7, 1<<40), roaring64.BitmapOf(1, 2, 3, 4, 5, 6, 20, 21, 22, 23, 24)} {
		w := NewWriter()
		offset, size, _ := w.Add(rows)
		f.Add(w.Bytes()[offset+4:][:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Inline(string(data), len(data)/2)
		_, _ = Key(string(data))
		rows, err := decode(data)
		if err != nil || rows.GetCardinality() > 1<<17 {
			return
		}
		// Scans rely on positions that rise, and on their number.
		var n, previous uint64
		for it := rows.Iterator(); it.HasNext(); n++ {
			row := it.Next()
			if n > 0 && row <= previous {
				t.Fatalf("position %d follows %d", row, previous)
			}
			previous = row
		}
		if n != rows.GetCardinality() {
			t.Fatalf("%d positions, but a cardinality of %d", n, rows.GetCardinality())
		}
	})
}
