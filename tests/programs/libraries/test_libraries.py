"""Libraries, conditional nodes and sharing behave as on a card, and only misuse is reported."""

import re
from pathlib import Path

import pytest

from harness import build, warpgrind

HERE = Path(__file__).parent
PROGRAMS = {
    "blas.cpp": ["-lcublas"],
    "lt.cpp": ["-lcublasLt"],
    "fft.cpp": ["-lcufft"],
    "solver.cpp": ["-lcusolver"],
    "sparse.cpp": ["-lcusparse"],
    "conditionals.cu": ["-arch=sm_90"],
    "sharing.cpp": ["-lcuda"],
}

# How many of a part's calls are wrong, and reported, although a card lets them succeed.
UNNOTICED = {("fft.cpp", "misuse"): 3}


def recorded_parts():
    for name in PROGRAMS:
        record = (HERE / name).with_suffix(".h100.txt").read_text()
        for part, text in re.findall(r"## (\w+)\n((?:[^#].*\n)*)", record):
            yield pytest.param(name, part, text, id=f"{Path(name).stem}-{part}")


def lines_of(text):
    """A call's line without its white space, and a line of results as its numbers."""
    # cuBLAS prints complaints of its own, where warpgrind has findings.
    kept = [line for line in text.splitlines() if not line.startswith((" ** On entry", "~"))]
    return [
        [float(number) for number in line.split()] if line[:1] == " " else "".join(line.split())
        for line in kept
    ]


@pytest.mark.parametrize(("name", "part", "recorded"), list(recorded_parts()))
def test_as_on_a_card(name, part, recorded):
    run = warpgrind(build(HERE / name, *PROGRAMS[name]), part)
    ours, theirs, call = lines_of(run.stdout), lines_of(recorded), ""
    different = []
    for got, wanted in zip(ours, theirs, strict=True):
        call = wanted if isinstance(wanted, str) else call
        if got != (wanted if wanted is call else pytest.approx(wanted, rel=1e-4, abs=1e-4)):
            different.append(f"{call}: {got}" + ("" if wanted is call else f", not {wanted}"))
    assert not different, "\n".join(different)
    failures = re.findall(r"(?m) = (?:-1|[1-9]\d*)$", recorded)
    errors = [finding for finding in run.findings if finding["severity"] != "note"]
    expected = len(failures) + UNNOTICED.get((name, part), 0)
    assert sum(error["count"] for error in errors) == expected, run.stderr
    assert {error["kind"] for error in errors} <= {"api-error", "invalid-free"}, run.stderr
