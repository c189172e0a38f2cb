package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/schema"
)

func (a *app) writeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "write TABLE FILE...",
		Short: "Load files into a table",
		Long: `Load files into a table, in one commit.

FILE is CSV, TSV, JSON, Parquet or Arrow; a folder or pattern of them; or - for
standard input. Text may be compressed with gzip or zstd. A new table takes the
types that hold every value, and an existing one has text parsed as its own.`,
		Example: `  deltactl write silver.orders orders.csv --partition-by day
  deltactl write silver.orders 'inbox/*.csv' --mode append --merge-schema
  deltactl write silver.orders fixed.csv --mode overwrite --replace-where "day = '2024-03-01'"
  deltactl write sales export.csv --date-format dd/MM/yyyy --dry-run`,
		SuggestFor:        []string{"load", "import", "create", "append", "insert"},
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeTable,
	}
	var opts delta.WriteOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	mode := flags.String("mode", "error", "`mode` for a table that exists: error, append, overwrite or ignore")
	completeWith(cmd, "mode", "error", "append", "overwrite", "ignore")
	addTableFlags(cmd, &opts.PartitionBy, &opts.Properties)
	addListFlag(cmd, &opts.ClusterBy, "cluster-by", "`columns` that optimize keeps a new table ordered by")
	flags.BoolVar(&opts.MergeSchema, "merge-schema", false, "add the columns that the table lacks")
	flags.BoolVar(&opts.OverwriteSchema, "overwrite-schema", false, "on overwrite, replace the schema and partitioning too")
	flags.StringVar(&opts.ReplaceWhere, "replace-where", "", "on overwrite, replace only the rows that meet this `condition`")
	flags.BoolVar(&opts.DynamicPartitions, "dynamic-partitions", false, "on overwrite, replace only the partitions that receive rows")
	addAllowEmptyFlag(cmd, &opts.AllowEmpty)
	addBadRowsFlag(cmd)
	dryRun := flags.Bool("dry-run", false, "check every row and print the schema that would result, but write nothing")
	addCommitFlags(cmd, &opts.CommitOptions)
	input := addInputFlags(cmd)

	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		modes := map[string]delta.SaveMode{"error": delta.ErrorIfExists, "append": delta.Append, "overwrite": delta.Overwrite, "ignore": delta.Ignore}
		chosen, ok := modes[strings.ToLower(*mode)]
		if !ok {
			return usagef("there is no --mode %q; choose error, append, overwrite or ignore", *mode)
		}
		opts.Mode = chosen
		if err := requireText(cmd, "replace-where"); err != nil {
			return err
		}
		t, err := a.destination(ctx, args[0])
		if err != nil {
			return err
		}
		opts.BadRows, err = a.badRowsTable(ctx, cmd)
		if err != nil {
			return err
		}
		rows, err := input.read(args[1:])
		if err != nil {
			return err
		}
		if *dryRun {
			s, err := t.PreviewWrite(ctx, rows, opts)
			if err != nil {
				return err
			}
			return a.print(ctx, schemaFrame(s))
		}
		result, err := t.Write(ctx, rows, opts)
		if err != nil {
			return err
		}
		if opts.Mode == delta.Ignore && !result.Committed && !result.Replayed {
			a.notef("nothing was written, because %s exists", t)
		}
		return a.printLoad(ctx, result.Frame(), opts.BadRows, result.BadRows)
	})
	return cmd
}

// requireText refuses an empty condition. It is most often an unset variable of
// the shell, and taken for no condition it would touch every row.
func requireText(cmd *cobra.Command, flag string) error {
	if f := cmd.Flag(flag); f.Changed && strings.TrimSpace(f.Value.String()) == "" {
		return usagef("--%s is empty; give a condition or leave the flag out", flag)
	}
	return nil
}

func schemaFrame(s schema.Schema) *delta.Frame {
	type row struct {
		Column   string `delta:"column"`
		Type     string `delta:"type"`
		Nullable bool   `delta:"nullable"`
	}
	rows := make([]row, len(s))
	for i, f := range s {
		rows[i] = row{Column: f.Name, Type: f.Type.String(), Nullable: f.Nullable}
	}
	return delta.FromSlice(rows)
}
