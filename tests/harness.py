"""Compiles test programs, once for each content, and runs warpgrind on them."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WARPGRIND_BUILD", ROOT / "build")).resolve()
WARPGRIND = BUILD / "bin" / "warpgrind"
PROGRAMS = ROOT / "tests" / "programs"
LOCAL_NVCC = ROOT / ".tools/cuda/bin/nvcc"
NVCC = str(LOCAL_NVCC) if LOCAL_NVCC.exists() else shutil.which(os.environ.get("NVCC", "nvcc"))
TIMEOUT = 300


def needs(found, what):
    """A pytest mark that skips for want of an optional tool, unless all tests must run."""
    import pytest

    optional = "WARPGRIND_ALL_TESTS" not in os.environ
    return pytest.mark.skipif(optional and not found, reason=f"needs {what}")


def with_headers(source):
    """The file's bytes and those of the project's headers that it includes."""
    text = source.read_bytes()
    for name in re.findall(rb'(?m)^#include "(.*)"', text):
        for header in (source.parent / name.decode(), PROGRAMS / name.decode()):
            if header.is_file():
                text += with_headers(header)
                break
    return text


def build(source, *flags):
    """Compiles a .cu file as a user would, and returns the program."""
    source = Path(source).resolve()
    key = hashlib.sha256(repr((NVCC, source, flags, with_headers(source))).encode()).hexdigest()
    program = BUILD / "programs" / f"{source.stem}-{key[:12]}"
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        lines = [] if "-G" in flags else ["-lineinfo"]
        partial = program.with_suffix(f".{os.getpid()}")
        command = [NVCC, "-w", "-g", *lines, f"-I{PROGRAMS}", source, *flags, "-o", partial]
        subprocess.run(command, check=True, cwd=source.parent)
        # Another test may have built it meanwhile, and be running it.
        with contextlib.suppress(FileExistsError):
            os.link(partial, program)
        partial.unlink()
    return program


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.findings]


def warpgrind(*arguments, launcher=WARPGRIND, **settings):
    """Runs warpgrind with a JSON report. `settings` go to subprocess.run."""
    if "input" not in settings:
        settings.setdefault("stdin", subprocess.DEVNULL)
    if "WARPGRIND_TEST_PRELOAD" in os.environ:
        settings["env"] = {
            **settings.get("env", os.environ),
            "LD_PRELOAD": os.environ["WARPGRIND_TEST_PRELOAD"],
        }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        done = subprocess.run(
            [launcher, f"--json={path}", *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=TIMEOUT,
            check=False,
            **settings,
        )
        report = json.loads(path.read_bytes()) if path.exists() else {}
    return Run(done.returncode, done.stdout, done.stderr, report)
