package folder

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/landing"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/storage"
)

const (
	// defaultBatchFiles keeps a batch of tiny files to seconds, also on an object store.
	defaultBatchFiles = 1000
	// A folder is listed this often, which is less than files take to settle, and so adds
	// nothing to their wait. A listing of an object store is a request that is paid for.
	diskPoll    = 250 * time.Millisecond
	distantPoll = time.Second
	// Files that settle within recheckPause of each other share a commit.
	recheckPause = 200 * time.Millisecond
	// restPerListing keeps the listing of a huge folder to a third of the time.
	restPerListing = 2
	// On disk the names alone show the new files. The sizes and times that show changed
	// ones cost far more, and are given less of the time.
	restPerFullListing = 20
)

// A reader hands out the files of one listing, and then ends or lists again.
type reader struct {
	source  *Source
	target  ingest.Target
	tracker *landing.Tracker
	limits  landing.Limits

	cleansNames bool

	// nextScan is zero before the first. Those before nextFullScan go by names.
	nextScan, nextFullScan time.Time
	// rechecked says that the last poll was of the settling files alone.
	rechecked   bool
	nextRecheck time.Time
	// warned is the last warning of changed files.
	warned string
}

func newReader(s *Source, target ingest.Target, tracker *landing.Tracker, cleansNames bool) *reader {
	limits := landing.Limits{Files: cmp.Or(s.options.BatchFiles, defaultBatchFiles), Bytes: target.Limits().Bytes}
	return &reader{source: s, target: target, tracker: tracker, limits: limits, cleansNames: cleansNames}
}

// take returns the next files, cut and typed so that where a batch ends changes no row.
func (r *reader) take(ctx context.Context) (landing.Batch, error) {
	limits := r.limits
	if r.tracker.Backlog().Files == 0 {
		return r.tracker.Take(ctx, limits)
	}
	columns, err := r.target.Columns(ctx, "")
	if err != nil {
		return landing.Batch{}, err
	}
	limits.SurveyAll = len(columns) == 0
	limits.Together = togetherUnder(r.target.Options().Upsert, columns, r.cleansNames)
	if r.target.Options().MergeSchema {
		limits.Extends = columns
	}
	return r.tracker.Take(ctx, limits)
}

func (r *reader) Next(ctx context.Context, finish <-chan struct{}) ([]ingest.Batch, error) {
	follows := r.target.Limits().Follow
	if err := r.find(ctx, finish); err != nil {
		return nil, r.source.markPassing(err)
	}
	taken, err := r.take(ctx)
	switch {
	case err != nil:
		return nil, r.source.markPassing(err)
	case len(taken.Entries) > 0:
		return []ingest.Batch{r.batchOf(taken)}, nil
	case follows:
		return nil, nil
	}
	return nil, cmp.Or(r.tracker.Held(), io.EOF)
}

func (r *reader) Close() error { return nil }

// find lists the folder once, or if the run follows, until a batch is due or there is
// nothing to wait for.
func (r *reader) find(ctx context.Context, finish <-chan struct{}) error {
	if !r.target.Limits().Follow {
		if !r.nextScan.IsZero() {
			return nil
		}
		r.nextScan = time.Now()
		return r.tracker.ScanSettled(ctx)
	}
	for {
		wake := r.nextScan
		if settles, _ := r.tracker.Settling(); !settles.IsZero() && settles.Before(wake) {
			wake = slices.MaxFunc([]time.Time{settles, r.nextRecheck}, time.Time.Compare)
		}
		due, hasFiles := r.due()
		if hasFiles && due.Before(wake) {
			wake = due
		}
		select {
		case <-time.After(time.Until(wake)):
		case <-finish:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		if hasFiles && !time.Now().Before(due) {
			return nil
		}
		if err := r.poll(ctx); err != nil || r.tracker.Backlog().Files == 0 {
			return err
		}
	}
}

// due returns when the files that are ready should wait for others no longer.
func (r *reader) due() (at time.Time, hasFiles bool) {
	backlog := r.tracker.Backlog()
	if backlog.Files >= r.limits.Files || backlog.Bytes >= r.limits.Bytes {
		return time.Time{}, true
	}
	return backlog.Oldest.Add(r.target.Limits().Delay), backlog.Files > 0
}

func (r *reader) poll(ctx context.Context) error {
	began := time.Now()
	r.nextRecheck = began.Add(recheckPause)
	// A file that has settled does not wait for a listing, which may be long. Nor may a
	// stream of such files put the listing off.
	settles, _ := r.tracker.Settling()
	if !settles.IsZero() && !settles.After(began) && (began.Before(r.nextScan) || !r.rechecked) {
		r.rechecked = true
		return r.tracker.Recheck(ctx)
	}
	r.rechecked = false
	scan := r.tracker.Scan
	byNames := began.Before(r.nextFullScan)
	if byNames {
		scan = r.tracker.ScanNames
	}
	if err := scan(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	r.source.found.Store(true)
	r.warnOfChanges(ctx)

	pause := diskPoll
	switch scheme := storage.Scheme(r.source.location); {
	case scheme != "" && scheme != "file":
		pause = max(distantPoll, restPerListing*took)
	case byNames:
		pause = max(diskPoll, restPerListing*took)
	default:
		r.nextFullScan = time.Now().Add(restPerFullListing * took)
	}
	r.nextScan = time.Now().Add(pause)
	return nil
}

func (r *reader) warnOfChanges(ctx context.Context) {
	changes := r.tracker.Changes()
	if changes != "" && changes != r.warned {
		r.target.Logger().WarnContext(ctx, "["+deltaerr.FileChanged.Name()+"] "+changes, "advice", landing.AdviceOnChanges())
	}
	r.warned = changes
}

func (r *reader) batchOf(taken landing.Batch) ingest.Batch {
	backlog := r.tracker.Backlog()
	b := ingest.Batch{
		Source:    landing.Source,
		Unordered: true,
		Input:     taken.Input,
		Lag:       ingest.Lag{Records: int64(backlog.Files), Bytes: backlog.Bytes, Oldest: taken.Oldest},
	}
	for _, entry := range taken.Entries {
		b.Position = append(b.Position, ingest.Entry(entry))
	}
	if rows := taken.Rows; rows != nil {
		if column := r.source.options.FileColumn; column != "" {
			// Unlike WithColumn, this fails rather than replace a column of the files.
			rows = rows.Select("*", "_metadata.file_path AS "+schema.Quote(column))
		}
		b.Rows = unwrap.PublicFrame(rows).(*delta.Frame)
	}
	return b
}
