"""How much of a partition follows real gaps in the data, whatever the shape of its clusters.

Telling clusters apart is worth the entropy of their sizes, in bits. Neighbouring clusters are merged, the
least separated first, and each merge gives up some of those bits. They count for the partition where a gap
lay between the two, and against it where the cut ran through dense rows. So one cluster scores 0, any cut
of structureless rows scores less, and the best score goes to the finest partition whose every cut is a gap.

Noise earns nothing, and is given to its nearest cluster before the gaps are measured: a method cannot open
a gap by disowning the rows in it.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import entr, kl_div

from assay.models.cluster.distances import distance_matrix
from assay.models.reduction.pca import PCA

LEAST_CLUSTER = 4
"""The rows of a smaller cluster count as noise."""
_MOST_DIRECTIONS = 40
_MOST_CHANCE_COLUMNS = 15
# Each pair is the value at which the evidence for a gap is neutral, and how much more makes it complete.
_DEPTH = 0.45, 0.3
_STANDARD_ERRORS = 2.3, 1.5
_MISSING_ROWS = 3.0, 3.0


class DensityProfile:
    """Prepared rows, ready to judge any number of partitions. It holds all their pairs: pass a sample.

    `sources` names the user's column behind each column of X.
    """

    def __init__(self, X: pd.DataFrame, sources: Mapping[str, str] | None, rng: np.random.Generator) -> None:
        rows, two_valued = _spread_over_steps(X.to_numpy(np.float64), rng)
        origins = pd.Index([(sources or {}).get(name, name) for name in X.columns])
        self.rows = (rows - rows.mean(axis=0)) / (np.ptp(rows) or 1)
        self.flags = np.where(two_valued, origins.factorize()[0], -1)
        """For a two-valued column, the number of its source; -1 for a measurement."""
        self.axes = _leading_axes(self.rows)
        self.scores = self.rows @ self.axes
        self.distances = _distances_to_others(self.rows)
        self.measured_distances = None if two_valued.all() else self.distances
        if two_valued.any() and not two_valued.all():
            self.measured_distances = _distances_to_others(np.ascontiguousarray(self.rows[:, ~two_valued]))

    def separation(self, labels: np.ndarray) -> float:
        """In bits: at most log2 of the number of clusters, and 0 or less where no gap divides them."""
        names, sizes = np.unique(labels[labels >= 0], return_counts=True)
        names, sizes = names[sizes >= LEAST_CLUSTER], sizes[sizes >= LEAST_CLUSTER]
        if len(names) < 2:
            return 0.0
        groups, shares = np.arange(len(names)), sizes / sizes.sum()
        earned = lost = 0.0
        for evidence, a, b in sorted(self._gaps(labels, names)):
            if groups[a] != groups[b]:
                first, second = shares[groups == groups[a]].sum(), shares[groups == groups[b]].sum()
                bits = (entr(first) + entr(second) - entr(first + second)) / np.log(2)
                earned, lost = earned + bits * max(evidence, 0), lost + bits * max(-evidence, 0)
                groups[groups == groups[b]] = groups[a]
        return float(earned * sizes.sum() / len(labels) - lost)

    def beyond_chance(self, separation: float, bits: float) -> float:
        """The separation, moved towards 0 by what the draw of the rows alone can add to it or take off.

        Where groups overlap, a valley is judged from a few dozen rows. The more columns there are, the more
        ways a cut has to pass between those rows, so the best of many cuts finds a gap by luck. Luck moves
        only a share of the `bits` at stake, so a small group that stands apart keeps most of its few.
        """
        rows, columns = self.rows.shape
        margin = min(bits, 1) * 2 * np.sqrt(min(columns, _MOST_CHANCE_COLUMNS) / rows)
        return float(np.sign(separation) * max(abs(separation) - margin, 0))

    def _gaps(self, labels: np.ndarray, names: np.ndarray) -> Iterator[tuple[float, int, int]]:
        """For each two neighbouring clusters, the evidence of a gap between them, from -1 to 1.

        A gap is a valley in the rows' places between the two. Places by the nearest member of each follow
        any shape; places along a straight line see better through many noisy columns.
        """
        reach = _reach(self.distances, labels, names)
        codes = np.where(np.isin(labels, names), np.searchsorted(names, labels), reach.argmin(axis=0))
        measured = reach if self.measured_distances is self.distances else None
        if measured is None and self.measured_distances is not None:
            measured = _reach(self.measured_distances, labels, names)
        foreign = np.where(np.arange(len(names))[:, None] == codes, np.inf, reach)
        faces, outside = foreign.argmin(axis=0), foreign.min(axis=0)
        for a, b in _neighbouring(codes, faces, reach):
            pair = np.flatnonzero((codes == a) | (codes == b))
            in_b = codes[pair] == b
            facing = outside[pair[faces[pair] == np.where(in_b, a, b)]]
            most = _thinning(facing)
            evidence = -1.0 if measured is None else _valley(measured[a, pair] - measured[b, pair], in_b)
            if evidence < most:
                straight = min(_valley(self._across(pair, in_b), in_b), _beyond_chance(facing, len(labels)))
                evidence = max(evidence, straight)
            yield min(evidence, most), a, b

    def _across(self, pair: np.ndarray, in_b: np.ndarray) -> np.ndarray:
        """Each row's place along Fisher's direction between the clusters, as fitted without that row."""
        scores = self.scores[pair]
        if self.flags.max() >= 0:
            # Any one category splits the rows with a gap. It is a cluster only if other columns agree.
            rows = self.rows[pair]
            differences = (rows[in_b].mean(axis=0) - rows[~in_b].mean(axis=0)) ** 2
            left_out = self.flags == np.bincount(self.flags + 1, differences)[1:].argmax()
            scores = scores - rows[:, left_out] @ self.axes[left_out]
        scores, side = scores - scores.mean(axis=0), in_b - in_b.mean()
        scatter = scores.T @ scores
        ridge = np.trace(scatter) / len(pair) + 1e-20
        hat = scores @ np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
        leverage = np.einsum("ij,ij->i", hat, scores)
        return (hat @ (side @ scores) - leverage * side) / (1 - leverage)


def _valley(places: np.ndarray, in_b: np.ndarray) -> float:
    """Compare the rows in a window between two clusters with those around the thinner one's median."""
    first, second = np.sort(places[~in_b]), np.sort(places[in_b])
    low, high = first[len(first) // 2], second[len(second) // 2]
    if not low < high:
        return -1.0
    centres = low + (high - low) * np.array([0, 0.25, 0.375, 0.5, 0.625, 0.75, 1])
    edges = centres + (high - low) / 6 * np.array([[-1], [1]])
    in_first, in_second = first.searchsorted(edges), second.searchsorted(edges)
    peak = min(in_first[1, 0] - in_first[0, 0], in_second[1, -1] - in_second[0, -1])
    # A row that lies beyond the window, among the other cluster's, counts as one in it.
    floor = (len(first) - in_first[0] + in_second[1])[1:-1].min()
    return min(
        _evidence(1 - floor / peak, _DEPTH),
        _evidence((peak - floor) / np.sqrt(peak + floor), _STANDARD_ERRORS),
    )


def _thinning(distances: np.ndarray) -> float:
    """Whether the rows that face the other cluster thin out towards it, given their distances from it.

    The two halves of a ring or a spiral lie mostly far apart, which looks like a valley. Yet where they meet,
    the rows run on evenly, and then a fifth of them are within two fifths of the median distance.
    """
    if not len(distances):
        return 1.0
    return _evidence(1 - 5 * np.mean(distances < 0.4 * np.median(distances)), _DEPTH)


def _beyond_chance(distances: np.ndarray, rows: int) -> float:
    """Whether more rows are missing from a gap than from the widest that chance leaves among so many.

    Seen along a straight line, two arcs of one ring have a valley between them, wherever a chance gap
    parted them. Such a gap lacks about ln(rows) rows.
    """
    if not len(distances) or (median := np.median(distances)) <= 1.01 * distances.min():
        return 1.0
    window = max(0.4 * median, distances.min())
    # Each side of the gap counts it once, hence the halves.
    seen = np.sum(distances < window) / 2
    expected = max(len(distances) / 4 - seen, 0.0) * window / (median - window)
    return _evidence(kl_div(min(seen, expected), expected) - np.log(rows), _MISSING_ROWS)


def _evidence(value: float, scale: tuple[float, float]) -> float:
    return float(min(max((value - scale[0]) / scale[1], -1), 1))


def _neighbouring(codes: np.ndarray, faces: np.ndarray, reach: np.ndarray) -> list[tuple[int, int]]:
    """Each row's cluster with the one that it faces, and enough further pairs to link all the clusters."""
    linked = np.zeros((len(reach), len(reach)), bool)
    linked[codes, faces] = True
    apart = np.array([reach[:, codes == code].min(axis=1) for code in range(len(reach))])
    linked[minimum_spanning_tree(apart + 1).nonzero()] = True
    return [(a, b) for a, b in np.argwhere(np.triu(linked | linked.T, 1)).tolist()]


def _reach(distances: np.ndarray, labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """From each cluster to each row, the distance of the nearest member other than that row."""
    return np.array([distances[labels == name].min(axis=0) for name in names])


def _distances_to_others(rows: np.ndarray) -> np.ndarray:
    distances = distance_matrix(rows, rows, 2.0).astype(np.float32)
    np.fill_diagonal(distances, np.inf)
    return distances


def _spread_over_steps(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Spread counts and rounded numbers over their step, which is no real gap. Flags two-valued columns."""
    rows, two_valued = np.array(X, order="C"), np.zeros(X.shape[1], bool)
    for place, column in enumerate(X.T):
        steps = np.diff(np.unique(column))
        two_valued[place] = len(steps) < 2
        if len(steps) >= 2:
            rows[:, place] += np.sort(steps)[(len(steps) - 1) // 2] * rng.uniform(-0.5, 0.5, len(X))
    return rows, two_valued


def _leading_axes(centred: np.ndarray) -> np.ndarray:
    if centred.shape[1] <= _MOST_DIRECTIONS:
        return np.eye(centred.shape[1])
    return PCA(min(_MOST_DIRECTIONS, len(centred))).fit(centred).components_.T
