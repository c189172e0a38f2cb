package variant

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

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
		return errTooDeep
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
