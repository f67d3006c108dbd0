"""Pickled objects and NumPy's buffers, through each kind of communication."""

import warnings

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size

settings = comm.bcast({"cells": 240_000, "é": {1, 2}} if rank == 0 else None)
cells = np.arange(settings["cells"]) if rank == 0 else None
mine = np.empty(settings["cells"] // size, dtype=int)
comm.Scatter(cells, mine)
# NumPy's default integer has 64 bits.
assert comm.allreduce(mine.sum()) == 28_799_880_000
assert comm.allgather(f"rank {rank}") == [f"rank {it}" for it in range(size)]
assert comm.sendrecv([rank], dest=(rank + 1) % size) == [(rank - 1) % size]

lower = np.array([rank], dtype=np.float32)
longest = MPI.Op.Create(
    lambda given, into, _: np.maximum(
        np.frombuffer(given, "f"), np.frombuffer(into, "f"), out=np.frombuffer(into, "f")
    )
)
comm.Allreduce(MPI.IN_PLACE, lower, op=longest)
longest.Free()
assert lower[0] == size - 1

slots = np.zeros(size, dtype=int)
window = MPI.Win.Create(slots, slots.itemsize, comm=comm)
assert len(window.Shared_query(MPI.PROC_NULL)[0]) == (0 if rank else slots.nbytes)
own = np.array([rank + 1])
window.Fence()
window.Put(own, 0, rank)
window.Fence()
window.Free()
assert rank > 0 or list(slots) == list(range(1, size + 1))

# An array that is exported again has the format and the shape that it has by then.
grid = np.zeros((2, 3))
for _ in range(2):
    assert (memoryview(grid).format, memoryview(grid).strides) == ("d", (24, 8))
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    for kind, shape, expected in ("q", (2, 3), "q"), (">q", (2, 3), ">q"), ("q", (3, 2), "q"):
        grid.dtype, grid.shape = kind, shape
        assert (memoryview(grid).format, memoryview(grid).shape) == (expected, shape)
for _ in range(2):
    assert [it.Get_extent() for it in (MPI.SHORT, MPI.DOUBLE_INT)] == [(0, 2), (0, 16)]

# Each rank starts from one snapshot, and must still have random numbers of its own.
assert len(set(comm.allgather(np.random.random()))) == size
try:
    comm.Send(own, dest=size)
    raise AssertionError("the send has succeeded")
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
print("ok")
