"""Follows unwritten elements, and the NaNs that kernels have made, through any operator.

No rule is written for each operator. If an input has such elements, the operator is tried again
with other values in their place, and the results that change are those that depend on them. So
padding that is masked or sliced away leaves no trace. Ordinary inputs cost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from ctypes import c_char_p, c_uint32
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import native
from .call import Call
from .signature import leaves
from .tensors import DeviceTensor, Mark, whole_span

# These depend on each element, though the few values that are tried may all give one answer.
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "equal"}

_report_use = native.function("warpgrind_report_use", None, c_char_p, c_uint32, c_char_p)


@dataclass
class Experiment:
    """What came of changing the elements of one input that have one mark."""

    mark: Mark
    origin: int
    outcomes: list[list[Any] | None]  # the targets and the results of each trial; None if it failed
    compared: Tensor | None = None  # those of them that decide a comparison


def as_bytes(tensor: Tensor) -> Tensor:
    """A row for each element."""
    plain = tensor.resolve_conj().resolve_neg().contiguous().as_strided((tensor.numel(),), (1,))
    return plain.view(torch.uint8).view(-1, tensor.element_size())


def is_float(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex) and dtype.itemsize > 1


def other_contents(span: Tensor, chosen: Tensor, mark: Mark, computes: bool) -> Iterator[Tensor]:
    if not is_float(span.dtype):
        thorough = computes and span.dtype != torch.bool and mark != Mark.NOT_FINITE
        for flips in ([1], [0xFF] * span.element_size(), [0x7F] * span.element_size())[
            : 1 + 2 * thorough
        ]:
            changed = span.clone()
            as_bytes(changed)[chosen, : len(flips)] ^= torch.tensor(flips, dtype=torch.uint8)
            yield changed
    elif mark == Mark.NOT_FINITE:
        yield torch.where(chosen, span.nan_to_num(), span)
    else:
        large = torch.finfo(span.dtype).max / 2
        for value in (math.nan, large, -large) if computes else (-large,):
            yield span.masked_fill(chosen, value)


def experiments(call: Call, seed: int | None) -> list[Experiment]:
    """These come before the call itself, which may change its inputs."""
    found = []
    for name, tensor in call.inputs():
        marks = tensor.marks()
        if marks is None:
            continue
        span = tensor.on_host({})
        torch._C._set_conj(span, False)
        torch._C._set_neg(span, False)
        computes = call.signature.computes_with(name)
        for mark in (Mark.NOT_FINITE, Mark.UNWRITTEN, Mark.COMPUTED):  # the last has the last word
            chosen = marks == mark
            if not chosen.any():
                continue
            stays = mark == Mark.UNWRITTEN and name in call.written and not computes
            first = int(chosen.view(torch.uint8).argmax())
            origin = 0 if stays else tensor.origin(call.signature.label, first, computes)
            contents = other_contents(whole_span(span), chosen, mark, computes)
            outcomes = [try_with(call, seed, tensor, other) for other in contents]
            found.append(Experiment(mark, origin, outcomes))
            if call.signature.name in COMPARISONS:
                decisive = span.isnan() if mark == Mark.NOT_FINITE else True
                found[-1].compared = tensor.over(chosen) & decisive
    return found


def try_with(
    call: Call, seed: int | None, tensor: DeviceTensor, contents: Tensor
) -> list[Any] | None:
    try:
        return list(leaves(call.compute(seed, (tensor, contents))))
    except (RuntimeError, IndexError, ValueError):
        return None


def changed_elements(experiment: Experiment, index: int, real: Tensor) -> Tensor | None:
    """Of one result; None if its very shape has changed."""
    changed = torch.zeros(real.numel(), dtype=torch.bool)
    for outcome in experiment.outcomes:
        if outcome is None:
            changed.fill_(experiment.mark != Mark.NOT_FINITE)
        elif outcome[index].shape != real.shape:
            return None
        else:
            changed |= (as_bytes(outcome[index]) != as_bytes(real)).any(1)
    changed = changed.view(real.shape)
    if experiment.compared is not None:
        changed |= experiment.compared
    if experiment.mark == Mark.NOT_FINITE and real.dtype.is_floating_point:
        return changed & ~real.double().isfinite()
    return changed


def apply(call: Call, found: list[Experiment], real: list[Any], stored: list[Any]) -> None:
    """Marks the elements of the `stored` tensors, whose contents on the host are `real`."""
    label = call.signature.label
    for tensor in stored:
        if isinstance(tensor, DeviceTensor):
            tensor.define(label)
    for experiment in found:
        for index, (result, tensor) in enumerate(zip(real, stored)):
            if isinstance(tensor, DeviceTensor):
                changed = changed_elements(experiment, index, result)
                if changed is None and experiment.mark != Mark.NOT_FINITE:
                    _report_use(label, experiment.origin, b"the shape of a tensor")
                elif changed is not None and changed.any():
                    tensor.mark(changed, experiment.origin)
            elif isinstance(result, (bool, int, float)):
                differs = any(one and one[index] != result for one in experiment.outcomes)
                if differs or (experiment.compared is not None and experiment.compared.any()):
                    _report_use(label, experiment.origin, b"the host")
