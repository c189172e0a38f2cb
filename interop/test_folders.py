"""A landing folder that fills while two copies of deltactl ingest are killed, or whose table another engine restores.

FOLDER_KILLS=200 asks for the full run.
"""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from deltalake import DeltaTable

from harness import Deltactl, EngineError, read_with_delta_rs
from spark import Spark

KILLS = int(os.environ.get("FOLDER_KILLS", "15"))
FILES_FOR_EACH_KILL = 4
ROWS = 200


@pytest.mark.parametrize("keyed", [False, True])
def test_each_file_loads_once_despite_kills(deltactl: Deltactl, tmp_path: Path, keyed: bool) -> None:
    chance = random.Random(17)
    inbox = tmp_path / "inbox"
    table = tmp_path / "table"
    inbox.mkdir()
    args = ["ingest", str(table), str(inbox), "--batch-files", "2", "--settle", "0"]
    if keyed:
        args += ["--on", "id"]
    expected: list[tuple[int, int]] = []

    def add_file() -> None:
        number = len(expected) // ROWS
        ids = chance.sample(range(5 * ROWS), ROWS)
        unfinished = inbox / "next.csv.part"
        unfinished.write_text("id,file\n" + "".join(f"{key},{number}\n" for key in ids))
        # Neither the names nor, without a key, the times are in order.
        modified = 1_700_000_000 + (number if keyed else chance.randrange(10**6))
        os.utime(unfinished, (modified, modified))
        unfinished.rename(inbox / f"{chance.getrandbits(64):x}.csv")
        expected.extend((key, number) for key in ids)

    def start() -> subprocess.Popen[str]:
        command = [str(deltactl.binary), f"--warehouse={deltactl.warehouse}", *args, "--follow", "--format=jsonl"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    copies = [start(), start()]
    try:
        # Only kills of copies that are at work show anything.
        add_file()
        deadline = time.monotonic() + 60
        while not (table / "_delta_log" / f"{0:020}.json").exists():
            assert time.monotonic() < deadline, "no copy has loaded the first file"
            time.sleep(0.05)
        for _ in range(KILLS):
            for _ in range(FILES_FOR_EACH_KILL):
                add_file()
            time.sleep(chance.uniform(0, 0.2))
            victim = copies.pop(chance.randrange(len(copies)))
            victim.kill()
            _, errors = victim.communicate()
            assert victim.returncode == -signal.SIGKILL, errors
            copies.append(start())
    finally:
        for copy in copies:
            copy.kill()
            copy.communicate()
    deltactl.run(*args)

    loaded = read_with_delta_rs(table).to_pydict()
    wanted = list(dict(expected).items()) if keyed else expected
    assert sorted(zip(loaded["id"], loaded["file"], strict=True)) == sorted(wanted)
    assert deltactl.table(*args).num_rows == 0


@pytest.mark.parametrize("engine", ["spark", "delta-rs"])
def test_their_restore_stops_ingestion(deltactl: Deltactl, spark: Spark, engine: str, tmp_path: Path) -> None:
    inbox = tmp_path / "inbox"
    table = tmp_path / "table"
    inbox.mkdir()
    for number in range(3):
        (inbox / f"{number}.csv").write_text(f"id\n{number}\n")
    args = ["ingest", str(table), str(inbox), "--batch-files", "1", "--settle", "0"]
    deltactl.run(*args)
    if engine == "spark":
        spark.sql(f"RESTORE delta.`{table}` TO VERSION AS OF 1")
    else:
        DeltaTable(table).restore(1)
    with pytest.raises(EngineError, match=r"SIDE_STATE_LOST.*restore to the same version again"):
        deltactl.run(*args)

    deltactl.run("restore", table, "--version", 1)
    deltactl.run(*args)
    assert sorted(read_with_delta_rs(table)["id"].to_pylist()) == [0, 1, 2]
