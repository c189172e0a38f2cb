package debezium

import (
	"bytes"
	"strconv"

	"github.com/deltastore/deltastore/schema"
)

// A Field is a schema of Kafka Connect, as its JSON converter writes one. A nil Field
// stands for a value that came without a schema part.
type Field struct {
	// Field is the name within a struct, and Name that of a logical type.
	Field      string            `json:"field,omitempty"`
	Name       string            `json:"name,omitempty"`
	Type       string            `json:"type"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Fields     []Field           `json:"fields,omitempty"`
	Items      *Field            `json:"items,omitempty"`
	Keys       *Field            `json:"keys,omitempty"`
	Values     *Field            `json:"values,omitempty"`
}

func (f *Field) child(name string) *Field {
	if f == nil {
		return nil
	}
	for i := range f.Fields {
		if f.Fields[i].Field == name {
			return &f.Fields[i]
		}
	}
	return nil
}

// element returns the schema of an array's items or a map's values.
func (f *Field) element() *Field {
	switch {
	case f == nil:
		return nil
	case f.Items != nil:
		return f.Items
	}
	return f.Values
}

const (
	fixedDecimal     = "org.apache.kafka.connect.data.Decimal"
	variableDecimal  = "io.debezium.data.VariableScaleDecimal"
	connectTimestamp = "org.apache.kafka.connect.data.Timestamp"
	// instantMillis is no name of Connect's; see [Field.markInstants].
	instantMillis = "deltastore.InstantMillis"
)

// A timeType is a logical type of dates or timestamps. perSecond is the unit of a
// timestamp that is a number.
type timeType struct {
	kind      schema.Kind
	perSecond int64
}

var timeTypes = map[string]timeType{
	"org.apache.kafka.connect.data.Date": {kind: schema.Date},
	"io.debezium.time.Date":              {kind: schema.Date},
	"io.debezium.time.IsoDate":           {kind: schema.Date},
	instantMillis:                        {kind: schema.Timestamp, perSecond: 1e3},
	connectTimestamp:                     {kind: schema.TimestampNTZ, perSecond: 1e3},
	"io.debezium.time.Timestamp":         {kind: schema.TimestampNTZ, perSecond: 1e3},
	"io.debezium.time.MicroTimestamp":    {kind: schema.TimestampNTZ, perSecond: 1e6},
	"io.debezium.time.NanoTimestamp":     {kind: schema.TimestampNTZ, perSecond: 1e9},
	"io.debezium.time.IsoTimestamp":      {kind: schema.TimestampNTZ},
	"io.debezium.time.ZonedTimestamp":    {kind: schema.Timestamp},
}

var plainKinds = map[string]schema.Kind{
	"boolean": schema.Boolean,
	"int8":    schema.Byte,
	"int16":   schema.Short,
	"int32":   schema.Integer,
	"int64":   schema.Long,
	"float":   schema.Float,
	"double":  schema.Double,
	"float32": schema.Float,
	"float64": schema.Double,
	"bytes":   schema.Binary,
}

// deltaType returns the type of a new column for the field. What no other type holds
// exactly is a string.
func (f *Field) deltaType() schema.Type {
	text := schema.Of(schema.String)
	switch {
	case f == nil, f.Name == variableDecimal:
		return text
	case f.Name == fixedDecimal:
		return f.decimalType()
	case timeTypes[f.Name].kind != schema.Void:
		return schema.Of(timeTypes[f.Name].kind)
	case plainKinds[f.Type] != schema.Void:
		return schema.Of(plainKinds[f.Type])
	case f.Type == "array":
		return schema.ArrayOf(f.element().deltaType())
	case f.Type == "map":
		return schema.MapOf(text, f.element().deltaType())
	case f.Type == "struct" && len(f.Fields) > 0:
		var fields schema.Schema
		for _, child := range f.Fields {
			fields = append(fields, schema.Column(child.Field, child.deltaType()))
		}
		return schema.StructOf(fields...)
	}
	return text
}

// Describe is the reverse of deltaType, for times in ISO 8601 and decimals as numbers. It
// leaves the children of a nested type to the caller.
func Describe(t schema.Type) *Field {
	switch t.Kind {
	case schema.Date:
		return &Field{Type: "string", Name: "io.debezium.time.IsoDate"}
	case schema.TimestampNTZ:
		return &Field{Type: "string", Name: "io.debezium.time.IsoTimestamp"}
	case schema.Timestamp:
		return &Field{Type: "string", Name: "io.debezium.time.ZonedTimestamp"}
	case schema.Decimal:
		parameters := map[string]string{"connect.decimal.precision": strconv.Itoa(t.Precision), "scale": strconv.Itoa(t.Scale)}
		return &Field{Type: "bytes", Name: fixedDecimal, Parameters: parameters}
	case schema.Integer:
		return &Field{Type: "int32"}
	case schema.Long:
		return &Field{Type: "int64"}
	case schema.Binary:
		return &Field{Type: "bytes"}
	}
	// The other names are those of SQL.
	return &Field{Type: t.Kind.String()}
}

func (f *Field) decimalType() schema.Type {
	precision, err := strconv.Atoi(f.Parameters["connect.decimal.precision"])
	if err != nil {
		precision = schema.MaxPrecision
	}
	scale, err := strconv.Atoi(f.Parameters["scale"])
	if err != nil || scale < 0 || scale > precision || precision < 1 || precision > schema.MaxPrecision {
		return schema.Of(schema.String)
	}
	return schema.DecimalOf(precision, scale)
}

// inferType returns the type of a value that has no schema. An object stays JSON.
func inferType(value []byte) schema.Type {
	if isNull(value) {
		return schema.Of(schema.Void)
	}
	switch value[0] {
	case 't', 'f':
		return schema.Of(schema.Boolean)
	case '"', '{':
		return schema.Of(schema.String)
	case '[':
		element := schema.Of(schema.Void)
		for _, e := range elementsOf(value) {
			element = wider(element, inferType(e))
		}
		return schema.ArrayOf(element)
	}
	if bytes.ContainsAny(value, ".eE") {
		return schema.Of(schema.Double)
	}
	return schema.Of(schema.Long)
}

// wider returns a type for the values of two.
func wider(a, b schema.Type) schema.Type {
	switch {
	case b.Kind == schema.Void, a.Equal(b):
		return a
	case a.Kind == schema.Void:
		return b
	case a.Kind == schema.Array && b.Kind == schema.Array:
		return schema.ArrayOf(wider(a.Elem(), b.Elem()))
	case schema.CanWiden(a, b):
		return b
	case schema.CanWiden(b, a):
		return a
	case a.Kind.IsNumeric() && b.Kind.IsNumeric() && (a.Kind.IsFloating() || b.Kind.IsFloating()):
		return schema.Of(schema.Double)
	}
	return schema.Of(schema.String)
}
