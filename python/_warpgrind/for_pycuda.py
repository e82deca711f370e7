"""PyCUDA."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import native
from .adapting import assign, check_version, with_line_information, wrap

TESTED = ("2026.1",)
WRAPPED = re.compile(r'(extern "C" \{\n)(.*)(\n\}\n)', re.DOTALL)


def adapt_compiler(compiler: ModuleType) -> None:
    @wrap(compiler, "compile_plain")
    def with_lines(
        original: Callable[..., Any], source: str, options: list[str], *rest: Any, **more: Any
    ) -> Any:
        # Without PyCUDA's wrapping, the text can be found in the user's file.
        wrapped = WRAPPED.fullmatch(source)
        before, own, after = wrapped.groups() if wrapped else ("", source, "")
        source = before + native.mark_source(own, "kernel.cu") + after
        return original(source, with_line_information(options), *rest, **more)


def adapt_driver(driver: ModuleType) -> None:
    check_version("PyCUDA", sys.modules["pycuda"].VERSION_TEXT, TESTED)
    # A DeviceMemoryPool would round sizes up and reuse memory.
    assign(
        sys.modules["pycuda._driver"].DeviceMemoryPool,
        allocate=lambda pool, size: driver.mem_alloc(size),
    )
