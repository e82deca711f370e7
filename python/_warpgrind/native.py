"""The functions of warpgrind's library, which is already in the process."""

from __future__ import annotations

import ctypes
import os
from typing import Any

_library = ctypes.CDLL(None)

# On the GPU engine, kernels and the framework's own operators run on a real card.
ON_GPU = "WARPGRIND_DRIVER" in os.environ


def function(name: str, result: Any, *parameters: Any) -> Any:
    """An exported function with its ctypes signature. A call releases the interpreter's lock."""
    found = _library[name]
    found.restype, found.argtypes = result, parameters
    return found


def c_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def report_gap(message: str, advice: str) -> None:
    """Makes the check incomplete, at the program's current line."""
    report = function("warpgrind_python_gap", None, ctypes.c_char_p, ctypes.c_char_p)
    report(c_text(message), c_text(advice))


def report_untested(framework: str, version: str, tested: str) -> None:
    report = function("warpgrind_python_untested", None, *[ctypes.c_char_p] * 3)
    report(c_text(framework), c_text(version), c_text(tested))


def mark_source(text: str, name: str) -> str:
    """CUDA source to compile in place of `text`, so that a report can show its lines.

    Since it differs from `text`, a framework's cache keeps its code apart from an ordinary run's.
    """
    mark = function("warpgrind_python_mark_source", *[ctypes.c_char_p] * 3)
    marked: bytes = mark(c_text(text), c_text(name))
    return marked.decode()


def report_untried_configuration(kernel: str, seconds: int) -> None:
    report = function("warpgrind_python_untried", None, ctypes.c_char_p, ctypes.c_int)
    report(c_text(kernel), seconds)
