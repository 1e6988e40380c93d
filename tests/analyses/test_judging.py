"""Metrics, their intervals, the paired test, and the experiments on the winner."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from stages import Stages, findings

from assay.analyses import analysis_for, tuning
from assay.analyses.comparing import corrected_t_test
from assay.analyses.metrics import METRICS, Outcomes, interval
from assay.analyses.records import FoldScores, Standing
from assay.analyses.supervised import comparison
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.study import Study, build_study


def rows_of(count, groups=None):
    frame = pd.DataFrame({"g": np.arange(count) if groups is None else groups})
    settings = {} if groups is None else {"split": {"group": "g"}}
    return Rows.all(Dataset(frame, [], []), build_study(None, settings))


def line(rows=300, noise=1.0, columns=3):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=3 * frame.iloc[:, -1] + frame["x1"] + noise * rng.normal(size=rows))


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_metrics_match_scikit_learn_with_tied_probabilities(classes):
    rng = np.random.default_rng(0)
    truth, shares = rng.integers(classes, size=200), rng.integers(1, 4, (200, classes)).astype(float)
    shares /= shares.sum(axis=1, keepdims=True)
    said = shares.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "error_rate": metrics.zero_one_loss(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "f1_macro": metrics.f1_score(truth, said, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, shares[:, 1] if classes == 2 else shares, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, shares),
        "brier": metrics.brier_score_loss(truth, shares),
        "precision": metrics.precision_score(truth, said, average="macro"),
        "recall": metrics.recall_score(truth, said, average="macro"),
        "average_precision": metrics.average_precision_score(np.eye(classes)[truth], shares),
    }
    assert {name: METRICS[name](Outcomes(truth, said, shares)) for name in expected} == pytest.approx(
        expected
    )


def test_the_metrics_of_one_class_and_of_relative_errors_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, predicted = rng.integers(3, size=(2, 200))
    shares = rng.dirichlet(np.ones(3), 200).round(1)
    outcomes = Outcomes(truth, predicted, shares, positive=2)
    expected = metrics.precision_recall_fscore_support(truth == 2, predicted == 2, average="binary")[:3]
    assert_allclose([METRICS[name](outcomes) for name in ("precision", "recall", "f1")], expected)
    area = metrics.average_precision_score(truth == 2, shares[:, 2])
    assert_allclose(METRICS["average_precision"](outcomes), area)
    pair = rng.lognormal(size=(2, 50))
    assert_allclose(METRICS["mape"](Outcomes(*pair)), metrics.mean_absolute_percentage_error(*pair))
    assert_allclose(METRICS["rmsle"](Outcomes(*pair)), metrics.root_mean_squared_log_error(*pair))


def test_f1_counts_a_class_that_is_only_predicted_and_not_one_that_is_absent():
    truth, said = np.array([0, 0, 3, 3]), np.array([0, 1, 3, 3])
    assert_allclose(
        METRICS["f1_macro"](Outcomes(truth, said)), metrics.f1_score(truth, said, average="macro")
    )


def test_a_regression_studys_scores_are_those_of_scikit_learn_on_the_same_rows():
    frame = line()
    stages = Stages(frame, target="y", candidates=["ols"])

    def scores(learned, scored):
        model = LinearRegression().fit(learned.X, learned.y)
        pair = frame["y"].iloc[scored.positions], model.predict(scored.X)
        functions = [metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score]
        return pytest.approx(dict(zip(["rmse", "mae", "r2"], [f(*pair) for f in functions], strict=True)))

    holdout = {name: stages.evaluation.holdout[name] for name in ("rmse", "mae", "r2")}
    assert holdout == scores(stages.training, stages.holdout)
    assert [fold.validation for fold in stages.standings[0].folds] == [scores(*fold) for fold in stages.folds]


@pytest.mark.parametrize("right", [0, 13, 20])
def test_the_interval_of_accuracy_is_wilsons(right):
    outcomes = Outcomes(np.ones(20, int), (np.arange(20) < right).astype(int))
    ends = interval("accuracy", outcomes, rows_of(20), np.random.default_rng(0))
    assert_allclose(ends, stats.binomtest(right, 20).proportion_ci(method="wilson"), atol=1e-12)


@pytest.mark.parametrize("count", [400, 20_000])
def test_the_bootstrap_interval_of_a_mean_error_is_the_t_interval(count):
    rng = np.random.default_rng(0)
    errors = rng.uniform(0, 2, count)
    low, high = interval("mae", Outcomes(errors, np.zeros(count)), rows_of(count), rng)
    assert low < errors.mean() < high
    assert_allclose(high - low, np.ptp(stats.ttest_1samp(errors, 0).confidence_interval()), rtol=0.12)


@pytest.mark.parametrize(("count", "tails"), [(25, 1e6), (200, 8)])
def test_the_interval_of_rmse_covers_the_truth_with_normal_or_heavy_tailed_errors(count, tails):
    rng, rows = np.random.default_rng(0), rows_of(count)
    samples = rng.standard_t(tails, (1_000, count)) / stats.t.std(tails)
    ends = [interval("rmse", Outcomes(errors, np.zeros(count)), rows, rng) for errors in samples]
    assert 920 <= sum(low <= 1 <= high for low, high in ends) <= 980


@pytest.mark.parametrize("count", [40, 200])
def test_the_interval_of_rmse_covers_the_truth_with_lognormal_errors(count):
    rng, rows, errors = np.random.default_rng(0), rows_of(count), stats.lognorm(1)
    samples = (errors.rvs((1_000, count), rng) - errors.mean()) / errors.std()
    ends = [interval("rmse", Outcomes(sample, np.zeros(count)), rows, rng) for sample in samples]
    assert sum(low <= 1 <= high for low, high in ends) >= 900


def with_a_rare_class(count, rng):
    """About 3% are positive, and a fifth of those are caught."""
    chance = special.expit(1.5 * rng.normal(size=count) - 4.5)
    truth, shares = (rng.random(count) < chance).astype(int), np.column_stack([1 - chance, chance])
    return Outcomes(truth, (chance > 0.2).astype(int), shares, positive=1)


@pytest.mark.parametrize("name", ["balanced_accuracy", "f1"])
def test_intervals_cover_the_truth_when_a_class_is_rare(name):
    rng, rows = np.random.default_rng(0), rows_of(100)
    true = METRICS[name](with_a_rare_class(200_000, rng))
    ends = [interval(name, with_a_rare_class(100, rng), rows, rng) for _ in range(30)]
    assert np.mean([low <= true <= high for low, high in ends]) >= 0.9


def test_the_interval_of_recall_is_near_clopper_and_pearsons():
    truth = (np.arange(5_000) < 20).astype(int)
    outcomes = Outcomes(truth, np.zeros(5_000, int), positive=1)
    ends = interval("recall", outcomes, rows_of(5_000), np.random.default_rng(0))
    assert_allclose(ends, stats.binomtest(0, 20).proportion_ci(), atol=0.04)


def test_a_tuning_table_ticks_the_best_mean_although_the_first_round_is_the_easiest():
    rounds = iter([[1.0, 1.1, 1.2, 1.3], [2.0, 2.1], [2.0, 2.1]])
    space = [{"alpha": alpha} for alpha in range(4)]
    best, scores = tuning.race(space, [(None, range(200))] * 3, lambda *_: next(rounds), lambda error: -error)
    frame = tuning.race_table(space, best, scores, "rmse").frame
    assert frame.iloc[:, -2].idxmin() == frame["Chosen"].tolist().index("✓") == 0


def test_the_right_model_of_a_noisy_target_is_not_called_underfit():
    stages = Stages(line(80, noise=8.0), target="y", candidates=["ols", "cart"], tune=False)
    assert stages.block("Training against validation").frame.at["ols", "Fit"] == "balanced"


def test_copies_within_a_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    errors, groups = rng.uniform(0, 2, 30), np.repeat(np.arange(30), 20)
    ends = interval("mae", Outcomes(errors[groups], np.zeros(600)), rows_of(600, groups), rng)
    assert_allclose(np.ptp(ends), np.ptp(stats.ttest_1samp(errors, 0).confidence_interval()), rtol=0.15)


def test_a_perfect_score_or_a_handful_of_rows_claims_no_certainty():
    truth, rng = np.arange(10) % 2, np.random.default_rng(0)
    assert interval("f1_macro", Outcomes(truth, truth), rows_of(10), rng)[0] < 0.7
    assert np.isnan(interval("rmse", Outcomes(np.ones(3), np.arange(3.0)), rows_of(3), rng)).all()


def test_the_corrected_test_is_the_paired_t_test_with_nadeau_and_bengios_variance():
    differences = np.array([0.03, 0.01, 0.04, -0.01, 0.02])
    plain = stats.ttest_1samp(differences, 0)
    assert_allclose(corrected_t_test(differences, 0), plain.pvalue)
    assert_allclose(corrected_t_test(differences, 1 / 4), 2 * stats.t.sf(plain.statistic / 1.5, 4))


def test_one_row_more_in_each_of_three_tiny_folds_is_not_significant():
    assert corrected_t_test(np.full(3, 0.25), 0.5, step=0.25) > 0.05
    assert corrected_t_test(np.zeros(5), 0.25) == 1


def test_fits_are_called_overfit_underfit_or_balanced():
    loose = {"cart": {"min_samples_leaf": 1, "ccp_share": 0.0}, "ridge": {"alpha": 1e6}}
    stages = Stages(line(600), target="y", candidates=["ols", "ridge", "cart"], models=loose, tune=False)
    table = stages.block("Training against validation").frame
    assert table["Fit"].to_dict() == {
        "ols": "balanced",
        "cart": "overfit",
        "ridge": "underfit",
        "baseline": "underfit",
    }
    assert (table["p_value"].iloc[1:] < 0.01).all()
    assert stages.verdict_findings == {}


def test_a_winner_that_overfits_or_has_a_simpler_equal_is_pointed_out():
    stages = Stages(line(100, 1.5, columns=40), target="y", candidates=["ols"])
    assert "overfit" in stages.verdict_findings
    twins = Stages(line(), target="y", candidates=["ols", "ridge"], models={"ridge": {"alpha": 0.01}})
    assert "'ols'" in doubts_about(twins, "ridge")[1]["simpler_model_as_good"].message


def doubts_about(stages, winner):
    standings = sorted(stages.standings, key=lambda standing: standing.model != winner)
    evidence = SimpleNamespace(standings=standings, folds=stages.split.folds, training=stages.training)
    compared = comparison.compare(stages.analysis.scoring, evidence)
    return compared, findings(comparison.doubts(stages.analysis.scoring, compared))


@pytest.mark.parametrize(
    ("blend", "winner"), [([1.2, 0.8, 1.1, 0.95, 1.05], "blend"), ([9.0, 0.8, 1.1, 0.95, 1.05], "ridge")]
)
def test_the_blend_wins_a_close_race_but_not_with_one_ruinous_fold(blend, winner):
    errors = {"ridge": [1.1, 0.9, 1.0, 1.0, 1.0], "blend": blend, "baseline": [50.0] * 5}
    errors |= dict.fromkeys(["cart", "svr", "mlp"], [5.0] * 5)
    standings = [
        Standing(name, "ok", folds=[FoldScores({"rmse": error}, {}) for error in folds])
        for name, folds in errors.items()
    ]
    judging = analysis_for(Study(kind="regress", target="y")).judging
    assert judging.rank(standings)[0].model == winner


def test_an_erratic_model_is_not_offered_as_the_winners_equal():
    stages = Stages(line(), target="y", candidates=["ols", "ridge"], tune=False)
    ols = next(standing for standing in stages.standings if standing.model == "ols")
    ols.folds[0].validation["rmse"] = 12.0
    compared, doubts = doubts_about(stages, "ridge")
    assert compared.at["ols", "p_value"] > 0.05 and doubts == {}


def test_the_learning_curve_closes_on_the_noise_from_both_sides():
    stages = Stages(line(1_000, columns=40), target="y", candidates=["ols"])
    training, validation = stages.block("Learning curve").lines
    assert training.x.tolist() == [64, 160, 320, 640]
    assert training.y[0] < 0.8 and validation.y[0] > 1.3
    assert_allclose([training.y[-1], validation.y[-1]], 1, atol=0.12)


def test_the_verdict_gives_large_scores_without_an_exponent():
    frame = line().assign(y=lambda frame: 50_000 * frame["y"])
    stages = Stages(frame, target="y", candidates=["ols"])
    assert f"rmse is {round(stages.evaluation.holdout['rmse'], -3):,.0f} (95%" in stages.evaluation.summary()
