from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()

if rank == 0:
    number = int(input())
    # Send the number to rank 1, and receive its answer.
    print(f"Rank 0 got {number} back")
elif rank == 1:
    number = 0  # Receive the number instead.
    print(f"Rank 1 got {number}")
    # Send twice as much back.
