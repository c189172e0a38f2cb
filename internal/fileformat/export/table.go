package export

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/schema"
)

const (
	// pageRows is how many rows are measured together. The header is printed
	// again if a later page needs other widths.
	pageRows = 10_000
	// pageBytes ends a page of long values sooner, since it is held in memory.
	pageBytes = 32 << 20
	// narrowest is how far text is cut before a row is printed as lines instead.
	narrowest = 16
	// widestPadding keeps one huge value from padding every other row to its size.
	widestPadding = 500
	gap           = "  "
)

// TableOptions shape the table format.
type TableOptions struct {
	// Width is the most characters in a line; 0 means any number.
	Width int
	// Sizes names the columns that count bytes, which print as 1.5 MiB.
	Sizes []string
	// Live prints each batch as it comes.
	Live bool
}

// WriteTable writes all rows of in as aligned text that is safe for a terminal.
func WriteTable(e *env.Env, w io.Writer, in batch.Stream, options TableOptions) error {
	t := &table{w: w, out: new(bytes.Buffer), schema: in.Schema, options: options, encoder: Encoder{Zone: e.Zone, forPeople: true}}
	for _, f := range in.Schema {
		t.header = append(t.header, Escape(f.Name))
	}
	if err := writeAll(in.Batches, t.add); err != nil {
		return err
	}
	if len(t.page) > 0 || t.printed == 0 {
		return t.printPage()
	}
	return nil
}

// A table collects rows into pages, and prints each when it is full.
type table struct {
	w       io.Writer
	out     *bytes.Buffer // the text of a page
	schema  schema.Schema
	options TableOptions
	encoder Encoder
	header  []string
	page    [][]string
	bytes   int
	printed int
	// needed holds the widest value of each column so far, and widths what was printed.
	needed, widths []int
}

func (t *table) add(b arrow.RecordBatch) error {
	values := make([]Appender, len(t.schema))
	for i, f := range t.schema {
		value := t.encoder.Text(b.Column(i), f.Type)
		if f.Type.Kind == schema.Long && slices.Contains(t.options.Sizes, f.Name) {
			value = byValue(b.Column(i), func(dst []byte, n int64) []byte { return append(dst, humanize.IBytes(uint64(max(n, 0)))...) })
		}
		values[i] = orElse(b.Column(i), "NULL", value)
	}
	var text []byte
	bounds := make([]int, len(values)+1)
	for i := range int(b.NumRows()) {
		text = text[:0]
		for j, value := range values {
			text = value(text, i)
			bounds[j+1] = len(text)
		}
		// The row's values share one string.
		line := string(text)
		row := make([]string, len(values))
		for j := range row {
			row[j] = Escape(line[bounds[j]:bounds[j+1]])
		}
		if t.encoder.err != nil {
			return t.encoder.err
		}
		const stringHeaderBytes = 16
		t.bytes += len(line) + stringHeaderBytes*len(row)
		t.page = append(t.page, row)
		if len(t.page) == pageRows || t.bytes > pageBytes {
			if err := t.printPage(); err != nil {
				return err
			}
		}
	}
	if t.options.Live && len(t.page) > 0 {
		return t.printPage()
	}
	return nil
}

func (t *table) printPage() error {
	if t.needed == nil {
		t.needed = make([]int, len(t.header))
	}
	for _, row := range append(t.page, t.header) {
		for i, value := range row {
			t.needed[i] = max(t.needed[i], textWidth(value))
		}
	}
	if widths, fits := t.fit(); fits {
		t.printRows(widths)
	} else {
		t.printLines()
	}
	t.printed += len(t.page)
	t.page = t.page[:0]
	t.bytes = 0
	_, err := t.out.WriteTo(t.w)
	return err
}

// fit narrows the widest text columns until the table fits, if it can. Numbers
// and times are never cut, and a lone row is better read as lines than cut.
func (t *table) fit() (widths []int, fits bool) {
	widths = slices.Clone(t.needed)
	if t.options.Width == 0 {
		return widths, true
	}
	lone := t.printed == 0 && len(t.page) == 1
	for limit := t.options.Width; limit >= narrowest; limit-- {
		total := len(gap) * (len(widths) - 1)
		for i, f := range t.schema {
			if k := f.Type.Kind; !lone && !k.IsNumeric() && !k.IsTemporal() {
				widths[i] = min(widths[i], max(limit, textWidth(t.header[i])))
			}
			total += widths[i]
		}
		if total <= t.options.Width {
			return widths, true
		}
	}
	return nil, false
}

func (t *table) printRows(widths []int) {
	if !slices.Equal(widths, t.widths) {
		if t.printed > 0 {
			t.out.WriteByte('\n')
		}
		t.widths = widths
		rule := make([]string, len(widths))
		for i, width := range widths {
			rule[i] = strings.Repeat("-", min(width, widestPadding))
		}
		t.printRow(t.header)
		t.printRow(rule)
	}
	for _, row := range t.page {
		t.printRow(row)
	}
}

func (t *table) printRow(row []string) {
	pending := 0 // Spaces are only printed before something else.
	for i, value := range row {
		width := textWidth(value)
		if width > t.widths[i] {
			value, _ = cutWidth(value, t.widths[i]-1)
			value += "…"
			width = textWidth(value)
		}
		before, after := 0, max(min(t.widths[i], widestPadding)-width, 0)
		if t.schema[i].Type.Kind.IsNumeric() {
			before, after = after, before
		}
		pending += before
		if value != "" {
			t.out.WriteString(strings.Repeat(" ", pending))
			t.out.WriteString(value)
			pending = 0
		}
		pending += after + len(gap)
	}
	t.out.WriteByte('\n')
}

// printLines prints each column of a row on a line of its own, wrapped and whole.
func (t *table) printLines() {
	label := 0
	for _, name := range t.header {
		label = max(label, textWidth(name))
	}
	if len(t.page) == 0 {
		fmt.Fprintln(t.out, strings.Join(t.header, "\n"))
	}
	for n, row := range t.page {
		if t.printed > 0 || len(t.page) > 1 {
			fmt.Fprintf(t.out, "-- row %d --\n", t.printed+n+1)
		}
		for i, value := range row {
			for name := t.header[i]; name != "" || value != ""; name = "" {
				var line string
				line, value = cutWidth(value, max(t.options.Width-label-len(gap), narrowest))
				fmt.Fprintln(t.out, strings.TrimRight(name+strings.Repeat(" ", label-textWidth(name))+gap+line, " "))
			}
		}
	}
	t.widths = nil
}
