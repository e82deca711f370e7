"""The GPU engine. Without a GPU, the CPU engine's library plays the driver, with its checks off."""

import ctypes.util
import os
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, build, warpgrind

HERE = Path(__file__).parent
HAS_GPU = ctypes.util.find_library("cuda") and Path("/dev/nvidiactl").exists()
with_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
ROOM_FOR_TLS = "glibc.rtld.optional_static_tls=32768"  # the stand-in is not preloaded
KINDS = ["out-of-bounds", "uninitialized", "race", "stream-race", "invalid-launch"]
KINDS += ["use-after-free", "invalid-free", "api-error"]


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    (folder / "libcuda.so.1").symlink_to(BUILD / "lib/warpgrind/libwarpgrind.so")
    stand_in = {"LD_LIBRARY_PATH": str(folder), "GLIBC_TUNABLES": ROOM_FOR_TLS}
    environment = {**os.environ, **({} if HAS_GPU else stand_in)}
    library = BUILD / "lib/warpgrind/libwarpgrind.so"
    program = build(HERE / "driver.cu", "-x", "c++", "-cudart", "none", "-Xlinker", str(library))
    ptx = build(HERE / "kernels.cu", "-ptx")
    return lambda option, *arguments: warpgrind(option, program, ptx, *arguments, env=environment)


@pytest.mark.parametrize("kind", KINDS)
def test_finding_and_twin(on_gpu, kind):
    run = on_gpu("--engine=gpu", kind)
    assert (run.status, run.kinds) == (66, [kind]), run.stderr
    assert kind == "uninitialized" or run.stdout == "216\n"
    twin = on_gpu("--engine=gpu", kind, "fixed")
    assert (twin.status, twin.findings, twin.stdout) == (0, [], "216\n"), twin.stderr


def test_compare_is_silent_on_equal_results(on_gpu):
    run = on_gpu("--compare", "race", "fixed")
    assert (run.status, run.findings) == (0, []), run.stderr


@pytest.mark.skipif(bool(HAS_GPU), reason="needs a machine without a GPU")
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
@pytest.mark.parametrize(("name", "kind"), [("triton", "out-of-bounds"), ("cupy", "race")])
def test_python(name, kind):
    pytest.importorskip(name)
    script = HERE / f"with_{name}.py"
    run = warpgrind("--engine=gpu", sys.executable, script)
    assert set(run.kinds) == {kind}, run.stderr
    if name == "triton":
        line = script.read_text().splitlines()[run.findings[0]["locations"][0]["line"] - 1]
        assert "# unmasked" in line
    twin = warpgrind("--engine=gpu", sys.executable, script, "fixed")
    assert (twin.status, twin.findings, twin.stdout) == (0, [], "True\n"), twin.stderr
