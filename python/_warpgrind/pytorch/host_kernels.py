"""Computes an operator on CPU tensors as its CUDA form would.

Most are simply called. The rest differ between the two in the types that they take or give.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from .. import native
from . import attention, recurrent
from .signature import Signature, Values, leaves, mapped

NARROW = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
NARROW[torch.complex32] = torch.complex64

# A card sums these in single precision, and most CPUs are very slow at them in half.
PRODUCTS = {
    *(
        "mm",
        "bmm",
        "addmm",
        "addmm_",
        "baddbmm",
        "baddbmm_",
        "addbmm",
        "addbmm_",
        "addmv",
        "addmv_",
    ),
    *("dot", "_addmm_activation", "convolution", "_convolution", "convolution_backward"),
}
# Their statistics are in single precision. Each result has the type of the argument named here.
NORMALISATIONS = {
    "native_layer_norm": ("input",),
    "native_layer_norm_backward": ("input", "weight", "bias"),
    "native_batch_norm": ("input",),
    "_native_batch_norm_legit": ("input",),
    "_batch_norm_with_update": ("input",),
    "native_batch_norm_backward": ("input", "weight", "weight"),
    "batch_norm_backward": ("input", "weight", "weight"),
}
OWN_FORMS: dict[str, Callable[[Values], Any]] = {**attention.FORMS, **recurrent.FORMS}


def compute(signature: Signature, values: Values, seed: int | None) -> Any:
    """Changes the written arguments in place, and returns what the operator returns."""
    values = {name: on_host(signature, values, name) for name in values}
    if seed is None:
        return in_right_types(signature, values)
    if "generator" in signature.names:
        return in_right_types(
            signature, {**values, "generator": torch.Generator().manual_seed(seed)}
        )
    with default_generator_seeded(seed):
        return in_right_types(signature, values)


def on_host(signature: Signature, values: Values, name: str) -> Any:
    value = values[name]
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return number_as_tensor(signature, values, name)


def number_as_tensor(signature: Signature, values: Values, name: str) -> Any:
    """PyTorch gives us the number that it has wrapped in a tensor, and few operators take that."""
    value = values[name]
    if (
        name not in signature.tensors
        or not isinstance(value, (int, float, complex))
        or torch._C._should_allow_numbers_as_tensors(signature.name)
    ):
        return value
    others = [values[n] for n in signature.names if n in signature.tensors and n != "condition"]
    other = next((one for one in others if isinstance(one, Tensor)), value)
    exact = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    return exact.to(torch.result_type(other, value))


@contextlib.contextmanager
def default_generator_seeded(seed: int) -> Iterator[None]:
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def in_right_types(signature: Signature, values: Values) -> Any:
    name = signature.name
    if str(signature.op) in OWN_FORMS:
        return OWN_FORMS[str(signature.op)](values)
    if values.get("half_to_float"):
        return call(signature, {**values, "self": values["self"].float(), "half_to_float": False})
    if name.endswith("softmax_backward_data") and "out" not in signature.op._overloadname:
        wide = call(signature, {**values, "input_dtype": values["grad_output"].dtype})
        return wide.to(values["input_dtype"])
    if name in PRODUCTS and "out_dtype" in values:
        return product_with_type(signature, values)

    types = {t.dtype for t in leaves(list(values.values())) if isinstance(t, Tensor)}
    narrow = next((dtype for dtype in NARROW if dtype in types), None)
    if narrow and name in NORMALISATIONS:
        results = list(call_widened(signature, values))
        for index, argument in enumerate(NORMALISATIONS[name]):
            if results[index] is not None and values[argument] is not None:
                results[index] = results[index].to(values[argument].dtype)
        return tuple(results)
    if not (narrow and name in PRODUCTS and len(types) == 1):
        try:
            return call(signature, values)
        except RuntimeError as error:
            if not narrow or not lacks_type(error):
                raise
    narrowed = {torch.float32: narrow, torch.complex64: torch.complex32}
    if narrow == torch.complex32:
        narrowed[torch.float32] = torch.float16
    results = call_widened(signature, values)
    return mapped(results, Tensor, lambda t: t.to(narrowed.get(t.dtype, t.dtype)))


def lacks_type(error: RuntimeError) -> bool:
    signs = ("not implemented for", "Unsupported dtype", "doesn't support tensors of type")
    return any(sign in str(error) for sign in signs)


def call_widened(signature: Signature, values: Values) -> Any:
    def widen(tensor: Tensor) -> Tensor:
        return tensor.to(NARROW.get(tensor.dtype, tensor.dtype))

    wide = {name: mapped(value, Tensor, widen) for name, value in values.items()}
    if wide.get("dtype") in NARROW:
        wide["dtype"] = NARROW[wide["dtype"]]
    results = call(signature, wide)
    for name in signature.written_in(values):
        for tensor, changed in zip(leaves(values[name]), leaves(wide[name])):
            if tensor is not changed:
                (tensor.resize_(changed.shape) if name in signature.outs else tensor).copy_(changed)
    return results


def product_with_type(signature: Signature, values: Values) -> Tensor:
    rest = {
        n: mapped(v, Tensor, Tensor.float) for n, v in values.items() if not n.startswith("out")
    }
    result = getattr(torch.ops.aten, signature.name).default(**rest).to(values["out_dtype"])
    return values["out"].resize_(result.shape).copy_(result) if "out" in values else result


def call(signature: Signature, values: Values) -> Any:
    if has_cpu_form(signature):
        return signature.op._op(**values)
    decomposition = torch._decomp.decomposition_table.get(signature.op)
    if not decomposition:
        message = f"warpgrind cannot compute {signature.op.name()}, which PyTorch has only for GPUs"
        native.report_gap(message, "use another operator, or check this with --engine=gpu")
        raise NotImplementedError(message)
    keywords = {a.name for a in signature.op._schema.arguments if a.kwarg_only}
    positional = [value for name, value in values.items() if name not in keywords]
    return decomposition(*positional, **{n: values[n] for n in keywords if n in values})


@functools.cache
def has_cpu_form(signature: Signature) -> bool:
    return bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(signature.op.name(), "CPU"))
