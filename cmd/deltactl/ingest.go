package main

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/storage"
)

// sourceFlags are those of one kind of source.
type sourceFlags interface {
	addFlags(flags *pflag.FlagSet)
	// open checks the flags and returns the source, or nil if they ask for other work, which
	// it has done. It may change c.options. No error quotes the location, which may hold a password.
	open(ctx context.Context, location string, c *ingestCommand) (ingest.Source, error)
}

// A sourceKind is a kind of SOURCE.
type sourceKind struct {
	// name is for messages, as in "a folder".
	name string
	// schemes are those of its URLs. The last kind has none, and takes all other locations.
	schemes []string
	flags   sourceFlags
	// readsFiles and takesKey say whether the flags for reading files, and merge's, apply.
	readsFiles, takesKey bool
	// alsoTakes names single flags of those groups, or of another kind, that apply.
	alsoTakes []string
}

func sourceKinds() []sourceKind {
	return []sourceKind{
		{name: "PostgreSQL", schemes: []string{"postgres", "postgresql"}, flags: new(postgresFlags)},
		kafkaKind(),
		{name: "a folder", flags: new(folderFlags), readsFiles: true, takesKey: true},
	}
}

// An ingestCommand is one run of deltactl ingest.
type ingestCommand struct {
	app *app
	cmd *cobra.Command
	// target is the argument TABLE.
	target  string
	options ingest.Options
	upsert  delta.UpsertOptions
	input   *inputFlags

	kinds []sourceKind
	// These name the flags that only some kinds of source take.
	keyFlags, fileFlags []string
	ownFlags            map[string][]string
}

func (a *app) ingestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ingest TABLE SOURCE",
		Short: "Load what is new in a folder, a database or a topic, exactly once",
		Long: `Load what is new in a source, exactly once, and print a row for each commit.

SOURCE is a folder or pattern, postgres://HOST/DB, or kafka://HOST/TOPIC. The table
remembers how far it has read, so the command can be killed and run again at any time.
Rows are appended, or with --on applied by key. With PostgreSQL, TABLE may be DB.*.`,
		Example: `  deltactl ingest bronze.orders inbox/
  deltactl ingest silver.orders 'inbox/*.jsonl' --on order_id --latest-by changed_at --follow
  deltactl ingest orders postgres://replicator@db.example.com/shop --from public.orders --follow
  deltactl ingest events kafka://broker.example.com:9092/events --follow`,
		SuggestFor:        []string{"replicate", "sync", "consume", "watch"},
		Args:              ingestArgs,
		ValidArgsFunction: a.completeTable,
	}
	c := &ingestCommand{app: a, cmd: cmd, kinds: sourceKinds(), ownFlags: map[string][]string{}}
	c.addFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A signal lets the batch finish, and its row be printed.
		signalled := cmd.Context()
		cmd.SetContext(context.WithoutCancel(signalled))
		return a.action(func(ctx context.Context, args []string) error {
			return c.run(ctx, signalled, args[0], args[1])
		})(cmd, args)
	}
	return cmd
}

// ingestArgs is like [argsAsInUse], but quotes no argument, as any may hold a password.
func ingestArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 2 {
		return usagef("there are %d arguments, where TABLE and SOURCE are expected; put quotes around a pattern, so that the shell leaves it alone", len(args))
	}
	return argsAsInUse(cmd, args)
}

func (c *ingestCommand) addFlags() {
	flags := c.cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&c.options.Follow, "follow", false, "wait for more until interrupted")
	flags.Func("batch-size", "commit after about this `size` of input (default 128MiB, or an eighth of the memory limit if less)", func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes == 0 || bytes > math.MaxInt64/2 {
			return errors.New("give a size such as 64MiB")
		}
		c.options.BatchBytes = int64(bytes)
		return nil
	})
	flags.Func("batch-delay", "let a record wait this `duration` for others to share its commit (default 500ms)", func(text string) (err error) {
		c.options.BatchDelay, err = time.ParseDuration(text)
		if err != nil || c.options.BatchDelay <= 0 {
			return errors.New("give a time such as 200ms, 10s or 5m")
		}
		return nil
	})
	flags.BoolVar(&c.options.StartOver, "start-over", false, "forget how far the source was read, and load all of it again")
	flags.BoolVar(&c.options.MergeSchema, "merge-schema", false, "add the columns that the table lacks")
	addBadRowsFlag(c.cmd)
	addTableFlags(c.cmd, &c.options.PartitionBy, &c.options.Properties)
	addUserMetadataFlag(c.cmd, &c.options.CommitOptions)
	c.keyFlags = c.flagsAddedBy(func() { addUpsertFlags(c.cmd, &c.upsert) })
	c.fileFlags = c.flagsAddedBy(func() { c.input = addInputFlags(c.cmd) })
	c.fileFlags = slices.DeleteFunc(c.fileFlags, func(flag string) bool { return flag == "--clean-names" })
	for _, kind := range c.kinds {
		c.ownFlags[kind.name] = c.flagsAddedBy(func() { kind.flags.addFlags(flags) })
	}
}

