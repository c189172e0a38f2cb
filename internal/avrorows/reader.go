package avrorows

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// A reader moves a value from a cursor to a builder. After a fault the builder must be truncated.
type reader func(c *cursor, b *batch.Builder)

// newReader reads n as t, which is n's own type or has been merged with it.
func newReader(n *node, t schema.Type) reader {
	switch n.form {
	case null:
		return func(_ *cursor, b *batch.Builder) { b.Null() }
	case boolean:
		return func(c *cursor, b *batch.Builder) { b.Bool(c.boolean()) }
	case integer, millis:
		return integerReader(n, t)
	case float, double:
		if t.Kind == schema.Float {
			return func(c *cursor, b *batch.Builder) { b.Int(int64(c.littleEndian(4))) }
		}
		return func(c *cursor, b *batch.Builder) { b.Int(int64(math.Float64bits(c.float(n)))) }
	case text:
		return func(c *cursor, b *batch.Builder) { b.Bytes(c.text()) }
	case blob:
		return func(c *cursor, b *batch.Builder) { b.Bytes(c.bytes(n)) }
	case duration:
		count := func(c *cursor, b *batch.Builder) { b.Int(int64(c.littleEndian(4))) }
		return structReader(n.typ.Fields, t, func(int, schema.Type) reader { return count })
	case record:
		return structReader(n.typ.Fields, t, func(i int, t schema.Type) reader { return newReader(n.children[i], t) })
	case array:
		return arrayReader(n, newReader(n.children[0], t.Elem()))
	case dictionary:
		return mapReader(n, newReader(n.children[0], t.Elem()))
	case union, variants:
		return unionReader(n, t)
	}
	if n.typ.Kind == schema.Decimal {
		factor := decimal128.GetScaleMultiplier(t.Scale - n.typ.Scale)
		return func(c *cursor, b *batch.Builder) { b.Decimal(c.decimal(n).Mul(factor)) }
	}
	return func(c *cursor, b *batch.Builder) { b.Appended(c.appendText(b.Buffer(), n)) }
}

// integerReader has a case for each type to which [schema.CanWiden] lets an integer or a date go.
func integerReader(n *node, t schema.Type) reader {
	switch {
	case t.Kind == schema.Double:
		return func(c *cursor, b *batch.Builder) { b.Int(int64(math.Float64bits(float64(c.integer(n))))) }
	case t.Kind == schema.Decimal:
		factor := decimal128.GetScaleMultiplier(t.Scale)
		return func(c *cursor, b *batch.Builder) { b.Decimal(decimal128.FromI64(c.integer(n)).Mul(factor)) }
	case t.Kind == schema.TimestampNTZ && n.typ.Kind == schema.Date:
		return func(c *cursor, b *batch.Builder) {
			days := c.integer(n)
			if max(days, -days) > math.MaxInt64/scalar.MicrosPerDay {
				c.failf("the day %d is out of the range of %s", days, t)
			}
			b.Int(days * scalar.MicrosPerDay)
		}
	}
	return func(c *cursor, b *batch.Builder) { b.Int(c.integer(n)) }
}

// structReader reads some fields into those of the same names in t, and leaves the rest NULL.
func structReader(fields schema.Schema, t schema.Type, readerOf func(i int, t schema.Type) reader) reader {
	index := t.Fields.Indexer()
	places := make([]int, len(fields))
	readers := make([]reader, len(fields))
	for i, f := range fields {
		places[i] = index(f.Name)
		readers[i] = readerOf(i, t.Fields[places[i]].Type)
	}
	return func(c *cursor, b *batch.Builder) {
		for i, read := range readers {
			read(c, b.Children[places[i]])
			if c.err != nil {
				c.err = inField(fields[i].Name, c.err)
				return
			}
		}
		if len(readers) < len(b.Children) {
			fillFields(b)
		}
		b.End()
	}
}

// fillFields adds NULL to the fields that have no value for the struct that is being added.
func fillFields(b *batch.Builder) {
	for _, field := range b.Children {
		if field.Len() == b.Len() {
			field.Null()
		}
	}
}

func arrayReader(n *node, element reader) reader {
	return func(c *cursor, b *batch.Builder) {
		var inBlock int64
		for c.nextItem(n, &inBlock) {
			element(c, b.Children[0])
		}
		b.End()
	}
}

func mapReader(n *node, value reader) reader {
	return func(c *cursor, b *batch.Builder) {
		height := len(c.keys)
		var inBlock int64
		for c.nextItem(n, &inBlock) {
			b.Children[0].Bytes(c.key())
			value(c, b.Children[1])
		}
		c.endMap(height)
		b.End()
	}
}

func unionReader(n *node, t schema.Type) reader {
	var readers []reader
	members := n.typ.Fields
	for _, branch := range n.children {
		if n.form == union || branch.form == null {
			readers = append(readers, newReader(branch, t))
			continue
		}
		readers = append(readers, structReader(members[:1], t, func(_ int, t schema.Type) reader { return newReader(branch, t) }))
		members = members[1:]
	}
	return func(c *cursor, b *batch.Builder) {
		if i, ok := c.index(len(readers), "branch"); ok {
			readers[i](c, b)
		}
	}
}
