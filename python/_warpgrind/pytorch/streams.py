"""An operator's place in its stream or graph. src/cuda/tensors/operator.c is the other side."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import enum
import gc
from array import array
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import torch
from torch import Tensor

from .. import native
from .call import Call
from .definedness import as_bytes
from .signature import GATHERERS, SCATTERERS, mapped
from .tensors import DeviceTensor, whole_span

READ, WRITE = 0, 1  # Touch of src/check/streams/footprint.h


class State(enum.IntEnum):
    """StreamState of operator.c."""

    FAILED = 0
    ALONE = 1
    READY = 2
    BLOCKED = 3
    CAPTURED = 4


_prepare = native.function("warpgrind_operator_prepare", c_int, c_void_p, c_bool)
_issue = native.function(
    "warpgrind_operator_issue", c_int, c_char_p, c_void_p, c_void_p, c_size_t, c_void_p, c_uint64
)
_report_failure = native.function("warpgrind_operator_failed", None, c_char_p, c_char_p)

# What graphs and blocked streams will call, with the operator's name.
_later: list[tuple[bytes, Callable[[], None]]] = []


def prepare(stream: int, wait: bool = False) -> State:
    state = State(_prepare(stream, wait))
    if state == State.FAILED:
        torch.cuda.synchronize()  # it raises the device's error
    return state


def touches(call: Call, results: list[DeviceTensor], picked: Tensor | None = None) -> list[int]:
    """`picked` has a flag for each element in the span of `self`, if only some are touched."""
    words = []
    for name, tensor in [*call.operands(), *(("", tensor) for tensor in results)]:
        touch = WRITE if not name or name in call.written else READ
        if name == "self" and picked is not None:
            edges = torch.constant_pad_nd(picked, (1, 1)).diff().nonzero().view(-1, 2)
            size = tensor.element_size
            for begin, end in edges.tolist():
                words += [touch, tensor.address + begin * size, size, 1, end - begin, 1]
        elif tensor.span:
            words += [touch, *tensor.words()]
    return words


def watch_picking(call: Call) -> Callable[[], Tensor | None]:
    """Streams may index different parts of one tensor. Call the result after the operator.

    A store is known by its change of the value, so one that changes nothing is missed.
    """
    tensor = call.values.get("self")
    if not isinstance(tensor, DeviceTensor) or not tensor.span:
        return lambda: None
    if call.signature.name in SCATTERERS:
        span = whole_span(tensor.on_host({}))
        before = span.clone()
        return lambda: (as_bytes(span) != as_bytes(before)).any(1)
    if call.signature.name not in GATHERERS or call.signature.outs:
        return lambda: None

    def gathered() -> Tensor:
        values = {
            n: mapped(v, DeviceTensor, lambda t: t.on_host({})) for n, v in call.values.items()
        }
        values["self"] = tensor.over(torch.arange(tensor.span))
        positions = call.signature.op._op(**values).flatten()
        return torch.zeros(tensor.span, dtype=torch.bool).index_fill_(0, positions, True)

    return gathered


def issue(
    call: Call, stream: int, words: list[int], later: Callable[[], None] | None = None
) -> None:
    """`later` computes it whenever its turn comes. Without that, it has been computed."""
    if later:
        if not _later:
            native.function("warpgrind_python_runs_in_streams", None)()
            atexit.register(finish)
        _later.append((call.signature.label, later))
    operands = array("q", words)
    compute = _compute_later if later else None
    address, count = operands.buffer_info()
    if status := _issue(
        call.signature.label, stream, address, count, compute, max(len(_later) - 1, 0)
    ):
        raise RuntimeError(f"CUDA error {status} in {call.signature.op.name()}")


def compute_later(number: int) -> bool:
    label, compute = _later[number]
    collects = gc.isenabled()
    gc.disable()  # a collection could destroy the graph that is running
    try:
        compute()
    except BaseException as error:
        _report_failure(label, native.c_text(f"{type(error).__name__}: {error}"))
        return False
    finally:
        if collects:
            gc.enable()
    return True


_compute_later = ctypes.CFUNCTYPE(c_bool, c_uint64)(compute_later)


def finish() -> None:
    """What still waits must run while there is an interpreter."""
    for device in range(torch.cuda.device_count()):
        with contextlib.suppress(RuntimeError):  # what has failed has been reported
            torch.cuda.synchronize(device)
