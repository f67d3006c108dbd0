import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

row = rank // 3
total = np.zeros(1, dtype=int)

comm.Allreduce(np.array([rank]), total, op=MPI.SUM)
print(f"Rank {rank} is in row {row}, whose sum is {total[0]}")
