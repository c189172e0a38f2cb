"""Times loading JSON from a real Kafka beside a Python consumer that feeds delta-rs, and the delay of --follow."""

import argparse
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.json
from confluent_kafka import Consumer, Producer, TopicPartition
from deltalake import CommitProperties, Transaction, WriterProperties, write_deltalake

from harness import ROOT, read_with_delta_rs
from kafka_server import Kafka, running

PARTITIONS = 4
# With so few, starting up is most of the work, and the peer's is not timed.
FEW_RECORDS = 1_000
# The peer commits as often as deltactl does by default, which counts 64 more bytes for each record.
BATCH_BYTES = 128 << 20
RECORD_OVERHEAD = 64
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "at": pa.timestamp("us", "UTC"),
        "user": pa.string(),
        "kind": pa.string(),
        "page": pa.string(),
        "amount": pa.float64(),
        "mobile": pa.bool_(),
    }
)
LOADS_HEADER = "| Records | Topic's codec | deltactl | Its CPU | Python and delta-rs | Its CPU | Speed-up | Target |"
DDL = "id bigint, at timestamp, user string, kind string, page string, amount double, mobile boolean"


def event(rng: random.Random, number: int) -> str:
    return json.dumps(
        {
            "id": number,
            "at": datetime.fromtimestamp(1.7e9 + number / 100, UTC).isoformat(timespec="milliseconds"),
            "user": f"user-{rng.randrange(1_000_000)}",
            "kind": rng.choice(["view", "click", "cart", "order"]),
            "page": f"/products/{rng.randrange(50_000)}?from={rng.choice(['mail', 'search', 'ad'])}",
            "amount": rng.randrange(100_000) / 100,
            "mobile": rng.random() < 0.6,
        },
        separators=(",", ":"),
    )


def fill(kafka: Kafka, topic: str, records: int, codec: str) -> None:
    kafka.create(topic, PARTITIONS)
    rng = random.Random(1)
    producer = Producer(kafka.settings(compression_type=codec, linger_ms=20, enable_idempotence=True))
    for number in range(records):
        producer.produce(topic, event(rng, number), partition=number % PARTITIONS)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def write_batch(table: Path, chunks: list[bytes], offsets: dict[int, int]) -> None:
    parsing = pyarrow.json.ParseOptions(explicit_schema=SCHEMA)
    rows = pa.concat_tables(pyarrow.json.read_json(pa.BufferReader(chunk), parse_options=parsing) for chunk in chunks)
    positions = [Transaction(f"partition-{partition}", offset) for partition, offset in offsets.items()]
    write_deltalake(
        table,
        rows,
        mode="append",
        writer_properties=WriterProperties(compression="ZSTD", compression_level=1),
        commit_properties=CommitProperties(app_transactions=positions),
    )


def load_with_python(settings: dict[str, Any], topic: str, records: int, table: Path) -> tuple[float, float]:
    """Returns its seconds on the clock and on the CPU, without the imports. As in deltactl, a batch commits with its
    offsets while the next is fetched. No Python runs for a record but the call that takes its value."""
    began = time.perf_counter()
    cpu_began = time.process_time()
    consumer = Consumer(settings)
    partitions = [TopicPartition(topic, partition, 0) for partition in range(PARTITIONS)]
    consumer.assign(partitions)
    chunks: list[bytes] = []
    size = 0
    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        while records > 0:
            messages: list[Any] = consumer.consume(min(records, 10_000), 60)
            assert messages, "the topic ended early"
            records -= len(messages)
            chunks.append(b"\n".join([message.value() for message in messages]))
            size += len(chunks[-1]) + RECORD_OVERHEAD * len(messages)
            if size >= BATCH_BYTES or records == 0:
                offsets = {p.partition: p.offset for p in consumer.position(partitions) if p.offset >= 0}
                if writing:
                    writing.result()
                writing = writer.submit(write_batch, table, chunks, offsets)
                chunks, size = [], 0
    assert writing
    writing.result()
    seconds = time.perf_counter() - began
    cpu = time.process_time() - cpu_began
    consumer.close()
    return seconds, cpu


def time_python(kafka: Kafka, topic: str, records: int, table: Path) -> tuple[float, float]:
    # By default librdkafka pauses for a second whenever its queue is full.
    tuning = {"fetch_queue_backoff_ms": 5, "queued_min_messages": 500_000, "max_partition_fetch_bytes": 4 << 20}
    settings = kafka.settings(group_id="bench", enable_auto_commit=False, **tuning)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(load_with_python, settings, topic, records, table).result()


def ingest_command(binary: Path, table: Path, url: str) -> list[str]:
    return [str(binary), "--warehouse", str(table.parent / "warehouse"), "ingest", str(table), url, "--format", "jsonl"]


