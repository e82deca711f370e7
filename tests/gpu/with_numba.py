import sys

import numpy
from numba import cuda

# Numba still looks for this name, which newer releases of NumPy have dropped.
vars(numpy).setdefault("row_stack", numpy.vstack)

FIXED = "fixed" in sys.argv


@cuda.jit(lineinfo=True)
def double(values, count):
    i = cuda.grid(1)
    if i < count:
        values[i] *= 2  # faulty


values = cuda.to_device(numpy.ones(100, numpy.float32))
double[1, 128](values, 100 if FIXED else 101)
print(bool((values.copy_to_host() == 2).all()))
