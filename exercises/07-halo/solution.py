import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

left = rank - 1 if rank > 0 else MPI.PROC_NULL
right = rank + 1 if rank < size - 1 else MPI.PROC_NULL
u = np.zeros(6)
if rank == 0:
    u[1] = 1000

for _ in range(30):
    receives = [comm.Irecv(u[:1], source=left), comm.Irecv(u[-1:], source=right)]
    sends = [comm.Isend(u[1:2], dest=left), comm.Isend(u[-2:-1], dest=right)]
    MPI.Request.Waitall(receives + sends)
    u[1:-1] += 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])

print(f"Rank {rank} holds {u[1:-1].sum():.3f}")
