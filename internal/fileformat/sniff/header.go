package sniff

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// ReadHeader finds a CSV file's dialect, column names and first record in the whole
// lines among its first [SampleBytes]. An empty file is left without a header.
func (l *Layout) ReadHeader(c *raw.Chunk) error {
	s := l.settings
	l.Dialect = raw.Dialect{Delimiter: s.Delimiter, NoQuotes: s.NoQuotes, Escaping: l.escapings[0]}
	if s.UsualDelimiter {
		l.Dialect.Delimiter = l.format.UsualDelimiter()
	}
	at := l.skipPreamble(c)
	if l.Dialect.Delimiter == 0 {
		l.Dialect.Delimiter = l.findDelimiter(c, at)
	}
	// A fault in a later row is the survey's to report.
	rows, err := sample(&l.Dialect, c, at)
	if len(rows) == 0 {
		return err
	}
	if first := rows[0]; bytes.IndexByte(c.Data[first.start:first.end], 0) >= 0 {
		return c.Faultf(deltaerr.MalformedEncoding, first.start, "the header holds a NUL byte").Advise(MayBeUTF16)
	}
	if s.NoHeader || l.lacksHeader(rows) {
		l.Start = int64(rows[0].start)
		if s.KeepsEmptyRows {
			l.Start = int64(at)
		}
		return l.nameByPosition(c, rows[0])
	}
	if s.HeaderLine == 0 {
		h, err := l.chooseHeader(c, rows)
		if err != nil {
			return err
		}
		rows = rows[h:]
	}

	header := rows[0]
	l.Start = int64(header.end)
	if err := l.nameByHeader(c, header); err != nil {
		return err
	}
	if err := l.pairWithNames(c, header.start); err != nil {
		return err
	}
	if err := l.checkHeaderQuotes(c, header); err != nil {
		return err
	}
	// In a file of one column, a value that equals the name is as likely data.
	if l.Named > 1 && s.RepeatedHeaders != Keep {
		l.headerRow = strings.TrimRight(string(c.Data[header.start:header.end]), "\r\n")
	}
	return l.skipUnits(c, rows[1:])
}

// skipPreamble returns where the search for the header starts: at the user's line,
// or after Markdown's fence or Excel's "sep=;", which also gives the delimiter.
func (l *Layout) skipPreamble(c *raw.Chunk) (at int) {
	line := c.Data[:len("sep=;\n")]
	if bytes.EqualFold(line[:4], []byte("sep=")) && !raw.IsLineEnd(line[4]) && raw.IsLineEnd(line[5]) {
		at = len(line)
		l.Dialect.Delimiter = cmp.Or(l.Dialect.Delimiter, line[4])
	}
	l.fenced = bytes.HasPrefix(c.Data, []byte(Fence))
	if l.fenced {
		at = skipLines(c.Text(), 1)
	}
	if l.settings.HeaderLine > 1 {
		at = skipLines(c.Text(), l.settings.HeaderLine-1)
	}
	return at
}

func skipLines(text []byte, lines int) (at int) {
	for ; at < len(text) && lines > 0; at++ {
		if text[at] == '\n' || text[at] == '\r' && (at+1 == len(text) || text[at+1] != '\n') {
			lines--
		}
	}
	return at
}

// checkHeaderQuotes refuses a header in which a stray quote has swallowed rows.
func (l *Layout) checkHeaderQuotes(c *raw.Chunk, header sampleRow) error {
	var evidence QuoteEvidence
	if err := l.CheckStrayQuotes(c, header.cells, header.start, &evidence); err != nil {
		return err
	}
	return l.JudgeQuotes(evidence)
}

// nameByHeader takes the columns' names from the header, and from how those are
// written what the writer does with quotes and spaces.
func (l *Layout) nameByHeader(c *raw.Chunk, header sampleRow) error {
	taken := map[string]bool{}
	for i, name := range header.values {
		// Spaces around a name are dropped, unless the table's name has them too.
		if exact := raw.View(c.Bytes(header.cells[i])); l.settings.Declared.Index(exact) >= 0 {
			name = exact
		}
		l.Header = append(l.Header, strings.Clone(name))
		if name != "" {
			taken[raw.Fold(name)] = true
			l.Named = i + 1
		}
	}
	l.Dialect.QuotedHeader = quotesEveryName(header)
	l.Dialect.Trim = l.settings.Trim || l.Named > 1 && padsEveryName(c, header)
	l.renameRepeats(header.start, taken)
	if err := l.nameTheRest(c, header.start, taken); err != nil {
		return err
	}
	return l.cleanHeader(c, header.start)
}

