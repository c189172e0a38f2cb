"""Fixtures that all the tests share."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import ROOT, Deltactl
from spark import Spark


@pytest.fixture(scope="session")
def binary(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """deltactl, built from this checkout unless DELTACTL names one."""
    if given := os.environ.get("DELTACTL"):
        return Path(given).resolve()
    path = tmp_path_factory.mktemp("bin") / "deltactl"
    subprocess.run(["go", "build", "-o", path, "./cmd/deltactl"], cwd=ROOT, check=True)
    return path


@pytest.fixture
def deltactl(binary: Path, tmp_path: Path) -> Deltactl:
    return Deltactl(binary, tmp_path / "warehouse")


@pytest.fixture(scope="session")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Spark]:
    engine = Spark(tmp_path_factory.mktemp("spark-warehouse"))
    yield engine
    engine.session.stop()
