package fileformat

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/place"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/storage"
)

// Folders says what to make of the folders below one that is named.
type Folders uint8

// The ways with folders.
const (
	// AllFolders reads them all, and takes columns from names such as day=2024-01-31.
	AllFolders Folders = iota
	// OnlyPartitions reads only those with such names.
	OnlyPartitions
	// NoPartitions reads them all, and takes no columns from their names.
	NoPartitions
)

// A fileFilter chooses among the files that the locations give.
type fileFilter struct {
	// patterns are for a file's own name, which must match one if there are any.
	patterns []string
	// Either time may be zero.
	after, before time.Time
}

func (o Options) parseFilter(zone *time.Location) (filter fileFilter, err error) {
	if o.NamePattern != "" {
		filter.patterns, err = alternatives(strings.ReplaceAll(o.NamePattern, "[!", "[^"))
		if err != nil {
			return filter, err
		}
	}
	for _, pattern := range filter.patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return filter, deltaerr.InvalidOptions.Errorf("%q is not a valid pattern for the names of files", o.NamePattern)
		}
	}
	filter.after, err = parseModified(o.ModifiedAfter, zone)
	if err != nil {
		return filter, err
	}
	filter.before, err = parseModified(o.ModifiedBefore, zone)
	return filter, err
}

func parseModified(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	micros, ok := scalar.ParseTimestamp(text, zone)
	if !ok {
		return time.Time{}, deltaerr.InvalidOptions.Errorf("%q is no time for a file's last change; give one such as 2024-03-01T12:00:00", text)
	}
	return time.UnixMicro(micros), nil
}

func (f fileFilter) rejects(in *input) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(in.name))
		return matched
	}
	// To the millisecond, so that the time in a file's _metadata is not before the file's.
	modified := in.modified.Truncate(time.Millisecond)
	return f.patterns != nil && !slices.ContainsFunc(f.patterns, matches) ||
		!f.after.IsZero() && !modified.After(f.after) ||
		!f.before.IsZero() && !modified.Before(f.before)
}

// innermostBraces finds a choice such as {csv,tsv}.
var innermostBraces = regexp.MustCompile(`\{[^{}]*,[^{}]*\}`)

// maxAlternatives bounds what a pattern with braces stands for, which each pair multiplies.
const maxAlternatives = 1000

// alternatives returns the patterns without braces that one stands for.
func alternatives(pattern string) ([]string, error) {
	patterns := []string{pattern}
	for i := 0; i < len(patterns); {
		at := innermostBraces.FindStringIndex(patterns[i])
		if at == nil {
			i++
			continue
		}
		choices := strings.Split(patterns[i][at[0]+1:at[1]-1], ",")
		if len(patterns)+len(choices)-1 > maxAlternatives {
			return nil, deltaerr.LimitExceeded.Errorf("the braces of a pattern give more than %d alternatives", maxAlternatives)
		}
		for j, choice := range choices {
			choices[j] = patterns[i][:at[0]] + choice + patterns[i][at[1]:]
		}
		patterns = slices.Replace(patterns, i, i+1, choices...)
	}
	return patterns, nil
}

// findInputs returns the files at the locations that the settings choose. There may be
// none only if the settings give the columns.
func findInputs(ctx context.Context, e *env.Env, opener storage.Opener, locations []string, s *settings) ([]*input, error) {
	if s.Messages != nil {
		return []*input{s.Messages.input()}, nil
	}
	if s.Listed != nil {
		return listedInputs(s.Listed, s.AlsoSurveyed), nil
	}
	return finder{env: e, opener: opener, settings: s}.findAll(ctx, locations)
}

func (f finder) findAll(ctx context.Context, locations []string) ([]*input, error) {
	s := f.settings
	var inputs []*input
	for _, location := range locations {
		found, err := f.findAny(ctx, location)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found...)
	}
	found := len(inputs)
	inputs = slices.DeleteFunc(inputs, s.filter.rejects)
	if len(inputs) == 0 && s.Columns == nil && f.landing == nil {
		return nil, deltaerr.CannotInferSchema.Errorf("none of the %d files at %s has a name and a time that the options ask for; with a schema that gives no rows", found, locations[0])
	}
	if i := slices.IndexFunc(inputs, func(in *input) bool { return !utf8.ValidString(in.key) }); i >= 0 {
		return nil, deltaerr.InvalidArgument.Errorf("the name %q is not UTF-8; rename the file", inputs[i].name)
	}
	return inputs, f.setFolders(ctx, inputs)
}

// findAny is like find for a location that may have alternatives in braces.
func (f finder) findAny(ctx context.Context, location string) ([]*input, error) {
	inputs, notFound := f.find(ctx, location)
	foundNone := errors.Is(notFound, deltaerr.PathNotFound) || notFound == nil && len(inputs) == 0
	literal, rest := f.landing.cutLiteral(location)
	if !foundNone || !innermostBraces.MatchString(rest) {
		return inputs, notFound
	}
	locations, err := alternatives(rest)
	if err != nil {
		return nil, err
	}
	for _, one := range locations {
		found, err := f.find(ctx, literal+one)
		if err != nil && !errors.Is(err, deltaerr.PathNotFound) {
			return nil, err
		}
		if err == nil {
			notFound = nil
		}
		inputs = append(inputs, found...)
	}
	if len(inputs) == 0 {
		return nil, notFound
	}
	return inOrderOnce(inputs), nil
}

func inOrderOnce(inputs []*input) []*input {
	slices.SortFunc(inputs, func(a, b *input) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(inputs, func(a, b *input) bool { return a.name == b.name })
}

// setFolders settles which folders give the files columns.
func (f finder) setFolders(ctx context.Context, inputs []*input) error {
	if f.settings.Folders == NoPartitions {
		for _, in := range inputs {
			in.folders = ""
		}
		return nil
	}
	if f.settings.BasePath == "" {
		return nil
	}
	if err := place.CheckNoQuery(f.settings.BasePath); err != nil {
		return err
	}
	base, err := f.opener(ctx, f.settings.BasePath)
	if err != nil {
		return err
	}
	for _, in := range inputs {
		key, ok := place.Within(base.Location(), in.location)
		if !ok {
			return deltaerr.InvalidOptions.Errorf("%s is not below the base path %s", in.name, base.Location())
		}
		in.folders = path.Dir(key)
	}
	return nil
}

// IsCurrent reports whether the source's locations still give the same files, unchanged.
func (src *Source) IsCurrent(ctx context.Context, opener storage.Opener) bool {
	quiet := *src.env
	quiet.Logger = slog.New(slog.DiscardHandler)
	now, err := findInputs(ctx, &quiet, opener, src.locations, src.settings)
	return err == nil && slices.EqualFunc(src.inputs, now, func(a, b *input) bool {
		return a.name == b.name && a.size == b.size && a.modified.Equal(b.modified)
	})
}
