"""Triton's kernels."""

import sys

import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def row_sums(rows, sums, width, MASKED: tl.constexpr):
    column = tl.arange(0, 128)
    start = rows + tl.program_id(0) * width
    if MASKED:
        row = tl.load(start + column, mask=column < width, other=0)
    else:
        row = tl.load(start + column)
    tl.store(sums + tl.program_id(0), tl.sum(row))


def test_a_missing_mask(fixed):
    """row_sums reads rows[8, 0], past the end of a float16 tensor of shape (8, 100)
    row = tl.load(start + column)
    launched here with the grid (8,) and 4 warps
    mask=offsets < n, other=0"""
    x = torch.ones(8, 100, dtype=torch.half, device="cuda")
    sums = torch.empty(8, dtype=torch.half, device="cuda")
    row_sums[(8,)](x, sums, 100, fixed)
    assert not fixed or sums.eq(100).all()


def test_a_finding_that_an_earlier_test_had_too(fixed):
    """error[out-of-bounds]"""
    test_a_missing_mask(fixed)


def test_a_short_grid(fixed):
    """error[uninitialized]: aten::eq reads sums[7], which was never written
    row_sums wrote only
    check the grid"""
    x = torch.ones(8, 100, dtype=torch.half, device="cuda")
    sums = torch.empty(8, dtype=torch.half, device="cuda")
    row_sums[(8 if fixed else 7,)](x, sums, 100, True)
    sums.eq(100).sum().item()


