"""Runs the scripts of corpus/ on an engine, noting what each statement does.

A script runs in a database of its own, once with deletion vectors and once without.
A comment before a statement can change how it is compared:

    -- columns: a, b    only these columns of the result count
    -- in Spark: ...    Spark lacks the statement, and runs this equivalent
    -- safer            Spark runs the statement, and deltastore refuses it by design
"""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness import ROOT, Deltactl, EngineError, rows
from spark import Spark

CORPUS = ROOT / "interop" / "corpus"
SCRIPTS = sorted(path.stem for path in CORPUS.glob("*.sql"))
TARGET = re.compile(
    r"(?:MERGE.*? INTO|INSERT \w+|UPDATE|DELETE FROM|RESTORE(?: TABLE)?|(?:ALTER|TRUNCATE|CREATE[\w ]*?) TABLE)"
    r"(?: IF NOT EXISTS)? ([\w.]+)",
    re.IGNORECASE,
)
# The counts of copied rows depend on how rows happen to lie in files.
ROW_COUNT = re.compile(r"num\w*Rows(?!Copied)\w*")

Answer = dict[str, Any]


class Session:
    """deltactl as a session: each statement is a process, which first repeats those that set it up."""

    def __init__(self, deltactl: Deltactl) -> None:
        self.deltactl, self.warehouse = deltactl, deltactl.warehouse
        self.setup: list[str] = []

    def sql(self, statement: str) -> pa.Table:
        result = self.deltactl.sql(";\n".join([*self.setup, statement]))
        if statement.startswith(("USE ", "CREATE OR REPLACE TEMP VIEW")):
            self.setup.append(statement)
        return result


Engine = Spark | Session


@dataclass(frozen=True)
class Statement:
    text: str
    note: str

    def noted(self, label: str) -> str:
        return self.note.removeprefix(label) if self.note.startswith(label) else ""


@dataclass(frozen=True)
class Script:
    name: str
    deletion_vectors: bool

    @property
    def database(self) -> str:
        return f"{self.name}_{'on' if self.deletion_vectors else 'off'}"

    @property
    def answers(self) -> Path:
        return CORPUS / "answers" / f"{self.database}.jsonl"

    def recorded(self) -> list[Answer]:
        return [json.loads(line) for line in self.answers.read_text().splitlines()]

    def statements(self) -> Iterator[Statement]:
        for text in (CORPUS / f"{self.name}.sql").read_text().split(";\n")[:-1]:
            note, text = text[3:].split("\n", 1) if text.startswith("-- ") else ("", text)
            yield Statement(text, note)

    def run(self, engine: Engine, folder: Path) -> Iterator[Answer]:
        pq.write_table(pa.table({"id": [1, 30, None], "name": ["Ann", None, "Cy"]}), folder / "people.parquet")
        properties = f"'delta.enableDeletionVectors' = '{str(self.deletion_vectors).lower()}'"
        names = {"db": self.database, "folder": folder, "properties": properties}
        engine.sql(f"CREATE DATABASE {self.database}")
        engine.sql(f"USE {self.database}")
        for statement in self.statements():
            text = (isinstance(engine, Spark) and statement.noted("in Spark: ")) or statement.text
            text = Template(text).substitute(names)
            yield {"sql": " ".join(statement.text.split())} | self.answer(engine, text, statement.noted("columns: "))

    def answer(self, engine: Engine, text: str, columns: str) -> Answer:
        target = TARGET.match(text)
        log = engine.warehouse / f"{self.database}.db" / (target[1] if target else "") / "_delta_log"
        before = set(log.glob("*.json"))
        try:
            result = engine.sql(text)
        except EngineError as error:
            return {"error": error.error_class, "commits": len(set(log.glob("*.json")) - before)}
        if not target:
            is_query = text.startswith(("SELECT", "SHOW", "DESCRIBE"))
            return {"result": lines(result.select(columns.split(", ")) if columns else result)} if is_query else {}
        counts = [name for name in result.column_names if name.endswith("_rows") and not text.startswith("INSERT")]
        return {
            "result": result.select(counts).to_pylist() if text.startswith(("MERGE", "UPDATE", "DELETE")) else [],
            "metrics": row_counts(set(log.glob("*.json")) - before),
            "table": lines(engine.sql(f"SELECT * FROM {target[1]}")),
        }


def lines(table: pa.Table) -> list[Any]:
    """Returns the column names, then each row's values."""
    return [
        table.column_names,
        *(json.dumps(list(json.loads(row).values()), ensure_ascii=False) for row in rows(table)),
    ]


def row_counts(commits: set[Path]) -> dict[str, int]:
    """Returns the metrics that count rows, but for those that are zero."""
    counts = {}
    for commit in commits:
        for action in map(json.loads, commit.read_text().splitlines()):
            info = action.get("commitInfo", {})
            layout = {"numCopiedRows", "numOutputRows" if info.get("operation") == "MERGE" else ""}
            for name, value in sorted(info.get("operationMetrics", {}).items()):
                if ROW_COUNT.fullmatch(name) and name not in layout and int(value):
                    counts[name] = int(value)
    return counts


def record(spark: Spark, name: str) -> None:
    for script in Script(name, False), Script(name, True):
        with tempfile.TemporaryDirectory() as folder, spark.fresh_session():
            answers = list(script.run(spark, Path(folder)))
        script.answers.write_text("".join(json.dumps(answer, ensure_ascii=False) + "\n" for answer in answers))
