"""One row of the comparison, and how it is timed."""

import time
import traceback
import tracemalloc
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

MOST_REPEATS = 7
REPEAT_SECONDS = 1.0
LEAST_SECONDS = 0.005


@dataclass(frozen=True)
class Case:
    name: str
    estimator: str
    """The class in `assay.models` that it times."""
    data: Callable[[], tuple]
    """Makes the arguments of `ours` and of each peer. It is not timed."""
    ours: Callable[..., Any]
    peers: dict[str, Callable[..., Any]]
    """The usual library comes first."""
    check: Callable[..., None]
    """Called with our answer, one peer's answer and the data. Asserts that ours is as good."""


@dataclass(frozen=True)
class Timing:
    name: str
    ours: float
    peers: dict[str, float]
    first_extra: float
    """What our first call took beyond a warm one: compiling, or loading kernels that no earlier row used."""
    peak_bytes: int
    """The most that one call of ours holds beyond its arguments, in Python, NumPy and Numba."""

    @property
    def against_usual(self):
        return next(iter(self.peers.values())) / self.ours

    @property
    def against_fastest(self):
        """None where only the usual library ran."""
        return min(self.peers.values()) / self.ours if len(self.peers) > 1 else None

    @property
    def is_substantial(self):
        """Below this, the time is that of calls and not of work, and nobody waits for it."""
        return max(self.ours, *self.peers.values()) >= LEAST_SECONDS


class NotCountedError(Exception):
    """A row cannot be compared, for the reason given."""


def timed(function, arguments):
    start = time.perf_counter()
    answer = function(*arguments)
    return answer, time.perf_counter() - start


def best_time(function, arguments):
    """The answer, the time of one warm-up, and the best of the repeats that fit in the time allowed.

    Every side gets that one warm-up, however slow it is.
    """
    answer, first = timed(function, arguments)
    seconds = []
    while len(seconds) < MOST_REPEATS and sum(seconds) < REPEAT_SECONDS:
        answer, taken = timed(function, arguments)
        seconds.append(taken)
    return answer, first, min(seconds)


def peak_bytes(function, arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextmanager
def blaming(step):
    """Turn a failure into the reason why a row is not counted. A table that is absent raises a skip."""
    try:
        yield
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        message = " ".join(str(error).split())[:200] or traceback.extract_tb(error.__traceback__)[-1].line
        raise NotCountedError(f"{step} failed ({type(error).__name__}: {message})") from error


def measure(case):
    with blaming("making the data"):
        arguments = case.data()
    with warnings.catch_warnings(action="ignore"):
        with blaming("assay"):
            answer, first, ours = best_time(case.ours, arguments)
            peak = peak_bytes(case.ours, arguments)
        peers = {}
        for name, peer in case.peers.items():
            with blaming(name):
                theirs, _, peers[name] = best_time(peer, arguments)
            with blaming(f"the check against {name}"):
                case.check(answer, theirs, *arguments)
    return Timing(case.name, ours, peers, max(first - ours, 0), peak)
