"""Scores of predictions, and intervals for them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr, stdtrit

from assay.data.rows import Rows

_Z = 1.959963984540054
_RESAMPLES = 400
_RESAMPLE_ROWS = 2_000
_LEAST_UNITS = 5
_ROW_SHARES = ("accuracy", "error_rate")
_CLASS_SHARES = ("balanced_accuracy", "f1_macro", "roc_auc", "average_precision", "precision", "recall", "f1")


class Outcomes(NamedTuple):
    """What was true and what was predicted, row by row. Classes are places in one list."""

    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    costs: np.ndarray | None = None
    positive: int | None = None
    """The class that precision, recall and F1 concern. Without one, they are means over the classes."""
    classes: list[object] | None = None

    def take(self, places: np.ndarray) -> "Outcomes":
        return Outcomes._make(part[places] if isinstance(part, np.ndarray) else part for part in self)


Metric = Callable[[Outcomes], float]


def _accuracy(outcomes: Outcomes) -> float:
    return float(np.mean(outcomes.truth == outcomes.predicted))


def _f1(outcomes: Outcomes) -> float:
    return _share_right(outcomes, [outcomes.truth, outcomes.predicted])


def _balanced_accuracy(outcomes: Outcomes) -> float:
    sizes = np.bincount(outcomes.truth)
    right = np.bincount(outcomes.truth, outcomes.truth == outcomes.predicted)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _share_right(outcomes: Outcomes, among: list[np.ndarray]) -> float:
    """Of the rows that are of a class, or were predicted as it, or both: recall, precision or F1."""
    size = max(outcomes.truth.max(), outcomes.predicted.max(), outcomes.positive or 0) + 1
    right = np.bincount(outcomes.truth, outcomes.truth == outcomes.predicted, size)
    totals = np.mean([np.bincount(classes, minlength=size) for classes in among], axis=0)
    shares = np.divide(right, totals, out=np.zeros(size), where=totals > 0)
    if outcomes.positive is not None:
        return float(shares[outcomes.positive])
    return float(shares[np.union1d(outcomes.truth, outcomes.predicted)].mean())


def flagging_curve(scores: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling; how many rows reach it; and how many of those are positive."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)  # Ties move together.
    return scores[order[ends]], ends + 1, np.cumsum(is_positive[order])[ends]


def _average_precision(outcomes: Outcomes) -> float:
    present = np.flatnonzero(np.bincount(outcomes.truth))
    if outcomes.probabilities is None or outcomes.positive not in (None, *present):
        return math.nan
    areas = []
    for place in present if outcomes.positive is None else [outcomes.positive]:
        _, flagged, caught = flagging_curve(outcomes.probabilities[:, place], outcomes.truth == place)
        areas.append(np.diff(caught, prepend=0) @ (caught / flagged) / caught[-1])
    return float(np.mean(areas))


def _brier(outcomes: Outcomes) -> float:
    """Summed over the classes, and halved for two, as scikit-learn's is."""
    if outcomes.probabilities is None:
        return math.nan
    given = outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.truth]
    total = float(np.mean(np.square(outcomes.probabilities).sum(axis=1) - 2 * given + 1))
    return total / 2 if outcomes.probabilities.shape[1] == 2 else total


def _mape(outcomes: Outcomes) -> float:
    """As a share, not in per cent. Undefined where a true value is 0."""
    return float(np.abs(1 - outcomes.predicted / outcomes.truth).mean()) if outcomes.truth.all() else math.nan


def _rmsle(outcomes: Outcomes) -> float:
    if outcomes.truth.min() < 0:
        return math.nan
    return _rmse(Outcomes(np.log1p(outcomes.truth), np.log1p(outcomes.predicted.clip(0))))


