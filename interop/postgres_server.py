"""A real PostgreSQL on loopback, for as long as a test needs it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness import ROOT


@dataclass(frozen=True)
class Postgres:
    """env has libpq's variables, and a PATH with the server's programs."""

    env: dict[str, str]

    @property
    def url(self) -> str:
        return "postgres://{PGUSER}@{PGHOST}:{PGPORT}/{PGDATABASE}".format_map(self.env)

    def run(self, *command: str) -> str:
        """Returns the standard output of a command that must succeed."""
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sql(self, script: str) -> str:
        """Runs a script as one transaction, and returns its results as bare text."""
        return self.run("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", script)


@contextmanager
def start_postgres() -> Iterator[Postgres]:
    # The server lives until this program ends, which it does when its input is closed.
    tell_and_wait = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
    command = [str(ROOT / "interop/postgres/server.sh"), sys.executable, "-c", tell_and_wait]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout
        yield Postgres(json.loads(holder.stdout.readline()))
