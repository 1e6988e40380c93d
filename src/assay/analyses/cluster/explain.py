"""What each clustering method learned, for the report."""

import numpy as np
import pandas as pd

from assay.analyses.cluster import worked
from assay.blocks import Block, Dendrogram, Line, Lines, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, paragraph, say
from assay.models.base import Estimator
from assay.models.cluster.baseline import SingleCluster
from assay.models.cluster.dbscan import DBSCAN
from assay.models.cluster.density import NOISE
from assay.models.cluster.diana import DIANA
from assay.models.cluster.distances import NORMS
from assay.models.cluster.hierarchy import Hierarchy, branches_at
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.mixture import GaussianMixture
from assay.models.cluster.selection import k_distances
from assay.models.cluster.spectral import SpectralClustering
from assay.models.inputs import feature_names

MOST_COLUMNS = 10
MOST_CLUSTERS = 30
MOST_LEAVES = 50
CURVE_POINTS = 400


def explain_baseline(model: SingleCluster, rows: TrainingRows) -> list[Block]:
    return [Text(say("Puts every row in one cluster. Any useful cut scores more."))]


def explain_kmeans(model: KMeans, rows: TrainingRows) -> list[Block]:
    summary = say(
        "After {rounds}, the squared distances from the rows to their centres sum to {inertia:,.6g}."
        " A new row goes to the nearest centre.",
        rounds=counted(model.n_iter_, "round"),
        inertia=model.inertia_,
    )
    sizes = pd.Series(np.bincount(model.labels_, minlength=model.n_clusters), name=say("Rows"))
    return [
        Text(summary),
        cluster_table(model, say("Centres"), sizes, model.cluster_centers_),
        *worked.kmeans_rounds(model, rows.X),
    ]


def explain_mixture(model: GaussianMixture, rows: TrainingRows) -> list[Block]:
    summary = say(
        "EM ran for {rounds}, and the BIC is {bic:,.1f}. A new row goes to its most probable component.",
        rounds=counted(model.n_iter_, "round"),
        bic=model.bic(rows.X),
    )
    trace = Line(say("Training rows"), np.arange(1, model.n_iter_ + 1), np.array(model.lower_bounds_))
    weights = pd.Series(model.weights_, name=say("Weight"))
    return [
        Text(summary),
        cluster_table(model, say("Means of the components"), weights, model.means_),
        Lines(say("The climb of EM"), say("Round"), say("Log-likelihood per row"), [trace]),
        *worked.em_rounds(model, rows.X),
    ]


def explain_dbscan(model: DBSCAN, rows: TrainingRows) -> list[Block]:
    summary = say(
        "With ε = {eps:.4g} and at least {least} within it, {core:.1%} of the rows are core points and"
        " {noise:.1%} are noise. A new row takes the cluster of the nearest core point within ε, or is"
        " noise.",
        eps=model.eps_,
        least=counted(model.min_samples, "row"),
        core=len(model.components_) / len(model.labels_),
        noise=float(np.mean(model.labels_ == NOISE)),
    )
    steps = worked.dbscan_neighbourhoods(model, rows.X)
    if model.metric not in NORMS:
        return [Text(summary), *steps]
    curve = k_distances(rows.X, min(model.min_samples, len(rows.X)), metric=model.metric, p=model.p)
    places = np.linspace(0, len(curve) - 1, min(len(curve), CURVE_POINTS)).round().astype(np.intp)
    figure = Lines(
        say("k-distance curve"),
        say("Share of the rows"),
        say("Smallest ε that makes the row a core point"),
        [Line(say("Training rows"), (places + 1) / len(curve), curve[places])],
        mark_y=model.eps_,
        note=say("The line marks ε. Past the knee of the curve, the rows thin out into noise."),
    )
    return [Text(summary), figure, *steps]


def explain_spectral(model: SpectralClustering, rows: TrainingRows) -> list[Block]:
    summary = say(
        "The similarity graph over {rows} falls into {parts}. A new row takes the cluster of its"
        " nearest row.",
        rows=counted(len(model.rows_), "row"),
        parts=counted(model.n_connected_components_, "connected part"),
    )
    line = Line(say("Eigenvalue"), np.arange(1, len(model.eigenvalues_) + 1), model.eigenvalues_)
    figure = Lines(
        say("Lowest eigenvalues of the graph Laplacian"),
        say("Rank"),
        say("Eigenvalue"),
        [line],
        note=say("Each eigenvalue near 0 belongs to a group with few links to the rest."),
    )
    return [Text(summary), figure]


def explain_hierarchy(model: Hierarchy, rows: TrainingRows) -> list[Block]:
    summary = say(
        "The tree over {rows} is cut into {clusters}. Its coefficient is {coefficient:.2f}: near 1, rows"
        " join their neighbours far below the top. A new row takes the cluster of its nearest row.",
        rows=counted(model.n_leaves_, "row"),
        clusters=counted(model.n_clusters_, "cluster"),
        coefficient=model.coefficient_,
    )
    steps = worked.diana_splits if isinstance(model, DIANA) else worked.agnes_merges
    figures = [dendrogram(model, rows.X.index)] if model.n_leaves_ > 1 else []
    return [Text(summary), *figures, *steps(model, rows.X)]


def dendrogram(model: Hierarchy, row_names: pd.Index | None = None) -> Dendrogram:
    """The top of the tree. Each leaf is named by its cluster and its size or, in a whole tree, by its row."""
    count, leaves = model.n_leaves_, min(model.n_leaves_, MOST_LEAVES)
    branches = branches_at(model.children_, leaves)
    nodes, members, sizes = np.unique(branches, return_index=True, return_counts=True)
    top = model.children_[count - leaves :]
    first_merge = 2 * count - leaves
    children = np.where(top < first_merge, np.searchsorted(nodes, top), top - first_merge + leaves)
    spans = [1] * leaves
    for left, right in children:
        spans.append(spans[left] + spans[right])
    merges = np.column_stack([children, model.distances_[count - leaves :], spans[leaves:]])
    clusters = model.labels_[model.sample_indices_[members]]
    note = say("A leaf is a branch of the full tree, named by its cluster and its number of rows.")
    names = [f"{cluster} ({size:,})" for cluster, size in zip(clusters, sizes, strict=True)]
    if row_names is not None and leaves == count:
        note, names = "", [str(name) for name in row_names[model.sample_indices_]]
    kept = count - model.n_clusters_
    cut = float(model.distances_[max(kept - 1, 0) : kept + 1].mean()) if model.n_clusters_ > 1 else None
    return Dendrogram(say("Dendrogram"), merges, names, cut, note=note)


def cluster_table(model: Estimator, title: str, sizes: pd.Series, centres: np.ndarray) -> Table:
    """The largest clusters' centres, on the columns where the centres differ most."""
    columns = np.sort(np.argsort(-centres.var(axis=0), kind="stable")[:MOST_COLUMNS])
    frame = pd.DataFrame(centres[:, columns], columns=np.array(feature_names(model), object)[columns])
    frame.insert(0, sizes.name, sizes, allow_duplicates=True)
    shown = frame.loc[sizes.nlargest(MOST_CLUSTERS).index.sort_values()].rename_axis(say("Cluster"))
    note = say("In the units that the model saw, which a study has scaled.")
    if shown.size < centres.size + len(centres):
        note = paragraph(
            note, say("Only the largest clusters, and the columns where they differ most, are shown.")
        )
    return Table(title, shown, note)
