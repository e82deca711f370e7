"""Reverses an array through shared memory. It lacks a barrier unless it is given an argument."""

import sys

import numpy
from numba import cuda, int32

FIXED = len(sys.argv) > 1


@cuda.jit
def reverse(values):
    tile = cuda.shared.array(128, int32)
    i = cuda.threadIdx.x
    tile[i] = values[i]  # races
    if FIXED:
        cuda.syncthreads()
    values[i] = tile[127 - i]  # races


values = cuda.to_device(numpy.arange(128, dtype=numpy.int32))
reverse[1, 128](values)
print(values.copy_to_host()[:3])
