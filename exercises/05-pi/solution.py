import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

strips = int(input()) if rank == 0 else 1
strips = comm.bcast(strips, root=0)

x = (np.arange(rank, strips, size) + 0.5) / strips
part = np.array([np.sum(4 / (1 + x * x)) / strips])

pi = np.zeros(1)
comm.Reduce(part, pi, op=MPI.SUM, root=0)
if rank == 0:
    print(f"pi is about {pi[0]:.6f}")
