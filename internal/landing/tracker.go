// Package landing tells which files of a folder a table has yet to load.
//
// The table remembers each loaded file by its location, with its size, its time of change
// and a checksum. A file with the same size, time and revision is not read again, so finding
// the new ones costs little more than a listing. For any other the checksum decides:
//
//   - In a known place, the same bytes were only touched, and other bytes are a change.
//   - In a new place, the bytes and time of a file that has left its own are that file,
//     moved. With another time, or with more bytes after them, they are in doubt, which
//     is reported as a change is. So is a file of a copied folder.
//   - All else is new, also a copy beside a file that is still there.
package landing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/parallel"
)

// defaultSettle outlasts the pauses of most copies, and the second to which an object
// store rounds its times. Half of the two seconds that a file should take is left.
const defaultSettle = time.Second

// A Choice says what to do with a file that has changed since it was loaded.
type Choice string

// The choices. The zero value is Report.
const (
	// Report leaves the file for [Tracker.Held] to name.
	Report Choice = "report"
	// Load takes the whole file for a new one.
	Load Choice = "load"
	// Skip records the file as loaded, as it is now.
	Skip Choice = "skip"
)

// Check refuses an unknown choice.
func (c Choice) Check() error {
	if !slices.Contains([]Choice{"", Report, Load, Skip}, c) {
		return deltaerr.InvalidArgument.Errorf("the choice for changed files is %q; it must be report, load or skip", c)
	}
	return nil
}

// Options say which files to track, and how to read them.
type Options struct {
	// Locations are files, folders or patterns.
	Locations []string
	Below     fileformat.Below
	Read      fileformat.Options
	// Tables are the locations of those that are written, which may lie among the files.
	Tables []string
	// Force takes every file for a new one.
	Force   bool
	Changed Choice
	// Settle is how long a file must have been left alone. Zero is a second, and less is no time.
	Settle time.Duration
	// ByName takes new files in the order of their names, and not oldest first.
	ByName bool
}

// A Tracker compares folders with what a table remembers. It counts a batch as loaded
// once it has handed it out, so after a batch fails a new tracker must take its place.
// It is for one goroutine.
type Tracker struct {
	engine  *frame.Engine
	options Options

	loaded map[string]*record
	// amended are the records that have changed since the last batch.
	amended map[string]*record
	// together is the size of the last batch that Limits.Together kept from holding all, or 0.
	together int

	// scans counts them, and the rest is what the last one found.
	scans int
	// candidates holds, by location, the files that are not as any record has them.
	candidates map[string]*candidate
	// ready are the ones to load, in order. The others are held or unsettled.
	ready, held, unsettled []*candidate
	// notes are those that need not be repeated, with the scan that last made each.
	notes map[string]int
}

// A candidate is a file that may be new.
type candidate struct {
	fileformat.File
	// firstSeen is when a scan first found it with this stamp.
	firstSeen time.Time
	// sum is empty until it is needed.
	sum string
	// startsWith, once there is a sum, may be a missing file whose bytes are this one's first.
	startsWith *record
	// hasGap, once there is a sum, says that a copy has yet to fill the file.
	hasGap bool
	// problem says why it is held.
	problem string
}

// NewTracker returns one that remembers no file.
func NewTracker(e *frame.Engine, options Options) *Tracker {
	options.Settle = cmp.Or(options.Settle, defaultSettle)
	return &Tracker{engine: e, options: options, loaded: map[string]*record{}, amended: map[string]*record{}, notes: map[string]int{}}
}

// Remember takes an entry that the table holds.
func (t *Tracker) Remember(key, value string) error {
	r, err := parseRecord(key, value)
	if err == nil {
		t.loaded[key] = r
	}
	return err
}

func (t *Tracker) amend(r *record) {
	t.loaded[r.location] = r
	t.amended[r.location] = r
}

// recordListed counts a candidate of the last scan as loaded.
func (t *Tracker) recordListed(c *candidate) {
	t.amend(&record{location: c.Location, stamp: stampOf(c.File), sum: c.sum, revision: c.Revision, listedIn: t.scans})
}

// Scan lists the locations, and sorts out the files that are not known as they are.
func (t *Tracker) Scan(ctx context.Context) error { return t.scan(ctx, nil) }

// ScanNames is a [Tracker.Scan] that is several times cheaper on disk, but may take a loaded
// file for unchanged by its name alone.
func (t *Tracker) ScanNames(ctx context.Context) error {
	return t.scan(ctx, func(location string) bool {
		r := t.loaded[location]
		c := t.candidates[location]
		if r == nil || r.moved || c != nil && !r.shows(c.File) {
			return false
		}
		r.listedIn = t.scans
		return true
	})
}

func (t *Tracker) scan(ctx context.Context, known func(location string) bool) error {
	t.scans++
	lister := fileformat.Landing{Tables: t.options.Tables, Below: t.options.Below, Known: known, Note: func(text string) { t.note(ctx, slog.LevelInfo, text) }}
	listedAt := time.Now()
	files, err := lister.List(ctx, t.engine.Env, t.engine.Opener(), t.options.Locations, t.options.Read)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		lister.Note("there are no files at " + strings.Join(t.options.Locations, ", "))
	}
	for text, scan := range t.notes {
		if scan < t.scans-1 {
			delete(t.notes, text)
		}
	}
	return t.judge(ctx, t.findCandidates(files), listedAt)
}

