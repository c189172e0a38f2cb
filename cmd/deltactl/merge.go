package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/deltastore/deltastore/delta"
)

func (a *app) mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge TABLE FILE... --on A,B",
		Short: "Update the rows whose keys are in files, and insert the rest",
		Long: `Update the rows whose keys are in the files and insert the rest, in one commit.

FILE is as for write. NULL keys match each other. For any other kind of merge,
use MERGE INTO in deltactl sql.`,
		Example: `  deltactl merge silver.orders updates.csv --on order_id
  deltactl merge silver.orders events.jsonl --on order_id --latest-by changed_at --merge-schema
  deltactl merge silver.orders events.jsonl --on order_id --latest-by seq --delete-when "op = 'delete'"
  deltactl merge silver.prices prices.csv --on sku --latest-by changed_at --keep-history
  deltactl merge silver.orders topic.jsonl --on order_id --envelope debezium
  deltactl merge customers snapshot.parquet --on id --delete-missing --create`,
		SuggestFor:        []string{"upsert"},
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeTable,
	}
	var opts delta.UpsertOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	addUpsertFlags(cmd, &opts)
	must(cmd.MarkFlagRequired("on"))
	flags.BoolVar(&opts.DeleteMissing, "delete-missing", false, "delete the rows whose keys are not in the files")
	addAllowEmptyFlag(cmd, &opts.AllowEmpty)
	flags.BoolVar(&opts.MergeSchema, "merge-schema", false, "add the columns that the table lacks, and let the files lack some")
	flags.BoolVar(&opts.Create, "create", false, "create the table if it does not exist")
	addTableFlags(cmd, &opts.PartitionBy, &opts.Properties)
	addBadRowsFlag(cmd)
	addCommitFlags(cmd, &opts.CommitOptions)
	input := addInputFlags(cmd)

	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := requireText(cmd, "delete-when"); err != nil {
			return err
		}
		open := a.table
		if opts.Create {
			open = a.destination
		}
		t, err := open(ctx, args[0])
		if err != nil {
			return err
		}
		bad, err := a.badRowsTable(ctx, cmd)
		if err != nil {
			return err
		}
		opts.BadRows = bad
		rows, err := input.read(args[1:])
		if err != nil {
			return err
		}
		result, err := t.Upsert(ctx, rows, opts)
		if err != nil {
			return err
		}
		return a.printLoad(ctx, result.Frame(), bad, result.BadRows)
	})
	return cmd
}

// addUpsertFlags adds the flags that say how rows are applied by key.
func addUpsertFlags(cmd *cobra.Command, opts *delta.UpsertOptions) {
	flags := cmd.Flags()
	addListFlag(cmd, &opts.On, "on", "`columns` of the key")
	flags.StringVar(&opts.LatestBy, "latest-by", "", "of rows with one key, the table's too, take that whose `column` is greatest")
	flags.StringVar(&opts.DeleteWhen, "delete-when", "", "with --latest-by, a row that meets this `condition` deletes its key")
	flags.Func("remember-deletes", "keep a deleted key's older changes out for this `duration`, such as 36h or 30d (default 7d)", func(text string) (err error) {
		opts.RememberDeletes, err = parseDuration(text)
		if err == nil && opts.RememberDeletes == 0 {
			return errors.New("it must be more than 0")
		}
		return err
	})
	flags.BoolVar(&opts.ForgetDeletes, "forget-deletes", false, "first forget the deletions that the table remembers")
	flags.BoolVar(&opts.KeepHistory, "keep-history", false, "keep every state of a key as a row, with valid_from and valid_to")
	flags.StringVar(&opts.Envelope, "envelope", "", "read the files as change events in this `format`: debezium")
	completeWith(cmd, "envelope", "debezium")
	flags.BoolVar(&opts.Partial, "partial", false, "let the files lack columns, which updated rows keep; adds none")
}
