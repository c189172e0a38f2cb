package sniff

import (
	"bufio"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
)

// Decoder returns what turns a file into UTF-8. A byte-order mark decides, then the
// encoding's name, and without either the file is taken to be UTF-8 already.
//
// No encoding is guessed from the text: the single-byte ones all accept any bytes,
// so a wrong guess would change letters without an error.
func Decoder(name string) (transform.Transformer, error) {
	if name == "" {
		return unicode.BOMOverride(transform.Nop), nil
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, deltaerr.InvalidArgument.Errorf("no encoding is called %q; try windows-1252, utf-16le, shift_jis or gbk", name)
	}
	return unicode.BOMOverride(encoding.NewDecoder()), nil
}

// Decode returns text through its [Decoder], or as it is if that would only copy it.
func Decode(text io.Reader, name string) (io.Reader, error) {
	decoder, err := Decoder(name)
	if err != nil {
		return nil, err
	}
	// It passes on any read that is as large as its buffer.
	peeker := bufio.NewReader(text)
	first, err := peeker.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// No byte-order mark starts with ASCII.
	if name == "" && len(first) == 1 && first[0] < utf8.RuneSelf {
		return peeker, nil
	}
	return transform.NewReader(peeker, decoder), nil
}

// CheckEncoding fails at the first byte of a chunk that is not UTF-8. The name is
// the file's.
func CheckEncoding(c *raw.Chunk, name string) error {
	text := c.Text()
	if utf8.Valid(text) {
		return nil
	}
	for i := 0; ; {
		r, width := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && width == 1 {
			return c.Faultf(deltaerr.MalformedEncoding, i, "byte 0x%02X is not UTF-8", text[i]).Advise(encodingAdvice(name)...)
		}
		i += width
	}
}

func encodingAdvice(name string) deltaerr.Advice {
	nameIt := deltaerr.Encoding.Set("windows-1252", "or whichever encoding the text has")
	if FormatOf(name) != "" || IsCompressed(name) {
		return deltaerr.Advice{nameIt}
	}
	return deltaerr.Advice{deltaerr.Do("if the input is compressed, decompress it first, as with gzip -dc, or give it as a file named .gz or .zst"), nameIt}
}

// MayBeUTF16 is the remedy for a NUL byte. UTF-16 without a byte-order mark is valid
// UTF-8 as long as it holds only ASCII, and shows by those bytes alone.
var MayBeUTF16 = deltaerr.Encoding.Set("utf-16le", "or whichever encoding it has, if the file is text")
