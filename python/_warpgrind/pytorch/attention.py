"""The fused forms of scaled_dot_product_attention, which PyTorch has only for GPUs.

The results are laid out as PyTorch's meta functions promise, since compiled code relies on that.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .signature import Values


class Attention:
    """The weights of one call, in single precision."""

    def __init__(self, values: Values, seed: Tensor, from_bottom_right: bool = False) -> None:
        self.values = values
        query = values["query"]
        self.query = query.float()
        self.key, self.value = (
            values[name].float().repeat_interleave(query.size(1) // values[name].size(1), 1)
            for name in ("key", "value")
        )
        self.scale = values.get("scale")
        if self.scale is None:
            self.scale = 1 / math.sqrt(query.size(-1))
        scores = self.query @ self.key.mT * self.scale
        if values.get("attn_bias") is not None:
            scores = scores + values["attn_bias"]
        if values.get("is_causal"):
            rows, columns = scores.shape[-2:]
            seen = torch.ones(rows, columns).tril(columns - rows if from_bottom_right else 0)
            scores = scores.masked_fill(seen == 0, -math.inf)
        self.log_sums = scores.logsumexp(-1)
        blind = self.log_sums.unsqueeze(-1) == -math.inf
        self.weights = scores.softmax(-1).masked_fill(blind, 0)
        self.kept: Tensor | int = 1
        if dropped := values.get("dropout_p"):
            generator = torch.Generator().manual_seed(int(seed.flatten()[0]))
            chances = torch.rand(scores.shape, generator=generator, dtype=torch.float32)
            self.kept = (chances >= dropped) * (1 / (1 - dropped) if dropped < 1 else 0.0)

    def output(self) -> Tensor:
        return ((self.weights * self.kept) @ self.value).to(self.values["query"].dtype)

    def gradients(self, of_output: Tensor) -> list[Tensor]:
        """Of the query, the key, the value and the scores."""
        of_weights = of_output.float() @ self.value.mT * self.kept
        of_scores = self.weights * (of_weights - (of_weights * self.weights).sum(-1, keepdim=True))
        wide = {
            "query": of_scores @ self.key * self.scale,
            "key": of_scores.mT @ self.query * self.scale,
            "value": (self.weights * self.kept).mT @ of_output.float(),
        }
        return [
            gradient.unflatten(1, (self.values[name].size(1), -1)).sum(2).to(of_output.dtype)
            for name, gradient in wide.items()
        ] + [of_scores]


def new_seed(values: Values) -> Tensor:
    return torch.randint(1 << 62, ()) if values.get("dropout_p") else torch.tensor(0)


def laid_out_like(tensor: Tensor, model: Tensor) -> Tensor:
    if tensor.shape == model.shape:
        return torch.empty_like(model).copy_(tensor)
    order = sorted(range(model.dim()), key=lambda axis: model.stride(axis) or math.inf)[::-1]
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)


def heads_inside(tensor: Tensor) -> Tensor:
    return torch.empty_permuted(tensor.shape, (0, 2, 1, 3), dtype=tensor.dtype).copy_(tensor)


def padded(tensor: Tensor, multiple: int) -> Tensor:
    return torch.constant_pad_nd(tensor, (0, -tensor.size(-1) % multiple))


def flash(values: Values) -> Any:
    seed, query = new_seed(values), values["query"]
    attention = Attention(values, seed, from_bottom_right=True)
    return (
        *(laid_out_like(attention.output(), query), attention.log_sums.contiguous(), None, None),
        *(query.size(2), values["key"].size(2)),
        *(seed.repeat(2).to(torch.uint64), torch.zeros((), dtype=torch.uint64), query.new_empty(0)),
    )


def cudnn(values: Values) -> Any:
    seed, query = new_seed(values), values["query"]
    attention = Attention(values, seed)
    log_sums = attention.log_sums.unsqueeze(-1).contiguous()
    return (
        *(laid_out_like(attention.output(), query), log_sums, None, None),
        *(query.size(2), values["key"].size(2), seed, torch.tensor(0), None),
    )


def efficient(values: Values) -> Any:
    seed = new_seed(values)
    attention = Attention(values, seed)
    log_sums = attention.log_sums if values["compute_log_sumexp"] else attention.log_sums[..., :0]
    return heads_inside(attention.output()), padded(log_sums, 32), seed, torch.tensor(0)


def backward(values: Values, from_bottom_right: bool) -> Any:
    attention = Attention(values, values["philox_seed"], from_bottom_right)
    gradients = attention.gradients(values["grad_out"])
    return tuple(laid_out_like(g, values[n]) for g, n in zip(gradients, ("query", "key", "value")))


def efficient_backward(values: Values) -> Any:
    *gradients, of_scores = Attention(values, values["philox_seed"]).gradients(values["grad_out_"])
    bias, of_bias = values["attn_bias"], None
    if bias is not None and values["grad_input_mask"][3]:
        of_bias = padded(of_scores.sum_to_size(bias.shape).to(bias.dtype), 16)[..., : bias.size(-1)]
    return (*map(heads_inside, gradients), of_bias)


FORMS = {
    f"aten._scaled_dot_product_{name}.default": form
    for name, form in {
        "flash_attention": flash,
        "flash_attention_backward": lambda values: backward(values, from_bottom_right=True),
        "cudnn_attention": cudnn,
        "cudnn_attention_backward": lambda values: backward(values, from_bottom_right=False),
        "efficient_attention": efficient,
        "efficient_attention_backward": efficient_backward,
    }.items()
}
