"""PyTorch, its compiler and its extensions."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import native
from .adapting import assign, check_version, wrap

TESTED = ("2.16",)

Original = Callable[..., Any]


def adapt(torch: ModuleType) -> None:
    if not torch.version.cuda:
        return
    check_version("PyTorch", torch.__version__, TESTED)

    # Autograd's own threads have no Python stack, so a finding would have no line of the program.
    @wrap(torch.autograd, "_engine_run_backward")
    def in_this_thread(original: Original, *arguments: Any, **options: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return original(*arguments, **options)

    if native.ON_GPU:
        from .pytorch import on_gpu

        on_gpu.watch_operators()
        return
    from .pytorch import allocator

    has_ptx = native.function("warpgrind_settle_card", ctypes.c_bool, ctypes.c_char_p)(
        b"libtorch_cuda.so"
    )
    allocator.install()
    if not has_ptx:
        from .pytorch import operators

        operators.take_over()
    # cuDNN is machine code too. Without it, PyTorch picks operators that have a CPU form, or PTX.
    torch._C._set_cudnn_enabled(False)
    wrap(torch._C, "_set_cudnn_enabled")(lambda original, enabled: original(False))
    assign(vars(type(torch.backends.cudnn))["enabled"], setter=torch._C._set_cudnn_enabled)


def adapt_extensions(builder: ModuleType) -> None:
    @wrap(builder, "_get_cuda_arch_flags")
    def with_lines(original: Original, flags: list[str] | None = None) -> list[str]:
        has_lines = {"-G", "--device-debug"} & set(flags or ())
        return [*original(flags), *([] if has_lines else ["-lineinfo"])]

    # So that runs with and without warpgrind do not rebuild each other's extensions.
    wrap(builder, "get_default_build_root")(lambda original: os.path.join(original(), "warpgrind"))


def adapt_tracing(rules: ModuleType) -> None:
    """torch.compile must not trace this package's wrappers as if they were the program's."""
    rules.add(__package__)


def adapt_compiler_cache(folders: ModuleType) -> None:
    """What is tuned here must not be used on a card, so it is kept apart."""
    folder = folders.cache_dir()
    if os.path.basename(folder) != "warpgrind":
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(folder, "warpgrind")


def adapt_compiler_timing(timing: ModuleType) -> None:
    """Each candidate runs once, and so is checked. All tie, so the first is chosen."""

    def once(
        original: Original, benchmarker: Any, function: Original, *_: Any, **options: Any
    ) -> Any:
        function()
        return [1.0] if options.get("return_mode") == "all" else 1.0

    for kind in vars(timing).values():
        if isinstance(kind, type) and issubclass(kind, timing.Benchmarker):
            wrap(kind, "benchmark_gpu")(once)


def adapt_compiler_graphs(compiler: ModuleType) -> None:
    """mode="reduce-overhead" needs the caching allocator. Its kernels are launched one by one."""
    wrap(compiler, "cudagraphify")(lambda original, model, *arguments, **options: model)
    if not native.ON_GPU:
        compiler.config.use_static_cuda_launcher = False  # it would load cubins without their PTX
