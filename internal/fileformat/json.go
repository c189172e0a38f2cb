package fileformat

import (
	"errors"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/schema"
)

// A jsonCutter cuts JSON values into columns. Beyond the standard it accepts
// what is common and has one meaning: trailing commas, NaN and Infinity, and
// tabs in strings.
type jsonCutter struct {
	*chunk
	root *column
	// text ends with a line end, which stops any token.
	text []byte
	at   int
	// cells counts those of the block, the NULLs that it implies included.
	cells int
	// columns counts those that were added, and depth the open brackets.
	columns, depth int
	// frozen forbids new columns, once the survey has found them all.
	frozen bool
	// skipper checks the arrays and objects that are not cut.
	skipper jsontext.Scanner
	// added are the latest of the new columns, for a [siftingCutter] to remove.
	added []*column
	// cleanNames holds the clean name of each key that was met.
	cleanNames map[string]string
}

func (t *jsonCutter) done() int { return t.at }

// cut reads records: objects one after another, or in arrays.
func (t *jsonCutter) cut() (rows int, err error) {
	for t.cells = 0; t.cells < blockCells || rows == 0; {
		i := t.skipSpace(t.at)
		switch c := t.text[i]; {
		case i == len(t.text)-1:
			t.at = i
			if err := t.checkClosed(i); err != nil {
				return 0, err
			}
			return rows, nil
		case c == '{':
			t.cells += t.root.width
			t.at, err = t.object(t.root, i, rows)
			if err != nil {
				return 0, err
			}
			rows++
		default:
			if err := t.punctuation(i); err != nil {
				return 0, err
			}
		}
	}
	return rows, nil
}

// punctuation passes what may stand between records.
func (t *jsonCutter) punctuation(i int) error {
	switch c := t.text[i]; {
	case c == '[' && !t.inArray, c == ']' && t.inArray:
		t.inArray = c == '['
	case c != ',':
		return t.unexpected(i, "an object, as each row must be,")
	}
	t.at = i + 1
	return nil
}

// checkClosed is called at the end of the chunk.
func (t *jsonCutter) checkClosed(end int) error {
	if t.last && t.inArray {
		return t.Faultf(deltaerr.MalformedRecord, end, "the file ends before its array is closed; it may have been cut short")
	}
	return nil
}

// cutEmbedded replaces the cells of a nested column, which hold JSON as text,
// with the values in them.
func (t *jsonCutter) cutEmbedded(into *column) error {
	texts := into.cells
	into.cells = make([]raw.Cell, 0, len(texts))
	t.added = t.added[:0]
	err := t.cutTexts(into, texts, func(x raw.Cell) bool {
		return (t.file.settings.Malformed != Fail || t.sifting != nil) && !isOneValue(t.Bytes(x))
	})
	if err == nil || t.sifting == nil {
		return err
	}
	// Half a value cannot be taken back. So start again, and try each by itself first.
	into.endBlock()
	t.removeAdded()
	t.depth = 0
	return t.cutTexts(into, texts, func(x raw.Cell) bool {
		alone := jsonCutter{chunk: t.chunk}
		return alone.embedded(&column{Column: sniff.Column{Type: into.Type}, width: 1}, x) != nil
	})
}

func (t *jsonCutter) cutTexts(into *column, texts []raw.Cell, isBad func(raw.Cell) bool) error {
	t.cells = 0
	for _, x := range texts {
		switch {
		case t.file.settings.given.IsNull(raw.View(t.Bytes(x))):
			into.cells = append(into.cells, raw.Cell{})
		case isBad(x):
			into.cells = append(into.cells, x) // As text, it is a value of another type.
		default:
			if err := t.embedded(into, x); err != nil {
				if f, ok := errors.AsType[*raw.Fault](err); ok {
					f.Message = "column " + into.path().String() + " must hold JSON: " + f.Message
				}
				return err
			}
		}
	}
	return nil
}

