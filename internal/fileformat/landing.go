package fileformat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/place"
	"github.com/deltastore/deltastore/storage"
)

// A Landing lists a place where files are still arriving. It finds what [Open] would,
// except that there may be no files yet, and that it passes over Delta tables, and names
// that mark a download or copy as unfinished.
type Landing struct {
	// Tables are locations to pass over although they may have no log yet.
	Tables []string
	// Note is told what was left out.
	Note func(string)
	// Known, if set, may be asked of a file's location, and lets the listing leave it out.
	// On disk that saves a call for each file, which is most of the cost.
	Known func(location string) bool
	Below
}

// Below says that the locations were made of a source and of names or a pattern below it.
// The zero value is for locations that were given whole.
type Below struct {
	// Source ends in a slash, and starts each location. If it exists it is no pattern, and
	// a pattern below it may name folders that are yet to come.
	Source string
	// Named says that what follows Source is a name, whatever characters it has.
	Named bool
}

// SourceIsPattern reports whether the source stands for the folders that match it.
func (b Below) SourceIsPattern() bool {
	return strings.ContainsAny(b.Source, "*?[{") && !isOnDisk(b.Source)
}

// cutLiteral parts a location before the first character that may be a pattern's.
func (l *Landing) cutLiteral(location string) (literal, rest string) {
	if l == nil || l.Source == "" || l.SourceIsPattern() {
		return "", location
	}
	if l.Named {
		return location, ""
	}
	return location[:len(l.Source)], location[len(l.Source):]
}

func isOnDisk(location string) bool {
	_, err := os.Stat(location)
	return err == nil
}

// mayMatchLater reports whether the location is a pattern below a source that exists, or needs not to.
func (l *Landing) mayMatchLater() bool {
	return l != nil && l.Source != "" && !l.Named && (!storage.IsPath(l.Source) || isOnDisk(l.Source))
}

// A File is one that a [Landing] found. A read of it fails with [deltaerr.FileInFlux]
// unless it is still as it was then.
type File struct {
	// Name is as the user would write it. Location is the same however it was reached.
	Name, Location string
	Size           int64
	Modified       time.Time
	// Revision is as in [storage.Info].
	Revision uint64

	input *input
}

// List returns the files at some locations that the options choose.
func (l *Landing) List(ctx context.Context, e *env.Env, opener storage.Opener, locations []string, options Options) ([]File, error) {
	s, err := options.check(e.Zone)
	if err != nil {
		return nil, err
	}
	inputs, err := finder{env: e, opener: opener, settings: s, landing: l}.findAll(ctx, locations)
	if err != nil {
		return nil, err
	}
	files := make([]File, len(inputs))
	var folder, canonical string
	for i, in := range inputs {
		if in.store == nil {
			return nil, deltaerr.InvalidArgument.Errorf("%s is a stream, and only a file can be known again later", in.name)
		}
		if location := in.store.Location(); location != folder {
			folder = location
			canonical = place.Canonical(folder)
		}
		location := in.location
		if in.mayBeLink {
			location = place.Canonical(location)
		} else if canonical != folder {
			location = storage.Join(canonical, in.key)
		}
		files[i] = File{Name: in.name, Location: location, Size: in.size, Modified: in.modified, Revision: in.revision, input: in}
	}
	return files, nil
}

func (l *Landing) prepare(w *walker) error {
	w.landing = l
	if l.Known != nil && storage.IsPath(w.store.Location()) {
		w.canonical = place.Canonical(w.store.Location())
		w.formats = map[sniff.Format]bool{}
	}
	for _, table := range l.Tables {
		key, ok := place.Within(w.store.Location(), table)
		if ok && key == "" {
			return deltaerr.InvalidArgument.Errorf("%s is the folder of a table that is being written; keep the files to load in another", table)
		}
		if ok {
			w.tables = append(w.tables, key)
		}
	}
	return nil
}

// mayFillLater reports whether a folder without files exists, or needs not to.
func (l *Landing) mayFillLater(folder storage.Store) bool {
	return l != nil && (l.mayMatchLater() || !storage.IsPath(folder.Location()) || isOnDisk(folder.Location()))
}

