"""Other engines' zstd decoders read the frames that we make without a search for matches."""

import random
import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import Deltactl, read_with_delta_rs
from spark import Spark


@pytest.mark.parametrize("count", [300, 40_000])
def test_pages_of_numbers_and_random_text(deltactl: Deltactl, spark: Spark, tmp_path: Path, count: int) -> None:
    r, ids = random.Random(count), range(count)
    want = pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "counter": [10**12 + i for i in ids],
            "price": [r.randrange(1 << 24) if i % 11 else None for i in ids],
            "outliers": [r.randrange(1 << 30) * (1 if i % 997 else -1) for i in ids],
            "micros": [1_800_000_000_000_000 + 40_000 * i + r.randrange(40_000) for i in ids],
            "key": [str(uuid.UUID(int=r.getrandbits(128))) for _ in ids],
        }
    )
    source, table = tmp_path / "source.parquet", tmp_path / "table"
    pq.write_table(want, source)
    deltactl.run("write", table, source)
    (file,) = table.glob("*.parquet")
    for got in (
        read_with_delta_rs(table),
        spark.sql(f"SELECT * FROM delta.`{table}`"),
        pq.read_table(file),
        duckdb.read_parquet(str(file)).to_arrow_table(),
    ):
        assert got.cast(want.schema).sort_by("id").equals(want)
