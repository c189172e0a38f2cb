"""Feeds tables from a real Kafka while deltactl is killed and the broker restarts.

KAFKA_KILLS=200 asks for the full run, and KAFKA_SEED for other moments.
"""

import json
import os
import random
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from harness import ROOT, Deltactl, EngineError, read_with_delta_rs
from kafka_server import Kafka, running

KILLS = int(os.environ.get("KAFKA_KILLS", "8"))
SEED = int(os.environ.get("KAFKA_SEED", "1"))
TOPIC = "orders"
MOST_RECORDS = 60
COLUMNS = ["--key-column", "key", "--partition-column", "part", "--offset-column", "at", "--time-column", "made"]
# The flags of each table that the topic feeds.
TABLES = {"appended": COLUMNS, "keyed": ["--on", "id"]}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kafka]:
    with running(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@dataclass
class Load:
    """A producer of rows and tombstones, which aborts a transaction in four."""

    kafka: Kafka
    partitions: int = 2
    aborted: int = 0
    stop: threading.Event = field(default_factory=threading.Event)
    hold: threading.Event = field(default_factory=threading.Event)
    held: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Keeps a transaction open, and then lets it abort.

        The broker must not crash while it ends one. If it then loads the transaction before a partition has its leader
        again, it takes that for deleted and writes no marker there. The next commit makes the aborted records count.
        """
        self.hold.set()
        try:
            assert self.held.wait(120)
            yield
        finally:
            self.hold.clear()

    def connect(self) -> Producer:
        producer = Producer(self.kafka.settings(transactional_id="load", compression_type="lz4", linger_ms=2))
        producer.init_transactions(120)
        return producer

    def run(self) -> None:
        rng = random.Random(SEED)
        producer, partitions = self.connect(), self.partitions
        while not self.stop.wait(0.02):
            if partitions != self.partitions:
                partitions = self.partitions
                producer.list_topics(TOPIC, timeout=120)
            try:
                self.transact(producer, rng, partitions)
            except KafkaException:
                producer = self.connect()  # That ends the transaction which the restart broke.

    def transact(self, producer: Producer, rng: random.Random, partitions: int) -> None:
        holds = self.hold.is_set()
        commits = rng.random() > 0.25 and not holds
        producer.begin_transaction()
        records = rng.randint(1, MOST_RECORDS)
        for _ in range(records):
            key = rng.randrange(600)
            partition = key % partitions  # So most keys move when the topic grows.
            value = json.dumps({"id": key, "n": rng.getrandbits(60), "committed": commits})
            producer.produce(TOPIC, None if rng.random() < 0.1 else value, str(key), partition=partition)
        producer.flush(120)
        while holds and self.hold.is_set():
            self.held.set()
            time.sleep(0.02)
        if commits:
            producer.commit_transaction(120)
        else:
            producer.abort_transaction(120)
            self.aborted += records


def read_topic(kafka: Kafka, partitions: int) -> list[Any]:
    """Returns the committed messages as librdkafka reads them."""
    consumer = Consumer(kafka.settings(group_id="check", enable_auto_commit=False, enable_partition_eof=True))
    consumer.assign([TopicPartition(TOPIC, partition, 0) for partition in range(partitions)])
    messages = []
    ended: set[int | None] = set()
    while len(ended) < partitions:
        message = consumer.poll(60)
        assert message is not None
        if (error := message.error()) is None:
            messages.append(message)
        else:
            assert error.code() == KafkaError._PARTITION_EOF, error
            ended.add(message.partition())
    consumer.close()
    return messages


class Follower:
    """One deltactl ingest --follow."""

    def __init__(self, deltactl: Deltactl, *args: str) -> None:
        command = [str(deltactl.binary), "--warehouse", str(deltactl.warehouse), *args, "--format", "jsonl"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def await_commit(self) -> None:
        assert self.process.stdout is not None
        # Nothing but a kill ends a read of a pipe.
        timer = threading.Timer(180, self.process.kill)
        timer.start()
        line = self.process.stdout.readline()
        timer.cancel()
        assert line, self.process.communicate()[1].decode()

    def end(self, how: signal.Signals) -> None:
        self.process.send_signal(how)
        errors = self.process.communicate(timeout=120)[1].decode()
        assert self.process.returncode == (0 if how == signal.SIGTERM else -how), errors


def follow(deltactl: Deltactl, table: str, kafka: Kafka, size: str = "1MiB") -> Follower:
    flags = ["--follow", "--batch-delay", "30ms", "--batch-size", size, *TABLES[table]]
    return Follower(deltactl, "ingest", table, kafka.url(TOPIC), *flags)


@pytest.fixture
def followers() -> Iterator[list[Follower]]:
    started: list[Follower] = []
    yield started
    for follower in started:
        follower.process.kill()


def kill_many(deltactl: Deltactl, load: Load, followers: list[Follower]) -> None:
    rng = random.Random(SEED)
    kafka = load.kafka
    for kill in range(KILLS):
        table = rng.choice(list(TABLES))
        size = rng.choice(["4KiB", "1MiB"])  # A small batch ends within a transaction.
        copies = [follow(deltactl, table, kafka, size) for _ in range(2 if kill % 4 == 3 else 1)]
        followers += copies
        disturbs = kill in (KILLS // 3, KILLS // 2)
        # Most kills fall among commits, and the rest while a run starts.
        if len(copies) == 1 and (disturbs or rng.random() < 0.8):
            copies[0].await_commit()
        if kill == KILLS // 3:
            kafka.grow(TOPIC, load.partitions + 1)
            load.partitions += 1
        time.sleep(rng.uniform(0, 0.3 * len(copies)))
        for copy in copies:
            copy.end(signal.SIGKILL)
        if kill == KILLS // 2:
            restart_under_followers(deltactl, load, followers)


def restart_under_followers(deltactl: Deltactl, load: Load, followers: list[Follower]) -> None:
    kafka = load.kafka
    survivors = {table: follow(deltactl, table, kafka) for table in TABLES}
    followers += survivors.values()
    for survivor in survivors.values():
        survivor.await_commit()
    with load.open_transaction():
        kafka.kill()
        kafka.start()
        kafka.wait()
    for table, survivor in survivors.items():
        before = newest_commit(deltactl, table)
        deadline = time.monotonic() + 180
        while newest_commit(deltactl, table) < before + 2:
            assert survivor.process.poll() is None, survivor.process.communicate()[1].decode()
            assert time.monotonic() < deadline, f"{table} got nothing after the restart"
            time.sleep(0.1)
        survivor.end(signal.SIGTERM)


def location(deltactl: Deltactl, table: str) -> Path:
    return next(deltactl.warehouse.rglob(f"{table}/_delta_log")).parent


def newest_commit(deltactl: Deltactl, table: str) -> int:
    return max(int(path.name[:20]) for path in (location(deltactl, table) / "_delta_log").glob("[0-9]*.json"))


def test_tables_equal_the_topic_after_kills(deltactl: Deltactl, kafka: Kafka, followers: list[Follower]) -> None:
    load = Load(kafka)
    kafka.create(TOPIC, load.partitions)
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(load.run)
        try:
            kill_many(deltactl, load, followers)
        finally:
            load.stop.set()
            producing.result()
    load.connect()  # It waits for the last transaction's markers.
    for table, flags in TABLES.items():
        deltactl.run("ingest", table, kafka.url(TOPIC), *flags)

    appended = []
    keyed: dict[int, Any] = {}
    for m in sorted(read_topic(kafka, load.partitions), key=lambda m: m.timestamp()[1]):
        if m.value() is None:
            keyed.pop(int(m.key()), None)
            continue
        row = json.loads(m.value())
        assert row["committed"], "the broker has lost an abort"
        keyed[row["id"]] = row
        appended.append((m.partition(), m.offset(), m.key().decode(), m.timestamp()[1], row["id"], row["n"]))
    assert load.aborted > 0
    assert {row[0] for row in appended} == {0, 1, 2}

    stored = read_with_delta_rs(location(deltactl, "appended")).to_pylist()
    millis = [round(row["made"].timestamp() * 1000) for row in stored]
    found = [(r["part"], r["at"], r["key"], made, r["id"], r["n"]) for r, made in zip(stored, millis, strict=True)]
    assert sorted(found) == sorted(appended)
    stored = read_with_delta_rs(location(deltactl, "keyed")).to_pylist()
    assert sorted(stored, key=lambda row: row["id"]) == [keyed[key] for key in sorted(keyed)]
    for table in TABLES:
        deltactl.run("verify", table)
    print(f"{KILLS} kills, {len(appended)} rows, {len(keyed)} keys, {load.aborted} aborted records")


def test_offsets_that_were_deleted_are_an_error(deltactl: Deltactl, kafka: Kafka) -> None:
    kafka.create("short", 1)
    producer = Producer(kafka.settings())
    for n in range(4):
        producer.produce("short", json.dumps({"n": n}))
        producer.flush()
        if n == 0:
            deltactl.run("ingest", "t", kafka.url("short"))
    admin = AdminClient(kafka.settings())
    for deleting in admin.delete_records([TopicPartition("short", 0, 3)]).values():
        deleting.result()
    with pytest.raises(EngineError, match=r"offsets 1 to 2 were deleted.*--skip-lost"):
        deltactl.run("ingest", "t", kafka.url("short"))
    deltactl.run("ingest", "t", kafka.url("short"), "--skip-lost")
    assert deltactl.sql("SELECT n FROM t ORDER BY n")["n"].to_pylist() == [0, 3]


class Registry(BaseHTTPRequestHandler):
    """A schema registry that has one schema, under any id."""

    def do_GET(self) -> None:
        schema = {"type": "record", "name": "Payment", "fields": [{"name": "id", "type": "long"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"schema": json.dumps(schema)}).encode())


@pytest.fixture
def registry() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_manuals_commands_run(deltactl: Deltactl, kafka: Kafka, registry: str, followers: list[Follower]) -> None:
    born = {"field": "born", "type": "int32", "name": "org.apache.kafka.connect.data.Date"}
    user = {"type": "struct", "fields": [{"field": "id", "type": "int32"}, born]}
    topics: dict[str, list[str | bytes]] = {
        "clicks": ['{"amount": 10}'],
        "users": [json.dumps({"schema": user, "payload": {"id": 1, "born": day}}) for day in (0, 1)],
        "shop.public.orders": ['{"op": "c", "source": {"lsn": 1}, "after": {"order_id": 7}}'],
        "payments": [b"\0\0\0\0\1\6"],
    }
    producer = Producer(kafka.settings())
    for topic, values in topics.items():
        kafka.create(topic, 1)
        for value in values:
            producer.produce(topic, value)
    producer.flush()

    commands = (ROOT / "docs/kafka.md").read_text().split("```sh\n")[1].split("```")[0]
    commands = commands.replace("localhost:8081", registry).replace("localhost", kafka.address)
    password = "dummy-secret"
    for command in commands.replace("http://", f"http://reader:{password}@").splitlines():
        args = shlex.split(command)[1:]
        if "--follow" in args:
            followers.append(Follower(deltactl, *args))
            followers[-1].await_commit()
            followers[-1].end(signal.SIGTERM)
        else:
            deltactl.run(*args)

    def rows(table: str, *columns: str) -> list[Any]:
        return [tuple(row[c] for c in columns) for row in read_with_delta_rs(location(deltactl, table)).to_pylist()]

    assert rows("clicks", "amount") == [(Decimal("10.00"),)]
    assert rows("users", "id", "born") == [(1, date(1970, 1, 2))]
    assert rows("orders", "order_id") == [(7,)]
    assert rows("payments", "id") == [(3,)]
    assert not any(password.encode() in path.read_bytes() for path in deltactl.warehouse.rglob("*") if path.is_file())
