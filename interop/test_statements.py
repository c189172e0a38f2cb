"""deltastore gives Spark's recorded answers, and Spark still gives a sample of them."""

from pathlib import Path

import pytest

import expressions
from harness import Deltactl, rows
from spark import Spark
from statements import SCRIPTS, Answer, Script, Session, Statement

ALL = [Script(name, deletion_vectors) for name in SCRIPTS for deletion_vectors in (False, True)]


# Where Spark wraps a cause, or its analyzer objects before Delta does, we give the cause's class or Delta's.
EQUIVALENTS = {
    "CAST_OVERFLOW_IN_TABLE_INSERT": {"CAST_OVERFLOW", "NUMERIC_VALUE_OUT_OF_RANGE"},
    "COLUMN_ALREADY_EXISTS": {"DELTA_DUPLICATE_COLUMNS_FOUND"},
    "FIELD_ALREADY_EXISTS": {"DELTA_DUPLICATE_COLUMNS_FOUND"},
    "NOT_SUPPORTED_CHANGE_COLUMN": {"DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP"},
    "INTERNAL_ERROR": {"DELTA_MERGE_UNRESOLVED_EXPRESSION"},
    "TASK_WRITE_FAILED": {"ARITHMETIC_OVERFLOW", "CAST_INVALID_INPUT", "DIVIDE_BY_ZERO"},
}


def differing(statement: Statement, ours: Answer, theirs: Answer) -> list[str]:
    if statement.note == "safer":
        return [] if "error" in ours and "error" not in theirs else ["error"]
    if ours.get("error") in EQUIVALENTS.get(theirs.get("error", ""), ()):
        ours = ours | {"error": theirs["error"]}
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]


def test_corpus_size() -> None:
    assert sum(len(script.recorded()) for script in ALL if script.deletion_vectors) >= 200


@pytest.mark.parametrize("script", ALL, ids=lambda script: script.database)
def test_our_answers_are_sparks(deltactl: Deltactl, script: Script, tmp_path: Path) -> None:
    answers = script.run(Session(deltactl), tmp_path)
    differences = [
        f"{statement.text}\n" + "".join(f"  {key}: ours {ours.get(key)}, Spark's {theirs.get(key)}\n" for key in keys)
        for statement, ours, theirs in zip(script.statements(), answers, script.recorded(), strict=True)
        if (keys := differing(statement, ours, theirs))
    ]
    assert not differences, "".join(differences)


def test_spark_still_gives_these_answers(spark: Spark, tmp_path: Path) -> None:
    script = Script("partitions", deletion_vectors=True)
    with spark.fresh_session():
        assert list(script.run(spark, tmp_path)) == script.recorded()
    sample = expressions.CORPUS.read_text().split("\nzone ")[0].splitlines()[::10]
    assert expressions.answered(spark, sample) == sample


@pytest.mark.parametrize("deletion_vectors", [False, True])
def test_spark_reads_our_changes(deltactl: Deltactl, spark: Spark, deletion_vectors: bool, tmp_path: Path) -> None:
    script = Script("history", deletion_vectors)
    list(script.run(Session(deltactl), tmp_path))
    table = deltactl.warehouse / f"{script.database}.db" / "t"
    assert any(table.rglob("deletion_vector_*.bin")) == deletion_vectors

    # The feed cannot span the added column of version 8.
    feed = f"SELECT id, v, s, _change_type, _commit_version FROM table_changes('delta.`{table}`', 0, 7)"
    for query in [feed, *(f"SELECT * FROM delta.`{table}` VERSION AS OF {version}" for version in (2, 4, 7, 9))]:
        assert rows(spark.sql(query)) == rows(deltactl.sql(query)), query


@pytest.mark.parametrize(
    ("name", "tables"),
    [("partitions", ["t@1", "t@6", "typed@2"]), ("nested", ["t@13", "orders@4"]), ("alter", ["t@16"])],
)
def test_spark_reads_what_scripts_leave(
    deltactl: Deltactl, spark: Spark, name: str, tables: list[str], tmp_path: Path
) -> None:
    script = Script(name, deletion_vectors=True)
    list(script.run(Session(deltactl), tmp_path))
    for table, version in (entry.split("@") for entry in tables):
        query = f"SELECT * FROM delta.`{deltactl.warehouse}/{script.database}.db/{table}` VERSION AS OF {version}"
        assert rows(spark.sql(query)) == rows(deltactl.sql(query)), query
