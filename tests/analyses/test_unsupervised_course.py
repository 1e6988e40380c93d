"""The textbooks' examples, read from the reports of whole small tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from shared_data import shared_path, shared_table
from sklearn import discriminant_analysis, metrics, mixture
from stages import Stages, nested, table_in

from assay.errors import InputError
from assay.reports import render_report

UNSCALED = {"prepare.scale": "none"}


def steps(stages, model):
    """What the report says of one model, by title."""
    assert "<table" in render_report("", [], stages.sections)["report.html"]
    return {block.title: block for block in nested(stages.trained[model].blocks) if hasattr(block, "title")}


def members(text):
    return set(text.strip("{}").split(", "))


def vector(text):
    return [float(part) for part in text.strip("()").split(", ")]


@pytest.fixture(scope="module")
def melons():
    """Zhou's watermelon 4.0, with the starts and the radius of his chapter on clustering."""
    frame = shared_table("clusters/watermelon_4.0.csv")
    X = frame.iloc[:, 1:].to_numpy()
    start = {
        "weights_init": [1 / 3] * 3,
        "means_init": X[[5, 21, 26]].tolist(),
        "precisions_init": [[[10, 0], [0, 10]]] * 3,
    }
    models = {
        "kmeans": {"init": X[[5, 11, 26]].tolist()},
        "gmm": start,
        "dbscan": {"eps": 0.11, "min_samples": 5},
    }
    return Stages(frame, kind="cluster", folds=2, models=models, **UNSCALED), X, start


def test_the_first_round_of_kmeans_is_over_all_thirty_melons(melons):
    stages, X, _ = melons
    first = steps(stages, "kmeans")["The rounds of k-means"].frame.query("Round == 1")
    nearest = cdist(X, X[[5, 11, 26]]).argmin(axis=1)
    for cluster, line in enumerate(first.to_dict("records")):
        assert members(line["Nearest rows"]) == {str(row + 1) for row in np.flatnonzero(nearest == cluster)}
        assert_allclose(vector(line["New centre"]), X[nearest == cluster].mean(axis=0), atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_first_round_of_em(melons):
    stages, X, start = melons
    shown = steps(stages, "gmm")
    posteriors = shown["The first E step: each row's posterior probabilities"].frame
    assert_allclose(posteriors.loc["1"], [0.219, 0.404, 0.377], atol=5e-4)
    first = shown["The components after each M step"].frame.query("Round == 1")
    reference = mixture.GaussianMixture(3, max_iter=1, **start).fit(X)
    assert_allclose(first["Weight"], reference.weights_)
    assert_allclose(list(map(vector, first["Mean"])), reference.means_, atol=1e-4)


def test_dbscans_core_points(melons):
    rows = steps(melons[0], "dbscan")["Each row's neighbourhood"].frame
    assert rows.index[rows["Type"] == "core point"].astype(int).tolist() == [
        3,
        5,
        6,
        8,
        9,
        13,
        14,
        18,
        19,
        24,
        25,
        28,
        29,
    ]


def test_dianas_first_split_of_a_table_too_small_for_folds():
    frame = pd.DataFrame({"id": list("ABCDEF"), "x": [0, 1, 2, 10, 11, 12.5]})
    stages = Stages(frame, kind="cluster", candidates=["diana"], **{"split.holdout": 0} | UNSCALED)
    first = steps(stages, "diana")["The splits"].frame.iloc[0]
    assert first.tolist() == [1, 12.5, "F", pytest.approx(7.7), "{D, E, F}", "{A, B, C}"]
    assert stages.evaluation.holdout == {}


TRIANGLE = ",a,b,c,d,e\na,0\nb,7,0\nc,2,5,0\nd,9,4,8,0\ne,3,6,1,5,0\n"
DISTANCES = [7, 2, 9, 3, 5, 4, 6, 8, 1, 5]


def test_one_triangle_of_distances_gives_scipys_merges(tmp_path):
    (tmp_path / "distances.csv").write_text(TRIANGLE)
    stages = Stages(
        str(tmp_path / "distances.csv"),
        kind="cluster",
        **{"cluster.matrix": "distance", "models.agglomerative.linkage": "single"},
    )
    merges = steps(stages, "agglomerative")["The merges"].frame
    assert_allclose(merges["Distance"], hierarchy.linkage(DISTANCES, "single")[:, 2])
    assert len(stages.holdout) == 0
    assert merges.iloc[1, 1:3].tolist() == ["{a}", "{c, e}"]
    assert table_in(stages.evaluation, "clusters.csv").set_index("name")["cluster"].to_dict() == {
        "a": 0,
        "b": 1,
        "c": 0,
        "d": 1,
        "e": 0,
    }
    new = pd.DataFrame([[8.0, 1, 7, 2, 6]], columns=list("abcde"))
    assert stages.analysis.predict(stages.saved, new)["prediction"].tolist() == [1]


def test_spectral_clustering_cuts_a_graph_at_its_bridge():
    groups = np.arange(12) // 6
    links = (groups[:, None] == groups) & ~np.eye(12, dtype=bool)
    links[0, 6] = links[6, 0] = True
    frame = pd.DataFrame(links * 1).add_prefix("n")
    stages = Stages(frame, kind="cluster", candidates=["spectral"], **{"cluster.matrix": "similarity"})
    assert metrics.adjusted_rand_score(groups, table_in(stages.evaluation, "clusters.csv")["cluster"]) == 1


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (squareform(DISTANCES)[:, :3], "a column for each row"),
        (np.triu(squareform(DISTANCES)), "between 'c0' and 'c1' differs from its mirror image"),
        (10 - squareform(DISTANCES), "cluster.matrix=similarity"),
    ],
)
def test_a_faulty_matrix_is_refused_with_its_cause(matrix, message):
    with pytest.raises(InputError, match=message):
        Stages(pd.DataFrame(matrix).add_prefix("c"), kind="cluster", **{"cluster.matrix": "distance"})


