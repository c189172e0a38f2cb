"""Each writer feature: either engine makes a table, deltactl changes it, and the others read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import Deltactl, EngineError, actions, read_with_delta_rs, rows
from spark import Spark


@dataclass(frozen=True)
class Feature:
    """A table with columns id, v and x, whose protocol has the feature of this name."""

    name: str
    x: str = "int"
    value: str = "id"  # What is written to x, or "" if the table fills it in.
    properties: dict[str, str] = field(default_factory=dict)
    clause: str = ""
    alter: str = ""  # Runs once there are rows.
    refused: str = ""  # A statement that the feature forbids.
    rule: str = "x = id"  # Holds for every row.
    delta_rs_reads: bool = True
    delta_rs_writes: bool = False


FEATURES = [
    Feature(
        "appendOnly", properties={"appendOnly": "true"}, refused="DELETE FROM {t} WHERE id = 1", delta_rs_writes=True
    ),
    Feature("invariants", x="int NOT NULL", refused="UPDATE {t} SET x = NULL", delta_rs_writes=True),
    Feature(
        "checkConstraints",
        alter="ADD CONSTRAINT small CHECK (x < 100 AND v NOT LIKE '%!%')",
        refused="UPDATE {t} SET x = 100",
        delta_rs_writes=True,
    ),
    Feature(
        "generatedColumns",
        x="string GENERATED ALWAYS AS (upper(substring(v, 1, 3)))",
        value="",
        clause="PARTITIONED BY (x)",
        refused="INSERT INTO {t} VALUES (9, 'abc', 'xyz')",
        rule="x = upper(left(v, 3))",
    ),
    Feature(
        "allowColumnDefaults",
        x="date DEFAULT DATE '2024-02-29'",
        value="",
        properties={"feature.allowColumnDefaults": "supported"},
        rule="x = '2024-02-29'",
    ),
    Feature(
        "identityColumns",
        x="bigint GENERATED ALWAYS AS IDENTITY (START WITH -5 INCREMENT BY -10)",
        value="",
        refused="UPDATE {t} SET x = 1",
        rule="x % 10 = -5",
    ),
    Feature("columnMapping", properties={"columnMapping.mode": "name"}, clause="PARTITIONED BY (v)"),
    Feature(
        "columnMapping",
        x="struct<old: int, list: array<struct<n: int>>>",
        value="named_struct('a b', id, 'list', array(named_struct('n', id)))",
        properties={"columnMapping.mode": "id"},
        alter="RENAME COLUMN x.old TO `a b`",
        rule="x.`a b` = id AND x.list[0].n = id",
    ),
    Feature(
        "timestampNtz",
        x="timestamp_ntz",
        value="TIMESTAMP_NTZ '1969-12-31 23:59:59.999999'",
        rule="x > TIMESTAMP_NTZ '1969-12-31 23:59:59.9995'",
        delta_rs_writes=True,
    ),
    Feature(
        "typeWidening",
        properties={"enableTypeWidening": "true"},
        alter="ALTER COLUMN x TYPE decimal(20, 2)",
        delta_rs_reads=False,
    ),
    Feature("rowTracking", properties={"enableRowTracking": "true"}),
    Feature("clustering", clause="CLUSTER BY (id, x)"),
    Feature("inCommitTimestamp", properties={"enableInCommitTimestamps": "true"}),
    Feature("v2Checkpoint", properties={"checkpointPolicy": "v2"}),
    Feature("deletionVectors", properties={"enableDeletionVectors": "true"}),
    Feature("changeDataFeed", properties={"enableChangeDataFeed": "true"}, delta_rs_writes=True),
    Feature("vacuumProtocolCheck", properties={"feature.vacuumProtocolCheck": "supported"}),
    Feature("variantType", x="variant", value="parse_json('[1.5, {{}}]')", rule="to_json(x) = '[1.5,{}]'"),
]
each_feature = pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)


@dataclass(frozen=True)
class Table:
    feature: Feature
    path: Path

    @property
    def name(self) -> str:
        return f"delta.`{self.path}`"

    @property
    def columns(self) -> str:
        return "id, v, x" if self.feature.value else "id, v"

    def source(self, ids: list[int], v: str) -> str:
        x = f", {self.feature.value.format()} AS x" if self.feature.value else ""
        return f"SELECT id, '{v}' AS v{x} FROM VALUES {', '.join(f'({i})' for i in ids)} AS ids(id)"

    def insert(self, ids: list[int], v: str) -> str:
        return f"INSERT INTO {self.name} ({self.columns}) {self.source(ids, v)}"

    def create(self, sql: Callable[[str], pa.Table]) -> None:
        feature = self.feature
        settings = feature.properties | {"checkpointInterval": "2"}
        properties = ", ".join(f"'delta.{key}' = '{value}'" for key, value in settings.items())
        columns = f"id int, v string, x {feature.x}"
        sql(f"CREATE TABLE {self.name} ({columns}) USING delta {feature.clause} TBLPROPERTIES ({properties})")
        listed = "" if feature.value else f"({self.columns})"  # Without a list, struct fields go by position.
        sql(f"INSERT INTO {self.name} {listed} {self.source([1, 2, 3], 'first')}")
        if feature.alter:
            sql(f"ALTER TABLE {self.name} {feature.alter}")

    def change(self, deltactl: Deltactl) -> dict[int, str]:
        """Appends, merges, deletes and restores, and returns the v of each id."""
        deltactl.sql(self.insert([4, 5], "second"))
        want = dict.fromkeys([1, 2, 3], "first") | dict.fromkeys([4, 5], "second") | {6: "merged"}
        merge = f"MERGE INTO {self.name} t USING ({self.source([2, 4, 6], 'merged')}) s ON t.id = s.id"
        insert = f"WHEN NOT MATCHED THEN INSERT ({self.columns}) VALUES ({self.columns})"
        if self.feature.name == "appendOnly":
            deltactl.sql(f"{merge} {insert}")
            return want
        [merged] = deltactl.sql(f"{merge} WHEN MATCHED THEN UPDATE SET v = s.v {insert}").to_pylist()
        deltactl.sql(f"DELETE FROM {self.name} WHERE id IN (1, 6)")
        deltactl.run("restore", self.path, "--version", merged["version"])
        return want | dict.fromkeys([2, 4], "merged")

    def check(self, deltactl: Deltactl, spark: Spark, want: dict[int, str]) -> None:
        x = "to_json(x)" if self.feature.x == "variant" else "x"
        query = f"SELECT id, v, {x} AS x FROM {self.name} WHERE id > 0 AND {self.feature.rule}"
        ours = deltactl.sql(query)
        assert rows(spark.sql(query)) == rows(ours)
        assert sorted((row["id"], row["v"]) for row in ours.to_pylist()) == sorted(want.items())
        if self.feature.name == "identityColumns":
            assert len(set(ours["x"].to_pylist())) == len(want)

    def check_refusal(self, sql: Callable[[str], pa.Table]) -> None:
        if self.feature.refused:
            with pytest.raises(EngineError, match=r"\[DELTA_"):
                sql(self.feature.refused.format(t=self.name))


@each_feature
def test_spark_takes_over_our_table(deltactl: Deltactl, spark: Spark, feature: Feature, tmp_path: Path) -> None:
    table = Table(feature, tmp_path / "a table")
    table.create(deltactl.sql)
    want = table.change(deltactl)
    [detail] = spark.sql(f"DESCRIBE DETAIL {table.name}").to_pylist()
    assert feature.name in detail["tableFeatures"]
    assert detail["clusteringColumns"] == (["id", "x"] if feature.name == "clustering" else [])
    table.check_refusal(spark.sql)
    spark.sql(table.insert([7], "spark"))
    table.check(deltactl, spark, want | {7: "spark"})


@each_feature
def test_we_take_over_sparks_table(deltactl: Deltactl, spark: Spark, feature: Feature, tmp_path: Path) -> None:
    table = Table(feature, tmp_path / "t")
    table.create(spark.sql)
    want = table.change(deltactl)
    table.check_refusal(deltactl.sql)
    table.check(deltactl, spark, want)


@pytest.mark.parametrize("feature", [f for f in FEATURES if f.delta_rs_reads], ids=lambda feature: feature.name)
def test_delta_rs_reads_our_table(deltactl: Deltactl, feature: Feature, tmp_path: Path) -> None:
    table = Table(feature, tmp_path / "a table")
    table.create(deltactl.sql)
    table.change(deltactl)
    for version in range(1, DeltaTable(table.path).version() + 1):
        ours = deltactl.table("scan", table.path, "--version", version, "--where", "id >= 2")
        assert rows(read_with_delta_rs(table.path, version, "id >= 2")) == rows(ours)


@pytest.mark.parametrize("feature", [f for f in FEATURES if f.delta_rs_writes], ids=lambda feature: feature.name)
def test_we_take_over_a_table_of_delta_rs(deltactl: Deltactl, feature: Feature, tmp_path: Path) -> None:
    table, model = Table(feature, tmp_path / "t"), Table(feature, tmp_path / "model")
    model.create(deltactl.sql)
    first = deltactl.table("scan", model.path)
    schema = first.schema.set(2, first.field("x").with_nullable("NOT NULL" not in feature.x))
    properties = {f"delta.{key}": value for key, value in feature.properties.items()}
    write_deltalake(table.path, first.cast(schema), configuration=properties)
    if feature.alter:
        DeltaTable(table.path).alter.add_constraint({"small": "x < 100"})

    want = table.change(deltactl)
    table.check_refusal(deltactl.sql)
    write_deltalake(table.path, first.cast(schema), mode="append")
    theirs = read_with_delta_rs(table.path)
    assert rows(deltactl.table("scan", table.path)) == rows(theirs)
    assert len(theirs) == len(want) + len(first)


def feature_named(name: str) -> Feature:
    return next(feature for feature in FEATURES if feature.name == name)


@pytest.mark.parametrize("deletion_vectors", ["false", "true"])
def test_row_ids_survive_our_rewrites(deltactl: Deltactl, spark: Spark, deletion_vectors: str, tmp_path: Path) -> None:
    properties = {"enableRowTracking": "true", "enableDeletionVectors": deletion_vectors}
    table = Table(Feature("rowTracking", properties=properties), tmp_path / "t")
    table.create(deltactl.sql)
    table.change(deltactl)
    deltactl.run("optimize", table.path)

    found = spark.sql(f"SELECT id, _metadata.row_id, _metadata.row_commit_version FROM {table.name} ORDER BY id")
    assert found["row_id"].to_pylist()[:5] == [0, 1, 2, 3, 4]
    assert found["row_id"][5].as_py() > 4
    assert found["row_commit_version"].to_pylist() == [1, 3, 1, 3, 2, 3]


def test_spark_sees_our_commit_times(deltactl: Deltactl, spark: Spark, tmp_path: Path) -> None:
    table = Table(feature_named("inCommitTimestamp"), tmp_path / "t")
    table.create(deltactl.sql)
    table.change(deltactl)
    for commit in table.path.glob("_delta_log/*.json"):
        commit.touch()
    columns, query = ["version", "timestamp", "operation"], f"DESCRIBE HISTORY {table.name}"
    assert rows(spark.sql(query).select(columns)) == rows(deltactl.sql(query).select(columns))


@pytest.mark.parametrize("name", ["v2Checkpoint", "deletionVectors", "clustering"])
def test_our_checkpoint_and_checksum_stand_alone(deltactl: Deltactl, spark: Spark, name: str, tmp_path: Path) -> None:
    table = Table(feature_named(name), tmp_path / "t")
    table.create(deltactl.sql)
    want = table.change(deltactl)
    deltactl.run("checkpoint", table.path)
    assert actions(table.path, 5, "commitInfo")[0]["operation"] == "RESTORE"
    for older in table.path.glob(f"_delta_log/{0:019}[0-4].*"):
        older.unlink()
    table.check(deltactl, spark, want)

    # Spark has no statement that compares a checksum file with the state that it replays.
    jvm, session = spark.session._jvm, spark.session._jsparkSession
    assert jvm is not None
    snapshot = jvm.org.apache.spark.sql.delta.DeltaLog.forTable(session, str(table.path)).unsafeVolatileSnapshot()
    assert snapshot.checksumOpt().isDefined()
    assert snapshot.validateChecksum(jvm.PythonUtils.toScalaMap({}))
