package sniff

import (
	"slices"
	"strconv"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
)

// chooseHeader returns which of a file's first rows is the header. It fails
// rather than take a title, data or half of a header for it.
func (l *Layout) chooseHeader(c *raw.Chunk, rows []sampleRow) (int, error) {
	h := l.likeliestHeader(rows)
	header := rows[h]
	refuse := func(format string, advice ...deltaerr.Remedy) (int, error) {
		return 0, c.Faultf(deltaerr.AmbiguousInput, header.start, format, header.excerpt(c)).Advise(advice...)
	}
	switch {
	case l.declaredNames(header) == 0 && looksLikeData(rows[h:]):
		return refuse("%q looks like data, not a header",
			deltaerr.NoHeader.Use("if it is data"), deltaerr.HeaderLine.Use("with its number if it is the header"))
	case l.mayBeTitle(rows[h:]):
		return refuse("%q leaves so many columns without a name that it may be a title, or part of a header",
			deltaerr.HeaderLine.Use("with the number of the header's line"))
	case h > 0 && continuesHeader(rows[h-1], header):
		return refuse("the header seems to be both %q and the row above it",
			deltaerr.Do("put the names in one row"), deltaerr.HeaderLine.Use("to choose either"))
	case h > 0:
		note := Notef(int64(header.start), "this is taken for the header, and what is above it is skipped")
		l.Notes = append(l.Notes, note.advise(deltaerr.HeaderLine.Use("to choose another")))
	}
	l.HeaderMayBeData = h == 0 && l.declaredNames(header) == 0 && !differsFromData(header, rows[1:])
	return h, nil
}

func (l *Layout) likeliestHeader(rows []sampleRow) int {
	h := l.findHeader(rows)
	if h == 0 && l.mayBeTitle(rows) {
		return l.findSparseHeader(rows)
	}
	return h
}

// differsFromData reports whether a row has a name above some number, date or boolean.
func differsFromData(row sampleRow, below []sampleRow) bool {
	for i, name := range row.values {
		isTyped := func(r sampleRow) bool { return r.has(i) && kindOf(r.values[i]) != isText }
		if (kindOf(name) == isText || isYear(name)) && slices.ContainsFunc(below, isTyped) {
			return true
		}
	}
	return false
}

// findHeader returns the first row, unless that is clearly a title or the like.
//
// Titles and comments fill fewer cells than the header below them, so only a row
// that is fuller than all above it is a candidate. It is the header if most of its
// values are the table's names. Otherwise it must be about as full as any row, hold
// no number or date, and stand apart from what is above it: by a blank row, by a
// lone title that a spreadsheet padded with empty cells, or by being about twice as
// full, with numbers or dates below it.
func (l *Layout) findHeader(rows []sampleRow) int {
	top := rows[0]
	if l.isMostlyDeclared(top) && top.filled > 1 {
		return 0
	}
	fullest := mostFilled(rows)
	fullestAbove := top.filled
	for h := 1; h < len(rows); h++ {
		row := rows[h]
		if row.filled <= fullestAbove {
			continue
		}
		if l.isMostlyDeclared(row) {
			return h
		}
		// A header may lack one name: that of an index in the first column.
		belowSparse := 2*fullestAbove <= row.filled+1 && (top.has(0) || fullestAbove < row.filled-1)
		belowPadded := fullestAbove == 1 && len(top.cells) >= 3 && top.has(0)
		standsApart := row.afterBlank || belowPadded || belowSparse && hasValues(rows[h+1:])
		if row.filled >= fullest-1 && l.allNames(row) && standsApart {
			return h
		}
		fullestAbove = row.filled
	}
	return 0
}

// mayBeTitle reports whether the first row has no more names than there are
// filled columns without one, and no data directly below to show it a header.
// Columns before the first name do not count: they are a data frame's index.
func (l *Layout) mayBeTitle(rows []sampleRow) bool {
	top := rows[0]
	if l.isMostlyDeclared(top) {
		return false
	}
	unnamed := 0
	for i := top.firstFilled(); i < len(top.values); i++ {
		if !top.has(i) && slices.ContainsFunc(rows[1:], func(r sampleRow) bool { return r.has(i) }) {
			unnamed++
		}
	}
	if unnamed < top.filled {
		return false
	}
	dataBelow := !rows[1].afterBlank && !l.allNames(rows[1])
	return !dataBelow || top.filled == 1 && unnamed > 1
}

// findSparseHeader is for a header that names few of its columns, and so is not
// among the fullest rows. It returns the row just above the first numbers or dates,
// if that stands apart from what is above it and has more names. Otherwise it returns 0.
func (l *Layout) findSparseHeader(rows []sampleRow) int {
	h := slices.IndexFunc(rows, func(r sampleRow) bool { return !l.allNames(r) }) - 1
	if h < 1 {
		return 0
	}
	fullestAbove := mostFilled(rows[:h])
	if rows[h].filled > fullestAbove && (rows[h].afterBlank || fullestAbove == 1) {
		return h
	}
	return 0
}

func mostFilled(rows []sampleRow) (most int) {
	for _, row := range rows {
		most = max(most, row.filled)
	}
	return most
}

// continuesHeader reports whether the row above a header has a name where the
// header has none. A single cell there is a title.
func continuesHeader(above, header sampleRow) bool {
	if header.afterBlank || above.filled == 1 || len(above.values) != len(header.values) {
		return false
	}
	for i := range header.values {
		if above.has(i) && !header.has(i) {
			return true
		}
	}
	return false
}

// declaredNames counts the values of a row that name a declared column.
func (l *Layout) declaredNames(row sampleRow) (n int) {
	for _, value := range row.values {
		if l.settings.Declared.Index(l.settings.ColumnName(value)) >= 0 {
			n++
		}
	}
	return n
}

// isMostlyDeclared reports whether more than half of a row's values name declared
// columns. One such value may be chance, and a header may bring new columns.
func (l *Layout) isMostlyDeclared(row sampleRow) bool { return 2*l.declaredNames(row) > row.filled }

// allNames reports whether every field that is filled could name a column.
func (l *Layout) allNames(row sampleRow) bool {
	return !slices.ContainsFunc(row.values, func(v string) bool {
		return v != "" && !isYear(v) && (isValue(v) || l.settings.IsNull(v))
	})
}

// isValue reports whether s is a number or a date. NaN and Inf could be names.
func isValue(s string) bool {
	return s != "" && kindOf(s)&(isNumber|isDate) != 0 && !notation.IsNonFinite(s)
}

// isYear reports whether s is a year of the kind that statistics have columns for.
func isYear(s string) bool {
	return len(s) == 4 && notation.CountDigits(s) == 4 && s >= "1900" && s <= "2100"
}

func hasValues(rows []sampleRow) bool {
	return slices.ContainsFunc(rows, func(r sampleRow) bool { return slices.ContainsFunc(r.values, isValue) })
}

// looksLikeData reports whether the first row has numbers or dates just where
// the second has. Years are common names, as are the 0, 1, 2 of a data frame.
func looksLikeData(rows []sampleRow) bool {
	if len(rows) < 2 {
		return false
	}
	top, second := rows[0].values, rows[1].values
	alike := false
	countsFromZero := len(top) > 1
	for i, name := range top[:min(len(top), len(second))] {
		countsFromZero = countsFromZero && name == strconv.Itoa(i)
		if name == "" || !isValue(second[i]) {
			continue
		}
		if kindOf(name) != kindOf(second[i]) {
			return false
		}
		alike = alike || !isYear(name)
	}
	return alike && !countsFromZero
}
