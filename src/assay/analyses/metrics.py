"""Scores of predictions, and intervals for them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from assay.data.rows import Rows

_Z = 1.959963984540054
_RESAMPLES = 400
_RESAMPLE_ROWS = 2_000


class Outcomes(NamedTuple):
    """What was true and what was predicted, row by row. Classes are places in one sorted list."""

    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    costs: np.ndarray | None = None

    def take(self, places: np.ndarray) -> "Outcomes":
        return Outcomes._make(None if part is None else part[places] for part in self)


Metric = Callable[[Outcomes], float]


def _accuracy(outcomes: Outcomes) -> float:
    return float(np.mean(outcomes.truth == outcomes.predicted))


def _f1_macro(outcomes: Outcomes) -> float:
    return float(
        precision_recall_fscore_support(outcomes.truth, outcomes.predicted, average="macro", zero_division=0)[
            2
        ]
    )


def _balanced_accuracy(outcomes: Outcomes) -> float:
    sizes = np.bincount(outcomes.truth)
    right = np.bincount(outcomes.truth, outcomes.truth == outcomes.predicted)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _roc_auc(outcomes: Outcomes) -> float:
    """Each class that occurs against the rest, averaged."""
    present = np.unique(outcomes.truth)
    if outcomes.probabilities is None or len(present) < 2:
        return math.nan
    scored = present[1:] if outcomes.probabilities.shape[1] == 2 else present
    return float(
        np.mean(
            [roc_auc_score(outcomes.truth == place, outcomes.probabilities[:, place]) for place in scored]
        )
    )


def _log_loss(outcomes: Outcomes) -> float:
    if outcomes.probabilities is None:
        return math.nan
    given = outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.truth]
    return float(-np.log(np.maximum(given, np.finfo(float).eps)).mean())


def _rmse(outcomes: Outcomes) -> float:
    return math.sqrt(np.mean((outcomes.truth - outcomes.predicted) ** 2))


def _r2(outcomes: Outcomes) -> float:
    variance = outcomes.truth.var()
    return float(1 - _rmse(outcomes) ** 2 / variance) if variance > 0 else math.nan


# A study computes these thousands of times, so the plain means skip scikit-learn's input checks.
METRICS: dict[str, Metric] = {
    "accuracy": _accuracy,
    "error_rate": lambda outcomes: float(np.mean(outcomes.truth != outcomes.predicted)),
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
    "roc_auc": _roc_auc,
    "log_loss": _log_loss,
    "expected_cost": lambda outcomes: math.nan if outcomes.costs is None else float(outcomes.costs.mean()),
    "rmse": _rmse,
    "mae": lambda outcomes: float(np.abs(outcomes.truth - outcomes.predicted).mean()),
    "r2": _r2,
}


def interval(name: str, outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> tuple[float, float]:
    """95%: Wilson's for a share of independent rows, and otherwise the percentile bootstrap.

    Groups are resampled whole, and rows in time order in runs, since their errors go together.
    """
    count, score = len(outcomes.truth), METRICS[name](outcomes)
    units = _resampling_units(rows)
    if name in ("accuracy", "error_rate") and (units is None or score in (0, 1)):
        count = count if units is None else len(units)
        centre, reach = (
            score + _Z**2 / (2 * count),
            _Z * math.sqrt(score * (1 - score) / count + (_Z / (2 * count)) ** 2),
        )
        return (centre - reach) / (1 + _Z**2 / count), (centre + reach) / (1 + _Z**2 / count)
    total = count if units is None else len(units)
    drawn = min(total, max(30, total * _RESAMPLE_ROWS // count))
    scores = []
    for picks in rng.integers(total, size=(_RESAMPLES, drawn)):
        scores.append(
            METRICS[name](
                outcomes.take(picks if units is None else np.concatenate([units[pick] for pick in picks]))
            )
        )
    if total < 2 or np.isnan(scores).all():
        return math.nan, math.nan
    # Smaller resamples spread wider, by the square root of the ratio.
    low, high = score + (np.nanquantile(scores, [0.025, 0.975]) - score) * math.sqrt(drawn / total)
    return float(low), float(high)


def _resampling_units(rows: Rows) -> list[np.ndarray] | None:
    split = rows.study.split
    if split.group:
        column = rows.column(split.group)
        return list(column.groupby(column, observed=True).indices.values())
    if split.time or rows.study.layout.window:
        order = (
            np.argsort(rows.column(split.time).to_numpy(), kind="stable")
            if split.time
            else np.arange(len(rows))
        )
        return np.array_split(order, math.ceil(math.sqrt(len(rows))))
    return None
