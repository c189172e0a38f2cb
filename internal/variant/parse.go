package variant

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// FromJSON encodes one JSON value. As in Spark, a number becomes the narrowest
// integer or decimal that holds it exactly, or else a double.
func FromJSON(text []byte) (metadata, value []byte, err error) {
	e := encoders.Get().(*Encoder)
	defer encoders.Put(e)
	v, err := e.Parse(text)
	return bytes.Clone(v.Metadata), bytes.Clone(v.Data), err
}

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// An Encoder makes variants, each of which is valid until it makes the next.
type Encoder struct {
	// OnDouble, if it is set, is told of each number in JSON that becomes a double.
	OnDouble func(text string, f float64)

	builder  *variant.Builder
	names    variant.MetadataBuilder
	metadata []byte
	scanner  jsontext.Scanner
}

// Parse is like [FromJSON].
func (e *Encoder) Parse(text []byte) (Value, error) {
	e.scanner.Reset(text)
	v, err := e.Read(&e.scanner)
	e.scanner.ExpectEnd()
	if err := cmp.Or(e.scanner.Err(), err); err != nil {
		return Value{}, deltaerr.MalformedRecord.Errorf("%.80q is not JSON that a variant can hold: %w", text, err)
	}
	return v, nil
}

// Read encodes the next value of s. A fault in the text is left for s to tell.
func (e *Encoder) Read(s *jsontext.Scanner) (Value, error) {
	return e.Build(func(b *variant.Builder) error {
		e.build(b, s)
		return nil
	})
}

// Build returns the one value that add adds.
func (e *Encoder) Build(add func(*variant.Builder) error) (Value, error) {
	if e.builder == nil {
		e.builder = variant.NewBuilderWithMetadata(&e.names)
	}
	e.builder.Reset()
	e.names.Reset()
	if err := add(e.builder); err != nil {
		return Value{}, err
	}
	data, err := e.builder.Bytes()
	if err != nil {
		return Value{}, err
	}
	e.metadata = e.names.AppendTo(e.metadata[:0])
	return Value{Metadata: e.metadata, Data: data}, nil
}

// noNames is the empty dictionary.
var noNames = new(variant.MetadataBuilder).AppendTo(nil)

// Whole makes a variant of a part, with only the names that it uses.
func (e *Encoder) Whole(part Value) (Value, error) {
	if part.IsAbsent() {
		return part, nil
	}
	if size := part.fixedSize(); size > 0 && size <= len(part.Data) {
		return Value{Metadata: noNames, Data: part.Data[:size]}, nil
	}
	return e.Build(part.Add)
}

func (e *Encoder) build(b *variant.Builder, s *jsontext.Scanner) {
	switch s.Peek() {
	case jsontext.Bool:
		b.Bool(s.Bool())
	case jsontext.String:
		AddString(b, raw.View(s.Text()))
	case jsontext.Number:
		text, _ := s.Number()
		e.buildNumber(b, text)
	case jsontext.Array:
		b.BeginArray()
		for s.Enter(); s.MoreElements(); {
			e.build(b, s)
		}
		b.EndArray()
	case jsontext.Object:
		b.BeginObject()
		for s.Enter(); s.MoreMembers(); {
			AddKey(b, raw.View(s.Key()))
			e.build(b, s)
		}
		b.EndObject()
	default:
		s.Skip()
		b.Null()
	}
}

func (e *Encoder) buildNumber(b *variant.Builder, text string) {
	if v, ok := scalar.ParseInt(text, 64); ok {
		AddInteger(b, v)
		return
	}
	_, fraction, _ := strings.Cut(text, ".")
	scale := len(fraction)
	if scale <= schema.MaxPrecision && !strings.ContainsAny(text, "eE") {
		if v, _, ok := scalar.ParseDecimal(text, schema.MaxPrecision, scale); ok {
			buildDecimal(b, v, scale)
			return
		}
	}
	f, _ := scalar.ParseFloat(text, 64)
	if e.OnDouble != nil {
		e.OnDouble(text, f)
	}
	b.Double(f)
}

// AddString adds a string. A variant must be UTF-8, so other bytes are replaced, as in Spark.
func AddString(b *variant.Builder, s string) { b.String(asUTF8(s)) }

// AddKey is like [AddString] for the key of the next member.
func AddKey(b *variant.Builder, key string) { b.Field(asUTF8(key)) }

func asUTF8(s string) string {
	if utf8.ValidString(s) { // This is quicker than the search for what to replace.
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// AddInteger adds an integer in the narrowest form that holds it.
func AddInteger(b *variant.Builder, v int64) {
	switch v {
	case int64(int8(v)):
		b.Int8(int8(v))
	case int64(int16(v)):
		b.Int16(int16(v))
	case int64(int32(v)):
		b.Int32(int32(v))
	default:
		b.Int64(v)
	}
}

func buildDecimal(b *variant.Builder, v decimal128.Num, scale int) {
	switch {
	case scale <= 9 && v.FitsInPrecision(9):
		AddDecimal(b, v, 9, scale)
	case scale <= 18 && v.FitsInPrecision(18):
		AddDecimal(b, v, 18, scale)
	default:
		AddDecimal(b, v, 38, scale)
	}
}

// AddDecimal adds an unscaled decimal in the narrowest form that holds its precision.
func AddDecimal(b *variant.Builder, v decimal128.Num, precision, scale int) {
	switch {
	case precision <= 9:
		b.Decimal4(int32(v.LowBits()), byte(scale))
	case precision <= 18:
		b.Decimal8(int64(v.LowBits()), byte(scale))
	default:
		var words [16]byte
		binary.LittleEndian.PutUint64(words[:], v.LowBits())
		binary.LittleEndian.PutUint64(words[8:], uint64(v.HighBits()))
		b.Decimal16(words, byte(scale))
	}
}
