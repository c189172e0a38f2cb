package debezium

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// A valueReader adds values of JSON to columns.
type valueReader struct {
	// zone is that of a time without one that goes into a timestamp.
	zone *time.Location
	// cleansNames is [Options.CleanNames].
	cleansNames bool
}

// add appends a value that f describes to a builder of the type t.
func (r valueReader) add(b array.Builder, t schema.Type, f *Field, value []byte) error {
	switch {
	case isNull(value):
		b.AppendNull()
		return nil
	case t.Kind == schema.Array && value[0] == '[':
		list := b.(*array.ListBuilder)
		list.Append(true)
		for _, element := range elementsOf(value) {
			if err := r.add(list.ValueBuilder(), t.Elem(), f.element(), element); err != nil {
				return err
			}
		}
		return nil
	case t.Kind == schema.Map && value[0] == '{':
		return r.addMap(b.(*array.MapBuilder), t, f, value)
	case t.Kind == schema.Struct && value[0] == '{':
		return r.addStruct(b.(*array.StructBuilder), t, f, value)
	}
	text, err := plainText(t, f, value)
	if err != nil {
		return err
	}
	if r.addText(b, t, text) {
		return nil
	}
	if f == nil && t.Kind == schema.Decimal && value[0] == '"' {
		return fmt.Errorf("%.40q is not a %s; one in Base64 needs the schema part, or set the connector's decimal.handling.mode to string", text, t)
	}
	return fmt.Errorf("%.40q does not convert exactly to %s", text, t)
}

func (r valueReader) addMap(b *array.MapBuilder, t schema.Type, f *Field, value []byte) error {
	entries, err := parseObject(value)
	if err != nil {
		return err
	}
	b.Append(true)
	for _, entry := range entries {
		if !r.addText(b.KeyBuilder(), t.Key(), entry.name) {
			return fmt.Errorf("the key %.40q does not convert exactly to %s", entry.name, t.Key())
		}
		if err := r.add(b.ItemBuilder(), t.Elem(), f.element(), entry.value); err != nil {
			return err
		}
	}
	return nil
}

func (r valueReader) addStruct(b *array.StructBuilder, t schema.Type, f *Field, value []byte) error {
	members, err := parseObject(value)
	if err != nil {
		return err
	}
	fields := t.Fields
	ordered := make([]member, len(fields))
	for _, m := range members {
		i := fields.Index(m.name)
		if r.cleansNames {
			i = fields.Index(schema.CleanName(m.name))
		}
		if i < 0 {
			return fmt.Errorf("%s has no field %s", t, schema.Quote(m.name))
		}
		ordered[i] = m
	}
	b.Append(true)
	for i, m := range ordered {
		if err := r.add(b.FieldBuilder(i), fields[i].Type, f.child(m.name), m.value); err != nil {
			return err
		}
	}
	return nil
}

// plainText undoes a logical type: it returns the value as people write it.
func plainText(t schema.Type, f *Field, value []byte) (string, error) {
	text := textOf(value)
	isNumber := value[0] == '-' || '0' <= value[0] && value[0] <= '9'
	switch {
	case f == nil && isNumber && t.Kind == schema.Date:
		return timeText(timeType{kind: schema.Date}, text)
	case f == nil && isNumber && (t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ):
		return "", fmt.Errorf("only the schema part tells the unit of the timestamp %.40s; keep that part, or set the connector's time.precision.mode to isostring", text)
	case f == nil && value[0] == '{' && t.Kind == schema.Decimal:
		return variableDecimalText(value)
	case f == nil:
		return text, nil
	case f.Name == fixedDecimal && !isNumber:
		return decimalText(text, f.Parameters["scale"])
	case f.Name == variableDecimal:
		return variableDecimalText(value)
	case timeTypes[f.Name].kind == schema.Void || t.Kind.IsInteger():
		return text, nil
	case isNumber:
		return timeText(timeTypes[f.Name], text)
	case timeTypes[f.Name].kind == schema.Timestamp:
		return text, nil
	}
	// The ISO types end in Z although their values have no zone.
	return strings.TrimSuffix(text, "Z"), nil
}

// timeText takes a count of days or of a timestamp's unit since 1970. It drops what is
// finer than a microsecond.
func timeText(t timeType, count string) (string, error) {
	n, err := strconv.ParseInt(count, 10, 64)
	switch {
	case err != nil:
	case t.kind == schema.Date && n == int64(int32(n)):
		return string(scalar.AppendDate(nil, int32(n))), nil
	case t.perSecond >= 1e6:
		return string(scalar.AppendTimestampNTZ(nil, scalar.FloorDiv(n, t.perSecond/1e6))), nil
	case t.perSecond == 1e3 && math.MinInt64/1000 <= n && n <= math.MaxInt64/1000:
		return string(scalar.AppendTimestampNTZ(nil, n*1000)), nil
	}
	return "", fmt.Errorf("%.40s is out of the range of %s", count, t.kind)
}

// variableDecimalText takes an object that holds its own scale, and so needs no schema part.
func variableDecimalText(value []byte) (string, error) {
	parts, err := parseObject(value)
	if err != nil {
		return "", err
	}
	return decimalText(parts.text("value"), parts.text("scale"))
}

// decimalText takes Base64 of the unscaled value, big-endian in two's complement.
func decimalText(encoded, scaleText string) (string, error) {
	bytes, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(bytes) == 0 {
		return "", fmt.Errorf("%.40q is not a decimal in Base64", encoded)
	}
	scale, err := strconv.Atoi(scaleText)
	if err != nil || scale < -scalar.MaxBigScale || scale > scalar.MaxBigScale {
		return "", errors.New("the decimal has no valid scale")
	}
	return string(scalar.AppendBigDecimal(nil, bytes, scale)), nil
}

// addText reports whether text is exactly a value of the type. If not, the builder is spoilt.
func (r valueReader) addText(builder array.Builder, t schema.Type, text string) bool {
	switch b := builder.(type) {
	case *array.BinaryBuilder:
		v, err := base64.StdEncoding.DecodeString(text)
		b.Append(v)
		return err == nil
	case *array.Decimal128Builder:
		stored := b.Type().(*arrow.Decimal128Type)
		v, exact, ok := scalar.ParseDecimal(text, int(stored.Precision), int(stored.Scale))
		b.Append(v)
		return ok && exact
	case *array.Date32Builder:
		v, ok := scalar.ParseDate(text)
		b.Append(arrow.Date32(v))
		return ok && !strings.Contains(text, ":")
	case *array.TimestampBuilder:
		v, ok := r.parseTimestamp(t, text)
		b.Append(arrow.Timestamp(v))
		return ok
	}
	return batch.AppendText(builder, text)
}

func (r valueReader) parseTimestamp(t schema.Type, text string) (int64, bool) {
	if t.Kind == schema.TimestampNTZ {
		return scalar.ParseTimestampNTZ(text)
	}
	return scalar.ParseTimestamp(text, r.zone)
}
