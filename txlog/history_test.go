package txlog_test

import (
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/txlog"
)

func TestHistory(t *testing.T) {
	tb := newTable(t)
	tb.commit(txlog.Transaction{Operation: "WRITE", Parameters: map[string]any{"mode": "Append"}, Metrics: map[string]int64{"numFiles": 2}, UserMetadata: "<é>\n"})
	tb.wait(time.Hour)
	tb.put(logKey(2, "json"), addLine("a"), `{"commitInfo":{"timestamp":1,"operation":"MERGE","operationMetrics":{"num_rows":3},"clientVersion":"delta-rs.1"}}`)
	tb.put(logKey(3, "json"), addLine("b"))

	history := must(tb.History(t.Context(), 3))
	equal(t, len(history), 3)
	for i, want := range []struct {
		after     time.Duration
		operation string
		metrics   map[string]string
	}{
		{time.Hour + time.Millisecond, "", nil},
		{time.Hour, "MERGE", pairs("num_rows=3")},
		{time.Millisecond, "WRITE", pairs("numFiles=2")},
	} {
		equal(t, history[i].Version, int64(3-i))
		equal(t, history[i].Timestamp, start.Add(want.after))
		equal(t, history[i].Operation, want.operation)
		equal(t, history[i].Metrics, want.metrics)
		equal(t, must(tb.VersionAt(t.Context(), history[i].Timestamp)), history[i].Version)
	}
	equal(t, history[1].EngineInfo, "delta-rs.1")
	equal(t, history[2].UserMetadata, "<é>\n")
}

func TestTimeTravel(t *testing.T) {
	tb := newTable(t)
	for v := range int64(3) {
		tb.wait(time.Hour)
		tb.appendUpTo(v + 1)
	}
	for after, want := range map[time.Duration]int64{0: 0, time.Hour - 1: 0, time.Hour: 1, 150 * time.Minute: 2, 3 * time.Hour: 3} {
		equal(t, must(tb.VersionAt(t.Context(), start.Add(after))), want)
		equal(t, tb.files(must(tb.At(t.Context(), want))).Len(), int(want))
	}
	fails(t, errorOf(tb.VersionAt(t.Context(), start.Add(-time.Second))), deltaerr.TimestampTooEarly, "version 0 of 2024-03-01 12:00:00.000Z")
	fails(t, errorOf(tb.VersionAt(t.Context(), start.Add(day))), deltaerr.TimestampTooLate, "version 3 of 2024-03-01 15:00:00.000Z")
	fails(t, errorOf(tb.At(t.Context(), 4)), deltaerr.VersionNotFound, "newest is 3")
	fails(t, errorOf(tb.At(t.Context(), -1)), deltaerr.VersionNotFound)
}

func TestInCommitTimestampsOutliveFileTimes(t *testing.T) {
	tb := newTable(t)
	tb.setProperties("delta.enableInCommitTimestamps=true")
	tb.wait(time.Hour)
	tb.setProperties("owner=x")
	tb.wait(-2 * time.Hour) // Another writer's clock is behind.
	tb.appendUpTo(3)
	equal(t, tb.latest().Metadata().Configuration, pairs("owner=x", "delta.enableInCommitTimestamps=true",
		"delta.inCommitTimestampEnablementVersion=1", "delta.inCommitTimestampEnablementTimestamp=1709294400001"))

	tb.wait(100 * day) // The table is copied.
	for v := range int64(4) {
		tb.put(logKey(v, "json"), tb.get(logKey(v, "json")))
	}
	for version, after := range map[int64]time.Duration{1: time.Millisecond, 2: time.Hour, 3: time.Hour + time.Millisecond} {
		equal(t, must(tb.VersionAt(t.Context(), start.Add(after))), version)
		equal(t, must(must(tb.reopen().At(t.Context(), version)).Timestamp(t.Context())), start.Add(after))
	}
}
