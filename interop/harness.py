"""Runs deltactl, and puts any engine's rows into one comparable form."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

ROOT = Path(__file__).resolve().parent.parent


class EngineError(Exception):
    """An engine refused a command. The text is its message."""

    @property
    def error_class(self) -> str:
        match = re.search(r"\[([A-Z_]{6,})[\].]", str(self))
        return match[1] if match else "UNCLASSIFIED"


@dataclass(frozen=True)
class Deltactl:
    """The program under test, with a warehouse of its own."""

    binary: Path
    warehouse: Path

    def run(self, *args: object) -> bytes:
        """Returns the standard output of a command that must succeed."""
        command = [str(self.binary), "--warehouse", str(self.warehouse), *map(str, args)]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=300, check=False)
        message = done.stderr.decode()
        assert "goroutine " not in message, f"{args} panicked: {message}"
        if done.returncode != 0:
            raise EngineError(message)
        return done.stdout

    def table(self, *args: object) -> pa.Table:
        """Returns the rows that a command prints."""
        output = self.run(*args, "--format", "arrow")
        return pa.ipc.open_file(output).read_all() if output else pa.table({})

    def sql(self, script: str) -> pa.Table:
        """Returns the result of a script's last statement."""
        return self.table("sql", script)


def read_with_delta_rs(table: Path, version: int | None = None, where: str = "true") -> pa.Table:
    query = QueryBuilder().register("t", DeltaTable(table, version=version))
    return pa.table(query.execute(f"SELECT * FROM t WHERE {where}").read_all())


def actions(table: Path, version: int, kind: str) -> list[dict[str, Any]]:
    """Returns a commit's actions of one kind."""
    lines = (table / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def rows(table: pa.Table) -> list[str]:
    """Returns a table's rows as sorted lines of JSON, whatever its Arrow layout."""
    table = pa.table(table)
    return sorted(json.dumps(plain(row, pa.struct(table.schema)), ensure_ascii=False) for row in table.to_pylist())


def plain(value: Any, kind: pa.DataType) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if pa.types.is_struct(kind):
        return {field.name: plain(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return sorted([plain(key, kind.key_type), plain(item, kind.item_type)] for key, item in value)
    if isinstance(value, list):
        return [plain(element, kind.value_type) for element in value]
    return value.hex() if isinstance(value, bytes) else str(value)
