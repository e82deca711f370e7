"""What an operator reads, writes and returns. Its schema says most of that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

Values = dict[str, Any]  # a call's arguments, by name

# These fill `self` whatever it held.
OVERWRITERS = {
    *("fill_", "zero_", "copy_", "_foreach_zero_", "_foreach_copy_", "normal_", "uniform_"),
    *("random_", "bernoulli_", "exponential_", "geometric_", "cauchy_", "log_normal_"),
}
# These pick elements of `self` by an index or a mask.
GATHERERS = {"index", "index_select", "gather", "take"}
SCATTERERS = {
    *("_index_put_impl_", "index_copy_", "index_fill_", "index_add_", "index_reduce_", "put_"),
    *("scatter_", "scatter_add_", "scatter_reduce_", "masked_fill_", "masked_scatter_"),
}
PICKERS = {*GATHERERS, "index_put", *(name.removesuffix("_") for name in SCATTERERS)}
# These only move elements, so what is unwritten stays merely that.
MOVERS = {
    *GATHERERS,
    *("copy_", "_foreach_copy_", "cat", "_chunk_cat", "flip", "roll", "where", "masked_select"),
    *("tril", "tril_", "triu", "triu_", "split_with_sizes_copy", "index_copy", "scatter"),
}
SELECTORS = {"index", "indices", "mask", "condition"}
# These update running statistics, though their schemas do not say so.
SECRET_WRITERS = {"native_batch_norm", "batch_norm_update_stats"}
# Arguments that may be on the CPU when the others are not.
HOST_ARGUMENTS = {
    *("indices", "scalars", "lengths", "batch_sizes", "input_lengths", "target_lengths", "targets"),
}


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def mapped(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """Applies the function to what is of that kind in a value, or in the lists that it is."""
    if isinstance(value, (list, tuple)):
        return type(value)(mapped(item, kind, function) for item in value)
    return function(value) if isinstance(value, kind) else value


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from leaves(item)
    else:
        yield value


class Signature:
    def __init__(self, full_name: str) -> None:
        """`full_name` is such as "aten::add.out"."""
        self.name, _, overload = full_name.removeprefix("aten::").partition(".")
        self.label = f"aten::{self.name}".encode()
        self.op = getattr(getattr(torch.ops.aten, self.name), overload or "default")
        arguments = self.op._schema.arguments
        self.names = [argument.name for argument in arguments]
        self.tensors = {a.name for a in arguments if str(a.type) == "Tensor"}
        writes = [a for a in arguments if a.alias_info and a.alias_info.is_write]
        self.written = [argument.name for argument in writes]
        self.outs = [argument.name for argument in writes if argument.kwarg_only]
        self.unread = {*self.outs, *(["self"] if self.name in OVERWRITERS else [])}
        self.is_random = torch.Tag.nondeterministic_seeded in self.op.tags
        # For each result, the argument that it is, or None for a new one.
        self.returned = [
            next(a.name for a in writes if a.alias_info.before_set == result.alias_info.before_set)
            if result.alias_info
            else None
            for result in self.op._schema.returns
        ]

    def written_in(self, values: Values) -> list[str]:
        if self.name in SECRET_WRITERS and values.get("training", True):
            return [*self.written, "running_mean", "running_var"]
        return self.written

    def new_results(self, result: Any) -> list[Any]:
        """Of what the operator has returned, the results that are not its arguments."""
        results = [result] if len(self.returned) == 1 else result or ()
        return [one for one, name in zip(results, self.returned) if name is None]

    def whole_result(self, new_results: list[Any], values: Values) -> Any:
        new = iter(new_results)
        results = tuple(values[name] if name else next(new) for name in self.returned)
        return results[0] if len(results) == 1 else results or None

    def draws_numbers(self, values: Values) -> bool:
        return self.is_random and ("attention" not in self.name or bool(values.get("dropout_p")))

    def computes_with(self, argument: str) -> bool:
        keeps = self.name in SCATTERERS and argument == "self"
        moves = self.name in MOVERS or (self.name in SCATTERERS and "add" not in self.name)
        return not keeps and (not moves or argument in SELECTORS)

    def picks_from(self, argument: str) -> bool:
        """Whether other arguments say which of its elements are touched."""
        if "embedding" in self.name:
            return argument == "weight"
        by_index = self.name.removesuffix("_").removeprefix("_unsafe_") in PICKERS
        return by_index and argument == "self"

    def may_be_on_host(self, argument: str) -> bool:
        return argument in HOST_ARGUMENTS and self.name != "embedding"
