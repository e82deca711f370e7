"""Kernels from torch.compile and from an extension."""

import ctypes

import pytest
import torch
from torch.testing import assert_close
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void twice_kernel(float *values, int n) {
    if (threadIdx.x < n) values[threadIdx.x] *= 2;
}
extern "C" void twice(float *values, int n) { twice_kernel<<<1, 128>>>(values, n); }
"""


@pytest.fixture(scope="module")
def library():
    path = load_inline("twice", "", SOURCE, is_python_module=False, no_implicit_headers=True)
    twice = ctypes.CDLL(path).twice
    twice.argtypes = [ctypes.c_void_p, ctypes.c_int]
    return twice


def test_an_extension_has_lines(library, fixed):
    """error[out-of-bounds]: twice_kernel
    if (threadIdx.x < n) values[threadIdx.x] *= 2;
    this is a float32 tensor of shape (10, 10), at the index [10, 0]"""
    x = torch.ones(10, 10, device="cuda")
    library(x.data_ptr(), 100 if fixed else 101)


def test_compiled_code_with_a_graph_break():
    def loss(x, weights):
        y = (x @ weights).softmax(1)
        torch._dynamo.graph_break()
        return y[y > 0.01].sum()

    torch.manual_seed(0)
    x, weights = (
        torch.randn(8, 64, device="cuda"),
        torch.randn(64, 64, device="cuda").requires_grad_(),
    )
    compiled = torch.compile(loss, mode="reduce-overhead")
    got, want = (torch.autograd.grad(f(x, weights), weights) for f in (compiled, loss))
    assert_close(got, want)
