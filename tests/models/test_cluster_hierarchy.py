"""Agglomerative clustering and DIANA, against SciPy, R and the definition."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from shared_data import shared_json, shared_table
from sklearn.metrics import adjusted_rand_score

from assay.analyses.cluster.explain import dendrogram
from assay.errors import InputError
from assay.models import DIANA, AgglomerativeClustering

LINKAGES = ["single", "complete", "average", "ward"]
R_SETS = ["usarrests", "usarrests_scaled", "watermelon_4.0"]


def assert_matches_r(model, name, reference, expected):
    X = shared_table(reference["file"]).iloc[:, 1:]
    X = (X - X.mean()) / X.std() if name.endswith("scaled") else X
    search = [{"n_clusters": k} for k in range(2, 8)]
    for k, fitted in enumerate(model.fit_each(search, X), 2):
        assert adjusted_rand_score(fitted.labels_, expected["cuts"][f"k{k}"]) == 1
    np.testing.assert_allclose(fitted.distances_, expected["heights_ascending"], rtol=1e-12)
    assert fitted.coefficient_ == pytest.approx(expected["coefficient"])


@pytest.mark.parametrize("name", R_SETS)
@pytest.mark.parametrize("linkage", LINKAGES)
def test_heights_and_cuts_match_agnes(name, linkage):
    reference = shared_json("expected/r_agnes.json")["sets"][name]
    assert_matches_r(AgglomerativeClustering(linkage=linkage), name, reference, reference["methods"][linkage])


@pytest.mark.parametrize("name", R_SETS)
def test_heights_and_cuts_match_diana(name):
    reference = shared_json("expected/r_diana.json")["sets"][name]
    assert_matches_r(DIANA(), name, reference, reference)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_heights_match_scipy_with_ties_and_duplicates(linkage, offset):
    X = np.random.default_rng(0).integers(6, size=(600, 4)) + offset
    model = AgglomerativeClustering(linkage=linkage).fit(X)
    np.testing.assert_allclose(model.distances_, hierarchy.linkage(X, linkage)[:, 2], rtol=1e-12)
    assert hierarchy.is_valid_linkage(model.merges_)
    assert hierarchy.is_valid_linkage(dendrogram(model).merges)


@pytest.mark.parametrize("linkage", LINKAGES[:3])
@pytest.mark.parametrize(("metric", "p"), [("manhattan", 1), ("chebyshev", np.inf), ("minkowski", 3)])
def test_merges_match_scipy_under_other_distances(linkage, metric, p):
    X = np.random.default_rng(1).normal(size=(80, 3))
    expected = hierarchy.linkage(cdist(X, X, "minkowski", p=p)[np.triu_indices(80, 1)], linkage)
    model = AgglomerativeClustering(None, distance_threshold=0.9, linkage=linkage, metric=metric, p=p).fit(X)
    np.testing.assert_allclose(model.merges_, expected)
    assert adjusted_rand_score(model.labels_, hierarchy.fcluster(expected, 0.9, "distance")) == 1


def diana_heights(D):
    if len(D) < 2:
        return []
    group = np.arange(len(D)) == D.sum(axis=1).argmax()
    while (~group).sum() > 1:
        gains = np.where(group, 0, D[:, ~group].sum(axis=1) / ((~group).sum() - 1) - D[:, group].mean(axis=1))
        if gains.max() <= 0:
            break
        group[gains.argmax()] = True
    return [D.max(), *diana_heights(D[group][:, group]), *diana_heights(D[~group][:, ~group])]


@pytest.mark.parametrize("seed", range(4))
def test_diana_follows_its_definition_past_huge_outliers_and_duplicates(seed):
    X = np.random.default_rng(seed).standard_cauchy(size=(120, 2))
    X[:2], X[2:10] = [[1e17, 0], [0, 1e12]], X[10:18]
    expected = sorted(diana_heights(cdist(X, X, "cityblock")))
    np.testing.assert_allclose(DIANA(metric="manhattan").fit(X).distances_, expected)


@pytest.mark.parametrize("estimator", [AgglomerativeClustering, DIANA])
def test_too_many_rows_take_a_stated_sample_and_all_get_a_cluster(estimator):
    group = np.arange(500) % 2
    X = np.random.default_rng(0).normal(size=(500, 2)) + 20 * group[:, None]
    with pytest.warns(UserWarning, match="sample of 50 of the 500.*max_rows"):
        model = estimator(max_rows=50).fit(X)
    assert adjusted_rand_score(model.labels_, group) == adjusted_rand_score(model.predict(X + 1), group) == 1


@pytest.mark.parametrize("estimator", [AgglomerativeClustering, DIANA])
def test_identical_rows_merge_at_height_zero(estimator):
    assert estimator(3).fit(np.ones((40, 2))).distances_.tolist() == [0] * 39


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AgglomerativeClustering(metric="manhattan"), "needs Euclidean"),
        (AgglomerativeClustering(linkage="avg"), "Unknown linkage"),
        (DIANA(distance_threshold=1), "exactly one"),
        (DIANA(4), "Ask for fewer"),
    ],
)
def test_bad_settings_are_refused_with_their_remedy(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [1], [3]])
