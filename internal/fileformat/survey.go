package fileformat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/schema"
)

// maxNotes is how many notes one input may give.
const maxNotes = 10

// survey reads all of the files and returns their columns. Nested fields that
// the files lack are left out, unless they are in kept.
func survey(ctx context.Context, e *env.Env, s *settings, files []*textFile, kept schema.Schema) (schema.Schema, error) {
	if err := readHeaders(ctx, files); err != nil {
		return nil, err
	}
	type result struct {
		file  *textFile
		root  *column
		start int64
		size  int
		array bool
	}
	progress := env.Progress{Stage: "checking"}
	for _, f := range files {
		progress.Total += f.size
	}
	for r, err := range batch.Parallel(ctx, allChunks(ctx, s, files), func(ctx context.Context, c *chunk) iter.Seq2[result, error] {
		return batch.Once(func() (result, error) {
			defer c.release()
			root, err := c.survey()
			return result{c.file, root, c.offset, c.size, c.file.format == JSON && bytes.HasPrefix(bytes.TrimSpace(c.data), []byte("["))}, c.file.locate(ctx, err)
		})
	}) {
		if err != nil {
			return nil, err
		}
		if r.file.surveyed.merge(r.root); r.file.surveyed.count()-1 > maxColumns {
			return nil, r.file.locate(ctx, tooManyColumns(r.start, r.root.widest()))
		}
		r.file.isArray = r.file.isArray || r.array
		e.Progress(advance(&progress, int64(r.size)))
	}

	all := newRoot(s.declared)
	for _, f := range files {
		f.settle()
		if all.merge(f.surveyed); all.count()-1 > maxColumns {
			return nil, f.locate(ctx, tooManyColumns(0, all.widest()))
		}
	}
	all.typ = schema.StructOf(all.inferFields(nil)...)
	for _, f := range files {
		if err := f.review(all); err != nil {
			return nil, f.locate(ctx, err)
		}
		if f.sampled {
			if err := f.allow(all); err != nil {
				return nil, err
			}
		}
	}
	notes, err := placeNotes(ctx, files)
	if s.Guess != nil && s.Guess.Made {
		s.Guess.notes, notes = notes, nil
	}
	tell(ctx, e, notes)
	return all.present(all.typ, schema.StructOf(kept...)).Fields, err
}

// advance adds to the work done. Compressed or converted text outgrows its
// file, and then the total is unknown.
func advance(p *env.Progress, bytes int64) env.Progress {
	if p.Done += bytes; p.Done > p.Total {
		p.Total = 0
	}
	return *p
}

func readHeaders(ctx context.Context, files []*textFile) error {
	return each(ctx, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		if f.format == CSV {
			c, err := f.head(ctx)
			if err == nil {
				err = f.readHeader(c)
			}
			if err != nil {
				return f.locate(ctx, err)
			}
		}
		f.surveyed = f.newRoot(f.settings.declared)
		return nil
	})
}

func (f *textFile) newRoot(types schema.Schema) *column {
	root := newRoot(types)
	for _, name := range f.header {
		root.addField(name)
	}
	return root
}

