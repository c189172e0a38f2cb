package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
)

// folderFlags are those of deltactl ingest for a folder.
type folderFlags struct{ options folder.Options }

func (f *folderFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.FileColumn, "file-column", "", "add a `column` with each row's file")
	flags.StringVar((*string)(&f.options.Changed), "changed", "report", "`choice` for a file that has changed since it was loaded: report, load or skip")
	flags.Func("settle", "load a file once it has been left alone for this `duration` (default 1s)", func(text string) (err error) {
		f.options.Settle, err = time.ParseDuration(text)
		if err != nil || f.options.Settle < 0 {
			return errors.New("give a time such as 200ms, 10s or 5m")
		}
		if f.options.Settle == 0 {
			f.options.Settle = -1
		}
		return nil
	})
	flags.Func("file-order", "load new files in the `order` of their time or name (default time)", func(text string) error {
		if text != "time" && text != "name" {
			return errors.New("choose time or name")
		}
		f.options.ByName = text == "name"
		return nil
	})
	flags.IntVar(&f.options.BatchFiles, "batch-files", 0, "commit after this `number` of files (default 1000)")
}

func (f *folderFlags) open(_ context.Context, location string, c *ingestCommand) (ingest.Source, error) {
	if c.isSet("--file-column") && f.options.FileColumn == "" {
		return nil, usagef("--file-column is empty; give a name or leave the flag out")
	}
	f.options.Files = c.input.options
	return folder.New(location, f.options), nil
}
