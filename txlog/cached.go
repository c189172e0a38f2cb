package txlog

// Cached returns the newest snapshot seen so far, or nil. It does no I/O.
func (l *Log) Cached() *Snapshot { return l.cached() }