def time_deltactl(binary: Path, url: str, table: Path) -> tuple[float, float]:
    """Returns the seconds of the whole command, on the clock and on the CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    began = time.perf_counter()
    subprocess.run([*ingest_command(binary, table, url), "--schema", DDL], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - began
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def read(table: Path) -> pa.Table:
    return read_with_delta_rs(table).select(SCHEMA.names).cast(SCHEMA).sort_by("id")


def cells(*seconds: float) -> str:
    return " | ".join(f"{value:.3f} s" for value in seconds)


def compare_loads(kafka: Kafka, binary: Path, folder: Path, args: argparse.Namespace, records: int) -> str:
    topic = f"events-{uuid.uuid4()}"
    fill(kafka, topic, records, args.codec)
    ours, theirs = [], []
    # The first round warms the broker, and is the one whose tables are compared.
    for run in range(args.runs + 1):
        ours.append(time_deltactl(binary, kafka.url(topic), folder / "ours"))
        theirs.append(time_python(kafka, topic, records, folder / "theirs"))
        if run == 0:
            rows = read(folder / "ours")
            assert rows.num_rows == records
            assert rows.equals(read(folder / "theirs")), "the tables differ"
        shutil.rmtree(folder / "ours")
        shutil.rmtree(folder / "theirs")
    seconds, cpu = (statistics.median(column) for column in zip(*ours[1:], strict=True))
    peer, peer_cpu = (statistics.median(column) for column in zip(*theirs[1:], strict=True))
    return f"| {records:,} | {args.codec} | {cells(seconds, cpu, peer, peer_cpu)} | {peer / seconds:.2f} |"


def produce_steadily(kafka: Kafka, topic: str, rate: int, seconds: float) -> list[float]:
    """Returns when each record was handed to the producer."""
    rng = random.Random(1)
    producer = Producer(kafka.settings(enable_idempotence=True))
    sent: list[float] = []
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        for number in range(len(sent), int(elapsed * rate)):
            sent.append(time.monotonic())
            producer.produce(topic, event(rng, number), partition=number % PARTITIONS)
        producer.poll(0)
        time.sleep(0.005)
    producer.flush()
    return sent


def measure_delay(kafka: Kafka, binary: Path, table: Path, args: argparse.Namespace, flags: list[str]) -> str:
    """A record counts as readable when deltactl has printed its version, which delta-rs then reads."""
    kafka.create(table.name, PARTITIONS)
    command = [*ingest_command(binary, table, kafka.url(table.name)), "--schema", DDL, "--follow", *flags]
    commits: list[tuple[float, dict[str, Any]]] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower, ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: commits.extend((time.monotonic(), json.loads(line)) for line in follower.stdout or []))
        try:
            sent = produce_steadily(kafka, table.name, args.rate, args.seconds)
            deadline = time.monotonic() + 120
            while sum(commit["num_inserted_rows"] for _, commit in commits) < len(sent):
                assert follower.poll() is None, "deltactl has failed"
                assert time.monotonic() < deadline, "records are missing"
                time.sleep(0.1)
        finally:
            follower.send_signal(signal.SIGTERM)
    delays: list[float] = []
    seen = pa.array([], pa.int64())
    for printed, commit in commits:
        ids = read_with_delta_rs(table, commit["version"])["id"].combine_chunks()
        fresh = ids.filter(pyarrow.compute.invert(pyarrow.compute.is_in(ids, seen)))
        delays += [printed - sent[number] for number in fresh.to_pylist()]
        seen = ids
    assert len(delays) == len(sent)
    cuts = statistics.quantiles(delays, n=100)
    return f"| {' '.join(flags) or 'append'} | {args.rate:,} | {cells(cuts[49], cuts[98], max(delays))} | 2 s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000, help="how many to load")
    parser.add_argument("--codec", default="lz4", choices=["none", "lz4", "snappy", "zstd", "gzip"], help="the topic's")
    parser.add_argument("--runs", type=int, default=3, help="timed loads of each engine")
    parser.add_argument("--rate", type=int, default=10_000, help="records a second, for --follow")
    parser.add_argument("--seconds", type=float, default=30, help="how long to follow; 0 leaves that out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        binary = Path(os.environ.get("DELTACTL", folder / "deltactl"))
        if not binary.exists():
            build = ["go", "build", "-o", str(binary), "./cmd/deltactl"]
            subprocess.run(build, cwd=ROOT, env=os.environ | {"GOFLAGS": "-buildvcs=false -trimpath"}, check=True)
        with running(folder) as kafka:
            print(LOADS_HEADER)
            print("|---|---|---|---|---|---|---|---|")
            print(compare_loads(kafka, binary, folder, args, args.records), "3x |")
            print(compare_loads(kafka, binary, folder, args, FEW_RECORDS), "|")
            if args.seconds > 0:
                print("\n| --follow | Records a second | Median | 99th percentile | Longest | Target |")
                print("|---|---|---|---|---|---|")
                print(measure_delay(kafka, binary, folder / "appended", args, []))
                print(measure_delay(kafka, binary, folder / "keyed", args, ["--on", "id"]))


if __name__ == "__main__":
    main()
