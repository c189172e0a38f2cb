package avrorows

import (
	"context"
	"encoding/base64"
	"strconv"

	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// AppendJSON appends a record as one line of JSON: a union is its value, bytes are Base64,
// and times are in ISO 8601. After an error dst is as it was.
func (r *Registry) AppendJSON(ctx context.Context, dst, value []byte) ([]byte, error) {
	w, err := r.writerOf(ctx, value)
	if err != nil {
		return dst, err
	}
	return w.appendJSON(dst, value, nil, "")
}

// appendJSON appends a record between two pieces of text. The first, if any, has its schema part.
func (w *writer) appendJSON(dst, value, before []byte, after string) ([]byte, error) {
	var c cursor
	w.start(&c, value)
	c.hasSchemaPart = len(before) > 0
	text := c.appendJSON(append(dst, before...), w.root)
	if err := w.end(&c); err != nil {
		return dst, err
	}
	return append(text, after...), nil
}

func (c *cursor) appendJSON(dst []byte, n *node) []byte {
	switch n.form {
	case null:
		return append(dst, "null"...)
	case boolean:
		return strconv.AppendBool(dst, c.boolean())
	case integer, millis:
		return c.appendInteger(dst, n)
	case float:
		return jsontext.AppendFloat(dst, c.float(n), 32)
	case double:
		return jsontext.AppendFloat(dst, c.float(n), 64)
	case text:
		return jsontext.AppendString(dst, raw.View(c.text()))
	case blob:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), c.bytes(n)), '"')
	case enum, uuid:
		var buffer [64]byte
		return jsontext.AppendString(dst, raw.View(c.appendText(buffer[:0], n)))
	case decimal, bigDecimal:
		if n.typ.Kind == schema.Decimal {
			return scalar.AppendDecimal(dst, c.decimal(n), n.typ.Scale)
		}
		return c.appendText(dst, n)
	case duration, record:
		return c.appendStruct(dst, n)
	case array, dictionary:
		return c.appendCollection(dst, n)
	}
	if i, ok := c.index(len(n.children), "branch"); ok {
		return c.appendJSON(dst, n.children[i])
	}
	return dst
}

func (c *cursor) appendInteger(dst []byte, n *node) []byte {
	if !n.typ.Kind.IsTemporal() {
		return strconv.AppendInt(dst, c.integer(n), 10)
	}
	if n.connectName != "" && c.hasSchemaPart {
		return strconv.AppendInt(dst, c.long(), 10)
	}
	dst = append(dst, '"')
	if n.typ.Kind == schema.Date {
		dst = scalar.AppendDate(dst, int32(c.integer(n)))
	} else {
		dst = scalar.AppendDateTime(dst, c.integer(n), 'T', -1)
	}
	if n.typ.Kind == schema.Timestamp {
		dst = append(dst, 'Z')
	}
	return append(dst, '"')
}

func (c *cursor) appendStruct(dst []byte, n *node) []byte {
	dst = append(dst, '{')
	for i, f := range n.typ.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		c.grow(len(f.Name))
		dst = append(jsontext.AppendString(dst, f.Name), ':')
		if n.form == duration {
			dst = strconv.AppendUint(dst, c.littleEndian(4), 10)
		} else {
			dst = c.appendJSON(dst, n.children[i])
		}
		if c.err != nil {
			c.err = inField(f.Name, c.err)
			break
		}
	}
	return append(dst, '}')
}

func (c *cursor) appendCollection(dst []byte, n *node) []byte {
	brackets := "[]"
	if n.form == dictionary {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	height := len(c.keys)
	var inBlock int64
	for i := 0; c.nextItem(n, &inBlock); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.form == dictionary {
			dst = append(jsontext.AppendString(dst, raw.View(c.key())), ':')
		}
		dst = c.appendJSON(dst, n.children[0])
	}
	c.endMap(height)
	return append(dst, brackets[1])
}
