"""`pytest --warpgrind`, on kernels that need no framework."""

import os
import re
import subprocess
import sys

import pytest

from harness import ROOT, TIMEOUT, WARPGRIND, build, warpgrind

TESTS = """
import ctypes, pytest

def run(threads, divisor):
    ctypes.CDLL({library!r}).run(threads, ctypes.c_float(divisor))

@pytest.fixture
def faulty():
    yield
    run(33, 1)

def test_no_kernel(): pass
def test_infinity(): run(32, 0)
def test_overrun(): run(33, 1)
def test_good(): run(32, 1)
def test_again(): run(33, 1)
def test_teardown(faulty): pass

@pytest.mark.xfail
def test_expected_to_fail(): run(33, 1); assert False

def test_fails_too(): run(33, 1); assert False, "its own reason"
"""


@pytest.fixture
def folder(tmp_path):
    library = build(ROOT / "tests/cli/fill.cu", "-shared", "-Xcompiler=-fPIC")
    folder = tmp_path / "my tests"
    folder.mkdir()
    (folder / "test_it.py").write_text(TESTS.format(library=str(library)))
    return folder


def run_pytest(folder, *arguments, path=WARPGRIND.parent):
    """As if the plugin were installed."""
    command = [sys.executable, "-m", "pytest", "-p", "pytest_warpgrind", "--warpgrind", *arguments]
    environment = {**os.environ, "PATH": str(path), "PYTHONPATH": str(ROOT / "python")}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=TIMEOUT
    )


def failed(output):
    return set(re.findall(r"(?m)^(?:FAILED|ERROR) test_it.py::test_(\w+)", output))


def test_a_finding_fails_the_test_that_caused_it(folder):
    done = run_pytest(folder)
    assert done.returncode == 1
    assert failed(done.stdout) == {"overrun", "again", "teardown", "expected_to_fail", "fails_too"}
    assert "out[threadIdx.x] = 1 / divisor" in done.stdout and "its own reason" in done.stdout
    assert "WarpgrindWarning: warning[nan]" in done.stdout


def test_options_and_suppressions_hold(folder):
    (folder / "known bugs").write_text("out-of-bounds:fill\n")
    options = "--warpgrind-options=--warnings-as-errors --suppressions='known bugs'"
    assert failed(run_pytest(folder, options).stdout) == {"infinity", "fails_too"}


def test_tests_without_kernels_pass(folder):
    assert run_pytest(folder, "-k", "no_kernel").returncode == 0


def test_the_launcher_brings_the_plugin(folder):
    run = warpgrind(
        sys.executable, "-m", "pytest", "--warpgrind", "-k", "overrun or good", cwd=folder
    )
    assert (run.status, failed(run.stdout)) == (66, {"overrun"})


def test_wrong_usage(folder):
    for done, words in [
        (run_pytest(folder, path=folder), "not on PATH"),
        (run_pytest(folder, "--warpgrind-options='"), "No closing quotation"),
        (run_pytest(folder, "--warpgrind-options=--no-such"), "--no-such"),
    ]:
        assert done.returncode and words in done.stderr and "Traceback" not in done.stderr
