package expr

import (
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

func dateFunctions() map[string]function {
	return map[string]function{
		"current_timestamp": {0, 0, func(c *call) *Expr { return c.now(stampType) }},
		"current_date":      {0, 0, func(c *call) *Expr { return c.now(dateType) }},
		"localtimestamp":    {0, 0, func(c *call) *Expr { return c.now(wallType) }},

		"year":       datePart(func(days int32) int { year, _, _ := scalar.Civil(days); return year }).increasing(),
		"quarter":    datePart(func(days int32) int { _, month, _ := scalar.Civil(days); return (month + 2) / 3 }),
		"month":      datePart(func(days int32) int { _, month, _ := scalar.Civil(days); return month }),
		"day":        datePart(func(days int32) int { _, _, day := scalar.Civil(days); return day }),
		"dayofweek":  datePart(func(days int32) int { return (weekday(days)+1)%7 + 1 }),
		"weekday":    datePart(weekday),
		"dayofyear":  datePart(func(days int32) int { return midnight(days).YearDay() }),
		"weekofyear": datePart(func(days int32) int { _, week := midnight(days).ISOWeek(); return week }),
		"hour":       clockPart(time.Hour, 24),
		"minute":     clockPart(time.Minute, 60),
		"second":     clockPart(time.Second, 60),
		"extract":    {2, 2, bindExtract},

		"make_date":  partial3(intType, intType, intType, dateType, makeDate),
		"last_day":   total1(dateType, dateType, lastDay),
		"trunc":      {2, 2, bindTrunc},
		"date_trunc": {2, 2, bindDateTrunc},

		"unix_date":           total1(dateType, intType, func(days int32) int32 { return days }),
		"date_from_unix_date": total1(intType, dateType, func(days int32) int32 { return days }),
		"unix_seconds":        sinceEpoch(time.Second),
		"unix_millis":         sinceEpoch(time.Millisecond),
		"unix_micros":         sinceEpoch(time.Microsecond),
		"timestamp_seconds":   {1, 1, func(c *call) *Expr { c.numeric(0); return c.convert(c.args[0], stampType) }},
		"timestamp_millis":    fromEpoch(time.Millisecond),
		"timestamp_micros":    fromEpoch(time.Microsecond),
		"from_utc_timestamp":  zoneShift(scalar.ToWall),
		"to_utc_timestamp":    zoneShift(scalar.FromWall),
	}
}

func (c *call) now(t schema.Type) *Expr {
	if c.Now.IsZero() {
		return c.fail(deltaerr.UnsupportedFeature, "the current time cannot be used here")
	}
	return c.convert(fixedLiteral(c.Now.UnixMicro(), stampType), t)
}

// instant makes argument i a timestamp, unless it is a timestamp_ntz, and
// returns its type and the zone in which it tells the time.
func (c *call) instant(i int) (schema.Type, *time.Location) {
	if c.args[i].Type.Kind == schema.TimestampNTZ {
		return wallType, time.UTC
	}
	c.coerceArg(i, stampType)
	return stampType, c.Zone
}

func midnight(days int32) time.Time { return time.Unix(int64(days)*86400, 0).UTC() }

// weekday counts from Monday, which is 0.
func weekday(days int32) int { return int(floorMod(int64(days)+3, 7)) }

func datePart(part func(days int32) int) function {
	return total1(dateType, intType, func(days int32) int32 { return int32(part(days)) })
}

func clockPart(unit time.Duration, count int64) function {
	return function{1, 1, func(c *call) *Expr {
		t, zone := c.instant(0)
		return total1(t, intType, func(v int64) int32 {
			_, micros := scalar.SplitDay(scalar.ToWall(v, zone))
			return int32(micros / unit.Microseconds() % count)
		}).bind(c)
	}}
}

func bindExtract(c *call) *Expr {
	field, _ := constantText(c.args, 0)
	switch field = strings.ToLower(field); field {
	case "dow", "dayofweek":
		return c.apply("dayofweek", c.args[1])
	case "doy":
		return c.apply("dayofyear", c.args[1])
	}
	switch u, _ := parseUnit(field); u.name {
	case "year", "quarter", "month", "day", "hour", "minute":
		return c.apply(u.name, c.args[1])
	case "week":
		return c.apply("weekofyear", c.args[1])
	case "second":
		t, zone := c.instant(1)
		seconds := schema.DecimalOf(8, 6)
		return total2(stringType, t, seconds, func(_ string, v int64) decimal {
			return decimalOf(floorMod(scalar.ToWall(v, zone), time.Minute.Microseconds()))
		}).bind(c)
	}
	return c.fail(deltaerr.InvalidArgument, "the field must be YEAR, QUARTER, MONTH, WEEK, DAY, DOW, DOY, HOUR, MINUTE or SECOND")
}

// maxYear keeps the day of any date within 32 bits.
const maxYear = 5_000_000

func makeDate(year, month, day int32) (int32, error) {
	if year < -maxYear || year > maxYear || !scalar.ValidDate(int(year), int(month), int(day)) {
		return 0, deltaerr.DatetimeOutOfBounds.Errorf("there is no day %d of month %d of year %d", day, month, year)
	}
	return scalar.Days(int(year), int(month), int(day)), nil
}

func lastDay(days int32) int32 {
	year, month, day := scalar.Civil(days)
	return days + int32(scalar.DaysIn(year, month)-day)
}

// truncateDate returns the first day of the week, month, quarter or year.
func truncateDate(days int32, u unit) (int32, error) {
	year, month, _ := scalar.Civil(days)
	switch {
	case year < -maxYear:
		return 0, datetimeOverflow()
	case u.months > 0:
		return scalar.Days(year, month-(month-1)%int(u.months), 1), nil
	case u.days == 7:
		return days - int32(weekday(days)), nil
	}
	return days, nil
}

// A unit that trunc or date_trunc does not know gives NULL, as in Spark.

func bindTrunc(c *call) *Expr {
	c.coerce(dateType, stringType)
	known := func(u unit) bool { return u.months > 0 || u.days == 7 }
	units := compiling(c, 1, lenientUnit)
	e := c.done(dateType, map2(dateType, func(days int32, name string) (int32, error) {
		if u, _ := units(name); known(u) {
			return truncateDate(days, u)
		}
		return 0, errNull
	}))
	name, _ := constantText(c.args, 1)
	u, _ := parseUnit(name)
	e.monotone = known(u)
	return e
}

func lenientUnit(name string) (unit, error) {
	u, _ := parseUnit(name)
	return u, nil
}

func bindDateTrunc(c *call) *Expr {
	c.coerce(stringType, stampType)
	units, zone := compiling(c, 0, lenientUnit), c.Zone
	e := c.done(stampType, map2(stampType, func(name string, v int64) (int64, error) {
		u, _ := units(name)
		wall := scalar.ToWall(v, zone)
		switch {
		case u.name == "":
			return 0, errNull
		case u.micros > 0:
			return checked(add(v, -floorMod(wall, u.micros)))
		}
		days, _ := scalar.SplitDay(wall)
		days, _ = truncateDate(days, u) // The years of timestamps are within range.
		wall, err := checked(multiply(int64(days), scalar.MicrosPerDay))
		return scalar.FromWall(wall, zone), err
	}))
	name, _ := constantText(c.args, 0)
	_, known := parseUnit(name)
	e.monotone = known && zone == time.UTC
	return e
}

func sinceEpoch(unit time.Duration) function {
	return total1(stampType, longType, func(v int64) int64 { return floorDiv(v, unit.Microseconds()) }).increasing()
}

func fromEpoch(unit time.Duration) function {
	return partial1(longType, stampType, func(v int64) (int64, error) { return checked(multiply(v, unit.Microseconds())) }).increasing()
}

func zoneShift(shift func(int64, *time.Location) int64) function {
	return function{2, 2, func(c *call) *Expr {
		c.coerce(stampType, stringType)
		zones := compiling(c, 1, func(name string) (*time.Location, error) {
			if zone, ok := scalar.ParseZone(name); ok {
				return zone, nil
			}
			return nil, deltaerr.InvalidArgument.Errorf("%s is not a time zone; give a region such as Europe/Paris, or an offset", shorten(quote(name)))
		})
		return c.done(stampType, map2(stampType, func(v int64, name string) (int64, error) {
			zone, err := zones(name)
			if err != nil {
				return 0, err
			}
			return shift(v, zone), nil
		}))
	}}
}

func datetimeOverflow() error {
	return deltaerr.DatetimeOverflow.Errorf("a result is beyond the range of dates and times")
}

func checked(v int64, ok bool) (int64, error) {
	if !ok {
		return 0, datetimeOverflow()
	}
	return v, nil
}

func checkedDate(days int64) (int32, error) {
	_, err := checked(days, days >= math.MinInt32 && days <= math.MaxInt32)
	return int32(days), err
}

// skipUnit adapts a kernel to a call whose first argument names a unit.
func skipUnit(k kernel) kernel {
	return func(args []arrow.Array, n int) (arrow.Array, error) { return k(args[1:], n) }
}
