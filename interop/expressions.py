"""Spark's answers to the expressions that the Go tests of internal/expr check."""

import json

from harness import ROOT, EngineError
from spark import Spark, refusals

CORPUS = ROOT / "internal" / "expr" / "testdata" / "spark.txt"
ARROW = "  =>  "


def answer(spark: Spark, expression: str) -> str:
    try:
        with refusals():
            query = f"SELECT typeof({expression}), CAST(({expression}) AS string) FROM VALUES (0)"
            [(kind, text)] = spark.session.sql(query).collect()
    except EngineError as error:
        return f"error {error.error_class}"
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
