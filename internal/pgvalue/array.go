package pgvalue

import (
	"bytes"
	"errors"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// maxDimensions is PostgreSQL's limit.
const maxDimensions = 6

// An arrayDecoder reads arrays with a fixed count of dimensions, as arrays of arrays.
// PostgreSQL does not hold a column to the count that it declares, so a value may differ.
type arrayDecoder struct {
	element    codec
	dimensions int
	splitter   Splitter
}

func (c *catalog) arrayCodec(t pgType, w wish) codec {
	dimensions := min(max(w.dimensions, 1), maxDimensions)
	depth := 0
	for ; w.stored.Kind == schema.Array; depth++ {
		w.stored = w.stored.Elem()
	}
	w.dimensions = 0
	d := &arrayDecoder{element: c.codec(t.element, w), dimensions: dimensions, splitter: Splitter{Delimiter: t.delimiter}}
	// The element may be a domain over an array.
	if depth > 0 && depth <= maxDimensions && d.element.typ.Kind != schema.Array {
		d.dimensions = depth
	}
	chosen := codec{typ: d.element.typ, text: d.text}
	for range d.dimensions {
		chosen.typ = schema.ArrayOf(chosen.typ)
	}
	if d.element.binary != nil {
		chosen.binary = d.binary
	}
	return chosen
}

func (d *arrayDecoder) checkShape(dimensions int, startsAtOne bool) error {
	if dimensions != d.dimensions {
		return inexactf("an array is %d-dimensional, and the column %d-dimensional", dimensions, d.dimensions)
	}
	if !startsAtOne {
		return inexactf("an array does not start at 1")
	}
	return nil
}

// binary reads the count of dimensions, two words that do not matter here, the length and
// first index of each dimension, and then the elements.
func (d *arrayDecoder) binary(b *batch.Builder, value []byte) error {
	const header = 12
	if len(value) < header {
		return errMalformed
	}
	dimensions := int32At(value)
	if dimensions == 0 {
		b.End()
		return nil
	}
	if dimensions < 0 || dimensions > maxDimensions || len(value) < header+8*dimensions {
		return errMalformed
	}
	bounds, elements := value[header:header+8*dimensions], value[header+8*dimensions:]
	startsAtOne := true
	for i := 0; i < len(bounds); i += 8 {
		// With no empty dimension, each turn of a loop below uses some input up.
		if int32At(bounds[i:]) < 1 {
			return errMalformed
		}
		startsAtOne = startsAtOne && int32At(bounds[i+4:]) == 1
	}
	if err := d.checkShape(dimensions, startsAtOne); err != nil {
		return err
	}
	rest, err := d.cutBinary(b, bounds, elements)
	if err == nil && len(rest) > 0 {
		return errMalformed
	}
	return err
}

func (d *arrayDecoder) cutBinary(b *batch.Builder, bounds, data []byte) (rest []byte, err error) {
	for range int32At(bounds) {
		if len(bounds) > 8 {
			data, err = d.cutBinary(b.Children[0], bounds[8:], data)
		} else {
			data, err = cutValue(b.Children[0], d.element.binary, data)
		}
		if err != nil {
			return nil, err
		}
	}
	b.End()
	return data, nil
}

var errCutShort = errors.New("it is cut short")

// cutValue reads a length, which is -1 for NULL, and so many bytes.
func cutValue(b *batch.Builder, decode decoder, data []byte) (rest []byte, err error) {
	if len(data) < 4 {
		return nil, errCutShort
	}
	n := int32At(data)
	data = data[4:]
	if n < 0 {
		b.Null()
		return data, nil
	}
	if n > len(data) {
		return nil, errCutShort
	}
	return data[n:], decode(b, data[:n])
}

func (d *arrayDecoder) text(b *batch.Builder, value []byte) error {
	if string(value) == "{}" {
		b.End()
		return nil
	}
	dimensions, startsAtOne := Shape(value)
	if dimensions == 0 {
		return errMalformed
	}
	if err := d.checkShape(dimensions, startsAtOne); err != nil {
		return err
	}
	rest, err := d.cutText(b, dimensions, value)
	if err == nil && len(rest) > 0 {
		return errMalformed
	}
	return err
}

func (d *arrayDecoder) cutText(b *batch.Builder, dimensions int, text []byte) (rest []byte, err error) {
	child := b.Children[0]
	if dimensions == 1 {
		rest, err = d.splitter.Cut(text, func(element []byte) error {
			if element == nil {
				child.Null()
				return nil
			}
			return d.element.text(child, element)
		})
	} else {
		rest, err = d.splitter.cutBraces(text, func(text []byte) ([]byte, error) { return d.cutText(child, dimensions-1, text) })
	}
	b.End()
	return rest, err
}

// Shape returns that of an array as PostgreSQL prints it, or 0 dimensions for other text.
func Shape(text []byte) (dimensions int, startsAtOne bool) {
	// Bounds are printed only if some dimension starts elsewhere.
	startsAtOne = len(text) == 0 || text[0] != '['
	if !startsAtOne {
		_, text, _ = bytes.Cut(text, []byte("]="))
	}
	for dimensions < len(text) && text[dimensions] == '{' {
		dimensions++
	}
	return dimensions, startsAtOne
}

// A Splitter reads arrays as PostgreSQL prints them, such as {1,NULL,"a b"}. The parsers in
// its drivers would link a database client, and allocate for each element.
type Splitter struct {
	// Delimiter is a comma for nearly every type.
	Delimiter byte
	unquoted  []byte
}

// Cut reads an array of one dimension from the start of text. An element is nil for NULL,
// and is valid until do returns.
func (s *Splitter) Cut(text []byte, do func(element []byte) error) (rest []byte, err error) {
	return s.cutBraces(text, func(text []byte) ([]byte, error) {
		element, rest, ok := s.cutElement(text)
		if !ok {
			return nil, errMalformed
		}
		return rest, do(element)
	})
}

// cutBraces has cutItem read each item of a list in braces.
func (s *Splitter) cutBraces(text []byte, cutItem func([]byte) ([]byte, error)) (rest []byte, err error) {
	if rest, isEmpty := bytes.CutPrefix(text, []byte("{}")); isEmpty {
		return rest, nil
	}
	for before := byte('{'); len(text) > 0 && text[0] == before; before = s.Delimiter {
		text, err = cutItem(text[1:])
		if err != nil {
			return nil, err
		}
		if len(text) > 0 && text[0] == '}' {
			return text[1:], nil
		}
	}
	return nil, errMalformed
}

func (s *Splitter) cutElement(text []byte) (element, rest []byte, ok bool) {
	if len(text) > 0 && text[0] == '"' {
		return s.cutQuoted(text[1:])
	}
	for i, c := range text {
		if c != s.Delimiter && c != '{' && c != '}' && c != '"' && c != '\\' {
			continue
		}
		if string(text[:i]) == "NULL" {
			return nil, text[i:], true
		}
		return text[:i], text[i:], i > 0
	}
	return nil, nil, false
}

// cutQuoted reads up to a closing quote. A backslash stands for the byte after it.
func (s *Splitter) cutQuoted(text []byte) (element, rest []byte, ok bool) {
	if s.unquoted == nil {
		s.unquoted = []byte{} // An empty string is not NULL.
	}
	s.unquoted = s.unquoted[:0]
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return s.unquoted, text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		s.unquoted = append(s.unquoted, text[i])
	}
	return nil, nil, false
}
