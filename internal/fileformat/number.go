package fileformat

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/deltastore/deltastore/internal/scalar"
)

// A numeral is a number as it was written.
type numeral struct {
	// plain is the number with no grouping, a leading minus and a decimal point.
	plain []byte
	// whole and scale count the digits before and after the decimal mark.
	whole, scale      int
	fraction          bool
	exponent, grouped bool
	// code marks what is only a number if the column is declared one: 007, +4930123456.
	code bool
	// doubtful marks what is only a number in the company of fractions:
	// 555 123 456, 192.168.100.200, (12).
	doubtful bool
}

// readNumeral reads s with the given decimal mark, building plain in scratch.
func readNumeral(scratch []byte, s string, mark byte) (n numeral, ok bool) {
	if s != "" && s[len(s)-1] >= utf8.RuneSelf && strings.ContainsAny(s, "０１２３４５６７８９") {
		s = width.Fold.String(s)
	}
	n.plain = scratch[:0]
	plus := strings.HasPrefix(s, "+")
	s, negative, unusual := cutSign(s)
	if negative {
		n.plain = append(n.plain, '-')
	}
	first := len(n.plain)
	if s, ok = n.cutWhole(s, mark); !ok {
		return n, false
	}
	n.code = n.whole > 1 && n.plain[first] == '0'
	if s != "" && s[0] == mark {
		n.fraction, n.scale = true, countDigits(s[1:])
		n.plain = append(append(n.plain, '.'), s[1:1+n.scale]...)
		s = s[1+n.scale:]
	}
	if len(s) > 1 && s[0]|0x20 == 'e' {
		_, n.exponent = scalar.ParseInt(s[1:], 32)
		if n.exponent = n.exponent && s[1] > ' '; n.exponent {
			n.plain, s = append(n.plain, s...), ""
		}
	}
	n.code = n.code || plus && n.whole >= 7 && !n.fraction
	n.doubtful = (n.doubtful || unusual) && !n.fraction || n.fraction && n.scale == 0
	return n, s == "" && n.whole+n.scale > 0
}

// withoutUnit drops one of the style's units from before or after the digits of
// s, as in $5, -$5, (5 €) and 5%.
func (st style) withoutUnit(s string) string {
	for _, unit := range st.units {
		before, after, found := strings.Cut(s, unit)
		before, after = strings.TrimSpace(before), strings.TrimSpace(after)
		if found && (strings.Trim(before, "+-−(") == "" || strings.Trim(after, "-)") == "") && kindOf(before+after) == isNumber {
			return before + after
		}
	}
	return s
}

// cutSign also knows the typographic minus, and the accountant's (12) and 12-.
func cutSign(s string) (rest string, negative, unusual bool) {
	n := len(s)
	switch {
	case n < 2:
	case s[0] == '-' || s[0] == '+':
		return s[1:], s[0] == '-', false
	case s[n-1] == '-':
		return s[:n-1], true, true
	case s[0] == '(' && s[n-1] == ')':
		return s[1 : n-1], true, true
	}
	rest, negative = strings.CutPrefix(s, "−")
	return rest, negative, false
}

// cutWhole reads the digits before the mark, which may be grouped in threes or,
// as in India, in twos and then three.
func (n *numeral) cutWhole(s string, mark byte) (rest string, ok bool) {
	n.whole = countDigits(s)
	n.plain = append(n.plain, s[:n.whole]...)
	mayGroup := n.whole >= 1 && n.whole <= 3 && s[0] != '0'
	s = s[n.whole:]
	separator := groupSeparator(s, mark)
	if separator == "" || !mayGroup {
		return s, true
	}
	size, groups := 0, 1
	for ; strings.HasPrefix(s, separator); groups++ {
		s = s[len(separator):]
		if size = countDigits(s); size != 3 && (size != 2 || separator != "," || n.whole%3 == 0 && groups == 1) {
			return s, false
		}
		n.plain, n.whole, s = append(n.plain, s[:size]...), n.whole+size, s[size:]
	}
	n.grouped, n.doubtful = true, separator == " " || separator == "." && groups == 4
	return s, size == 3
}

func groupSeparator(s string, mark byte) string {
	if s == "" || s[0] == mark {
		return ""
	}
	for _, separator := range [...]string{",", ".", " ", "'", "’", "\u00a0", "\u202f", "\u2009"} {
		if strings.HasPrefix(s, separator) {
			return separator
		}
	}
	return ""
}

func countDigits(s string) int {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return i
}

// isNonFinite reports whether s spells NaN or an infinity.
func isNonFinite(s string) bool {
	s, _, unusual := cutSign(s)
	return !unusual && (strings.EqualFold(s, "nan") || strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity"))
}

// boolWords holds pairs of true and false. The first sureBools pairs, which
// spreadsheets write, mean nothing else; the rest do, as N, F and NO.
var boolWords = [...]string{
	"true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso",
	"yes", "no", "y", "n", "t", "f", "on", "off",
}

const sureBools = 4

// boolWord returns the position of s in boolWords, or -1.
func boolWord(s string) int {
	for i, w := range boolWords {
		if len(s) == len(w) && strings.EqualFold(s, w) {
			return i
		}
	}
	return -1
}
