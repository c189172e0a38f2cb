"""Rewrites the recorded answers of Spark."""

import sys
import tempfile
from pathlib import Path

import expressions
from spark import Spark

CORPORA = {"expressions": expressions.record}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as warehouse:
        spark = Spark(Path(warehouse))
        for name in sys.argv[1:] or CORPORA:
            CORPORA[name](spark)
