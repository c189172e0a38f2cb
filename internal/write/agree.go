package write

import "github.com/deltastore/deltastore/txlog"

// CheckAgrees refuses partitioning, clustering or properties that a table lacks.
func (o SaveOptions) CheckAgrees(snap *txlog.Snapshot) error { return o.checkAgrees(snap) }
