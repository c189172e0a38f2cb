package merge

import (
	"maps"
	"time"

	"github.com/deltastore/deltastore/internal/sql"
)

// counts are what Spark's metrics are made of.
type counts struct {
	// byAction counts the rows that take each action.
	byAction []int64
	// survivors stay in files that get a deletion vector.
	copied, survivors                            int64
	addedFiles, addedBytes, changeFiles          int64
	removedFiles, removedBytes                   int64
	vectorsAdded, vectorsRemoved, vectorsUpdated int64
	// firstEdit divides the time spent scanning from that spent writing.
	started, firstEdit time.Time
}

func (a *applier) rowsOf(when sql.When, deleted bool) (n int64) {
	for i, act := range a.actions {
		if act.when == when && act.delete == deleted {
			n += a.byAction[i]
		}
	}
	return n
}

func (c *counts) timed(metrics map[string]int64) map[string]int64 {
	total, rewrite := time.Since(c.started), time.Duration(0)
	if !c.firstEdit.IsZero() {
		rewrite = time.Since(c.firstEdit)
	}
	metrics["executionTimeMs"] += total.Milliseconds()
	metrics["scanTimeMs"], metrics["rewriteTimeMs"] = max(total-rewrite, 0).Milliseconds(), rewrite.Milliseconds()
	return metrics
}

func (a *applier) mergeMetrics(src *source) map[string]int64 {
	inserted := a.rowsOf(sql.NotMatched, false)
	matchedUpdated, matchedDeleted := a.rowsOf(sql.Matched, false), a.rowsOf(sql.Matched, true)
	othersUpdated, othersDeleted := a.rowsOf(sql.NotMatchedBySource, false), a.rowsOf(sql.NotMatchedBySource, true)
	return a.timed(map[string]int64{
		"numSourceRows":                          src.spool.Rows(),
		"numOutputRows":                          inserted + matchedUpdated + othersUpdated + a.copied,
		"numTargetRowsInserted":                  inserted,
		"numTargetRowsUpdated":                   matchedUpdated + othersUpdated,
		"numTargetRowsDeleted":                   matchedDeleted + othersDeleted,
		"numTargetRowsCopied":                    a.copied,
		"numTargetRowsMatchedUpdated":            matchedUpdated,
		"numTargetRowsMatchedDeleted":            matchedDeleted,
		"numTargetRowsNotMatchedBySourceUpdated": othersUpdated,
		"numTargetRowsNotMatchedBySourceDeleted": othersDeleted,
		"numTargetFilesAdded":                    a.addedFiles,
		"numTargetFilesRemoved":                  a.removedFiles,
		"numTargetBytesAdded":                    a.addedBytes,
		"numTargetBytesRemoved":                  a.removedBytes,
		"numTargetChangeFilesAdded":              a.changeFiles,
		"numTargetDeletionVectorsAdded":          a.vectorsAdded,
		"numTargetDeletionVectorsRemoved":        a.vectorsRemoved,
		"numTargetDeletionVectorsUpdated":        a.vectorsUpdated,
		"materializeSourceTimeMs":                src.loadTime.Milliseconds(),
		"executionTimeMs":                        src.loadTime.Milliseconds(),
	})
}

// rowMetrics returns the metrics of an UPDATE or DELETE, with its count of rows
// under the given name.
func (a *applier) rowMetrics(name string) map[string]int64 {
	metrics := a.removalMetrics(name)
	maps.Copy(metrics, map[string]int64{"numAddedFiles": a.addedFiles, "numAddedBytes": a.addedBytes})
	return a.timed(metrics)
}

func (a *applier) removalMetrics(rowsName string) map[string]int64 {
	return map[string]int64{
		rowsName:                    a.byAction[0],
		"numCopiedRows":             a.copied,
		"numRemovedFiles":           a.removedFiles,
		"numRemovedBytes":           a.removedBytes,
		"numAddedChangeFiles":       a.changeFiles,
		"numDeletionVectorsAdded":   a.vectorsAdded,
		"numDeletionVectorsRemoved": a.vectorsRemoved,
		"numDeletionVectorsUpdated": a.vectorsUpdated,
	}
}
