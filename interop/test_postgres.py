"""The Go suite that reads from a real PostgreSQL on loopback."""

import subprocess

from harness import ROOT


def test_queries_and_replicas_arrive_exactly() -> None:
    # A cached result would say nothing of today's server.
    # Most of the tests wait for the server, which has ten slots.
    go_test = ["go", "test", "-count=1", "-v", "-parallel=4", "-tags", "postgres"]
    command = ["interop/postgres/server.sh", *go_test, "./interop/postgres"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    for driver in ("pgx", "postgres"):
        assert f"--- PASS: TestTypes/{driver} " in done.stdout
    assert "--- PASS: TestDDL " in done.stdout


def test_the_manuals_page_runs() -> None:
    go_test = ["go", "test", "-count=1", "-v", "-tags", "postgres", "-run", "TestPostgresPage", "./docs"]
    command = ["interop/postgres/server.sh", *go_test]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert "--- PASS: TestPostgresPage " in done.stdout, done.stdout + done.stderr
