"""Tables that the Delta project publishes, with known contents."""

import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT


def test_every_case_reads_as_expected(binary: Path) -> None:
    corpus = Path(os.environ.get("DELTA_CONFORMANCE", ROOT.parent / "shared" / "conformance"))
    assert (corpus / "check.py").exists(), f"no check.py in {corpus}; set DELTA_CONFORMANCE to its folder"
    done = subprocess.run([sys.executable, corpus / "check.py", binary], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
