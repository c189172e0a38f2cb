package merge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/txlog"
)

// A statement is a MERGE, UPDATE, DELETE or replaceWhere, bound to a table.
type statement interface {
	// bound returns its clauses, as they were bound.
	bound() *program
	// check refuses a version of the table that the statement must not change.
	// For one after the first, it may return errOutdated.
	check(ctx context.Context, snap *txlog.Snapshot) error
	// edit has an applier do some of the statement's work or, given nil, all of it.
	// It returns the files, among the applier's, whose removal would change the outcome.
	edit(ctx context.Context, a *applier, todo *work) (read []int, err error)
	// rematch says what other writers' changes mean for the inserts: which source
	// rows have a match in the added files, and which have lost their last one.
	// removed are only files that the statement read, and snap is after both.
	rematch(ctx context.Context, snap *txlog.Snapshot, removed, added *txlog.Files) (matched, unmatched *roaring64.Bitmap, err error)
	// describe returns a change that has no files yet.
	describe(snap *txlog.Snapshot, done *totals) *commit.Change
	close()
}

// errOutdated says that a statement must run again whole.
var errOutdated = errors.New("the statement is out of date")

// work is what is left of a statement after it has lost a race.
type work struct {
	files *txlog.Files
	// inserts are source rows that are known to have no match.
	inserts *roaring64.Bitmap
}

// A draft is a statement's change before it is committed, kept as parts.
//
// What a statement does to a row of the table depends on that row and the source
// alone, and whether it inserts a source row depends only on whether any row of
// the table matches it. So when other writers commit first, the statement's
// outcome on their version differs only in the files that they added or removed,
// and in the source rows that those files match. A draft drops the parts that
// hold any of those, and does their work and that of the new files in one more
// pass. The result is that of running whole on the new version, and a pass is
// short enough to win where a whole run would lose again.
type draft struct {
	*program
	statement statement
	env       *env.Env
	log       *txlog.Log
	// snap is the version that the parts are right for, or nil for a new table.
	snap  *txlog.Snapshot
	parts []*part
	// read has, by canonical path, the paths of the files that the outcome depends on.
	read map[string]string
	// writesChangeData is as in [applier].
	writesChangeData bool
	timing
}

// statementDeposit is about the least that a statement works in: one row group being
// read and one being written, with their pages.
const statementDeposit = 48 << 20

// run commits the statement that prepare binds to a snapshot, which is nil if
// there is no table. It binds it anew only if it cannot catch up with the writers
// that commit first. A statement that prepare returns with an error is closed too.
//
// It waits for memory before it reads any row, so that statements in line hold none,
// and keeps its turn through the commit, so that a lost race is not lost again in line.
func (t *Table) run(ctx context.Context, opts commit.Options, prepare func(*txlog.Snapshot) (statement, error)) (Result, error) {
	if err := t.env.CheckMemoryLimit(); err != nil {
		return Result{}, err
	}
	defer t.stage.End()
	if err := t.stage.Admit(ctx, statementDeposit); err != nil {
		return Result{}, err
	}
	d := new(draft)
	defer func() { d.close(ctx) }()
	attempt := func(ctx context.Context, snap *txlog.Snapshot) (*commit.Change, error) {
		caughtUp, err := d.catchUp(ctx, snap)
		if err != nil {
			return nil, err
		}
		if caughtUp {
			return d.handOver()
		}
		d.close(ctx)
		d = &draft{env: t.env, log: t.log, snap: snap, read: map[string]string{}, timing: timing{started: time.Now()}}
		d.statement, err = prepare(snap)
		if err != nil {
			return nil, err
		}
		d.program = d.statement.bound()
		if err := d.statement.check(ctx, snap); err != nil {
			return nil, err
		}
		if err := d.pass(ctx, t.env, nil, partLimit{rows: maxPartRows}); err != nil {
			return nil, err
		}
		return d.handOver()
	}
	result, err := commit.Run(ctx, t.log, opts, commit.Func(attempt))
	commit.NoteRewriting(t.env.Logger, d.snap, result)
	return resultOf(result), err
}

