"""CuPy."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from types import ModuleType
from typing import Any

from . import native
from .adapting import assign, check_version, with_line_information, wrap

TESTED = ("14.2",)
Allocator = Callable[[int], Any]


class OwnMemory:
    """The bytes of one array, and the chunk that a pool would have given it.

    The chunk is never touched. Holding it keeps the pool's statistics and limits as they were.
    """

    def __init__(self, chunk: Any, size: int, stream: int) -> None:
        self.chunk = chunk
        self.free = native.function("warpgrind_array_free", None, c_void_p)
        allocate = native.function("warpgrind_array_allocate", c_void_p, c_size_t, c_int, c_void_p)
        self.address = allocate(size, chunk.device_id, stream)
        if not self.address:
            raise MemoryError(f"the device has no room for {size} bytes")

    def __del__(self) -> None:
        self.free(self.address)


def without_pool(cuda: ModuleType, allocator: Allocator | None) -> Allocator | None:
    """An allocator that gives each array its own bounds and lifetime."""
    if allocator is None or not isinstance(getattr(allocator, "__self__", None), cuda.MemoryPool):
        return allocator

    def allocate(size: int) -> Any:
        chunk = allocator(size)
        if not size:
            return chunk
        if cuda.runtime.pointerGetAttributes(chunk.ptr).type == cuda.runtime.memoryTypeManaged:
            return cuda.malloc_managed(size)
        own = OwnMemory(chunk, size, cuda.get_current_stream().ptr)
        return cuda.MemoryPointer(cuda.UnownedMemory(own.address, size, own, chunk.device_id), 0)

    return allocate


def replace_pools(cuda: ModuleType) -> None:
    def choose(original: Callable[..., Any], allocator: Allocator | None = None) -> Any:
        return original(without_pool(cuda, allocator))

    wrap(cuda, "set_allocator")(choose)
    wrap(cuda.memory, "set_allocator")(choose)
    wrap(cuda, "using_allocator")(choose)
    cuda.set_allocator(cuda.get_allocator())


def adapt(cupy: ModuleType) -> None:
    check_version("CuPy", cupy.__version__, TESTED)
    cuda = cupy.cuda

    @wrap(cuda.compiler, "_compile_with_cache_cuda")
    def with_source(
        original: Callable[..., Any], source: str, options: tuple[str, ...], *rest: Any, **more: Any
    ) -> Any:
        marked = native.mark_source(source, "cupy_kernel.cu")
        return original(marked, tuple(with_line_information(options)), *rest, **more)

    if native.ON_GPU:
        cuda.set_allocator(None)
        return
    replace_pools(cuda)
    # PTX is made sooner than a cubin, and has columns as well as lines.
    assign(cuda.compiler, _use_ptx=True)
