"""The GPU engine's findings, --compare, and Python programs."""

import sys

import pytest
from card import DRIVER_ALONE, HAS_GPU, HERE, on_card, passed_on_gpu, with_gpu

from harness import ROOT, build, warpgrind

KINDS = ["out-of-bounds", "uninitialized", "race", "stream-race", "invalid-launch"]
KINDS += ["use-after-free", "invalid-free", "api-error"]


def on_gpu(option, *arguments):
    program = build(HERE / "driver.cu", "-x", "c++", *DRIVER_ALONE)
    return on_card(option, program, build(HERE / "kernels.cu", "-ptx"), *arguments)


@pytest.mark.parametrize("kind", KINDS)
def test_finding_and_twin(kind):
    run = on_gpu("--engine=gpu", kind)
    assert (run.status, run.kinds) == (66, [kind]), run.stderr
    assert kind == "uninitialized" or run.stdout == "216\n"
    twin = on_gpu("--engine=gpu", kind, "fixed")
    assert (twin.status, twin.findings, twin.stdout) == (0, [], "216\n"), twin.stderr


def test_compare_is_silent_on_equal_results():
    run = on_gpu("--compare", "race", "fixed")
    assert (run.status, run.findings) == (0, []), run.stderr


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_without_a_gpu(probe):
    run = warpgrind("--engine=gpu", probe, "launch")
    assert run.status == 125
    assert "on the CPU" in run.stderr


@with_gpu
def test_compare_names_the_element_that_a_race_changes():
    run = warpgrind("--compare", ROOT / "examples/pi.cu")
    (difference,) = [finding for finding in run.findings if finding["kind"] == "difference"]
    assert (difference["facts"]["launch"], difference["facts"]["cause"]) == (1, "race")


@with_gpu
@pytest.mark.parametrize("name", ["triton", "cupy", "numba", "torch"])
def test_python(name):
    pytest.importorskip(name)
    script = HERE / f"with_{name}.py"
    command = ["--engine=gpu", sys.executable, script]
    if name == "torch":
        command.append(build(HERE / "extension.cu", "-shared", "-Xcompiler", "-fPIC"))
    run = warpgrind(*command)
    kinds = set(run.kinds) - {"untested-version"}
    assert kinds == {"race" if name == "cupy" else "out-of-bounds"}, run.stderr
    if name in ("triton", "numba"):
        line = script.read_text().splitlines()[run.findings[0]["locations"][0]["line"] - 1]
        assert line.endswith(("# unmasked", "# faulty"))
    twin = warpgrind(*command, "fixed")
    kinds = set(twin.kinds) - {"untested-version"}
    assert (twin.status, kinds, twin.stdout) == (0, set(), "True\n"), twin.stderr
    assert passed_on_gpu(twin) > 0


@with_gpu
@pytest.mark.parametrize("name", ["stream-race", "uninitialized", "uninitialized_in_sum"])
def test_operands_of_pytorch_operators(name):
    pytest.importorskip("triton")
    command = ["--engine=gpu", sys.executable, HERE / "with_operators.py", name]
    run, twin = warpgrind(*command), warpgrind(*command, "fixed")
    assert set(run.kinds) - {"untested-version"} == {name.split("_")[0]}, run.stderr
    kinds = set(twin.kinds) - {"untested-version"}
    assert (twin.status, kinds, twin.stdout) == (0, set(), "True\n"), twin.stderr
