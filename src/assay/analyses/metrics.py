"""Scores of predictions, and intervals for them."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtr, stdtrit

from assay.data.rows import Rows

_Z = 1.959963984540054
_RESAMPLES = 400
_RESAMPLE_ROWS = 2_000
_LEAST_UNITS = 5
_UNSEEN_SQUARE = 38
_LEAST_THINNED_ROWS = 500
_ROW_SHARES = ("accuracy", "error_rate")
_LEAST_RARE_ROWS, _MOST_RESAMPLED_ROWS = 30, 10_000_000


class Outcomes(NamedTuple):
    """What was true and what was predicted, row by row. Classes are places in one list."""

    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    costs: np.ndarray | None = None
    positive: int | None = None
    """The class that precision, recall and F1 concern. Without one, they are means over the classes."""
    classes: list[object] | None = None
    weights: np.ndarray | None = None
    """What each row counts for, where the classes are not at their true shares."""

    def mean(self, values: np.ndarray) -> float:
        """Of a value for each row."""
        return float(values.mean() if self.weights is None else self.weights @ values / self.weights.sum())

    def take(self, places: np.ndarray) -> "Outcomes":
        return Outcomes._make(part[places] if isinstance(part, np.ndarray) else part for part in self)


Metric = Callable[[Outcomes], float]


def weighed(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights


def at_true_shares(weights: np.ndarray) -> np.ndarray:
    """The places of rows that need no weights: all of the heaviest, and fewer of the lighter ones.

    >>> at_true_shares(np.array([4, 1, 1, 4, 1, 1])).tolist()
    [0, 2, 3]
    """
    order = np.argsort(weights, kind="stable")
    kept_so_far = np.floor(np.cumsum(weights[order] / weights.max()) + 0.5)
    return np.sort(order[np.diff(kept_so_far, prepend=0) > 0])


def thinned(
    labels: np.ndarray, weights: np.ndarray | None, most: int
) -> tuple[slice | np.ndarray, np.ndarray | None]:
    """About `most` evenly spaced rows, and their weights. A rare class keeps more than its share."""
    step = 1 + len(labels) // most
    some = slice(None, None, step)
    if step > 1:
        codes = pd.factorize(labels)[0]
        sizes = np.bincount(codes)
        steps = np.clip(sizes // max(min(_LEAST_THINNED_ROWS, most // (2 * len(sizes))), 1), 1, step)
        if (steps < step).any():
            rank_in_class = pd.Series(codes).groupby(codes).cumcount().to_numpy()
            places = np.flatnonzero(rank_in_class % steps[codes] == 0)
            return places, weighed(steps[codes] * 1.0, weights)[places]
    return some, None if weights is None else weights[some]


def _accuracy(outcomes: Outcomes) -> float:
    return outcomes.mean(outcomes.truth == outcomes.predicted)


def _f1(outcomes: Outcomes) -> float:
    return _share_right(outcomes, [outcomes.truth, outcomes.predicted])


def _balanced_accuracy(outcomes: Outcomes) -> float:
    sizes = np.bincount(outcomes.truth)
    right = np.bincount(outcomes.truth, outcomes.truth == outcomes.predicted)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _share_right(outcomes: Outcomes, among: list[np.ndarray]) -> float:
    """Of the rows that are of a class, or were predicted as it, or both: recall, precision or F1."""
    size = max(outcomes.truth.max(), outcomes.predicted.max(), outcomes.positive or 0) + 1
    right = np.bincount(outcomes.truth, weighed(outcomes.truth == outcomes.predicted, outcomes.weights), size)
    totals = np.mean([np.bincount(classes, outcomes.weights, size) for classes in among], axis=0)
    shares = np.divide(right, totals, out=np.zeros(size), where=totals > 0)
    if outcomes.positive is not None:
        return float(shares[outcomes.positive])
    return float(shares[np.union1d(outcomes.truth, outcomes.predicted)].mean())


def flagging_curve(
    scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling; how many rows reach it; and how many of those are positive."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)  # Ties move together.
    flagged = ends + 1 if weights is None else np.cumsum(weights[order])[ends]
    return scores[order[ends]], flagged, np.cumsum(weighed(is_positive, weights)[order])[ends]


def class_curve(outcomes: Outcomes, place: int) -> tuple[np.ndarray, np.ndarray]:
    """How many rows are flagged as this class at each threshold, and how many of those are of it."""
    assert outcomes.probabilities is not None
    return flagging_curve(outcomes.probabilities[:, place], outcomes.truth == place, outcomes.weights)[1:]


def _average_precision(outcomes: Outcomes) -> float:
    present = np.flatnonzero(np.bincount(outcomes.truth))
    if outcomes.probabilities is None or outcomes.positive not in (None, *present):
        return math.nan
    areas = []
    for place in present.tolist() if outcomes.positive is None else [outcomes.positive]:
        flagged, caught = class_curve(outcomes, place)
        areas.append(np.diff(caught, prepend=0) @ (caught / flagged) / caught[-1])
    return float(np.mean(areas))


def _brier(outcomes: Outcomes) -> float:
    """Summed over the classes, and halved for two, as scikit-learn's is."""
    if outcomes.probabilities is None:
        return math.nan
    given = outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.truth]
    total = outcomes.mean(np.square(outcomes.probabilities).sum(axis=1) - 2 * given + 1)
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
        flagged, true = class_curve(outcomes, place)
        false = flagged - true
        yield place, np.append(0, false / false[-1]), np.append(0, true / true[-1])


