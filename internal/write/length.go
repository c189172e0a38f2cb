package write

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// DeclaredTypeKey is the field metadata in which Spark keeps a column's type as
// it was declared, if that holds a char or varchar: the schema itself says string.
const DeclaredTypeKey = "__CHAR_VARCHAR_TYPE_STRING"

// A length is the limit of one char or varchar, at any depth.
type length struct {
	path schema.Path
	// steps are the positions of the path's fields.
	steps    []int
	declared string
	limit    int
	padded   bool
}

func lengthsOf(s schema.Schema) (lengths []length) {
	for path, f := range s.All() {
		for path, declared := range Declared(f, path) {
			l := length{path: path, declared: declared, padded: strings.HasPrefix(declared, "char")}
			if _, err := fmt.Sscanf(strings.TrimPrefix(declared, "var"), "char(%d)", &l.limit); err != nil {
				continue
			}
			fields := s
			for _, name := range path {
				l.steps = append(l.steps, fields.Index(name))
				fields = fields[fields.Index(name)].Type.Fields
			}
			lengths = append(lengths, l)
		}
	}
	return lengths
}

// Declared yields the path and declared type of each char or varchar that the
// metadata of f, the field at path, lists.
func Declared(f schema.Field, path schema.Path) iter.Seq2[schema.Path, string] {
	return func(yield func(schema.Path, string) bool) {
		walkDeclared(f.Text(DeclaredTypeKey), f.Type, path, yield)
	}
}

// walkDeclared follows struct fields by name, as the text is not updated when
// a write adds one. Spark leaves those names unquoted, so it is not always SQL.
func walkDeclared(text string, t schema.Type, path schema.Path, yield func(schema.Path, string) bool) bool {
	if t.Kind == schema.String && strings.Contains(text, "char(") {
		return yield(path, text)
	}
	inner, ok := strings.CutPrefix(text, t.Kind.String()+"<")
	if !ok {
		return true
	}
	for i, part := range splitList(strings.TrimSuffix(inner, ">")) {
		if t.Kind == schema.Struct {
			i = slices.IndexFunc(t.Fields, func(f schema.Field) bool {
				for _, name := range []string{f.Name, schema.Quote(f.Name)} {
					if rest, ok := strings.CutPrefix(part, name+":"); ok {
						part = rest
						return true
					}
				}
				return false
			})
		}
		if i >= 0 && i < len(t.Fields) && !walkDeclared(part, t.Fields[i].Type, path.Child(t.Fields[i].Name), yield) {
			return false
		}
	}
	return true
}

// splitList cuts a list at the commas that are outside brackets and backticks.
func splitList(list string) (parts []string) {
	depth, start, quoted := 0, 0, false
	for i, c := range list {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, list[start:i]), i+1
		}
	}
	return append(parts, list[start:])
}

func (l length) fit(a arrow.Array, steps []int) (_ arrow.Array, err error) {
	switch a.DataType().ID() {
	case arrow.STRING:
		return l.fitStrings(a)
	case arrow.STRUCT:
		fields := batch.Fields(a)
		if fields[steps[0]], err = l.fit(fields[steps[0]], steps[1:]); err != nil {
			return nil, err
		}
		return batch.FromStruct(a.DataType(), a.Len(), fields, batch.Validity(a)), nil
	case arrow.LIST:
		steps = steps[1:] // A map's step leads on through its struct of key and value.
	}
	a = compactList(a)
	elements, err := l.fit(liveElements(a), steps)
	if err != nil {
		return nil, err
	}
	from, _ := batch.List(a)
	offsets := make([]int32, len(from))
	for i, offset := range from {
		offsets[i] = offset - from[0]
	}
	return batch.FromList(a.DataType(), offsets, elements, batch.Validity(a)), nil
}

// fitStrings does as Spark: spaces past the limit are cut, anything else there
// is an error, and a short char is padded.
func (l length) fitStrings(a arrow.Array) (arrow.Array, error) {
	from, data := batch.Bytes(a)
	offsets, out := make([]int32, len(from)), make([]byte, 0, from[a.Len()]-from[0])
	for i := range a.Len() {
		if a.IsValid(i) {
			value := data[from[i]:from[i+1]]
			spare := l.limit - utf8.RuneCount(value)
			if spare < 0 && len(value)-len(bytes.TrimRight(value, " ")) < -spare {
				return nil, deltaerr.StringTooLong.Errorf("column %s is %s, but a row has the %d characters %.100q", l.path, l.declared, l.limit-spare, value)
			}
			out = append(out, value[:len(value)+min(spare, 0)]...)
			if l.padded {
				batch.CheckLength(int64(len(out) + spare))
				for range spare {
					out = append(out, ' ')
				}
			}
		}
		offsets[i+1] = int32(len(out))
	}
	return batch.FromBytes(a.DataType(), offsets, out, batch.Validity(a)), nil
}
