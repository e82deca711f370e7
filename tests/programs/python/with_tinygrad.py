import sys

import numpy as np
from tinygrad import Device, Tensor, TinyJit

assert Device.DEFAULT == "CUDA"
host = np.arange(16, dtype="f").reshape(4, 4)
step = TinyJit(lambda a: ((a @ a).contiguous() + 1).sum(0).realize())
for i in range(4):  # the later calls run as a graph
    assert np.array_equal(
        step(Tensor(host + i).realize()).numpy(), ((host + i) @ (host + i) + 1).sum(0)
    )

# Its cache would hand out a buffer that has been written.
x = Tensor(host) if "fixed" in sys.argv else Tensor.empty(4, 4)
(x + 1).numpy()  # expect: uninitialized
print("PASS")
