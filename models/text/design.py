"""A table as sparse features, and the penalised fit of a linear model to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from assay.codec import storable
from assay.models.text.ngrams import Ngrams
from assay.models.text.values import MANY_VALUES, Combinations, distinct_values, is_text, value_hashes
from assay.models.threads import one_blas_thread

_KNOTS = np.linspace(0, 1, 9)
_PAIRED_COLUMNS = 8
# Pairs are many and mostly noise. A smaller entry is a stronger penalty.
_PAIR_ENTRY = 0.25
_MOST_NGRAM_COEFFICIENTS = 400_000

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From the rows' scores to their summed loss and its gradient."""


class Design(NamedTuple):
    """The design matrix, as the product rows @ blockdiag(I, *spellings). Its first column is all 1.

    A row names each of its texts, and a spelling holds the n-grams of each distinct text. Where values
    repeat, the factors have a small share of the product's entries.
    """

    rows: csr_array
    spellings: list[csr_array]

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self.rows @ _block_product(self.spellings, coef)

    def transposed_times(self, slopes: np.ndarray) -> np.ndarray:
        return _block_product([spelling.T for spelling in self.spellings], self.rows.T @ slopes)


def _block_product(blocks: list[Any], values: np.ndarray) -> np.ndarray:
    """blockdiag(I, *blocks) @ values."""
    start = len(values) - sum(block.shape[1] for block in blocks)
    parts = [values[:start]]
    for block in blocks:
        parts.append(block @ values[start : start + block.shape[1]])
        start += block.shape[1]
    return np.concatenate(parts)


