"""Doubles a product of cuBLAS. The load lacks its mask unless there is an argument."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def double(source, target, n, FIXED: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    if FIXED:
        values = tl.load(source + at, mask=at < n)
    else:
        values = tl.load(source + at)  # unmasked
    tl.store(target + at, 2 * values, mask=at < n)


a = torch.rand(30, 30, device="cuda")
product = torch.matmul(a, a)
doubled = torch.empty_like(product)
double[(4,)](product, doubled, product.numel(), len(sys.argv) > 1)
print(torch.equal(doubled, 2 * product))
