package fileformat

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/schema"
)

// survey reads all of the files and returns their columns. Nested fields that
// the files lack are left out, unless they are in kept.
func survey(ctx context.Context, e *env.Env, s *settings, files []*textFile, kept schema.Schema) (schema.Schema, error) {
	if err := readHeaders(ctx, files); err != nil {
		return nil, err
	}
	if err := surveyRows(ctx, e, s, files); err != nil {
		return nil, err
	}

	all := newRoot(s.types)
	for _, f := range files {
		f.settle()
		all.merge(f.surveyed)
		if all.count()-1 > raw.MaxColumns {
			return nil, f.locate(ctx, tooManyColumns(0, all.widest()))
		}
	}
	s.makeText(all)
	fields := all.inferFields(nil)
	if all.typeTheRest(schema.StructOf(s.Table...)) {
		fields = all.inferFields(nil)
	}
	all.Type = schema.StructOf(fields...)
	for _, f := range files {
		f.collectRemarks(all)
		if f.sampled {
			if err := f.allow(all); err != nil {
				return nil, err
			}
		}
	}
	return all.present(all.Type, schema.StructOf(kept...)).Fields, nil
}

// advance adds to the work done. Compressed or converted text outgrows its
// file, and then the total is unknown.
func advance(p *env.Progress, bytes int64) env.Progress {
	p.Done += bytes
	if p.Done > p.Total {
		p.Total = 0
	}
	return *p
}

func readHeaders(ctx context.Context, files []*textFile) error {
	return parallel.Each(ctx, openParallelism, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		f.escapings = sniff.Escapings(&f.settings.given, f.format, f.name)
		if err := f.startSurvey(ctx); err != nil {
			return f.tryNextEscaping(ctx, err)
		}
		return nil
	})
}

// startSurvey forgets any earlier survey of the file, and reads its header.
func (f *textFile) startSurvey(ctx context.Context) error {
	f.findings = findings{layout: sniff.NewLayout(&f.settings.given, f.exactFormat(), f.escapings)}
	if f.format == sniff.CSV {
		c, err := f.head(ctx)
		if err != nil {
			return err
		}
		readHeader := f.layout.ReadHeader
		if f.bad != nil {
			readHeader = f.readHeaderAmongBad
		}
		if err := readHeader(c); err != nil {
			return err
		}
	} else if f.bad != nil {
		isLines, err := f.findJSONLines(ctx)
		if err != nil {
			return err
		}
		f.isJSONLines = isLines
	}
	f.surveyed = f.newRoot(f.settings.types)
	return nil
}

// surveyRows gives each file the profiles of its columns.
func surveyRows(ctx context.Context, e *env.Env, s *settings, files []*textFile) error {
	progress := env.Progress{Stage: "checking"}
	for _, f := range files {
		progress.Total += f.size
	}
	stage := e.Memory.NewStage()
	defer stage.End()
	if err := stage.Admit(ctx, deposit(progress.Total)); err != nil {
		return err
	}
	for {
		failed, err := surveyUntilFault(ctx, stage.Budget, s, files, func(bytes int) { e.Progress(advance(&progress, int64(bytes))) })
		if failed == nil {
			return err
		}
		if err := failed.tryNextEscaping(ctx, err); err != nil {
			return err
		}
		files = files[slices.Index(files, failed):]
	}
}

// A chunkSurvey is what was found in one chunk.
type chunkSurvey struct {
	file  *textFile
	root  *column
	start int64
	size  int
	rows  int
	// opensArray tells that the chunk starts with JSON's outer array.
	opensArray bool
	last       bool
	quotes     sniff.QuoteEvidence
	// sifting is set if bad records are gathered.
	sifting *sifting
	err     error
}

// surveyUntilFault surveys the files in order. If one fails, it is returned with
// its error, and those after it are left as they were.
func surveyUntilFault(ctx context.Context, budget *memory.Budget, s *settings, files []*textFile, done func(bytes int)) (*textFile, error) {
	for r, err := range parallel.OrderedWithin(ctx, parallel.Workers(), budget, chunkOrError.size, allChunks(ctx, s, files), func(_ context.Context, c chunkOrError) iter.Seq2[chunkSurvey, error] {
		return parallel.Once(func() (chunkSurvey, error) {
			if c.err != nil {
				return chunkSurvey{file: c.file, err: c.err}, nil
			}
			defer c.chunk.release()
			return c.chunk.survey(), nil
		})
	}) {
		if err != nil {
			return nil, err
		}
		f := r.file
		if r.err != nil {
			return f, r.err
		}
		f.surveyed.merge(r.root)
		if f.surveyed.count()-1 > raw.MaxColumns {
			return f, tooManyColumns(r.start, r.root.widest())
		}
		f.layout.Quotes.Merge(r.quotes)
		if err := f.layout.JudgeQuotes(f.layout.Quotes); err != nil && r.last {
			return f, err
		}
		if s := r.sifting; s != nil {
			f.hasBadRecords = f.hasBadRecords || s.records > int64(r.rows)
			f.misfits.merge(s.misfits)
		}
		if r.last {
			if err := f.judgeEscaping(); err != nil {
				return f, err
			}
		}
		f.isArray = f.isArray || r.opensArray
		f.hasRecords = f.hasRecords || r.rows > 0
		done(r.size)
	}
	return nil, nil
}

