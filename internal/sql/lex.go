package sql

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword or a plain identifier
	tokenQuoted           // an identifier in backticks
	tokenString
	tokenNumber
	tokenSymbol
)

type token struct {
	// text is the value of a string or quoted identifier, else the source.
	text         string
	start, end   int32
	line, column int32
	// closer is, for "(", the index of its ")".
	closer int32
	kind   tokenKind
}

func (t token) pos() deltaerr.Position {
	return deltaerr.Position{Line: int(t.line), Column: int(t.column)}
}

// is reports whether t is the symbol, or the keyword in any letter case.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

// Longer symbols come before their prefixes.
var symbols = []string{
	"(", ")", ",", "<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "=", "<", ">", ".", ";", "+", "-", "*", "/", "%",
	"?", "[", "]", "&", "|", "^", "~", "!", ":", "@",
}

type lexer struct {
	text string
	// at is a byte offset; line and column describe it.
	at           int
	line, column int32
}

// tokenize returns the tokens of text, the last of which is tokenEnd.
func tokenize(text string) []token {
	l := lexer{text: text, line: 1, column: 1}
	tokens := make([]token, 0, min(len(text)/2, MaxTokens)+1)
	var open []int
	for {
		l.skipBlanks()
		t := token{start: int32(l.at), line: l.line, column: l.column}
		var n int
		t.kind, t.text, n = l.scan(l.text[l.at:])
		l.advance(n)
		t.end = int32(l.at)
		if t.is("(") {
			open = append(open, len(tokens))
		} else if t.is(")") && len(open) > 0 {
			tokens[open[len(open)-1]].closer = int32(len(tokens))
			open = open[:len(open)-1]
		}
		if tokens = append(tokens, t); t.kind == tokenEnd {
			return tokens
		}
		if len(tokens) > MaxTokens {
			panic(failure{deltaerr.LimitExceeded.At(t.pos(), "the SQL text has more than %d words, values and symbols; split it, or load large data from a file", MaxTokens)})
		}
	}
}

func (l *lexer) fail(format string, args ...any) {
	panic(failure{deltaerr.ParseSyntax.At(token{line: l.line, column: l.column}.pos(), format, args...)})
}

func (l *lexer) advance(n int) {
	for i, r := range l.text[l.at : l.at+n] {
		l.column++
		switch {
		case r == '\n':
			l.line, l.column = l.line+1, 1
		case r == utf8.RuneError && !strings.HasPrefix(l.text[l.at+i:], string(utf8.RuneError)):
			l.fail("the text is not UTF-8")
		}
	}
	l.at += n
}

func (l *lexer) skipBlanks() {
	for {
		rest := l.text[l.at:]
		switch r, size := utf8.DecodeRuneInString(rest); {
		case unicode.IsSpace(r) || r == '\uFEFF':
			l.advance(size)
		case strings.HasPrefix(rest, "--"):
			l.advance(span(rest, func(r rune) bool { return r != '\n' && r != '\r' }))
		case strings.HasPrefix(rest, "/*"):
			l.advance(l.commentLength(rest))
		default:
			return
		}
	}
}

func (l *lexer) commentLength(rest string) int {
	for i, depth := 0, 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	l.fail("this comment is never closed")
	return 0
}

// span returns the length of the prefix of s whose runes satisfy f.
func span(s string, f func(rune) bool) int { return len(s) - len(strings.TrimLeftFunc(s, f)) }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func isWordPart(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// scan returns the token that rest starts with, and its length.
func (l *lexer) scan(rest string) (tokenKind, string, int) {
	switch {
	case rest == "":
		return tokenEnd, "", 0
	case rest[0] == '`':
		text, n := l.quoted(rest, false)
		return tokenQuoted, text, n
	case rest[0] == '\'' || rest[0] == '"':
		text, n := l.quoted(rest, true)
		return tokenString, text, n
	case len(rest) > 1 && rest[0]|0x20 == 'r' && (rest[1] == '\'' || rest[1] == '"'):
		text, n := l.quoted(rest[1:], false)
		return tokenString, text, n + 1
	}
	if n := numberLength(rest); n > 0 {
		return tokenNumber, rest[:n], n
	}
	if n := span(rest, isWordPart); n > 0 {
		return tokenWord, rest[:n], n
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			return tokenSymbol, symbol, len(symbol)
		}
	}
	r, _ := utf8.DecodeRuneInString(rest)
	l.fail("unexpected character %q; strings go in straight quotes ('), and names in backticks (`)", r)
	return 0, "", 0
}

// numberLength returns 0 unless s starts with a number. A word such as 1st is none.
func numberLength(s string) int {
	n := span(s, isDigit)
	if n < len(s) && s[n] == '.' {
		if fraction := span(s[n+1:], isDigit); n+fraction > 0 {
			n += 1 + fraction
		}
	}
	if n == 0 {
		return 0
	}
	if n+1 < len(s) && s[n]|0x20 == 'e' {
		digits := n + 1
		if s[digits] == '+' || s[digits] == '-' {
			digits++
		}
		if exponent := span(s[digits:], isDigit); exponent > 0 {
			n = digits + exponent
		}
	}
	switch suffix := s[n:][:span(s[n:], isWordPart)]; strings.ToUpper(suffix) {
	case "", "L", "S", "Y", "D", "F", "BD":
		return n + len(suffix)
	}
	return 0
}

// quoted reads up to the closing quote; a doubled quote stands for itself.
func (l *lexer) quoted(rest string, escapes bool) (string, int) {
	var value strings.Builder
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '\\' && escapes && i+1 < len(rest):
			i += unescape(&value, rest[i+1:])
		case c != rest[0]:
			value.WriteByte(c)
		case i+1 < len(rest) && rest[i+1] == c:
			value.WriteByte(c)
			i++
		default:
			return value.String(), i + 1
		}
	}
	l.fail("this %c is never closed", rest[0])
	return "", 0
}

var simpleEscapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a",
	'%': `\%`, '_': `\_`, // Kept for LIKE.
}

// unescape writes what follows a backslash, and returns how many bytes that took.
func unescape(to *strings.Builder, s string) int {
	code := func(prefix string, from, digits, base int) (rune, bool) {
		start := from + len(prefix)
		if len(s) < start+digits || s[from:start] != prefix {
			return 0, false
		}
		n, err := strconv.ParseUint(s[start:start+digits], base, 31)
		return rune(n), err == nil
	}
	if r, ok := code("u", 0, 4, 16); ok {
		if low, ok := code(`\u`, 5, 4, 16); ok && utf16.IsSurrogate(r) {
			to.WriteRune(utf16.DecodeRune(r, low))
			return 11
		}
		to.WriteRune(r)
		return 5
	}
	if r, ok := code("U", 0, 8, 16); ok {
		to.WriteRune(r)
		return 9
	}
	if r, ok := code("", 0, 3, 8); ok && r < utf8.RuneSelf {
		to.WriteRune(r)
		return 3
	}
	if text, ok := simpleEscapes[s[0]]; ok {
		to.WriteString(text)
	} else {
		to.WriteByte(s[0])
	}
	return 1
}