// Recheck sorts out the files that have settled since the last scan, without a listing.
// One that has changed meanwhile is left to the next scan.
func (t *Tracker) Recheck(ctx context.Context) error {
	now := time.Now()
	var due, fresh []*candidate
	for _, c := range t.unsettled {
		if t.settlesAt(c).After(now) {
			fresh = append(fresh, c)
		} else {
			due = append(due, c)
		}
	}
	// A read fails unless the file is as it was listed.
	due, err := t.sumAll(ctx, due, t.latestMissing())
	if err != nil {
		return err
	}
	return t.judge(ctx, slices.Concat(t.ready, t.held, due, fresh), now)
}

// judge sorts out candidates, which are known to have been unchanged at a time.
func (t *Tracker) judge(ctx context.Context, candidates []*candidate, at time.Time) error {
	var settled []*candidate
	t.unsettled = nil
	for _, c := range candidates {
		switch r := t.loaded[c.Location]; {
		case c.Size == 0 && (r == nil || r.moved):
			// It has no rows, and is not remembered, since it may yet get some.
		case t.settlesAt(c).After(at) && t.options.Settle > 0:
			t.unsettled = append(t.unsettled, c)
		default:
			settled = append(settled, c)
		}
	}
	if err := t.sortOut(ctx, settled); err != nil {
		return err
	}
	t.ready = t.withoutUnfilled(ctx, t.ready)
	slices.SortFunc(t.ready, t.compare)
	return nil
}

func (t *Tracker) findCandidates(files []fileformat.File) (found []*candidate) {
	earlier := t.candidates
	t.candidates = map[string]*candidate{}
	now := time.Now()
	for _, f := range files {
		if r := t.loaded[f.Location]; r != nil && r.shows(f) && !t.options.Force {
			r.listedIn = t.scans
			continue
		}
		if t.candidates[f.Location] != nil {
			continue // A link or another pattern has led to it.
		}
		c := &candidate{File: f, firstSeen: now}
		if old := earlier[f.Location]; old != nil && stampOf(old.File) == stampOf(f) && old.Revision == f.Revision {
			c.firstSeen = old.firstSeen
			c.sum = old.sum
			c.startsWith = old.startsWith
			c.hasGap = old.hasGap
		}
		t.candidates[f.Location] = c
		found = append(found, c)
	}
	return found
}

// settlesAt goes by our own clock if the file's is ahead of it.
func (t *Tracker) settlesAt(c *candidate) time.Time { return c.arrived().Add(t.options.Settle) }

func (c *candidate) arrived() time.Time {
	if c.Modified.After(c.firstSeen) {
		return c.firstSeen
	}
	return c.Modified
}

func (t *Tracker) compare(a, b *candidate) int {
	if t.options.ByName {
		return strings.Compare(a.Name, b.Name)
	}
	return cmp.Or(a.Modified.Compare(b.Modified), strings.Compare(a.Name, b.Name))
}

// Settling returns when the first and the last of the files that were too fresh for the
// last scan will have settled. Both are zero if there were none.
func (t *Tracker) Settling() (first, last time.Time) {
	for _, c := range t.unsettled {
		at := t.settlesAt(c)
		if first.IsZero() || at.Before(first) {
			first = at
		}
		if at.After(last) {
			last = at
		}
	}
	return first, last
}

// ScanSettled is [Tracker.Scan] for a caller that will not scan again. It waits once for
// fresh files, and leaves out with a warning those that have gone on changing.
func (t *Tracker) ScanSettled(ctx context.Context) error {
	if err := t.Scan(ctx); err != nil || len(t.unsettled) == 0 {
		return err
	}
	_, last := t.Settling()
	if err := parallel.Sleep(ctx, time.Until(last)); err != nil {
		return err
	}
	if err := t.Scan(ctx); err != nil || len(t.unsettled) == 0 {
		return err
	}
	t.note(ctx, slog.LevelWarn, fmt.Sprintf("left %s for the next run, as still being written", some(t.unsettled)))
	return nil
}

// note logs a text, unless that was done for this scan or the last.
func (t *Tracker) note(ctx context.Context, level slog.Level, text string) {
	if t.notes[text] == 0 {
		t.engine.Env.Logger.Log(ctx, level, text)
	}
	t.notes[text] = t.scans
}

// some names the first of some files, and counts the rest.
func some(files []*candidate) string {
	if len(files) == 1 {
		return files[0].Name
	}
	return fmt.Sprintf("%s and %d more", files[0].Name, len(files)-1)
}

// mostNamed bounds the files that one error names.
const mostNamed = 5

// Changes names the files which the last scan found to have changed since they were
// loaded, or is empty.
func (t *Tracker) Changes() string {
	var problems []string
	for _, c := range t.held[:min(len(t.held), mostNamed)] {
		problems = append(problems, c.Name+" "+c.problem)
	}
	if more := len(t.held) - mostNamed; more > 0 {
		problems = append(problems, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(problems, "; ")
}

// AdviceOnChanges returns the ways on from a changed file.
func AdviceOnChanges() deltaerr.Advice {
	return deltaerr.Advice{
		deltaerr.Do("restore the table to before the earlier load and run again"),
		deltaerr.ChangedFiles.Set(string(Load), "to load such a file whole, beside its earlier rows"),
		deltaerr.ChangedFiles.Set(string(Skip), "to count it as loaded"),
	}
}

// Held returns [Tracker.Changes] as an error, or nil.
func (t *Tracker) Held() error {
	if len(t.held) == 0 {
		return nil
	}
	return deltaerr.FileChanged.Advise(AdviceOnChanges(), "%s", t.Changes())
}
