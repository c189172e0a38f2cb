"""Replication from a real PostgreSQL is killed again and again, and must lose and repeat nothing.

POSTGRES_KILLS=200 asks for the full run, and POSTGRES_SEED for other moments.
"""

import json
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from harness import ROOT, Deltactl, read_with_delta_rs, rows
from postgres_server import Postgres, start_postgres
from spark import Spark

KILLS = int(os.environ.get("POSTGRES_KILLS", 10))
SEED = int(os.environ.get("POSTGRES_SEED", 1))
# These are the tables of churn.sql.
BALANCED = ["documents", "ledger", "ranks", "stock"]
# A new column beside a TRUNCATE looks like one that filled the rows, so the ledger would be copied again.
WIDENED = ["documents", "ranks", "stock"]
TABLES = [*BALANCED, "pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers"]


@pytest.fixture
def postgres() -> Iterator[Postgres]:
    with start_postgres() as server:
        server.sql((ROOT / "interop/postgres/churn.sql").read_text())
        yield server


@contextmanager
def running(postgres: Postgres, command: Sequence[str], log: Path) -> Iterator[Callable[[], None]]:
    """Runs a command that must not end until it is killed, and yields the check of that."""
    with log.open("w") as output, subprocess.Popen(command, env=postgres.env, stdout=output, stderr=output) as process:

        def check_alive() -> None:
            assert process.poll() is None, log.read_text()

        try:
            yield check_alive
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL, log.read_text()


def pgbench_command(folder: Path, seed: int) -> list[str]:
    command = ["pgbench", "--no-vacuum", "--client=3", "--rate=300", "--time=86400", f"--random-seed={seed}"]
    for table in BALANCED:
        script = folder / f"{table}.sql"
        script.write_text(f"\\set n random(1, 10000)\nSELECT setseed(:n / 1e4);\nCALL churn_{table}(:n);\n")
        command.append(f"--file={script}")
    return [*command, "--builtin=tpcb-like@2"]


def add_column(postgres: Postgres, table: str, name: str) -> None:
    """Adds it between changes of one transaction."""
    postgres.sql(f"""
        LOCK {table};
        CALL churn_{table}(7);
        ALTER TABLE {table} ADD {name} int;
        UPDATE {table} SET {name} = amount WHERE amount <= 0;
        CALL churn_{table}(12)""")


def source_rows(postgres: Postgres, table: str, schema: pa.Schema) -> pa.Table:
    lines = postgres.sql(f"SELECT row_to_json(t) FROM {table} t").splitlines()
    # Only a float can be -0.
    records = [json.loads(line, parse_int=lambda text: -0.0 if text == "-0" else int(text)) for line in lines]
    assert list(records[0]) == schema.names
    parsers: dict[pa.DataType, Callable[[str], object]] = {
        pa.float64(): float,
        pa.timestamp("us"): datetime.fromisoformat,
    }
    for field in schema:
        if parse := parsers.get(field.type):
            for record in records:
                if record[field.name] is not None:
                    record[field.name] = parse(record[field.name])
    return pa.Table.from_pylist(records, schema)


def check_equal(postgres: Postgres, table: Path) -> None:
    replica = read_with_delta_rs(table)
    assert rows(replica) == rows(source_rows(postgres, table.name, replica.schema)), table.name
    # A second copy would hide whatever had gone wrong before it.
    *later, _ = [commit["operation"] for commit in DeltaTable(table).history()]
    assert set(later) - {"OPTIMIZE"} == {"MERGE"}, table.name


def ingest_command(deltactl: Deltactl, postgres: Postgres, tables: Sequence[str]) -> list[str]:
    command = [str(deltactl.binary), "--warehouse", str(deltactl.warehouse)]
    return [*command, "ingest", "shop.*", postgres.url, "--from", ",".join(tables)]


