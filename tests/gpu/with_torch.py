"""A PyTorch tensor is handed to a kernel in a shared library, as an extension's is."""

import ctypes
import sys

import torch

values = torch.ones(100, device="cuda")
ctypes.CDLL(sys.argv[1]).twice(
    ctypes.c_void_p(values.data_ptr()), 100 if "fixed" in sys.argv else 101
)
print(bool((values == 2).all()))
