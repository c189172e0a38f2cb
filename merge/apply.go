package merge

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/changes"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/txlog"
)

// An applier turns edits in address order into files and actions.
//
// It is a pipeline. One goroutine cuts the edits into tasks, all cores read and
// compute, and the caller's goroutine writes their results in order. So memory
// holds a few row groups, however many rows change.
type applier struct {
	*program
	env *env.Env
	log *txlog.Log
	// snap is nil when the table is being created.
	snap *txlog.Snapshot
	// files are those that addresses refer to.
	files  *txlog.Files
	config txlog.Config
	// fetcher is nil if edits come with their source rows.
	fetcher *rowFetcher

	newWriter func(write.WriterOptions) (*write.Writer, error)
	// oneFileParts rewrite one file each. sharedParts are the others, whose
	// files come after theirs.
	oneFileParts, sharedParts []*part
	// current is the shared part that is still open, if any.
	current *part
	limit   partLimit
	// closing finishes parts in the background.
	closing *parallel.Group
	// writesChangeData is set once there is change data. A commit that only adds and
	// removes whole files needs none, but one that has any must have all.
	writesChangeData bool

	touched []*touchedFile
	// firstEdit divides the time spent scanning from that spent writing.
	firstEdit time.Time
}

// A touchedFile has at least one edit.
type touchedFile struct {
	index int
	open  func() error
	// File is nil until open succeeds.
	*scan.File
	// rows counts deleted rows too.
	rows int64
	// deleted gathers the new deletion vector, where the table takes them.
	deleted *roaring64.Bitmap
	part    *part
}

// A step is the part of a task that must happen in order.
type step func() error

// abort deletes what was written and not handed over by finish. It must be deferred.
func (a *applier) abort(ctx context.Context) {
	_ = a.closing.Wait() // finish reports the error, if it is the first.
	for _, f := range a.touched {
		if f.File != nil {
			f.Close()
		}
	}
	var keys []string
	for _, p := range slices.Concat(a.oneFileParts, a.sharedParts) {
		keys = append(keys, p.abort()...)
	}
	commit.Discard(ctx, a.log, keys)
}

// plan selects among the files of some work or, if that is nil, of the table.
func (a *applier) plan(ctx context.Context, todo *work, opts scan.Options) (*scan.Plan, error) {
	if isBlank(a.snap) {
		layout := a.target.Layout
		a.files = layout.FilesOf(nil)
		return scan.All(a.env, a.log, layout, scan.Options{Files: a.files}), nil
	}
	if todo != nil {
		opts.Files = todo.files
	}
	plan, err := scan.NewPlan(ctx, a.env, a.snap, opts)
	if err != nil {
		return nil, err
	}
	plan.CountFiles(ctx)
	a.files = plan.Files
	return plan, nil
}

