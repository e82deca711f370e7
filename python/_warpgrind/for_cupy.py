"""CuPy."""

from types import ModuleType


def adapt(cupy: ModuleType) -> None:
    cupy.cuda.set_allocator(None)  # its pool would hide overruns
