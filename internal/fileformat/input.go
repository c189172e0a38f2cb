package fileformat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/place"
	"github.com/deltastore/deltastore/internal/suggest"
	"github.com/deltastore/deltastore/storage"
)

// An input is one file, which can be read any number of times.
type input struct {
	name string
	size int64
	// location is absolute. It and modified are zero for a stream.
	location string
	modified time.Time
	open     func(context.Context) (storage.Reader, error)
	// store holds the file under key, unless it is a stream. mayBeLink is false if a
	// listing has shown that it is no symbolic link.
	store     storage.Store
	key       string
	revision  uint64
	mayBeLink bool
	// onlySurveyed marks a file that has a say in the columns, but gives no rows.
	onlySurveyed bool
	// distant says that its store is.
	distant bool
	// format is one that [sniff.Format.Reader] returns, and tabs marks a CSV file that is called TSV.
	format sniff.Format
	tabs   bool
	// folders is the path from the folder that the user named down to the file's.
	folders string
	// partitions holds, by folded name, the values that those folders give.
	partitions map[string]partitionValue
	// bad is set if bad records are gathered.
	bad *badrows.File
}

// exactFormat tells TSV from CSV.
func (in *input) exactFormat() sniff.Format {
	if in.format == sniff.CSV && in.tabs {
		return sniff.TSV
	}
	return in.format
}

// requestBytes is how much to read at a time. Each read of an object store is a request,
// so those are few and large.
func (in *input) requestBytes() int64 {
	if in.distant {
		return 8 << 20
	}
	return 128 << 10
}

// A finder turns locations into inputs.
type finder struct {
	env      *env.Env
	opener   storage.Opener
	settings *settings
	// landing is set if files are still arriving; see [Landing].
	landing *Landing
}

func (f finder) note(ctx context.Context, format string, args ...any) {
	if f.landing != nil {
		f.landing.Note(fmt.Sprintf(format, args...))
		return
	}
	f.env.Logger.InfoContext(ctx, fmt.Sprintf(format, args...))
}

func (f finder) find(ctx context.Context, location string) ([]*input, error) {
	if location == "-" && f.settings.Stdin != nil {
		return f.settings.Stdin.inputs(ctx, f.env, "standard input")
	}
	if err := place.CheckNoQuery(location); err != nil {
		return nil, err
	}
	location = filepath.ToSlash(location)
	if location == "" {
		return nil, deltaerr.InvalidArgument.Errorf("a file name is empty")
	}
	if !place.EndsInName(location) {
		return f.list(ctx, location, "")
	}
	folder, key := storage.Split(strings.TrimRight(location, "/"))
	store, err := f.opener(ctx, folder)
	if err != nil {
		return nil, err
	}
	switch info, err := store.Stat(ctx, key); {
	case err == nil && !info.IsDir && info.Size == 0 && isPipe(location):
		return cmp.Or(f.settings.Pipes, new(Pipes)).inputs(ctx, f.env, location)
	case err == nil && !info.IsDir:
		return []*input{storedInput(store, info, location)}, nil
	case err == nil:
		return f.list(ctx, location, "")
	case !errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(location, "*?["):
		return nil, err
	}
	literal, rest := f.landing.cutLiteral(location)
	if i := strings.IndexAny(rest, "*?["); i >= 0 {
		start := strings.LastIndexByte(location[:len(literal)+i], '/') + 1
		return f.list(ctx, cmp.Or(location[:start], "./"), location[start:])
	}
	inputs, err := f.list(ctx, location, "") // An object store has no folders to find.
	mustExist := rest == "" || sniff.FormatOf(key) != "" && !f.landing.mayMatchLater()
	if errors.Is(err, deltaerr.PathNotFound) || err == nil && len(inputs) == 0 && mustExist {
		return nil, deltaerr.PathNotFound.Errorf("there is no file %s%s", location, nearbyFiles(ctx, store, key))
	}
	return inputs, err
}

func isPipe(location string) bool {
	info, err := os.Stat(location)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

func nearbyFiles(ctx context.Context, store storage.Store, key string) string {
	// A suggestion is not worth listing more than one page of an object store.
	const mostNames = 1000
	var names []string
	for info, err := range store.List(ctx, storage.ListOptions{NamesOnly: true}) {
		if err != nil || len(names) == mostNames {
			break
		}
		if sniff.FormatOf(info.Key) != "" {
			names = append(names, info.Key)
		}
	}
	return suggest.Hint(key, names)
}

func storedInput(store storage.Store, info storage.Info, name string) *input {
	return &input{
		name:      name,
		size:      info.Size,
		location:  storage.Join(store.Location(), info.Key),
		modified:  info.ModTime,
		store:     store,
		key:       info.Key,
		revision:  info.Revision,
		mayBeLink: true,
		distant:   storage.IsDistant(store),
		open:      func(ctx context.Context) (storage.Reader, error) { return store.Open(ctx, info.Key) },
	}
}

// list returns the files below a folder, or those in or below what matches pattern.
func (f finder) list(ctx context.Context, folder, pattern string) ([]*input, error) {
	folder = strings.TrimSuffix(folder, "/") + "/"
	store, err := f.opener(ctx, folder)
	if err != nil {
		return nil, err
	}
	w := walker{store: store, onlyPartitions: f.settings.Folders == OnlyPartitions, folder: strings.TrimPrefix(folder, "./")}
	if f.landing != nil {
		if err := f.landing.prepare(&w); err != nil {
			return nil, err
		}
	}
	if err := w.walk(ctx, "", strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })); err != nil {
		return nil, err
	}
	inputs := inOrderOnce(w.inputs)
	if len(inputs) == 0 && w.skipped != "" {
		return nil, deltaerr.PathNotFound.Errorf("there are no files at %s%s, only folders such as %s; set recursiveFileLookup to read those", w.folder, pattern, w.skipped)
	}
	if w.skipped != "" {
		f.note(ctx, "skipped the folders in %s such as %s, since recursiveFileLookup is not set", w.folder, w.skipped)
	}
	if len(inputs) == 0 && !f.landing.mayFillLater(store) {
		return nil, deltaerr.PathNotFound.Errorf("there are no files at %s%s", w.folder, pattern)
	}
	if pattern == "" && f.settings.NamePattern == "" {
		return f.dropOtherFiles(ctx, folder, inputs), nil
	}
	return inputs, nil
}