// apply carries out a stream of edits.
func (a *applier) apply(ctx context.Context, in batch.Seq) error {
	tasks := a.prefetch(ctx, a.tasks(ctx, in))
	for next, err := range parallel.OrderedWithin(ctx, a.workers(), a.env.Memory, a.memoryOf, tasks, a.work) {
		if err == nil {
			err = next()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release lets go of the file or the part that a last task names.
func (a *applier) release(t task) {
	if t.file != nil {
		t.file.Close()
		t.file.File = nil
	}
	if t.part != nil {
		a.closing.Go(t.part.close)
	}
	// A part holds its last row group until it is closed, so they must not pile up.
	if t.part != nil && a.env.Memory.Overdrawn() {
		_ = a.closing.Wait() // finish reports the error.
	}
}

// A run is consecutive edits of one file or, without a file, inserts.
type run struct {
	file  *touchedFile
	edits edits
}

// Files open and close in the background, so many at a time, since on an object
// store each takes a round trip or two.
const openAhead, closeAhead = 8, 16

// runs cuts edits at the ends of files, and opens those.
func (a *applier) runs(ctx context.Context, in batch.Seq) iter.Seq2[run, error] {
	cut := func(yield func(run, error) bool) {
		for b, err := range in {
			if err != nil {
				yield(run{}, err)
				return
			}
			if a.firstEdit.IsZero() {
				a.firstEdit = time.Now()
			}
			rest := edits{b}
			for rest.len() > 0 {
				file := fileOf(rest.addresses()[0])
				var r run
				r.edits, rest = rest.cut(addressOf(file+1, 0))
				if file < insertFile {
					r.file = a.touch(ctx, file)
				}
				if !yield(r, nil) {
					return
				}
			}
		}
	}
	size := func(r run) int64 { return batch.Size(r.edits) }
	return parallel.OrderedWithin(ctx, openAhead, a.env.Memory, size, cut, func(_ context.Context, r run) iter.Seq2[run, error] {
		return parallel.Once(func() (run, error) {
			if r.file == nil {
				return r, nil
			}
			return r, r.file.open()
		})
	})
}

// touch returns the file of an edit. Edits come in address order, so a file that is
// already touched is the last.
func (a *applier) touch(ctx context.Context, index int) *touchedFile {
	if n := len(a.touched); n > 0 && a.touched[n-1].index == index {
		return a.touched[n-1]
	}
	f := &touchedFile{index: index}
	f.open = sync.OnceValue(func() (err error) {
		f.File, err = scan.OpenFile(ctx, a.env, a.snap, a.files, index)
		if err != nil {
			return err
		}
		f.rows = f.Parquet().NumRows()
		if a.config.DeletionVectors {
			f.deleted = roaring64.New()
			if f.Deleted() != nil {
				f.deleted.Or(f.Deleted())
			}
		}
		return nil
	})
	a.touched = append(a.touched, f)
	return f
}

// insert adds rows of the table's schema that are new to it.
func (a *applier) insert(p *part, b arrow.RecordBatch) error {
	if a.writesChangeData {
		feed, err := a.feedOf(p)
		if err != nil {
			return err
		}
		if err := feed.Write(a.asChangeData(b.Columns(), int(b.NumRows()), changes.Insert)); err != nil {
			return err
		}
	}
	return p.data.Write(a.withRowTracking(b.Columns(), nil, int(b.NumRows())))
}

// finish closes the parts and hands them over.
func (a *applier) finish(ctx context.Context) ([]*part, error) {
	if a.current != nil {
		if err := a.current.close(); err != nil {
			return nil, err
		}
	}
	if err := a.closing.Wait(); err != nil {
		return nil, err
	}
	if err := a.removeTouchedFiles(ctx); err != nil {
		return nil, err
	}
	parts := slices.Concat(a.oneFileParts, a.sharedParts)
	a.oneFileParts, a.sharedParts = nil, nil
	return slices.DeleteFunc(parts, (*part).isEmpty), nil
}

// remove makes a part remove one of the files, which may stay with a deletion vector.
func (a *applier) remove(p *part, index int, stays bool) txlog.Add {
	add := a.files.Add(index)
	p.inputs = append(p.inputs, a.files.CanonicalPath(index))
	p.removes = append(p.removes, add.Remove(a.env.Clock(), true))
	if !stays {
		p.removedFiles++
		p.removedBytes += add.Size
	}
	if add.DeletionVector != nil {
		p.vectorsRemoved++
		if stays {
			p.vectorsUpdated++
		}
	}
	return add
}

// removeTouchedFiles removes the files that were changed, and adds back with a
// deletion vector those that have rows left.
func (a *applier) removeTouchedFiles(ctx context.Context) error {
	var marked []*markedFile
	for _, f := range a.touched {
		stays := f.deleted != nil && int64(f.deleted.GetCardinality()) < f.rows
		add := a.remove(f.part, f.index, stays)
		if stays {
			m := &markedFile{from: add, rows: f.rows, deleted: f.deleted}
			f.part.marked[a.files.CanonicalPath(f.index)] = m
			marked = append(marked, m)
		}
	}
	return storeVectors(ctx, a.log, marked)
}
