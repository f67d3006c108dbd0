"""NumPy's and the standard library's compiled parts give the numbers that they give on Linux."""

import bz2
import decimal
import hashlib
import json
import math
import os
import random
import tempfile
import zlib

import numpy as np
from mpi4py import MPI

assert np.random.default_rng(1).integers(10**12) == 511821624700
np.random.seed(0)
assert np.random.rand() == 0.5488135039273248
matrix = np.random.default_rng(2).normal(size=(20, 20))
assert np.allclose(matrix @ np.linalg.inv(matrix), np.eye(20))
u, s, vt = np.linalg.svd(matrix)
assert np.allclose(u * s @ vt, matrix)
assert math.isclose(np.linalg.eigvals(matrix).sum().real, matrix.trace())
assert np.allclose(np.fft.irfft(np.fft.rfft(matrix)), matrix)
assert np.allclose(np.polynomial.Polynomial.fit([0, 1, 2], [1, 2, 5], 2)(3), 10)

data = json.dumps(list(range(1000))).encode()
assert zlib.decompress(zlib.compress(data)) == bz2.decompress(bz2.compress(data)) == data
assert hashlib.sha256(b"abc").hexdigest().startswith("ba7816bf")
assert str(decimal.Decimal(1) / 3) == "0." + "3" * 28
with tempfile.TemporaryDirectory() as folder:
    np.savez_compressed(os.path.join(folder, "a é.npz"), matrix=matrix)
    assert (np.load(os.path.join(folder, "a é.npz"))["matrix"] == matrix).all()

assert os.environ["COLOUR"] == "grün"
assert len(set(MPI.COMM_WORLD.allgather(random.random()))) == MPI.COMM_WORLD.size
print("ok")
