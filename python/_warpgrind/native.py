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
