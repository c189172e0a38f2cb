"""Fingerprints of results, by which engines are held to the same answer."""

import hashlib

import pyarrow as pa
from deltalake import DeltaTable

from datasets import connect


def of_rows(rows: pa.RecordBatchReader, *, inferred: bool) -> str:
    """Counts and hashes rows, whatever their order and the order of their columns.

    Where each engine inferred the types, from text or for a query's result, numbers hash to three decimal places.
    One's date is another's timestamp or string, so those hash as instants.
    """

    def normal(column: str, t: pa.DataType) -> str:
        if not inferred:
            return column
        if pa.types.is_integer(t) or pa.types.is_floating(t) or pa.types.is_decimal(t):
            return f"round({column}::DOUBLE, 3)"
        if pa.types.is_temporal(t):
            return f"epoch_us({column}::TIMESTAMPTZ)::VARCHAR"
        text = f"{column}::VARCHAR"
        instant = f"epoch_us({text}::TIMESTAMPTZ)::VARCHAR"
        return f"CASE WHEN {text} LIKE '____-__-__%' THEN {instant} ELSE nullif({text}, '') END"

    columns = [normal(f'"{f.name}"', f.type) for f in sorted(rows.schema, key=lambda f: f.name)]
    return str(connect().from_arrow(rows).aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchall())


def of_table(location: str, *, inferred: bool) -> str:
    """Reads a table with delta-rs, so that ours are not judged by our own reader."""
    return of_rows(pa.RecordBatchReader.from_stream(DeltaTable(location).scan()), inferred=inferred)


def of_log(location: str) -> str:
    table = DeltaTable(location)
    names = sorted(uri.rpartition("/")[2] for uri in table.file_uris())
    return f"{table.version()} {hashlib.sha256(repr(names).encode()).hexdigest()}"


def data_bytes(location: str) -> int:
    return sum(DeltaTable(location).get_add_actions().column("size_bytes").to_pylist())
