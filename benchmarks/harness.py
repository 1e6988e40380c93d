"""One row of the comparison, and how it is timed."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MOST_REPEATS = 7
REPEAT_SECONDS = 1.0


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

    @property
    def against_usual(self):
        return next(iter(self.peers.values())) / self.ours

    @property
    def against_fastest(self):
        return min(self.peers.values()) / self.ours


def best_time(function, arguments):
    """The answer, and the best of the repeats that fit in the time allowed."""
    seconds = []
    while len(seconds) < MOST_REPEATS and sum(seconds) < REPEAT_SECONDS:
        start = time.perf_counter()
        answer = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return answer, min(seconds)


def measure(case):
    arguments = case.data()
    with warnings.catch_warnings(action="ignore"):
        case.ours(*arguments)  # Compiles, or loads the compiled kernels.
        answer, ours = best_time(case.ours, arguments)
        peers = {}
        for name, peer in case.peers.items():
            theirs, peers[name] = best_time(peer, arguments)
            case.check(answer, theirs, *arguments)
    return Timing(case.name, ours, peers)
