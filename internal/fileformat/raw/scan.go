package raw

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/deltastore/deltastore/deltaerr"
)

// A Scanner reads the CSV records of a chunk.
//
// A stop is a byte that may end a field. The scanner finds the stops among 64 bytes
// at once, as the bits of a word, so that no field waits for the search of the one
// before. Fields are places in the chunk: only one with escapes is copied.
type Scanner struct {
	*Dialect
	chunk *Chunk
	// At is where the next record starts.
	At int
	// stops has a bit for each stop from base on that has not been passed.
	base  int
	stops uint64
	// SpansLines tells that a quoted field of the last record has a line end in it.
	SpansLines bool
	// EscapedQuote tells that some field of one line had a quote within its quotes.
	EscapedQuote bool
	// IsUnclosed tells that the last record failed for a quote that the chunk does not close.
	IsUnclosed bool
}

// Scan returns a scanner whose first record starts at the given index.
func (d *Dialect) Scan(c *Chunk, at int) *Scanner {
	return &Scanner{Dialect: d, chunk: c, At: at, base: at, stops: d.stopsAt(c.Data, at)}
}

// Skip goes on at the given index, after a record that has failed.
func (s *Scanner) Skip(to int) {
	s.At = to
	s.base = to
	s.stops = s.stopsAt(s.chunk.Data, to)
	s.IsUnclosed = false
}

// stopsAt marks the delimiters, quotes and line ends among 64 bytes, and a few
// other bytes too, which Record passes over.
func (d *Dialect) stopsAt(data []byte, base int) (stops uint64) {
	// Multiplying by packTops moves the top bit of each lane into the highest byte.
	const packTops = 0x0002040810204081
	block := (*[64]byte)(data[base : base+64])
	delimiters := Lanes * uint64(d.Delimiter)
	gather := func(b []byte) uint64 {
		w := binary.LittleEndian.Uint64(b)
		marks := ((w ^ delimiters - Lanes) | (w ^ Lanes*'"' - Lanes) | (w - Lanes*('\r'+1))) &^ w & LaneTops
		return marks * packTops >> 56
	}
	return gather(block[0:]) | gather(block[8:])<<8 | gather(block[16:])<<16 | gather(block[24:])<<24 |
		gather(block[32:])<<32 | gather(block[40:])<<40 | gather(block[48:])<<48 | gather(block[56:])<<56
}

// Record appends the fields of the next record to row.
func (s *Scanner) Record(row []Cell) ([]Cell, error) {
	// The loop works on copies, which stay in registers.
	data := s.chunk.Data
	delimiter := s.Delimiter
	start := s.At
	base, stops := s.base, s.stops
	s.SpansLines = false
	for {
		for stops == 0 {
			base += 64
			stops = s.stopsAt(data, base)
		}
		end := base + bits.TrailingZeros64(stops)
		stops &= stops - 1
		c := data[end]
		if c == delimiter {
			row = append(row, NewCell(Bare, start, end))
			start = end + 1
			continue
		}

		field := NewCell(Bare, start, end)
		if c == '"' && !s.NoQuotes {
			// Most often the next stop closes the field, and the one after ends it.
			closing := base + bits.TrailingZeros64(stops)
			rest := stops & (stops - 1)
			if end == start && rest != 0 && data[closing] == '"' && (data[closing+1] == delimiter || IsLineEnd(data[closing+1])) && s.Escaping == DoubledQuotes {
				field = NewCell(Quoted, start+1, closing)
				end = closing + 1
				stops = rest & (rest - 1)
			} else {
				var err error
				field, end, err = s.quotedField(start)
				if err != nil {
					return row, err
				}
				base, stops = s.resume(data, base, stops, end)
			}
		} else if !IsLineEnd(c) {
			continue
		}
		row = append(row, field)
		start = end + 1
		if data[end] == delimiter {
			continue
		}
		if data[end] == '\r' && data[start] == '\n' {
			base, stops = s.resume(data, base, stops, start)
			start++
		}
		s.At = start
		s.base, s.stops = base, stops
		return row, nil
	}
}

// resume drops the stops up to and including i.
func (d *Dialect) resume(data []byte, base int, stops uint64, i int) (int, uint64) {
	if i-base >= 64 {
		base = i
		stops = d.stopsAt(data, i)
	}
	return base, stops &^ (2<<((i-base)&63) - 1)
}

// bareField reads a field whose quotes are plain text.
func (d *Dialect) bareField(data []byte, start int) (field Cell, end int, err error) {
	end = start
	for data[end] != d.Delimiter && !IsLineEnd(data[end]) {
		end++
	}
	return NewCell(Bare, start, end), end, nil
}

func (d *Dialect) skipSpaces(data []byte, i int) int {
	for data[i] == ' ' && d.Delimiter != ' ' {
		i++
	}
	return i
}

// QuotesAsText is the remedy for a file whose quotes were never meant to enclose fields.
var QuotesAsText = deltaerr.NoQuotes.Use("if quotes are plain text in this file")

// quotedField reads the field at start, which holds a quote, and returns its end.
func (s *Scanner) quotedField(start int) (field Cell, end int, err error) {
	c := s.chunk
	data := c.Data
	open := s.skipSpaces(data, start)
	if data[open] != '"' {
		return s.bareField(data, start)
	}
	closing, escapes := s.Escaping.Quoting().closingQuote(c.Text(), open)
	if closing < 0 {
		s.IsUnclosed = true
		return Cell{}, start, c.Faultf(deltaerr.MalformedRecord, open, "a quote opens a field and is never closed").
			Advise(deltaerr.Do("close it"), QuotesAsText)
	}
	inner := data[open+1 : closing]
	end = s.skipSpaces(data, closing+1)
	if data[end] != s.Delimiter && !IsLineEnd(data[end]) {
		// A field such as `"Big" Joe` can only be meant as it stands.
		stops := string([]byte{s.Delimiter, '\n', '\r', '"'})
		if !bytes.ContainsAny(inner, stops) && data[closing-1] != '\\' && data[end+bytes.IndexAny(data[end:], stops)] != '"' {
			return s.bareField(data, start)
		}
		if s.Escaping != DoubledQuotes && data[closing+1] == '"' {
			// Doubled quotes fit better, so whatever they met in this row is the fault to report.
			open = s.At
		}
		return Cell{}, start, c.Faultf(deltaerr.MalformedRecord, open, "text follows the closing quote of %q", Excerpt(string(inner))).
			Advise(deltaerr.Do("write a quote inside a field as "+s.Escaping.quoteWithin()), QuotesAsText)
	}
	if HasLineEnd(inner) {
		s.SpansLines = true
	} else if escapes && !s.EscapedQuote {
		s.EscapedQuote = bytes.IndexByte(inner, '"') >= 0
	}
	if !escapes {
		return NewCell(Quoted, open+1, closing), end, nil
	}
	var stray bool
	field = c.Rewrite(Quoted, open, func(dst []byte) []byte {
		dst, stray = s.Escaping.Quoting().unescape(dst, inner)
		return dst
	})
	if stray && s.Escaping == OnlyBackslashes {
		return Cell{}, start, c.Faultf(deltaerr.MalformedRecord, open, "a backslash in %q escapes nothing", Excerpt(string(inner)))
	}
	return field, end, nil
}
