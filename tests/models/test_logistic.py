"""Logistic and softmax regression against R, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from tests.plain_rows import rows_of
from tests.shared_data import shared_json, shared_table

from assay.analyses.supervised.families.linear_logistic import logistic_tests
from assay.blocks import Finding
from assay.errors import InputError
from assay.models import LogisticRegression


def drawn(rows, columns, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    logits = X @ rng.normal(size=(columns, classes)) / np.sqrt(columns)
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def unpenalised(X, y):
    return LogisticRegression(C=np.inf).fit(X, y)


@pytest.mark.parametrize("name", ["credit_g", "wdbc_4"])
def test_matches_rs_glm(name):
    r = shared_json("expected/r_glm_binomial.json")["models"][name]
    table, expected = shared_table(r["file"]), pd.DataFrame(r["coefficients"])
    y = table.pop("class") == "bad" if name == "credit_g" else table.pop("diagnosis") == "malignant"
    X = pd.get_dummies(table, prefix_sep="")[expected["term"][1:]]
    model = unpenalised(X, y)
    summary = model.summary()
    columns = ["estimate", "std_error", "z", "p", "wald_ci95_low", "wald_ci95_high"]
    assert_allclose(summary.coefficients, expected[columns], rtol=1e-5)
    assert_allclose(summary.odds_ratios["estimate"], expected["odds_ratio"], rtol=1e-7)
    assert_allclose(summary.terms["statistic"], expected["wald_chi2"][1:], rtol=1e-5)
    ours = [summary.deviance, summary.null_deviance, summary.aic, summary.lr_df, summary.lr_p_value]
    assert_allclose(ours, [r[key] for key in ("deviance", "null_deviance", "aic", "lr_df", "lr_p")])
    assert_allclose(model.predict_proba(X)[:5, 1], r["first_probabilities"])


def test_matches_rs_multinom():
    r = shared_json("expected/r_multinom.json")
    table = shared_table(r["file"])
    summary = unpenalised(table[["alcohol", "malic_acid", "ash"]], table["cultivar"]).summary()
    for label, terms in r["classes"].items():
        expected = pd.DataFrame(terms)[["estimate", "std_error"]]
        assert_allclose(summary.coefficients.loc[int(label), ["estimate", "std_error"]], expected, rtol=2e-4)
    assert_allclose([summary.deviance, summary.aic], [r["deviance"], r["aic"]])


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((200, 5, 2), {}),
        ((200, 5, 4), {"C": 0.05}),
        ((200, 5, 3), {"fit_intercept": False}),
        ((200, 5, 3), {"class_weight": "balanced"}),
        ((400, 80, 9), {}),
        ((30, 400, 3), {}),
    ],
)
def test_penalised_fits_match_scikit_learn(shape, settings):
    X, y = drawn(*shape)
    X = X * np.linspace(0.5, 3, X.shape[1]) + 1
    reference = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10, **settings).fit(X, y)
    model = LogisticRegression(tol=1e-7, max_iter=500, **settings).fit(X, y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-5)
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-5)


def test_the_z_statistics_of_many_rows_are_as_exact_as_those_of_few():
    X, y = datasets.make_classification(100_000, 20, n_informative=10, n_redundant=0, random_state=0)
    reference = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    assert_allclose(unpenalised(X, y).summary().coefficients["statistic"], reference.tvalues, 0, 1e-6)


def test_a_tall_table_with_a_rare_category_matches_statsmodels():
    X, y = drawn(50_000, 4)
    X[:, 3] = np.arange(len(X)) % 5000 == 17
    reference = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    summary = unpenalised(X, y).summary(sources={"x0": "pair", "x1": "pair"})
    assert_allclose(summary.coefficients["estimate"], reference.params, atol=1e-5)
    assert_allclose(summary.coefficients["std_error"], reference.bse, rtol=1e-5)
    joint = reference.wald_test(np.eye(5)[1:3], scalar=True)
    assert_allclose(summary.terms.loc["pair", ["df", "statistic"]], [2, joint.statistic], rtol=1e-5)


@pytest.mark.parametrize("settings", [{"standardize": True}, {"penalty": None}])
def test_units_and_origin_do_not_matter(settings):
    X, y = drawn(200, 3, 3)
    far = X * [1e-3, 1e300, 1] + [1e9, 0, 0]
    near = (far - [1e9, 0, 0]) / [1e-3, 1e300, 1]
    expected = LogisticRegression(**settings).fit(near, y).predict_proba(near)
    assert_allclose(LogisticRegression(**settings).fit(far, y).predict_proba(far), expected, atol=1e-9)


def test_redundant_and_nearly_redundant_columns():
    X, y = drawn(300, 3)
    padded = np.column_stack([X[:, 0], X[:, 0] + 1e-7 * X[:, 1], 2 * X[:, 0], np.ones(300), X[:, 2]])
    summary, reference = unpenalised(padded, y).summary(), sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    assert (summary.redundant, summary.separated) == (["x2", "x3"], [])
    assert_allclose(summary.coefficients.loc[["x1", "x4"], "statistic"], reference.tvalues[2:], rtol=1e-5)


@pytest.mark.parametrize("swapped", [False, True])
def test_perfect_and_near_separation_withhold_the_wald_test(swapped):
    x, y = np.arange(100.0)[:, None], np.arange(100) >= 50
    y[[49, 50]] = swapped, not swapped
    summary = unpenalised(x, y).summary()
    assert "x0" in summary.separated
    assert summary.coefficients.loc["x0"].drop("estimate").isna().all()
    assert summary.lr_p_value < 1e-20


@pytest.mark.parametrize("seed", [85, 140])
def test_separable_classes_with_heavy_tails_are_fitted_without_a_mistake(seed):
    """With these seeds the last of Newton's steps is long, and leads far uphill."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, size=(100, 8))
    y = (X @ rng.normal(size=(8, 5))).argmax(axis=1)
    assert unpenalised(X, y).score(X, y) == 1


