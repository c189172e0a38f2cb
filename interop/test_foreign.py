"""Tables that only other writers make."""

import json
import struct
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import Deltactl, EngineError, actions, rows
from spark import Spark

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def write_log(table: Path, fields: list[dict[str, Any]], features: list[str], adds: list[dict[str, Any]]) -> str:
    """Writes the first commit of a table, and returns the table's name in SQL."""
    readers = [feature for feature in features if feature not in ("invariants", "domainMetadata", "collations")]
    schema = {"type": "struct", "fields": [{"nullable": True, "metadata": {}} | field for field in fields]}
    metadata = {"id": table.name, "format": {"provider": "parquet", "options": {}}, "schemaString": json.dumps(schema)}
    commit = [
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": readers,
                "writerFeatures": features,
            }
        },
        {"metaData": metadata | {"partitionColumns": [], "configuration": {}}},
        *({"add": add} for add in adds),
    ]
    (table / "_delta_log").mkdir(parents=True)
    (table / "_delta_log" / f"{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in commit))
    return f"delta.`{table}`"


def add_file(path: Path, **columns: list[Any]) -> dict[str, Any]:
    """Writes a data file, and returns an add action that names it by its absolute path."""
    data = pa.table(columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(data, path)
    add = {"path": path.as_uri(), "size": path.stat().st_size, "stats": json.dumps({"numRecords": len(data)})}
    return add | {"partitionValues": {}, "modificationTime": 0, "dataChange": True}


def inline_vector(positions: list[int]) -> dict[str, Any]:
    """Returns the descriptor of a deletion vector of one array container."""
    count = len(positions)
    data = struct.pack(f"<IQIIIHHI{count}H", 1681511377, 1, 0, 12346, 1, 0, count - 1, 16, *positions)
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    text = "".join(Z85[word // 85**power % 85] for [word] in words for power in reversed(range(5)))
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(data), "cardinality": count}


def ids(deltactl: Deltactl, spark: Spark, name: str) -> list[int]:
    """Returns a table's ids, once both engines agree on its rows."""
    ours = deltactl.sql(f"SELECT * FROM {name}")
    assert rows(ours) == rows(spark.sql(f"SELECT * FROM {name}"))
    return sorted(ours["id"].to_pylist())


def test_absolute_paths_and_deletion_vectors(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    source, clone = (f"delta.`{tmp_path / name}`" for name in ("the source", "clone"))
    spark.sql(f"""CREATE TABLE {source} USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
            AS SELECT id FROM range(6);
        DELETE FROM {source} WHERE id IN (0, 5);
        CREATE TABLE {clone} SHALLOW CLONE {source}""")
    assert [add["deletionVector"]["storageType"] for add in actions(tmp_path / "clone", 0, "add")] == ["p"]
    assert sorted(deltactl.sql(f"SELECT id FROM {clone}")["id"].to_pylist()) == [1, 2, 3, 4]
    deltactl.sql(f"UPDATE {clone} SET id = 30 WHERE id = 3")
    assert ids(deltactl, spark, clone) == [1, 2, 4, 30]

    deltactl.run("optimize", tmp_path / "clone")
    deltactl.run("vacuum", tmp_path / "clone", "--retain", "0h", "--force")
    assert ids(deltactl, spark, source) == [1, 2, 3, 4]


def test_inline_deletion_vector(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    add = add_file(tmp_path / "else where" / "a.parquet", id=list(range(6))) | {
        "deletionVector": inline_vector([0, 3, 5])
    }
    name = write_log(tmp_path / "t", [{"name": "id", "type": "long"}], ["deletionVectors"], [add])
    assert ids(deltactl, spark, name) == [1, 2, 4]
    deltactl.sql(f"DELETE FROM {name} WHERE id = 2")
    assert ids(deltactl, spark, name) == [1, 4]


@pytest.mark.parametrize("shredded", [False, True])
def test_variant(deltactl: Deltactl, spark: Spark, shredded: bool, tmp_path: Path) -> None:
    table = tmp_path / "t"
    name = f"delta.`{table}`"
    texts = [
        '{"a": 1, "b": ["x", null], "c": {"d": 1.5}}',
        '{"a": 2, "b": [], "e": true}',
        '{"a": "text"}',
        "null",
        "7",
    ]
    values = ", ".join(f"({i}, '{text}')" for i, text in enumerate(texts))
    layout = "a int, b array<string>, c struct<d: decimal(2, 1)>" if shredded else ""
    spark.sql(f"""CREATE TABLE {name} (id int, v variant) USING delta
            TBLPROPERTIES ('delta.enableVariantShredding' = '{str(shredded).lower()}');
        SET spark.sql.variant.forceShreddingSchemaForTest = {layout};
        INSERT INTO {name} SELECT id, parse_json(text) FROM VALUES {values}, (5, NULL) AS v(id, text);
        RESET spark.sql.variant.forceShreddingSchemaForTest""")
    [add] = actions(table, 1, "add")
    assert ("typed_value" in str(pq.ParquetFile(table / add["path"]).schema)) == shredded

    want = [json.loads(text) for text in texts] + [None]
    printed = deltactl.run("sql", f"SELECT * FROM {name} ORDER BY id", "--format", "jsonl")
    assert [json.loads(line).get("v") for line in printed.splitlines()] == want

    query = f"SELECT to_json(v) AS v FROM {name}"
    before = rows(spark.sql(query))
    deltactl.sql(f"UPDATE {name} SET id = -1 WHERE id = 0")
    assert rows(spark.sql(query)) == before == rows(deltactl.sql(query))


def test_void_columns(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    name = f"delta.`{tmp_path / 't'}`"
    spark.sql(
        f"CREATE TABLE {name} USING delta AS SELECT 1 AS id, NULL AS nothing, named_struct('a', 1, 'b', NULL) AS s"
    )
    deltactl.sql(f"INSERT INTO {name} (id) VALUES (2); UPDATE {name} SET id = id + 10")
    assert deltactl.sql(f"SELECT * FROM {name} ORDER BY id").to_pylist() == [
        {"id": 11, "nothing": None, "s": {"a": 1, "b": None}},
        {"id": 12, "nothing": None, "s": None},
    ]
    assert spark.sql(f"SELECT id, s.a FROM {name} ORDER BY id").to_pydict() == {"id": [11, 12], "a": [1, None]}


def test_collated_table_is_read_only_and_not_skipped(deltactl: Deltactl, tmp_path: Path) -> None:
    # These bounds hold only without regard to case.
    stats = {"numRecords": 3, "minValues": {"s": "a"}, "maxValues": {"s": "C"}, "nullCount": {"s": 0}}
    add = add_file(tmp_path / "t" / "a.parquet", s=["a", "b", "C"]) | {"stats": json.dumps(stats)}
    field = {"name": "s", "type": "string", "metadata": {"__COLLATIONS": {"s": "spark.UTF8_LCASE"}}}
    name = write_log(tmp_path / "t", [field], ["collations", "domainMetadata"], [add])
    assert deltactl.sql(f"SELECT s FROM {name} WHERE CAST(s AS string) = 'b'").to_pylist() == [{"s": "b"}]
    with pytest.raises(EngineError, match="UTF8_LCASE"):
        deltactl.sql(f"SELECT s FROM {name} WHERE s = 'B'")
    with pytest.raises(EngineError, match="collations"):
        deltactl.sql(f"INSERT INTO {name} VALUES ('d')")


def test_log_compaction(deltactl: Deltactl, tmp_path: Path) -> None:
    table = tmp_path / "t"
    for i in range(3):
        write_deltalake(table, pa.table({"id": [i]}), mode="append")
    DeltaTable(table).delete("id = 0")
    write_deltalake(table, pa.table({"id": [3]}), mode="append")
    DeltaTable(table).compact_logs(1, 3)
    (table / "_delta_log" / f"{2:020}.json").write_text("only the compaction file has this commit")
    assert sorted(deltactl.table("scan", table)["id"].to_pylist()) == [1, 2, 3]


def test_invariant_expression(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    invariant = {"delta.invariants": json.dumps({"expression": {"expression": "id > 3"}})}
    name = write_log(tmp_path / "t", [{"name": "id", "type": "long", "metadata": invariant}], ["invariants"], [])
    deltactl.sql(f"INSERT INTO {name} VALUES (4)")
    for engine in deltactl, spark:
        with pytest.raises(EngineError, match="DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"):
            engine.sql(f"INSERT INTO {name} VALUES (3)")
    assert ids(deltactl, spark, name) == [4]


@pytest.mark.parametrize("feature", ["catalogManaged", "teleportation"])
def test_unknown_reader_feature_is_refused_by_name(deltactl: Deltactl, feature: str, tmp_path: Path) -> None:
    name = write_log(tmp_path / "t", [{"name": "id", "type": "long"}], [feature], [])
    with pytest.raises(EngineError, match=feature):
        deltactl.sql(f"SELECT * FROM {name}")
