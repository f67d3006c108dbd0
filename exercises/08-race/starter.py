from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

if rank == 0:
    results = {}
    for worker in range(1, size):
        results[worker] = comm.recv(source=MPI.ANY_SOURCE)
    for worker in range(1, size):
        print(f"Worker {worker} found {results[worker]}")
else:
    comm.send(rank**3, dest=0)
