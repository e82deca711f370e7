"""Each framework's faults are found with no settings, at the marked lines of with_NAME.py."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest

from harness import needs, warpgrind

HERE = Path(__file__).parent
# Those that tests/optional-requirements.txt leaves out are skipped even where all tests must run.
FRAMEWORKS = [pytest.param("cupy", marks=needs(importlib.util.find_spec("cupy"), "CuPy"))] + [
    pytest.param(
        name, marks=pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"needs {name}")
    )
    for name in ("jax", "pycuda", "tinygrad", "warp")
]


def about_kernels(run):
    return [finding for finding in run.findings if finding["kind"] != "untested-version"]


def meets(finding, script, line, kind, text):
    places = {(Path(at.get("file") or "").name, at["line"]) for at in finding["locations"]}
    return finding["kind"] == kind and (script.name, line) in places and text in finding["message"]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_faults_and_twin(name):
    script = HERE / f"with_{name}.py"
    expected = [
        (number, kind, text)
        for number, line in enumerate(script.read_text().splitlines(), 1)
        for kind, text in re.findall(r'expect: ([a-z-]+)(?: "(.*)")?', line)
    ]
    run = warpgrind(sys.executable, script)
    assert (run.status, run.report["launches"]["unchecked"]) == (66, 0), run.stderr
    met = [[meets(finding, script, *mark) for mark in expected] for finding in about_kernels(run)]
    assert all(map(any, met)) and all(map(any, zip(*met, strict=True))), run.stderr
    assert not re.search("cudaMemset|destructor|-lineinfo|<string>|_warpgrind", run.stderr)

    twin = warpgrind(sys.executable, script, "fixed")  # which finds its code in the cache
    assert (twin.status, about_kernels(twin)) == (0, []), twin.stderr
    assert twin.stdout.endswith("PASS\n")


@needs(importlib.util.find_spec("cupy"), "CuPy")
def test_cupys_libraries():
    run = warpgrind(sys.executable, HERE / "with_cupy_libraries.py")
    assert (run.status, run.stdout, about_kernels(run)) == (0, "PASS\n", []), run.stderr


def test_a_version_that_cannot_be_adapted_is_not_clean(tmp_path):
    (tmp_path / "cupy.py").write_text("__version__ = '99.0'")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    run = warpgrind(sys.executable, "-c", "import cupy", env=environment)
    assert (run.status, sorted(run.kinds)) == (125, ["incomplete", "untested-version"])
    assert "cannot adapt this version of cupy" in run.stderr