// embedded cuts the JSON in a cell. A copy of it becomes the text for a while, since
// that ends in the line end which stops every token.
func (t *jsonCutter) embedded(into *column, x raw.Cell) error {
	value := t.Bytes(x)
	x = t.Rewrite(raw.Quoted, int(x.Start), func(dst []byte) []byte { return append(dst, value...) })
	outer := t.text
	defer func() { t.text = outer }()
	t.text = t.Data
	end, err := t.value(into, t.skipSpace(int(x.Start)))
	if err == nil && t.skipSpace(end) != len(t.text)-1 {
		return t.unexpected(end, "the end of the value")
	}
	return err
}

// value appends the value at i to c and returns its end.
func (t *jsonCutter) value(c *column, i int) (end int, err error) {
	var x raw.Cell
	switch t.text[i] {
	case '"':
		x, end, err = t.string(i)
		if c.Type.Kind == schema.Variant {
			x = raw.NewCell(raw.Literal, i, end)
		}
	case '{', '[':
		x, end, err = t.nested(c, i)
	default:
		end, _ = jsontext.NumberEnd(t.text, i)
		if end > i {
			x = raw.NewCell(raw.Literal, i, end)
		} else {
			x, end, err = t.keyword(i)
		}
	}
	c.cells = append(c.cells, x)
	return end, err
}

// nested reads the object or array at i: into c's children if its type has them or is
// still open, and otherwise as one cell of text.
func (t *jsonCutter) nested(c *column, i int) (x raw.Cell, end int, err error) {
	t.depth++
	if t.depth >= schema.MaxDepth {
		return x, i, t.Faultf(deltaerr.LimitExceeded, i, "values nest deeper than %d levels", schema.MaxDepth)
	}
	n := 0
	kind := raw.Object
	if t.text[i] == '[' {
		kind = raw.List
	}
	switch want := c.Type.Kind; {
	case c.ignored:
		end, err = t.skip(i)
	case kind == raw.Object && (want == schema.Void || want == schema.Struct):
		end, err = t.object(c, i, len(c.cells))
	case kind == raw.Object && want == schema.Map:
		n, end, err = t.sequence(i, '}', func(i int) (int, error) { return t.entry(c, i) })
	case kind == raw.List && (want == schema.Void || want == schema.Array):
		e := c.element(0)
		n, end, err = t.sequence(i, ']', func(i int) (int, error) {
			t.cells += e.width
			return t.value(e, i)
		})
	default:
		end, err = t.skip(i)
		n = end - i
	}
	t.depth--
	return raw.NewCell(kind, i, i+n), end, err
}

// sequence reads the n items of the array or object at i.
func (t *jsonCutter) sequence(i int, closer byte, item func(i int) (int, error)) (n, end int, err error) {
	// A few kilobytes of sparse objects can stand for any number of NULLs. They may be
	// as many as the longest record could spell out, at two bytes a value.
	mostCells := t.file.settings.maxRecordBytes / 2
	for i = t.skipSpace(i + 1); t.text[i] != closer; n++ {
		if t.cells > mostCells {
			return 0, i, t.Faultf(deltaerr.LimitExceeded, i, "one record stands for more than %d values; split it", mostCells)
		}
		i, err = item(i)
		if err != nil {
			return 0, i, err
		}
		i = t.skipSpace(i)
		if t.text[i] == ',' {
			i = t.skipSpace(i + 1)
		} else if t.text[i] != closer {
			return 0, i, t.unexpected(i, "a comma or "+string(closer))
		}
	}
	return n, i + 1, nil
}

