"""A saved model's reasons for each row: against their definition, and as a user reads them."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shapley_tools import brute_force
from sklearn.inspection import partial_dependence, permutation_importance
from stages import Stages

from assay.analyses.adjustments import PlattScaling, Trend
from assay.analyses.fitted import Blend, Model
from assay.errors import InputError
from assay.predictor import Predictor


def customers(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.normal(size=rows).round(2) for name in ("a", "b", "noise")})
    frame["plan"] = rng.choice(["monthly", "yearly", "family"], rows)
    signal = 2 * frame["a"] + frame["a"] * frame["b"] + 1.5 * (frame["plan"] == "monthly")
    frame["amount"] = signal + 0.3 * rng.normal(size=rows)
    frame["b"] = frame["b"].mask(rng.random(rows) < 0.05)
    return frame.assign(id=[f"C{number:05}" for number in range(rows)])


def with_target(task):
    frame = customers()
    amount = frame.pop("amount")
    targets = {
        "number": amount,
        "skewed": np.exp(amount / 2),
        "two": np.where(amount + np.random.default_rng(1).logistic(size=len(frame)) > 2, "leaves", "stays"),
        "three": np.array(["low", "middle", "high"])[np.digitize(amount, [-0.5, 1.5])],
    }
    return frame.assign(y=targets[task])


def trained(frame, candidates, **settings):
    settings = {"target": "y", "folds": 2, "tune": False} | settings
    return Predictor(Stages(frame, candidates=candidates, **settings).saved)


@cache
def model_of(task, *candidates):
    return trained(with_target(task), list(candidates))


def explained_output(model, rows):
    answers = model.predict(rows)
    if "probability_leaves" in answers:
        return answers["probability_leaves"]
    if answers["prediction"].dtype.kind == "f":
        return answers["prediction"]
    return [answers.at[row, f"probability_{label}"] for row, label in answers["prediction"].items()]


def error_against_the_definition(model, rows):
    names = ["a", "b", "noise", "plan"]
    background = model.saved.background[names].astype({"plan": str})
    expected = brute_force(lambda frame: explained_output(model, frame), rows[names], background)
    return np.linalg.norm(model.explain(rows)[names] - expected) / np.linalg.norm(expected)


ROWS = customers(12, seed=5).drop(columns="amount").set_axis(range(100, 112))


@pytest.mark.parametrize(
    ("task", "candidate", "most_error"),
    [
        ("number", "ols", 1e-9),
        ("number", "boosting", 1e-9),
        ("number", "forest", 1e-9),
        ("number", "svr", 0.01),
        ("skewed", "ridge", 0.1),
        ("two", "logistic", 0.1),
        ("two", "boosting", 0.15),
        ("two", "adaboost", 0.15),
        ("two", "naive_bayes", 0.03),
    ],
)
def test_contributions_add_up_and_are_shapley_values(task, candidate, most_error):
    model = model_of(task, candidate)
    reasons = model.explain(ROWS)
    assert reasons.columns.tolist() == ["base", "a", "b", "noise", "plan"] and reasons.index.equals(
        ROWS.index
    )
    assert_allclose(reasons.sum(axis=1), explained_output(model, ROWS), atol=1e-9)
    assert error_against_the_definition(model, ROWS) < most_error


@pytest.mark.parametrize("candidate", ["lda", "boosting", "c45"])
def test_of_several_classes_the_predicted_one_is_explained(candidate):
    model = model_of("three", candidate)
    reasons = model.explain(ROWS)
    assert_allclose(reasons.sum(axis=1), explained_output(model, ROWS), atol=1e-9)
    assert reasons["a"].abs().mean() > 5 * reasons["noise"].abs().mean()


@pytest.mark.parametrize(
    ("task", "candidates"),
    [("two", ["logistic", "boosting", "naive_bayes"]), ("number", ["ols", "boosting", "svr"])],
)
def test_a_blend_is_explained_row_by_row_from_under_300_predictions_each(task, candidates, monkeypatch):
    monkeypatch.setattr("assay.analyses.explaining.reasons._FEW_COLUMNS", 4 if task == "number" else 0)
    members = [model_of(task, name).saved.model for name in candidates]
    calibration = members[0].calibration if task == "number" else PlattScaling(1.2, np.array([0.1, 0]), 1e-4)
    blend = replace(Blend.of(list(zip([0.3, 0.3, 0.4], members, strict=True)), 600), calibration=calibration)
    model = Predictor(replace(model_of(task, candidates[0]).saved, model=blend))
    reasons = model.explain(ROWS)
    assert_allclose(reasons.sum(axis=1), explained_output(model, ROWS), atol=1e-9)
    assert error_against_the_definition(model, ROWS) < 0.12
    assert_allclose(Predictor(model.saved).explain(ROWS.iloc[[7, 2]]), reasons.iloc[[7, 2]], atol=1e-12)

    sizes, estimate = [], Model.estimate_prepared

    def counting(self, X, frame):
        sizes.append(len(X) * (self.name == candidates[-1]))
        return estimate(self, X, frame)

    monkeypatch.setattr(Model, "estimate_prepared", counting)
    model.explain(ROWS)
    assert 50 < sum(sizes) / len(ROWS) <= 300


def test_the_background_stands_for_the_table_and_names_nobody():
    frame, rng = with_target("number"), np.random.default_rng(0)
    moods = np.where(frame["y"] > 0, "very happy with the service", "not happy with the price at all")
    frame["note"] = [
        f"{mood}, call Smith{number} on {rng.integers(10**9)}" for number, mood in enumerate(moods)
    ]
    model = trained(frame, ["ols"])
    background = model.saved.background
    assert sorted(background) == ["a", "b", "noise", "note", "plan"] and background.index.tolist() == [
        *range(64)
    ]
    assert (
        background["note"].str.contains("happy").all()
        and not background["note"].str.contains(r"Smith|\d").any()
    )
    assert abs(background["a"].mean() - frame["a"].mean()) < 0.03
    reasons = model.explain(frame.head(20))
    assert_allclose(reasons.sum(axis=1), model.predict(frame.head(20))["prediction"])
    assert abs(reasons["base"][0] - frame["y"].mean()) < 0.05


def test_a_preparation_that_mixes_columns_is_sampled():
    model = trained(with_target("number"), ["ols"], prepare={"extract": "pca", "components": 3})
    assert error_against_the_definition(model, ROWS) < 1e-9


def test_hundreds_of_columns_add_up_and_the_important_ones_stay_apart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 160))).add_prefix("x")
    model = trained(frame.assign(y=5 * frame["x150"] + rng.normal(size=400)), ["svr"])
    reasons = model.explain(frame.head(5))
    assert_allclose(reasons.sum(axis=1), model.predict(frame.head(5))["prediction"], atol=1e-6)
    assert reasons.drop(columns="base").abs().mean().idxmax() == "x150"


def test_a_trend_is_credited_to_the_time_and_lags_to_their_series():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=300), "x": rng.normal(size=300)})
    frame["y"] = np.arange(300) / 10 + frame["x"] + 0.1 * rng.normal(size=300)
    saved = model_of("number", "boosting").saved
    model = Predictor(replace(saved, model=replace(saved.model, trend=Trend("noise", 4.0, 1.0))))
    assert error_against_the_definition(model, ROWS) < 1e-9

    model = trained(frame, ["ols"], split={"time": "day"}, layout={"window": 3})
    assert {"base", "x", "y"} <= set(model.explain(frame)) <= {"base", "day", "x", "y"}
    assert_allclose(model.explain(frame).sum(axis=1), model.predict(frame)["prediction"])


def test_reasons_in_words_keep_units_and_fold_in_flags():
    weights = np.arange(10, 90)
    frame = pd.DataFrame({"weight": [f"{n} kg" for n in weights], "base": (weights * 7 % 11).astype(str)})
    frame.loc[frame["base"] == "0", "base"] = "<1"
    model = trained(frame.assign(y=100.0 * weights + weights * 7 % 11), ["ols"])
    new = pd.DataFrame({"weight": ["80 kg", "heavy", "20 kg"], "base": ["<1", "3", None]})
    reasons, answers = model.explain(new), model.predict(new, reasons=5)
    assert reasons.columns.tolist() == ["base", "weight", "base (input)"]
    assert answers.columns.tolist()[-3:] == ["reason_1", "reason_2", "problem"]
    assert re.fullmatch(r"weight = 80 kg: \+3,0[3-7]0", answers["reason_1"][0])
    assert answers["reason_2"][0].startswith("base = <1: -")
    assert reasons.iloc[1].isna().all() and pd.isna(answers["reason_1"][1])
    assert answers["reason_2"][2].startswith("base is missing: ")
    assert model.explain(new.head(0)).shape == (0, 3)


def test_what_cannot_be_explained_says_why():
    model = model_of("number", "ols")
    with pytest.raises(InputError, match="assay rerun R1 evaluate --downstream"):
        Predictor(replace(model.saved, background=None), run="R1").predict(ROWS, reasons=1)
    with pytest.raises(InputError, match="a count"):
        model.predict(ROWS, reasons=-1)
    clusters = replace(model.saved, settings=model.saved.settings | {"kind": "cluster"})
    with pytest.raises(InputError, match="classification or a regression"):
        Predictor(clusters).explain(ROWS)


@pytest.mark.parametrize(
    ("task", "candidate", "scoring"),
    [("number", "ols", None), ("number", "ols", "neg_mean_absolute_error"), ("two", "logistic", "roc_auc"),
     ("two", "logistic", "accuracy"), ("three", "lda", "neg_log_loss")],
)  # fmt: skip
def test_the_loaded_model_works_in_scikit_learns_inspection_tools(task, candidate, scoring):
    model, X = model_of(task, candidate), with_target(task).head(200)
    y = X.pop("y")
    found = permutation_importance(model, X, y, scoring=scoring, n_repeats=1, random_state=0).importances_mean
    assert X.columns[found.argmax()] == "a" and found[X.columns.get_loc("id")] == 0
    curve = partial_dependence(model, X, ["a"], grid_resolution=3)
    answers = model.predict(X.assign(a=curve["grid_values"][0][0]))
    column = {"number": "prediction", "two": "probability_stays", "three": "probability_high"}[task]
    assert curve["average"][0][0] == pytest.approx(answers[column].mean())