@pytest.mark.parametrize("rows", [300, 40_000])
def test_a_category_of_one_class_is_the_only_term_withheld(rows):
    X, y = drawn(rows, 3)
    X[:, 2] = np.arange(rows) < 6
    y[:6] = 1
    summary = unpenalised(X, y).summary()
    reference = sm.Logit(y[6:], sm.add_constant(X[6:, :2])).fit(disp=False)
    assert summary.separated == ["x2"]
    assert_allclose(summary.coefficients["statistic"][:3], reference.tvalues, atol=1e-3)


def test_a_rare_outcome_is_not_mistaken_for_separation():
    X, _ = drawn(20_000, 3)
    assert unpenalised(X, np.arange(len(X)) < 8).summary().separated == []


def test_a_penalised_fit_has_no_tests_of_its_own_and_is_tested_by_a_refit():
    X, y = drawn(300, 2)
    X = pd.DataFrame(X, columns=["a", "b"])
    model = LogisticRegression(C=0.01).fit(X, y)
    assert model.summary().coefficients["p_value"].isna().all()
    table = logistic_tests(rows_of(X.assign(y=y), kind="classify"), model.get_params()).table
    assert_allclose(table["p_value"], sm.Logit(y, sm.add_constant(X)).fit(disp=False).pvalues, 1e-6)


def separation(X, y, **settings):
    rows = rows_of(pd.DataFrame(X).add_prefix("c").assign(y=y), kind="classify")
    blocks = logistic_tests(rows, LogisticRegression(**settings).get_params()).blocks
    (finding,) = (block for block in blocks if isinstance(block, Finding))
    assert finding.code == "separation"
    return finding


@pytest.mark.parametrize("penalty", ["l2", None])
@pytest.mark.parametrize(
    ("name", "target", "words"),
    [("iris", "species", "separate 'setosa' perfectly"), ("wdbc", "diagnosis", "all 569 rows")],
)
def test_a_class_picked_out_without_a_mistake_is_a_warning(name, target, words, penalty):
    X = shared_table(f"tables/{name}.csv")
    finding = separation(X.drop(columns=target), X[target].to_numpy(), standardize=True, penalty=penalty)
    assert finding.severity == "warning"
    assert words in finding.message


@pytest.mark.parametrize("penalty", ["l2", None])
@pytest.mark.parametrize("rare", ["a first", "z last"])
def test_a_rare_category_with_one_outcome_is_a_note_that_names_its_column(rare, penalty):
    X, y = drawn(300, 1)
    kinds = np.where(np.arange(300) < 4, rare, np.resize(["m", "n"], 300))
    y[:4] = 1
    finding = separation({"kind": pd.Categorical(kinds), "x": X[:, 0]}, y, penalty=penalty)
    assert finding.severity == "note"
    assert "A category of 'ckind' never occurs" in finding.message


def test_a_few_rows_cut_off_by_many_terms_are_a_note():
    X, _ = drawn(60, 20)
    finding = separation(X, np.where(np.arange(60) < 3, "rare", "usual"))
    assert finding.severity == "note"
    assert "too few rows of 'rare' to" in finding.message


def test_classes_that_barely_overlap_are_a_note():
    y = np.arange(100) >= 50
    y[[49, 50]] = True, False
    assert separation(np.arange(100.0), y).severity == "note"


@pytest.mark.parametrize("shape", [(9000, 8, 12), (700, 60, 10)])
@pytest.mark.parametrize("weight", [1e-60, 1e60])
def test_hessians_in_single_precision_reach_the_optimum_at_any_scale(shape, weight):
    X, y = drawn(*shape)
    X[:, 0] *= 1e-30
    reference = linear_model.LogisticRegression(solver="newton-cg", tol=1e-8).fit(X, y)
    model = LogisticRegression(C=1 / weight, tol=1e-6).fit(X, y, np.full(len(X), weight))
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-4)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        LogisticRegression(max_iter=1).fit(*drawn(100, 3))


@pytest.mark.parametrize(
    "settings",
    [
        {"C": 0},
        {"C": "1"},
        {"penalty": "l3"},
        {"max_iter": 0},
        {"class_weight": {0: -1}},
        {"class_weight": {0: 0}},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LogisticRegression(**settings).fit(*drawn(30, 2))
