"""Every way to miss an object is found in every memory space, and its twin is silent."""

import itertools
from pathlib import Path

import pytest

from harness import build, warpgrind

SOURCE = Path(__file__).with_name("matrix.cu")
LASTING = ["variable", "managed-variable", "constant"]
SPACES = ["device", "managed", "pinned", "pool", "shared", "dynamic", "local", "heap", *LASTING]


def exists(space, action, place):
    """Variables never die, constants are only read, and local memory has no atomics."""
    return not (
        (space in LASTING and place == "dead")
        or (space == "constant" and action != "read")
        or (space == "local" and action == "atomic")
    )


CELLS = itertools.product(SPACES, ["read", "write", "atomic"], ["past", "far", "before", "dead"])


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
@pytest.mark.parametrize(("space", "action", "place"), [cell for cell in CELLS if exists(*cell)])
def test_cell(space, action, place, flags):
    program = build(SOURCE, *flags)
    run = warpgrind(program, space, action, place)
    assert run.kinds == ["use-after-free" if place == "dead" else "out-of-bounds"], run.stderr
    assert run.status == 66
    lines = SOURCE.read_text().splitlines()
    named = [p["line"] for p in run.findings[0]["locations"] if p["file"].endswith(SOURCE.name)]
    assert any(lines[number - 1].endswith(f"// {action}") for number in named), run.stderr
    twin = warpgrind(program, space, action, place, "fixed")
    assert (twin.status, twin.findings) == (0, []), twin.stderr
