package avrorows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

const (
	// maxEmptyItems bounds the elements of a record that take no bytes, such as nulls.
	maxEmptyItems = 4096
	// maxDecimalBytes holds any number of PostgreSQL. Printing one takes more than linear time.
	maxDecimalBytes = 64 << 10
	// A record may grow by growthPerByte for each of its bytes, and by maxGrowth besides. One
	// byte can stand for a long symbol, or for a NULL in each of thousands of fields.
	maxGrowth, growthPerByte = 16 << 20, 64
	// nodeBytes is about the most that a value takes in a column, apart from its text.
	nodeBytes = 16
)

var errCutShort = errors.New("the record is cut short")

// A cursor reads the values of one record. After the first fault it reads only zeros.
type cursor struct {
	data      []byte
	err       error
	itemsLeft int64
	// room is the bytes by which the record may still grow.
	room int64
	// keys is a stack of those of the maps that are being read.
	keys [][]byte
	// hasSchemaPart leaves a time of one of Connect's types a number in JSON, as that part describes it.
	hasSchemaPart bool
}

func (c *cursor) reset(data []byte) {
	*c = cursor{data: data, itemsLeft: int64(len(data)) + maxEmptyItems, room: maxGrowth + growthPerByte*int64(len(data)), keys: c.keys[:0]}
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

func (c *cursor) failf(format string, args ...any) { c.fail(fmt.Errorf(format, args...)) }

// grow counts bytes that come from the schema, and not from the record.
func (c *cursor) grow(bytes int) {
	c.room -= int64(bytes)
	if c.room < 0 {
		c.failf("it would grow by more than %d MiB when decoded", maxGrowth>>20)
	}
}

// end returns the record's fault, if it has one.
func (c *cursor) end() error {
	if len(c.data) > 0 {
		c.failf("bytes follow the last field, %d in all", len(c.data))
	}
	return c.err
}

// long reads Avro's zig-zag, which is also Go's.
func (c *cursor) long() int64 {
	v, size := binary.Varint(c.data)
	switch {
	case size == 0:
		c.fail(errCutShort)
	case size < 0:
		c.failf("a number has more than 64 bits")
	default:
		c.data = c.data[size:]
	}
	return v
}

// integer reads an integer or a millis, in the unit of its Delta type.
func (c *cursor) integer(n *node) int64 {
	v := c.long()
	switch {
	case n.form == millis && math.MinInt64/1000 <= v && v <= math.MaxInt64/1000:
		return v * 1000
	case n.form == millis, v != int64(int32(v)) && (n.typ.Kind == schema.Integer || n.typ.Kind == schema.Date):
		c.failf("%d is out of the range of %s", v, n.typ)
		return 0
	}
	return v
}

// index reads the number of a branch or a symbol.
func (c *cursor) index(count int, what string) (i int, ok bool) {
	v := c.long()
	if v < 0 || v >= int64(count) {
		c.failf("there is no %s %d among %d", what, v, count)
	}
	return int(v), c.err == nil
}

// take returns nil if there are not so many bytes.
func (c *cursor) take(size int64) []byte {
	if size < 0 || size > int64(len(c.data)) {
		c.fail(errCutShort)
		return nil
	}
	taken := c.data[:size]
	c.data = c.data[size:]
	return taken
}

// littleEndian reads up to 8 bytes.
func (c *cursor) littleEndian(size int64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) boolean() bool {
	v := c.littleEndian(1)
	if v > 1 {
		c.failf("%d is not a boolean", v)
	}
	return v == 1
}

// float reads a float or a double.
func (c *cursor) float(n *node) float64 {
	if n.form == float {
		return float64(math.Float32frombits(uint32(c.littleEndian(4))))
	}
	return math.Float64frombits(c.littleEndian(8))
}

// bytes reads bytes or a fixed.
func (c *cursor) bytes(n *node) []byte {
	if n.size >= 0 {
		return c.take(int64(n.size))
	}
	return c.take(c.long())
}

func (c *cursor) text() []byte {
	v := c.take(c.long())
	if !utf8.Valid(v) {
		c.failf("%.40q is not UTF-8", v)
	}
	return v
}

// decimal reads one that Delta has a type for. It is big-endian, in two's complement.
func (c *cursor) decimal(n *node) decimal128.Num {
	digits := c.bytes(n)
	var v decimal128.Num
	if len(digits) > 0 && digits[0] >= 0x80 {
		v = decimal128.FromI64(-1)
	}
	fits := true
	for _, digit := range digits {
		hi, lo := v.HighBits(), v.LowBits()
		fits = fits && hi<<8>>8 == hi
		v = decimal128.New(hi<<8|int64(lo>>56), lo<<8|uint64(digit))
	}
	// The least number of 128 bits has no absolute value, and would seem to fit.
	if !fits || v.HighBits() == math.MinInt64 || !v.FitsInPrecision(int32(n.typ.Precision)) {
		c.failf("a number has too many digits for %s", n.typ)
		return decimal128.Num{}
	}
	return v
}

// appendText appends a value whose Delta type is string, other than one of the form text.
func (c *cursor) appendText(dst []byte, n *node) []byte {
	switch n.form {
	case enum:
		if i, ok := c.index(len(n.symbols), "symbol"); ok {
			c.grow(len(n.symbols[i]))
			return append(dst, n.symbols[i]...)
		}
		return dst
	case uuid:
		var id [16]byte
		copy(id[:], c.bytes(n))
		return scalar.AppendUUID(dst, id)
	case bigDecimal:
		inner := cursor{data: c.bytes(n)}
		digits := inner.take(inner.long())
		scale := inner.long()
		if err := inner.end(); err != nil {
			c.fail(err)
		}
		return c.appendDecimal(dst, digits, scale)
	}
	return c.appendDecimal(dst, c.bytes(n), int64(n.source.Scale))
}

func (c *cursor) appendDecimal(dst, digits []byte, scale int64) []byte {
	if len(digits) > maxDecimalBytes || scale < -scalar.MaxBigScale || scale > scalar.MaxBigScale {
		c.failf("a decimal of %d bytes with the scale %d is too large", len(digits), scale)
		return dst
	}
	c.grow(int(max(scale, -scale)))
	return scalar.AppendBigDecimal(dst, digits, int(scale))
}

// nextItem reports whether n, an array or a map, has another element. They come in blocks,
// and inBlock, which starts at 0, counts those that the current one has left.
func (c *cursor) nextItem(n *node, inBlock *int64) bool {
	if *inBlock == 0 {
		*inBlock = c.blockCount()
	}
	*inBlock--
	if *inBlock >= 0 {
		c.grow(nodeBytes * n.children[0].weight)
	}
	return *inBlock >= 0 && c.err == nil
}

func (c *cursor) blockCount() int64 {
	count := c.long()
	if count < 0 {
		count = -count
		c.long() // The block's size serves only those who skip it.
	}
	if count < 0 || count > c.itemsLeft {
		c.failf("an array or a map has more elements than the record can hold")
		return 0
	}
	c.itemsLeft -= count
	return count
}

// key reads that of a map's entry, and puts it on the stack.
func (c *cursor) key() []byte {
	key := c.text()
	c.keys = append(c.keys, key)
	return key
}

// endMap takes a map's keys off the stack, down to a height, and checks that they differ.
func (c *cursor) endMap(height int) {
	keys := c.keys[height:]
	c.keys = c.keys[:height]
	slices.SortFunc(keys, bytes.Compare)
	for i := 1; i < len(keys); i++ {
		if bytes.Equal(keys[i-1], keys[i]) {
			c.failf("a map has the key %.40q twice", keys[i])
			return
		}
	}
}
