"""Times deltastore beside its peers, and prints the results as Markdown."""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from fnmatch import fnmatch
from importlib.metadata import version
from itertools import product
from pathlib import Path
from statistics import median

from datasets import DATASETS, Inputs
from rows import ROWS, Row
from runner import OURS, Result, Runner

ROOT = Path(__file__).resolve().parent.parent
# These print lines of their own after the table.
EXTRAS = ("startup", "bloom-scale")
HEADER = ["Work", "Data", "Codec", "Ours", "CPU", "Floor", "Peers", "Speed-up", "Target", "Peak MiB", "File size"]


def options() -> argparse.Namespace:
    names = [row.name for row in ROWS] + list(EXTRAS)
    parser = argparse.ArgumentParser(
        prog="bench/run", usage="bench/run [ROW ...] [options]", description=__doc__, epilog="rows: " + " ".join(names)
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="names or patterns, such as 'upsert*' (default: all)")
    parser.add_argument("--data", nargs="+", choices=list(DATASETS), help="data sets (default: all)")
    parser.add_argument("--codec", nargs="+", choices=["zstd", "snappy"], help="(default: both)")
    parser.add_argument("--size", nargs="+", choices=["full", "small"], help="small is 10,000 rows (default: both)")
    parser.add_argument("--scale", type=float, help="multiplies the rows, files and commits of full size (default: 1)")
    parser.add_argument("--runs", type=int, help="timed runs of each engine (default: 5)")
    parser.add_argument("--quick", action="store_true", help="default to one data set, zstd, scale 0.1 and one run")
    parser.add_argument("--alone", action="store_true", help="leave out the peers, the floors and the checks")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="write our CPU profiles there; implies --alone")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deltastore" / "bench"
    parser.add_argument("--cache", type=Path, default=cache, metavar="DIR", help="holds inputs and tables")
    args = parser.parse_args()
    for pattern in args.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches {pattern!r}; the rows are {', '.join(names)}")
    args.rows = [name for name in names if any(fnmatch(name, pattern) for pattern in args.rows or ["*"])]
    args.codec = args.codec or ["zstd", "snappy"][: 1 if args.quick else 2]
    args.size = args.size or ["full", "small"][: 1 if args.quick else 2]
    args.scale = args.scale or (0.1 if args.quick else 1)
    args.runs = args.runs or (1 if args.quick else 5)
    args.cache = args.cache.resolve()
    return args


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def cells(row: Row, results: dict[str, Result], floor: float | None) -> list[str]:
    """Returns a line of the table from "Ours" on. Memory and size are beside those of the peer that sets the target."""
    seconds = {name: median(run.seconds for run in result.runs) for name, result in results.items()}
    peak = {name: max(median(run.peak for run in result.runs), 0) / 2**20 for name, result in results.items()}
    ours, size = seconds.pop(OURS), results[OURS].size
    start = [duration(ours), duration(median(run.cpu for run in results[OURS].runs)), duration(floor) if floor else ""]
    if not seconds:
        return [*start, "", "", "", f"{peak[OURS]:.0f}", f"{size / 1e6:.1f} MB" if size else ""]
    fastest = min(seconds, key=seconds.__getitem__)
    rival = fastest if row.against_fastest else next(iter(seconds))
    ratio = seconds[rival] / ours
    met = ratio >= row.target and (len(seconds) == 1 or ours < seconds[fastest])
    return [
        *start,
        ", ".join(f"{name} {duration(s)}" for name, s in seconds.items()),
        f"{ratio:.2f}x",
        f"{row.target:.2g}x, {'met' if met else '**missed**'}",
        f"{peak[OURS]:.0f} / {peak[rival]:.0f}",
        f"{size / results[rival].size - 1:+.0%}" if size else "",
    ]


def print_line(*line: str) -> None:
    print("|", " | ".join(line), "|", flush=True)


def print_table(args: argparse.Namespace, rows: list[Row], runner: Runner) -> None:
    print_line(*HEADER)
    print_line(*["---"] * len(HEADER))
    for name, size, codec in product(args.data or DATASETS, args.size, args.codec):
        inputs = Inputs(args.cache, DATASETS[name], args.scale, size == "small")
        for row in rows:
            skipped = (inputs.small and row.full_only) or (row.log_only and codec != args.codec[0])
            if skipped or name not in row.datasets[: 1 if args.quick and not args.data else None]:
                continue
            data = ("log", "") if row.log_only else (f"{name}, {inputs.rows():,} rows", codec)
            print_line(row.name, *data, *cells(row, *runner.measure(row, inputs, codec)))
        shutil.rmtree(runner.scratch / "tables", ignore_errors=True)


def build(package: str, folder: Path) -> Path:
    program = folder / Path(package).name
    subprocess.run(["go", "build", "-o", program, package], cwd=ROOT, check=True)
    return program


def print_startup(scratch: Path, runs: int) -> None:
    command = [str(build("./cmd/deltactl", scratch)), "--warehouse", str(scratch / "warehouse")]
    script = "CREATE TABLE t (id INT);" + "INSERT INTO t VALUES (1);" * 5
    subprocess.run([*command, "sql", script], stdout=subprocess.DEVNULL, check=True)
    times = []
    for _ in range(4 * runs + 1):
        start = time.perf_counter()
        subprocess.run([*command, "history", "t"], stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    print(
        f"\n`deltactl history` on a table of six commits, from start to exit: {duration(median(times))} (target 30 ms)."
    )


def describe_machine(args: argparse.Namespace) -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    go = subprocess.run(["go", "env", "GOVERSION"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    peers = ", ".join(f"{name} {version(name)}" for name in ("deltalake", "polars", "pyarrow", "duckdb"))
    machine = f"{len(os.sched_getaffinity(0))} cores of {cpu[0]}, {memory:.0f} GiB"
    return f"`{shlex.join(['bench/run', *sys.argv[1:]])}`: {machine}; {go.strip()}, {peers}; medians of {args.runs}.\n"


def main() -> None:
    args = options()
    rows = [row for row in ROWS if row.name in args.rows]
    needs_s3 = any(row.on_s3 for row in rows)
    if needs_s3 and "DELTASTORE_BENCH_S3" not in os.environ:
        # Never trust an endpoint of the user's: start again beside a server of our own.
        servers = str(ROOT / "interop/cloud/servers.sh")
        os.execve(servers, [servers, "s3", sys.executable, *sys.argv], os.environ | {"DELTASTORE_BENCH_S3": "1"})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the scratch folder is removed.
    args.cache.mkdir(parents=True, exist_ok=True)
    if args.profile:
        args.profile.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=args.cache)))
        worker, slow_s3 = build("./bench/worker", scratch), ""
        if needs_s3:
            command = [str(worker), "-delay", os.environ["AWS_ENDPOINT_URL"]]
            proxy = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            assert proxy.stdout
            slow_s3 = proxy.stdout.readline().strip()
        print(describe_machine(args), flush=True)
        if rows:
            print_table(
                args, rows, Runner(worker, scratch, args.runs, not (args.alone or args.profile), args.profile, slow_s3)
            )
        if "startup" in args.rows:
            print_startup(scratch, args.runs)
        if "bloom-scale" in args.rows:
            print(flush=True)
            subprocess.run(
                [build("./bench/lookup", scratch), f"-files={round(10_000 * args.scale)}", f"-dir={scratch}"],
                check=True,
            )


if __name__ == "__main__":
    main()
