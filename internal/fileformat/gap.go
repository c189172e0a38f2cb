package fileformat

import (
	"bytes"
	"cmp"

	"github.com/deltastore/deltastore/internal/fileformat/sniff"
)

const (
	// gapBytes is a block of a disk. Fewer NULs in a row may be part of a value.
	gapBytes = 4096
	// gapBytesAtEnd is more than the one NUL that ends UTF-16.
	gapBytesAtEnd = 2
)

// A GapFinder looks in text for the NUL bytes that a copy leaves if it sets a file's size
// first, and then stalls.
type GapFinder struct {
	// start is where the last NULs do, and run counts them.
	start, run int64
	// isGzip marks what is no text, and ends in the NULs of its size. That has its own error.
	isGzip bool
}

// Write takes the next bytes. It does not fail.
func (g *GapFinder) Write(p []byte) (int, error) {
	if g.start+g.run == 0 {
		g.isGzip = bytes.HasPrefix(p, []byte("\x1f\x8b"))
	}
	for rest := p; len(rest) > 0 && g.run < gapBytes; {
		if rest[0] == 0 {
			g.run++
			rest = rest[1:]
			continue
		}
		text, _, _ := bytes.Cut(rest, []byte{0})
		g.start += g.run + int64(len(text))
		g.run = 0
		rest = rest[len(text):]
	}
	return len(p), nil
}

// Found reports whether the bytes so far have a gap. ended tells that they are all.
func (g *GapFinder) Found(ended bool) bool {
	return !g.isGzip && (g.run >= gapBytes || ended && g.run >= gapBytesAtEnd)
}

// IsPlainText reports whether the file is known to be CSV or JSON that is stored as it is.
func (f File) IsPlainText(options Options) bool {
	format := cmp.Or(options.Format, sniff.FormatOf(f.Name)).Reader()
	return (format == sniff.CSV || format == sniff.JSON) && !sniff.IsCompressed(f.Name)
}
