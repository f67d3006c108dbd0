import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

slots = np.full(size, -1)
values = 10 * rank + np.arange(size)
window = MPI.Win.Create(slots, slots.itemsize, comm=comm)

# Put one value into each rank's window.

print(f"Rank {rank} has", *slots)
window.Free()
