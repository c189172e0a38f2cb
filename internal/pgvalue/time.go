package pgvalue

import (
	"math"
	"strings"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// Days from 1970 to PostgreSQL's epoch of 2000-01-01, to 0001-01-01, and to 10000-01-01.
const epochDays, firstDay, endDay = 10957, -719162, 2932897

// A timeDecoder reads dates or timestamps. PostgreSQL's calendar is proleptic Gregorian,
// as Delta's is.
type timeDecoder struct {
	typ schema.Type
	// perDay counts the type's units in a day.
	perDay int64
	// zone follows the time of day in text.
	zone           string
	clampsInfinity bool
}

func dateCodec(clampsInfinity bool) codec {
	d := &timeDecoder{typ: schema.Of(schema.Date), perDay: 1, clampsInfinity: clampsInfinity}
	return codec{typ: d.typ, text: d.text, binary: d.dateBinary}
}

func timestampCodec(kind schema.Kind, clampsInfinity bool) codec {
	d := &timeDecoder{typ: schema.Of(kind), perDay: scalar.MicrosPerDay, clampsInfinity: clampsInfinity}
	if kind == schema.Timestamp {
		d.zone = "+00"
	}
	return codec{typ: d.typ, text: d.text, binary: d.timestampBinary}
}

func (d *timeDecoder) infinity(b *batch.Builder, isNegative bool) error {
	name, clamped := "infinity", endDay*d.perDay-1
	if isNegative {
		name, clamped = "-infinity", firstDay*d.perDay
	}
	if !d.clampsInfinity {
		return &inexact{reason: name + " has no equal in " + d.typ.String(), isInfinite: true}
	}
	b.Int(clamped)
	return nil
}

func (d *timeDecoder) dateBinary(b *batch.Builder, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	days := int32At(value)
	if days == math.MinInt32 || days == math.MaxInt32 {
		return d.infinity(b, days < 0)
	}
	b.Int(int64(days) + epochDays)
	return nil
}

func (d *timeDecoder) timestampBinary(b *batch.Builder, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	micros := int64At(value)
	if micros == math.MinInt64 || micros == math.MaxInt64 {
		return d.infinity(b, micros < 0)
	}
	return d.addTimestamp(b, micros)
}

// addTimestamp takes micros since 2000, which reach 30 years further than Delta's do.
func (d *timeDecoder) addTimestamp(b *batch.Builder, micros int64) error {
	const epoch = epochDays * scalar.MicrosPerDay
	if micros > math.MaxInt64-epoch {
		return inexactf("a time after 294247-01-10 has no equal in %s", d.typ)
	}
	b.Int(micros + epoch)
	return nil
}

// text reads the ISO style, such as 0044-03-15 12:00:00.5+00 BC.
func (d *timeDecoder) text(b *batch.Builder, value []byte) error {
	text := raw.View(value)
	if text == "infinity" || text == "-infinity" {
		return d.infinity(b, text[0] == '-')
	}
	text, isBC := strings.CutSuffix(text, " BC")
	date, clockText, hasClock := strings.Cut(text, " ")
	days, ok := parseDate(date, isBC)
	if !ok || hasClock == (d.typ.Kind == schema.Date) {
		return errMalformed
	}
	if !hasClock {
		b.Int(int64(days))
		return nil
	}
	clock, zone, ok := scalar.CutClock(clockText)
	const mostDays = math.MaxInt64/scalar.MicrosPerDay - 1 // Adding a time cannot overflow.
	if !ok || days-epochDays > mostDays || zone != d.zone {
		return errMalformed
	}
	micros := int64(days-epochDays)*scalar.MicrosPerDay + clock.Micros
	return d.addTimestamp(b, micros)
}

func parseDate(text string, isBC bool) (days int32, ok bool) {
	const lastYear, lastYearBC = 5874897, 4714
	n := len(text)
	if n < len("2000-01-01") || text[n-6] != '-' || text[n-3] != '-' {
		return 0, false
	}
	year, hasYear := scalar.ParseInt(text[:n-6], 32)
	month, hasMonth := scalar.ParseInt(text[n-5:n-3], 32)
	day, hasDay := scalar.ParseInt(text[n-2:], 32)
	if !hasYear || !hasMonth || !hasDay || year < 1 || year > lastYear || isBC && year > lastYearBC {
		return 0, false
	}
	if isBC {
		year = 1 - year
	}
	if !scalar.ValidDate(int(year), int(month), int(day)) {
		return 0, false
	}
	return scalar.Days(int(year), int(month), int(day)), true
}
