"""What a student computes by hand for each clustering method, on a small table. Rows go by their id."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from assay.analyses.cluster.profile import cluster_names
from assay.analyses.worked import as_set, row_names, steps_in_model_units
from assay.blocks import Block, Table
from assay.language import say
from assay.models.cluster.dbscan import DBSCAN
from assay.models.cluster.distances import PRECOMPUTED, distances_under, pairwise_distances
from assay.models.cluster.hierarchy import Hierarchy
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.mixture import Components, GaussianMixture

MOST_ROWS = 50
_MOST_COLUMNS, _MOST_CLUSTERS, _MOST_ROUNDS, _MOST_MATRIX_ROWS = 8, 8, 12, 15


def kmeans_rounds(model: KMeans, X: pd.DataFrame) -> list[Block]:
    if not _is_small(X, model.n_clusters):
        return []
    centres, lines = model.start_["init"], []
    headers = [say("To centre {number}", number=k) for k in range(len(centres))]
    first = pd.DataFrame(pairwise_distances(X, centres), row_names(X), headers)
    first[say("Nearest")] = first.to_numpy().argmin(axis=1)
    for number in range(1, min(model.n_iter_, _MOST_ROUNDS) + 1):
        labels = pairwise_distances(X, centres).argmin(axis=1)
        moved = _after(model, number, X).cluster_centers_
        for k, (before, after) in enumerate(zip(centres, moved, strict=True)):
            lines.append((number, k, _vector(before), as_set(X.index[labels == k]), _vector(after)))
        centres = moved
    names = [say("Round"), say("Cluster"), say("Centre"), say("Nearest rows"), say("New centre")]
    return steps_in_model_units(
        Table(say("Distances to the starting centres"), first),
        Table(say("The rounds of k-means"), pd.DataFrame(lines, columns=names), _rounds_note(model, X)),
    )


def em_rounds(model: GaussianMixture, X: pd.DataFrame) -> list[Block]:
    if not _is_small(X, model.n_components):
        return []
    start = Components(**clone(model).set_params(**model.start_).given_start(X.shape[1]))
    posteriors = start.shares(np.array(X, np.float64, order="C"))(slice(None))[0].T
    first = pd.DataFrame(posteriors.round(4), row_names(X)).add_prefix("γ")
    rounds = []
    for number in range(1, min(model.n_iter_, _MOST_ROUNDS) + 1):
        fitted = _after(model, number, X)
        components = _component_table(fitted.components())
        components.insert(0, say("Round"), number)
        components[say("Log-likelihood")] = fitted.score(X) * len(X)
        rounds.append(components)
    note = _rounds_note(model, X)
    return steps_in_model_units(
        Table(say("The starting components"), _component_table(start)),
        Table(say("The first E step: each row's posterior probabilities"), first),
        Table(say("The components after each M step"), pd.concat(rounds, ignore_index=True), note),
    )


def dbscan_neighbourhoods(model: DBSCAN, X: pd.DataFrame) -> list[Block]:
    if len(X) > MOST_ROWS:
        return []
    within = _distances(model, X) <= model.eps_
    is_core = np.isin(np.arange(len(X)), model.core_sample_indices_)
    columns = {
        say("Rows within ε"): [as_set(X.index[near]) for near in within],
        say("Count"): within.sum(axis=1),
        say("Type"): np.select(
            [is_core, model.labels_ >= 0], [say("core point"), say("border point")], say("noise")
        ),
        say("Cluster"): list(cluster_names(model.labels_)),
    }
    note = say("A core point has at least {count} rows within ε, itself included.", count=model.min_samples)
    frame = pd.DataFrame(columns, row_names(X))
    return steps_in_model_units(Table(say("Each row's neighbourhood"), frame, note))


def agnes_merges(model: Hierarchy, X: pd.DataFrame) -> list[Block]:
    if not 1 < len(X) == model.n_leaves_ <= MOST_ROWS:
        return []
    names = [as_set(X.index[rows]) for rows in _members(model)]
    lines = [
        (step, names[left], names[right], height, len(X) - step)
        for step, ((left, right), height) in enumerate(zip(model.children_, model.distances_, strict=True), 1)
    ]
    headers = [say("Step"), say("One cluster"), say("The other"), say("Distance"), say("Clusters")]
    merges = Table(say("The merges"), pd.DataFrame(lines, columns=headers))
    return steps_in_model_units(*_matrix(model, X), merges)


def diana_splits(model: Hierarchy, X: pd.DataFrame) -> list[Block]:
    if not 1 < len(X) == model.n_leaves_ <= MOST_ROWS:
        return []
    members, distances, lines = _members(model), _distances(model, X), []
    for step, merge in enumerate(reversed(range(len(X) - 1)), 1):
        whole = members[len(X) + merge]
        means = distances[np.ix_(whole, whole)].sum(axis=1) / (len(whole) - 1)
        first = whole[int(np.argmax(np.isclose(means, means.max(), 1e-12, 0)))]
        sides = [members[node] for node in model.children_[merge]]
        group, rest = sides if first in sides[0] else sides[::-1]
        line = {
            say("Step"): step,
            say("Diameter"): model.distances_[merge],
            say("First to leave"): str(X.index[first]),
            say("Its mean distance"): means.max(),
            say("Splinter group"): as_set(X.index[group]),
            say("The rest"): as_set(X.index[rest]),
        }
        lines.append(line)
    note = say(
        "Each step splits the widest cluster. A row follows if it is, on average, nearer to the group."
    )
    return steps_in_model_units(*_matrix(model, X), Table(say("The splits"), pd.DataFrame(lines), note))


def _is_small(X: pd.DataFrame, clusters: int) -> bool:
    return len(X) <= MOST_ROWS and X.shape[1] <= _MOST_COLUMNS and clusters <= _MOST_CLUSTERS


def _after(model: Any, rounds: int, X: pd.DataFrame) -> Any:
    """The model as it was after so many rounds."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return clone(model).set_params(**model.start_, n_init=1, max_iter=rounds).fit(X)


def _component_table(components: Components) -> pd.DataFrame:
    columns = {
        say("Cluster"): range(len(components.weights)),
        say("Weight"): components.weights,
        say("Mean"): [_vector(mean) for mean in components.means],
        say("Covariance"): ["; ".join(map(_vector, matrix)) for matrix in components.covariances],
    }
    return pd.DataFrame(columns)


def _rounds_note(model: Any, X: pd.DataFrame) -> str:
    return say(
        "{shown} of {rounds} rounds, from the start that was kept. The coordinates are {names}.",
        shown=min(model.n_iter_, _MOST_ROUNDS),
        rounds=model.n_iter_,
        names=", ".join(map(str, X.columns)),
    )


def _distances(model: Any, X: pd.DataFrame) -> np.ndarray:
    rows = np.array(X, np.float64, order="C")
    return rows if model.metric == PRECOMPUTED else distances_under(model.metric, model.p, rows, rows)


def _matrix(model: Hierarchy, X: pd.DataFrame) -> list[Table]:
    if len(X) > _MOST_MATRIX_ROWS:
        return []
    distances = pd.DataFrame(_distances(model, X), row_names(X), list(row_names(X)))
    return [Table(say("Distances between the rows"), distances)]


def _members(model: Hierarchy) -> list[list[int]]:
    """The rows under each node of the tree."""
    members = [[row] for row in range(model.n_leaves_)]
    for left, right in model.children_:
        members.append(sorted(members[left] + members[right]))
    return members


def _vector(values: np.ndarray) -> str:
    return "(" + ", ".join(f"{value:.4g}" for value in values) + ")"
