"""Usage: python.py launch | ping-pong BYTES | compute

Prints the seconds for one round, and "ok".
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD


def seconds_each(work: Callable[[int], None], rounds: int) -> float:
    """The median of five batches, after one that warms up."""
    batches = []
    for _ in range(6):
        comm.Barrier()
        began = time.perf_counter()
        work(rounds)
        batches.append((time.perf_counter() - began) / rounds)
    return statistics.median(batches[1:])


def ping_pong(size: int) -> float:
    data = np.full(size, 7 if comm.rank == 0 else 0, dtype=np.uint8)
    first, second = (comm.Send, comm.Recv) if comm.rank == 0 else (comm.Recv, comm.Send)
    other = 1 - comm.rank

    def work(rounds: int) -> None:
        for _ in range(rounds):
            first(data, other)
            second(data, other)

    seconds = seconds_each(work, 20_000 if size < 1024 else 200)
    assert (data == 7).all()
    return seconds


def compute(rounds: int) -> None:
    """Arithmetic, calls, strings, a dictionary and a sort, as a script without NumPy has."""

    def height(x: float) -> float:
        return 4 / (1 + x * x)

    for _ in range(rounds):
        area = 0.0
        for strip in range(200_000):
            area += height((strip + 0.5) / 200_000)
        counts: dict[str, int] = {}
        for number in range(100_000):
            word = str(number * number % 1009)
            counts[word] = counts.get(word, 0) + 1
        assert round(area / 200_000, 6) == 3.141593 and len(sorted(counts)) == 505


def main() -> None:
    match sys.argv[1:]:
        case ["ping-pong", size]:
            seconds = ping_pong(int(size))
        case ["compute"]:
            seconds = seconds_each(compute, 2)
        case _:
            assert comm.allreduce(1) == comm.size
            seconds = 0
    if comm.rank == 0:
        print(seconds, "ok")


main()
