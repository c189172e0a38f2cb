package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/deltastore/deltastore/delta"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore TABLE (--version N | --timestamp T)",
		Short: "Take a table back to an earlier version",
		Long: `Take a table back to the rows, schema and properties of an earlier version.

The restore is a new version, so it can be undone by another.`,
		Example: `  deltactl restore silver.orders --version 1
  deltactl restore silver.orders --timestamp '2024-03-01 12:00:00' --dry-run`,
		SuggestFor: []string{"rollback", "undo", "revert"},
	}
	var opts delta.RestoreOptions
	version := addTravelFlags(cmd, "restore")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "check and print what would change, and commit nothing")
	addCommitFlags(cmd, &opts.CommitOptions)

	return a.onTable(cmd, func(ctx context.Context, t *delta.Table, _ []string) error {
		to, err := version.travel(a.zone)
		if err != nil {
			return err
		}
		if to == (delta.Travel{}) {
			return usagef("give --version or --timestamp; deltactl history lists both")
		}
		result, err := t.Restore(ctx, to, opts)
		if err != nil {
			return err
		}
		switch {
		case result.Replayed:
			a.notef("nothing was committed, because the table already records version %d of %q", opts.Txn.Version, opts.Txn.App)
		case opts.DryRun:
			a.notef("this is what restoring version %d would do; nothing was committed", result.Restored)
		case !result.Committed:
			a.notef("nothing was committed, because the table is at version %d", result.Restored)
		}
		return a.print(ctx, result.Frame())
	})
}
