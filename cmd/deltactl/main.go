// Deltactl loads, changes, queries and maintains Delta tables. It holds flags and
// printing only; the work is package delta's. Run deltactl --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // --timezone must work on a machine that has no zone files.

	"github.com/deltastore/deltastore/deltaerr"
	_ "github.com/deltastore/deltastore/storage/cloud" // s3://, gs:// and az://
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	// The first signal cancels the command, which cleans up; a second kills it.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	signal.Ignore(syscall.SIGPIPE)

	a := &app{console: newConsole(), releaseSignals: stop}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.console.stopProgress()
	if err == nil || isClosedPipe(err) {
		return 0
	}
	a.report(err)
	if !a.started || errors.Is(err, errUsage) {
		fmt.Fprintf(a.console.stderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitCode(err)
}

func (a *app) report(err error) {
	if exitCode(err) == exitInterrupted {
		fmt.Fprintln(a.console.stderr(), "interrupted")
		return
	}
	fmt.Fprintln(a.console.stderr(), "error:", escapeLines(err.Error()))
}

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exits gives the code of each kind of error. The first that matches counts.
var exits = []struct {
	kind    error
	code    int
	meaning string
}{
	{deltaerr.ErrCommitUnknown, 8, "the commit may or may not have landed"},
	{context.Canceled, exitInterrupted, "interrupted"},
	{deltaerr.ErrCorrupt, 9, "a file is damaged"},
	{deltaerr.ErrConflict, 7, "another writer won; it is safe to try again"},
	{deltaerr.ErrInvalid, 3, "bad SQL, value or input file"},
	{deltaerr.ErrNotFound, 4, "no such table, version or file"},
	{deltaerr.ErrExists, 5, "the table already exists"},
	{deltaerr.ErrSchemaMismatch, 6, "the rows do not fit the table's schema or constraints"},
	{deltaerr.ErrConstraint, 6, ""},
	{deltaerr.ErrUnsupported, 10, "an unsupported feature, or a limit passed"},
	{deltaerr.ErrLimit, 10, ""},
	{errUsage, exitUsage, "bad command line"},
}

func exitCode(err error) int {
	for _, e := range exits {
		if errors.Is(err, e.kind) {
			return e.code
		}
	}
	return exitFailure
}

// errUsage marks a fault in the command line that cobra cannot see.
var errUsage = errors.New("usage")

type usageError string

func (e usageError) Error() string { return string(e) }
func (usageError) Unwrap() error   { return errUsage }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// version is set by the linker for a release.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return version
}

// ballast is never touched, so it takes no memory. It makes the collector wait
// for tens of batches, where a small heap would have it run after every other.
var ballast []byte //nolint:unused // Being reachable is its use.

// tuneRuntime yields to GOGC and GOMEMLIMIT.
func tuneRuntime(memoryLimit int64) {
	const ballastBytes, headroom = 64 << 20, 256 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit + headroom + ballastBytes)
	}
	if os.Getenv("GOGC") == "" {
		// Setting it aside must not itself start a collection.
		percent := debug.SetGCPercent(-1)
		ballast = make([]byte, ballastBytes)
		debug.SetGCPercent(percent)
	}
}
