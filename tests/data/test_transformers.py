"""The steps as scikit-learn transformers."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from assay import codec, data
from assay.data import steps

STEPS = [
    getattr(steps, name)
    for name in steps.__all__
    if name not in ("Step", "KeepTrainingPairs", "ListItems", "UserStep")
]
X = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(60, 3)), columns=["a", "b", "c"])
y = (X["a"] > 2).to_numpy()


@pytest.mark.parametrize("rows", [X, X.to_numpy(), X.to_numpy().tolist()], ids=["frame", "array", "lists"])
def test_a_pipeline_predicts_as_with_scikit_learns_scaler(rows):
    ours, theirs = (
        make_pipeline(scaler, LogisticRegression()).fit(rows, y).predict_proba(rows)
        for scaler in (data.Scale("minmax"), MinMaxScaler())
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("step_class", STEPS)
def test_a_step_is_cloned_fitted_stored_and_documented(step_class, tmp_path):
    step = clone(step_class())
    with pytest.raises(NotFittedError):
        step.transform(X)
    assert step.fit(X, y) is step
    codec.save(step, tmp_path / "step.json")
    prepared = codec.load(tmp_path / "step.json").transform(X)
    assert prepared.equals(step.transform(X))
    assert prepared.columns.tolist() == step.get_feature_names_out().tolist()
    with pytest.raises(ValueError, match="feature names"):
        step.transform(X.rename(columns={"a": "z"}))
    documented = (inspect.getdoc(step_class) + "\n" + inspect.getdoc(steps.Step)).replace(",", " ").split()
    assert set(vars(step)) <= set(documented)


@pytest.mark.parametrize("step_class", STEPS)
@pytest.mark.filterwarnings("ignore:.*Call fit_rows")
def test_scikit_learns_own_checks_pass(step_class):
    check_estimator(step_class(), on_skip=None)


def test_the_columns_of_an_array_take_the_names_that_a_pipeline_gives():
    step = data.Impute(indicator=True).fit(np.array([[1, np.nan], [2, 3], [4, 5]]))
    assert step.get_feature_names_out(["age", "pay"]).tolist() == ["age", "pay", "pay (missing)"]


def test_a_step_that_changes_rows_says_that_a_pipeline_cannot():
    with pytest.warns(UserWarning, match="fit_rows"):
        assert data.Balance("over").fit_transform(X, y).equals(X)


def test_writing_to_the_result_leaves_the_callers_rows_alone():
    rows = X.to_numpy(copy=True)
    data.Impute().fit_transform(rows)[:] = 0
    assert_allclose(rows, X)
