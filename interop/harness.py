"""Runs deltactl, and puts any engine's rows into one comparable form."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

ROOT = Path(__file__).resolve().parent.parent


class DeltactlError(Exception):
    """deltactl refused a command. The text is what it printed."""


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
            raise DeltactlError(message)
        return done.stdout

    def table(self, *args: object) -> pa.Table:
        """Returns the rows that a command prints."""
        output = self.run(*args, "--format", "arrow")
        return pa.ipc.open_file(output).read_all() if output else pa.table({})

    def sql(self, script: str) -> pa.Table:
        """Returns the result of a script's last statement."""
        return self.table("sql", script)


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
