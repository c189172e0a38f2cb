package notation

import (
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
)

// This file is the fast path for values as programs write them. Whatever it
// declines goes to the general parsers, which agree with it on the rest.

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// ShortNumber reads the n bytes in w, if they are digits with no leading zero and
// perhaps a point between two of them. The number is digits / 10^scale.
func ShortNumber(w uint64, n uint32) (digits uint64, scale uint32, ok bool) {
	if n-1 > 7 { // So 0 too, which wraps.
		return 0, 0, false
	}
	zeroFirst := w&0xff == '0'
	// The shift drops the bytes after the number, and puts zeros before it.
	w = (w ^ raw.Lanes*'0') << ((64 - 8*n) & 63)
	others := raw.NonDigits(w)
	if others == 0 {
		return raw.EightDigits(w), 0, !zeroFirst || n == 1
	}
	// The one other byte must be the point. The digits before it move up over it.
	lane := uint32(raw.FirstLane(others))
	whole := uint64(1)<<(8*lane&63) - 1
	scale = 7 - lane
	ok = others&(others-1) == 0 && byte(w>>(8*lane&63)) == '.'^'0' && scale-1 < n-2 && (!zeroFirst || scale == n-2)
	return raw.EightDigits(w&^(whole<<8|0xff) | w&whole<<8), scale, ok
}

// A PlainNumber is digits / 10^scale.
type PlainNumber struct {
	digits int64
	// Whole and Scale count the digits before and after the point.
	Whole, Scale int
}

// ReadPlain is like ShortNumber for a minus sign and up to 17 digits that count.
func ReadPlain(b []byte) (p PlainNumber, ok bool) {
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	var digits uint64
	point := len(b)
	for i := 0; i < len(b); {
		w := raw.Word(b, i) ^ raw.Lanes*'0'
		n := min(raw.FirstLane(raw.NonDigits(w)), len(b)-i)
		if digits >= powersOfTen[17-n] {
			return p, false
		}
		if n > 0 {
			digits = digits*powersOfTen[n] + raw.EightDigits(w<<((64-8*n)&63))
		}
		i += n
		if n < 8 && i < len(b) {
			if b[i] != '.' || point < len(b) || i == len(b)-1 {
				return p, false
			}
			point = i
			i++
		}
	}
	p = PlainNumber{digits: int64(digits), Whole: point, Scale: max(len(b)-point-1, 0)}
	if negative {
		p.digits = -p.digits
	}
	return p, point > 0 && (b[0] != '0' || point == 1) && (digits != 0 || !negative)
}

// FitsDouble is true only where the function of that name would be.
func (p PlainNumber) FitsDouble() bool {
	return p.Whole+p.Scale <= DoubleDigits || p.Whole < largeWholeDigits
}

// ISODate reads yyyy-MM-dd from the first ten bytes of b.
//
// Eight bytes are checked at once. Taking away zeros leaves each digit's value, and 0
// for a separator. Adding limits then sets the top bit of any lane that is too large,
// and one multiplication joins each digit with the next.
func ISODate(b []byte) (year, month, day int, ok bool) {
	const zeros = 0x2d30302d30303030 // "0000-00-"
	const limits = 0x7f76767f76767676
	w := raw.Word(b, 0) ^ zeros
	if (w|(w+limits))&raw.LaneTops != 0 || !raw.IsDigit(b[8]) || !raw.IsDigit(b[9]) {
		return 0, 0, 0, false
	}
	w = w*10 + w>>8
	year = int(w&0xff)*100 + int(w>>16&0xff)
	month = int(w >> 40 & 0xff)
	day = int(b[8]-'0')*10 + int(b[9]-'0')
	return year, month, day, scalar.ValidDate(year, month, day)
}

// ISOTime reads what follows a date in yyyy-MM-ddTHH:mm:ss[.ffffff][Z or an offset].
// It returns the micros since midnight, in UTC if there is a zone.
func ISOTime(b []byte) (micros int64, zoned, ok bool) {
	const zeros = 0x30303a30303a3030 // "00:00:00", checked as in ISODate
	const limits = 0x767a7f767a7f767d
	if len(b) < 19 || b[10] != 'T' && b[10] != ' ' {
		return 0, false, false
	}
	w := raw.Word(b, 11) ^ zeros
	ok = (w|(w+limits))&raw.LaneTops == 0
	w = w*10 + w>>8
	ok = ok && w&0xff < 24
	micros = int64(w&0xff*3600+w>>24&0xff*60+w>>48&0xff) * scalar.MicrosPerSecond
	b = b[19:]
	if len(b) > 1 && b[0] == '.' {
		w = raw.Word(b, 1) ^ raw.Lanes*'0'
		n := min(raw.FirstLane(raw.NonDigits(w)), len(b)-1)
		ok = ok && n >= 1 && n <= 6
		micros += int64(raw.EightDigits(w & (1<<(8*n&63) - 1) << 16))
		b = b[1+n:]
	}
	switch zone := raw.View(b); {
	case zone == "" || !ok:
		return micros, false, ok
	case zone == "Z" || zone == "+00:00" || zone == "+0000" || zone == "+00":
		return micros, true, true
	case zone[0] == '+' || zone[0] == '-':
		micros, ok = scalar.InZone(micros, zone)
		return micros, true, ok
	}
	return 0, false, false
}

