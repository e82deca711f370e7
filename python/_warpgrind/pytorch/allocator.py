"""Puts the allocator of src/device/tensor_pool.h in place of PyTorch's caching one."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch

from .. import native
from ..adapting import wrap

FIELDS = ("current", "peak", "allocated", "freed")
# For each of the pool's measures, PyTorch's statistics that equal it. Nothing is ever cached.
MEASURES = (
    ("requested_bytes",),
    ("allocated_bytes", "reserved_bytes", "active_bytes"),
    ("allocation", "segment", "active"),
)
UNUSED_STATISTICS = ("inactive_split", "inactive_split_bytes")
UNUSED_COUNTERS = ("num_alloc_retries", "num_ooms", "num_sync_all_streams", "num_oom_rejections")

Counts = (ctypes.c_uint64 * len(FIELDS)) * len(MEASURES)
find_counts = native.function("warpgrind_tensor_counts", ctypes.POINTER(Counts), ctypes.c_uint32)


def address_of(name: str) -> int | None:
    return ctypes.cast(native.function(name, None), ctypes.c_void_p).value


def install() -> None:
    torch._C._cuda_changeCurrentAllocator(
        torch._C._cuda_customAllocator(
            address_of("warpgrind_tensor_allocate"), address_of("warpgrind_tensor_free")
        )
    )
    hear_of_recorded_streams()
    replacements: dict[str, Callable[..., Any]] = {
        "_cuda_memoryStats": statistics,
        "_cuda_resetPeakMemoryStats": reset_peaks,
        "_cuda_resetAccumulatedMemoryStats": reset_totals,
        "_accelerator_getDeviceStats": statistics,
        "_accelerator_resetPeakStats": reset_peaks,
        "_accelerator_resetAccumulatedStats": reset_totals,
    }
    for name, function in replacements.items():
        wrap(torch._C, name)(lambda _, device, function=function: function(device))


def hear_of_recorded_streams() -> None:
    """Calls CUDAPluggableAllocator::set_record_stream_fn, which Python is not given.

    Replacing Tensor.record_stream would not do, since autograd and extensions call the allocator.
    """
    cuda = ctypes.CDLL(torch._C.__file__)
    allocator = ctypes.c_void_p.in_dll(cuda, "_ZN3c104cuda20CUDACachingAllocator9allocatorE")
    set_function = cuda[
        "_ZN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator"
        "20set_record_stream_fnESt8functionIFvPvP11CUstream_stEE"
    ]
    # A std::function is two words of data, a manager and an invoker.
    manager = address_of("warpgrind_empty_function_manager")
    function = (ctypes.c_void_p * 4)(0, 0, manager, address_of("warpgrind_tensor_record_stream"))
    set_function(allocator, function)


def counts_of(device: int) -> Any:
    if not 0 <= device < torch.cuda.device_count():
        raise RuntimeError(f"Invalid device argument {device}")
    return find_counts(device).contents


def statistics(device: int) -> dict[str, Any]:
    def by_pool(counts: Any) -> dict[str, dict[str, int]]:
        whole = dict(zip(FIELDS, counts))
        return {"all": whole, "large_pool": dict(whole), "small_pool": dict.fromkeys(FIELDS, 0)}

    result: dict[str, Any] = {
        name: by_pool(counts)
        for names, counts in zip(MEASURES, counts_of(device))
        for name in names
    }
    return {
        **result,
        **{name: by_pool([0] * len(FIELDS)) for name in UNUSED_STATISTICS},
        **dict.fromkeys(UNUSED_COUNTERS, 0),
        "num_device_alloc": result["allocation"]["all"]["allocated"],
        "num_device_free": result["allocation"]["all"]["freed"],
        "max_split_size": -1,
        "oversize_allocations": dict.fromkeys(FIELDS, 0),
        "oversize_segments": dict.fromkeys(FIELDS, 0),
    }


def reset_peaks(device: int) -> None:
    for counts in counts_of(device):
        counts[FIELDS.index("peak")] = counts[FIELDS.index("current")]


def reset_totals(device: int) -> None:
    for counts in counts_of(device):
        counts[FIELDS.index("allocated")] = counts[FIELDS.index("freed")] = 0
