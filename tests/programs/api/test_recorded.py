"""The API answers as it did on an H100, and only misuse is reported."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, build, warpgrind

HERE = Path(__file__).parent
# The card's PCI identity, and features that warpgrind lacks and so does not announce.
ABSENT = [33, 34, 96, 110, 112, 114, *range(116, 120), *range(121, 125), 126, 128, 129]
ABSENT += [*range(139, 143), 144, 145]
ABSENT_FIELDS = [568, 572, 708, 716, *range(724, 744, 4), 752, 772, 776]


def test_error_codes_and_which_are_misuse():
    source = HERE / "error_codes.cu"
    run = warpgrind("--print-limit=1", build(source, "-arch=sm_90"))
    assert run.stdout.splitlines() == (HERE / "error_codes.h100.txt").read_text().splitlines()
    lines = source.read_text().splitlines()
    misuses = {n for n, line in enumerate(lines, 1) if re.search(r"^[^#/].*MISUSE", line)}
    named = [{place["line"] for place in finding["locations"]} for finding in run.findings]
    assert [lines[n - 1] for n in sorted(misuses.difference(*named))] == []
    messages = [finding["message"] for finding in run.findings]
    assert [text for text, at in zip(messages, named, strict=True) if not at & misuses] == []


def test_attributes():
    run = warpgrind(build(HERE / "attributes.cu"))
    recorded = (HERE / "attributes.h100.txt").read_text().splitlines()
    pairs = zip(run.stdout.splitlines(), recorded, strict=True)
    different = {" ".join(ours.split()[:2]) for ours, theirs in pairs if ours != theirs}
    assert different == {f"attribute {n}" for n in ABSENT} | {
        f"property {n}" for n in ABSENT_FIELDS
    }


@pytest.mark.parametrize("part", ["contexts", "memory", "modules", "tensors", "blas", "random"])
def test_driver_and_libraries(part):
    folder = PROGRAMS / "driver"
    run = warpgrind(build(folder / "recorded.cu", "-lcuda", "-lcublas", "-lcurand"), part)
    recorded = (folder / f"recorded.{part}.txt").read_text().splitlines()
    # cuBLAS prints complaints of its own, where warpgrind has findings.
    assert run.stdout.splitlines() == [line for line in recorded if " ** On entry" not in line]


def recorded_parts(name):
    parts = re.findall(r"## (\w+)\n((?:[^#].*\n)*)", (HERE / name).read_text())
    return [pytest.param(part, text, id=part) for part, text in parts]


@pytest.mark.parametrize(("part", "recorded"), recorded_parts("options.h100.txt"))
def test_options(part, recorded):
    program = build(HERE / "options.cu", "-arch=sm_90", "-lcuda", "-lcublas", "-lcurand")
    run = warpgrind(program, part)
    assert run.stdout == recorded
    if part in ("blas_types", "random"):  # these print tables
        return
    # Each failure is reported once, but for a probe. A line in brackets shows a value.
    failures = re.findall(r"(?m)^(?!\(|cuFuncGetAttribute).* = [1-9]", recorded)
    assert sum(finding["count"] for finding in run.findings) == len(failures), run.stderr
    assert set(run.kinds) <= {"api-error", "invalid-launch"}


def test_which_calls_wait_and_which_print():
    run = warpgrind("--checks=race", build(HERE / "waits.cu", "-lcuda", "-lcublas", "-lcurand"))
    recorded = (HERE / "waits.h100.txt").read_text().splitlines()
    pairs = zip(run.stdout.splitlines(), recorded, strict=True)
    # The card prints nothing in an asynchronous copy within the host.
    on_host = r"Async\((pinned, (64, )?p|pageable, pageable)"
    different = [
        ours.split(maxsplit=2)[::2]
        for ours, theirs in pairs
        if ours != (theirs.replace("silent", "prints") if re.search(on_host, ours) else theirs)
    ]
    # It happens to wait in these, but nothing promises that.
    assert different == [
        ["nothing", "cudaMemcpyAsync(device, pageable, LARGE, any)"],
        ["nothing", "cuModuleLoadData(&module, ptx)"],
    ]


@pytest.mark.parametrize(("part", "recorded"), recorded_parts("refusals.h100.txt"))
def test_refusals(part, recorded):
    run = warpgrind(build(HERE / "refusals.cu", "-arch=sm_90", "-lcublas", "-lcurand"), part)
    assert run.stdout == recorded
    faults = re.findall(r"(?m) = 0$" if part == "overlap" else r"(?m) = [1-9]$", recorded)
    assert run.kinds.count("api-error") == len(run.findings) == len(faults), run.stderr