// skipsTable reports whether a folder with some entries is a table to pass over.
func (w *walker) skipsTable(dir string, entries []storage.Info) bool {
	isLog := func(entry storage.Info) bool { return entry.IsDir && path.Base(entry.Key) == "_delta_log" }
	if w.landing == nil || dir == "" || !slices.ContainsFunc(entries, isLog) {
		return false
	}
	w.landing.Note(fmt.Sprintf("skipped %s%s, which is a Delta table", w.folder, dir))
	return true
}

// unfinishedSuffixes are what browsers, FTP clients, Hadoop and rclone add to the name of
// a file until it is whole, and editors to that of a copy.
var unfinishedSuffixes = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", "~"}

// passesOver reports whether a landing leaves out an entry that matches a segment of a
// pattern. One that itself ends like an unfinished file asks for such names.
func (w *walker) passesOver(entry storage.Info, segment string) bool {
	if w.landing == nil {
		return false
	}
	if entry.IsDir && slices.Contains(w.tables, entry.Key) {
		return true
	}
	isUnfinished := func(suffix string) bool {
		return strings.EqualFold(entry.Key[max(len(entry.Key)-len(suffix), 0):], suffix) && !strings.HasSuffix(strings.ToLower(segment), suffix)
	}
	return slices.ContainsFunc(unfinishedSuffixes, isUnfinished)
}

// listsNames reports whether the walker asks for sizes and times only where it needs them.
func (w *walker) listsNames() bool { return w.canonical != "" }

// skipsKnown reports whether a file can be left out as known. The first of each format is
// kept, so that a folder of known files does not pass for an empty one.
func (w *walker) skipsKnown(entry storage.Info) bool {
	if !w.listsNames() || entry.IsLink || !w.landing.Known(storage.Join(w.canonical, entry.Key)) {
		return false
	}
	format := sniff.FormatOf(entry.Key)
	met := w.formats[format]
	w.formats[format] = true
	return met
}

// listedInputs returns inputs of a source's own, since opening them changes them.
func listedInputs(listed, alsoSurveyed []File) []*input {
	var inputs []*input
	for i, f := range slices.Concat(listed, alsoSurveyed) {
		in := *f.input
		in.open = f.open
		in.onlySurveyed = i >= len(listed)
		inputs = append(inputs, &in)
	}
	return inputs
}

// Start returns the file as it would be read if it ended after size bytes.
func (f File) Start(size int64) File {
	in := *f.input
	in.size = size
	f.input = &in
	return f
}

// CopyTo writes the file's bytes as they are stored.
func (f File) CopyTo(ctx context.Context, w io.Writer) error {
	r, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	buffer := make([]byte, min(f.input.requestBytes(), f.Size+1))
	_, err = io.CopyBuffer(w, io.NewSectionReader(r, 0, f.Size), buffer)
	return err
}

func (f File) open(ctx context.Context) (storage.Reader, error) {
	r, err := f.input.open(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.errGone()
	}
	if err != nil {
		return nil, err
	}
	return steadyReader{Reader: r, ctx: ctx, file: f}, nil
}

func (f File) errGone() error {
	return deltaerr.FileInFlux.Errorf("%s was moved or deleted while it was being loaded; nothing of it was kept, so run again", f.Name)
}

// checkUnchanged fails unless the file has the size and time with which it was listed.
func (f File) checkUnchanged(ctx context.Context) error {
	info, err := f.input.store.Stat(ctx, f.input.key)
	if errors.Is(err, fs.ErrNotExist) {
		return f.errGone()
	}
	if err != nil {
		return err
	}
	sameTime := info.ModTime.Equal(f.Modified)
	if f.input.distant {
		// A listing may give fractions of a second, which an object's headers lack.
		sameTime = info.ModTime.Unix() == f.Modified.Unix()
	}
	if info.Size != f.Size || !sameTime {
		return deltaerr.FileInFlux.Errorf("%s changed while it was being loaded; nothing of it was kept, so run again when it is complete", f.Name)
	}
	return nil
}

// A steadyReader looks at its file after each read. So all the reads of a file, in however
// many passes, are of the same bytes, and a change is never taken for a fault in them.
type steadyReader struct {
	storage.Reader
	ctx  context.Context
	file File
}

func (r steadyReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	if changed := r.file.checkUnchanged(r.ctx); changed != nil {
		return 0, changed
	}
	return n, err
}
