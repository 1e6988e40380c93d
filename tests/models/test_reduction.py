"""SVD and PCA against R's prcomp, LAPACK and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition
from tests.shared_data import shared_json, shared_table

from assay.errors import InputError
from assay.models import PCA, TruncatedSVD, svd
from assay.models.reduction import axes

SHAPES = [(60, 8), (8, 60), (300, 120), (120, 300)]


def cloud(rows, columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)) * np.geomspace(5, 0.1, columns) + rng.normal(size=columns)


@pytest.mark.parametrize("name", ["iris", "usarrests_scaled"])
def test_pca_matches_rs_prcomp(name):
    r = shared_json("expected/r_prcomp.json")["models"][name]
    X = shared_table(r["file"]).select_dtypes("number")
    X = X / X.std() if "scaled" in name else X
    model, loadings = PCA().fit(X), pd.DataFrame(r["loadings"]).set_index("term")
    signs = np.sign(model.components_[:, 0] * loadings.iloc[0].to_numpy())
    assert_allclose(model.components_.T * signs, loadings)
    assert_allclose(np.sqrt(model.explained_variance_), r["sdev"])
    assert_allclose(model.explained_variance_ratio_, r["proportion_of_variance"])
    assert_allclose(model.transform(X)[:5] * signs, r["first_scores"])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("settings", [{"n_components": 3, "whiten": True}, {"n_components": 0.9}])
def test_pca_matches_scikit_learn(shape, settings):
    X = cloud(*shape)
    model, reference = PCA(**settings).fit(X), decomposition.PCA(svd_solver="full", **settings).fit(X)
    for name in ("components_", "explained_variance_ratio_", "singular_values_", "noise_variance_", "mean_"):
        assert_allclose(getattr(model, name), getattr(reference, name), atol=1e-9)
    scores = model.transform(X)
    assert_allclose(scores, reference.transform(X), atol=1e-9)
    assert_allclose(model.inverse_transform(scores), reference.inverse_transform(scores), atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_all_components_are_orthonormal_and_rebuild_the_rows(shape):
    X = cloud(*shape)
    X[:, 1], X[:, 2] = X[:, 0], 7
    model = PCA().fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-10)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)


@pytest.mark.parametrize("wide", [False, True])
def test_small_singular_values_survive_the_squaring(wide):
    rng, expected = np.random.default_rng(0), np.geomspace(1, 1e-11, 12)
    A = np.linalg.qr(rng.normal(size=(200, 12)))[0] * expected @ np.linalg.qr(rng.normal(size=(12, 12)))[0]
    found = TruncatedSVD(12).fit(A.T if wide else A).singular_values_
    assert_allclose(found, expected, rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_pca_is_exact_far_from_the_origin_and_at_extreme_sizes(shape):
    far = cloud(*shape) * 1e-3 + 1e9
    reference = decomposition.PCA(3, svd_solver="full").fit(far - 1e9)
    assert_allclose(PCA(3).fit_transform(far), reference.transform(far - 1e9), atol=1e-13)
    assert_allclose(
        PCA(3).fit((far - 1e9) * 1e300).explained_variance_ratio_, reference.explained_variance_ratio_
    )


def test_identical_rows_have_no_variance():
    model = PCA(0.9, whiten=True).fit(np.full((5, 3), 0.1))
    assert model.explained_variance_ratio_.tolist() == [0]
    assert_allclose(model.transform(np.full((1, 3), 0.1)), 0, atol=1e-15)


def test_a_few_axes_of_a_very_large_matrix_come_from_lanczos_iteration(monkeypatch):
    monkeypatch.setattr(axes, "_LARGEST_PRODUCTS", 100)
    X = cloud(300, 120)
    assert_allclose(
        PCA(2).fit_transform(X), decomposition.PCA(2, svd_solver="full").fit_transform(X), atol=1e-8
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_truncated_svd_matches_scikit_learn(shape, form):
    X = form(cloud(*shape))
    model, reference = TruncatedSVD(3).fit(X), decomposition.TruncatedSVD(3, algorithm="arpack").fit(X)
    assert_allclose(model.transform(X), reference.transform(X), atol=1e-8)
    assert_allclose(model.explained_variance_ratio_, reference.explained_variance_ratio_)


@pytest.mark.parametrize("shape", [(9, 6), (6, 9)])
def test_the_three_kinds_of_svd(shape):
    A = cloud(shape[0], 4) @ cloud(4, shape[1])
    values = np.linalg.svdvals(A)
    full, compact, truncated = svd(A, "full"), svd(A, "compact"), svd(A, rank=2)
    assert_allclose(full.U @ full.U.T, np.eye(shape[0]), atol=1e-12)
    assert_allclose(full.Vt.T @ full.Vt, np.eye(shape[1]), atol=1e-12)
    assert_allclose(compact.s, values[:4])
    assert_allclose([full.product(), compact.product()], [A, A], atol=1e-12)
    assert_allclose(np.linalg.norm(A - truncated.product()), np.linalg.norm(values[2:]))
    assert_allclose(truncated.U, compact.U[:, :2], atol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda A: svd(A, "truncated"), "needs a rank"),
        (lambda A: svd(A, "ful"), "Did you mean 'full'"),
        (lambda A: svd(A, rank=4), "at most 3"),
        (lambda A: svd(np.ones((20_000, 1)), "full"), "Use 'compact'"),
        (lambda A: PCA(4).fit(A), "at most 3"),
        (lambda A: PCA(1.5).fit(A), "share below 1"),
    ],
)
def test_bad_calls_name_the_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call(cloud(5, 3))
