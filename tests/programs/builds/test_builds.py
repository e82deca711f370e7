"""However a program was built, its overrun is found, or a message says how to rebuild it."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import NVCC, build, warpgrind

HERE = Path(__file__).parent
SOURCE = HERE / "kernels.cu"
LINE = next(n for n, s in enumerate(SOURCE.read_text().splitlines(), 1) if "// the overrun" in s)
LIBRARY = ("-DLIBRARY", "-shared", "-Xcompiler", "-fPIC")
HOST_ONLY = ("-x", "c++", "-cudart", "none")


def check(program, line=LINE, cwd=None):
    run = warpgrind(program, cwd=cwd)
    assert (run.status, run.kinds) == (66, ["out-of-bounds"]), run.stderr
    assert run.findings[0]["locations"][0]["line"] == line
    twin = warpgrind(program, "fixed", cwd=cwd)
    assert (twin.status, twin.findings, twin.stdout) == (0, [], "last 30\n"), twin.stderr


def plain_nvcc(folder, *flags):
    subprocess.run([NVCC, SOURCE, *flags, "-o", folder / "program"], check=True)
    return folder / "program"


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-G",
        "-cudart shared",
        "-cudart shared -Xlinker -s",
        "--default-stream per-thread",
        "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=[sm_90,compute_90]",
        "-gencode arch=compute_90,code=sm_90",
        "-arch=sm_120",
        "--no-compress",
        "--compress-mode=speed",
        "-rdc=true -DSEPARATE doubled.cu",
        "-Xcompiler -no-pie",
        "-Xcompiler -fsanitize=address",
        "-Xcompiler -fsanitize=thread",
    ],
)
def test_flags(flags):
    check(build(SOURCE, *flags.split()))


def test_without_line_information(tmp_path):
    check(plain_nvcc(tmp_path), line=0)


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_shared_library(runtime):
    library = build(SOURCE, *LIBRARY, "-cudart", runtime)
    check(build(HERE / "caller.cu", "-Xlinker", str(library), *HOST_ONLY))
    check(build(HERE / "caller.cu", f'-DOPEN="{library}"', *HOST_ONLY))


def test_no_ptx_names_the_flag(tmp_path):
    run = warpgrind(plain_nvcc(tmp_path, "-gencode", "arch=compute_90,code=sm_90"))
    assert (run.status, run.report["verdict"]) == (125, "incomplete")
    assert "-arch=sm_90" in run.stderr


def stripped(path, folder):
    subprocess.run(["strip", path, "-o", folder / "stripped"], check=True)
    return folder / "stripped"


@pytest.mark.parametrize(
    "flags",
    ["-O2", "--default-stream per-thread", "-rdc=true -DSEPARATE doubled.cu", "-Xcompiler -no-pie"],
)
def test_stripped_static_runtime(tmp_path, flags):
    check(stripped(build(SOURCE, *flags.split()), tmp_path))


def test_stripped_library(tmp_path):
    stripped(build(SOURCE, *LIBRARY, "-cudart", "static"), tmp_path)
    check(build(HERE / "caller.cu", '-DOPEN="./stripped"', *HOST_ONLY), cwd=tmp_path)


def test_a_runtime_that_is_not_found_matters_only_when_used(tmp_path):
    library = stripped(build(SOURCE, *LIBRARY, "-cudart", "static"), tmp_path)
    library.write_bytes(library.read_bytes().replace(b"cudaLaunchKernel\0", b"cudaLaunchKerneL\0"))
    used = warpgrind(build(HERE / "caller.cu", '-DOPEN="./stripped"', *HOST_ONLY), cwd=tmp_path)
    assert used.status == 125
    assert "-cudart shared" in used.stderr
    only_loaded = {**os.environ, "LD_PRELOAD": str(library)}
    assert warpgrind(build(SOURCE, "-O2"), "fixed", env=only_loaded).status == 0


CUDA_12 = os.environ.get("CUDA_12")
with_cuda_12 = pytest.mark.skipif(not CUDA_12, reason="set CUDA_12 to the folder of that toolkit")


@with_cuda_12
@pytest.mark.parametrize("flags", ["-lineinfo", "-G", "-lineinfo -rdc=true -DSEPARATE doubled.cu"])
def test_cuda_12(tmp_path, flags):
    command = [f"{CUDA_12}/bin/nvcc", SOURCE, *flags.split(), "-o", tmp_path / "program"]
    subprocess.run(command, check=True, cwd=HERE)
    check(tmp_path / "program")
    check(stripped(tmp_path / "program", tmp_path))


@with_cuda_12
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clang(tmp_path, level):
    command = [os.environ.get("CLANG", "clang++"), SOURCE, level, "-w", "-gline-tables-only"]
    command += [f"--cuda-path={CUDA_12}", "--offload-arch=sm_80", "--cuda-include-ptx=all"]
    command += [f"-L{CUDA_12}/lib", "-lcudart_static", "-o", tmp_path / "program"]
    subprocess.run(command, check=True)
    check(tmp_path / "program")