def roc_curves(outcomes: Outcomes) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each class that occurs against the rest: its place, and its false and true positive rates."""
    present = np.flatnonzero(np.bincount(outcomes.truth))
    if outcomes.probabilities is None or len(present) < 2:
        return
    for place in present[1:] if outcomes.probabilities.shape[1] == 2 else present:
        _, flagged, true = flagging_curve(outcomes.probabilities[:, place], outcomes.truth == place)
        false = flagged - true
        yield place, np.append(0, false / false[-1]), np.append(0, true / true[-1])


def _roc_auc(outcomes: Outcomes) -> float:
    areas = [np.trapezoid(true, false) for _, false, true in roc_curves(outcomes)]
    return float(np.mean(areas)) if areas else math.nan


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


# A study computes these thousands of times, and scikit-learn's input checks cost more than the sums.
METRICS: dict[str, Metric] = {
    "accuracy": _accuracy,
    "error_rate": lambda outcomes: float(np.mean(outcomes.truth != outcomes.predicted)),
    "balanced_accuracy": _balanced_accuracy,
    "precision": lambda outcomes: _share_right(outcomes, [outcomes.predicted]),
    "recall": lambda outcomes: _share_right(outcomes, [outcomes.truth]),
    "f1": _f1,
    "f1_macro": lambda outcomes: _f1(outcomes._replace(positive=None)),
    "average_precision": _average_precision,
    "brier": _brier,
    "roc_auc": _roc_auc,
    "log_loss": _log_loss,
    "expected_cost": lambda outcomes: math.nan if outcomes.costs is None else float(outcomes.costs.mean()),
    "rmse": _rmse,
    "mae": lambda outcomes: float(np.abs(outcomes.truth - outcomes.predicted).mean()),
    "r2": _r2,
    "mape": _mape,
    "rmsle": _rmsle,
}


def interval(
    name: str, outcomes: Outcomes, rows: Rows, rng: np.random.Generator, metric: Metric | None = None
) -> tuple[float, float]:
    """95%: by formula for accuracy and RMSE of independent rows, else by bootstrap. NaN from too few units.

    Groups are resampled whole, and rows in time order in runs, since their errors go together.
    """
    metric = metric or METRICS[name]
    count, score = len(outcomes.truth), metric(outcomes)
    units = resampling_units(rows)
    total = count if units is None else len(units)
    # Every resample of a perfect score is perfect, which would claim certainty.
    if name in _ROW_SHARES and (units is None or score in (0, 1)):
        return _wilson(score, total)
    if name in _CLASS_SHARES and score in (0, 1):
        return _wilson(score, min(total, int(np.unique(outcomes.truth, return_counts=True)[1].min())))
    if total < _LEAST_UNITS or math.isnan(score):
        return math.nan, math.nan
    if name == "rmse" and units is None and score > 0:
        return _chi_square(score, outcomes.truth - outcomes.predicted)
    drawn = min(total, max(30, total * _RESAMPLE_ROWS // count))
    resamples = (
        picks if units is None else np.concatenate([units[pick] for pick in picks])
        for picks in rng.integers(total, size=(_RESAMPLES, drawn))
    )
    scores = np.array([metric(outcomes.take(places)) for places in resamples])
    if np.isnan(scores).all():
        return math.nan, math.nan
    # Plain percentiles are too narrow from few units, so they are moved out as Student's t would move them.
    tail = ndtr(math.sqrt(total / (total - 1)) * stdtrit(total - 1, 0.025))
    # Smaller resamples spread wider, by the square root of the ratio.
    low, high = score + (np.nanquantile(scores, [tail, 1 - tail]) - score) * math.sqrt(drawn / total)
    return float(low), float(high)


def _chi_square(rmse: float, errors: np.ndarray) -> tuple[float, float]:
    """Exact for normal errors. Heavier tails lower the degrees of freedom, by Satterthwaite's rule.

    The bootstrap covers only about 90% from 25 rows, since a sample seldom shows how large errors can be.
    """
    freedom = 2 * len(errors) / max(np.var((errors / rmse) ** 2, ddof=1), 2)
    low, high = rmse * np.sqrt(freedom / chdtri(freedom, [0.025, 0.975]))
    return float(low), float(high)


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = np.clip(np.array([centre - reach, centre + reach]) / (1 + _Z**2 / count), 0, 1).round(15)
    return float(low), float(high)


def shown(score: float, sign: str = "") -> str:
    """A score for a sentence: four figures, without an exponent for everyday sizes.

    >>> shown(0.76543), shown(48213.7), shown(0.065, "+")
    ('0.7654', '48,214', '+0.065')
    """
    return format(score, sign + (",.0f" if 1e3 <= abs(score) < 1e12 else ".4g"))


def resampling_units(rows: Rows) -> list[np.ndarray] | None:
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
