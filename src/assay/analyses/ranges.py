"""Ranges around a regression's predictions, by conformal prediction on the out-of-fold errors."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from assay import models
from assay.blocks import Table, Text
from assay.codec import storable
from assay.data.recipe import Preparation, Recipe
from assay.data.rows import Rows
from assay.data.steps.base import unused_name, with_columns
from assay.language import say

_MOST_ROWS, _LEAST_SPREAD_ROWS = 40_000, 120
_BAND_ROWS, _MOST_BANDS = 400, 4
_SPREAD_FOLDS = 3


@storable
@dataclass
class ErrorSize:
    """Predicts the size of a row's error, from its columns and its prediction."""

    preparation: Preparation
    booster: Any
    least: float

    def inputs(self, predictions: np.ndarray, frame: pd.DataFrame) -> pd.DataFrame:
        X = self.preparation.apply(frame)
        return with_columns(X, {unused_name("prediction", set(X.columns)): predictions})

    def sizes(self, X: pd.DataFrame) -> np.ndarray:
        """The booster learns square roots, which one huge error cannot dominate."""
        return np.maximum(self.booster.predict(X), self.least) ** 2


@storable
@dataclass
class Ranges:
    level: float
    edges: np.ndarray
    """Cut the predictions into bands, each with quantiles of its own, so that each band is covered."""
    quantiles: np.ndarray
    """For each band, the lower and the upper quantile of the errors over their predicted sizes."""
    spread: ErrorSize | None
    least: float
    """0 for a target that is never negative."""

    def around(self, predictions: np.ndarray, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        spread = self.spread
        sizes = spread.sizes(spread.inputs(predictions, frame)) if spread else 1.0
        lower, upper = predictions + sizes * self.quantiles[self.edges.searchsorted(predictions)].T
        return np.maximum(lower, np.minimum(self.least, predictions)), upper


def learn_ranges(rows: Rows, predictions: np.ndarray, recipe: Recipe, level: float) -> Ranges:
    """`predictions` are out-of-fold. Each row's predicted size of error is out-of-fold too."""
    rng = np.random.default_rng(rows.study.seed)
    places = np.sort(rng.permutation(len(rows))[:_MOST_ROWS])
    rows, predictions = rows.take(places), predictions[places]
    errors, least = rows.labels - predictions, 0.0 if rows.labels.min() >= 0 else -math.inf
    bands = int(np.clip(len(rows) // _BAND_ROWS, 1, _MOST_BANDS))
    edges = np.unique(np.quantile(predictions, np.arange(1, bands) / bands))
    edges = edges[edges < predictions.max()]
    band = edges.searchsorted(predictions)

    def conformal(sizes: np.ndarray, spread: ErrorSize | None) -> tuple[float, Ranges]:
        """The interval score, which rewards narrow ranges and punishes misses, and the ranges."""
        scaled = errors / sizes
        groups = [
            scaled[band == each] if np.sum(band == each) >= 50 else scaled for each in range(len(edges) + 1)
        ]
        quantiles = np.array([_quantiles(group, level) for group in groups])
        low, high = sizes * quantiles[band].T
        missed = np.maximum(low - errors, 0) + np.maximum(errors - high, 0)
        return float(np.mean(high - low + 2 * missed / (1 - level))), Ranges(
            level, edges, quantiles, spread, least
        )

    choices = [conformal(np.ones(len(rows)), None)]
    if len(rows) >= _LEAST_SPREAD_ROWS and errors.any():
        choices.append(conformal(*_learn_spread(rows, predictions, errors, recipe, rng)))
    return min(choices, key=lambda choice: choice[0])[1]


def _learn_spread(
    rows: Rows, predictions: np.ndarray, errors: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[np.ndarray, ErrorSize]:
    roots = np.sqrt(np.abs(errors))
    spread = ErrorSize(recipe.learn("table", rows, rng)[0], None, 0.3 * float(roots.mean()))
    X, sizes = spread.inputs(predictions, rows.X), np.empty(len(rows))
    units = (
        pd.factorize(rows.column(rows.study.split.group))[0]
        if rows.study.split.group
        else np.arange(len(rows))
    )
    fold = rng.permutation(max(units.max() + 1, _SPREAD_FOLDS))[units] % _SPREAD_FOLDS

    def fitted(places: np.ndarray) -> ErrorSize:
        booster = models.HistGradientBoostingRegressor(
            max_iter=50,
            learning_rate=0.07,
            max_leaf_nodes=int(np.clip(len(rows) // 300, 3, 16)),
            min_samples_leaf=int(np.clip(len(rows) // 30, 15, 100)),
            early_stopping=False,
            random_state=rows.study.seed,
        )
        return replace(spread, booster=booster.fit(X.take(places), roots[places]))

    for own in (fold == each for each in np.unique(fold)):
        others = np.flatnonzero(own if own.all() else ~own)
        sizes[own] = fitted(others).sizes(X.take(np.flatnonzero(own)))
    return sizes, fitted(np.arange(len(rows)))


def _quantiles(errors: np.ndarray, level: float) -> tuple[float, float]:
    """With the (n + 1) of conformal prediction. A range always holds its prediction.

    Few errors cannot show two tails, so they give a symmetric range.
    """
    tail = (1 - level) / 2
    if tail * (len(errors) + 1) < 3:
        reach = float(np.quantile(np.abs(errors), level, method="weibull"))
        return -reach, reach
    low, high = np.quantile(errors, [tail, 1 - tail], method="weibull")
    return min(float(low), 0.0), max(float(high), 0.0)


def coverage_blocks(ranges: Ranges, rows: Rows, predictions: np.ndarray) -> tuple[Text, Table]:
    lower, upper = ranges.around(predictions, rows.X)
    covered = (lower <= rows.labels) & (rows.labels <= upper)
    low_half, high_half = np.array_split(np.argsort(predictions, kind="stable"), 2)
    parts = {
        say("All"): np.arange(len(rows)),
        say("Lower half by prediction"): low_half,
        say("Upper half by prediction"): high_half,
    }
    lines = {
        name: (len(part), covered[part].mean(), np.median((upper - lower)[part]))
        for name, part in parts.items()
        if len(part)
    }
    frame = pd.DataFrame.from_dict(
        lines, "index", columns=[say("Rows"), say("Share covered"), say("Median width")]
    )
    sentence = say(
        "Its {level:.0%} ranges held the true value in {covered:.0%} of the held-out rows.",
        level=ranges.level,
        covered=covered.mean(),
    )
    note = say("The ranges come from the errors in cross-validation, and are wider where those were larger.")
    return Text(sentence), Table(say("Coverage of the ranges"), frame.rename_axis(say("Held-out rows")), note)
