package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/storage"
)

func (a *app) sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql [STATEMENTS]",
		Short: "Run SQL, or start a SQL shell",
		Long: `Run statements in Spark's dialect, or with none start a shell.

Files and locations are named as csv.` + "`path`, json.`path`, parquet.`path` and\ndelta.`path`" + `.
Of several statements, formats other than table print only the last result.`,
		Example: `  deltactl sql "SELECT day, sum(amount) FROM silver.orders GROUP BY day"
  deltactl sql "DELETE FROM silver.orders WHERE NOT paid"
  deltactl sql -f nightly.sql
  deltactl sql`,
		SuggestFor:        []string{"query", "select", "shell", "delete", "update", "drop"},
		Args:              argsAsInUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var opts delta.CommitOptions
	file := cmd.Flags().StringP("file", "f", "", "read the statements from a `file`, or - for standard input")
	addCommitFlags(cmd, &opts)

	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		session := a.warehouse.Session()
		switch {
		case len(args) == 1 && *file != "":
			return usagef("give statements or --file, not both")
		case len(args) == 1:
			return a.runScript(ctx, session, opts, args[0])
		case *file == "" && terminalWidth(os.Stdin) > 0 && a.console.width() > 0 && a.file == nil:
			return a.shell(ctx, session, opts)
		}
		script, err := readScript(*file)
		if err != nil {
			return err
		}
		return a.runScript(ctx, session, opts, script)
	})
	return cmd
}

func readScript(name string) (_ string, err error) {
	if storage.Scheme(name) != "" {
		return "", usagef("--file takes a local file, not a URL")
	}
	file := os.Stdin
	if name != "" && name != "-" {
		if file, err = os.Open(name); os.IsNotExist(err) {
			return "", deltaerr.PathNotFound.Errorf("there is no file %s", name)
		} else if err != nil {
			return "", err
		}
		defer file.Close()
	}
	// One byte too many is enough for the parser to refuse.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), sql.MaxLength+1))
	return string(text), err
}

func (a *app) runScript(ctx context.Context, session *delta.Session, opts delta.CommitOptions, script string) error {
	var last *delta.Frame
	printed := false
	for result, err := range session.Script(ctx, opts, script) {
		if err != nil {
			return err
		}
		columns, err := result.Rows.Columns(ctx)
		if err != nil {
			return err
		}
		if len(columns) == 0 {
			continue
		}
		if !a.isTable() {
			last = result.Rows
			continue
		}
		if printed {
			fmt.Fprintln(a.out())
		}
		// The statements after this one run even if nobody is reading.
		if err := a.printStatement(ctx, result, columns); err != nil && !isClosedPipe(err) {
			return err
		}
		printed = true
		a.console.startProgress()
	}
	if last == nil {
		return nil
	}
	return a.printRows(ctx, last)
}

// printStatement prints a plan or a CREATE TABLE as the lines that it is.
func (a *app) printStatement(ctx context.Context, result delta.StatementResult, columns []string) error {
	if result.Committed {
		return a.print(ctx, result.Rows)
	}
	if slices.Equal(columns, []string{"plan"}) || slices.Equal(columns, []string{"createtab_stmt"}) {
		if texts, err := delta.Take[string](ctx, result.Rows, 2); err == nil && len(texts) == 1 {
			return a.printText(texts[0])
		}
	}
	return a.printRows(ctx, result.Rows)
}
