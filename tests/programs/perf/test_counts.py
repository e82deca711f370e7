"""Wavefronts and sectors are those that Nsight Compute counted on an H100."""

from pathlib import Path

import pytest

from harness import build, warpgrind

HERE = Path(__file__).parent
RECORDED = dict(line.split() for line in (HERE / "patterns.h100").read_text().splitlines())
WARPS = 32
# Patterns that get no note, with the least that one of their requests can take.
IDEAL = {
    "shared_adjacent": 1,
    "shared_broadcast": 1,
    "shared_padded_column": 1,
    "shared_doubles": 2,
    "shared_doubles_paired": 1,
    "shared_quads": 4,
    "shared_quads_broadcast": 2,
    "global_adjacent": 4,
    "global_broadcast": 1,
    "global_quads": 16,
}


@pytest.mark.parametrize("name", RECORDED)
def test_count(name):
    run = warpgrind("--perf", f"--kernel={len(name)}{name}P", build(HERE / "patterns.cu"))
    kind, unit = ("bank-conflict", "wavefronts") if "shared" in name else ("uncoalesced", "sectors")
    counts = [note["facts"][unit] for note in run.findings if note["kind"] == kind]
    assert counts == ([] if name in IDEAL else [int(RECORDED[name])])
    assert name not in IDEAL or IDEAL[name] * WARPS == int(RECORDED[name])
