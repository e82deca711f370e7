"""Triton."""

from __future__ import annotations

import math
import re
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import fatbin, native
from .adapting import assign, check_version, wrap

TESTED = ("3.9",)
# For one kernel's further configurations, compiling included.
AUTOTUNING_SECONDS = 10

Original = Callable[..., Any]


def adapt(triton: ModuleType) -> None:
    check_version("Triton", triton.__version__, TESTED)
    # Without line information, a cubin has no PTX.
    assign(triton.knobs.compilation, disable_line_info=False)
    adapt_autotuning(triton.runtime.autotuner.Autotuner)
    if not native.ON_GPU:
        name_tensors(triton.runtime.jit.JITFunction)
        load_with_ptx(triton.compiler.CompiledKernel)


def adapt_driver(driver: ModuleType) -> None:
    """A benchmark would clear 256 MB before each run, to empty a cache that is not there."""

    @wrap(driver.CudaDriver, "get_empty_cache_for_benchmark")
    def small_cache(original: Original, self: Any) -> Any:
        return sys.modules["torch"].empty(1, device="cuda")


def load_with_ptx(compiled_kernel: type) -> None:
    """The PTX inside a cubin has lost its columns, and the callers of inlined functions."""

    @wrap(compiled_kernel, "_init_handles")
    def load(original: Original, kernel: Any) -> None:
        if kernel.module is not None or "ptx" not in kernel.asm:
            original(kernel)
            return
        cubin, ptx = kernel.kernel, with_true_lines(kernel.asm["ptx"])
        options = "" if kernel.metadata.enable_fp_fusion else "--fmad=false"
        kernel.kernel = fatbin.join(cubin, ptx, re.findall(r"\.target sm_(\w+)", ptx)[0], options)
        try:
            original(kernel)
        finally:
            kernel.kernel = cubin


def with_true_lines(ptx: str) -> str:
    """LLVM gives each line of inline assembly the next source line, as if it stood there."""
    return re.sub(
        r"(?s)// begin inline asm.*?// end inline asm",
        lambda assembly: re.sub(r"(?m)^\s*\.loc\s.*", "", assembly[0]),
        ptx,
    )


def name_tensors(jit_function: type) -> None:
    """Findings call a tensor by the name of the kernel's parameter."""

    @wrap(jit_function, "run")
    def run(original: Original, kernel: Any, *arguments: Any, **options: Any) -> Any:
        if tensors := sys.modules.get(f"{__package__}.pytorch.tensors"):
            tensors.describe_arguments({**dict(zip(kernel.arg_names, arguments)), **options})
        return original(kernel, *arguments, **options)


def adapt_autotuning(autotuner: type) -> None:
    """Times mean nothing here, and a card may pick any configuration. So each runs once, to be
    checked, and the first that works is chosen."""

    @wrap(autotuner, "check_disk_cache")
    def without_cache(
        original: Original, tuner: Any, key: Any, configs: Any, tune: Original
    ) -> bool:
        tune()
        return False

    @wrap(autotuner, "run")
    def run(original: Original, tuner: Any, *arguments: Any, **options: Any) -> Any:
        tuner.warpgrind_has_choice = False
        return original(tuner, *arguments, **options)

    @wrap(autotuner, "_bench")
    def bench(original: Original, tuner: Any, *arguments: Any, **options: Any) -> Any:
        spent = getattr(tuner, "warpgrind_seconds", 0.0)
        if tuner.warpgrind_has_choice and spent > AUTOTUNING_SECONDS:
            native.report_untried_configuration(tuner.base_fn.__name__, AUTOTUNING_SECONDS)
            return [math.inf] * 3
        tuner.do_bench = run_once
        start = time.monotonic()
        times = original(tuner, *arguments, **options)
        if tuner.warpgrind_has_choice:
            tuner.warpgrind_seconds = spent + time.monotonic() - start
        tuner.warpgrind_has_choice |= times[0] < math.inf
        return times


def run_once(launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
    launch()
    return [1.0] * len(quantiles)
