from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

following, previous = (rank + 1) % size, (rank - 1) % size
token = 100

if rank == 0:
    comm.send(token, dest=following)
token = comm.recv(source=previous)
print(f"Rank {rank} got {token}")
token += rank
if rank > 0:
    comm.send(token, dest=following)
