from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

following, previous = (rank + 1) % size, (rank - 1) % size
token = 100

# Rank 0 sends the token off. Every rank then receives it.
print(f"Rank {rank} got {token}")
token += rank
# The other ranks pass it on.
