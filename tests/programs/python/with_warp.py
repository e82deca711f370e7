import sys

import numpy as np
import warp as wp


@wp.kernel
def two_stores(near: wp.array(dtype=float), far: wp.array(dtype=float), step: int):
    i = wp.tid()
    far[i + step] = 1.0  # expect: out-of-bounds "writes far[8]"
    near[i] = 2.0


@wp.kernel
def shift(a: wp.array(dtype=float), b: wp.array(dtype=float), step: int):
    i = wp.tid()
    b[i] = a[i + step]  # expect: out-of-bounds "shift reads a[9]"


a, b = wp.array(np.arange(9, dtype="f"), device="cuda"), wp.empty(8, dtype=float, device="cuda")
wp.launch(shift, 8, [a, b, 1 if "fixed" in sys.argv else 2])
wp.launch(two_stores, 8, [wp.empty(8, dtype=float), b, 0 if "fixed" in sys.argv else 1])

with wp.ScopedCapture() as capture:
    temporary = wp.empty(8, dtype=float)
    wp.launch(shift, 8, [a, temporary, 1])
    wp.copy(b, temporary)
    del temporary
wp.capture_launch(capture.graph)
assert wp.utils.array_sum(b) == 36
print("PASS")
