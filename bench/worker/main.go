//go:build linux

// Worker is deltastore's side of bench/run. It reads one job as JSON, runs it
// through the public API, and prints what the timed part took.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"
)

// A job and a measurement are described in bench/job.py.
type job struct {
	Op, Table, Source, Bloom, SQL, Output, Profile string
	Properties, Tables                             map[string]string
	PartitionBy                                    []string `json:"partition_by"`
	Columns, Reads, Writes                         []string
	Number                                         int64
	Compress                                       bool
}

type measurement struct {
	Seconds float64 `json:"seconds"`
	CPU     float64 `json:"cpu"`
	Peak    int64   `json:"peak"`
	Count   int64   `json:"count"`
}

// work is the timed part of a job. It returns how many things it read.
type work func() (int64, error)

func main() {
	delayed := flag.String("delay", "", "in place of a job, pass requests on to this `URL` after 20 ms")
	flag.Parse()
	var err error
	if *delayed != "" {
		err = serveDelayed(*delayed)
	} else {
		err = run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	timed, err := j.prepare(ctx)
	if err != nil {
		return err
	}
	if j.Profile != "" {
		out, err := os.Create(j.Profile)
		if err != nil {
			return err
		}
		defer out.Close()
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	m, err := measure(timed)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(m)
}

func measure(timed work) (measurement, error) {
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil { // Resets the peak.
		return measurement{}, err
	}
	before, err := readUsage()
	if err != nil {
		return measurement{}, err
	}
	start := time.Now()
	count, err := timed()
	elapsed := time.Since(start)
	if err != nil {
		return measurement{}, err
	}
	after, err := readUsage()
	return measurement{elapsed.Seconds(), after.CPU - before.CPU, after.Peak - before.Peak, count}, err
}

// readUsage returns the process's CPU time and peak memory so far.
func readUsage() (measurement, error) {
	var usage syscall.Rusage
	status, err := os.ReadFile("/proc/self/status")
	if err := errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &usage)); err != nil {
		return measurement{}, err
	}
	var kib int64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kib)
	return measurement{CPU: float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9, Peak: kib << 10}, err
}

// serveDelayed prints the address of a proxy, and runs it until its input ends.
func serveDelayed(target string) error {
	to, err := url.Parse(target)
	if err != nil {
		return err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 256, ReadBufferSize: 256 << 10, WriteBufferSize: 256 << 10}
	proxy := &httputil.ReverseProxy{Transport: transport, BufferPool: make(buffers, 64), Rewrite: func(r *httputil.ProxyRequest) {
		time.Sleep(20 * time.Millisecond)
		r.SetURL(to)
		r.Out.Host = r.In.Host // It is part of the signature.
	}}
	server := httptest.NewServer(proxy)
	defer server.Close()
	fmt.Println(server.URL)
	_, _ = os.Stdin.Read(make([]byte, 1))
	return nil
}

// buffers are large, so that the proxy leaves the cores to the engines.
type buffers chan []byte

func (b buffers) Get() []byte {
	select {
	case buffer := <-b:
		return buffer
	default:
		return make([]byte, 512<<10)
	}
}

func (b buffers) Put(buffer []byte) {
	select {
	case b <- buffer:
	default:
	}
}
