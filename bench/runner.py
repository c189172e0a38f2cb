"""Runs one row of the table on every engine, in turn and repeatedly."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

import check
from datasets import Inputs, cached
from job import Job, Measurement, table_properties
from rows import Plan, Row

OURS = "deltastore"
READS = {"scan", "scan-structs", "sql", "open", "history"}
EDITS = {"upsert", "update", "delete"}


@dataclass
class Result:
    runs: list[Measurement] = field(default_factory=list)
    # The size of the table's data files after a job that writes them.
    size: int = 0


@dataclass(frozen=True)
class Runner:
    worker: Path
    scratch: Path
    runs: int
    with_peers: bool
    profiles: Path | None
    # The S3 endpoint that delays each request, if one is running.
    slow_s3: str

    def call(self, engine: str, job: Job) -> Measurement:
        """Runs a job in a new process."""
        command = [str(self.worker)]
        if engine == OURS:
            job = replace(job, properties=job.properties | table_properties(job.codec))
        else:
            command = [sys.executable, str(Path(__file__).with_name("peers.py")), engine]
        env = os.environ | ({"AWS_ENDPOINT_URL": self.slow_s3} if self.slow_s3 else {})
        done = subprocess.run(
            command, input=json.dumps(asdict(job)), stdout=subprocess.PIPE, text=True, env=env, check=True
        )
        return Measurement(**json.loads(done.stdout))

    def base(self, engine: str, table: Job | Path, inputs: Inputs, codec: str) -> Path:
        """Returns the table that an engine starts from. Ours are not kept, as our writer may have changed."""
        if isinstance(table, Path):
            return table
        job = replace(table, codec=codec)
        name = hashlib.sha256(repr(job).encode()).hexdigest()[:12]
        writer, folder = (OURS, self.scratch / "tables") if engine == OURS else ("delta-rs", inputs.folder)
        return cached(folder / f"table-{name}", lambda path: self.call(writer, replace(job, table=str(path))))

    def prepare(self, engine: str, row: Row, plan: Plan, inputs: Inputs, codec: str) -> Job:
        """Returns the plan's job, with a table that the job may change."""
        tables = {name: str(self.base(engine, job, inputs, codec)) for name, job in plan.tables.items()}
        base = plan.table and self.base(engine, plan.table, inputs, codec)
        table = self.scratch / "table"
        retire(table)
        location = str(table)
        if row.on_s3:
            location = "s3://test/table"
            s3 = pyarrow.fs.S3FileSystem(
                endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"]
            )
            s3.delete_dir_contents("test/table", missing_dir_ok=True)
            for path in files(base) if base else []:
                pyarrow.fs.copy_files(f"{base}/{path}", f"test/table/{path}", destination_filesystem=s3)
        elif base and plan.job.op in READS:
            location = str(base)
        elif base:
            subprocess.run(["cp", "--archive", "--link", base, table], check=True)
        os.sync()  # One engine's unflushed pages must not slow the next one's fsync.
        return replace(plan.job, table=location, tables=tables, codec=codec)

    def measure(self, row: Row, inputs: Inputs, codec: str) -> tuple[dict[str, Result], float | None]:
        """Returns each engine's results, ours first, and the floor in seconds."""
        plan = row.plan(inputs, codec)
        entrants = {OURS: (OURS, plan)}
        if self.with_peers:
            entrants |= {peer: (peer, plan) for peer in row.peers}
            if row.baseline:
                entrants[row.baseline[0]] = (OURS, replace(plan, job=replace(plan.job, **row.baseline[1])))
        results = {name: Result() for name in entrants}
        answers, floor = {}, None
        # The first round warms the page cache, and is checked in place of being timed.
        for run in range(self.runs + 1):
            for name, (engine, own) in entrants.items():
                job = self.prepare(engine, row, own, inputs, codec)
                if run == 0:
                    before = files(Path(job.table))
                    answers[name] = self.answer(engine, job, row, results[name])
                    if name == OURS and self.with_peers and not row.on_s3:
                        floor = min(self.call(OURS, self.floor_job(job, before)).seconds for _ in range(2))
                    continue
                if self.profiles and name == OURS:
                    job = replace(
                        job, profile=str(self.profiles / f"{row.name}-{inputs.folder.name}-{codec}-{run}.prof")
                    )
                results[name].runs.append(self.call(engine, job))
            if len(set(answers.values())) > 1:
                raise SystemExit(f"{row.name} on {inputs.folder.name}: the engines disagree: {answers}")
        return results, floor

    def answer(self, engine: str, job: Job, row: Row, result: Result) -> check.Fingerprint:
        output = self.scratch / "rows.arrow"
        output.unlink(missing_ok=True)
        count = self.call(engine, replace(job, output=str(output) if self.with_peers else "")).count
        if job.op not in READS and not row.log_only:
            result.size = check.data_bytes(job.table)
        if not self.with_peers or job.op in {"open", "history"}:
            return (count,)
        if job.op in READS:
            return check.of_rows(pa.ipc.open_stream(pa.memory_map(str(output))))
        if row.log_only:
            return check.of_log(job.table)
        return check.of_table(job.table, from_text=job.source.endswith((".csv", ".jsonl")))

    def floor_job(self, job: Job, before: set[Path]) -> Job:
        """Returns the I/O and compression that a job, which we have just run, cannot do without."""
        table = Path(job.table)
        old = [table / path for path in before] + [
            Path(t) / path for t in job.tables.values() for path in files(Path(t))
        ]
        log = [path for path in old if path.parent.name == "_delta_log"]
        reads = [path for path in old if path.suffix == ".parquet" and path.parent.name != "_delta_log"]
        columns = job.columns if job.op in {"scan", "upsert"} else []
        if job.op in {"update", "delete", "sql"}:
            columns = [name for path in reads for name in pq.read_schema(path).names if name in job.sql]
        if job.op == "history":
            reads = [path for path in log if path.suffix == ".json"]
        elif job.op in {"open", "restore", "checkpoint"}:
            reads = [path for path in log if path.suffix == ".parquet"]
        elif job.op == "scan" and job.sql and not job.columns:  # A lookup needs the log and one file.
            reads = log + reads[:1]
        elif job.op == "write":
            reads = [Path(job.source)]
        retire(self.scratch / "floor")
        return Job(
            "floor",
            table=str(self.scratch / "floor"),
            reads=[str(path) for path in reads],
            columns=columns,
            writes=[str(table / path) for path in files(table) - before],
            compress=job.op not in EDITS,
        )


def retire(table: Path) -> None:
    """Frees a used table's bytes and moves it aside. After deletions, ext4 is slow to create files."""
    if table.exists():
        for path in files(table):
            if (table / path).stat().st_nlink == 1:
                os.truncate(table / path, 0)
        table.rename(tempfile.mkdtemp(dir=table.parent))


def files(folder: Path) -> set[Path]:
    return {Path(parent, name).relative_to(folder) for parent, _, names in os.walk(folder) for name in names}
