package pgvalue

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/variant"
	"github.com/deltastore/deltastore/schema"
)

// jsonCodec keeps the text, unless the table has chosen a variant.
func jsonCodec(isJSONB bool, w wish) codec {
	c := textCodec(asItIs)
	if w.stored.Kind == schema.Variant {
		d := &variantDecoder{}
		d.encoder.OnDouble = d.checkDouble
		c = codec{typ: schema.Of(schema.Variant), text: d.text, binary: d.text}
	}
	if isJSONB {
		c.binary = afterVersion(c.text)
	}
	return c
}

// afterVersion reads the binary form of a jsonb: a version, and then text.
func afterVersion(text decoder) decoder {
	return func(b *batch.Builder, value []byte) error {
		if len(value) == 0 || value[0] != 1 {
			return errMalformed
		}
		return text(b, value[1:])
	}
}

// A variantDecoder refuses what parse_json would round or replace.
type variantDecoder struct {
	encoder variant.Encoder
	// rounded tells of a number in the current value that no double equals.
	rounded error
}

func (d *variantDecoder) text(b *batch.Builder, value []byte) error {
	d.rounded = nil
	v, err := d.encoder.Parse(value)
	unfit, _ := errors.AsType[*deltaerr.Error](err)
	switch {
	case unfit != nil:
		return inexactf("%v", unfit.Err)
	case err != nil:
		return err
	case d.rounded != nil:
		return d.rounded
	case hasLoneSurrogate(value):
		return inexactf("%.60q has no equal in variant: it escapes half of a character", value)
	}
	b.Variant(v.Metadata, v.Data)
	return nil
}

// checkDouble accepts a double that prints as the same number.
func (d *variantDecoder) checkDouble(text string, f float64) {
	if significantDigits(text) != significantDigits(strconv.FormatFloat(f, 'e', -1, 64)) {
		d.rounded = inexactf("%.60s has no exact equal in variant", text)
	}
}

func significantDigits(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// hasLoneSurrogate looks in valid JSON for an escape such as \ud800, which a json may hold.
func hasLoneSurrogate(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return false
		}
		first, rest := cutEscape(text[i:])
		if utf16.IsSurrogate(first) {
			var second rune
			second, rest = cutEscape(rest)
			if utf16.DecodeRune(first, second) == unicode.ReplacementChar {
				return true
			}
		}
		text = rest
	}
}

// cutEscape reads \uXXXX, or else skips two bytes.
func cutEscape(text []byte) (code rune, rest []byte) {
	const size = len(`\uXXXX`)
	if len(text) < size || string(text[:2]) != `\u` {
		return 0, text[min(2, len(text)):]
	}
	n, _ := strconv.ParseUint(string(text[2:size]), 16, 16) // The text is valid.
	return rune(n), text[size:]
}
