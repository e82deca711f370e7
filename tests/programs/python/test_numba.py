"""A Numba kernel is checked at its Python lines."""

import importlib.util
import sys
from pathlib import Path

from harness import needs, warpgrind

SCRIPT = Path(__file__).with_name("reverse.py")
pytestmark = needs(importlib.util.find_spec("numba"), "Numba")


def test_race():
    run = warpgrind(sys.executable, SCRIPT)
    assert (run.status, run.kinds) == (66, ["race"]), run.stderr
    marked = {n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if "# races" in line}
    assert "tile[" in run.findings[0]["message"]
    assert "cuda.syncthreads()" in run.findings[0]["help"][0]
    sides = run.findings[0]["locations"][:2]
    assert {(Path(side["file"]).resolve(), side["line"]) for side in sides} == {
        (SCRIPT, n) for n in marked
    }


def test_twin():
    run = warpgrind(sys.executable, SCRIPT, "fixed")
    assert (run.status, run.findings, run.stdout) == (0, [], "[127 126 125]\n"), run.stderr
