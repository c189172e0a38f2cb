package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/tidwall/gjson"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/internal/variant"
	"github.com/deltastore/deltastore/schema"
)

func jsonFunctions() map[string]function {
	return map[string]function{
		"to_json":         {1, 1, bindToJSON},
		"parse_json":      {1, 1, bindParseJSON},
		"try_parse_json":  {1, 1, bindParseJSON},
		"get_json_object": {2, 2, bindGetJSONObject},
	}
}

func bindToJSON(c *call) *Expr {
	t, _ := c.container("a struct, array, map or variant", schema.Struct, schema.Array, schema.Map, schema.Variant)
	zone := c.Zone
	return c.done(stringType, func(args []arrow.Array, n int) (arrow.Array, error) {
		return textRows(stringType, args, n, jsonFormatter(args[0], t, zone))
	})
}

// jsonFormatter writes as Spark's to_json does, which leaves out NULL fields
// and cuts times to the millisecond.
func jsonFormatter(a arrow.Array, t schema.Type, zone *time.Location) formatter {
	switch t.Kind {
	case schema.Float, schema.Double:
		bits := 32 << bit(t.Kind == schema.Double)
		return formatWith(widen[float64](a), func(dst []byte, v float64) []byte { return variant.AppendFloat(dst, v, bits) })
	case schema.String:
		return formatWith(read[string](a), variant.AppendString)
	case schema.Binary:
		return quoted(formatWith(read[string](a), func(dst []byte, v string) []byte { return base64.StdEncoding.AppendEncode(dst, []byte(v)) }))
	case schema.Date:
		return quoted(newFormatter(a, t, zone))
	case schema.TimestampNTZ:
		return quoted(formatWith(read[int64](a), func(dst []byte, v int64) []byte { return scalar.AppendDateTime(dst, v, 'T', 3) }))
	case schema.Timestamp:
		return quoted(formatWith(read[int64](a), func(dst []byte, v int64) []byte {
			return time.UnixMicro(v).In(zone).AppendFormat(scalar.AppendDateTime(dst, scalar.ToWall(v, zone), 'T', 3), "Z07:00")
		}))
	case schema.Array:
		offsets, elements := batch.List(a)
		return formatRuns(offsets, []formatter{orNull(elements, jsonFormatter(elements, t.Elem(), zone))}, "[", ",", "", "]")
	case schema.Map:
		offsets, children := listChildren(a)
		key := newFormatter(children[0], t.Key(), zone)
		name := func(dst []byte, i int) ([]byte, error) {
			text, err := key(nil, i)
			return variant.AppendString(dst, string(text)), err
		}
		return formatRuns(offsets, []formatter{name, orNull(children[1], jsonFormatter(children[1], t.Elem(), zone))}, "{", ",", ":", "}")
	case schema.Struct:
		return jsonObject(batch.Fields(a), t.Fields, zone)
	default:
		return newFormatter(a, t, zone)
	}
}

func quoted(format formatter) formatter {
	return func(dst []byte, i int) ([]byte, error) {
		dst, err := format(append(dst, '"'), i)
		return append(dst, '"'), err
	}
}

func jsonObject(values []arrow.Array, fields schema.Schema, zone *time.Location) formatter {
	names, formats := make([][]byte, len(fields)), make([]formatter, len(fields))
	for f, field := range fields {
		names[f], formats[f] = append(variant.AppendString(nil, field.Name), ':'), jsonFormatter(values[f], field.Type, zone)
	}
	return func(dst []byte, i int) (_ []byte, err error) {
		dst = append(dst, '{')
		for f, separator := 0, ""; f < len(fields) && err == nil; f++ {
			if !isNull(values[f], i) {
				dst, err = formats[f](append(append(dst, separator...), names[f]...), i)
				separator = ","
			}
		}
		return append(dst, '}'), err
	}
}

func bindParseJSON(c *call) *Expr {
	c.coerce(stringType)
	try := c.name == "try_parse_json"
	return c.done(variantType, func(args []arrow.Array, n int) (arrow.Array, error) {
		texts, dictionaries, values := textOf(args[0]), make([]string, n), make([]string, n)
		validity, err := eachRow(n, batch.Validity(args[0]), func(i int) error {
			dictionary, value, err := variant.FromJSON(texts.bytes(i))
			if dictionaries[i], values[i] = string(dictionary), string(value); err != nil && try {
				return errNull
			}
			return err
		})
		fields := []arrow.Array{wrap(binaryType.Arrow(), dictionaries, nil), wrap(binaryType.Arrow(), values, nil)}
		return batch.FromStruct(variantType.Arrow(), n, fields, validity), err
	})
}

// A jsonStep is a key of an object, or if index is not negative, a place in an array.
type jsonStep struct {
	key   string
	index int
}

func compileJSONPath(path string) (steps []jsonStep, err error) {
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		step := jsonStep{index: -1}
		switch {
		case rest[0] == '.':
			end := 1 + strings.IndexAny(rest[1:]+".", ".[")
			step.key, rest = rest[1:end], rest[end:]
			ok = step.key != "" && step.key != "*"
		case strings.HasPrefix(rest, "['"):
			step.key, rest, ok = strings.Cut(rest[2:], "']")
		default:
			var number string
			number, rest, ok = strings.Cut(rest, "]")
			step.index, err = strconv.Atoi(strings.TrimPrefix(number, "["))
			ok = ok && err == nil && step.index >= 0
		}
		steps = append(steps, step)
	}
	if !ok {
		return nil, deltaerr.InvalidArgument.Errorf("a path is $ followed by steps such as .name, ['name'] or [0], with no wildcards")
	}
	return steps, nil
}

// bindGetJSONObject gives NULL for text that is not JSON, as Spark does.
func bindGetJSONObject(c *call) *Expr {
	c.coerce(stringType)
	compile := compiling(c, 1, compileJSONPath)
	return c.done(stringType, map2(stringType, func(text, path string) (string, error) {
		steps, err := compile(path)
		if err != nil {
			return "", err
		}
		if !json.Valid([]byte(text)) {
			return "", errNull
		}
		value := gjson.Parse(text)
		for _, step := range steps {
			value = step.follow(value)
		}
		return jsonText(value)
	}))
}

// follow takes the last of a repeated key.
func (s jsonStep) follow(value gjson.Result) (found gjson.Result) {
	if s.index < 0 && value.IsObject() || s.index >= 0 && value.IsArray() {
		i := 0
		value.ForEach(func(key, element gjson.Result) bool {
			if i == s.index || s.index < 0 && key.Str == s.key {
				found = element
			}
			i++
			return true
		})
	}
	return found
}

// jsonText returns a JSON string without its quotes, null as NULL, and any other
// value without its spaces.
func jsonText(value gjson.Result) (string, error) {
	switch value.Type {
	case gjson.Null:
		return "", errNull
	case gjson.String:
		return variant.Unquote(value), nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(value.Raw))
	return compact.String(), err
}
