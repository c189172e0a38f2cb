package schema

import (
	"slices"
	"strings"
	"unicode"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/suggest"
)

// A Path names a nested field, outermost name first. It keeps a column named
// "a.b" apart from field b of struct a.
type Path []string

// Child returns a new path that ends in name.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// String returns the path as SQL.
func (p Path) String() string {
	parts := make([]string, len(p))
	for i, name := range p {
		parts[i] = Quote(name)
	}
	return strings.Join(parts, ".")
}

// Quote returns name as a SQL identifier, in backticks unless it is a plain word.
func Quote(name string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	if name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, special) && !reserved[strings.ToLower(name)] {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// reserved holds the words that would not be read as a column at the start of
// an expression.
var reserved = map[string]bool{
	"null": true, "true": true, "false": true, "not": true, "case": true, "select": true, "from": true,
	"distinct": true, "when": true, "with": true,
}

// Index returns the position of the field with this name, ignoring case unless
// an exact match exists, or -1.
func (s Schema) Index(name string) int {
	for i := range s {
		if s[i].Name == name {
			return i
		}
	}
	for i := range s {
		if strings.EqualFold(s[i].Name, name) {
			return i
		}
	}
	return -1
}

// Resolve follows path, ignoring case. It returns the field, and the path in
// the schema's own spelling. The error suggests the nearest names.
func (s Schema) Resolve(path Path) (Field, Path, error) {
	field := Field{Type: StructOf(s...)}
	spelled := make(Path, 0, len(path))
	for _, name := range path {
		fields := field.Type.Fields
		i := fields.Index(name)
		if i < 0 {
			return Field{}, nil, deltaerr.UnresolvedColumn.Errorf("no column %s%s", path, suggest.Hint(name, fields.Names()))
		}
		field = fields[i]
		spelled = append(spelled, field.Name)
	}
	return field, spelled, nil
}
