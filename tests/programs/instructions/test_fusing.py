"""Multiplications and additions fuse as they did on an H200, and not where the build forbids it."""

import sys
from pathlib import Path

import fusing
import pytest

from harness import build, warpgrind

HERE = Path(__file__).parent


@pytest.mark.parametrize("option", ["--threads=1", "--plain-paths"])
def test_results_are_the_recorded_ones(option):
    run = warpgrind(option, sys.executable, "-B", HERE / "fusing.py")
    assert (run.status, run.findings) == (0, []), run.stderr
    recorded = (HERE / "fusing.h100").read_text().splitlines()
    rows = zip(fusing.forms(), run.stdout.splitlines(), recorded, strict=True)
    assert [form for form, ours, theirs in rows if ours != theirs] == []


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ([], "fused"),
        (["-fmad=false"], "apart"),
        (["-G"], "apart"),
        (["-Xptxas", "-O0"], "apart"),
        (["-fmad=false", "-gencode=arch=compute_90,code=sm_90", "-lineinfo"], "apart"),
    ],
)
def test_the_build_decides(flags, word):
    run = warpgrind(build(HERE / "residue.cu", *flags))
    assert (run.status, run.stdout) == (0, f"float {word}, half {word}\n"), run.stderr
