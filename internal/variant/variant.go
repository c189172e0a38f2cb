// Package variant converts values in Parquet's variant encoding to and from JSON.
package variant

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// MaxDepth is how deep the JSON given to FromJSON may nest.
const MaxDepth = 1000

// AppendJSON appends a variant as JSON, with instants in UTC.
func AppendJSON(dst, metadata, value []byte) ([]byte, error) {
	dictionary, err := variant.DecodeMetadata(metadata)
	var v variant.Value
	if err == nil {
		v, err = variant.Decode(dictionary, value)
	}
	if err != nil {
		return nil, deltaerr.MalformedVariant.Errorf("a variant value is damaged: %w", err)
	}
	return appendValue(dst, v), nil
}

func appendValue(dst []byte, v variant.Value) []byte {
	switch v.Basic() {
	case variant.BasicObject:
		dst = append(dst, '{')
		for i, field := range v.ObjectValue().Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(append(AppendString(dst, field.Name), ':'), field.Value)
		}
		return append(dst, '}')
	case variant.BasicArray:
		dst = append(dst, '[')
		for i, element := range v.ArrayValue().Elements {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, element)
		}
		return append(dst, ']')
	default:
		return appendPrimitive(dst, v)
	}
}

func appendPrimitive(dst []byte, v variant.Value) []byte {
	switch v.Type() {
	case variant.PrimitiveNull:
		return append(dst, "null"...)
	case variant.PrimitiveTrue, variant.PrimitiveFalse:
		return strconv.AppendBool(dst, v.BoolValue())
	case variant.PrimitiveInt8, variant.PrimitiveInt16, variant.PrimitiveInt32, variant.PrimitiveInt64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case variant.PrimitiveFloat:
		return AppendFloat(dst, v.FloatValue(), 32)
	case variant.PrimitiveDouble:
		return AppendFloat(dst, v.FloatValue(), 64)
	case variant.PrimitiveDecimal4, variant.PrimitiveDecimal8:
		return appendDecimal(dst, decimal128.FromI64(v.Int()), int(v.Scale()))
	case variant.PrimitiveDecimal16:
		words := v.Decimal16Value()
		return appendDecimal(dst, decimal128.New(int64(binary.LittleEndian.Uint64(words[8:])), binary.LittleEndian.Uint64(words[:])), int(v.Scale()))
	case variant.PrimitiveString:
		return AppendString(dst, v.Str())
	default:
		return append(appendQuoted(append(dst, '"'), v), '"')
	}
}

// appendQuoted appends the types for which JSON has only strings.
func appendQuoted(dst []byte, v variant.Value) []byte {
	micros := v.Int()
	if t := v.Type(); t == variant.PrimitiveTimestampNanos || t == variant.PrimitiveTimestampNTZNanos {
		micros = (micros - (micros%1000+1000)%1000) / 1000
	}
	switch v.Type() {
	case variant.PrimitiveDate:
		return scalar.AppendDate(dst, int32(v.Int()))
	case variant.PrimitiveTimestamp, variant.PrimitiveTimestampNanos:
		return append(scalar.AppendTimestampNTZ(dst, micros), "+00:00"...)
	case variant.PrimitiveTimestampNTZ, variant.PrimitiveTimestampNTZNanos:
		return scalar.AppendTimestampNTZ(dst, micros)
	case variant.PrimitiveTime:
		_, clock, _ := bytes.Cut(scalar.AppendTimestampNTZ(nil, micros), []byte(" "))
		return append(dst, clock...)
	case variant.PrimitiveUUID:
		return append(dst, v.UUIDValue().String()...)
	default:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	}
}

func appendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	dst = scalar.AppendDecimal(dst, v, scale)
	if scale > 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	return dst
}

// AppendFloat appends a JSON number, or a string for NaN and the infinities.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(scalar.AppendFloat(append(dst, '"'), f, bits), '"')
	}
	return scalar.AppendFloat(dst, f, bits)
}

// AppendString appends a JSON string.
func AppendString(dst []byte, s string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes, and a buffer never fails.
	return out.Bytes()[:out.Len()-1]
}

// FromJSON encodes one JSON value. As in Spark, a number becomes the narrowest
// integer or decimal that holds it exactly, or else a double.
func FromJSON(text []byte) (metadata, value []byte, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var builder variant.Builder
	if err = build(&builder, decoder, 0); err == nil {
		if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("more follows the value")
		}
	}
	if err == nil {
		metadata, value, err = builder.Finish()
	}
	if err != nil {
		return nil, nil, deltaerr.MalformedRecord.Errorf("%.80q is not JSON that a variant can hold: %w", text, err)
	}
	return metadata, value, nil
}

func build(b *variant.Builder, decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	switch v := token.(type) {
	case nil:
		b.Null()
	case bool:
		b.Bool(v)
	case string:
		b.String(v)
	case json.Number:
		buildNumber(b, string(v))
	case json.Delim:
		return buildNested(b, decoder, v == '{', depth+1)
	}
	return nil
}

func buildNested(b *variant.Builder, decoder *json.Decoder, object bool, depth int) error {
	if depth > MaxDepth {
		return deltaerr.LimitExceeded.Errorf("it nests deeper than %d levels", MaxDepth)
	}
	if object {
		b.BeginObject()
		defer b.EndObject()
	} else {
		b.BeginArray()
		defer b.EndArray()
	}
	for decoder.More() {
		if object {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			b.Field(key.(string))
		}
		if err := build(b, decoder, depth); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

func buildNumber(b *variant.Builder, text string) {
	if v, err := strconv.ParseInt(text, 10, 64); err == nil {
		buildInteger(b, v)
		return
	}
	_, fraction, _ := strings.Cut(text, ".")
	scale := len(fraction)
	if scale <= schema.MaxPrecision && !strings.ContainsAny(text, "eE") {
		if v, _, ok := scalar.ParseDecimal(text, schema.MaxPrecision, scale); ok {
			buildDecimal(b, v, byte(scale))
			return
		}
	}
	f, _ := scalar.ParseFloat(text, 64)
	b.Double(f)
}

func buildInteger(b *variant.Builder, v int64) {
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

func buildDecimal(b *variant.Builder, v decimal128.Num, scale byte) {
	switch {
	case scale <= 9 && v.FitsInPrecision(9):
		b.Decimal4(int32(v.LowBits()), scale)
	case scale <= 18 && v.FitsInPrecision(18):
		b.Decimal8(int64(v.LowBits()), scale)
	default:
		var words [16]byte
		binary.LittleEndian.PutUint64(words[:], v.LowBits())
		binary.LittleEndian.PutUint64(words[8:], uint64(v.HighBits()))
		b.Decimal16(words, scale)
	}
}
