// Package folder is the source that loads each file of a landing folder once, on disk or
// in an object store.
//
// The table remembers every file that it has loaded, by its location and a checksum, so
// names and times need not ascend. SQL's COPY INTO keeps the same record. A file that has
// changed since it was loaded is reported with [deltaerr.FileChanged], once all the others
// are loaded; a run that follows logs that as a warning, and goes on.
package folder

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/landing"
	"github.com/deltastore/deltastore/internal/unwrap"
)

// A Choice says what to do with a file that has changed since it was loaded.
type Choice string

// The choices. The zero value is Report.
const (
	// Report leaves the file out, and names it.
	Report Choice = "report"
	// Load takes the whole file for a new one. Its earlier rows stay, unless a key replaces them.
	Load Choice = "load"
	// Skip counts the file as loaded, as it is now.
	Skip Choice = "skip"
)

// Options configure a [Source]. The zero value suits most folders.
type Options struct {
	// Files say how to read them. There is no standard input.
	Files delta.FileOptions
	// FileColumn, if set, names a column to add, with the URL of each row's file.
	FileColumn string
	// Changed is for files that have changed since they were loaded.
	Changed Choice
	// Settle is how long a file must have been left alone before it is loaded. The default
	// is a second, and a negative value does not wait.
	Settle time.Duration
	// ByName loads new files in the order of their names, and not oldest first.
	ByName bool
	// BatchFiles is the most files for one commit, 1,000 by default.
	BatchFiles int
}

// A Source is the files of a folder, as an [ingest.Source].
type Source struct {
	location string
	options  Options
	// found says that the folder was there once. If it is missing after that, it is more
	// likely being mounted again than misspelled.
	found atomic.Bool
}

// New returns the source of a folder with all that is below it, or of a pattern, as
// [delta.ReadFiles] takes them. It is opened with the storage options of the table.
func New(location string, opts Options) *Source { return &Source{location: location, options: opts} }

// Open implements [ingest.Source].
func (s *Source) Open(ctx context.Context, target ingest.Target) (ingest.Reader, error) {
	if err := s.check(target); err != nil {
		return nil, err
	}
	read, err := unwrap.FileOptions(s.options.Files)
	if err != nil {
		return nil, err
	}
	read.CleanNames = read.CleanNames || target.Options().CleanNames
	table, err := target.Table(ctx, "")
	if err != nil {
		return nil, err
	}
	tracker := landing.NewTracker(unwrap.Table(table).Engine, landing.Options{
		Locations: []string{s.location},
		Read:      read,
		Tables:    writtenTables(target),
		Changed:   landing.Choice(s.options.Changed),
		Settle:    s.options.Settle,
		ByName:    s.options.ByName,
	})
	position, err := target.Position(ctx, "", landing.Source)
	if err != nil {
		return nil, err
	}
	for entry, err := range position.All(ctx) {
		if err != nil {
			return nil, err
		}
		if err := tracker.Remember(entry.Key, entry.Value); err != nil {
			return nil, err
		}
	}
	return newReader(s, target, tracker, read.CleanNames), nil
}

func writtenTables(target ingest.Target) []string {
	if bad := target.Options().BadRows; bad != nil {
		return []string{target.Location(), bad.Location()}
	}
	return []string{target.Location()}
}

func (s *Source) check(target ingest.Target) error {
	upsert := target.Options().Upsert
	switch {
	case target.IsDatabase():
		return deltaerr.InvalidArgument.Errorf("a folder feeds one table, and not a whole database; name a table")
	case s.location == "-":
		return deltaerr.InvalidArgument.Errorf("standard input cannot be ingested, as only a file can be known again later; write it to the table")
	case s.options.BatchFiles < 0:
		return deltaerr.InvalidArgument.Errorf("the number of files in a batch cannot be negative")
	case s.options.FileColumn != "" && upsert != nil && upsert.Envelope != "":
		return deltaerr.UnsupportedFeature.Errorf("the rows of change events in an envelope cannot record their file")
	}
	return landing.Choice(s.options.Changed).Check()
}

// markPassing marks the failures of a store, and leaves those of the request or the rights.
func (s *Source) markPassing(err error) error {
	_, isOurs := errors.AsType[*deltaerr.Error](err)
	if errors.Is(err, deltaerr.PathNotFound) && s.found.Load() || !isOurs && !errors.Is(err, fs.ErrPermission) {
		return ingest.Passing(err)
	}
	return err
}
