"""What PyTorch's own operators read and write, on a real GPU. The argument names a function."""

import sys

import torch
import triton
import triton.language as tl

FIXED = "fixed" in sys.argv


@triton.jit
def total(source, target, COUNT: tl.constexpr):
    tl.store(target, tl.sum(tl.load(source + tl.arange(0, COUNT))))


def halves(first_end):
    """One stream sums the first rows, while another changes the last ones."""
    matrix = torch.ones(64, 64, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    sums = matrix[:first_end].sum(1)
    with torch.cuda.stream(side):
        matrix[32:].mul_(2)
    torch.cuda.synchronize()
    return sums[0].item() == 64


def stream_race():
    return halves(32 if FIXED else 33)


def uninitialized():
    values, result = torch.empty(64, device="cuda"), torch.zeros(1, device="cuda")
    values[: 64 if FIXED else 60].fill_(1)
    total[(1,)](values, result, 64)
    return result.item() == 64


def uninitialized_in_sum():
    matrix = torch.empty(8, 64, device="cuda")
    matrix[:, :60] = 1
    rows = matrix.sum(0)[:60]  # the padding's sums are dropped
    return (matrix[:, :60] if FIXED else matrix).sum().item() == rows.sum().item()


print(globals()[sys.argv[1].replace("-", "_")]())
