from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

if rank == 0:
    results = {}
    status = MPI.Status()
    for _ in range(1, size):
        result = comm.recv(source=MPI.ANY_SOURCE, status=status)
        results[status.source] = result
    for worker in range(1, size):
        print(f"Worker {worker} found {results[worker]}")
else:
    comm.send(rank**3, dest=0)
