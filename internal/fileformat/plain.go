package fileformat

import (
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/scalar"
)

// This file is the fast path for values as programs write them. Whatever it
// declines goes to the general parsers, which agree with it on the rest.

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// shortNumber reads the n bytes in w, if they are digits with no leading zero and
// perhaps a point between two of them. The number is digits / 10^scale.
func shortNumber(w uint64, n uint32) (digits uint64, scale uint32, ok bool) {
	if n-1 > 7 {
		return 0, 0, false
	}
	zeroFirst := w&0xff == '0'
	w = (w ^ lanes*'0') << ((64 - 8*n) & 63)
	others := nonDigits(w)
	if others == 0 {
		return eightDigits(w), 0, !zeroFirst || n == 1
	}
	lane := uint32(firstLane(others))
	whole := uint64(1)<<(8*lane&63) - 1
	scale = 7 - lane
	ok = others&(others-1) == 0 && byte(w>>(8*lane&63)) == '.'^'0' && scale-1 < n-2 && (!zeroFirst || scale == n-2)
	return eightDigits(w&^(whole<<8|0xff) | w&whole<<8), scale, ok
}

// A plainNumber is digits / 10^scale.
type plainNumber struct {
	digits       int64
	whole, scale int
}

// readPlain is like shortNumber for a minus sign and up to 17 digits that count.
func readPlain(b []byte) (p plainNumber, ok bool) {
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	var digits uint64
	point := len(b)
	for i := 0; i < len(b); {
		w := word(b, i) ^ lanes*'0'
		n := min(firstLane(nonDigits(w)), len(b)-i)
		if digits >= powersOfTen[17-n] {
			return p, false
		}
		if n > 0 {
			digits = digits*powersOfTen[n] + eightDigits(w<<((64-8*n)&63))
		}
		if i += n; n < 8 && i < len(b) {
			if b[i] != '.' || point < len(b) || i == len(b)-1 {
				return p, false
			}
			point, i = i, i+1
		}
	}
	p = plainNumber{int64(digits), point, max(len(b)-point-1, 0)}
	if negative {
		p.digits = -p.digits
	}
	return p, point > 0 && (b[0] != '0' || point == 1) && (digits != 0 || !negative)
}

// fitsDouble is true only where the function of that name would be.
func (p plainNumber) fitsDouble() bool { return p.whole+p.scale <= 15 || p.whole < 12 }

// isoDate reads yyyy-MM-dd from the first ten bytes of b.
func isoDate(b []byte) (year, month, day int, ok bool) {
	const zeros, limits = 0x2d30302d30303030, 0x7f76767f76767676 // "0000-00-"
	w := word(b, 0) ^ zeros
	if (w|(w+limits))&laneTops != 0 || !isDigit(b[8]) || !isDigit(b[9]) {
		return 0, 0, 0, false
	}
	w = w*10 + w>>8
	year, month, day = int(w&0xff)*100+int(w>>16&0xff), int(w>>40&0xff), int(b[8]-'0')*10+int(b[9]-'0')
	return year, month, day, scalar.ValidDate(year, month, day)
}

// isoTime reads what follows a date in yyyy-MM-ddTHH:mm:ss[.ffffff][Z or an offset].
// It returns the micros since midnight, in UTC if there is a zone.
func isoTime(b []byte) (micros int64, zoned, ok bool) {
	const zeros, limits = 0x30303a30303a3030, 0x767a7f767a7f767d // "00:00:00"
	if len(b) < 19 || b[10] != 'T' && b[10] != ' ' {
		return 0, false, false
	}
	w := word(b, 11) ^ zeros
	ok = (w|(w+limits))&laneTops == 0
	w = w*10 + w>>8
	ok, micros = ok && w&0xff < 24, int64(w&0xff*3600+w>>24&0xff*60+w>>48&0xff)*scalar.MicrosPerSecond
	if b = b[19:]; len(b) > 1 && b[0] == '.' {
		w = word(b, 1) ^ lanes*'0'
		n := min(firstLane(nonDigits(w)), len(b)-1)
		ok, micros = ok && n >= 1 && n <= 6, micros+int64(eightDigits(w&(1<<(8*n&63)-1)<<16))
		b = b[1+n:]
	}
	switch zone := view(b); {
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

// A plainReader fills values from cells up to the first that it declines, and
// returns how many it filled.
type plainReader[T any] func(data []byte, cells []cell, values []T) int

func plainIntegers[T int8 | int16 | int32 | int64](data []byte, cells []cell, values []T) int {
	values = values[:len(cells)]
	for i, x := range cells {
		first, size := word(data, int(x.start)), x.size()
		w := (first ^ lanes*'0') << ((64 - 8*size) & 63)
		n := int64(eightDigits(w))
		if size-1 > 7 || nonDigits(w) != 0 || byte(first) == '0' && size > 1 {
			p, ok := readPlain(x.of(data))
			if n = p.digits; !ok || p.scale > 0 {
				return i
			}
		}
		if values[i] = T(n); int64(T(n)) != n {
			return i
		}
	}
	return len(cells)
}

func plainDoubles(data []byte, cells []cell, values []float64) int {
	values = values[:len(cells)]
	for i, x := range cells {
		// Up to 2^53 both operands are exact, so the quotient is correctly rounded.
		if digits, scale, ok := shortNumber(word(data, int(x.start)), x.size()); ok {
			values[i] = float64(int64(digits)) / float64(int64(powersOfTen[scale&7]))
			continue
		}
		switch p, ok := readPlain(x.of(data)); {
		case !ok || !p.fitsDouble():
			return i
		case max(p.digits, -p.digits) <= 1<<53 && p.scale < len(powersOfTen):
			values[i] = float64(p.digits) / float64(int64(powersOfTen[p.scale]))
		default:
			values[i], _ = strconv.ParseFloat(view(x.of(data)), 64)
		}
	}
	return len(cells)
}

func plainDecimals(precision, scale int) plainReader[decimal128.Num] {
	return func(data []byte, cells []cell, values []decimal128.Num) int {
		for i, x := range cells {
			p, ok := readPlain(x.of(data))
			if !ok || p.scale > scale || p.whole > min(precision, 18)-scale {
				return i
			}
			values[i] = decimal128.FromI64(p.digits * int64(powersOfTen[scale-p.scale]))
		}
		return len(cells)
	}
}

func plainBools(data []byte, cells []cell, values []bool) int {
	for i, x := range cells {
		if values[i] = x.size() == 4; view(x.of(data)) != "true" && view(x.of(data)) != "false" {
			return i
		}
	}
	return len(cells)
}

func plainDates(data []byte, cells []cell, values []int32) int {
	values = values[:len(cells)]
	for i, x := range cells {
		year, month, day, ok := isoDate(data[x.start : x.start+10])
		if !ok || x.size() != 10 {
			return i
		}
		values[i] = scalar.Days(year, month, day)
	}
	return len(cells)
}

// plainTimestamps reads those without a zone into zone, which is nil for timestamp_ntz.
func plainTimestamps(zone *time.Location) plainReader[int64] {
	return func(data []byte, cells []cell, values []int64) int {
		for i, x := range cells {
			micros, zoned, timeOK := isoTime(x.of(data))
			year, month, day, ok := isoDate(data[x.start : x.start+10])
			if !ok || !timeOK || zoned && zone == nil {
				return i
			}
			if values[i] = int64(scalar.Days(year, month, day))*scalar.MicrosPerDay + micros; !zoned && zone != nil {
				values[i] = scalar.FromWall(values[i], zone)
			}
		}
		return len(cells)
	}
}
