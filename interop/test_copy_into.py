"""Tables that COPY INTO fills, and what clean names do for their readers."""

from pathlib import Path

import polars as pl
import pytest
from deltalake.exceptions import DeltaProtocolError

from harness import Deltactl, read_with_delta_rs, rows
from spark import Spark


def test_peers_read_a_table_that_began_without_columns(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    (tmp_path / "a.json").write_text('{"id": 1}\n{"id": 2}\n')
    deltactl.sql("CREATE TABLE t; CHECKPOINT t")
    table = Path(deltactl.sql("DESCRIBE DETAIL t")["location"][0].as_py())
    assert spark.session.sql(f"DESCRIBE HISTORY delta.`{table}`").count() == 1

    deltactl.sql(f"COPY INTO t FROM '{tmp_path}/a.json' FILEFORMAT = JSON COPY_OPTIONS ('mergeSchema' = 'true')")
    assert rows(read_with_delta_rs(table)) == ['{"id": 1}', '{"id": 2}']
    assert spark.session.sql(f"SELECT sum(id) FROM delta.`{table}`").collect()[0][0] == 3


def test_polars_needs_clean_names(deltactl: Deltactl, tmp_path: Path) -> None:
    (tmp_path / "in.csv").write_text("Order Date,Größe %\nx,1\n")
    deltactl.run("write", tmp_path / "mapped", tmp_path / "in.csv")
    deltactl.run("write", tmp_path / "clean", tmp_path / "in.csv", "--clean-names")

    assert pl.read_delta(str(tmp_path / "clean")).to_dicts() == [{"order_date": "x", "grosse_percent": 1}]
    # If Polars learns to read this, the note about column mapping must stop saying otherwise.
    with pytest.raises(DeltaProtocolError):
        pl.read_delta(str(tmp_path / "mapped"))
