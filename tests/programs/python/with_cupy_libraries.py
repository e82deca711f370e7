"""CuPy's FFT, dense solvers and sparse matrices agree with NumPy."""

import cupy as cp
import cupyx.scipy.linalg
import cupyx.scipy.sparse as sparse
import cupyx.scipy.sparse.linalg
import numpy as np

random = np.random.default_rng(0)
failures = []


def same(name, got, wanted):
    if not np.allclose(cp.asnumpy(got), wanted, atol=1e-8):
        failures.append(name)


def numbers(*shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


# The lengths take several steps, a prime step, and a convolution.
for shape in [(3, 360), (2, 17 * 19), (2, 2 * 131), (131, 3), (4, 6, 5)]:
    x = numbers(*shape)
    for name, given in [("fft", x), ("ifftn", x), ("rfftn", x.real.copy()), ("irfft", x)]:
        same(
            f"{name} {shape}",
            getattr(cp.fft, name)(cp.asarray(given)),
            getattr(np.fft, name)(given),
        )

for x in (numbers(2, 7, 7), numbers(7, 7), numbers(7, 7).real.copy()):
    positive = x @ x.conj().swapaxes(-1, -2) + np.eye(7)
    for name in ("inv", "det", "cholesky", "eigvalsh"):
        same(
            name, getattr(cp.linalg, name)(cp.asarray(positive)), getattr(np.linalg, name)(positive)
        )
    same(
        "solve", cp.linalg.solve(cp.asarray(x), cp.asarray(positive)), np.linalg.solve(x, positive)
    )
    values, vectors = map(cp.asnumpy, cp.linalg.eigh(cp.asarray(positive)))
    same("eigh", positive @ vectors, vectors * values[..., None, :])
    wide = x[..., :4, :].copy()
    u, s, vh = map(cp.asnumpy, cp.linalg.svd(cp.asarray(wide), full_matrices=False))
    same("svd", u * s[..., None, :] @ vh, wide)
    q, r = map(cp.asnumpy, cp.linalg.qr(cp.asarray(wide)))
    same("qr", q @ r, wide)

x = random.standard_normal((9, 9))
values, vectors = map(cp.asnumpy, cp.linalg.eig(cp.asarray(x)))
same("eig", x @ vectors, vectors * values)

x = x * (x > 0.5) + 4 * np.eye(9)
d = cp.asarray(x)
a = sparse.csr_matrix(d)
same("sparse vector", a.T @ cp.asarray(x[0]), x.T @ x[0])
same("sparse dense", a.tocsc() @ d, x @ x)
same("sparse sparse", (a @ a).toarray(), x @ x)
same("sparse sum", (a + a.T).tocoo().tocsr().toarray(), x + x.T)
lower = sparse.csr_matrix(cp.asarray(np.tril(x)))
same("sparse triangle", sparse.linalg.spsolve_triangular(lower, d), np.linalg.solve(np.tril(x), x))
same("triangle", cupyx.scipy.linalg.solve_triangular(d, d), np.linalg.solve(np.triu(x), x))
print(failures or "PASS")