// object cuts the object at i into the fields of c, as their row'th cells.
// Most objects list their keys as the one before did, which saves a look-up.
func (t *jsonCutter) object(c *column, i, row int) (end int, err error) {
	text := t.text
	expected := &c.first
	for i = t.skipSpace(i + 1); text[i] != '}'; {
		f := *expected
		if f != nil && f.key.starts(text, i) {
			i += len(f.key.text)
		} else {
			f, i, err = t.member(c, i)
			if err != nil {
				return i, err
			}
			*expected = f
		}
		if len(f.cells) != row {
			if len(f.cells) > row {
				return i, t.repeatedKey(f, i)
			}
			f.pad(row)
		}
		i, err = t.value(f, t.skipSpace(i))
		if err != nil {
			return i, err
		}
		i = t.skipSpace(i)
		if text[i] == ',' {
			i = t.skipSpace(i + 1)
		} else if text[i] != '}' {
			return i, t.unexpected(i, "a comma or }")
		}
		expected = &f.next
	}
	return i + 1, nil
}

func (t *jsonCutter) repeatedKey(f *column, i int) error {
	if t.file.settings.CleanNames {
		return t.Faultf(deltaerr.DuplicateColumns, i, "two keys of an object have the same clean name, %s; rename one, or leave the names as they are", f.path())
	}
	return t.Faultf(deltaerr.DuplicateColumns, i, "an object has the key %s twice (names ignore case); rename one", f.path())
}

// key reads a key and its colon.
func (t *jsonCutter) key(i int) (key raw.Cell, end int, err error) {
	if t.text[i] != '"' {
		return key, i, t.unexpected(i, "a key in double quotes")
	}
	key, i, err = t.string(i)
	if err != nil {
		return key, i, err
	}
	i = t.skipSpace(i)
	if t.text[i] != ':' {
		return key, i, t.unexpected(i, "a colon")
	}
	return key, i + 1, nil
}

// member returns the field of c that the key at i names.
func (t *jsonCutter) member(c *column, i int) (f *column, end int, err error) {
	key, end, err := t.key(i)
	if err != nil {
		return nil, end, err
	}
	name := raw.View(t.Bytes(key))
	if t.file.settings.CleanNames {
		name = t.columnName(t.Bytes(key))
	}
	f = c.field(name)
	if f == nil {
		if t.frozen {
			return nil, i, t.Faultf(deltaerr.MalformedRecord, i, "the file changed while it was being read")
		}
		if t.columns == raw.MaxColumns {
			return nil, i, tooManyColumns(t.Position(uint32(i)), c)
		}
		t.columns++
		f = c.addField(strings.Clone(name))
		t.added = append(t.added, f)
	}
	if spelled := t.text[i:end]; f.key.text != raw.View(spelled) {
		f.key = newKeySpelling(string(spelled))
	}
	return f, end, nil
}

// A keySpelling is a key with its quotes and colon. Its first 16 bytes are kept as
// words too, which compare without a call.
type keySpelling struct {
	text         string
	words, masks [2]uint64
}

func newKeySpelling(text string) keySpelling {
	s := keySpelling{text: text}
	for i := range min(len(text), 16) {
		s.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		s.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return s
}

// starts reports whether a chunk's text has s at i.
func (s *keySpelling) starts(text []byte, i int) bool {
	return raw.Word(text, i)&s.masks[0] == s.words[0] && raw.Word(text, i+8)&s.masks[1] == s.words[1] &&
		(len(s.text) <= 16 || strings.HasPrefix(raw.View(text[i:]), s.text))
}

func tooManyColumns(offset int64, c *column) error {
	fault := raw.Faultf(deltaerr.LimitExceeded, offset, "there are more than %d different keys", raw.MaxColumns)
	if path := c.path(); len(path) > 0 {
		return fault.Advise(deltaerr.FileSchema.Set(path[:1].String()+" map<string,string>", "if those of "+path.String()+" are data"))
	}
	return fault
}

// entry cuts one member of an object into the keys and values of a map.
func (t *jsonCutter) entry(c *column, i int) (end int, err error) {
	key, i, err := t.key(i)
	if err != nil {
		return i, err
	}
	keys, values := c.element(0), c.element(1)
	t.cells += keys.width + values.width
	if !keys.Type.Kind.IsNested() {
		keys.cells = append(keys.cells, key)
	} else if err := t.embedded(keys, key); err != nil {
		return i, err
	}
	return t.value(values, t.skipSpace(i))
}