def _roc_auc(outcomes: Outcomes) -> float:
    areas = [np.trapezoid(true, false) for _, false, true in roc_curves(outcomes)]
    return float(np.mean(areas)) if areas else math.nan


def _log_loss(outcomes: Outcomes) -> float:
    if outcomes.probabilities is None:
        return math.nan
    given = outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.truth]
    return outcomes.mean(-np.log(np.maximum(given, np.finfo(float).eps)))


def _rmse(outcomes: Outcomes) -> float:
    return math.sqrt(np.mean((outcomes.truth - outcomes.predicted) ** 2))


def _r2(outcomes: Outcomes) -> float:
    variance = outcomes.truth.var()
    return float(1 - _rmse(outcomes) ** 2 / variance) if variance > 0 else math.nan


# A study computes these thousands of times, and scikit-learn's input checks cost more than the sums.
METRICS: dict[str, Metric] = {
    "accuracy": _accuracy,
    "error_rate": lambda outcomes: outcomes.mean(outcomes.truth != outcomes.predicted),
    "balanced_accuracy": _balanced_accuracy,
    "precision": lambda outcomes: _share_right(outcomes, [outcomes.predicted]),
    "recall": lambda outcomes: _share_right(outcomes, [outcomes.truth]),
    "f1": _f1,
    "f1_macro": lambda outcomes: _f1(outcomes._replace(positive=None)),
    "average_precision": _average_precision,
    "brier": _brier,
    "roc_auc": _roc_auc,
    "log_loss": _log_loss,
    "expected_cost": lambda outcomes: math.nan if outcomes.costs is None else outcomes.mean(outcomes.costs),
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
    if name in _ROW_SHARES and (units is None or score in (0, 1)):
        return _wilson(score, total)
    if total < _LEAST_UNITS or math.isnan(score):
        return math.nan, math.nan
    if outcomes.truth.dtype.kind in "iu":
        return _with_unseen_rows(metric, outcomes, units, rows.study.loss or {}, rng)
    if name != "rmse" or score == 0:
        return _bootstrap(metric, outcomes, units, _RESAMPLE_ROWS, rng)
    low, high = _chi_square(score, outcomes.truth - outcomes.predicted)
    if units is None:
        return low, high
    unit_low, unit_high = _bootstrap(metric, outcomes, units, _RESAMPLE_ROWS, rng)
    return min(low, unit_low), max(high, unit_high)


def _bootstrap(
    metric: Metric,
    outcomes: Outcomes,
    units: list[np.ndarray] | None,
    most_rows: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    count = len(outcomes.truth)
    total = count if units is None else len(units)
    drawn = min(total, max(30, total * most_rows // count))
    repeats = int(np.clip(_MOST_RESAMPLED_ROWS * total / (drawn * count), 80, _RESAMPLES))
    draws = (rng.integers(total, size=drawn) for _ in range(repeats))
    resamples = (picks if units is None else np.concatenate([units[at] for at in picks]) for picks in draws)
    scores = np.array([metric(outcomes.take(places)) for places in resamples])
    if np.isnan(scores).all():
        return math.nan, math.nan
    # Plain percentiles are too narrow from few units, so they are moved out as Student's t would move them.
    tail = ndtr(math.sqrt(total / (total - 1)) * stdtrit(total - 1, 0.025))
    # Smaller resamples spread wider, by the square root of the ratio.
    score = metric(outcomes)
    low, high = score + (np.nanquantile(scores, [tail, 1 - tail]) - score) * math.sqrt(drawn / total)
    return float(low), float(high)


def _with_unseen_rows(
    metric: Metric,
    outcomes: Outcomes,
    units: list[np.ndarray] | None,
    loss: dict[str, dict[str, float]],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """A resample cannot hold what the rows lack, such as a hit on a rare class whose few rows were missed.

    So each of the two rarest classes gets one more row: a miss for one end, and a hit for the other. For a
    plain share, that is Clopper and Pearson's interval.
    """
    truth, probabilities = outcomes.truth, outcomes.probabilities
    sizes = np.bincount(truth, minlength=2 if probabilities is None else probabilities.shape[1])
    order = np.argsort(sizes, kind="stable")
    rarest = order[0] if outcomes.positive is None else outcomes.positive
    pair = np.array([rarest, order[order != rarest][0]])
    # Of dependent rows, it is a whole unit's rows of that class that could have gone the other way.
    holders = sizes[pair] if units is None else sum(np.isin(pair, truth[unit]) for unit in units)
    copies = np.maximum(1, sizes[pair] // np.maximum(holders, 1))
    if units is not None:
        units = [*units, *np.split(len(truth) + np.arange(copies.sum()), copies[:1])]
    most_rows = max(_RESAMPLE_ROWS, _LEAST_RARE_ROWS * len(truth) // max(sizes[pair].min(), 1))
    worst_cost = max([1.0, *(cost for costs in loss.values() for cost in costs.values())])

    ends = [metric(outcomes)]
    for is_hit in (False, True):
        added = {"truth": pair, "predicted": pair if is_hit else pair[::-1]}
        if probabilities is not None:
            extreme = np.argmax if is_hit else np.argmin
            added["probabilities"] = probabilities[extreme(probabilities[:, pair], axis=0)]
        if outcomes.costs is not None:
            added["costs"] = np.full(2, 0.0 if is_hit else worst_cost)
        if (weights := outcomes.weights) is not None:
            added["weights"] = np.array([weights[truth == place].max(initial=1) for place in pair])
        joined: dict[str, Any] = {
            field: np.concatenate([getattr(outcomes, field), values.repeat(copies, axis=0)])
            for field, values in added.items()
        }
        ends += _bootstrap(metric, outcomes._replace(**joined), units, most_rows, rng)
    return float(np.nanmin(ends)), float(np.nanmax(ends))


def _chi_square(rmse: float, errors: np.ndarray) -> tuple[float, float]:
    """Heavier tails than the normal's lower the degrees of freedom, by Satterthwaite's rule.

    The bootstrap covers only about 90% from 25 rows, since a sample seldom shows how large errors can be.
    """
    count, squares = len(errors), (errors / rmse) ** 2
    freedom = 2 * count / max(np.var(squares, ddof=1), 2)
    low, high = rmse * np.sqrt(freedom / chdtri(freedom, [0.025, 0.975]))
    # Much of a long tail's mean square lies in errors too rare to be in the sample. So as the skewness or the
    # kurtosis passes one standard error, the upper end allows for one more error, a few times the
    # largest. Its size is what gives lognormal errors 90% coverage in simulation.
    centred = (errors - errors.mean()) / rmse
    skewness = abs(np.mean(centred**3)) / max(centred.var(), 1e-12) ** 1.5
    evidence = max(skewness * math.sqrt(count / 6), (np.var(squares, ddof=1) - 2) * math.sqrt(count / 24))
    unseen = np.clip(evidence - 1, 0, 1) * _UNSEEN_SQUARE * count**-0.25 * squares.max()
    return float(low), float(high * math.sqrt(1 + unseen / count))


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = np.clip(np.array([centre - reach, centre + reach]) / (1 + _Z**2 / count), 0, 1).round(15)
    # Wilson's covers as little as 84% of shares very near 0 or 1, where Poisson's bound takes over.
    if 1 <= (hits := round(share * count)) <= 2:
        low = min(low, chdtri(2 * hits, 0.95) / (2 * count))
    if 1 <= (misses := count - hits) <= 2:
        high = max(high, 1 - chdtri(2 * misses, 0.95) / (2 * count))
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
