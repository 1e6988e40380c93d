"""What code written for scikit-learn reads from a fitted model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, decomposition, linear_model, tree
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from assay import codec
from assay.models import PCA, DecisionTreeRegressor, Lasso, RandomForestRegressor, Ridge, SpectralClustering

X, Y = make_friedman1(200, 6, noise=1, random_state=0)
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 3], len(Y))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_nodes_count_their_rows_and_weights_as_in_scikit_learn(weights, alpha):
    ours, theirs = (
        kind(min_samples_leaf=12, ccp_alpha=alpha).fit(X, Y, weights).tree_
        for kind in (DecisionTreeRegressor, tree.DecisionTreeRegressor)
    )
    order, their_order = np.argsort(ours.value.ravel()), np.argsort(theirs.value.ravel())
    assert_array_equal(ours.n_node_samples[order], theirs.n_node_samples[their_order])
    assert_allclose(ours.weighted_n_node_samples[order], theirs.weighted_n_node_samples[their_order])


def test_row_counts_include_missing_values_and_survive_storage(tmp_path):
    holed = np.where(X < 0.1, np.nan, X)
    model = DecisionTreeRegressor(max_depth=4).fit(holed, Y, np.full(len(Y), 2))
    codec.save(model, tmp_path / "model.json")
    for copy in (codec.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(2 * copy.tree_.n_node_samples, model.tree_.weight)
        assert_array_equal(copy.predict(holed), model.predict(holed))


def test_friedman_mse_is_the_squared_error():
    named, plain = (
        DecisionTreeRegressor(criterion=criterion, max_depth=2).fit(X, Y)
        for criterion in ("friedman_mse", "squared_error")
    )
    assert named.rules() == plain.rules()
    assert_array_equal(named.split_scores(X, Y)[0], plain.split_scores(X, Y)[0])


def test_a_forest_is_a_sequence_of_its_trees():
    forest = RandomForestRegressor(3, max_depth=2, random_state=0)
    assert forest
    assert len(forest.fit(X, Y)) == 3
    assert_allclose(np.mean([member.predict(X) for member in forest], axis=0), forest.predict(X))
    paths, starts = forest.decision_path(X)
    assert starts.tolist() == [0, 7, 14, 21]
    assert (paths.sum(axis=1) == 9).all()
    assert np.take_along_axis(paths.toarray(), forest.apply(X) + starts[:-1], axis=1).all()


def test_ridge_names_its_solver_once_fitted():
    assert not hasattr(Ridge(), "solver_")
    for solver in ("auto", "svd"):
        assert Ridge(solver=solver).fit(X, Y).solver_ == linear_model.Ridge(solver=solver).fit(X, Y).solver_


@pytest.mark.parametrize("rows", [200, 20])
def test_the_duality_gap_is_the_primal_less_the_dual(rows):
    rng, alpha = np.random.default_rng(0), 0.05
    table = (rng.normal(size=(rows, 40)) + 3 * rng.normal(size=(rows, 1))) * rng.uniform(1, 5, 40)
    y = table[:, :8] @ rng.normal(size=8) + rng.normal(size=rows)
    with pytest.warns(ConvergenceWarning):
        early = Lasso(alpha, max_iter=1).fit(table, y)
    residual, centred = y - early.predict(table), y - y.mean()
    primal = np.mean(residual**2) / 2 + alpha * np.abs(early.coef_).sum()
    residual /= max(np.abs(residual @ table).max() / rows / alpha, 1)
    dual = (np.mean(centred**2) - np.mean((centred - residual) ** 2)) / 2
    assert early.dual_gap_ == pytest.approx(primal - dual)
    assert Lasso(alpha).fit(table, np.c_[y, -y]).dual_gap_ == pytest.approx([0, 0], abs=1e-5)


@pytest.mark.parametrize("settings", [{"n_components": 2, "whiten": True}, {"svd_solver": "arpack"}])
def test_pca_scores_as_scikit_learn_does(settings):
    ours, theirs = PCA(**settings).fit(X), decomposition.PCA(**settings).fit(X)
    assert ours.n_components_ == theirs.n_components_
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))


def test_pca_exceeds_a_share_that_is_met_exactly():
    iris = load_iris().data
    shares = PCA().fit(iris).explained_variance_ratio_.cumsum()[:-1]
    assert [PCA(share).fit(iris).n_components_ for share in shares] == [2, 3, 4]


@pytest.mark.parametrize("clusters", [2, 5])
def test_labels_by_qr_match_scikit_learn(clusters):
    ours, theirs = (
        kind(clusters, assign_labels="cluster_qr", gamma=3, random_state=0).fit(X).labels_
        for kind in (SpectralClustering, cluster.SpectralClustering)
    )
    assert adjusted_rand_score(ours, theirs) == 1
