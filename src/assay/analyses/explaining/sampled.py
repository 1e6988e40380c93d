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
        count = len(self.starts)
        ends, starts = np.repeat(np.arange(len(rows)), count), np.tile(self.starts, len(rows))
        scores, changes = self._walk(rows, ends, starts, np.tile(self.orders, (len(rows), 1)))
        terms = changes.reshape(len(rows), count, *changes.shape[1:]).mean(axis=1)
        terms += self.background_terms[self.starts].mean(axis=0)
        return additive(scores, terms, self.background_terms)

    def _background_terms(self, rng: np.random.Generator) -> np.ndarray:
        """Terms whose differences best fit the chains between background rows. Their mean is 0."""
        count = len(self.background)
        ends = np.repeat(np.arange(count), len(_PARTNERS))
        starts = (ends + np.tile(_PARTNERS, count)) % count
        orders = rng.permuted(np.tile(np.arange(self.orders.shape[1]), (len(ends), 1)), axis=1)
        changes = self._walk(self.background, ends, starts, orders)[1]
        return np.tensordot(np.linalg.pinv(np.eye(count)[ends] - np.eye(count)[starts], 1e-9), changes, 1)

    def _walk(
        self, rows: pd.DataFrame, ends: np.ndarray, starts: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' scores; and (chains, columns, width), the changes from background `starts` to `ends`.

        `orders` says, for each chain, how many steps come before each step.
        """
        arrays, steps = stacked(rows, self.background), orders.shape[1]
        batches: list[np.ndarray] = []
        for chains in row_blocks(len(ends), 1 + _BATCH_CELLS // (steps * len(arrays))):
            ours, theirs = ends[chains, None], len(rows) + starts[chains, None]
            whole = np.arange(
                0 if batches else len(rows)
            )  # For one row, a second call would double the time.
            sources = [
                np.append(whole, np.where(order[:, None] < np.arange(1, steps), ours, theirs))
                for order in orders[chains].T
            ]
            picks = {
                name: sources[step]
                for step, family in zip(self.step_of_column, self.families, strict=True)
                for name in family
            }
            batches.append(self._estimate(mixed(arrays, sources[0], picks)))
        scores, between = np.split(np.vstack(batches), [len(rows)])
        between = between.reshape(len(ends), steps - 1, scores.shape[1])
        values = np.hstack([self.background_scores[starts, None], between, scores[ends, None]])
        changes = np.take_along_axis(np.diff(values, axis=1), orders[:, :, None], axis=1)
        return scores, (changes / np.bincount(self.step_of_column)[:, None])[:, self.step_of_column]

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
