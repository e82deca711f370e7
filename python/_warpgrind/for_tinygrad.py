"""tinygrad's CUDA back end."""

from collections.abc import Callable
from importlib import import_module, metadata
from types import ModuleType
from typing import Any

from . import native
from .adapting import assign, check_version, with_line_information, wrap

TESTED = ("0.14",)


def version() -> str:
    try:
        return metadata.version("tinygrad")
    except metadata.PackageNotFoundError:
        return "from a checkout"


def adapt(backend: ModuleType) -> None:
    check_version("tinygrad", version(), TESTED)
    # Each buffer gets an allocation of its own: none is reused, and none is cut out of another.
    assign(backend.CUDAAllocator, free=import_module("tinygrad.device").Allocator.free)
    assign(import_module("tinygrad.helpers").NO_MEMORY_PLANNER, value=1)

    @wrap(import_module("tinygrad.runtime.support.compiler_cuda").NVRTCCompiler, "compile_cached")
    def with_source(original: Callable[..., Any], compiler: Any, source: str) -> Any:
        # It may load a second NVRTC beside PyTorch's, and only the first is made to record lines.
        compiler.compile_options = with_line_information(compiler.compile_options)
        return original(compiler, native.mark_source(source, "tinygrad_kernel.cu"))
