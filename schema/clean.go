package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fold"
)

// CleanName returns a name as lower-case words joined by underscores, which needs no
// column mapping: "Order Date" and "orderDate" become order_date, "Größe (%)" becomes
// grosse_percent, and "2024" becomes _2024. Scripts other than Latin keep their letters.
//
// The result depends on nothing but the name, so every file and every run gives the same
// one. A name that is clean stays as it is.
func CleanName(name string) string {
	if name == "" {
		return "unnamed"
	}
	text := norm.NFKC.String(name)
	if !strings.ContainsFunc(text, isUnclean) && withoutAccents(text) == text {
		return withoutLeadingDigit(text)
	}
	// Such underscores tell _id from id.
	rest := strings.TrimLeft(text, "_")
	underscores := text[:len(text)-len(rest)]
	words := wordsOf([]rune(withoutAccents(rest)))
	if len(words) == 0 {
		for _, r := range rest {
			words = append(words, fmt.Sprintf("u%04x", r))
		}
	}
	return withoutLeadingDigit(norm.NFKC.String(underscores + strings.Join(words, "_")))
}

// CleanNames returns s with the [CleanName] of each column and of each field of a struct.
// It fails if two would get the same one: to number them would make a column's meaning
// depend on its place in a file.
func (s Schema) CleanNames() (Schema, error) { return s.cleanNames(nil, Struct) }

func (s Schema) cleanNames(parent Path, kind Kind) (Schema, error) {
	cleaned := slices.Clone(s)
	earlier := make(map[string]Path, len(s))
	for i, f := range s {
		path := parent.Child(f.Name)
		if kind == Struct {
			cleaned[i].Name = CleanName(f.Name)
		}
		folded := fold.Name(cleaned[i].Name)
		if other, ok := earlier[folded]; ok {
			return nil, deltaerr.DuplicateColumns.Errorf("%s and %s have the same clean name, %s; rename one, or leave the names as they are", other, path, cleaned[i].Name)
		}
		earlier[folded] = path
		fields, err := f.Type.Fields.cleanNames(path, f.Type.Kind)
		if err != nil {
			return nil, err
		}
		cleaned[i].Type.Fields = fields
	}
	return cleaned, nil
}

func isUnclean(r rune) bool {
	switch {
	case r <= unicode.MaxASCII:
		return r != '_' && !unicode.IsLower(r) && !unicode.IsDigit(r)
	case unicode.IsLetter(r):
		return unicode.Is(unicode.Latin, r) || unicode.ToLower(r) != r
	}
	return !unicode.IsDigit(r) && !unicode.IsMark(r)
}

func withoutLeadingDigit(name string) string {
	if strings.IndexFunc(name, unicode.IsDigit) == 0 {
		return "_" + name
	}
	return name
}

// withoutAccents drops the marks that follow no letter of another script than Latin.
// In those scripts they often make another letter, or are the vowels.
func withoutAccents(text string) string {
	var kept strings.Builder
	keepsMarks := false
	for _, r := range norm.NFD.String(text) {
		if !unicode.IsMark(r) {
			keepsMarks = unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r)
		} else if !keepsMarks {
			continue
		}
		kept.WriteRune(r)
	}
	return norm.NFC.String(kept.String())
}

func wordsOf(text []rune) (words []string) {
	var word strings.Builder
	endWord := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
			word.Reset()
		}
	}
	for i, r := range text {
		switch {
		case r == '\'' || r == '’':
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r):
			if startsWord(text, i) {
				endWord()
			}
			word.WriteString(plainLetter(unicode.ToLower(r)))
		default:
			endWord()
			word.WriteString(symbolWord(r))
			endWord()
		}
	}
	endWord()
	return words
}

// startsWord finds the words of camelCase. Capitals in a row are one word, as in
// HTTPServer and B2B, and keep the s of a plural, as in userIDs.
func startsWord(text []rune, i int) bool {
	if i == 0 || !unicode.IsUpper(text[i]) {
		return false
	}
	isLower := func(j int) bool { return j < len(text) && unicode.IsLower(text[j]) }
	isPlural := isLower(i+1) && text[i+1] == 's' && !isLower(i+2)
	return isLower(i-1) || isLower(i+1) && !isPlural
}

// plainLetter spells the Latin letters that are not another with a mark.
func plainLetter(r rune) string {
	switch r {
	case 'ß':
		return "ss"
	case 'æ':
		return "ae"
	case 'œ':
		return "oe"
	case 'þ':
		return "th"
	case 'ø':
		return "o"
	case 'ł':
		return "l"
	case 'đ', 'ð':
		return "d"
	case 'ħ':
		return "h"
	case 'ı':
		return "i"
	}
	return string(r)
}

// symbolWord spells the symbols that often tell two columns apart, as in "Tax" and "Tax %".
// The others only end a word.
func symbolWord(r rune) string {
	switch r {
	case '%':
		return "percent"
	case '#':
		return "number"
	case '&':
		return "and"
	case '@':
		return "at"
	case '+':
		return "plus"
	case '<':
		return "lt"
	case '>':
		return "gt"
	case '$':
		return "dollar"
	case '€':
		return "euro"
	case '£':
		return "pound"
	case '¥':
		return "yen"
	}
	return ""
}
