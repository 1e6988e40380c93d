"""Calibration, the blend, thresholds, ranges and the target's scale, against known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from shared_data import shared_path
from sklearn.linear_model import LogisticRegression
from stages import Stages, findings

from assay import tasks
from assay.analyses.classify.calibration import fit_calibration
from assay.errors import InputError
from assay.predictor import Predictor

QUICK = {"target": "y", "tune": False, "folds": 3}


def events(rows, offset=-3.0, seed=0):
    """With each row's true probability."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    truth = expit(offset + 1.5 * frame["a"] - frame["b"]).to_numpy()
    return frame.assign(y=np.where(rng.random(rows) < truth, "yes", "no")), truth


def predicted(stages, frame):
    return Predictor(stages.saved).predict(frame.drop(columns="y"))


def test_calibration_is_a_logistic_regression_on_the_log_odds_and_leaves_true_probabilities_alone():
    frame, truth = events(5_000)
    y, overconfident = (frame["y"] == "yes").to_numpy(int), expit(2 * logit(truth) + 1)
    given = np.column_stack([1 - overconfident, overconfident])
    peer = LogisticRegression(C=np.inf).fit(logit(overconfident)[:, None], y)
    expected = peer.predict_proba(logit(overconfident)[:, None])
    np.testing.assert_allclose(fit_calibration(given, y, False).apply(given), expected, atol=0.015)
    assert fit_calibration(np.column_stack([1 - truth, truth]), y, False) is None


@pytest.mark.parametrize(
    ("model", "balance"),
    [
        ("perceptron", "none"),
        ("adaboost", "none"),
        ("svm", "none"),
        ("logistic", "weights"),
        ("lda", "smote"),
    ],
)
def test_every_classifier_gives_the_true_rate(model, balance):
    stages = Stages(events(2_500)[0], candidates=[model], prepare={"balance": balance}, **QUICK)
    fresh, truth = events(4_000, seed=1)
    given = predicted(stages, fresh)["probability_yes"]
    assert given.mean() == pytest.approx(truth.mean(), abs=0.025)


def test_balancing_does_not_count_twice_under_a_loss_matrix():
    settings = {"candidates": ["logistic"], "prepare": {"balance": "weights"}, "loss": {"yes": {"no": 4}}}
    fresh, truth = events(4_000, seed=1)
    flagged = predicted(Stages(events(2_500)[0], **settings, **QUICK), fresh)["prediction"] == "yes"
    assert flagged.mean() == pytest.approx(np.mean(truth > 0.2), abs=0.03)


@pytest.mark.parametrize("wish", [{"share": 0.1}, {"recall": 0.8}, {"precision": 0.5}])
def test_a_threshold_delivers_its_wish_on_fresh_rows(wish):
    stages = Stages(events(6_000)[0], candidates=["logistic"], decide=wish, **QUICK)
    fresh = events(20_000, seed=1)[0]
    flagged, positive = predicted(stages, fresh)["prediction"] == "yes", fresh["y"] == "yes"
    delivered = {
        "share": flagged.mean(),
        "recall": flagged[positive].mean(),
        "precision": positive[flagged].mean(),
    }
    ((name, wanted),) = wish.items()
    assert delivered[name] == pytest.approx(wanted, abs=0.02 if name == "share" else 0.05)


def test_a_rare_class_is_flagged_by_default_and_an_impossible_wish_is_named():
    frame = events(4_000, offset=-5.5)[0]
    stages = Stages(frame, candidates=["logistic"], **QUICK)
    assert (
        stages.evaluation.holdout["recall"] > 0.15
        and "no_better_than_baseline" not in stages.verdict_findings
    )
    noise = frame.assign(y=np.roll(frame["y"], 7))
    assert (
        "precision_unreachable"
        in Stages(noise, candidates=["lda"], decide={"precision": 0.9}, **QUICK).verdict_findings
    )
    with pytest.raises(InputError, match="Did you mean 'yes'"):
        Stages(frame, decide={"positive": "yess"}, **QUICK)


