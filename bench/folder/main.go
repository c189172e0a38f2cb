// Command folder measures how soon ingestion finds and loads a new file.
//
//	go run ./bench/folder
//
// It prints each figure beside its target, and fails if one is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
	"github.com/deltastore/deltastore/storage"
)

var (
	files    = flag.Int("files", 100_000, "number of files that are loaded already")
	runs     = flag.Int("runs", 7, "timed runs of listing and of loading")
	arrivals = flag.Int("arrivals", 300, "number of files that arrive while a run follows, ten a second")
	dir      = flag.String("dir", "", "where to put the files (default: the system's temporary folder)")
	profile  = flag.String("cpuprofile", "", "write a CPU profile of the last load to this file")
	child    = flag.String("child", "", "do one list or load in -dir; the command runs itself so")
)

const (
	mostRatio   = 2
	mostLatency = 2 * time.Second
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *files < 1 || *runs < 1 || *arrivals < 1 {
		log.Fatal("give at least one file, run and arrival")
	}
	work := map[string]func(context.Context) error{"": measure, "list": list, "load": load}[*child]
	if work == nil {
		log.Fatal("-child is list or load")
	}
	if err := work(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context) error {
	root, err := os.MkdirTemp(*dir, "folder")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	small, err := follow(ctx, filepath.Join(root, "small"), 0)
	if err != nil {
		return err
	}
	root = filepath.Join(root, "large")
	listing, loading, err := findOne(ctx, root)
	if err != nil {
		return err
	}
	large, err := follow(ctx, root, *files+*runs)
	if err != nil {
		return err
	}
	ratio := float64(loading) / float64(listing)
	fmt.Println("| Measure | Result | At most |\n|---|---|---|")
	fmt.Printf("| Finding and loading one new file among %d, to listing them | %.2fx: %.3f s to %.3f s | %dx |\n", *files, ratio, loading.Seconds(), listing.Seconds(), mostRatio)
	fmt.Printf("| Until 99%% of files are readable, in a new folder | %.2f s | %s |\n", small.Seconds(), mostLatency)
	fmt.Printf("| The same among %d loaded files | %.2f s | %s |\n", *files, large.Seconds(), mostLatency)
	if ratio > mostRatio || max(small, large) > mostLatency {
		return errors.New("a target was missed")
	}
	return nil
}

// put writes the file of a number.
func put(root string, number int, modified time.Time) error {
	name := filepath.Join(root, "in", fmt.Sprintf("orders-%07d.csv", number))
	if err := os.WriteFile(name, fmt.Appendf(nil, "id,note\n%d,some text\n", number), 0o666); err != nil {
		return err
	}
	return os.Chtimes(name, modified, modified)
}

func feed(ctx context.Context, root string, opts ingest.Options) (ingest.Result, error) {
	warehouse, err := delta.OpenWarehouse(ctx, filepath.Join(root, "warehouse"))
	if err != nil {
		return ingest.Result{}, err
	}
	table, err := warehouse.Destination(ctx, "orders")
	if err != nil {
		return ingest.Result{}, err
	}
	return ingest.Run(ctx, table, folder.New(filepath.Join(root, "in"), folder.Options{}), opts)
}

// findOne returns the median times of new processes that list the files, and that load one more.
func findOne(ctx context.Context, root string) (listing, loading time.Duration, err error) {
	if err := os.MkdirAll(filepath.Join(root, "in"), 0o777); err != nil {
		return 0, 0, err
	}
	settled := time.Now().Add(-time.Hour)
	for number := range *files {
		if err := put(root, number, settled); err != nil {
			return 0, 0, err
		}
	}
	if _, err := feed(ctx, root, ingest.Options{}); err != nil {
		return 0, 0, err
	}
	times := map[string][]time.Duration{}
	for run := range *runs {
		if err := put(root, *files+run, settled); err != nil {
			return 0, 0, err
		}
		for _, work := range []string{"list", "load"} {
			began := time.Now()
			out, err := exec.CommandContext(ctx, os.Args[0], "-child", work, "-dir", root, "-cpuprofile", *profile).CombinedOutput()
			if err != nil {
				return 0, 0, fmt.Errorf("%s: %w: %s", work, err, out)
			}
			times[work] = append(times[work], time.Since(began))
		}
	}
	return quantile(times["list"], 0.5), quantile(times["load"], 0.5), nil
}

// list gets each file's name, size and time, without which no change could be seen.
func list(ctx context.Context) error {
	store, err := storage.Open(ctx, filepath.Join(*dir, "in"))
	if err != nil {
		return err
	}
	_, err = storage.Collect(store.List(ctx, storage.ListOptions{}))
	return err
}

func load(ctx context.Context) error {
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	result, err := feed(ctx, *dir, ingest.Options{})
	if err == nil && result.Inserted != 1 {
		return fmt.Errorf("loaded %d rows in place of one", result.Inserted)
	}
	return err
}

// follow returns the time within which 99% of arriving files are committed. They load
// oldest first and have a row each, so the counts of rows tell which a commit holds.
func follow(ctx context.Context, root string, first int) (time.Duration, error) {
	if err := os.MkdirAll(filepath.Join(root, "in"), 0o777); err != nil {
		return 0, err
	}
	written := make(chan time.Time, *arrivals)
	stop := make(chan struct{})
	var waits []time.Duration
	onCommit := func(c ingest.Commit) {
		for range c.Inserted {
			waits = append(waits, time.Since(<-written))
		}
		if len(waits) == *arrivals {
			close(stop)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := feed(ctx, root, ingest.Options{Follow: true, Stop: stop, OnCommit: onCommit})
		ended <- err
	}()
	for i := range *arrivals {
		time.Sleep(100 * time.Millisecond)
		now := time.Now()
		written <- now
		if err := put(root, first+i, now); err != nil {
			return 0, err
		}
	}
	if err := <-ended; err != nil {
		return 0, err
	}
	return quantile(waits, 0.99), nil
}

func quantile(times []time.Duration, q float64) time.Duration {
	slices.Sort(times)
	return times[int(q*float64(len(times)))]
}