func (f *textFile) newRoot(types schema.Schema) *column {
	root := newRoot(types)
	for _, name := range f.layout.Header {
		root.addField(name)
	}
	return root
}

// A chunkOrError keeps an error with its file, which may be tried again.
type chunkOrError struct {
	file  *textFile
	chunk *chunk
	err   error
}

func (c chunkOrError) size() int64 {
	if c.err != nil {
		return 0
	}
	return int64(c.chunk.Size)
}

// allChunks yields what is to be surveyed: with a guess, one small chunk a file.
func allChunks(ctx context.Context, s *settings, files []*textFile) iter.Seq2[chunkOrError, error] {
	return func(yield func(chunkOrError, error) bool) {
		for _, f := range files {
			size := s.chunkBytes
			if s.Guess != nil {
				size = min(size, guessBytes(f.size))
			}
			for c, err := range f.chunks(ctx, size) {
				f.sampled = err == nil && !c.last && s.Guess != nil
				if f.sampled {
					s.Guess.Made = true
				}
				if !yield(chunkOrError{file: f, chunk: c, err: err}, nil) || err != nil {
					return
				}
				if f.sampled {
					break
				}
			}
		}
	}
}

// survey returns the chunk's columns with their profiles.
func (c *chunk) survey() chunkSurvey {
	s := c.file.settings
	root := c.file.newRoot(s.types)
	result := chunkSurvey{file: c.file, root: root, start: c.Offset, size: c.Size, last: c.last}
	result.opensArray = c.file.format == sniff.JSON && opensArray(c.Data)
	t, err := c.cutter(root, false)
	if err != nil {
		result.err = err
		return result
	}
	result.sifting = c.sifting
	for {
		rows, err := t.cut()
		if rows == 0 {
			result.quotes, result.err = c.quotes, err
			return result
		}
		result.rows += rows
		root.walk(func(col *column) { col.Survey(c.file.layout, c.Chunk, col.cells) })
		root.endBlock()
		c.DropMoves()
		if c.sifting != nil {
			c.sifting.spans = c.sifting.spans[:0]
		}
	}
}

// widest returns the column with the most fields.
func (c *column) widest() *column {
	widest := c
	c.walk(func(other *column) {
		if len(other.fields) > len(widest.fields) {
			widest = other
		}
	})
	return widest
}

// collectRemarks collects remarks, and the columns with a value that their final type
// leaves ambiguous.
func (f *textFile) collectRemarks(all *column) {
	f.surveyed.pair(all, func(c, final *column) {
		k := final.Type.Kind
		isRead := f.settings.Columns == nil || c.Type.Kind != schema.Void
		if c.Ambiguity() != nil && isRead && (k.IsNumeric() || k.IsTemporal()) {
			f.inDoubt = append(f.inDoubt, c)
		}
		c.leftOut = k == schema.Void
		if note := c.Remark(&final.Column, c.path()); note.Message != "" && !final.noted && f.settings.Columns == nil {
			f.layout.Notes = append(f.layout.Notes, note)
			final.noted = true
		}
	})
}

// checkUnambiguous fails if the value of a wanted column could mean two things. That
// is no fault of a query which leaves the column out, or takes only its text.
func (f *textFile) checkUnambiguous(ctx context.Context, wanted schema.Schema) error {
	for _, c := range f.inDoubt {
		name := raw.Fold(c.path()[0])
		isValue := func(w schema.Field) bool { return raw.Fold(w.Name) == name && !w.Type.IsGuessed() }
		if slices.ContainsFunc(wanted, isValue) {
			return f.locate(ctx, f.ambiguous(ctx, c, c.Ambiguity()))
		}
	}
	return nil
}

// ambiguous returns the fault of a column whose style could not be settled.
func (f *textFile) ambiguous(ctx context.Context, c *column, doubt *sniff.Ambiguity) error {
	reason := doubt.Reason
	if other := doubt.Contradicted; other.Value != "" && f.open != nil {
		lines, err := f.lines(ctx, other.Offset)
		if err != nil {
			return err
		}
		reason = fmt.Sprintf("disagrees with %q on line %d %s", other.Value, lines[0], reason)
	}
	advice := slices.Clip(doubt.Advice)
	if isTopLevel := c.parent.parent == nil; isTopLevel && c.Type.Kind == schema.Void {
		advice = append(advice, deltaerr.FileSchema.Set(c.path().String()+" string", "to keep it as text"))
	}
	return raw.Faultf(deltaerr.AmbiguousInput, doubt.Offset, "column %s: %q %s", c.path(), doubt.Value, reason).Advise(advice...)
}

// tryNextEscaping starts the file's survey again after it failed with cause. If
// no escaping is left, it returns the fault of the one that read furthest.
func (f *textFile) tryNextEscaping(ctx context.Context, cause error) error {
	for cause != nil {
		latest, ok := errors.AsType[*raw.Fault](cause)
		if !ok {
			return cause
		}
		if f.furthestFault == nil || latest.Offset > f.furthestFault.Offset {
			f.furthestFault = latest
		}
		if len(f.escapings) == 1 {
			return f.locate(ctx, f.furthestFault)
		}
		f.giveUpEscaping()
		cause = f.startSurvey(ctx)
	}
	if f.layout.Dialect.Escaping == raw.Backslashes {
		f.layout.Notes = append(f.layout.Notes, sniff.Notef(f.furthestFault.Offset, `within quotes, \" is read as " and \\ as \, as Spark writes them`))
	}
	return nil
}
