"""CuPy."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import native
from .adapting import check_version, wrap

TESTED = ("14.2",)
Allocator = Callable[[int], Any]


class OwnMemory:
    """The bytes of one array, and the chunk that a pool would have given it.

    The chunk is never touched. Holding it keeps the pool's statistics and limits as they were.
    """

    def __init__(self, cuda: ModuleType, chunk: Any, size: int) -> None:
        self.address = 0
        self.cuda, self.chunk, self.stream = cuda, chunk, cuda.get_current_stream()
        runtime = cuda.runtime
        managed = runtime.pointerGetAttributes(chunk.ptr).type == runtime.memoryTypeManaged
        self.in_graph = self.is_capturing()
        self.address = (runtime.mallocManaged if managed else runtime.malloc)(size)

    def is_capturing(self) -> bool:
        return bool(self.cuda.get_current_stream().is_capturing())

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A graph goes on using its temporary arrays, which stay in the pool.
        if not self.address or is_finalizing() or self.in_graph or self.is_capturing():
            return
        # A pool hands the chunk to later work of the same stream, and waits for nothing.
        self.cuda.runtime.freeAsync(self.address, self.stream.ptr)


def without_pool(cuda: ModuleType, allocator: Allocator | None) -> Allocator | None:
    """An allocator that gives each array its own bounds and lifetime."""
    if allocator is None or not isinstance(getattr(allocator, "__self__", None), cuda.MemoryPool):
        return allocator

    def allocate(size: int) -> Any:
        chunk = allocator(size)
        if not size:
            return chunk
        own = OwnMemory(cuda, chunk, size)
        return cuda.MemoryPointer(cuda.UnownedMemory(own.address, size, own, chunk.device_id), 0)

    return allocate


def adapt(cupy: ModuleType) -> None:
    check_version("CuPy", cupy.__version__, TESTED)
    cuda = cupy.cuda

    def replace_allocator(original: Callable[..., Any], allocator: Allocator | None = None) -> Any:
        return original(without_pool(cuda, allocator))

    for owner in (cuda, cuda.memory):
        wrap(owner, "set_allocator")(replace_allocator)
    wrap(cuda, "using_allocator")(replace_allocator)
    cuda.set_allocator(cuda.get_allocator())

    @wrap(cuda.compiler, "_compile_with_cache_cuda")
    def with_source(
        original: Callable[..., Any], source: str, options: tuple[str, ...], *rest: Any, **more: Any
    ) -> Any:
        if not {"-G", "--device-debug", "-lineinfo", "--generate-line-info"} & set(options):
            options = (*options, "-lineinfo")
        return original(native.mark_source(source, "cupy_kernel.cu"), options, *rest, **more)

    if not native.ON_GPU:
        # PTX is made sooner than a cubin, and has columns as well as lines.
        cuda.compiler._use_ptx = True
