"""Each preparation step, against scikit-learn or a calculation by hand."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import check_grad
from shared_data import shared_table
from sklearn import decomposition, discriminant_analysis, impute, preprocessing
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mutual_info_score
from sklearn.utils.class_weight import compute_sample_weight

from assay import data
from assay.data import steps
from assay.data.information import coarse_codes, mutual_information
from assay.data.steps.stable import _objective
from assay.errors import InputError


def numbers(rows=60, columns=3, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).gamma(2, size=(rows, columns))).add_prefix("x")


def test_steps_come_from_assay_data_without_weighing_on_its_import():
    assert data.Scale is steps.Scale
    assert not hasattr(data, "Scaler")
    program = "import sys, assay.data; assert not {'sklearn', 'pandas', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_step_is_defined_in_the_package_that_opening_a_model_imports():
    import_module("assay.data.baskets")
    assert {step.__name__ for step in steps.Step.__subclasses__()} == set(steps.__all__) - {"Step"}


def test_scaling_uses_the_training_rows_statistics_on_new_rows():
    X, new = numbers(), numbers(seed=1)
    zscore, minmax = data.Scale("zscore"), data.Scale("minmax")
    zscore.fit(X), minmax.fit(X)
    assert_allclose(zscore.transform(new), (new - X.mean()) / X.std(ddof=1))
    assert_allclose(minmax.transform(new), preprocessing.MinMaxScaler().fit(X).transform(new))


def test_scaling_survives_huge_values_huge_offsets_and_constants():
    X = pd.DataFrame({"huge": [1e300, 2e300, 3e300], "offset": 1e9 + np.array([0, 1, 2]) / 1024, "same": 7.0})
    assert_allclose(data.Scale().fit_rows(X).X, [[-1, -1, 0], [0, 0, 0], [1, 1, 0]], atol=1e-12)


def test_scaling_names_a_column_with_gaps():
    with pytest.raises(InputError, match="'gap'"):
        data.Scale().fit(pd.DataFrame({"full": [1, 2, 3], "gap": [1, np.nan, 3]}))


@pytest.mark.parametrize(("method", "theirs"), [("median",) * 2, ("mean",) * 2, ("mode", "most_frequent")])
def test_imputation_matches_scikit_learn(method, theirs):
    X, new = numbers().round(1), numbers(seed=1)
    X.iloc[::4, 0] = X.iloc[::7, 2] = new.iloc[::3] = np.nan
    step = data.Impute(method, indicator=True)
    step.fit(X)
    assert_allclose(
        step.transform(new), impute.SimpleImputer(strategy=theirs, add_indicator=True).fit(X).transform(new)
    )


def test_new_rows_get_the_commonest_category_even_if_they_lack_it():
    step = data.Impute()
    step.fit(pd.DataFrame({"c": ["b", "a", "b"]}))
    new = [f"k{number}" for number in range(126)]
    assert step.apply(pd.DataFrame({"c": [*new, None]}))["c"].tolist() == [*new, "b"]


def test_a_missing_category_gets_the_commonest_and_a_tick_box_keeps_its_ticks():
    X = pd.DataFrame({"c": pd.Categorical(["b", None, "b", "a"]), "tick": [1, np.nan, np.nan, 1]})
    prepared = data.Impute().fit_rows(data.DropConstants().fit_rows(X).X).X
    assert prepared["c"].tolist() == ["b", "b", "b", "a"]
    assert prepared["tick (missing)"].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("reference", [False, True])
def test_encoding_matches_scikit_learn(reference):
    X = shared_table("tables/credit_g.csv")[["purpose", "housing"]].astype("category")
    theirs = preprocessing.OneHotEncoder(drop="first" if reference else None, sparse_output=False)
    assert_array_equal(data.Encode(reference).fit_rows(X).X, theirs.fit_transform(X))


def test_an_unseen_category_joins_the_rare_ones_or_gets_the_training_shares():
    X, new = (pd.DataFrame({"c": pd.Categorical(list(values))}) for values in ("aaaabbbc", "z"))
    every, pooled = data.Encode(), data.Encode(max_levels=2)
    every.fit(X), pooled.fit(X)
    assert every.transform(new).iloc[0].to_dict() == {"c=a": 4 / 8, "c=b": 3 / 8, "c=c": 1 / 8}
    assert pooled.transform(new).iloc[0].to_dict() == {"c=a": 0, "c=(other)": 1}


def test_a_derived_column_never_hides_one_of_the_users():
    prepared = data.Encode().fit_rows(pd.DataFrame({"c": pd.Categorical(["a", "b"]), "c=a": [5.0, 6.0]}))
    assert prepared.X.to_dict("list") == {"c=a'": [1, 0], "c=b": [0, 1], "c=a": [5, 6]}
    assert prepared.sources == {"c=a'": "c", "c=b": "c", "c=a": "c=a"}


def test_constants_are_dropped_but_not_a_column_that_varies_late():
    X = pd.DataFrame({"same": 1.0, "empty": np.nan, "late": np.arange(500) // 499, "word": "a"})
    assert data.DropConstants().fit_rows(X.astype({"word": "category"})).X.columns.tolist() == ["late"]


def test_outliers_are_flagged_clipped_or_dropped_from_training_only():
    X = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 8, 100.0]})  # Quartiles 3 and 7, so fences -9 and 19.
    new = pd.DataFrame({"x": [-50, np.nan, 19, 20]})
    flag, clip, drop = (data.HandleOutliers(method) for method in ("flag", "clip", "drop"))
    flag.fit(X), clip.fit(X)
    assert flag.transform(new)["x (outlier)"].tolist() == [1, 0, 0, 1]
    assert_array_equal(clip.transform(new)["x"], [-9, np.nan, 19, 19])
    assert drop.fit_rows(X, np.arange(9)).y.tolist() == list(range(8))
    assert drop.transform(new).equals(new)


def test_dropping_most_of_the_rows_as_outliers_is_refused():
    with pytest.raises(InputError, match="clip or flag"):
        data.HandleOutliers("drop").fit(numbers(20, 20) + 1000 * np.eye(20))


@pytest.mark.parametrize(("method", "theirs"), [("width", "uniform"), ("quantile", "quantile")])
def test_unsupervised_intervals_match_scikit_learn(method, theirs):
    X = numbers()
    reference = preprocessing.KBinsDiscretizer(
        4, encode="ordinal", strategy=theirs, quantile_method="averaged_inverted_cdf"
    )
    codes = data.Discretize(method, 4).fit_rows(X).X.apply(lambda column: column.cat.codes)
    assert_array_equal(codes, reference.fit_transform(X))


def test_entropy_cuts_of_iris_are_the_published_ones_and_noise_is_not_cut():
    iris = shared_table("tables/iris.csv").assign(noise=numbers(150)["x0"])
    step = data.Discretize("mdl")
    step.fit(iris.drop(columns="species"), iris["species"])
    cuts = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75], []]  # As Weka's supervised Discretize.
    assert [found.round(6).tolist() for found in step.cuts_.values()] == cuts


def test_mutual_information_matches_scikit_learn():
    first, second = np.random.default_rng(0).integers([[4], [900]], size=(2, 100))
    assert_allclose(mutual_information(first, second), mutual_info_score(first, second))
    assert coarse_codes(pd.Series([5, np.nan, 1, 2, 9, 7, 3]), 3).tolist() == [2, 0, 1, 1, 3, 3, 2]


def test_selection_finds_a_curved_relation_and_is_not_fooled_by_many_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
    X["many"] = pd.Categorical(rng.integers(150, size=400))
    y = X["x1"] ** 2 + X["x4"] + rng.normal(size=400) > 1
    assert data.SelectFeatures(2).fit_rows(X, y).X.columns.tolist() == ["x1", "x4"]


LABELS = np.repeat(["a", "b", "c"], [33, 15, 12])


def test_class_weights_match_scikit_learn():
    weights = data.Balance("weights").fit_rows(numbers(), LABELS).sample_weight
    assert_allclose(weights, compute_sample_weight("balanced", LABELS))


@pytest.mark.parametrize(("method", "size"), [("under", 12), ("over", 33)])
def test_resampling_evens_the_classes_with_real_rows_and_leaves_other_rows_alone(method, size):
    X, step = numbers(), data.Balance(method)
    rows = step.fit_rows(X, LABELS)
    assert np.unique(rows.y, return_counts=True)[1].tolist() == [size] * 3
    assert rows.X["x0"].map(dict(zip(X["x0"], LABELS, strict=True))).tolist() == rows.y.tolist()
    assert step.apply(X).equals(X)


def test_a_stray_label_does_not_undersample_the_table_away():
    rows = data.Balance("under").fit_rows(numbers(), ["stray"] + ["a"] * 59)
    assert pd.Series(rows.y).value_counts().to_dict() == {"a": 10, "stray": 1}


def test_smote_adds_new_rows_between_neighbours_of_one_class():
    x = np.r_[np.arange(6.0), 100 + np.arange(6.0), np.linspace(40, 60, 50)]
    rows = data.Balance("smote").fit_rows(pd.DataFrame({"x": x, "y": 2 * x}), np.repeat([1, 0], [12, 50]))
    added = rows.X.iloc[62:]
    assert rows.y[62:].tolist() == [1] * 38
    assert (added["x"].between(0, 5) | added["x"].between(100, 105)).all()
    assert not added["x"].isin(x).any()
    assert_allclose(added["y"], 2 * added["x"])


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("pca", decomposition.PCA(2)),
        ("svd", decomposition.TruncatedSVD(2, algorithm="arpack", random_state=0)),
        ("lda", discriminant_analysis.LinearDiscriminantAnalysis(n_components=2)),
    ],
)
def test_extraction_matches_scikit_learn_up_to_sign_and_scale(method, reference):
    X, new, step = numbers(columns=5), numbers(columns=5, seed=1), data.Extract(method, 2)
    step.fit(X, LABELS)
    ratios = step.transform(new).to_numpy() / reference.fit(X, LABELS).transform(new)
    assert_allclose(ratios / ratios[0], 1, rtol=1e-6)


def test_extraction_keeps_95_percent_of_the_variance_by_default():
    X = numbers(columns=6) * 2.0 ** np.arange(6)
    assert data.Extract("pca").fit_rows(X).X.shape[1] == decomposition.PCA(0.95).fit(X).n_components_


def test_dates_become_a_trend_and_only_the_cycles_that_repeat():
    days = pd.DataFrame({"on": pd.date_range("1970-01-05", periods=30)})
    first = data.ExpandDates().fit_rows(days).X.iloc[0].to_dict()
    assert first == {"on (days)": 4, "on (weekday)": "1 Mon"}


def test_the_stable_objective_has_the_gradient_that_it_claims():
    scores, start = numbers(30).to_numpy(), np.random.default_rng(0).normal(size=30)
    error = check_grad(lambda at: _objective(at, scores)[0], lambda at: _objective(at, scores)[1], start)
    assert error < 1e-6


def test_stable_weights_help_when_a_spurious_correlation_reverses():
    """y depends on s alone, but not linearly. v moves with y in most rows, and after the shift against it."""

    def draw(rng, agreeing):
        s = rng.uniform(-2, 2, 1_000)
        v = np.where(rng.random(len(s)) < agreeing, s**3, -(s**3)) + rng.normal(size=len(s))
        return pd.DataFrame({"s": s, "v": v}), s**3 + 0.3 * rng.normal(size=len(s))

    for seed in range(3):
        rng = np.random.default_rng(seed)
        (X, y), (shifted, truth) = draw(rng, 0.9), draw(rng, 0.1)
        weights = data.StableWeights().fit_rows(X).sample_weight
        covariance = np.cov(X.T, aweights=weights)
        assert X.corr().iloc[0, 1] > 0.6
        assert abs(covariance[0, 1]) < 0.1 * np.sqrt(covariance[0, 0] * covariance[1, 1])
        models = [LinearRegression().fit(X, y, given) for given in (None, weights)]
        plain, stable = (np.mean((model.predict(shifted) - truth) ** 2) for model in models)
        assert stable < 0.6 * plain
