package main

import (
	"context"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltastore/deltastore/delta"
)

func (a *app) vacuumCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vacuum TABLE",
		Short: "Delete the files that no retained version needs",
		Long: `Delete the files that no retained version needs, and those of crashed writers.

Versions older than the retention can then no longer be read or restored.`,
		Example: `  deltactl vacuum silver.orders --dry-run
  deltactl vacuum silver.orders --retain 30d
  deltactl vacuum silver.orders --retain 0h --force`,
		SuggestFor: []string{"gc", "clean", "prune"},
	}
	var opts delta.VacuumOptions
	flags := cmd.Flags()
	flags.Func("retain", "keep what versions within this `duration` need, such as 36h or 30d (default the table's, or 7d)", func(text string) error {
		d, err := parseDuration(text)
		opts.Retain = &d
		return err
	})
	flags.BoolVar(&opts.DryRun, "dry-run", false, "list the files, and delete nothing")
	flags.BoolVar(&opts.Force, "force", false, "allow a retention shorter than the table's")
	flags.StringVar(&opts.UserMetadata, "user-metadata", "", "`text` to keep in the table's history")

	return a.onTable(cmd, func(ctx context.Context, t *delta.Table, _ []string) error {
		result, err := t.Vacuum(ctx, opts)
		if err != nil {
			return err
		}
		if err := a.print(ctx, result.Frame()); err != nil || !opts.DryRun {
			return err
		}
		a.notef("vacuum would delete %s, %s in all", count(int64(len(result.Files)), "file"), size(totalSize(result)))
		return nil
	})
}

func totalSize(result delta.VacuumResult) (bytes int64) {
	for _, file := range result.Files {
		bytes += file.Size
	}
	return bytes
}

// parseDuration adds days, weeks and units in words to Go's durations. It refuses
// 6m, which a user who means months would find to be minutes too late.
func parseDuration(text string) (time.Duration, error) {
	units := map[string]time.Duration{
		"second": time.Second, "min": time.Minute, "minute": time.Minute, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
	match := regexp.MustCompile(`^([0-9.]+) *([a-z]+?)s?$`).FindStringSubmatch(strings.ToLower(text))
	if match != nil && match[2] == "m" {
		return 0, usagef("write min for minutes, and months as days")
	}
	if match != nil && units[match[2]] != 0 {
		if n, err := strconv.ParseFloat(match[1], 64); err == nil && n*float64(units[match[2]]) < math.MaxInt64 {
			return time.Duration(n * float64(units[match[2]])), nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, usagef("give a number and a unit, as in 36h, 7d or 2w")
	}
	return d, nil
}
