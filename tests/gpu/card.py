"""Runs programs on the GPU engine. Without a GPU, the CPU engine's library plays the driver, with
its checks off, and so runs the rewritten PTX."""

import contextlib
import ctypes.util
import os
from pathlib import Path

import pytest

from harness import BUILD, build, warpgrind

HERE = Path(__file__).parent
HAS_GPU = bool(ctypes.util.find_library("cuda")) and Path("/dev/nvidiactl").exists()
with_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
LIBRARY = BUILD / "tests/libwarpgrind-stand-in.so"
DRIVER_ALONE = ("-cudart", "none", "-Xlinker", str(LIBRARY))
ROOM_FOR_TLS = "glibc.rtld.optional_static_tls=32768"  # the stand-in is not preloaded


def build_for_card(source, *flags):
    if HAS_GPU:
        return build(source, *flags)
    runtime = build(HERE / "runtime.cpp", "-c")
    return build(source, *flags, "-Xlinker", str(runtime), *DRIVER_ALONE)


def on_card(*arguments):
    if HAS_GPU:
        return warpgrind(*arguments)
    folder = BUILD / "stand-in"
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / "libcuda.so.1").symlink_to(LIBRARY)
    stand_in = {"LD_LIBRARY_PATH": str(folder), "GLIBC_TUNABLES": ROOM_FOR_TLS}
    return warpgrind(*arguments, env={**os.environ, **stand_in})


def outcome(run):
    """What instrumenting must not change."""
    found = {
        (f["kind"], f["severity"], f["locations"][0]["line"])
        for f in run.findings
        if f["locations"] and f["kind"] not in ("slow-check", "sampled-check")
    }
    return run.status, run.report["verdict"], run.report["launches"]["checked"], found


def passed_on_gpu(run):
    return run.report["launches"].get("screened", 0)
