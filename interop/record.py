"""Rewrites the recorded answers of Spark."""

import sys
import tempfile
from pathlib import Path

import expressions
import statements
from spark import Spark

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as warehouse:
        spark = Spark(Path(warehouse))
        for name in sys.argv[1:] or ["expressions", *statements.SCRIPTS]:
            if name == "expressions":
                expressions.record(spark)
            else:
                statements.record(spark, name)