// A PlainReader fills values from cells up to the first that it declines, and
// returns how many it filled.
type PlainReader[T any] func(data []byte, cells []raw.Cell, values []T) int

// PlainIntegers is the [PlainReader] of whole numbers.
func PlainIntegers[T int8 | int16 | int32 | int64](data []byte, cells []raw.Cell, values []T) int {
	values = values[:len(cells)]
	for i, x := range cells {
		// This is ShortNumber without the point, which is too long to be inlined.
		first := raw.Word(data, int(x.Start))
		size := x.Size()
		w := (first ^ raw.Lanes*'0') << ((64 - 8*size) & 63)
		n := int64(raw.EightDigits(w))
		if size-1 > 7 || raw.NonDigits(w) != 0 || byte(first) == '0' && size > 1 {
			p, ok := ReadPlain(x.Of(data))
			if !ok || p.Scale > 0 {
				return i
			}
			n = p.digits
		}
		values[i] = T(n)
		if int64(T(n)) != n {
			return i
		}
	}
	return len(cells)
}

// PlainDoubles is the [PlainReader] of doubles with no exponent.
func PlainDoubles(data []byte, cells []raw.Cell, values []float64) int {
	values = values[:len(cells)]
	for i, x := range cells {
		// Up to 2^53 both operands are exact, so the quotient is correctly rounded.
		if digits, scale, ok := ShortNumber(raw.Word(data, int(x.Start)), x.Size()); ok {
			values[i] = float64(int64(digits)) / float64(int64(powersOfTen[scale&7]))
			continue
		}
		switch p, ok := ReadPlain(x.Of(data)); {
		case !ok || !p.FitsDouble():
			return i
		case max(p.digits, -p.digits) <= 1<<53 && p.Scale < len(powersOfTen):
			values[i] = float64(p.digits) / float64(int64(powersOfTen[p.Scale]))
		default:
			values[i], _ = strconv.ParseFloat(raw.View(x.Of(data)), 64)
		}
	}
	return len(cells)
}

// PlainDecimals returns the [PlainReader] of decimals that fit in an int64, as 18 digits do.
func PlainDecimals(precision, scale int) PlainReader[decimal128.Num] {
	return func(data []byte, cells []raw.Cell, values []decimal128.Num) int {
		for i, x := range cells {
			p, ok := ReadPlain(x.Of(data))
			if !ok || p.Scale > scale || p.Whole > min(precision, 18)-scale {
				return i
			}
			values[i] = decimal128.FromI64(p.digits * int64(powersOfTen[scale-p.Scale]))
		}
		return len(cells)
	}
}

// PlainBools is the [PlainReader] of true and false.
func PlainBools(data []byte, cells []raw.Cell, values []bool) int {
	for i, x := range cells {
		size := raw.TruthSize(raw.Word(data, int(x.Start)))
		if size == 0 || size != int(x.Size()) {
			return i
		}
		values[i] = size == len("true")
	}
	return len(cells)
}

// PlainDates is the [PlainReader] of ISO dates.
func PlainDates(data []byte, cells []raw.Cell, values []int32) int {
	values = values[:len(cells)]
	for i, x := range cells {
		year, month, day, ok := ISODate(data[x.Start : x.Start+10])
		if !ok || x.Size() != 10 {
			return i
		}
		values[i] = scalar.Days(year, month, day)
	}
	return len(cells)
}

// PlainTimestamps reads those without a zone into zone, which is nil for timestamp_ntz.
func PlainTimestamps(zone *time.Location) PlainReader[int64] {
	return func(data []byte, cells []raw.Cell, values []int64) int {
		for i, x := range cells {
			micros, zoned, timeOK := ISOTime(x.Of(data))
			year, month, day, ok := ISODate(data[x.Start : x.Start+10])
			if !ok || !timeOK || zoned && zone == nil {
				return i
			}
			values[i] = int64(scalar.Days(year, month, day))*scalar.MicrosPerDay + micros
			if !zoned && zone != nil {
				values[i] = scalar.FromWall(values[i], zone)
			}
		}
		return len(cells)
	}
}
