package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/fileoption"
	"github.com/deltastore/deltastore/internal/landing"
	"github.com/deltastore/deltastore/internal/place"
	"github.com/deltastore/deltastore/internal/suggest"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/storage"
)

// options returns what the statement's clauses say, whatever the table.
func (s copyInto) options() (opts table.CopyOptions, err error) {
	if err := s.readFormatOptions(&opts); err != nil {
		return opts, err
	}
	for _, setting := range settingsOf(s.CopyOptions) {
		if err := setCopyOption(&opts, setting); err != nil {
			return opts, err
		}
	}
	opts.Files.ByName = true
	return opts, s.chooseFiles(&opts.Files)
}

func settingsOf(options map[string]string) (settings []fileoption.Setting) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		settings = append(settings, fileoption.Setting{Name: name, Value: options[name]})
	}
	return settings
}

func (s copyInto) readFormatOptions(opts *table.CopyOptions) (err error) {
	if sniff.Format(s.Format).Reader() == "" {
		return deltaerr.UnsupportedFeature.Errorf("FILEFORMAT = %.60s is not supported; choose CSV, JSON, PARQUET, ARROW, TEXT or BINARYFILE", strings.ToUpper(s.Format))
	}
	var settings []fileoption.Setting
	for _, setting := range settingsOf(s.FormatOptions) {
		// No query can do this, since it could not tell of the files or read them later.
		if !strings.EqualFold(setting.Name, "ignoreCorruptFiles") {
			settings = append(settings, setting)
		} else if opts.SkipsCorrupt, err = isOn(setting); err != nil {
			return err
		}
	}
	read, err := fileoption.Parse(fileoption.WithSparkDefaults(s.Format, settings))
	read.KeepEmptyRows = true
	read.NumbersColumns = true
	read.Wording = fileoption.Wording("set FORMAT_OPTIONS ('%s' = %s)")
	opts.Files.Read = read
	return err
}

func setCopyOption(opts *table.CopyOptions, setting fileoption.Setting) (err error) {
	switch strings.ToLower(setting.Name) {
	case "force":
		opts.Files.Force, err = isOn(setting)
	case "mergeschema":
		opts.Write.MergeSchema, err = isOn(setting)
	case "changedfiles":
		opts.Files.Changed = landing.Choice(strings.ToLower(setting.Value))
		err = opts.Files.Changed.Check()
	default:
		hint := suggest.Hint(setting.Name, []string{"force", "mergeSchema", "changedFiles"})
		if _, err := fileoption.Find(setting.Name); err == nil {
			hint = "; it belongs in FORMAT_OPTIONS"
		}
		return deltaerr.InvalidOptions.Errorf("COPY_OPTIONS has no option %s%s", setting.Name, hint)
	}
	return err
}

func isOn(setting fileoption.Setting) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(setting.Value))
	if err != nil {
		return false, setting.MustBe("true or false")
	}
	return on, nil
}

// chooseFiles puts FILES and PATTERN below the source, whose folders still give columns.
func (s copyInto) chooseFiles(files *landing.Options) error {
	source := s.Source.Location
	if source == "" {
		return deltaerr.InvalidArgument.At(s.Source.Pos, "the files' location is empty")
	}
	if err := place.CheckNoQuery(source); err != nil {
		return err
	}
	below := s.Files
	if s.Pattern != "" {
		below = []string{s.Pattern}
		if storage.Scheme(source) != "" {
			// In a URL, a ? would be taken for the start of a query, and refused.
			below[0] = strings.ReplaceAll(s.Pattern, "?", "[^\x00]")
		}
	}
	if below == nil {
		files.Locations = []string{source}
		return nil
	}
	files.Below = fileformat.Below{Source: strings.TrimSuffix(source, "/") + "/", Named: s.Pattern == ""}
	for _, name := range below {
		if slices.Contains(strings.Split(name, "/"), "..") {
			return deltaerr.InvalidArgument.Errorf("%q leads out of the source; FILES and PATTERN name files below it", name)
		}
		files.Locations = append(files.Locations, files.Below.Source+strings.TrimPrefix(name, "/"))
	}
	if !files.Below.SourceIsPattern() && files.Read.Folders != fileformat.NoPartitions {
		files.Read.BasePath = cmp.Or(files.Read.BasePath, source)
	}
	return nil
}

// wordCopyAdvice is the [deltaerr.Wording] of the options that COPY INTO has.
func wordCopyAdvice(option deltaerr.Option, value string) string {
	const layout = "set COPY_OPTIONS ('%s' = '%s')"
	switch option {
	case deltaerr.MergeSchema:
		return fmt.Sprintf(layout, "mergeSchema", "true")
	case deltaerr.Force:
		return fmt.Sprintf(layout, "force", "true")
	case deltaerr.ChangedFiles:
		return fmt.Sprintf(layout, "changedFiles", value)
	}
	return ""
}
