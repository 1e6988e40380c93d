"""The networks with the settings that a study gives them."""

import numpy as np
import pytest
from neural_examples import table
from shared_data import shared_table
from sklearn.preprocessing import scale

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.neural import ALGORITHMS
from assay.analyses.supervised.families.neural_mlp import plan_deep_mlp, plan_mlp
from assay.analyses.supervised.families.neural_perceptron import plan_perceptron
from assay.models import CNNClassifier, MLPClassifier, MLPRegressor, RNNClassifier, RNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PLANS = {entry.estimator: entry.plan for entry in reversed(ALGORITHMS)}


def as_in_a_study(estimator, X, classes=0, layout=None):
    return estimator(random_state=0, **PLANS[estimator](Shape(*X.shape, classes, layout)).settings)


def test_embeddings_follow_waves_that_a_plain_network_misses():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    y = np.sin(6 * X).sum(axis=1)
    model = as_in_a_study(MLPRegressor, X[:1000]).set_params(n_members=1, embedding_frequency=1)
    assert model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9
    assert model.set_params(n_embedded=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) < 0.5


@pytest.mark.parametrize("plan", [plan_mlp, plan_deep_mlp])
@pytest.mark.parametrize("rows", [100, 5000, 10**6])
def test_more_effort_buys_more_training(plan, rows):
    plans = [plan(Shape(rows, 30, 2, effort=effort)) for effort in ("quick", "standard", "thorough")]
    visits = [min(rows, p.max_rows) * p.settings["max_iter"] * p.settings["n_members"] for p in plans]
    assert visits[0] < visits[1] < visits[2]


@pytest.mark.parametrize("pooling", ["max", "average"])
def test_the_cnn_reads_digits(pooling):
    X, y = table("digits", "digit")
    model = as_in_a_study(CNNClassifier, X[:1300], 10, (8, 8, 1)).set_params(pooling=pooling)
    assert model.fit(X[:1300], y[:1300]).score(X[1300:], y[1300:]) > 0.92


@pytest.mark.parametrize(("cell", "share"), [("plain", 1), ("gated", 0.9)])
def test_the_rnn_beats_the_last_value_on_later_sunspots(cell, share):
    series = shared_table("tables/sunspots_monthly.csv")["Sunspots"].to_numpy()
    earlier, later = np.split(np.lib.stride_tricks.sliding_window_view(series, 25), [2236])
    model = as_in_a_study(RNNRegressor, earlier[:, :-1], layout=(24, 1)).set_params(cell=cell)
    errors = model.fit(earlier[:, :-1], earlier[:, -1]).predict(later[:, :-1]) - later[:, -1]
    assert (errors**2).mean() < share * ((later[:, -2] - later[:, -1]) ** 2).mean()


def test_a_studys_mlp_reads_letters_as_well_as_scikit_learns_default():
    X, y = table("letter", "class")
    X = scale(X)
    model = as_in_a_study(MLPClassifier, X[:16000], 26).fit(X[:16000], y[:16000])
    assert model.score(X[16000:], y[16000:]) > 0.96


@pytest.mark.parametrize(
    ("estimator", "layout", "setting"),
    [
        (CNNClassifier, None, "layout.image"),
        (CNNClassifier, (16, 1), "layout.image"),
        (RNNClassifier, (4, 4, 1), "layout.sequence"),
        (RNNRegressor, None, "layout.window"),
    ],
)
def test_a_study_without_the_layout_skips_and_names_the_setting(estimator, layout, setting):
    assert setting in PLANS[estimator](Shape(100, 16, 2, layout)).skip


def test_a_study_skips_the_perceptron_only_on_large_tables():
    assert [bool(plan_perceptron(Shape(rows, 10, 2)).skip) for rows in (500, 50_000)] == [False, True]