def test_a_backward_pass(fixed):
    """error[out-of-bounds]
    row_sums[(4,)](gradient, sums, 100, fixed)
    in test_a_backward_pass"""

    class Spread(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x[:, None].repeat(1, 100)

        @staticmethod
        def backward(context, gradient):
            sums = gradient.new_empty(4)
            row_sums[(4,)](gradient, sums, 100, fixed)
            return sums

    x = torch.ones(4, dtype=torch.half, device="cuda", requires_grad=True)
    Spread.apply(x).backward(torch.ones(4, 100, dtype=torch.half, device="cuda"))


@triton.jit
def accumulate(total, x, ATOMIC: tl.constexpr):
    i = tl.arange(0, 128)
    part = tl.load(x + tl.program_id(0) * 128 + i)
    if ATOMIC:
        tl.atomic_add(total + i, part)
    else:
        tl.store(total + i, tl.load(total + i) + part)


def test_programs_race(fixed):
    """error[race]: in accumulate, different programs
    total[
    tl.atomic_add"""
    accumulate[(4,)](torch.zeros(128, device="cuda"), torch.ones(4, 128, device="cuda"), fixed)


def test_adding_into_an_empty_tensor(fixed):
    """error[uninitialized]: accumulate reads total[0], which was never written
    Start from torch.zeros"""
    total = (torch.zeros if fixed else torch.empty)(128, device="cuda")
    accumulate[(4,)](total, torch.ones(4, 128, device="cuda"), True)
    torch.equal(total.double() * 2, torch.full((128,), 8.0, dtype=torch.double, device="cuda"))


def test_a_side_stream(fixed):
    """error[stream-race]: accumulate reads x while aten::fill_ writes it
    wait_stream"""
    total, side = torch.zeros(128, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    x = torch.ones(4, 128, device="cuda")
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        accumulate[(4,)](total, x, True)
    torch.cuda.synchronize()


@triton.jit
def rescale(x, calls, N: tl.constexpr):
    i = tl.arange(0, N)
    row = tl.load(x + i)
    tl.store(x + i, row / tl.sum(row * row))
    tl.store(calls, tl.load(calls) + 1)


def test_threads_that_hold_the_same_element():
    calls = torch.zeros(1, device="cuda")
    for size in (8, 128):
        x = torch.randn(size, device="cuda")
        want = x / x.square().sum()
        rescale[(1,)](x, calls, size)
        assert_close(x, want)
    assert calls == 2


@triton.jit
def subtract_first(x, WAITS: tl.constexpr):
    i = tl.arange(0, 128)
    differences = tl.load(x + i) - tl.load(x)
    if WAITS:
        tl.debug_barrier()
    tl.store(x + i, differences)


def test_a_scalar_that_other_warps_need(fixed):
    """error[race]: in subtract_first, threads of one program
    tl.debug_barrier() between"""
    subtract_first[(1,)](torch.ones(128, device="cuda"), fixed)


@triton.jit
def roots(x):
    i = tl.arange(0, 128)
    tl.store(x + i, tl.sqrt(tl.load(x + i) - 1))


def test_a_nan_is_followed_through_operators(fixed):
    """[nan]: roots
    tl.store(x + i, tl.sqrt(tl.load(x + i) - 1))"""
    x = torch.full((128,), 2.0, device="cuda")
    x[0] = -1
    roots[(1,)](x)
    y = x.half() * 2
    torch.allclose(torch.where(y.isnan(), 2, y) if fixed else y, torch.full_like(y, 2))


@triton.jit
def transpose(source, target, SIDE: tl.constexpr):
    target = tl.make_tensor_descriptor(target, [SIDE, SIDE], [SIDE, 1], [32, 32])
    row, column = tl.program_id(0) * 32, tl.program_id(1) * 32
    target.store([column, row], source.load([row, column]).T)


def test_tensor_descriptors():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x = torch.randn(48, 48, dtype=torch.bfloat16, device="cuda")
    out = torch.empty_like(x)
    transpose[(2, 2)](TensorDescriptor.from_tensor(x, [32, 32]), out, 48)
    assert torch.equal(out, x.T)


@triton.jit
def choose(condition, first, second, out):
    if tl.load(condition):
        value = tl.load(first)
    else:
        value = tl.load(second)
    tl.store(out, value)


def test_a_parameter_that_is_picked_by_its_short_address():
    values = torch.arange(16, dtype=torch.int32, device="cuda")
    for condition, want in ((4, 8), (0, 12)):
        out = torch.empty(1, dtype=torch.int32, device="cuda")
        choose[(1,)](values[condition:], values[8:], values[12:], out)
        assert out == want


@triton.jit
def count_up(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.arange(0, BLOCK))


def tuned(*blocks):
    return triton.autotune([triton.Config({"BLOCK": size}) for size in blocks], [])(count_up)


def test_each_configuration_is_checked(fixed):
    """error[out-of-bounds]: count_up writes out[32]"""
    kernel, out = tuned(32, 16 if fixed else 64), torch.empty(32, dtype=torch.int32, device="cuda")
    kernel[(1,)](out)
    assert kernel.best_config.kwargs == {"BLOCK": 32}
    assert_close(out.cpu(), torch.arange(32, dtype=torch.int32))


def test_autotuning_has_a_limit(monkeypatch):
    monkeypatch.setattr(sys.modules["_warpgrind.for_triton"], "AUTOTUNING_SECONDS", -1)
    kernel = tuned(32, 64)
    kernel[(1,)](torch.empty(32, dtype=torch.int32, device="cuda"))
    assert kernel.best_config.kwargs == {"BLOCK": 32}


@triton.jit
def await_flag(flag, x):
    while tl.atomic_add(flag, 0) == 0:
        pass
    tl.store(x, 3.0)


@triton.jit
def raise_flag(flag):
    tl.atomic_xchg(flag, 1)


def test_an_operator_waits_behind_a_kernel():
    flag, x = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        await_flag[(1,)](flag, x)
        doubled = x * 2
    raise_flag[(1,)](flag)
    torch.cuda.synchronize()
    assert doubled == 6


def test_a_kernel_that_replaces_an_operator(fixed):
    """error[out-of-bounds]: row_sums reads"""

    def own_sum(x, dtype=None):
        sums = x.new_empty(2)
        row_sums[(2,)](x, sums, 100, fixed)
        return sums[0] + sums[1]

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("trace", own_sum, "CUDA")
        total = torch.ones(2, 100, dtype=torch.half, device="cuda").trace()
    assert not fixed or total == 200
