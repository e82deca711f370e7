"""Numba's CUDA target."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .adapting import wrap


def adapt(dispatcher: ModuleType) -> None:
    @wrap(dispatcher, "compile_cuda")
    def with_lines(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        options["lineinfo"] = options.get("lineinfo") or not options.get("debug")
        return original(*arguments, **options)

    # The disk cache is left out: a cubin from an ordinary run has no PTX.
    dispatcher.CUDACache._index_key = lambda *arguments: object()
    dispatcher.CUDACache.save_overload = lambda *arguments: None