@storable
@dataclass(frozen=True)
class SparseFeatures:
    """What turns columns, known by their places, into a `Design`.

    A `str` column is free text, and gives n-grams. A number gives a broken line through its octiles, which
    is level beyond the training range. Any other column is a category, and gives a 0/1 feature for each
    value, and each pair of values, that two rows share; a many-valued one gives n-grams too.
    """

    knots: dict[int, np.ndarray]
    categories: list[int]
    combinations: Combinations | None
    ngrams: dict[int, Ngrams]

    @classmethod
    def learn(cls, columns: Sequence[pd.Series], max_ngrams: int, scores: int) -> Self:
        knots, values = {}, {}
        for place, column in enumerate(columns):
            if column.dtype.kind in "fiu":
                known = column.dropna().to_numpy(np.float64)
                knots[place] = np.unique(np.quantile(known, _KNOTS)) if len(known) else np.zeros(1)
            else:
                values[place] = distinct_values(column)
        sizes = {place: len(texts) for place, (_, texts) in values.items()}
        categories = [place for place in values if not is_text(columns[place].dtype)]
        categories.sort(key=lambda place: -sizes[place])
        seen = None
        if categories:
            places = range(len(categories))
            groups = [*combinations(places, 1), *combinations(places[:_PAIRED_COLUMNS], 2)]
            seen = Combinations.learn(value_hashes([values[at] for at in categories]), groups, least_rows=2)
        spelled = [place for place in values if place not in categories or sizes[place] > MANY_VALUES]
        most = min(max_ngrams, _MOST_NGRAM_COEFFICIENTS // scores // max(len(spelled), 1))
        return cls(knots, categories, seen, {at: Ngrams.learn(values[at][1], most) for at in spelled})

    def design(self, columns: Sequence[pd.Series]) -> Design:
        count = len(columns[0])
        values = {place: distinct_values(columns[place]) for place in {*self.categories, *self.ngrams}}
        indices, entries, width = [np.zeros((count, 1), np.intp)], [np.ones((count, 1))], 1
        for place, knots in self.knots.items():
            own_indices, own_entries = _broken_line(columns[place].to_numpy(np.float64), knots)
            indices.append(width + own_indices)
            entries.append(own_entries)
            width += len(knots) + 3
        if self.combinations is not None and len(self.combinations.keys):
            codes = self.combinations.codes(value_hashes([values[place] for place in self.categories]))
            is_pair = np.arange(codes.shape[1]) >= len(self.categories)
            indices.append(width + np.maximum(codes, 0))
            entries.append(np.where(codes < 0, 0, np.where(is_pair, _PAIR_ENTRY, 1)))
            width += len(self.combinations.keys)
        for place in self.ngrams:
            indices.append(width + values[place][0][:, None])
            entries.append(entries[0])
            width += len(values[place][1])
        places = np.hstack(indices)
        starts = np.arange(count + 1) * places.shape[1]
        rows = csr_array((np.hstack(entries).ravel(), places.ravel(), starts), shape=(count, width))
        return Design(rows, [ngrams.matrix(values[place][1]) for place, ngrams in self.ngrams.items()])


def _broken_line(values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Three columns and entries for each value: its centred rank, and the two knots that share it.

    A gap has a column of its own in place of the rank's.
    """
    missing = np.isnan(values)
    position = np.interp(np.where(missing, knots[0], values), knots, np.arange(len(knots)))
    below, share = np.divmod(position, 1)
    rank = 2 * position / max(len(knots) - 1, 1) - 1
    columns = np.array([missing, below + 2, below + 3], np.intp).T
    return columns, np.where(missing[:, None], [1.0, 0, 0], np.array([rank, 1 - share, share]).T)


def _penalty_and_scale(design: Design, curvature: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Each coefficient's penalty, of which the intercept has none, and the unit that a solver moves it in."""
    squares = Design(design.rows.power(2), [spelling.power(2) for spelling in design.spellings])
    diagonal = squares.transposed_times(curvature[:, None])
    penalty = np.full_like(diagonal, alpha)
    penalty[0] = 0
    # Common and rare features differ in curvature by thousands of times. Evening that out fully overshoots,
    # as n-grams come in groups that move together; halfway takes half the steps of either extreme.
    return penalty, (diagonal + penalty) ** -0.25


def minimise(
    design: Design, loss: Loss, curvature: np.ndarray, scores: int, alpha: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """The coefficients that minimise loss + alpha ‖coef‖² / 2, and the steps that L-BFGS took.

    `curvature` is a guess at the second derivative of each row's loss.
    """
    from scipy.optimize import minimize

    penalty, scale = _penalty_and_scale(design, curvature, alpha)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coef = scaled.reshape(-1, scores) * scale
        value, slopes = loss(design.times(coef))
        pull = penalty * coef
        return value + np.vdot(pull, coef) / 2, ((design.transposed_times(slopes) + pull) * scale).ravel()

    options = {"maxiter": max_iter, "maxcor": 5, "ftol": 1e-7}
    with one_blas_thread():
        best = minimize(objective, np.zeros(scale.size * scores), (), "L-BFGS-B", True, options=options)
    return best.x.reshape(-1, scores) * scale, best.nit


def ridge(
    design: Design, target: np.ndarray, weights: np.ndarray, alpha: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """The ridge coefficients of each column of the target less its mean, and the conjugate gradient steps."""
    from scipy.sparse.linalg import LinearOperator, cg

    penalty, scale = _penalty_and_scale(design, weights, alpha)
    centred = weights[:, None] * (target - np.average(target, 0, weights))
    spread = np.abs(centred).max() or 1.0
    goal = scale * design.transposed_times(centred / spread)

    def normal_product(scaled: np.ndarray) -> np.ndarray:
        coef = scaled.reshape(goal.shape) * scale
        return scale * (design.transposed_times(weights[:, None] * design.times(coef)) + penalty * coef)

    steps: list[None] = []
    operator = LinearOperator((goal.size, goal.size), normal_product, dtype=np.float64)
    with one_blas_thread():
        scaled, _ = cg(operator, goal.ravel(), maxiter=max_iter, callback=lambda _: steps.append(None))
    return scaled.reshape(goal.shape) * scale * spread, len(steps)