func (c *ingestCommand) flagsAddedBy(add func()) []string {
	before := len(flagNames(c.cmd))
	add()
	return flagNames(c.cmd)[before:]
}

func (c *ingestCommand) isSet(flag string) bool {
	return c.cmd.Flags().Changed(strings.TrimPrefix(flag, "--"))
}

func (c *ingestCommand) kindOf(location string) sourceKind {
	takesIt := func(kind sourceKind) bool {
		return kind.schemes == nil || slices.Contains(kind.schemes, storage.Scheme(location))
	}
	return c.kinds[slices.IndexFunc(c.kinds, takesIt)]
}

// isConnectionString reports whether text is like jdbc:postgresql://HOST or host=HOST. It
// would be taken for a path, and an error about that would quote its password.
func isConnectionString(text string) bool {
	return storage.IsPath(text) && regexp.MustCompile(`(?i)://|(^|[\s?&;])(password|pwd)\s*=`).MatchString(text)
}

// checkFlags refuses those that a kind of source would ignore.
func (c *ingestCommand) checkFlags(kind sourceKind) error {
	var foreign []string
	if !kind.takesKey {
		foreign = append(foreign, c.keyFlags...)
	}
	if !kind.readsFiles {
		foreign = append(foreign, c.fileFlags...)
	}
	for _, other := range c.kinds {
		if other.name != kind.name {
			foreign = append(foreign, c.ownFlags[other.name]...)
		}
	}
	for _, flag := range foreign {
		if c.isSet(flag) && !slices.Contains(kind.alsoTakes, flag) {
			return usagef("%s does not apply to %s", flag, kind.name)
		}
	}
	if i := slices.IndexFunc(c.keyFlags, c.isSet); i >= 0 && !c.isSet("--on") {
		return usagef("%s needs --on, to name the columns of the key", c.keyFlags[i])
	}
	if err := requireText(c.cmd, "delete-when"); err != nil {
		return err
	}
	return c.input.invalid
}

func (c *ingestCommand) run(ctx, signalled context.Context, target, location string) error {
	c.target = target
	if kind := c.kindOf(target); kind.schemes != nil {
		return usagef("the first argument is the URL of %s; give TABLE first, and then SOURCE", kind.name)
	}
	if isConnectionString(target) || isConnectionString(location) {
		return usagef("an argument is a connection string of a form that is not supported; give SOURCE as postgres://HOST/DB or kafka://HOST/TOPIC")
	}
	kind := c.kindOf(location)
	if err := c.checkFlags(kind); err != nil {
		return err
	}
	if c.isSet("--on") {
		c.options.Upsert = &c.upsert
	}
	c.options.CleanNames = c.input.options.CleanNames
	bad, err := c.app.badRowsTable(ctx, c.cmd)
	if err != nil {
		return err
	}
	c.options.BadRows = bad
	source, err := kind.flags.open(ctx, location, c)
	if err != nil || source == nil {
		return err
	}

	stopping, stop := context.WithCancel(signalled)
	defer stop()
	c.options.Stop = stopping.Done()
	printer := c.app.printCommits(ctx, func() {
		// A load that will end is finished, though nobody reads its rows.
		if c.options.Follow {
			stop()
		}
	})
	c.options.OnCommit = printer.add
	if c.options.Follow {
		c.app.console.stopProgress()
	}
	result, err := c.feed(ctx, source)
	if err := printer.finish(err); err != nil {
		return err
	}
	c.app.noteBadRows(bad, result.BadRows)
	if !result.CaughtUp && !c.options.Follow {
		c.app.notef("stopped before catching up; the next run goes on from here")
	}
	return nil
}

// database returns DB if TABLE is DB.*.
func (c *ingestCommand) database() (name string, ok bool) {
	name, ok = strings.CutSuffix(c.target, ".*")
	return name, ok && !delta.IsLocation(c.target)
}

func (c *ingestCommand) feed(ctx context.Context, source ingest.Source) (ingest.Result, error) {
	if database, ok := c.database(); ok {
		return ingest.RunDatabase(ctx, c.app.warehouse, database, source, c.options)
	}
	t, err := c.app.destination(ctx, c.target)
	if err != nil {
		return ingest.Result{}, err
	}
	return ingest.Run(ctx, t, source, c.options)
}
