import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas
from jax.experimental.pallas import triton

assert jax.default_backend() == "gpu"
host = np.arange(48 * 64, dtype="f").reshape(48, 64) % 5
assert np.array_equal(jnp.asarray(host) @ host.T, host @ host.T)


def add_one(source, target):
    target[...] = source[...] + 1


def in_blocks(rows):
    block = pallas.BlockSpec((rows, 64), lambda i: (i, 0))
    return pallas.pallas_call(
        add_one,
        out_shape=jax.ShapeDtypeStruct(host.shape, "f"),
        grid=(pallas.cdiv(48, rows),),
        in_specs=[block],
        out_specs=block,
        compiler_params=triton.CompilerParams(),
    )


result = in_blocks(16 if "fixed" in sys.argv else 32)(host)  # expect: out-of-bounds
assert np.array_equal(result, host + 1)
print("PASS")
