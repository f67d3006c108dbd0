"""Runs what scripts usually do. The interpreter is optimised for what this run used most."""

import bisect
import collections
import dataclasses
import difflib
import fractions
import heapq
import inspect
import io
import json
import math
import pickle
import random
import statistics
import textwrap
import threading
import tokenize
from collections.abc import Iterator


@dataclasses.dataclass
class Body:
    place: complex
    speed: complex
    mass: float

    def pull(self, other: "Body") -> complex:
        apart = other.place - self.place
        return apart * other.mass / (abs(apart) ** 3 + 0.01)


def orbits() -> None:
    bodies = [Body(complex(random.random(), random.random()), 0, 1.0) for _ in range(20)]
    for _ in range(60):
        for body in bodies:
            body.speed += 0.01 * sum(body.pull(other) for other in bodies if other is not body)
            body.place += 0.01 * body.speed


def heat() -> None:
    grid = [[float(row == 0)] * 40 for row in range(40)]
    for _ in range(30):
        for i in range(1, len(grid) - 1):
            for j in range(1, 39):
                grid[i][j] = (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]) / 4


def sampling() -> None:
    inside, total = 0, 0.0
    for draw in range(1, 40_000):
        x, y = random.random(), random.uniform(-1, 1)
        inside += x**2 + y * y <= 1
        total += math.sqrt(draw) * math.sin(2 * x - 1) / draw + inside / draw


def primes(limit: int) -> Iterator[int]:
    for number in range(2, limit):
        divisor = 2
        while divisor * divisor <= number and number % divisor != 0:
            divisor += 1
        if divisor * divisor > number:
            yield number


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def integers() -> None:
    found = list(primes(12_000))
    {sum(map(int, str(prime))) ^ prime >> 3 for prime in found}
    [bisect.bisect(found, number // 3) for number in range(9000)]
    sum(fractions.Fraction(1, prime) for prime in found[:200])
    statistics.stdev(heapq.nsmallest(500, found, key=lambda prime: -prime))
    fibonacci(22)


def text() -> None:
    source = inspect.getsource(textwrap)
    words = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    for _ in range(10):
        places = collections.defaultdict(list)
        for place, word in enumerate(words):
            places[word.lower().strip()].append((place, f"{place}:{len(word) / 7:.2f}"))
        pickle.loads(pickle.dumps(json.loads(json.dumps(sorted(places.items())))))
    lines = textwrap.wrap(source, 50)
    list(difflib.ndiff(lines[:60], [line.replace("th", "TH") for line in lines[:60]]))


def buffers() -> None:
    """As mpi4py does for each message: take a view, and let other threads run."""
    data, lock = bytearray(64), threading.Lock()
    for _ in range(30_000):
        with lock, memoryview(data) as view:
            io.BytesIO(view).readinto(data)
        math.isfinite(len(data))


random.seed(1)
for work in (orbits, heat, sampling, integers, text, buffers):
    work()
