import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()


def steps(number: int) -> int:
    count = 0
    while number > 1:
        number = 3 * number + 1 if number % 2 else number // 2
        count += 1
    return count


numbers = np.arange(1, 3 * size + 1) if rank == 0 else None
mine = np.ones(3, dtype=int)
comm.Scatter(numbers, mine, root=0)

counts = np.array([steps(number) for number in mine])
answers = np.zeros(3 * size, dtype=int)
comm.Gather(counts, answers, root=0)
if rank == 0:
    print("Steps:", *answers)