// allChunks yields what is to be surveyed: with a guess, one small chunk a file.
func allChunks(ctx context.Context, s *settings, files []*textFile) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		for _, f := range files {
			size := s.chunkBytes
			if s.Guess != nil {
				size = min(size, guessBytes(f.size))
			}
			for c, err := range f.chunks(ctx, size) {
				if f.sampled = err == nil && !c.last && s.Guess != nil; f.sampled {
					s.Guess.Made = true
				}
				if !yield(c, err) || err != nil {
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
func (c *chunk) survey() (*column, error) {
	s := c.file.settings
	root := c.file.newRoot(s.declared)
	t, err := c.cutter(root, false)
	if err != nil {
		return nil, err
	}
	for {
		if rows, err := t.cut(); rows == 0 {
			return root, err
		}
		root.walk(func(col *column) {
			if p := &col.profile; !p.hasBare && c.file.format == CSV {
				p.hasBare = slices.ContainsFunc(col.cells, func(x cell) bool { return x.kind() == bare })
			}
			if k := col.typ.Kind; k == schema.Void || k.IsNumeric() || k.IsTemporal() {
				col.profile.observe(c, col.cells, s)
			}
		})
		root.endBlock()
		c.dropMoves()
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

// review fails on a value of the file that its final type leaves ambiguous, and
// collects remarks.
func (f *textFile) review(all *column) (err error) {
	f.surveyed.pair(all, func(c, final *column) {
		if k, doubt := final.typ.Kind, c.profile.doubt; err == nil && c.ambiguity != "" && (k.IsNumeric() || k.IsTemporal()) {
			message := fmt.Sprintf("column %s: %q %s", c.path(), doubt.value, c.ambiguity)
			if c.typ.Kind == schema.Void && c.parent.parent == nil {
				message += fmt.Sprintf(" (or --schema '%s string' to keep it as text)", c.path())
			}
			err = &fault{deltaerr.AmbiguousInput, doubt.offset, message}
		}
		if n := remark(c, final); n.message != "" && !final.noted {
			f.notes, final.noted = append(f.notes, n), true
		}
	})
	return err
}

// remark returns a note if an inferred type may not be the one that was meant.
func remark(c, final *column) note {
	total, misfit, path := &final.profile, c.profile.misfit, c.path()
	looksTyped := total.typed > 0 && total.typed >= total.misfits && total.traits&(isNumber|isDate) != 0
	switch kind := final.typ.Kind; {
	case c.typ.Kind != schema.Void:
	case kind.IsNumeric() && total.whole == 5 && namesDate(c.name):
		return note{-1, fmt.Sprintf("column %s is read as numbers; if they count days, as spreadsheets do, pass --date-format serial and give it a date type with --schema", path)}
	case kind != schema.String:
	case unitOf(misfit.value) != "":
		return note{misfit.offset, fmt.Sprintf("column %s is read as text, because of %q; %s", path, misfit.value, unitAdvice(misfit.value))}
	case misfit.value != "" && looksTyped:
		return note{misfit.offset, fmt.Sprintf("column %s is read as text, because of %q", path, misfit.value)}
	case total.traits&quotedText != 0 && total.misfits == 0:
		return note{-1, fmt.Sprintf("column %s is read as text, because its values are in quotes; pass --schema to choose another type", path)}
	case looksTyped && total.misfits == 0:
		return note{-1, fmt.Sprintf("column %s is read as text, as no other type holds all of its values for sure; pass --schema to choose one", path)}
	}
	return note{}
}

func namesDate(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(w string) bool { return w == "day" || w == "at" || w == "datum" || w == "date" })
}

func tell(ctx context.Context, e *env.Env, notes []string) {
	for _, n := range notes {
		e.Logger.InfoContext(ctx, n)
	}
}

// placeNotes returns the first notes, each with its file and line.
func placeNotes(ctx context.Context, files []*textFile) (placed []string, err error) {
	left := maxNotes
	for _, f := range files {
		notes := f.notes[:min(len(f.notes), max(left, 0))]
		if left -= len(f.notes); len(notes) == 0 {
			continue
		}
		slices.SortStableFunc(notes, func(a, b note) int { return cmp.Compare(a.offset, b.offset) })
		offsets := make([]int64, len(notes))
		for i, n := range notes {
			offsets[i] = n.offset
		}
		lines, err := f.lines(ctx, offsets...)
		if err != nil {
			return nil, err
		}
		for i, n := range notes {
			place := f.name
			if n.offset >= 0 {
				place += fmt.Sprintf(", line %d", lines[i])
			}
			placed = append(placed, place+": "+n.message)
		}
	}
	if left < 0 {
		placed = append(placed, fmt.Sprintf("and %d more like these", -left))
	}
	return placed, nil
}
