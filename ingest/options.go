package ingest

import (
	"cmp"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
)

const (
	// defaultBatchDelay leaves a change time to wait for one commit and to be in the
	// next, and still be readable within two seconds.
	defaultBatchDelay = 500 * time.Millisecond
	// A run holds two batches, beside what a commit needs. By default one is a share of
	// the memory limit, up to a size that makes the cost of a commit small.
	defaultBatchBytes = 128 << 20
	batchesInLimit    = 8
)

// Options configure a run. The zero value appends what the source holds now.
type Options struct {
	// Upsert, if set, applies the rows by key and does not append them. The table is always
	// created if need be, ForgetDeletes holds for the first batch, and DeleteMissing is refused.
	Upsert *delta.UpsertOptions
	// MergeSchema adds the columns and nested fields that the table lacks.
	MergeSchema bool
	// CleanNames gives the columns the names of [delta.Frame.CleanNames].
	CleanNames bool
	// BadRows, if set, takes the records that would stop the run, as [delta.WriteOptions.BadRows]
	// does. The run still stops when most of its latest records are bad.
	BadRows *delta.Table
	// PartitionBy and Properties describe a new table, and must agree with one that exists.
	// A new table with a key, or a replica, has deletion vectors, unless delta.enableDeletionVectors is set.
	PartitionBy []string
	Properties  map[string]string

	// Follow goes on when the source has no more records for now, until Stop.
	Follow bool
	// BatchBytes is about the most input for one commit. The default is an eighth of the
	// memory limit, and at most 128 MiB.
	BatchBytes int64
	// BatchDelay is how long a record may wait for others, half a second by default.
	BatchDelay time.Duration
	// Stop, once closed, has the run commit what it has read and return without an error.
	// Cancelling the context gives that up instead, for the next run to read again.
	Stop <-chan struct{}
	// StartOver forgets the position, and reads the source from its beginning. Rows that
	// were appended are then appended again. It is the way on from [deltaerr.SideStateLost].
	// The run fails if another, which does not start over, moves the position first.
	StartOver bool

	// OnCommit, if set, is told of each commit. Calls do not overlap.
	OnCommit func(Commit)
	// CommitOptions are for each commit, and can have no Txn.
	delta.CommitOptions
}

// settled checks the options, and returns them with those of Upsert that are also their own.
func (o Options) settled() (Options, error) {
	if o.BatchBytes < 0 || o.BatchDelay < 0 {
		return o, deltaerr.InvalidArgument.Errorf("the size and the delay of a batch cannot be negative")
	}
	if o.Upsert != nil {
		upsert := *o.Upsert
		if upsert.DeleteMissing {
			return o, deltaerr.InvalidArgument.Errorf("ingestion cannot delete missing keys, as each batch would delete the rows of those before it")
		}
		if upsert.BadRows != nil {
			return o, deltaerr.InvalidArgument.Errorf("a run's table for bad rows is one of its own options, and not of its upsert's")
		}
		o.Upsert = &upsert
		o.MergeSchema = o.MergeSchema || upsert.MergeSchema
		o.CleanNames = o.CleanNames || upsert.CleanNames
		o.UserMetadata = cmp.Or(o.UserMetadata, upsert.UserMetadata)
		o.Txn = cmp.Or(o.Txn, upsert.Txn)
		if len(o.PartitionBy) == 0 {
			o.PartitionBy = upsert.PartitionBy
		}
		if len(o.Properties) == 0 {
			o.Properties = upsert.Properties
		}
	}
	if o.Txn != (delta.Txn{}) {
		return o, deltaerr.InvalidArgument.Errorf("ingestion takes no transaction id, as the source's position does that work")
	}
	return o, nil
}

func (o Options) limits(memoryLimit int64) Limits {
	return Limits{
		Follow: o.Follow,
		Bytes:  cmp.Or(o.BatchBytes, max(min(defaultBatchBytes, memoryLimit/batchesInLimit), 1)),
		Delay:  cmp.Or(o.BatchDelay, defaultBatchDelay),
	}
}

// Counts are numbers of rows. Those that are appended count as inserted.
type Counts struct{ Inserted, Updated, Deleted, BadRows int64 }

// A Commit is a version that a run has made.
type Commit struct {
	// Table is the table's name, or else its location.
	Table   string
	Version int64
	Counts
	// Lag is the batch's.
	Lag Lag
}

// A Result sums up a run, also one that failed. It leaves out a commit whose outcome the
// run did not learn before it ended.
type Result struct {
	Commits int64
	Counts
	// CaughtUp says that the run loaded all that the source held, and was not stopped first.
	CaughtUp bool
}

func (r *Result) add(c Commit) {
	r.Commits++
	r.Inserted += c.Inserted
	r.Updated += c.Updated
	r.Deleted += c.Deleted
	r.BadRows += c.BadRows
}
