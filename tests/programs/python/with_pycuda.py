import sys

import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray, tools
from pycuda.compiler import SourceModule

module = SourceModule("""
__global__ void count(float *out) {
    out[threadIdx.x] = threadIdx.x;  // expect: out-of-bounds "out[10]"
}
""")
out = gpuarray.empty(10, "f", allocator=tools.DeviceMemoryPool().allocate)
module.get_function("count")(out, block=(10 if "fixed" in sys.argv else 11, 1, 1))
assert list(out.get()) == list(range(10))
print("PASS")
