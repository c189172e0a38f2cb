package pgvalue

import (
	"errors"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// A decoder adds a value that is not NULL to a builder.
type decoder func(b *batch.Builder, value []byte) error

var errMalformed = errors.New("it is not in the form that PostgreSQL gives its type")

// A codec reads one of PostgreSQL's types as one of Delta's. It serves one goroutine.
type codec struct {
	typ schema.Type
	// binary is nil if only the server can make the value's text.
	text, binary decoder
}

// A wish is what decides a column's type, beside its type in PostgreSQL.
type wish struct {
	modifier   int32
	dimensions int
	// stored is the type that the values are headed for, or void.
	stored         schema.Type
	clampsInfinity bool
}

func (c *catalog) codec(id uint32, w wish) codec {
	t := c.types[id]
	var chosen codec
	switch {
	case t.base != 0:
		w.modifier = t.modifier
		w.dimensions = t.dimensions
		return c.codec(t.base, w)
	case t.element != 0:
		chosen = c.arrayCodec(t, w)
	default:
		chosen = c.scalarCodec(t.name, w)
	}
	if w.stored.Kind == schema.String && chosen.typ.Kind != schema.String {
		return textCodec(nil)
	}
	return chosen
}

func (c *catalog) scalarCodec(name string, w wish) codec {
	switch name {
	case "bool":
		return codec{typ: schema.Of(schema.Boolean), text: boolText, binary: boolBinary}
	case "int2":
		return codec{typ: schema.Of(schema.Short), text: integerText(16), binary: int2Binary}
	case "int4":
		return codec{typ: schema.Of(schema.Integer), text: integerText(32), binary: int4Binary}
	case "int8":
		return codec{typ: schema.Of(schema.Long), text: integerText(64), binary: int8Binary}
	case "oid":
		return codec{typ: schema.Of(schema.Long), text: integerText(64), binary: oidBinary}
	case "float4":
		return codec{typ: schema.Of(schema.Float), text: float4Text, binary: float4Binary}
	case "float8":
		return codec{typ: schema.Of(schema.Double), text: float8Text, binary: float8Binary}
	case "numeric":
		return numericCodec(w)
	case "money":
		return codec{typ: schema.DecimalOf(moneyDigits, c.moneyScale), text: moneyText, binary: moneyBinary}
	case "bytea":
		return codec{typ: schema.Of(schema.Binary), text: byteaText, binary: asItIs}
	case "date":
		return dateCodec(w.clampsInfinity)
	case "timestamp":
		return timestampCodec(schema.TimestampNTZ, w.clampsInfinity)
	case "timestamptz":
		return timestampCodec(schema.Timestamp, w.clampsInfinity)
	case "text", "varchar", "bpchar", "name", "enum", "citext":
		return textCodec(asItIs)
	case "json", "jsonb":
		return jsonCodec(name == "jsonb", w)
	case "uuid":
		return textCodec(uuidBinary)
	}
	return textCodec(nil)
}

// textCodec stores values as PostgreSQL prints them.
func textCodec(binary decoder) codec {
	return codec{typ: schema.Of(schema.String), text: asItIs, binary: binary}
}
