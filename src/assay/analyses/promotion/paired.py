"""A paired test of two models' scores on the same rows, for any metric."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

Scorer = Callable[[np.ndarray], float]
"""One model's score on the rows at some places."""


class PairedTest(NamedTuple):
    rows: int
    old: float
    new: float
    gain: float
    """By how much the new model is better, whichever way the metric runs."""
    error: float
    """The standard error of the gain."""
    blocks: int

    @property
    def p_better(self) -> float:
        """The one-sided p-value of the new model being better."""
        if self.error > 0:
            return float(stdtr(self.blocks - 1, -self.gain / self.error))
        return 0.5 if self.gain == 0 or math.isnan(self.error) else float(self.gain < 0)

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return 2 * min(self.p_better, 1 - self.p_better)

    @property
    def interval(self) -> tuple[float, float]:
        """95%, of the gain."""
        reach = float(stdtrit(self.blocks - 1, 0.975)) * self.error
        return self.gain - reach, self.gain + reach


def paired_test(old: Scorer, new: Scorer, merit: Callable[[float], float], blocks: np.ndarray) -> PairedTest:
    """The jackknife: score both without each block of rows in turn. `blocks` numbers each row's block.

    For a mean over equal blocks, this is the paired t test on the blocks' means.
    """

    def gain_of(old_score: float, new_score: float) -> float:
        difference = merit(new_score) - merit(old_score) if merit(new_score) != merit(old_score) else 0.0
        # Rounding errors would otherwise pass for a small and very steady gain.
        return 0.0 if math.isclose(old_score, new_score, rel_tol=1e-9, abs_tol=1e-12) else difference

    everything, numbers = np.arange(len(blocks)), np.unique(blocks)
    scores = old(everything), new(everything)
    gain = gain_of(*scores)
    if gain == 0 or math.isinf(gain):  # Infinite where only one of the two has a score.
        return PairedTest(len(blocks), *scores, gain, 0.0, len(numbers))
    remainders = (np.flatnonzero(blocks != number) for number in numbers)
    gains = np.array([gain_of(old(places), new(places)) for places in remainders])
    error = math.sqrt((len(gains) - 1) * gains.var()) if np.isfinite(gains).all() else math.nan
    return PairedTest(len(blocks), *scores, gain, error, len(numbers))
