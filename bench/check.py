"""Fingerprints of results, by which engines are held to the same answer."""

import pyarrow as pa
from deltalake import DeltaTable

from datasets import connect

Fingerprint = tuple[int, ...]


def of_rows(rows: pa.RecordBatchReader, *, from_text: bool = False) -> Fingerprint:
    """Counts and hashes rows, whatever their order, the order of their columns and the width of their numbers.

    Engines infer different types from text: one's date is another's timestamp or string. Those hash as instants.
    """

    def normal(column: str, t: pa.DataType) -> str:
        if pa.types.is_integer(t) or pa.types.is_floating(t) or pa.types.is_decimal(t):
            return f"round({column}::DOUBLE, 3)"
        if not from_text:
            return column
        if pa.types.is_temporal(t):
            return f"epoch_us({column}::TIMESTAMPTZ)::VARCHAR"
        text = f"{column}::VARCHAR"
        instant = f"epoch_us({text}::TIMESTAMPTZ)::VARCHAR"
        return f"CASE WHEN {text} LIKE '____-__-__%' THEN {instant} ELSE nullif({text}, '') END"

    columns = [normal(f'"{f.name}"', f.type) for f in sorted(rows.schema, key=lambda f: f.name)]
    return connect().from_arrow(rows).aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchall()[0]


def of_table(location: str, *, from_text: bool) -> Fingerprint:
    """Reads a table with delta-rs, so that ours are not judged by our own reader."""
    return of_rows(pa.RecordBatchReader.from_stream(DeltaTable(location).scan()), from_text=from_text)


def of_log(location: str) -> Fingerprint:
    table = DeltaTable(location)
    return table.version(), hash(frozenset(uri.rpartition("/")[2] for uri in table.file_uris()))


def data_bytes(location: str) -> int:
    return sum(DeltaTable(location).get_add_actions().column("size_bytes").to_pylist())