// dropOtherFiles keeps the files whose extension says that they are data, if there
// are any, since a folder of data often holds a README too.
func (f finder) dropOtherFiles(ctx context.Context, folder string, inputs []*input) []*input {
	var data, others []*input
	for _, in := range inputs {
		if f.isData(in.name) {
			data = append(data, in)
		} else {
			others = append(others, in)
		}
	}
	// Where the data has yet to arrive, the README may be alone.
	takesOthers := len(data) == 0 && f.landing == nil
	if takesOthers || len(others) == 0 {
		return inputs
	}
	f.note(ctx, "skipped %d of the files in %s for their extension, such as %s", len(others), folder, others[0].name)
	return data
}

// isData goes by a file's name alone. A landing never falls back on the other files, so
// there a stated format also takes the names that speak neither for nor against it.
func (f finder) isData(name string) bool {
	stated := f.settings.Format.Reader()
	named := sniff.FormatOf(name).Reader()
	switch {
	case stated == sniff.Text, stated == sniff.BinaryFile:
		return true
	case named != "":
		return stated == "" || stated == named
	}
	return stated != "" && f.landing != nil && !sniff.IsDocument(name)
}

// A walker collects the files of one store.
type walker struct {
	store  storage.Store
	folder string
	inputs []*input
	// onlyPartitions leaves out the other folders that no pattern names. skipped is one of them.
	onlyPartitions bool
	skipped        string
	// landing is the finder's, and tables has the keys of its tables that lie in the store.
	landing *Landing
	tables  []string
	// canonical is the store's location and formats has those of the known files, if the
	// landing leaves such out.
	canonical string
	formats   map[sniff.Format]bool
}

// walk follows a pattern's segments down from dir, and takes all that is left
// when they run out. As in Spark, names that start with _ or . are not data.
func (w *walker) walk(ctx context.Context, dir string, pattern []string) error {
	entries, err := storage.Collect(w.store.List(ctx, storage.ListOptions{Dir: dir, NamesOnly: w.listsNames()}))
	if err != nil {
		return err
	}
	if w.skipsTable(dir, entries) {
		return nil
	}
	segment, rest := "*", pattern
	if len(pattern) > 0 && pattern[0] != "**" {
		segment, rest = pattern[0], pattern[1:]
	} else if len(pattern) > 0 {
		if err := w.walk(ctx, dir, pattern[1:]); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		name := path.Base(entry.Key)
		if name == "_delta_log" && len(pattern) == 0 {
			table := cmp.Or(strings.TrimSuffix(w.folder+dir, "/"), ".")
			return deltaerr.InvalidArgument.Errorf("%s is a Delta table, whose files include deleted rows; read it as a table, as in SELECT * FROM delta.`%s`", table, table)
		}
		matches, err := path.Match(segment, name)
		if err != nil {
			return deltaerr.InvalidArgument.Errorf("%s%s is neither a file nor a valid pattern", w.folder, path.Join(pattern...))
		}
		// A pattern that itself starts with _ or . asks for such names.
		hidden := (name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=")) && name[0] != segment[0]
		if hidden || !matches || w.passesOver(entry, segment) {
			continue
		}
		if w.onlyPartitions && entry.IsDir && len(pattern) == 0 && !strings.Contains(name, "=") {
			w.skipped = entry.Key
			continue
		}
		if err := w.visit(ctx, entry, rest); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visit(ctx context.Context, entry storage.Info, pattern []string) (err error) {
	if entry.IsDir {
		return w.walk(ctx, entry.Key, pattern)
	}
	if len(pattern) > 0 || w.skipsKnown(entry) {
		return nil
	}
	// A listing describes a link or a compressed object, not the file that is read.
	isLink := entry.IsLink
	if isLink || entry.IsCompressed || w.listsNames() && utf8.ValidString(entry.Key) {
		entry, err = w.store.Stat(ctx, entry.Key)
		if w.landing != nil && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.IsDir {
			return deltaerr.InvalidArgument.Errorf("%s%s is a link to a folder; name that folder itself", w.folder, entry.Key)
		}
	}
	in := storedInput(w.store, entry, w.folder+entry.Key)
	in.folders = path.Dir(entry.Key)
	in.mayBeLink = isLink
	w.inputs = append(w.inputs, in)
	return nil
}

// identify sets the input's format: by option, by name, or by how it starts.
func (in *input) identify(ctx context.Context, s *settings) error {
	if s.Format == "" {
		if err := sniff.RefuseByName(in.name); err != nil {
			return err
		}
	}
	named := sniff.FormatOf(in.name)
	in.format = cmp.Or(s.Format, named).Reader()
	in.tabs = s.Format == sniff.TSV || named == sniff.TSV
	if in.format != "" {
		return nil
	}
	r, done, err := (&textFile{input: in, settings: s}).openText(ctx)
	if err != nil {
		return err
	}
	defer done()
	start, err := io.ReadAll(io.LimitReader(r, sniff.StartBytes))
	in.format = sniff.FormatOfStart(start)
	return err
}
