"""On the GPU engine, PyTorch's own kernels run. This tells warpgrind their operands.

src/cuda/intercept/operators.c is the other side.
"""

from __future__ import annotations

import functools
from array import array
from collections.abc import Iterable
from ctypes import c_char_p, c_size_t, c_void_p
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import native
from ..adapting import keep_from_compiler
from .signature import Signature, Values, leaves

READ, WRITTEN, REDUCED = range(3)  # the uses of an operand

# With no `dim`, these make one number from all the elements, so padding cannot be dropped later.
REDUCERS = {
    *("sum", "mean", "prod", "max", "min", "amax", "amin", "aminmax", "argmax", "argmin"),
    *("norm", "linalg_vector_norm", "var", "std", "var_mean", "std_mean", "dot"),
}

_begins = native.function("warpgrind_gpu_operator_begins", None, c_char_p, c_void_p, c_size_t)
_ends = native.function("warpgrind_gpu_operator_ends", None, c_void_p, c_size_t)


@functools.cache
def signature_of(operator: Any) -> Signature | None:
    """None for a view, and for what is not PyTorch's own."""
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace != "aten":
        return None
    aliases = [result.alias_info for result in operator._schema.returns]
    if any(alias and not alias.is_write for alias in aliases):
        return None
    return Signature(operator.name())


def is_in_memory(value: Any) -> bool:
    plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cuda
    return bool(plain and value.layout == torch.strided and not value.is_nested and value.numel())


def use_of_inputs(signature: Signature, values: Values) -> int:
    is_whole = values.get("dim") in (None, []) and "other" not in values  # as max(a, b) has
    return REDUCED if signature.name in REDUCERS and is_whole else READ


def words_of(operands: Iterable[tuple[int, Any]]) -> array[int]:
    """Each is a use and a Strided of src/check/access/strided.h."""
    words = array("q")
    with torch._C.DisableTorchFunction():
        for use, value in operands:
            for tensor in filter(is_in_memory, leaves(value)):
                if not torch._C._has_storage(tensor):
                    continue
                size = tensor.element_size()
                address = torch._C._data_address(tensor) + tensor.storage_offset() * size
                words.extend((use, address, size, tensor.dim()))
                for stride, length in sorted(zip(tensor.stride(), tensor.shape)):
                    words.extend((length, stride))
    return words


class Announcer(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # that would import it, which takes seconds; see watch_operators

    def __torch_dispatch__(
        self, operator: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        __tracebackhide__ = True
        options = options or {}
        signature = signature_of(operator)
        if not signature:
            return operator(*arguments, **options)
        values = {**dict(zip(signature.names, arguments)), **options}
        written, input_use = signature.written_in(values), use_of_inputs(signature, values)
        given = words_of(
            (WRITTEN if name in written else input_use, value)
            for name, value in values.items()
            if not signature.picks_from(name)
        )
        made = array("q")
        _begins(signature.label, *given.buffer_info())
        try:
            result = operator._op(*arguments, **options)  # which adds no frame to reports
            made = words_of([(WRITTEN, signature.new_results(result))])
            return result
        finally:
            _ends(*made.buffer_info())


def watch_operators() -> None:
    """Those of this thread. The kernels of others are known only by their pointers."""
    if not hasattr(TorchDispatchMode, "_should_skip_dynamo"):
        return  # in such a version, a mode keeps torch.compile from compiling
    keep_from_compiler(torch, Announcer.__torch_dispatch__)
    Announcer().__enter__()
