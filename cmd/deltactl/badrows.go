package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deltastore/deltastore/delta"
)

func addBadRowsFlag(cmd *cobra.Command) {
	cmd.Flags().String("bad-rows", "", "put the records that cannot be parsed, or break a rule, in this `table`, and load the rest")
}

// badRowsTable returns nil without the flag.
func (a *app) badRowsTable(ctx context.Context, cmd *cobra.Command) (*delta.Table, error) {
	flag := cmd.Flag("bad-rows")
	switch {
	case !flag.Changed:
		return nil, nil
	case strings.TrimSpace(flag.Value.String()) == "":
		return nil, usagef("--bad-rows is empty; give a table or leave the flag out")
	}
	return a.destination(ctx, flag.Value.String())
}

// printLoad prints the result of a load, with the count of its bad rows if it has a table for them.
func (a *app) printLoad(ctx context.Context, result *delta.Frame, bad *delta.Table, count int64) error {
	if bad != nil {
		result = result.WithColumn("num_bad_rows", "CAST(? AS BIGINT)", count)
	}
	a.noteBadRows(bad, count)
	return a.print(ctx, result)
}

func (a *app) noteBadRows(bad *delta.Table, count int64) {
	if count == 1 {
		a.notef("1 bad row is in %s", bad)
	} else if count > 1 {
		a.notef("%d bad rows are in %s", count, bad)
	}
}
