import sys

import numpy
from numba import cuda

FIXED = "fixed" in sys.argv


@cuda.jit(lineinfo=True)
def double(values, count):
    i = cuda.grid(1)
    if i < count:
        values[i] *= 2  # faulty


values = cuda.to_device(numpy.ones(100, numpy.float32))
double[1, 128](values, 100 if FIXED else 101)
print(bool((values.copy_to_host() == 2).all()))
