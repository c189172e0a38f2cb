"""Other engines skip files and pages by our statistics, so their filtered reads test them."""

from pathlib import Path

import pytest

from harness import Deltactl, read_with_delta_rs, rows
from spark import Spark

LONG = "é" * 32
COLUMNS = """id int, b tinyint, n bigint, f float, d double, small decimal(9, 2), big decimal(38, 10), s string,
    day date, ts timestamp, ntz timestamp_ntz, ok boolean, raw binary, nest struct<a: int, b: struct<c: string>>,
    list array<int>, pairs map<string, array<int>>"""
# Each line is one file.
FILES = [
    "(id, b, n, small, big) VALUES (1, -128, 9007199254740993, -1.5, -1), (2, 127, NULL, 5, 1234567890.0123456789)",
    "(id, f, d) VALUES (3, 0.1, 1), (4, float('NaN'), double('NaN'))",
    "(id, f, d) VALUES (5, -0.0F, double('-Infinity')), (6, NULL, -0.0D)",
    f"(id, s, raw, ok) VALUES (7, '{LONG}😀', X'00FF', true), (8, '', X'', NULL)",
    f"(id, s) VALUES (9, '{'z' * 31}😀z')",
    "(id, day, ts, ntz) VALUES (10, '2024-02-29', '2024-01-01 00:00:00.000500', '2024-01-01 00:00:00.000500')",
    "(id, day, ts) VALUES (11, '0001-01-01', '0001-01-01 00:00:00'), (12, '1969-12-31', '1969-12-31 23:59:59.999999')",
    "(id, day, ts) VALUES (13, '9999-12-31', '9999-12-31 23:59:59.999999')",
    "(id, nest, list, pairs) VALUES (14, struct(1, struct('x')), array(1, NULL), map('k', array())),"
    " (15, NULL, array(), NULL)",
]
FILTERS = {
    "b = -128": [1],
    "n = 9007199254740993": [1],
    "small < 0": [1],
    "big = CAST('1234567890.0123456789' AS decimal(38, 10))": [2],
    "f = CAST(0.1 AS float)": [3],
    f"s > '{LONG}'": [7],
    f"s = '{'z' * 31}😀z'": [9],
    "s = ''": [8],
    "ok": [7],
    "day < '1000-01-01'": [11],
    "day > '9999-01-01'": [13],
    "ts > '2024-01-01 00:00:00.000100' AND ts < '2025-01-01'": [10],
    "ts = '1969-12-31 23:59:59.999999'": [12],
    "ntz > '2024-01-01 00:00:00.000100'": [10],
    "nest.b.c = 'x'": [14],
    "nest.a IS NULL AND list IS NOT NULL": [15],
}
# delta-rs orders NaN and the zeros otherwise, and compares times in nanoseconds.
SPARK_FILTERS = {
    "d > 2": [4],
    "d = 0": [6],
    "f >= 0 AND f < 0.01": [5],
    "d < -1E300": [5],
    "year(ts) IN (1, 9999)": [11, 13],
}


@pytest.fixture
def table(deltactl: Deltactl, tmp_path: Path) -> Path:
    path = tmp_path / "t"
    inserts = [f"INSERT INTO delta.`{path}` {values}" for values in FILES]
    # Indexed columns also get Parquet's own bloom filters, which the other engines probe.
    index = f"CREATE BLOOMFILTER INDEX ON TABLE delta.`{path}` FOR COLUMNS(b, n, f, big, s, ts, nest.b.c)"
    deltactl.sql(";\n".join([f"CREATE TABLE delta.`{path}` ({COLUMNS}) USING delta", index, *inserts]))
    return path


def test_spark_finds_the_rows(deltactl: Deltactl, spark: Spark, table: Path) -> None:
    assert rows(spark.sql(f"SELECT * FROM delta.`{table}`")) == rows(deltactl.table("scan", table))
    for condition, ids in (FILTERS | SPARK_FILTERS).items():
        for engine in spark, deltactl:
            found = engine.sql(f"SELECT id FROM delta.`{table}` WHERE {condition}")
            assert sorted(found["id"].to_pylist()) == ids, condition


def test_delta_rs_finds_the_rows(deltactl: Deltactl, table: Path) -> None:
    assert rows(read_with_delta_rs(table)) == rows(deltactl.table("scan", table))
    for condition, ids in FILTERS.items():
        assert sorted(read_with_delta_rs(table, where=condition)["id"].to_pylist()) == ids, condition


def test_we_find_the_rows_by_sparks_statistics(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    name = f"delta.`{tmp_path / 't'}`"
    spark.sql(f"CREATE TABLE {name} ({COLUMNS}) USING delta")
    for values in FILES:
        spark.sql(f"INSERT INTO {name} {values}")
    assert rows(deltactl.sql(f"SELECT * FROM {name}")) == rows(spark.sql(f"SELECT * FROM {name}"))
    for condition, ids in (FILTERS | SPARK_FILTERS).items():
        assert sorted(deltactl.sql(f"SELECT id FROM {name} WHERE {condition}")["id"].to_pylist()) == ids, condition
