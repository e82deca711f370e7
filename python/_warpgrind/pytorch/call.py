"""One call of an operator, held apart from its tensors, so that a graph can repeat it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from . import host_kernels
from .signature import Signature, Values, leaves, mapped
from .tensors import HOST, DeviceTensor, whole_span

# An argument that has other contents for a trial: the elements of its whole span.
Substitute = tuple[DeviceTensor, Tensor]


class Call:
    def __init__(self, signature: Signature, values: Values, device: int) -> None:
        self.signature = signature
        self.device = device
        self.values = {
            name: mapped(value, Tensor, lambda t: DeviceTensor(t) if t.is_cuda else t)
            for name, value in values.items()
        }
        self.written = signature.written_in(values)

    def operands(self, names: list[str] | None = None) -> Iterator[tuple[str, DeviceTensor]]:
        for name in self.values if names is None else names:
            for item in leaves(self.values.get(name)):
                if isinstance(item, DeviceTensor):
                    yield name, item

    def inputs(self) -> list[tuple[str, DeviceTensor]]:
        return [pair for pair in self.operands() if pair[0] not in self.signature.unread]

    def targets(self) -> list[DeviceTensor]:
        return [tensor for _, tensor in self.operands(self.written)]

    def draw_seed(self) -> int | None:
        """Advances the CUDA generator, so that seeding it and restoring its state both work.

        The numbers differ from a card's.
        """
        if not self.signature.draws_numbers(self.values):
            return None
        generator = self.values.get("generator") or torch.cuda.default_generators[self.device]
        if generator.device.type != "cuda":
            found = generator.device.type
            raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{found}'")
        offset = generator.get_offset()
        generator.set_offset(offset + 4)
        digest = hashlib.sha256(f"{generator.initial_seed()} {offset}".encode()).digest()
        return int.from_bytes(digest[:7], "little")

    def compute(
        self, seed: int | None, trial: Substitute | None = None
    ) -> tuple[list[Any], list[Any]]:
        """Returns the contents of the targets and the new results, on the host.

        Targets are changed where they lie, unless they are `out` arguments or this is a trial.
        """
        storages: dict[int, torch.UntypedStorage] = {}
        made: dict[DeviceTensor, Tensor] = {}
        for name, tensor in self.operands():
            made[tensor] = tensor.on_host(storages)
            if name in self.signature.outs:
                made[tensor] = tensor.like(HOST)
            elif trial and tensor is trial[0]:
                made[tensor] = tensor.with_flags(tensor.over(trial[1]))
            elif trial and name in self.written:
                made[tensor] = tensor.with_flags(tensor.over(whole_span(made[tensor]).clone()))
        values = {n: mapped(v, DeviceTensor, made.__getitem__) for n, v in self.values.items()}
        result = host_kernels.compute(self.signature, values, seed)
        return [made[tensor] for tensor in self.targets()], self.signature.new_results(result)

    def foresee(self) -> tuple[list[Any], list[Any]]:
        """The same as meta tensors, which have only a shape and a type."""
        made = {tensor: tensor.like("meta") for _, tensor in self.operands()}
        targets = [made[tensor] for tensor in self.targets()]
        if all(self.signature.returned) and not self.signature.outs:
            return targets, []
        values = {n: mapped(v, DeviceTensor, made.__getitem__) for n, v in self.values.items()}
        values = {n: host_kernels.number_as_tensor(self.signature, values, n) for n in values}
        for name, value in (("generator", None), ("device", torch.device("meta"))):
            if name in values:
                values[name] = value
        return targets, self.signature.new_results(self.signature.op._op(**values))
