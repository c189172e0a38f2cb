package sniff

import (
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// Settings are what the user has said of the files, and so is not guessed. Those
// without a comment are documented on delta.FileOptions.
type Settings struct {
	// Declared gives the types of the columns that it names.
	Declared schema.Schema
	// Names are those of the columns of a file with no header, if they are known.
	Names []string
	// Listed, unless it is empty, has all the columns: Names, and those that folders give.
	// Names are then the columns of a file with a header too, by Pairing.
	Listed  []string
	Pairing Pairing
	// HasHeader says that the user has vouched for one.
	HasHeader bool
	// AllowsShortRows says that the user has chosen what becomes of those.
	AllowsShortRows bool
	// KeepsEmptyRows says that a line of only delimiters is a row.
	KeepsEmptyRows bool
	// Style holds as much as the user has fixed. Each column settles the rest.
	Style notation.Style
	// Delimiter is 0 if it is to be found, or with UsualDelimiter is the format's.
	Delimiter      byte
	UsualDelimiter bool

	CleanNames bool
	Escape     string
	HeaderLine int
	NoHeader   bool
	NoQuotes   bool
	Multiline  bool
	Trim       bool

	Totals, UnitsRow, RepeatedHeaders Choice

	Nulls Nulls
}

// ColumnName returns the name of the column that a file calls so.
func (s *Settings) ColumnName(name string) string {
	if s.CleanNames && name != "" {
		return schema.CleanName(name)
	}
	return name
}

// A Choice says what to do with a row that may not be data. The zero value is to fail.
type Choice string

// The choices.
const (
	Skip Choice = "skip"
	Keep Choice = "keep"
)

// skipOrKeep advises to make the choice that an option stands for.
func skipOrKeep(option deltaerr.Option) deltaerr.Advice {
	return deltaerr.Advice{option.Set(string(Skip), "to leave it out"), option.Set(string(Keep), "if it is data")}
}

// Nulls are the user's spellings of NULL.
type Nulls struct {
	Words []string
	// LikeValues tells that one of them looks like a value, as -999 does, so that no
	// fast path may take a value at its face.
	LikeValues bool
}

// NewNulls returns the Nulls of the given words.
func NewNulls(words []string) Nulls {
	isValue := func(word string) bool { return kindOf(word) != isText }
	return Nulls{Words: words, LikeValues: slices.ContainsFunc(words, isValue)}
}

// IsNull reports whether text stands for NULL in a column that is not a string.
func (s *Settings) IsNull(text string) bool {
	return isNullWord(text) || len(s.Nulls.Words) > 0 && slices.Contains(s.Nulls.Words, scalar.Trim(text))
}

// isNullWord is IsNull for the spellings that need no option: those that R, pandas,
// spreadsheets and databases write.
func isNullWord(text string) bool {
	switch scalar.Trim(text) {
	case "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "Null", "null", "None", "NaT", raw.NullRow:
		return true
	}
	return false
}
