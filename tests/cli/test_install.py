"""An installed warpgrind, moved elsewhere, serves a CMake project."""

import re
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, NVCC, ROOT, needs, warpgrind


def call(*command, **settings):
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    assert call("cmake", "--install", BUILD, "--prefix", folder / "first").returncode == 0
    return (folder / "first").rename(folder / "moved")


def test_manual_and_completion_know_every_option(prefix):
    options = set(
        re.findall(r"(?m)^  (--[a-z-]+)", call(prefix / "bin/warpgrind", "--help").stdout)
    )
    manual = (prefix / "share/man/man1/warpgrind.1").read_text().replace("\\-", "-")
    assert {option for option in options if option not in manual} == set()
    script = (
        '. "$0"; COMP_WORDS=(warpgrind --expl); COMP_CWORD=1; COMP_LINE="warpgrind --expl"; '
        "COMP_POINT=16; _warpgrind warpgrind --expl warpgrind; echo $COMPREPLY"
    )
    completion = prefix / "share/bash-completion/completions/warpgrind"
    path = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    assert call("bash", "-c", script, completion, env=path).stdout.startswith("--explore")


def test_ctest(prefix, tmp_path):
    project = prefix / "share/doc/warpgrind/examples/cmake-project"
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CUDA_COMPILER={NVCC}", "-GNinja"]
    for command in (["-S", project, "-B", tmp_path, *flags], ["--build", tmp_path]):
        done = call("cmake", *command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "4 tests failed out of 4" in call("ctest", "-L", "checked", cwd=tmp_path).stdout
    said = call("ctest", "-L", "plain", "-T", "memcheck", cwd=tmp_path).stdout
    assert dict(re.findall(r"(?m)^(\S.*) - (\d+)$", said.split("Memory checking results:")[1])) == {
        "Invalid __global__ read": "2",
        "Race reported": "1",
        "Uninitialized __global__ memory read": "1",
        "cudaErrorInvalidValue": "1",
        "Target application returned an error": "3",
    }
    whole = warpgrind("ctest", "-j2", "-L", "plain", cwd=tmp_path)
    assert set(whole.kinds) == {"out-of-bounds", "race", "uninitialized", "invalid-launch"}
    if (tmp_path / "clamp_test").exists():
        unit = warpgrind("--coverage=device.info", "ctest", "-L", "unit", cwd=tmp_path)
        assert [finding["tests"] for finding in unit.findings] == [["Clamp.TakesAnyLength"]]
        assert "1 tests failed out of 3" in unit.stdout and "negate at" in unit.stderr
        # Code with no line follows that with atomicAdd, and must not count for it.
        assert re.findall(r"DA:(\d+),0\n", (tmp_path / "device.info").read_text()) == ["13", "19"]


@needs(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "dpkg-dev")
def test_packages(probe, tmp_path):
    assert call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path).returncode == 0
    call("dpkg-deb", "-x", *tmp_path.glob("*.deb"), tmp_path / "deb")
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "tar")
    for launcher in (tmp_path / "deb/usr/bin/warpgrind", *tmp_path.glob("tar/*/bin/warpgrind")):
        assert warpgrind(probe, "overrun", launcher=launcher).kinds == ["out-of-bounds"]


@needs(shutil.which("patchelf"), "patchelf")
def test_wheel(probe, tmp_path):
    made = call(sys.executable, ROOT / "packaging/wheel_backend.py", BUILD, tmp_path)
    environment = tmp_path / "new environment"
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    done = call(*pip, "install", "--no-index", made.stdout.strip())
    assert done.returncode == 0, made.stderr + done.stderr
    launcher = environment / "bin/warpgrind"
    assert warpgrind(probe, "overrun", launcher=launcher).kinds == ["out-of-bounds"]

    # The launcher, and a process that has used cuBLAS, take only what manylinux promises.
    script = """if True:
        from ctypes import *
        cuda, handle, x = CDLL(None), c_void_p(), c_void_p()
        cuda.cublasCreate_v2(byref(handle)), cuda.cudaMalloc(byref(x), c_size_t(4))
        cuda.cublasSscal_v2(handle, 1, byref(c_float()), x, 1)
        print(open("/proc/self/maps").read())"""
    maps = warpgrind(environment / "bin/python", "-c", script, launcher=launcher).stdout
    assert set(re.findall(r"(\w+)/lib(?:openblas|gfortran|zstd|lz4)", maps)) == {"bundled"}
    outside = re.findall(r"(\S+)\.so\S* => /(?!.*/bundled/)", call("ldd", launcher).stdout)
    assert set(outside) <= {"libc", "libm", "libz", "libstdc++", "libgcc_s"}
