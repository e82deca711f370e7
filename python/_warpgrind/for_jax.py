"""JAX. It imports its CUDA plugin just before it reads these settings, so ours come last."""

import os
from importlib import import_module
from types import ModuleType

from . import native
from .adapting import assign, check_version

TESTED = ("0.10",)

FLAGS = ["--xla_gpu_generate_line_info=true"]  # which keeps the PTX in its cubins
FLAGS_ON_CPU = [
    "--xla_gpu_autotune_level=0",  # timing kernels here would say nothing
    "--xla_gpu_enable_command_buffer=",  # graphs only save time
    # XLA then generates kernels where it would call cuBLASLt and cuDNN, which are closed.
    "--xla_disable_hlo_passes=cublas-gemm-rewriter,conv-rewriter",
]


def adapt(plugin: ModuleType) -> None:
    check_version("JAX", import_module("jax").__version__, TESTED)
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"  # an allocation for each buffer
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    flags = FLAGS if native.ON_GPU else FLAGS + FLAGS_ON_CPU
    os.environ["XLA_FLAGS"] = " ".join([os.environ.get("XLA_FLAGS", ""), *flags]).strip()
    if not native.ON_GPU:
        # Asking CUPTI for its version needs NVIDIA's driver.
        os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
        assign(import_module("jax._src.hardware_utils"), has_visible_nvidia_gpu=lambda: True)
