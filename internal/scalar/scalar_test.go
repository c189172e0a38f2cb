package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 20000 {
		days := int32(rng.Uint32()) >> (i % 20)
		wantYear, wantMonth, wantDay := time.Unix(int64(days)*86400, 0).UTC().Date()
		year, month, day := Civil(days)
		if year != wantYear || month != int(wantMonth) || day != wantDay || Days(year, month, day) != days {
			t.Fatalf("Civil(%d) = %d-%d-%d", days, year, month, day)
		}
		if want := time.Date(year, wantMonth+1, 0, 0, 0, 0, 0, time.UTC).Day(); DaysIn(year, month) != want {
			t.Fatalf("DaysIn(%d, %d) = %d", year, month, DaysIn(year, month))
		}
		text := string(AppendDate(nil, days))
		if back, ok := ParseDate(text); !ok || back != days {
			t.Fatalf("%s read back as %d, not %d", text, back, days)
		}
	}
}

func TestParseDate(t *testing.T) {
	for text, want := range map[string]string{
		"2024": "2024-01-01", "2024-2": "2024-02-01", " 2024-2-29\t": "2024-02-29", "2024-02-03T junk": "2024-02-03",
		"0001-01-01": "0001-01-01", "48690-01-02": "+48690-01-02", "-0044-03-15": "-0044-03-15",
		"2023-02-29": "", "24-01-01": "", "2024-01-": "", "2024-01 x": "", "2024-01-01x": "", "": "", "9999999-01-01": "",
	} {
		got := ""
		if days, ok := ParseDate(text); ok {
			got = string(AppendDate(nil, days))
		}
		if got != want {
			t.Errorf("ParseDate(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestParseTimestamp(t *testing.T) {
	paris, _ := ParseZone("Europe/Paris")
	for text, want := range map[string]string{
		"2024-01-02":                           "2024-01-01 23:00:00",
		"2024-01-02 3":                         "2024-01-02 02:00:00",
		"2024-01-02T03:04:05.1234569Z":         "2024-01-02 03:04:05.123456",
		"2024-01-02 03:04:05.5 +05:30":         "2024-01-01 21:34:05.5",
		"2024-01-02 03:04:05-0800":             "2024-01-02 11:04:05",
		"2024-01-02 03:04:05 UTC+1":            "2024-01-02 02:04:05",
		"2024-07-02 03:04:05 America/New_York": "2024-07-02 07:04:05",
		"2024-03-31 02:30:00":                  "2024-03-31 01:30:00", // skipped
		"2024-10-27 02:30:00":                  "2024-10-27 00:30:00", // shown twice
		"1969-12-31T23:59:59.999999Z":          "1969-12-31 23:59:59.999999",
		"0001-01-01T00:00:00Z":                 "0001-01-01 00:00:00",
		"9999-12-31T23:59:59.999999Z":          "9999-12-31 23:59:59.999999",
		"2024-01-02 24:00:00":                  "",
		"2024-01-02 03:04Z":                    "",
		"2024-01-02 03:04:05 Local":            "",
		"2024-01-02 03:04:05+19":               "",
		"300000-01-01":                         "",
	} {
		got := ""
		if micros, ok := ParseTimestamp(text, paris); ok {
			got = string(AppendTimestamp(nil, micros, time.UTC))
		}
		if got != want {
			t.Errorf("ParseTimestamp(%q) = %q, want %q", text, got, want)
		}
	}
	wall, _ := ParseTimestampNTZ("2024-01-02 03:04:05.6789+01:00")
	if got := string(AppendDateTime(nil, wall, 'T', 3)); got != "2024-01-02T03:04:05.678" {
		t.Errorf("wall clock is %s", got)
	}
}

func TestParseDecimal(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		text             string
		precision, scale int
		want             string
		exact            bool
	}{
		{"1.5", 10, 2, "1.50", true}, {"-.005", 3, 2, "-0.01", false}, {"0.004", 3, 2, "0.00", false},
		{"1234.0", 4, 0, "1234", true}, {"1E+3", 4, 0, "1000", true}, {"12e-4", 5, 5, "0.00120", true},
		{"0e99999", 1, 0, "0", true}, {"5e-9", 3, 2, "0.00", false}, {"-" + nines, 38, 0, "-" + nines, true},
		{"9.995", 3, 2, "", false}, {nines + "9", 38, 0, "", false}, {".", 3, 0, "", false}, {"1e", 3, 0, "", false},
	} {
		got := ""
		v, exact, ok := ParseDecimal(c.text, c.precision, c.scale)
		if ok {
			got = string(AppendDecimal(nil, v, c.scale))
		}
		if got != c.want || exact != c.exact {
			t.Errorf("ParseDecimal(%q) = %q, %v; want %q, %v", c.text, got, exact, c.want, c.exact)
		}
	}
}

func TestAppendFloat(t *testing.T) {
	for f, want := range map[float64]string{
		1: "1.0", 0.001: "0.001", 1e-4: "1.0E-4", 1e7: "1.0E7", -1.25e300: "-1.25E300", 5e-324: "4.9E-324", math.Inf(-1): "-Infinity",
	} {
		if got := string(AppendFloat(nil, f, 64)); got != want {
			t.Errorf("AppendFloat(%v) = %s, want %s", f, got, want)
		}
	}
}

func TestParseBool(t *testing.T) {
	for text, want := range map[string][2]bool{"TRUE": {true, true}, " n ": {false, true}, "0": {false, true}, "1": {true, true}} {
		if value, ok := ParseBool(text); [2]bool{value, ok} != want {
			t.Errorf("ParseBool(%q) = %v, %v", text, value, ok)
		}
	}
	for _, text := range []string{"", "tr", "10", "nope"} {
		if _, ok := ParseBool(text); ok {
			t.Errorf("ParseBool accepts %q", text)
		}
	}
}

// FuzzParse checks numbers against the standard library, and that timestamps read back.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-9223372036854775808", "9223372036854775808", "0.1", "-12.345e2", "123456789012345678901234.5675", "2024-01-02T03:04:05.6+01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		s = Trim(s)
		wantInt, err := strconv.ParseInt(s, 10, 64)
		if n, ok := ParseInt(s, 64); ok != (err == nil) || ok && n != wantInt {
			t.Errorf("ParseInt(%q) = %d, %v", s, n, ok)
		}
		if want, err := strconv.ParseFloat(s, 64); err == nil && !strings.Contains(s, "_") {
			if got, ok := ParseFloat(s, 64); !ok || math.Float64bits(got) != math.Float64bits(want) {
				t.Errorf("ParseFloat(%q) = %v, %v", s, got, ok)
			}
		}
		if v, _, ok := ParseDecimal(s, 38, 3); ok && v.Sign() != 0 {
			if want, ok := new(big.Rat).SetString(s); ok && want.FloatString(3) != string(AppendDecimal(nil, v, 3)) {
				t.Errorf("ParseDecimal(%q) = %s", s, AppendDecimal(nil, v, 3))
			}
		}
		if wall, ok := ParseTimestampNTZ(s); ok {
			if back, _ := ParseTimestampNTZ(string(AppendTimestampNTZ(nil, wall))); back != wall {
				t.Errorf("%q does not read back", s)
			}
		}
	})
}
