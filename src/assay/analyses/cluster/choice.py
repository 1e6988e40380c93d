"""Choose k and ε. The usual curves each propose a value, and the score of the result decides."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.analyses.cluster.scoring import Points, cluster_count
from assay.analyses.registry import Settings
from assay.analyses.tuning import describe_settings
from assay.blocks import Block, Line, Lines, Table
from assay.language import metric_title, say
from assay.models.base import Estimator
from assay.models.cluster import elbow, k_distances
from assay.models.cluster.internal import cluster_means
from assay.models.cluster.lloyd import squared_errors
from assay.models.cluster.selection import eps_reaching

COUNTS = ("n_clusters", "n_components")
"""What the estimators call k."""
_USUAL_MOST = 20
_SILHOUETTE_ROWS = 1_000
_CORE_SHARES = (0.5, 0.7, 0.85, 0.95, 1.0)
_WIDENINGS = (1.5, 2.25)


class Trial(NamedTuple):
    settings: Settings
    clusters: int
    reasons: list[str]
    """Which curves proposed it."""
    merit: float


@dataclass
class CutSearch:
    """Fits on X, and scores by `merit`, which takes the labels of the rows of X."""

    estimator: Estimator
    X: np.ndarray
    points: Points
    merit: Callable[[np.ndarray], float]
    trials: list[Trial] = field(default_factory=list)
    curves: dict[str, pd.DataFrame] = field(default_factory=dict)

    def try_settings(self, settings: Settings, reason: str = "") -> None:
        self._judge(settings, self._copy(settings).fit(self.X).labels_, [reason])

    def try_counts(self, settings: Settings, parameter: str, most: int) -> None:
        """From 2 clusters up to `most`. The larger numbers are fitted only if the smaller ones run out."""
        fits: dict[int, Any] = {}
        earlier = len(self.trials)
        for stop in sorted({min(most, _USUAL_MOST), most}):
            counts = range(len(fits) + 2, stop + 1)
            search = [{parameter: count} for count in counts]
            fits |= zip(counts, self._copy(settings).fit_each(search, self.X), strict=True)
            del self.trials[earlier:]
            best = self._judge_proposals(settings, parameter, fits)
            if best < 0.8 * stop:
                break

    def _judge_proposals(self, settings: Settings, parameter: str, fits: dict[int, Any]) -> int:
        """Returns the best number of clusters."""
        curves = self.curves[describe_settings(settings)] = _curves(fits, self.X, self.points)
        proposals: dict[int, list[str]] = {}
        for count, reason in _proposals(curves):
            proposals.setdefault(count, []).append(reason)

        def judge(count: int, reasons: list[str]) -> float:
            return self._judge(settings | {parameter: count}, fits[count].labels_, reasons)

        merits = {count: judge(count, list(dict.fromkeys(reasons))) for count, reasons in proposals.items()}
        # The curves are often out by one, so climb from the best of their proposals.
        while True:
            best = max(merits, key=merits.__getitem__)
            untried = [count for count in (best + 1, best - 1) if count in fits and count not in merits]
            if not untried:
                return best
            merits |= {count: judge(count, [say("next to the best")]) for count in untried}

    def try_radii(self, settings: Settings) -> None:
        given = self._copy(settings).get_params()
        least = min(given["min_samples"], len(self.X))
        curve = k_distances(self.X, least, metric=given["metric"], p=given["p"])
        radii = {curve[elbow(curve)]: say("knee of the k-distances")}
        for share in _CORE_SHARES:
            radii.setdefault(np.quantile(curve, share), say("{share:.0%} core points", share=share))
        for widening in _WIDENINGS:
            radii.setdefault(curve[-1] * widening, say("{times:g} × the largest k-distance", times=widening))
        for radius, reason in radii.items():
            self.try_settings(settings | {"eps": eps_reaching(radius)}, reason)

    def best(self) -> Trial:
        top = max(trial.merit for trial in self.trials)
        equals = [trial for trial in self.trials if trial.merit == top]
        # Of several ε that give one partition, the middle one is the least likely to give another next time.
        radii = sorted(
            (trial for trial in equals if "eps" in trial.settings), key=lambda t: t.settings["eps"]
        )
        return radii[len(radii) // 2] if radii else equals[0]

    def blocks(self, chosen: Trial, metric: str) -> list[Block]:
        columns = {
            say("Settings"): [describe_settings(trial.settings) for trial in self.trials],
            say("Proposed by"): [say(", ").join(trial.reasons) for trial in self.trials],
            say("Clusters"): [trial.clusters for trial in self.trials],
            metric_title(metric): [trial.merit for trial in self.trials],
            say("Chosen"): ["✓" if trial is chosen else "" for trial in self.trials],
        }
        note = say("Scored on {rows:,} training rows.", rows=len(self.X))
        count = next((chosen.settings[name] for name in COUNTS if name in chosen.settings), None)
        return [Table(say("Tuning"), pd.DataFrame(columns), note), *self._figures(count)]

    def _figures(self, chosen: int | None) -> Iterator[Lines]:
        for column, title, label in [
            ("errors", say("Elbow method"), say("Sum of squares within the clusters")),
            ("silhouette", say("Silhouette"), say("Mean silhouette")),
            ("bic", say("BIC"), say("BIC (lower is better)")),
        ]:
            shown = {
                name: curves[column].dropna() for name, curves in self.curves.items() if column in curves
            }
            lines = [Line(name, curve.index.to_numpy(), curve.to_numpy()) for name, curve in shown.items()]
            if lines := [line for line in lines if len(line.x) > 1]:
                yield Lines(title, say("Number of clusters"), label, lines, mark_x=chosen)

    def _copy(self, settings: Settings) -> Any:
        return clone(self.estimator).set_params(**settings)

    def _judge(self, settings: Settings, labels: np.ndarray, reasons: list[str]) -> float:
        self.trials.append(Trial(settings, cluster_count(labels), reasons, self.merit(labels)))
        return self.trials[-1].merit


def _curves(fits: dict[int, Any], X: np.ndarray, points: Points) -> pd.DataFrame:
    """A line for each k, and one for a single cluster. `jump` is the method's own sign of a natural k."""
    sampled = np.arange(0, len(X), math.ceil(len(X) / _SILHOUETTE_ROWS))
    sample = points.take(sampled)
    lines = {1: {"errors": _errors(points.matrix, np.zeros(len(X), np.intp))}}
    for count, model in fits.items():
        line = lines[count] = {"errors": _errors(points.matrix, model.labels_)}
        line["silhouette"] = sample.silhouette(model.labels_[sampled])
        if hasattr(model, "bic"):
            line["bic"] = model.bic(X)
        if hasattr(model, "distances_") and count < model.n_leaves_:
            line["jump"] = model.distances_[1 - count] / max(model.distances_[-count], 1e-100)
        if hasattr(model, "eigenvalues_") and count + 1 in fits:
            below, above = fits[count + 1].eigenvalues_[-2:]
            line["jump"] = above / max(below, 1e-100)
    return pd.DataFrame.from_dict(lines, "index")


def _proposals(curves: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """Two numbers from each curve but the BIC, with the reason. Of equally good ones, the first is kept."""
    peaks, errors = curves["silhouette"].fillna(-1).iloc[1:].nlargest(2).index, curves["errors"].to_numpy()
    for rank, curve in enumerate([errors, np.log(errors + 1e-9 * errors[0] + 1e-100)]):
        bend = int(curves.index[max(elbow(curve), 1)])
        by_silhouette = [(count, say("silhouette")) for count in peaks[rank : rank + 1]]
        yield from sorted([(bend, say("elbow method")), *by_silhouette])
    if "bic" in curves:
        yield int(curves["bic"].idxmin()), say("BIC")
    if "jump" in curves:
        for count in curves["jump"].dropna().nlargest(2).index:
            yield count, say("jump in heights or eigenvalues")


def _errors(X: np.ndarray, labels: np.ndarray) -> float:
    codes = pd.factorize(labels)[0]
    return float(squared_errors(X, cluster_means(X, codes), codes).sum())
