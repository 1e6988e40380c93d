"""The tests of coefficients hold their level, and give the usual numbers where those are right."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from plain_rows import rows_of
from scipy import linalg, signal, stats
from shared_data import shared_path, shared_table
from stages import Stages, findings, table_in

from assay.analyses.supervised.families.linear_logistic import logistic_tests
from assay.analyses.supervised.families.linear_regression import least_squares_tests


def coefficients(frame, kind="regress", **settings):
    test = least_squares_tests if kind == "regress" else logistic_tests
    return test(rows_of(frame, kind, **settings), {"fit_intercept": True}).table.set_index("term")


def written(source, model="ols", **settings):
    fit = Stages(source, candidates=[model], tune=False, **settings).trained[model]
    return table_in(fit, f"coefficients-{model}.csv").set_index("term"), findings(fit.blocks)


def series(rng, persistence, rows=200):
    return signal.lfilter([1], [1, -persistence], rng.normal(size=rows))


def with_gaps(rng):
    x = rng.normal(size=300)
    frame = pd.DataFrame({"x": x, "z": x + rng.normal(size=300) / 2, "y": 2 * x + rng.normal(size=300)})
    frame.loc[rng.random(300) < 0.2, "x"] = np.nan
    return frame, {}


def uneven(rng):
    z = rng.normal(size=150)
    return pd.DataFrame({"z": z, "y": z * rng.normal(size=150)}), {}


def grouped(rng):
    g = np.repeat(np.arange(30), rng.integers(2, 20, 30))
    y = rng.normal(size=30)[g] + rng.normal(size=len(g)) / 2
    return pd.DataFrame({"g": g, "z": rng.normal(size=30)[g], "y": y}), {"split": {"group": "g"}}


def in_time(persistence):
    def make(rng):
        frame = pd.DataFrame(
            {"t": np.arange(200), "z": series(rng, persistence), "y": series(rng, persistence)}
        )
        return frame.sample(frac=1, random_state=0).reset_index(drop=True), {"split": {"time": "t"}}

    return make


@pytest.mark.parametrize(
    ("make", "cuts"),
    [
        *((make, None) for make in (with_gaps, uneven, grouped, in_time(0.7), in_time(1))),
        (grouped, [-0.5, 0.5]),
        (in_time(0.8), [0]),
    ],
)
def test_a_column_without_an_effect_is_significant_about_once_in_twenty(make, cuts):
    """The classical tests of the prepared rows reject in a fifth to nine tenths of such trials."""
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        frame, settings = make(rng)
        if cuts:
            frame["y"] = np.digitize(frame["y"], cuts)
        p_values.append(coefficients(frame, "classify" if cuts else "regress", **settings)["p_value"]["z"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.1


def test_a_real_effect_is_found_in_a_series_and_random_walks_are_not_tested():
    frame, settings = in_time(0.6)(np.random.default_rng(0))
    assert coefficients(frame.assign(y=frame["y"] + frame["z"]), **settings).at["z", "p_value"] < 0.001
    frame, settings = in_time(1)(np.random.default_rng(0))
    table, found = written(frame, target="y", **settings)
    assert np.isnan(table.at["z", "p_value"])
    assert "'z'" in found["tests_withheld"].message


def test_auto_mpg_is_tested_on_all_complete_rows_whatever_the_preparation():
    frame = shared_table("tables/auto_mpg.csv").dropna()
    model = sm.OLS(frame.pop("mpg"), sm.add_constant(frame))
    plain, robust = model.fit(), model.fit(cov_type="HC3", use_t=True)
    table, _ = written(str(shared_path("tables/auto_mpg.csv")), target="mpg", prepare={"select": 2})
    assert round(table.at["displacement", "p_value"], 3) == 0.008
    assert table.index[table["errors"] == "HC3"].tolist() == ["weight", "acceleration"]
    is_robust = (table["errors"] == "HC3").to_numpy()
    assert_allclose(table["estimate"], plain.params)
    assert_allclose(table["p_value"], np.where(is_robust, robust.pvalues, plain.pvalues), rtol=1e-6)
    assert_allclose(table[["low", "high"]], np.where(is_robust[:, None], robust.conf_int(), plain.conf_int()))


def test_a_tiny_table_with_a_tick_box_and_no_hold_out_gives_the_classical_numbers():
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4, 5, 6], "tick": [1, None] * 3, "y": [52, 55.5, 61, 60, 68, 70]})
    reference = sm.OLS(frame["y"], sm.add_constant(frame[["x", "tick"]].fillna(0))).fit()
    table, _ = written(frame, target="y", kind="regress", split={"holdout": 0})
    assert_allclose(table["p_value"][1:], reference.pvalues[1:])


def test_clustered_errors_follow_bell_and_mccaffreys_formula():
    frame, settings = grouped(np.random.default_rng(1))
    X = sm.add_constant(frame[["z"]]).to_numpy()
    bread, residuals = np.linalg.inv(X.T @ X), sm.OLS(frame["y"], X).fit().resid.to_numpy()
    scores = [
        X[at].T @ linalg.inv(linalg.sqrtm(np.eye(len(at)) - X[at] @ bread @ X[at].T)) @ residuals[at] @ bread
        for at in frame.groupby("g").indices.values()
    ]
    assert_allclose(coefficients(frame, **settings)["std_error"], np.linalg.norm(scores, axis=0))


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_clustered_logistic_errors_approach_statsmodels_with_many_groups(cuts):
    rng, g = np.random.default_rng(0), np.arange(3000) // 5
    z = rng.normal(size=600)[g]
    frame = pd.DataFrame({"g": g, "z": z, "y": np.digitize(z / 2 + rng.normal(size=600)[g], cuts)})
    reference = sm.MNLogit(frame["y"], sm.add_constant(z)).fit(disp=False)
    scores = pd.DataFrame(reference.model.score_obs(reference.params.to_numpy().ravel("F"))).groupby(g).sum()
    expected = np.linalg.norm(scores.to_numpy() @ reference.cov_params().to_numpy(), axis=0)
    assert_allclose(coefficients(frame, "classify", split={"group": "g"})["std_error"], expected, rtol=0.01)


def test_a_term_that_rests_on_one_group_has_no_test():
    frame, settings = grouped(np.random.default_rng(0))
    table = coefficients(frame.assign(first=1.0 * (frame["g"] == 0)), **settings)
    assert table["p_value"].isna().tolist() == [False, False, True]


def test_balancing_changes_no_test_and_a_mostly_empty_column_costs_no_rows():
    frame = shared_table("faults/rare.csv")
    reference = sm.Logit(frame["y"] == "yes", sm.add_constant(frame[["a", "b"]])).fit(disp=False)
    frame["seldom"] = pd.Series([1.5, 2.5, 4.0])
    table, _ = written(frame, "logistic", target="y", prepare={"balance": "smote"})
    assert_allclose(table["p_value"], 2 * stats.norm.sf(np.abs(reference.tvalues)), rtol=1e-4)
    assert set(table["class"]) == {"yes"}
