package fileformat

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/jsontext"
)

func (t *jsonCutter) skipSpace(i int) int {
	text := t.text
	for text[i] <= ' ' && i < len(text)-1 && (text[i] == ' ' || text[i] == '\t' || raw.IsLineEnd(text[i])) {
		i++
	}
	return i
}

func (t *jsonCutter) unexpected(i int, wanted string) error {
	found := t.text[i : len(t.text)-1]
	if n := bytes.IndexAny(found, "\r\n"); n >= 0 {
		found = found[:n]
	}
	switch {
	case i == len(t.text)-1:
		return t.Faultf(deltaerr.MalformedRecord, i, "expected %s but the text ends; it may have been cut short", wanted)
	case bytes.HasPrefix(found, []byte("//")) || bytes.HasPrefix(found, []byte("/*")):
		return t.Faultf(deltaerr.MalformedRecord, i, "JSON has no comments; remove %q", raw.Excerpt(string(found)))
	case len(found) > 0 && found[0] == 0:
		return t.Faultf(deltaerr.MalformedEncoding, i, "found a NUL byte").Advise(sniff.MayBeUTF16)
	}
	return t.Faultf(deltaerr.MalformedRecord, i, "expected %s but found %q", wanted, raw.Excerpt(string(found)))
}

func (t *jsonCutter) keyword(i int) (x raw.Cell, end int, err error) {
	text := t.text
	if size := raw.TruthSize(raw.Word(text, i)); size > 0 {
		return raw.NewCell(raw.Literal, i, i+size), i + size, nil
	}
	if bytes.HasPrefix(text[i:], []byte("null")) {
		return x, i + len("null"), nil
	}
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(raw.View(text[i:]), word) {
			return raw.NewCell(raw.Literal, i, i+len(word)), i + len(word), nil
		}
	}
	return x, i, t.unexpected(i, "a value")
}

// string reads the string whose opening quote is at open.
func (t *jsonCutter) string(open int) (x raw.Cell, end int, err error) {
	text := t.text
	escapes := false
	for i := open + 1; ; {
		i = jsontext.StringStop(text, i, '"')
		switch text[i] {
		case '"':
			if escapes {
				x, err = t.unescape(open+1, i)
				return x, i + 1, err
			}
			return raw.NewCell(raw.Quoted, open+1, i), i + 1, nil
		case '\n', '\r':
			return x, i, t.Faultf(deltaerr.MalformedRecord, open, `a string is not closed on its line; write a line break in one as \n`)
		case '\\':
			escapes = true
			if !raw.IsLineEnd(text[i+1]) {
				i++
			}
		}
		i++
	}
}

func (t *jsonCutter) unescape(start, end int) (x raw.Cell, err error) {
	rest := t.text[start:end]
	x = t.Rewrite(raw.Quoted, start, func(dst []byte) []byte {
		for {
			n := bytes.IndexByte(rest, '\\')
			if n < 0 {
				return append(dst, rest...)
			}
			r, size := jsontext.ReadEscape(rest[n:])
			if size == 0 || utf16.IsSurrogate(r) {
				err = t.Faultf(deltaerr.MalformedRecord, start, `%q is not a valid escape; write a backslash as \\`, strings.ToValidUTF8(string(rest[n:min(n+6, len(rest))]), ""))
				return dst
			}
			dst = append(dst, rest[:n]...)
			dst = utf8.AppendRune(dst, r)
			rest = rest[n+size:]
		}
	})
	return x, err
}

// fileSyntax is what a [jsonCutter] reads beyond the standard, apart from control characters
// in strings. With those a scanner would take line ends too.
var fileSyntax = jsontext.Syntax{NonNumbers: true, LeadingZeros: true, TrailingCommas: true}

// skip checks the array or object at i and returns its end.
func (t *jsonCutter) skip(i int) (end int, err error) {
	t.skipper.Syntax = fileSyntax
	t.skipper.Reset(t.text[i:])
	end = i + len(t.skipper.Skip())
	if t.skipper.Failed() {
		return i, t.unexpected(i, "a well-formed value")
	}
	return end, nil
}

// nestedEnd returns the end of the array or object at i, or -1.
func nestedEnd(text []byte, i int) int {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		case '"':
			for i++; i < len(text) && text[i] != '"' && !raw.IsLineEnd(text[i]); i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return -1
}

// splitJSON returns the length of the whole records at the start of text, and
// whether the rest starts within the outer array.
func splitJSON(text []byte, inArray bool) (n int, stillInArray bool) {
	if !inArray {
		if start := lastLineRecord(text); start > 0 {
			return start, false
		}
	}
	for n < len(text) {
		switch c := text[n]; c {
		case '{':
			end := nestedEnd(text, n)
			if end < 0 {
				return n, inArray
			}
			n = end
		case '[', ']':
			n++
			inArray = c == '['
		default:
			n++
		}
	}
	return n, inArray
}

// lastLineRecord is the quick way to split JSON Lines, which looks only at the end of
// text. It returns where the last record starts, or 0 if that is not plain to see.
// In valid JSON only two records can meet as "}", a line end and "{".
func lastLineRecord(text []byte) int {
	start := bytes.LastIndex(text, []byte("\n{")) + 1
	afterRecord := bytes.HasSuffix(bytes.TrimRight(text[:start], " \t\r\n"), []byte("}"))
	if !afterRecord || opensArray(text) {
		return 0
	}
	return start
}

func opensArray(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) }