func (d *draft) close(ctx context.Context) {
	d.drop(ctx, func(*part) bool { return true })
	if d.statement != nil {
		d.statement.close()
	}
}

// pass does some work, or all if that is nil, and keeps the parts.
func (d *draft) pass(ctx context.Context, e *env.Env, todo *work, limit partLimit) error {
	a := &applier{
		program:          d.program,
		env:              e,
		log:              d.log,
		snap:             d.snap,
		config:           d.target.Layout.Config,
		limit:            limit,
		writesChangeData: d.writesChangeData,
	}
	a.newWriter = func(opts write.WriterOptions) (*write.Writer, error) {
		return write.NewWriter(ctx, e, d.log, d.target.Layout, opts)
	}
	a.closing = parallel.NewGroup(closeAhead)
	defer a.abort(ctx)
	read, err := d.statement.edit(ctx, a, todo)
	if err != nil {
		return err
	}
	parts, err := a.finish(ctx)
	if err != nil {
		return err
	}
	d.parts = append(d.parts, parts...)
	d.writesChangeData = a.writesChangeData
	for _, i := range read {
		d.read[a.files.CanonicalPath(i)] = a.files.Path(i)
	}
	if !a.firstEdit.IsZero() {
		d.rewriting += time.Since(a.firstEdit)
	}
	return nil
}

// catchUp makes the draft right for a later version. It reports false if the
// statement must run again whole.
//
// It takes the files that came and went between the two versions, asks the statement
// what they mean for its inserts, and drops each part that holds a file that went or
// an insert that now has a match. One pass then does the work of those parts and of
// the new files. A [shrunkFile] counts only with the rows that it lost.
func (d *draft) catchUp(ctx context.Context, snap *txlog.Snapshot) (bool, error) {
	if isBlank(d.snap) || snap == nil {
		return false, nil
	}
	target, ok := d.target.Rebase(d.snap, snap)
	if !ok {
		return false, nil
	}
	if err := d.statement.check(ctx, snap); errors.Is(err, errOutdated) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	d.target = target
	identitiesTaken, err := d.filler.Follow(target)
	if err != nil {
		return false, err
	}

	before, err := d.snap.Files(ctx)
	if err != nil {
		return false, err
	}
	files, err := snap.Files(ctx)
	if err != nil {
		return false, err
	}
	d.snap = snap
	gone, added := before.Diff(files)
	shrunk, err := d.findShrunk(ctx, before, files, gone, added)
	if err != nil {
		return false, err
	}
	gone, added = shrunk.others(before, gone), shrunk.others(files, added)
	addedFiles := d.subset(files, added)
	outdated, err := d.clockMatters(ctx, d.env, snap, addedFiles)
	if outdated || err != nil {
		return false, err
	}
	lostRows, err := shrunk.lostRows(d.read)
	if err != nil {
		return false, err
	}
	removed, removedPaths := d.removeFromRead(before, gone)
	removed = append(removed, lostRows...)
	matched, unmatched := roaring64.New(), roaring64.New()
	if len(removed) > 0 || d.inserts() {
		matched, unmatched, err = d.statement.rematch(ctx, snap, snap.FilesOf(removed), addedFiles)
		if err != nil {
			// A removed file may have been vacuumed. Any other fault will show again.
			return false, ctx.Err()
		}
	}

	stale := d.drop(ctx, func(p *part) bool {
		insertsAreWrong := identitiesTaken && p.inserts() || p.inserted.Intersects(matched)
		lostAnInput := len(removed) > 0 && slices.ContainsFunc(p.inputs, func(path string) bool { return removedPaths[path] })
		return insertsAreWrong || lostAnInput || shrunk.spoil(p)
	})
	stale.inserted.AndNot(matched)
	stale.inserted.Or(unmatched)
	stale.rows += int64(unmatched.GetCardinality())
	if err := d.redo(ctx, files, added, stale); err != nil {
		return false, err
	}
	if d.writesChangeData {
		// This pass may be the first with change data, and then all parts need theirs.
		stale = d.drop(ctx, func(p *part) bool { return !p.hasChangeData() })
		if err := d.redo(ctx, files, nil, stale); err != nil {
			return false, err
		}
	}
	return true, d.joinVectors(ctx, shrunk)
}

