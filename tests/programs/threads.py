"""A thread that waits in MPI holds up no other."""

import threading
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

comm = MPI.COMM_WORLD
got = []
receiver = threading.Thread(
    target=lambda: got.append(comm.recv(source=(comm.rank - 1) % comm.size))
)
receiver.start()
with ThreadPoolExecutor(2) as pool:
    comm.send(sum(pool.map(abs, range(-10, 0))), dest=(comm.rank + 1) % comm.size)
receiver.join()
assert got == [55]
print("ok")