def wait_until(is_done: Callable[[], bool], check_alive: Callable[[], None]) -> None:
    deadline = time.monotonic() + 120
    while not is_done():
        check_alive()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_tables_equal_their_sources_after_kills(
    postgres: Postgres, deltactl: Deltactl, spark: Spark, tmp_path: Path
) -> None:
    postgres.run("pgbench", "--initialize", "--quiet")
    postgres.sql("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
    chance = random.Random(SEED)
    folder = deltactl.warehouse / "shop.db"
    ingest = ingest_command(deltactl, postgres, TABLES)

    def count_commits() -> int:
        return len(list(folder.glob("*/_delta_log/*.json")))

    def run_and_kill(number: int) -> None:
        with ExitStack() as copies:
            before = count_commits()
            for copy in range(chance.choice([1, 1, 2])):
                flags = ["--follow", "--batch-delay", chance.choice(["50ms", "200ms"])]
                log = tmp_path / f"run-{number}-{copy}.log"
                check_alive = copies.enter_context(running(postgres, ingest + flags, log))
            # However slow the machine, most kills must come among commits, and not as a run starts.
            if chance.random() < 0.7:
                wait_until(lambda: count_commits() > before, check_alive)
            columns, since_last = divmod(number, max(KILLS // 20, 3))
            if since_last == 1:
                add_column(postgres, WIDENED[columns % len(WIDENED)], f"added_{columns}")
            time.sleep(chance.uniform(0, 0.6))

    def wait_for_commits(check_alive: Callable[[], None]) -> None:
        """Waits for a change that is made from now on."""
        renumber = "UPDATE documents SET id = nextval('ids') WHERE id = (SELECT min(id) FROM documents)"
        mark = int(postgres.sql(f"LOCK documents; {renumber} RETURNING id"))
        table = folder / "documents"
        wait_until(lambda: DeltaTable.is_deltatable(str(table)), check_alive)
        wait_until(lambda: read_with_delta_rs(table, where=f"id >= {mark}").num_rows > 0, check_alive)

    # One run must ride out a crash of the server, which then sends again what was acknowledged.
    with ExitStack() as survivor:
        with running(postgres, pgbench_command(tmp_path, SEED), tmp_path / "pgbench-1.log"):
            for number in range(KILLS // 2):
                run_and_kill(number)
            check_alive = survivor.enter_context(running(postgres, [*ingest, "--follow"], tmp_path / "survivor.log"))
            wait_for_commits(check_alive)
        postgres.run("pg_restart", "immediate")
        with running(postgres, pgbench_command(tmp_path, SEED + 1), tmp_path / "pgbench-2.log"):
            wait_for_commits(check_alive)
            survivor.close()
            for number in range(KILLS // 2, KILLS):
                run_and_kill(number)
    # A killed client's last transaction may still be running.
    postgres.sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'pgbench'")
    postgres.run(*ingest)

    for table in TABLES:
        check_equal(postgres, folder / table)
    for table in BALANCED:
        assert rows(spark.sql(f"SELECT * FROM delta.`{folder / table}`")) == rows(read_with_delta_rs(folder / table))
        for version in range(DeltaTable(folder / table).version() + 1):
            amounts = read_with_delta_rs(folder / table, version)["amount"].to_pylist()
            assert sum(amounts) == 0, f"version {version} of {table} has part of a transaction"


def test_a_column_that_is_sent_before_queries_see_it(postgres: Postgres, deltactl: Deltactl, tmp_path: Path) -> None:
    """Every commit is in that state for a moment, and stays there while it waits for a standby."""
    ingest = ingest_command(deltactl, postgres, ["stock"])
    postgres.run(*ingest)
    postgres.sql("ALTER SYSTEM SET synchronous_standby_names = absent")
    postgres.sql("ALTER SYSTEM SET synchronous_commit = local")
    postgres.run("pg_restart", "fast")
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    alter = "SET synchronous_commit = on; ALTER TABLE stock ADD added int; UPDATE stock SET added = 1"
    with (
        running(postgres, [*ingest, "--follow"], tmp_path / "ingest.log") as check_alive,
        subprocess.Popen(["psql", "--no-psqlrc", "--quiet", "--command", alter], env=postgres.env),
    ):
        try:
            wait_until(lambda: bool(postgres.sql(f"SELECT pid {waiting}")), check_alive)
            time.sleep(2)  # Time to misjudge the change.
        finally:
            postgres.sql(f"SELECT pg_cancel_backend(pid) {waiting}")
        table = deltactl.warehouse / "shop.db/stock"
        wait_until(lambda: "added" in read_with_delta_rs(table).column_names, check_alive)
    check_equal(postgres, table)


def test_a_run_ends_if_a_new_column_waits_for_it(postgres: Postgres, deltactl: Deltactl) -> None:
    """The run waits to see the column, whose commit waits for the run as if that were a standby."""
    command = [*ingest_command(deltactl, postgres, ["stock"]), "--follow"]
    alter = "ALTER TABLE stock ADD added int; UPDATE stock SET added = 1"
    with ExitStack() as started:
        ingest = started.enter_context(subprocess.Popen(command, env=postgres.env, stderr=subprocess.PIPE, text=True))
        started.callback(ingest.kill)
        table = deltactl.warehouse / "shop.db/stock"
        wait_until(lambda: DeltaTable.is_deltatable(str(table)), lambda: None)
        postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        postgres.sql("SELECT pg_reload_conf()")
        wait_until(lambda: postgres.sql("SELECT sync_state FROM pg_stat_replication") == "sync\n", lambda: None)
        client = started.enter_context(subprocess.Popen(["psql", "--no-psqlrc", "--command", alter], env=postgres.env))
        started.callback(client.kill)
        _, errors = ingest.communicate(timeout=60)
    assert ingest.returncode > 0
    assert "synchronous_standby_names" in errors
