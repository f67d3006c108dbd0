from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = 0, 1  # Ask MPI for the real rank and size.

print(f"Hello from rank {rank} of {size}")
