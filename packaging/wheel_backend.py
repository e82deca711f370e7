#!/usr/bin/env python3
"""Makes warpgrind's wheel: for pip, by PEP 517, or as `wheel_backend.py BUILD DIST` from a build.

The wheel holds the tree that `cmake --install` makes, which pip puts below the environment's
prefix, and the pytest plugin. Libraries that its manylinux tag does not promise go with it, in
lib/warpgrind/bundled.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(warpgrind VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"warpgrind-{VERSION}"

PROMISED = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)|ld-linux.*)\.so")
OPENED = "libopenblas.so.0"  # by dlopen, for cuBLAS
LINKED_IN = ["libzstd.a", "liblz4.a"]

METADATA = f"""\
Metadata-Version: 2.1
Name: warpgrind
Version: {VERSION}
Summary: CUDA correctness checker that needs no GPU
Requires-Python: >=3.9
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text(encoding="utf-8")}"""
PLUGINS = sorted(ROOT.glob("python/pytest_*.py"))
ENTRY_POINTS = "[pytest11]\n" + "".join(f"{path.stem} = {path.stem}\n" for path in PLUGINS)

CANNOT_BUILD = """\
warpgrind did not build; the compiler's messages are above. On Debian or Ubuntu it needs:
    apt install g++ libdw-dev libedit-dev libexpat1-dev libjansson-dev liblz4-dev \\
        libopenblas-dev libzstd-dev"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def library_path(name: str) -> Path:
    path = Path(output_of("cc", f"-print-file-name={name}").strip())
    if not path.is_absolute():
        raise SystemExit(f"{name} is missing. {CANNOT_BUILD}")
    return path.resolve()


def machine_code_in(tree: Path) -> list[Path]:
    programs = [tree / "bin/warpgrind", tree / "lib/warpgrind/warpgrind-replay"]
    return [*programs, *tree.glob("lib/warpgrind/**/*.so*")]


def unpromised_libraries(tree: Path) -> dict[str, Path]:
    """By the name that the loader looks for."""
    libraries = {OPENED: library_path(OPENED)}
    listing = output_of("ldd", libraries[OPENED], *machine_code_in(tree))
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing):
        if not PROMISED.match(name) and not name.startswith("libwarpgrind"):
            libraries[name] = Path(path).resolve()
    return libraries


def copy_licences(libraries: list[Path], folder: Path) -> None:
    """Those that Debian's packages have. Libraries from elsewhere come with none."""
    folder.mkdir(parents=True)
    if not shutil.which("dpkg-query"):
        return
    # A package may know its file by a path without /usr.
    patterns = [f"*{str(path).removeprefix('/usr')}" for path in libraries]
    owners = subprocess.run(["dpkg-query", "-S", *patterns], capture_output=True, text=True)
    for package in set(re.findall(r"(?m)^[a-z0-9.+-]+(?=:)", owners.stdout)):
        licence = Path("/usr/share/doc", package, "copyright")
        if licence.exists():
            shutil.copyfile(licence, folder / package)


def tag_of(tree: Path) -> str:
    """It names the newest C library that any of the code needs."""
    versions = output_of("readelf", "--version-info", *machine_code_in(tree))
    minor = max(int(number) for number in re.findall(r"Name: GLIBC_2\.(\d+)", versions))
    return f"py3-none-manylinux_2_{minor}_{platform.machine()}"


def write_archive(contents: Path, wheel: Path) -> None:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(path for path in contents.rglob("*") if path.is_file()):
            name, data = path.relative_to(contents), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(data)])
            archive.write(path, name)
        rows.writerow([f"{NAME}.dist-info/RECORD", "", ""])
        archive.writestr(f"{NAME}.dist-info/RECORD", record.getvalue())


def pack(build: Path, folder: Path) -> str:
    """Returns the wheel's name."""
    with tempfile.TemporaryDirectory() as scratch:
        contents = Path(scratch)
        tree, about = contents / f"{NAME}.data/data", contents / f"{NAME}.dist-info"
        output_of("cmake", "--install", build, "--prefix", tree)
        output_of("strip", "--strip-debug", *machine_code_in(tree))
        libraries = unpromised_libraries(tree)
        (tree / "lib/warpgrind/bundled").mkdir()
        for name, path in libraries.items():
            copy = shutil.copyfile(path, tree / "lib/warpgrind/bundled" / name)
            output_of("patchelf", "--set-rpath", "$ORIGIN", copy)
        tag = tag_of(tree)
        (tree / "bin").rename(tree.with_name("scripts"))
        for plugin in PLUGINS:
            shutil.copy(plugin, contents)

        copy_licences([*libraries.values(), *map(library_path, LINKED_IN)], about / "licenses")
        shutil.copy(ROOT / "LICENSE", about / "licenses")
        (about / "METADATA").write_text(METADATA, encoding="utf-8")
        (about / "entry_points.txt").write_text(ENTRY_POINTS)
        (about / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: warpgrind\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        folder.mkdir(parents=True, exist_ok=True)
        write_archive(contents, folder / f"{NAME}-{tag}.whl")
    return f"{NAME}-{tag}.whl"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    jobs = str(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as build:
        configure = ["cmake", "-S", str(ROOT), "-B", build, "-G", "Ninja"]
        for command in (configure, ["cmake", "--build", build, "-j", jobs, "--target", "product"]):
            if subprocess.run(command).returncode:
                raise SystemExit(CANNOT_BUILD)
        return pack(Path(build), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    options = [f"--prefix={NAME}/", f"--add-virtual-file={NAME}/PKG-INFO:{METADATA}"]
    output_of("git", "-C", ROOT, "archive", *options, "-o", archive, "HEAD")
    return archive.name


if __name__ == "__main__":
    print(Path(sys.argv[2], pack(Path(sys.argv[1]), Path(sys.argv[2]))))
