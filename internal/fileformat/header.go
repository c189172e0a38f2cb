package fileformat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scalar"
)

// The delimiter and the header are found in a sample from the file's start.
const (
	sampleBytes = 1 << 20
	sampleRows  = 64
)

// delimiters are the ones that are tried, the least likely in text first.
const delimiters = "\t;|,"

// A sampleRow is a record that is not blank.
type sampleRow struct {
	start, end int
	cells      []cell
	// values are the trimmed fields.
	values     []string
	filled     int
	afterBlank bool
}

// sample returns the first records from at, and the error that ended them.
func (d *dialect) sample(c *chunk, at int) (rows []sampleRow, err error) {
	s := d.scan(c, min(at, c.size))
	for afterBlank := false; s.at < c.size && len(rows) < sampleRows; {
		row := sampleRow{start: s.at, afterBlank: afterBlank}
		if row.cells, err = s.record(nil); err != nil {
			return rows, err
		}
		row.end = min(s.at, c.size)
		for _, field := range row.cells {
			value := strings.TrimSpace(view(c.bytes(field)))
			if row.values = append(row.values, value); value != "" {
				row.filled++
			}
		}
		if afterBlank = row.filled == 0; !afterBlank {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// readHeader finds f's dialect, column names and first record in its first chunk.
func (f *textFile) readHeader(c *chunk) error {
	s, d := f.settings, &f.dialect
	*d = dialect{delimiter: s.delimiter, noQuotes: s.NoQuotes}
	at := 0
	if line := c.data[:6]; bytes.EqualFold(line[:4], []byte("sep=")) && !isLineEnd(line[4]) && isLineEnd(line[5]) {
		if at = len(line); d.delimiter == 0 {
			d.delimiter = line[4]
		}
	}
	if f.fenced = bytes.HasPrefix(c.data, []byte(fence)); f.fenced {
		at = skipLines(c.data[:c.size], 1)
	}
	if s.HeaderLine > 1 {
		at = skipLines(c.data[:c.size], s.HeaderLine-1)
	}
	if d.delimiter == 0 {
		d.delimiter = f.findDelimiter(c, at)
	}
	rows, err := d.sample(c, at)
	if len(rows) == 0 {
		return err
	}
	if bytes.IndexByte(c.data[rows[0].start:rows[0].end], 0) >= 0 {
		return c.faultf(deltaerr.MalformedEncoding, rows[0].start, "the header holds a NUL byte; if the file is text, name its encoding, as in --encoding utf-16le")
	}
	if s.NoHeader {
		f.start = int64(rows[0].start)
		return f.nameByPosition(c, rows[0])
	}
	if s.HeaderLine == 0 {
		h := f.findHeader(rows)
		if h > 0 {
			f.notes = append(f.notes, note{int64(rows[h].start), "this is taken for the header, and what is above it is skipped; pass --header-line to choose another"})
		}
		if rows = rows[h:]; looksLikeData(rows) && f.declaredNames(rows[0]) == 0 {
			return c.faultf(deltaerr.AmbiguousInput, rows[0].start, "%q looks like data, not a header; pass --no-header if it is data, or --header-line with its number if it is the header",
				excerpt(scalar.Trim(string(c.data[rows[0].start:rows[0].end]))))
		}
	}
	f.start = int64(rows[0].end)
	if err := f.nameByHeader(c, rows[0]); err != nil {
		return err
	}
	if f.named > 1 && s.RepeatedHeaders != "keep" {
		f.headerRow = strings.TrimRight(string(c.data[rows[0].start:rows[0].end]), "\r\n")
	}
	return f.skipUnits(c, rows[1:])
}

func skipLines(text []byte, lines int) (at int) {
	for ; at < len(text) && lines > 0; at++ {
		if text[at] == '\n' || text[at] == '\r' && (at+1 == len(text) || text[at+1] != '\n') {
			lines--
		}
	}
	return at
}

// findDelimiter returns the one that cuts the most rows into equally many fields.
func (f *textFile) findDelimiter(c *chunk, at int) byte {
	best, bestShare, bestWidth := byte(','), 0.0, 0
	if f.tabs {
		best = '\t'
	}
	fallback := best
	for _, delimiter := range []byte(delimiters) {
		d := dialect{delimiter: delimiter, noQuotes: f.dialect.noQuotes}
		rows, err := d.sample(c, at)
		width, matches := commonWidth(rows)
		if width == 0 {
			continue
		}
		first := slices.IndexFunc(rows, func(r sampleRow) bool { return len(r.cells) == width })
		if len(rows[0].cells) == 1 && (matches < 2 || 2*matches < len(rows)-first) {
			continue // One column, a few of whose values hold this character.
		}
		total := len(rows)
		if err != nil {
			total++
		}
		share := float64(matches) / float64(total)
		if delimiter == fallback && f.tabs && len(rows[0].cells) > 1 {
			return delimiter
		}
		if share > bestShare || share == bestShare && width > bestWidth {
			best, bestShare, bestWidth = delimiter, share, width
		}
	}
	return best
}

// commonWidth returns the most frequent number of fields above one.
func commonWidth(rows []sampleRow) (width, matches int) {
	counts := map[int]int{}
	for _, row := range rows {
		if n := len(row.cells); n > 1 {
			if counts[n]++; counts[n] > matches {
				width, matches = n, counts[n]
			}
		}
	}
	return width, matches
}

func (f *textFile) declaredNames(row sampleRow) (n int) {
	for _, value := range row.values {
		if f.settings.declared.Index(value) >= 0 {
			n++
		}
	}
	return n
}

// findHeader returns the first row, unless that is clearly a title or the like.
func (f *textFile) findHeader(rows []sampleRow) int {
	if 2*f.declaredNames(rows[0]) > rows[0].filled && rows[0].filled > 1 {
		return 0
	}
	widest, fullest := rows[0].filled, 0
	for _, row := range rows {
		fullest = max(fullest, row.filled)
	}
	for h := 1; h < len(rows); h++ {
		row := rows[h]
		if row.filled <= widest {
			continue
		}
		if 2*f.declaredNames(row) > row.filled {
			return h
		}
		// A header may lack one name: that of an index in the first column.
		sparse := 2*widest <= row.filled+1 && (rows[0].values[0] != "" || widest < row.filled-1)
		padded := widest == 1 && len(rows[0].cells) >= 3 && rows[0].values[0] != ""
		if row.filled >= fullest-1 && f.allNames(row) && (row.afterBlank || padded || sparse && hasValues(rows[h+1:])) {
			return h
		}
		widest = row.filled
	}
	return 0
}

// allNames reports whether every field that is filled could name a column.
func (f *textFile) allNames(row sampleRow) bool {
	return !slices.ContainsFunc(row.values, func(v string) bool {
		return v != "" && !isYear(v) && (isValue(v) || f.settings.isNull(v))
	})
}

func isValue(s string) bool { return s != "" && kindOf(s)&(isNumber|isDate) != 0 && !isNonFinite(s) }

func isYear(s string) bool { return len(s) == 4 && countDigits(s) == 4 && s >= "1900" && s <= "2100" }

func hasValues(rows []sampleRow) bool {
	return slices.ContainsFunc(rows, func(r sampleRow) bool { return slices.ContainsFunc(r.values, isValue) })
}

// looksLikeData reports whether the first row has numbers or dates just where
// the second has. Years are common names, as are the 0, 1, 2 of a data frame.
func looksLikeData(rows []sampleRow) bool {
	if len(rows) < 2 {
		return false
	}
	alike, counting := false, len(rows[0].values) > 1
	for i, name := range rows[0].values[:min(len(rows[0].values), len(rows[1].values))] {
		counting = counting && name == fmt.Sprint(i)
		if below := rows[1].values[i]; name != "" && isValue(below) {
			if kindOf(name) != kindOf(below) {
				return false
			}
			alike = alike || !isYear(name)
		}
	}
	return alike && !counting
}

func (f *textFile) nameByHeader(c *chunk, header sampleRow) error {
	d := &f.dialect
	d.quotedHeader = true
	padded, needless := len(header.cells) > 1, false
	seen := map[string]bool{}
	for i, name := range header.values {
		field := header.cells[i]
		if exact := view(c.bytes(field)); f.settings.declared.Index(exact) >= 0 {
			name = exact
		}
		if f.header = append(f.header, strings.Clone(name)); name == "" {
			continue
		}
		if seen[fold(name)] {
			return c.faultf(deltaerr.DuplicateColumns, header.start, "the header has %q twice (names ignore case); rename one, or pass --header-line if the header is another line", excerpt(name))
		}
		seen[fold(name)], f.named = true, i+1
		d.quotedHeader = d.quotedHeader && field.kind() == quoted
		needless = needless || !strings.ContainsAny(name, delimiters+"\"\r\n")
		padded = padded && (i == 0 || field.kind() == bare && c.data[field.start] == ' ' || field.kind() == quoted && c.data[max(field.start, 2)-2] == ' ')
	}
	d.quotedHeader, d.trim = d.quotedHeader && needless, f.settings.Trim || padded && f.named > 1
	return f.nameTheRest(c, header.start, seen)
}

func (f *textFile) nameByPosition(c *chunk, first sampleRow) error {
	names := f.settings.Schema.Names()
	if len(names) == 0 {
		names = f.settings.Like.Names()
	}
	f.dialect.trim, f.dialect.quotedHeader = f.settings.Trim, true
	if f.header, f.named = names, len(names); f.named == 0 {
		f.header, f.named = make([]string, len(first.cells)), len(first.cells)
	}
	return f.nameTheRest(c, first.start, nil)
}

// nameTheRest gives Spark's names to the columns that have none.
func (f *textFile) nameTheRest(c *chunk, at int, taken map[string]bool) error {
	if len(f.header) > maxColumns {
		return c.faultf(deltaerr.LimitExceeded, at, "there are %d columns; the limit is %d", len(f.header), maxColumns)
	}
	for i, name := range f.header {
		if name != "" {
			continue
		}
		name = fmt.Sprintf("_c%d", i)
		for taken[name] {
			name += "_"
		}
		f.header[i], f.unnamed = name, append(f.unnamed, i)
	}
	return nil
}
