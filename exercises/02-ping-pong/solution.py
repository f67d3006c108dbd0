from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

if rank == 0:
    number = int(input())
    comm.send(number, dest=1)
    number = comm.recv(source=1)
    print(f"Rank 0 got {number} back")
elif rank == 1:
    number = comm.recv(source=0)
    print(f"Rank 1 got {number}")
    comm.send(2 * number, dest=0)
