"""Shapley values of any model, from a few hundred of its predictions for each row.

A chain starts at a background row and takes the explained row's cells one column at a time, in a random
order. Each step's change in the prediction goes to its column. A few chains reach only a few background
rows, so each chain adds its background row's own contributions, which are worked out once. The result adds
up exactly, and is exact for a model without interactions. Every row gets the same chains.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from assay.analyses.explaining.columns import mixed, stacked
from assay.analyses.explaining.exact import Scored, additive
from assay.analyses.explaining.links import Link
from assay.models.threads import row_blocks

_MOST_STEPS, _SHARED_STEPS = 100, 25
"""A chain of more columns moves the least important ones in a few groups, which share their step equally."""
_PARTNERS = (1, 11, 27)
"""Each background row is compared with those this many places on."""
_BATCH_CELLS = 2_000_000


class SampledPart:
    """`families` are the features of each of the user's columns. The background has the best first."""

    links: Sequence[Link] = ()

    def __init__(
        self,
        estimate: Callable[[pd.DataFrame], np.ndarray],
        background: pd.DataFrame,
        families: Sequence[Sequence[str]],
        predictions: int,
    ) -> None:
        self.estimate, self.background, self.families = estimate, background, families
        self.step_of_column = _steps(families, background.columns)
        steps, rng = int(self.step_of_column.max()) + 1, np.random.default_rng(0)
        pairs = max(predictions // max(2 * (steps - 1), 1), 1)
        # The background is in order of prediction, so the chains start from every level of it.
        if pairs >= len(background):
            pairs, self.starts = len(background), np.repeat(np.arange(len(background)), 2)
        else:
            pairs = min(pairs, max(len(background) // 2, 1))
            self.starts = (2 * np.arange(2 * pairs) + 1) * len(background) // (4 * pairs)
        self.orders = _orders(pairs, steps, rng)
        self.background_scores = self._estimate(background)
        self.background_terms = self._background_terms(rng)

    def score(self, rows: pd.DataFrame) -> Scored:
        scores, count = self._estimate(rows), len(self.starts)
        ends = np.repeat(np.arange(len(rows)), count)
        changes = self._walk(
            rows, scores, ends, np.tile(self.starts, len(rows)), np.tile(self.orders, (len(rows), 1))
        )
        terms = changes.reshape(len(rows), count, *changes.shape[1:]).mean(axis=1)
        return additive(
            scores, terms + self.background_terms[self.starts].mean(axis=0), self.background_terms
        )

    def _background_terms(self, rng: np.random.Generator) -> np.ndarray:
        """Terms whose differences best fit the chains between background rows. Their mean is 0."""
        count = len(self.background)
        ends = np.repeat(np.arange(count), len(_PARTNERS))
        starts = (ends + np.tile(_PARTNERS, count)) % count
        orders = rng.permuted(np.tile(np.arange(self.orders.shape[1]), (len(ends), 1)), axis=1)
        changes = self._walk(self.background, self.background_scores, ends, starts, orders)
        return np.tensordot(np.linalg.pinv(np.eye(count)[ends] - np.eye(count)[starts], 1e-9), changes, 1)

    def _walk(
        self, rows: pd.DataFrame, scores: np.ndarray, ends: np.ndarray, starts: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """(chains, columns, width): the changes on the way from background row `starts` to row `ends`.

        `orders` says, for each chain, how many steps come before each step.
        """
        arrays, steps = stacked(rows, self.background), orders.shape[1]
        values = np.empty((len(ends), steps + 1, scores.shape[1]))
        values[:, 0], values[:, -1] = self.background_scores[starts], scores[ends]
        for chains in row_blocks(len(ends) if steps > 1 else 0, 1 + _BATCH_CELLS // (steps * len(arrays))):
            ours, theirs = ends[chains, None], len(rows) + starts[chains, None]
            sources = [
                np.where(order[:, None] < np.arange(1, steps), ours, theirs) for order in orders[chains].T
            ]
            picks = {
                name: sources[step].ravel()
                for step, family in zip(self.step_of_column, self.families, strict=True)
                for name in family
            }
            frame = mixed(arrays, sources[0].ravel(), picks)
            values[chains, 1:-1] = self._estimate(frame).reshape(len(ours), steps - 1, -1)
        changes = np.take_along_axis(np.diff(values, axis=1), orders[:, :, None], axis=1)
        return (changes / np.bincount(self.step_of_column)[:, None])[:, self.step_of_column]

    def _estimate(self, frame: pd.DataFrame) -> np.ndarray:
        return self.estimate(frame).reshape(len(frame), -1)


def _steps(families: Sequence[Sequence[str]], ranked: pd.Index) -> np.ndarray:
    ranks = ranked.get_indexer([family[0] for family in families]).argsort().argsort()
    alone = _MOST_STEPS - _SHARED_STEPS
    if len(families) <= _MOST_STEPS:
        return ranks
    return np.where(ranks < alone, ranks, alone + (ranks - alone) * _SHARED_STEPS // (len(families) - alone))


def _orders(pairs: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Each is followed by its reverse, which puts every two columns in both orders."""
    forward = rng.permuted(np.tile(np.arange(steps), (pairs, 1)), axis=1)
    return np.stack([forward, steps - 1 - forward], axis=1).reshape(-1, steps)
