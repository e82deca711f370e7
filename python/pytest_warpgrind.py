"""`pytest --warpgrind`: checks each test's kernels, and fails the test that has an error.

pytest starts again under the launcher. When a test has caused a finding, the launcher is asked to
word it; src/tool/cli/tests.c is the other side. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ctypes
import os
import shlex
import shutil
import sys
import sysconfig
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

PATIENCE_SECONDS = 120


class WarpgrindWarning(UserWarning):
    pass


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpgrind")
    group.addoption(
        "--warpgrind", action="store_true", help="check CUDA kernels on the CPU, with no GPU"
    )
    group.addoption(
        "--warpgrind-options",
        default="",
        metavar="OPTIONS",
        help="for warpgrind, as in --warpgrind-options='--device=a100 --warnings-as-errors'",
    )


def find_launcher() -> str:
    """That of this environment goes first."""
    schemes = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"))
    launcher = shutil.which("warpgrind", path=os.pathsep.join([*schemes, *os.get_exec_path()]))
    if not launcher:
        raise pytest.UsageError("--warpgrind needs the program warpgrind, which is not on PATH")
    return launcher


# This comes before output is captured, and before a conftest.py can ask for a GPU.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    chosen = early_config.known_args_namespace
    if chosen.warpgrind and "WARPGRIND_RECORDS" not in os.environ:
        try:
            options = shlex.split(chosen.warpgrind_options)
        except ValueError as error:
            raise pytest.UsageError(f"--warpgrind-options: {error}") from None
        again = ["python", "-m", "pytest", *early_config.invocation_params.args]
        command = [sys.executable, *getattr(sys, "orig_argv", again)[1:]]
        launcher = find_launcher()
        sys.stdout.flush()
        os.execv(launcher, [launcher, "--error-exitcode=1", *options, "--", *command])
    yield


def pytest_configure(config: pytest.Config) -> None:
    if "WARPGRIND_RECORDS" in os.environ:
        config.pluginmanager.register(Namer())
    if not config.getoption("warpgrind"):
        return
    if "WARPGRIND_RECORDS" not in os.environ:
        raise pytest.UsageError("--warpgrind came too late; give it on the command line")
    config.pluginmanager.register(Checker(Path(os.environ["WARPGRIND_RECORDS"])))


class Namer:
    """Tells warpgrind which test is under way, so that its reports can name it."""

    def __init__(self) -> None:
        self.switch_to = ctypes.CDLL(None).warpgrind_python_test
        self.switch_to.restype = None
        self.skip = ctypes.CDLL(None).warpgrind_python_skip
        self.skip.restype = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.switch_to(item.nodeid.encode(errors="backslashreplace"))
        yield
        self.switch_to(b"")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest also calls a test skipped that has run and failed as expected.
        if report.skipped and not hasattr(report, "wasxfail"):
            self.skip()


class Checker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count_findings = ctypes.CDLL(None).warpgrind_python_findings
        self.count_findings.restype = ctypes.c_uint64
        self.seen = 0
        (folder / "tests").touch()

    def new_findings(self) -> tuple[str, str]:
        """The verdict on this process's findings since the last call, and their text."""
        before, self.seen = self.seen, self.count_findings()
        if before == self.seen:
            return "clean", ""
        (self.folder / f"question-{os.getpid()}").touch()
        answer, end = self.folder / f"answer-{os.getpid()}", time.monotonic() + PATIENCE_SECONDS
        while not answer.exists():
            if time.monotonic() > end:
                return "incomplete", "warpgrind has a finding here; see its report at the end"
            time.sleep(0.01)
        verdict, _, text = answer.read_text("utf-8", "replace").partition("\n")
        answer.unlink()
        return verdict, text.rstrip()

    def pytest_collection_finish(self) -> None:
        self.new_findings()  # they are no test's, and are reported at the end

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        verdict, text = self.new_findings()
        if verdict == "clean":
            if text:
                item.warn(WarpgrindWarning(text))
        elif report.failed:
            report.sections.append(("warpgrind", text))
        else:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
