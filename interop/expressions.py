"""Spark's answers to the expressions that the Go tests of internal/expr check."""

import json

from pyspark.errors import PySparkException

from harness import ROOT
from spark import Spark

CORPUS = ROOT / "internal" / "expr" / "testdata" / "spark.txt"
ARROW = "  =>  "


def answer(spark: Spark, expression: str) -> str:
    try:
        [(kind, text)] = spark.session.sql(f"SELECT typeof({expression}), CAST(({expression}) AS string)").collect()
    except PySparkException as error:
        return f"error {(error.getCondition() or 'UNCLASSIFIED').split('.')[0]}"
    return f"{kind} {json.dumps(text, ensure_ascii=False)}"


def answered(spark: Spark, lines: list[str]) -> list[str]:
    """Returns lines of the corpus with the answers that Spark gives now."""
    out = []
    for line in lines:
        if line.startswith("zone "):
            spark.session.conf.set("spark.sql.session.timeZone", line.removeprefix("zone "))
        elif line and not line.startswith("#"):
            expression = line.split(ARROW)[0]
            line = expression + ARROW + answer(spark, expression)
        out.append(line)
    spark.session.conf.set("spark.sql.session.timeZone", "UTC")
    return out


def record(spark: Spark) -> None:
    CORPUS.write_text("\n".join(answered(spark, CORPUS.read_text().splitlines())) + "\n")
