package fileformat

import (
	"errors"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
)

func TestGapIsRefusedInChunksOfAnySize(t *testing.T) {
	gap := strings.Repeat("\x00", gapBytes)
	for text, isRefused := range map[string]bool{
		"a\nx\ny\x00\x00":           true,
		"a\nx\n" + gap + "y\n":      true,
		"{\"a\":1}\n{}\n" + gap[:9]: true,
		"a\nx\n" + gap[1:] + "y\n":  false,
		"a\nx\x00\x00\ny\n":         false,
	} {
		for _, size := range []int{0, 7, 1000} {
			_, err := sifted(t, text, Options{chunkBytes: size})
			namesGap := errors.Is(err, deltaerr.CorruptFile) && strings.Contains(err.Error(), "line 3: NUL bytes")
			if isRefused != (err != nil) || isRefused && !namesGap {
				t.Errorf("%.20q in chunks of %d: %v", text, size, err)
			}
		}
	}
}