def test_columns_are_clustered_by_the_size_of_their_correlations():
    rng, factor = np.random.default_rng(0), np.arange(12) % 3
    X = rng.normal(size=(200, 3))[:, factor] * rng.choice([-1, 1], 12) + rng.normal(0, 0.6, (200, 12))
    stages = Stages(pd.DataFrame(X).add_prefix("q"), kind="cluster", **{"cluster.variables": True})
    listing = table_in(stages.evaluation, "clusters.csv")
    assert listing["name"].tolist() == [f"q{place}" for place in range(12)]
    assert metrics.adjusted_rand_score(factor, listing["cluster"]) == 1
    assert steps(stages, "diana")["Dendrogram"].labels == listing["name"].tolist()


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_nine_baskets_give_hans_passes_trees_and_six_rules(holdout):
    settings = {"rules.min_support": 2, "rules.min_confidence": 0.7, "split.holdout": holdout}
    stages = Stages(
        str(shared_path("faults/nine_baskets.csv")),
        kind="rules",
        candidates=["fpgrowth", "apriori"],
        **settings,
    )
    rules = table_in(stages.evaluation, "rules.csv")
    found = {
        (*sorted(members(left)), "→", *sorted(members(right))) for left, right in rules.to_numpy()[:, :2]
    }
    assert set(map(" ".join, found)) == {
        "I4 → I2",
        "I5 → I1",
        "I5 → I2",
        "I5 → I1 I2",
        "I1 I5 → I2",
        "I2 I5 → I1",
    }
    assert ("status" in rules, bool(stages.evaluation.holdout)) == (bool(holdout), bool(holdout))

    assert stages.saved.model.name == "fpgrowth"

    third = steps(stages, "apriori")["Pass 3: candidates C3 and frequent itemsets L3"].frame
    assert third.query("Outcome == 'frequent'")["Itemset"].tolist() == ["{I1, I2, I3}", "{I1, I2, I5}"]
    assert third["Outcome"].str.startswith("pruned").sum() == 4
    trees = steps(stages, "fpgrowth")
    nodes = sorted(node.lines[0] for node in trees["The FP-tree"].nodes[1:])
    assert nodes == ["I1: 2", "I1: 4", "I2: 7", "I3: 2", "I3: 2", "I3: 2", "I4: 1", "I4: 1", "I5: 1", "I5: 1"]
    assert [node.lines[0] for node in trees["Conditional FP-tree of I5"].nodes[1:]] == ["I2: 2", "I1: 2"]


def test_the_factors_of_the_svd_multiply_to_the_table():
    A = np.array([[1.0, 1], [2, 2.5], [0, 0.5], [4, 1]])
    stages = Stages(
        pd.DataFrame(A, columns=["a", "b"]),
        kind="reduce",
        candidates=["svd"],
        **{"split.holdout": 0} | UNSCALED,
    )
    U, S, V = (block.frame.to_numpy() for title, block in steps(stages, "svd").items() if title[1] == ":")
    assert_allclose(U @ S @ V.T, A, atol=1e-8)
    assert_allclose(np.diag(S), np.linalg.svd(A)[1])
    assert stages.evaluation.holdout == {}


def test_ldas_scatter_matrices_add_up_to_the_total():
    frame = shared_table("tables/iris.csv")
    shown = steps(
        Stages(frame, kind="reduce", target="species", candidates=["lda"], folds=2, **UNSCALED), "lda"
    )
    X = frame.drop(columns="species")
    within, between = (
        shown["Scatter within the classes, Sw"].frame,
        shown["Scatter between the classes, Sb"].frame,
    )
    reference = discriminant_analysis.LinearDiscriminantAnalysis(store_covariance=True).fit(
        X, frame["species"]
    )
    assert_allclose(within, 150 * reference.covariance_)
    assert_allclose(within + between, 149 * X.cov())
