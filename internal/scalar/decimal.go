package scalar

import (
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// ParseDecimal reads a number, with or without an exponent, as an unscaled
// decimal. It rounds half up, and exact tells whether it had no need to. It
// fails if the result has more digits than precision.
func ParseDecimal(s string, precision, scale int) (v decimal128.Num, exact, ok bool) {
	s, negative := cutSign(Trim(s))
	whole, s := cutDigits(s)
	fraction := ""
	if s != "" && s[0] == '.' {
		fraction, s = cutDigits(s[1:])
	}
	exponent, ok := parseExponent(s)
	if !ok || whole == "" && fraction == "" {
		return v, false, false
	}

	// The result is the first keep digits, which zeros follow without end.
	keep := len(whole) + exponent + scale
	var hi, lo uint64
	significant, position := 0, 0
	roundUp := false
	exact = true
	for _, digits := range [...]string{whole, fraction} {
		for i := range len(digits) {
			digit := uint64(digits[i] - '0')
			if position >= keep {
				roundUp = roundUp || position == keep && digit >= 5
				exact = exact && digit == 0
			} else if significant > 0 || digit != 0 {
				hi, lo = timesTenPlus(hi, lo, digit)
				significant++
			}
			position++
		}
	}
	for ; position < keep && significant > 0 && significant <= precision; position++ {
		hi, lo = timesTenPlus(hi, lo, 0)
		significant++
	}
	if significant > precision {
		return v, false, false
	}
	v = decimal128.New(int64(hi), lo)
	if roundUp {
		v = v.Add(decimal128.FromU64(1))
		if !v.FitsInPrecision(int32(precision)) {
			return v, false, false
		}
	}
	if negative {
		v = v.Negate()
	}
	return v, exact, true
}

func parseExponent(s string) (int, bool) {
	if s == "" {
		return 0, true
	}
	if len(s) < 2 || s[0]|0x20 != 'e' || s[1] <= ' ' {
		return 0, false
	}
	n, ok := ParseInt(s[1:], 30) // Few enough bits that adding to it cannot overflow.
	return int(n), ok
}

// timesTenPlus appends a digit to a number of 128 bits.
func timesTenPlus(hi, lo, digit uint64) (uint64, uint64) {
	over, lo := bits.Mul64(lo, 10)
	lo, carry := bits.Add64(lo, digit, 0)
	return hi*10 + over + carry, lo
}

// AppendDecimal appends an unscaled decimal with scale digits after the point,
// and never an exponent.
func AppendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst = append(dst, '-')
		v = v.Negate()
	}
	var buffer [40]byte
	digits := buffer[:0]
	if hi, lo := uint64(v.HighBits()), v.LowBits(); hi == 0 {
		digits = strconv.AppendUint(digits, lo, 10)
	} else {
		upper, lower := bits.Div64(hi, lo, powersOfTen[19])
		digits = appendPadded(strconv.AppendUint(digits, upper, 10), lower, 19)
	}
	whole := max(len(digits)-scale, 0)
	dst = append(dst, digits[:whole]...)
	if whole == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

// MaxBigScale is PostgreSQL's greatest scale, and so the greatest among the databases.
const MaxBigScale = 16383

// AppendBigDecimal is like [AppendDecimal] for an unscaled value of any size, big-endian in
// two's complement. The scale may be negative, and must be within [MaxBigScale] of zero.
func AppendBigDecimal(dst, value []byte, scale int) []byte {
	unscaled := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := unscaled.Abs(unscaled).String()
	if scale < 0 && digits != "0" {
		digits += strings.Repeat("0", -scale)
	}
	if scale <= 0 {
		return append(dst, digits...)
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	dst = append(dst, digits[:point]...)
	return append(append(dst, '.'), digits[point:]...)
}

// appendPadded appends the last width digits of n.
func appendPadded(dst []byte, n uint64, width int) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, width)...)
	for i := len(dst) - 1; i >= start; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}
