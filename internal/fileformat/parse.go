package fileformat

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// The reasons why text is not a value of a type. Each is followed by the type.
var (
	errNotValid = errors.New("is not a valid")
	errRange    = errors.New("is out of range for")
	errInexact  = errors.New("would lose digits as")
	errHasTime  = errors.New("has a time of day, which would be lost in a")
	errHasZone  = errors.New("has a time zone, which would be lost in a")
)

// A parser reads trimmed text in one column's style. It changes no value but by
// rounding to a float or to the microsecond.
type parser struct {
	typ     schema.Type
	style   style
	zone    *time.Location
	scratch [64]byte
}

func (p *parser) numeral(s string, kind cellKind) (numeral, bool) {
	mark := p.style.mark
	if kind == literal || mark == 0 {
		mark = '.'
	}
	return readNumeral(p.scratch[:], p.style.withoutUnit(s), mark)
}

func (p *parser) decimal(s string, kind cellKind) (decimal128.Num, error) {
	return p.exactly(s, kind, p.typ.Precision, p.typ.Scale)
}

func (p *parser) exactly(s string, kind cellKind, precision, scale int) (decimal128.Num, error) {
	n, ok := p.numeral(s, kind)
	if !ok {
		return decimal128.Num{}, errNotValid
	}
	switch v, exact, ok := scalar.ParseDecimal(view(n.plain), precision, scale); {
	case !ok:
		return v, errRange
	case !exact:
		return v, errInexact
	default:
		return v, nil
	}
}

// integer accepts 12.0 and 1.2e3, as spreadsheets and data frames write them.
func (p *parser) integer(s string, kind cellKind, bits int) (int64, error) {
	if n, ok := scalar.ParseInt(s, bits); ok {
		return n, nil
	}
	v, err := p.exactly(s, kind, schema.MaxPrecision, 0)
	n := int64(v.LowBits())
	if err == nil && (v.HighBits() != n>>63 || n>>(bits-1) != n>>63) {
		return 0, errRange
	}
	return n, err
}

func (p *parser) float(s string, kind cellKind, bits int) (float64, error) {
	n, ok := p.numeral(s, kind)
	if !ok {
		if f, ok := scalar.ParseFloat(s, bits); ok && isNonFinite(s) {
			return f, nil
		}
		return 0, errNotValid
	}
	f, _ := scalar.ParseFloat(view(n.plain), bits)
	if math.IsInf(f, 0) {
		return 0, errRange
	}
	// A whole number is a count or a key, which rounding would change into another.
	if !n.fraction && !n.exponent && bits == 64 && n.whole > 15 && !fitsDouble(view(n.plain), n.whole) {
		return 0, errInexact
	}
	return f, nil
}

func (p *parser) boolean(s string, _ cellKind) (bool, error) {
	if i := boolWord(s); i >= 0 {
		return i%2 == 0, nil
	}
	if s == "1" || s == "0" {
		return s == "1", nil
	}
	return false, errNotValid
}

// wallClock returns the date and time as written, and the zone if one is named.
func (p *parser) wallClock(s string) (days int32, m moment, err error) {
	style := p.style.dates
	if style.serial {
		if n, ok := p.numeral(s, bare); ok {
			return fromSerial(view(n.plain))
		}
	}
	var ok bool
	switch date := s[:min(len(s), 10)]; {
	case len(s) == 8 && countDigits(s) == 8:
		if !style.compact {
			style.order = yearFirst
		}
		m, _ = readCompact(s, style.order)
		days, ok = m.days(style)
		ok = ok && (style.compact || s >= "1800" && s < "2200")
	case len(date) == 10 && date[4] == '-' && date[7] == '-' && (len(s) == 10 || !isDigit(s[10])), s[0] == '+' || s[0] == '-':
		// Years outside 0000 to 9999 are written with a sign.
		if end := strings.IndexAny(s, "T, "); end >= 0 {
			date = s[:end]
		} else {
			date = s
		}
		days, ok = scalar.ParseDate(date)
		ok = ok && strings.Count(date[1:], "-") == 2 && (date == s || m.readTime(s[len(date):]))
	default:
		if m, ok = readMoment(s); ok {
			days, ok = m.days(style)
		}
	}
	if !ok {
		return 0, m, errNotValid
	}
	return days, m, nil
}

// fromSerial reads days since 1899-12-30, to the millisecond that spreadsheets
// keep. They disagree about the days before March 1900.
func fromSerial(plain string) (days int32, m moment, err error) {
	const first, last, epoch, millisPerDay = 61, 2958465, 25569, scalar.MicrosPerDay / 1000
	serial, _ := scalar.ParseFloat(plain, 64)
	if serial < first || serial >= last+1 {
		return 0, m, errRange
	}
	days, m.clock.Micros = scalar.SplitDay(int64(math.Round((serial-epoch)*millisPerDay)) * 1000)
	return days, m, nil
}

func (p *parser) date(s string, _ cellKind) (int32, error) {
	days, m, err := p.wallClock(s)
	if err == nil && m.clock.Micros != 0 {
		return 0, errHasTime
	}
	return days, err
}

func (p *parser) timestamp(s string, _ cellKind) (int64, error) {
	days, m, err := p.wallClock(s)
	const mostDays = math.MaxInt64/scalar.MicrosPerDay - 2
	wall := int64(days)*scalar.MicrosPerDay + m.clock.Micros
	switch {
	case err != nil:
		return 0, err
	case days > mostDays || days < -mostDays:
		return 0, errRange
	case p.typ.Kind == schema.TimestampNTZ && m.zone != "":
		return 0, errHasZone
	case p.typ.Kind == schema.TimestampNTZ, m.zone == "Z":
		return wall, nil
	case m.zone == "":
		return scalar.FromWall(wall, p.zone), nil
	}
	micros, _ := scalar.InZone(wall, m.zone)
	return micros, nil
}
