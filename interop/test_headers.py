"""A spreadsheet's headers, which Delta allows only with column mapping."""

from datetime import date
from pathlib import Path

import pytest

from harness import Deltactl
from spark import Spark


@pytest.mark.parametrize("flags", [[], ["--partition-by", "Order Date"]], ids=["plain", "partitioned"])
def test_spark_reads_a_spreadsheets_headers(deltactl: Deltactl, spark: Spark, flags: list[str], tmp_path: Path) -> None:
    table, export = tmp_path / "t", tmp_path / "export.csv"
    header = "Order No.;Order Date;Price (EUR)\n"
    export.write_text(header + "1;31.01.2024;1.234,50\n2;01.02.2024;7,25\n")
    deltactl.run("write", table, export, *flags)
    export.write_text(header + "2;01.02.2024;8,5\n3;15.02.2024;0,5\n")
    deltactl.run("merge", table, export, "--on", "`Order No.`")

    found = spark.sql(f"SELECT * FROM delta.`{table}` WHERE `Price (EUR)` > 1 ORDER BY `Order No.`")
    assert found.to_pylist() == [
        {"Order No.": 1, "Order Date": date(2024, 1, 31), "Price (EUR)": 1234.5},
        {"Order No.": 2, "Order Date": date(2024, 2, 1), "Price (EUR)": 8.5},
    ]
