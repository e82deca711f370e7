"""A device tensor's bytes, and the marks on those of its elements that are not plainly defined.

src/cuda/tensors/contents.c is the other side.
"""

from __future__ import annotations

import enum
from array import array
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

import torch
from torch import Tensor

from .. import native

HOST = torch.device("cpu")
PLAIN_TYPES = (Tensor, torch.nn.Parameter)  # a subclass may have no memory

_bytes = native.function("warpgrind_device_bytes", c_void_p, c_uint64, c_uint64)
_has_marks = native.function("warpgrind_has_marks", c_bool, c_uint64, c_uint64)
_read_marks = native.function("warpgrind_read_marks", None, c_uint64, c_uint64, c_uint32, c_void_p)
_write_marks = native.function(
    "warpgrind_write_marks", None, c_uint64, c_uint64, c_uint32, c_void_p, c_uint32, c_bool
)
_origin = native.function(
    "warpgrind_origin_of_result", c_uint32, c_char_p, c_uint64, c_uint32, c_bool
)
_define = native.function("warpgrind_define", None, c_char_p, c_void_p)
_describe = native.function("warpgrind_describe_tensors", None, c_uint64, c_char_p)


class Mark(enum.IntEnum):
    """ElementMark of contents.c."""

    DEFINED = 0
    UNWRITTEN = 1
    COMPUTED = 2
    NOT_FINITE = 3


class MissingMemory(RuntimeError):
    pass


def span_of(tensor: Tensor | DeviceTensor) -> int:
    """How many elements lie from its first to its last."""
    if 0 in tensor.shape:
        return 0
    strides = tensor.strides if isinstance(tensor, DeviceTensor) else tensor.stride()
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides))


def whole_span(tensor: Tensor) -> Tensor:
    return tensor.as_strided((span_of(tensor),), (1,))


def describe(named: list[tuple[str, Tensor]]) -> None:
    """Lets findings speak of these tensors. The name "-" is none."""
    lines: dict[int, list[str]] = {}
    for name, tensor in named:
        axes = " ".join(f"{size} {stride}" for size, stride in zip(tensor.shape, tensor.stride()))
        kind = str(tensor.dtype).removeprefix("torch.")
        lines.setdefault(tensor.untyped_storage().data_ptr(), []).append(
            f"{name} {kind} {tensor.element_size()} {tensor.storage_offset()} {axes}"
        )
    for address, texts in lines.items():
        _describe(address, native.c_text("\n".join(texts)))


def describe_arguments(arguments: dict[str, Any]) -> None:
    """Of a Triton kernel. A tensor descriptor stands for its tensor."""
    with torch._C.DisableTorchFunction():
        tensors = ((name, getattr(value, "base", value)) for name, value in arguments.items())
        describe([(name, t) for name, t in tensors if type(t) in PLAIN_TYPES and t.is_cuda])


class DeviceTensor:
    """Where a tensor lies. It does not keep the tensor alive, any more than a CUDA graph does."""

    def __init__(self, tensor: Tensor) -> None:
        self.dtype = tensor.dtype
        self.element_size: int = tensor.element_size()
        self.shape: tuple[int, ...] = tuple(tensor.shape)
        self.strides: tuple[int, ...] = tensor.stride()
        self.conjugated, self.negated = tensor.is_conj(), tensor.is_neg()
        storage = tensor.untyped_storage()
        self.base: int = storage.data_ptr()
        self.storage_bytes: int = storage.nbytes()
        self.offset: int = tensor.storage_offset()
        self.address = self.base + self.offset * self.element_size
        self.span = span_of(self)

    def words(self) -> list[int]:
        """As a Strided of src/check/access/strided.h."""
        axes = sorted(zip(self.shape, self.strides), key=lambda axis: axis[1])
        return [self.address, self.element_size, len(axes), *(n for axis in axes for n in axis)]

    def like(self, device: str | torch.device) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=device)

    def on_host(self, storages: dict[int, torch.UntypedStorage]) -> Tensor:
        """A CPU tensor over the same bytes. Tensors share `storages`, so that overlaps show."""
        if not self.span:
            return self.like(HOST)
        needed = (self.offset + self.span) * self.element_size
        if needed > self.storage_bytes or not (data := _bytes(self.base, self.storage_bytes)):
            raise MissingMemory("CUDA error: an illegal memory access was encountered")
        if self.base not in storages or storages[self.base].nbytes() < needed:
            construct = torch._C._construct_storage_from_data_pointer
            storages[self.base] = construct(data, HOST, self.storage_bytes)
        view = torch.empty(0, dtype=self.dtype)
        return self.with_flags(
            view.set_(storages[self.base], self.offset, self.shape, self.strides)
        )

    def over(self, span: Tensor) -> Tensor:
        """Its elements among those of a whole span."""
        return span.as_strided(self.shape, self.strides)

    def with_flags(self, tensor: Tensor) -> Tensor:
        if self.conjugated or self.negated:
            torch._C._set_conj(tensor, self.conjugated)
            torch._C._set_neg(tensor, self.negated)
        return tensor

    def flags(self, chosen: Tensor | bool) -> Tensor:
        """A flag for each element of the span, from one for each of its own."""
        span = torch.zeros(self.span, dtype=torch.bool)
        shape = [
            min(size, 1) if not stride else size for size, stride in zip(self.shape, self.strides)
        ]
        span.as_strided(shape, self.strides).copy_(torch.as_tensor(chosen))
        return span

    def marks(self) -> Tensor | None:
        """A Mark for each element of the span, or None if all of its own are defined."""
        if not self.span or not _has_marks(self.address, self.span * self.element_size):
            return None
        marks = torch.zeros(self.span, dtype=torch.uint8)
        _read_marks(self.address, self.span, self.element_size, marks.data_ptr())
        return marks.mul_(self.flags(True)) if self.over(marks).any() else None

    def origin(self, operator: bytes, position: int, computes: bool) -> int:
        """For what the operator makes of the element at this position in the span."""
        address = self.address + position * self.element_size
        return int(_origin(operator, address, self.element_size, computes))

    def define(self, operator: bytes) -> None:
        if self.span and _has_marks(self.address, self.span * self.element_size):
            words = array("q", self.words())
            _define(operator, words.buffer_info()[0])

    def mark(self, chosen: Tensor, origin: int) -> None:
        span = self.flags(chosen)
        is_float = self.dtype.is_floating_point or self.dtype.is_complex
        _write_marks(self.address, self.span, self.element_size, span.data_ptr(), origin, is_float)
