import sys

import cupy as cp
import numpy as np

fixed = "fixed" in sys.argv
module = cp.RawModule(
    code=r"""
extern "C" __global__ void twice(const float *in, float *out, int n) {
    int i = threadIdx.x;
    if (i < n) out[i] = 2 * in[i];  // expect: out-of-bounds "writes out[10]"
}
extern "C" __global__ void clamp(float *data) {
    if (data[0] > 9) data[1] = 9;  // expect: uninitialized
}
extern "C" __global__ void mark(float *stale) {
    stale[0] = 1;  // expect: use-after-free
}
"""
)
twice, clamp, mark = map(module.get_function, ["twice", "clamp", "mark"])
host = np.arange(11, dtype="f")
x = cp.asarray(host)

# A pool of the program's own keeps its statistics, and hides nothing.
pool = cp.cuda.MemoryPool()
with cp.cuda.using_allocator(pool.malloc):
    out = cp.empty(10, "f")
assert pool.used_bytes() == 512
twice((1,), (32,), (x, out, cp.int32(10 if fixed else 11)))

# The pool would hand out the same bytes again.
old = cp.asarray(host)
address = np.uint64(old.data.ptr)
if not fixed:
    del old
clamp((1,), (1,), (cp.asarray(host) if fixed else cp.empty(11, "f"),))
mark((1,), (1,), (address,))

# Freeing an array waits for nothing, so it does not hide this race.
side = cp.cuda.Stream(non_blocking=True)
cp.cuda.Device().synchronize()
with side:
    y = x + 1
cp.empty(4)
if fixed:
    side.synchronize()
y = y.get()  # expect: stream-race
side.synchronize()

# The pool gives a freed array's memory to the next of its stream, whoever still uses it.
early = cp.zeros(300, "f")
cp.cuda.Device().synchronize()
with side:
    later = early + 1
del early
if fixed:
    side.synchronize()
cp.ones(300, "f")  # expect: stream-race "given to a new array"
side.synchronize()

# A source that is put together is shown by itself.
body = f"    p[{10 if fixed else 11}] = 3;"
pieced = cp.RawKernel('extern "C" __global__ void k(float *p) {\n' + body + "\n}", "k")
pieced((1,), (1,), (x,))  # expect: out-of-bounds "writes p[11]"

with side:
    side.wait_event(cp.cuda.Stream.null.record())
    side.begin_capture()
    z = out + 1 + 1
    graph = side.end_capture()
graph.launch(side)
side.synchronize()

# These two come from CuPy's own compiled code, which has PTX only for a later card.
assert float(cp.sort(-z)[0]) == -20 and float(z.sum()) == 110
print("PASS")