func (l *Layout) cleanHeader(c *raw.Chunk, at int) error {
	if !l.settings.CleanNames {
		return nil
	}
	columns := lists.Map(l.Header, func(name string) schema.Field { return schema.Field{Name: name} })
	cleaned, err := schema.Schema(columns).CleanNames()
	if collision, ok := errors.AsType[*deltaerr.Error](err); ok {
		return c.Faultf(collision.Class, at, "%v", collision.Err)
	}
	l.Header = cleaned.Names()
	return err
}

// quotesEveryName reports whether all names have quotes, though one needs none. Such
// a writer quotes by habit, so its quotes around a number do not say that it is text.
func quotesEveryName(header sampleRow) bool {
	needless := false
	for i, name := range header.values {
		if name == "" {
			continue
		}
		if header.cells[i].Kind() != raw.Quoted {
			return false
		}
		needless = needless || !strings.ContainsAny(name, delimiters+"\"\r\n")
	}
	return needless
}

// padsEveryName reports whether a space follows each delimiter before a name, as in
// "id, name, price". Such spaces are layout, in the rows below too.
func padsEveryName(c *raw.Chunk, header sampleRow) bool {
	for i, field := range header.cells {
		if i == 0 || !header.has(i) {
			continue
		}
		padding := field.Start
		if field.Kind() == raw.Quoted {
			padding = max(field.Start, 2) - 2 // Before the opening quote.
		}
		if c.Data[padding] != ' ' {
			return false
		}
	}
	return true
}

// renameRepeats numbers the second and later columns of one name: a, a_2, a_3.
// taken holds every name in the header, folded.
func (l *Layout) renameRepeats(at int, taken map[string]bool) {
	uses := map[string]int{}
	for i, name := range l.Header {
		key := raw.Fold(name)
		if l.settings.CleanNames {
			key = name // Other spellings are left to collide, as the next file may have them in another order.
		}
		uses[key]++
		if name == "" || uses[key] == 1 {
			continue
		}
		for taken[fmt.Sprintf("%s_%d", raw.Fold(name), uses[key])] {
			uses[key]++
		}
		numbered := fmt.Sprintf("%s_%d", name, uses[key])
		l.Header[i] = numbered
		taken[raw.Fold(numbered)] = true
		l.Notes = append(l.Notes, Notef(int64(at), "the header repeats %q, so column %d is named %s", raw.Excerpt(name), i+1, schema.Quote(raw.Excerpt(numbered))))
	}
}

// nameByPosition names the columns of a file with no header.
func (l *Layout) nameByPosition(c *raw.Chunk, first sampleRow) error {
	l.Dialect.Trim = l.settings.Trim
	// No header shows what quotes mean to this writer, so they are taken to mean nothing.
	l.Dialect.QuotedHeader = true
	l.Header = slices.Clone(l.settings.Names)
	if len(l.Header) == 0 {
		l.Header = make([]string, len(first.cells))
	}
	l.Named = len(l.Header)
	return l.nameTheRest(c, first.start, nil)
}

// nameTheRest gives Spark's names to the columns that have none.
func (l *Layout) nameTheRest(c *raw.Chunk, at int, taken map[string]bool) error {
	if len(l.Header) > raw.MaxColumns {
		return c.Faultf(deltaerr.LimitExceeded, at, "there are %d columns; the limit is %d", len(l.Header), raw.MaxColumns)
	}
	for i, name := range l.Header {
		if name != "" {
			continue
		}
		name = fmt.Sprintf("_c%d", i)
		for taken[name] {
			name += "_"
		}
		l.Header[i] = name
		l.Unnamed = append(l.Unnamed, i)
	}
	return nil
}
