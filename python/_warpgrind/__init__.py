"""The part of warpgrind that runs inside a checked Python program.

The preloaded library imports this package as the interpreter starts (src/host/python_start.c). It
does nothing until the program imports a framework. Then that framework's module here adapts it.
Every Python process pays for this file, so it imports next to nothing.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# When the program has imported the module on the left, the function on the right is called with
# it. That is `module:function` in this package. If it raises, the check is incomplete.
HOOKS = {
    "cupy": "for_cupy:adapt",
    "jax_plugins.xla_cuda12": "for_jax:adapt",
    "jax_plugins.xla_cuda13": "for_jax:adapt",
    "numba.cuda.dispatcher": "for_numba:adapt",
    "pycuda.compiler": "for_pycuda:adapt_compiler",
    "pycuda.driver": "for_pycuda:adapt_driver",
    "pytest": "for_pytest:adapt",
    "tinygrad.runtime.ops_cuda": "for_tinygrad:adapt",
    "torch": "for_torch:adapt",
    "torch._dynamo.trace_rules": "for_torch:adapt_tracing",
    "torch._inductor.compile_fx": "for_torch:adapt_compiler_graphs",
    "torch._inductor.runtime.benchmarking": "for_torch:adapt_compiler_timing",
    "torch._inductor.runtime.cache_dir_utils": "for_torch:adapt_compiler_cache",
    "torch.utils.cpp_extension": "for_torch:adapt_extensions",
    "triton": "for_triton:adapt",
    "triton.backends.nvidia.driver": "for_triton:adapt_driver",
    "warp": "for_warp:adapt",
}


class HookFinder:
    """Lets the other finders find a module, and runs its hook once it has been executed."""

    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS or name in self.searching:
            return None
        self.searching.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path)
            spec = next(filter(None, specs), None)
        finally:
            self.searching.remove(name)
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = with_hook(name, spec.loader.exec_module)
        return spec


def with_hook(name: str, execute: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
    def exec_module(module: ModuleType) -> None:
        execute(module)
        if module.__name__ == name:  # one loader may serve many modules
            from .adapting import run_hook

            run_hook(HOOKS[name], module)

    return exec_module


sys.meta_path.insert(0, HookFinder())