// removeFromRead takes the files at some positions out of those that were read.
// It returns the actions and canonical paths of those that were among them.
func (d *draft) removeFromRead(files *txlog.Files, gone []int) (adds []txlog.Add, paths map[string]bool) {
	paths = map[string]bool{}
	for _, i := range gone {
		path := files.CanonicalPath(i)
		if d.read[path] != "" {
			adds = append(adds, files.Add(i))
			paths[path] = true
			delete(d.read, path)
		}
	}
	return adds, paths
}

func (d *draft) inserts() bool { return slices.ContainsFunc(d.parts, (*part).inserts) }

// drop takes some parts out of the draft. It returns their inputs, inserts and
// rows as one part.
func (d *draft) drop(ctx context.Context, unwanted func(*part) bool) *part {
	all := new(part)
	var keys []string
	d.parts = slices.DeleteFunc(d.parts, func(p *part) bool {
		if !unwanted(p) {
			return false
		}
		all.inputs = append(all.inputs, p.inputs...)
		all.inserted.Or(&p.inserted)
		all.rows += p.rows
		keys = append(keys, p.abort()...)
		return true
	})
	if len(keys) > 0 {
		commit.Discard(ctx, d.log, keys)
	}
	return all
}

// redo does the work of a dropped part, as far as its inputs are still among the
// files, and that of the files at some more positions.
func (d *draft) redo(ctx context.Context, files *txlog.Files, more []int, stale *part) error {
	if len(more) == 0 && stale.isEmpty() {
		return nil
	}
	todo := &work{files: d.subset(files, union(more, positionsOf(files, stale.inputs))), inserts: &stale.inserted}
	return d.pass(ctx, withoutProgress(d.env), todo, redoLimit(stale.rows))
}

// positionsOf returns where the files with some canonical paths are.
func positionsOf(files *txlog.Files, paths []string) (positions []int) {
	if len(paths) == 0 {
		return nil
	}
	wanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		wanted[path] = true
	}
	for i := range files.Len() {
		if wanted[files.CanonicalPath(i)] {
			positions = append(positions, i)
		}
	}
	return positions
}

func (d *draft) subset(files *txlog.Files, positions []int) *txlog.Files {
	return d.snap.FilesOf(lists.Map(positions, files.Add))
}

// handOver returns the draft as a change to commit. Its files are then the commit's.
func (d *draft) handOver() (*commit.Change, error) {
	done := &totals{counts: newCounts(d.program), timing: d.timing, actions: d.actions}
	for _, p := range d.parts {
		done.add(p)
	}
	change := d.statement.describe(d.snap, done)
	change.Resumable = d.snap != nil
	for _, p := range d.parts {
		change.Removes = append(change.Removes, p.removes...)
		for _, path := range p.inputs {
			if f := p.marked[path]; f != nil {
				change.Adds = append(change.Adds, f.add)
			}
		}
		change.Output.Add(p.output)
		change.Output.Keys = append(change.Output.Keys, p.vectorKeys()...)
		// Filters are stored once, and then stay for as long as any file does.
		p.output.Filters, p.output.Packs = nil, nil
		p.handedOver = true
	}
	// The parts of one pass share a file of deletion vectors.
	slices.Sort(change.Output.Keys)
	change.Output.Keys = slices.Compact(change.Output.Keys)
	for _, path := range d.read {
		change.ReadFiles = append(change.ReadFiles, path)
	}
	if !d.inserts() {
		return change, nil
	}
	var err error
	change.Metadata, err = d.filler.Metadata(d.target)
	return change, err
}

// withoutProgress returns e without its reports of progress, for work that follows the main pass.
func withoutProgress(e *env.Env) *env.Env {
	silent := *e
	silent.Progress = func(env.Progress) {}
	return &silent
}
