"""The Go suites that need a peer: object-store servers on loopback, or delta-rs as another writer."""

import subprocess
import sys

import pytest

from harness import ROOT

SERVERS = "interop/cloud/servers.sh"


def go_test(*args: str, servers: str = "") -> str:
    """Returns the verbose output of tests that must pass."""
    # A cached result would say nothing of today's peers.
    command = [*([SERVERS, servers] if servers else []), "go", "test", "-count=1", "-v", *args]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_store_passes_the_suite() -> None:
    output = go_test("-tags", "cloud", "./interop/cloud", servers="s3,gs,az")
    for scheme in ("s3", "gs", "az"):
        assert f"--- PASS: TestSuite/{scheme} " in output


@pytest.mark.parametrize("on_s3", [False, True], ids=["disk", "s3"])
def test_many_writers_lose_nothing(on_s3: bool) -> None:
    args = ["./internal/durability", "-alongside", sys.executable, "-run"]
    if on_s3:
        output = go_test(*args, "Linearizable|Merges", "-location", "s3://test", servers="s3")
    else:
        output = go_test(*args, "Linearizable/plain")
    assert "delta-rs committed" in output