def test_the_blend_beats_members_that_each_see_half_of_the_truth():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_500, 6))).add_prefix("x")
    frame["y"] = frame.iloc[:, 1:].sum(axis=1) + 3 * (frame["x0"].abs() > 0.7) + rng.normal(size=1_500)
    stages = Stages(frame, candidates=["ols", "cart", "blend"], **QUICK)
    assert stages.evaluation.winner == "blend" and stages.saved.model.rows == 1_500
    members = [weight * model.estimate(frame) for weight, model in stages.saved.model.members]
    np.testing.assert_allclose(predicted(stages, frame)["prediction"], sum(members))
    assert not np.isnan(stages.evaluation.predictions).any()


def test_choosing_weights_among_many_useless_members_flatters_no_score():
    stages = Stages(
        events(150, offset=0)[0].assign(y=np.arange(150.0) % 7), kind="regress", candidates=["ols"], **QUICK
    )
    rows, folds, baseline = stages.training, stages.split.folds, stages.trained["baseline"].model
    honest, flattered = [], []
    for seed in range(12):
        noise = np.random.default_rng(seed).normal(3, 2, size=(60, len(rows)))
        mix = stages.analysis.fitting.blend(
            dict(zip(map(str, range(60)), noise, strict=True)), baseline, rows, folds
        )
        honest.append(np.mean((mix.predictions - rows.labels) ** 2))
        whole = sum(weight * noise[int(name)] for name, weight in mix.weights.items())
        flattered.append(np.mean((whole - rows.labels) ** 2))
    assert np.mean(flattered) < rows.labels.var() < np.mean(honest)


def prices(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"size": rng.normal(size=rows), "risky": rng.choice(["no", "yes"], rows)})
    noise = np.where(frame["risky"] == "yes", 0.6, 0.15) * rng.normal(size=rows)
    return frame.assign(y=np.exp(4 + frame["size"] + noise))


def test_a_skewed_target_is_learned_as_its_logarithm_with_ranges_that_cover_each_half():
    stages = Stages(prices(3_000, 0), target="y", candidates=["ridge"], folds=3)
    fresh = prices(20_000, 1)
    answers = predicted(stages, fresh)
    # The true median's error is the least possible.
    best = (fresh["y"] - np.exp(4 + fresh["size"])).abs().mean()
    assert answers["lower"].min() >= 0 and (fresh["y"] - answers["prediction"]).abs().mean() < 1.1 * best
    covered = fresh["y"].between(answers["lower"], answers["upper"])
    halves = covered.groupby(answers["prediction"] > answers["prediction"].median()).mean()
    assert covered.mean() == pytest.approx(0.9, abs=0.03) and halves.between(0.85, 0.95).all()
    widths = ((answers["upper"] - answers["lower"]) / answers["prediction"]).groupby(fresh["risky"]).median()
    assert widths["yes"] > 2 * widths["no"]


def test_a_costly_candidate_that_is_far_behind_drops_out_unless_it_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(6_500, 8))).add_prefix("x")
    frame["y"] = np.sign(frame["x0"] - 0.5) + 0.01 * rng.normal(size=len(frame))
    for candidates, drops_out in ((None, True), (["svr"], False)):
        stages = Stages(frame, candidates=candidates, effort="quick", **QUICK)
        stages.produce("cross-validate:svr")
        assert ("sampled" in findings(stages.outputs.get(tasks.CrossValidated).blocks)) == drops_out


def test_without_a_hold_out_every_row_is_learned_and_no_score_is_claimed():
    melons = str(shared_path("tables/watermelon_2.0.csv"))
    stages = Stages(melons, target="好瓜", candidates=["id3"], split={"holdout": 0})
    assert (stages.saved.model.rows, stages.evaluation.holdout) == (17, {})
    xor = pd.DataFrame({"a": list("0011"), "b": list("0101"), "y": ["no", "yes", "yes", "no"]})
    stages = Stages(xor, target="y", candidates=["cls"], split={"holdout": 0})
    assert predicted(stages, xor)["prediction"].tolist() == xor["y"].tolist()
