"""Products through our BLAS, in many layouts. Small whole numbers make einsum an exact model."""

import numpy as np
from mpi4py import MPI

random = np.random.default_rng(1)


def array(kind, *shape):
    values = random.integers(-4, 5, [2 * it for it in shape]).astype(kind)
    if values.dtype.kind == "c":
        values += 1j * random.integers(-4, 5, values.shape)
    halves, alternate = tuple(slice(it) for it in shape), (slice(None, None, 2),) * len(shape)
    layouts = [values[halves].copy(), values[halves].copy("F"), values[halves], values[alternate]]
    return layouts[random.integers(len(layouts))]


for turn in range(120):
    kind = (np.float32, np.float64, np.complex64, np.complex128)[turn % 4]
    m, k, n = random.choice([1, 2, 3, 7, 9, 65, 130, 259] if turn < 24 else [1, 2, 3, 5, 8, 13], 3)
    a, b, x, y = array(kind, m, k), array(kind, k, n), array(kind, k), array(kind, m)
    for multiply in (np.dot, np.matmul):
        assert np.array_equal(multiply(a, b), np.einsum("ij,jk", a, b))
        assert np.array_equal(multiply(a, a.T), np.einsum("ij,kj", a, a))
        assert np.array_equal(multiply(a, x), np.einsum("ij,j", a, x))
        assert np.array_equal(multiply(y, a), np.einsum("i,ij", y, a))
        assert multiply(x, x) == (x * x).sum()
    assert np.vdot(x, x) == (x.conj() * x).sum()
    assert np.array_equal(np.dot(kind(3), a), 3 * a)
    assert np.array_equal(
        np.matmul(a, b, out=np.full((m, n), np.nan, kind)), np.einsum("ij,jk", a, b)
    )

square = random.random((200, 200)) + 20 * np.eye(200)
assert np.allclose(np.linalg.inv(square) @ square, np.eye(200))

if MPI.COMM_WORLD.rank == 0:
    print("ok")
