"""Numba's CUDA target."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .adapting import check_version, wrap

TESTED = ("0.30",)


def adapt(dispatcher: ModuleType) -> None:
    # Numba's own CUDA target, from before numba-cuda, has Numba's version.
    package = sys.modules.get("numba_cuda", sys.modules["numba"])
    check_version("numba-cuda", package.__version__, TESTED)

    @wrap(dispatcher, "compile_cuda")
    def with_lines(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        options["lineinfo"] = options.get("lineinfo") or not options.get("debug")
        return original(*arguments, **options)

    # The disk cache is left out: a cubin from an ordinary run has no PTX.
    dispatcher.CUDACache._index_key = lambda *arguments: object()
    dispatcher.CUDACache.save_overload = lambda *arguments: None
