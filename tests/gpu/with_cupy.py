"""Reverses an array through shared memory. It lacks a barrier unless there is an argument."""

import sys

import cupy

SOURCE = """
extern "C" __global__ void reverse(int *values) {
    __shared__ int tile[128];
    tile[threadIdx.x] = values[threadIdx.x];
    BARRIER;
    values[threadIdx.x] = tile[127 - threadIdx.x];
}
"""
barrier = "__syncthreads()" if len(sys.argv) > 1 else ""
values = cupy.arange(128, dtype=cupy.int32)
cupy.RawKernel(SOURCE.replace("BARRIER", barrier), "reverse")((1,), (128,), (values,))
print(values.get().tolist() == list(range(127, -1, -1)))
