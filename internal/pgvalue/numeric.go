package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// numericCodec keeps the digits as text unless a decimal holds every number of the column,
// or the table has chosen one.
func numericCodec(w wish) codec {
	t, ok := declaredDecimal(w.modifier)
	if !ok && w.stored.Kind != schema.Decimal {
		return textCodec(numericAsText)
	}
	if !ok {
		t = w.stored
	}
	d := &decimalDecoder{typ: t}
	return codec{typ: t, text: d.text, binary: d.binary}
}

// declaredDecimal returns the least decimal that holds a numeric(p,s). Unlike Delta's,
// its scale may be negative or above its precision.
func declaredDecimal(modifier int32) (t schema.Type, ok bool) {
	const header = 4
	if modifier < header {
		return t, false
	}
	precision := int((modifier - header) >> 16)
	scale := int((modifier - header) << 21 >> 21) // 11 bits with a sign
	precision = max(precision, precision-scale, scale)
	return schema.DecimalOf(precision, max(scale, 0)), precision >= 1 && precision <= schema.MaxPrecision
}

// A numeric is a view of the binary form.
type numeric struct {
	// groups has two bytes for each four digits. The first counts 10000 to the power of weight.
	groups []byte
	weight int
	sign   uint16
	// scale counts the digits that are printed after the point.
	scale int
}

// The signs of a numeric.
const (
	positive         = 0x0000
	negative         = 0x4000
	notANumber       = 0xc000
	positiveInfinity = 0xd000
	negativeInfinity = 0xf000
)

func parseNumeric(value []byte) (n numeric, ok bool) {
	if len(value) < 8 || len(value) != 8+2*int(binary.BigEndian.Uint16(value)) {
		return n, false
	}
	n = numeric{groups: value[8:], weight: int16At(value[2:]), sign: binary.BigEndian.Uint16(value[4:]), scale: int16At(value[6:])}
	return n, n.scale >= 0
}

// group returns 0 for one that is left out at either end.
func (n numeric) group(i int) uint16 {
	if i < 0 || 2*i >= len(n.groups) {
		return 0
	}
	return binary.BigEndian.Uint16(n.groups[2*i:])
}

func (n numeric) appendGroup(dst []byte, i int) []byte {
	g := n.group(i)
	return append(dst, '0'+byte(g/1000%10), '0'+byte(g/100%10), '0'+byte(g/10%10), '0'+byte(g%10))
}

// appendText prints as PostgreSQL does.
func (n numeric) appendText(dst []byte) []byte {
	switch n.sign {
	case notANumber:
		return append(dst, "NaN"...)
	case positiveInfinity:
		return append(dst, "Infinity"...)
	case negativeInfinity:
		return append(dst, "-Infinity"...)
	case negative:
		dst = append(dst, '-')
	}
	var buffer [4]byte
	first := n.appendGroup(buffer[:0], min(n.weight, 0))
	for len(first) > 1 && first[0] == '0' {
		first = first[1:]
	}
	dst = append(dst, first...)
	for i := 1; i <= n.weight; i++ {
		dst = n.appendGroup(dst, i)
	}
	if n.scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + n.scale
	for i := n.weight + 1; len(dst) < end; i++ {
		dst = n.appendGroup(dst, i)
	}
	return dst[:end]
}

// unscaled returns a number of up to 16 digits, if it is whole at a scale.
func (n numeric) unscaled(scale int) (v decimal128.Num, ok bool) {
	count := len(n.groups) / 2
	shift := 4*(n.weight+1-count) + scale
	if count > 4 || shift < -3 || shift > 18 || n.sign != positive && n.sign != negative {
		return v, false
	}
	var digits uint64
	for i := range count {
		digits = digits*10000 + uint64(n.group(i))
	}
	power := decimal128.GetScaleMultiplier(max(shift, -shift)).LowBits()
	if shift >= 0 {
		hi, lo := bits.Mul64(digits, power)
		v = decimal128.New(int64(hi), lo)
	} else {
		v = decimal128.FromU64(digits / power)
	}
	if n.sign == negative {
		v = v.Negate()
	}
	return v, shift >= 0 || digits%power == 0
}

func numericAsText(b *batch.Builder, value []byte) error {
	n, ok := parseNumeric(value)
	if !ok {
		return errMalformed
	}
	b.Appended(n.appendText(b.Buffer()))
	return nil
}

type decimalDecoder struct {
	typ     schema.Type
	scratch []byte
}

func (d *decimalDecoder) text(b *batch.Builder, value []byte) error {
	v, exact, ok := scalar.ParseDecimal(raw.View(value), d.typ.Precision, d.typ.Scale)
	if !ok || !exact {
		return inexactf("%.60s has no exact equal in %s", value, d.typ)
	}
	b.Decimal(v)
	return nil
}

func (d *decimalDecoder) binary(b *batch.Builder, value []byte) error {
	n, ok := parseNumeric(value)
	if !ok {
		return errMalformed
	}
	if v, ok := n.unscaled(d.typ.Scale); ok && v.FitsInPrecision(int32(d.typ.Precision)) {
		b.Decimal(v)
		return nil
	}
	d.scratch = n.appendText(d.scratch[:0])
	return d.text(b, d.scratch)
}

// moneyDigits is those of the int64 in which a money counts its currency's smallest unit.
const moneyDigits = 19

func moneyBinary(b *batch.Builder, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	b.Decimal(decimal128.FromI64(int64At(value)))
	return nil
}

// moneyText reads the form of any locale. All print every digit of the count, and differ
// only in what stands around them.
func moneyText(b *batch.Builder, value []byte) error {
	var count uint64
	digits := 0
	for _, c := range value {
		if '0' <= c && c <= '9' {
			count = count*10 + uint64(c-'0')
			digits++
		}
	}
	if digits == 0 || digits > moneyDigits || count > math.MaxInt64+1 {
		return errMalformed
	}
	v := decimal128.FromU64(count)
	if bytes.ContainsAny(value, "-(\u2212") {
		v = v.Negate()
	}
	b.Decimal(v)
	return nil
}
