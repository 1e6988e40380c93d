"""Whole classification and regression studies of awkward tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_path
from stages import Stages, findings

from assay import codec
from assay.analyses import analysis_for
from assay.analyses.tuning import race
from assay.data.rows import Rows
from assay.errors import InputError
from assay.predictor import Predictor
from assay.reports import render_report
from assay.study import build_study

CLASSIFIERS = ["naive_bayes", "lda", "logistic", "cart"]
REGRESSORS = ["ols", "ridge", "cart"]


def table(rows=120, measured=False):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    frame["c"] = rng.choice(["p", "q", "r"], rows)
    signal = 2 * frame["a"] + (frame["c"] == "p") + 0.5 * rng.normal(size=rows)
    return frame.assign(y=signal if measured else np.where(signal > signal.median(), "yes", "no"))


def study(frame, **settings):
    return Stages(frame, **{"target": "y", "candidates": ["logistic"], "tune": False, "folds": 3} | settings)


def page(stages):
    return render_report("study", [], stages.sections)["report.html"]


@pytest.mark.parametrize("name", ["watermelon_3.0.csv", "watermelon_2.0_alpha.csv"])
def test_seventeen_rows_run_with_fewer_folds_and_a_warning(name):
    stages = Stages(str(shared_path(f"tables/{name}")), target="好瓜", candidates=CLASSIFIERS)
    assert (len(stages.holdout), len(stages.folds)) == (3, 3)
    assert set(stages.data_findings) == {"too_few_rows", "fewer_folds"}
    assert "编号" not in stages.winner.preparation.features
    assert "纹理" in page(stages)


@pytest.mark.parametrize("measured", [False, True])
def test_the_smallest_table_that_passes_the_checks_runs(measured):
    stages = study(table(8, measured), candidates=REGRESSORS if measured else CLASSIFIERS, tune=True)
    assert np.isfinite([standing.mean(stages.analysis.scoring.metric) for standing in stages.standings]).all()
    assert " nan" not in stages.evaluation.summary()
    assert page(stages)


def test_a_class_with_one_row_is_learned_and_never_scored():
    frame = table()
    frame.loc[5, "y"] = "odd"
    stages = study(frame, candidates=CLASSIFIERS, tune=True)
    assert not any(5 in rows.positions for rows in [stages.holdout, *(scored for _, scored in stages.folds)])
    assert stages.winner.estimator.classes_.tolist() == ["no", "odd", "yes"]
    assert stages.block("Confusion matrix").frame.sum(axis=1).to_dict()["odd"] == 0


def test_a_sample_of_the_rows_keeps_every_class():
    frame = table(600)
    frame.loc[5, "y"] = "odd"
    trained = study(frame, sample={"logistic": 20}).trained["logistic"]
    assert trained.model.estimator.classes_.tolist() == ["no", "odd", "yes"]
    assert "sampled" in findings(trained.blocks)


@pytest.mark.parametrize(
    ("rows", "change", "code"),
    [(0, {}, "no_rows"), (40, {"y": "yes"}, "one_class"), (40, {"y": np.nan}, "no_target")],
)
def test_an_unusable_target_fails_a_critical_check(rows, change, code):
    from assay.expectations.validation import check_table

    analysis = analysis_for(build_study(None, {"target": "y", "kind": "classify"}))
    data = analysis.read(table().iloc[:rows].assign(**change))
    outcomes = check_table(Rows.all(data, analysis.study))[0]
    first = next(outcome.finding for outcome in outcomes if outcome.finding)
    assert (first.code, first.severity) == (code, "critical")


@pytest.mark.parametrize(
    ("values", "kind", "stated"),
    [
        ([1, 2, 3], "classify", True),
        ([0.5, 1.5], "classify", True),
        ([2.5, 5.0, 10.0, 40.0], "regress", True),
        (range(1, 27), "regress", True),
        (np.arange(120) / 7, "regress", False),
    ],
)
def test_the_kind_is_inferred_and_a_doubtful_guess_is_stated(values, kind, stated):
    stages = study(table().assign(y=np.resize(values, 120)), candidates=["cart"])
    assert (stages.study.kind, "kind_inferred" in findings(stages.table.findings)) == (kind, stated)


@pytest.mark.parametrize("labels", [[1, 2], [0.5, 1.5], [False, True], ["是", "否"]])
def test_predictions_come_in_the_users_own_labels(labels):
    frame = table()
    frame["y"] = frame["y"].map(dict(zip(["no", "yes"], labels, strict=True)))
    predictions = Predictor(study(frame.assign(y=frame["y"].where(frame.index > 0))).saved).predict(frame)
    assert (predictions["prediction"].astype(str) == frame["y"].astype(str)).mean() > 0.8
    assert set(predictions) == {"prediction", "problem", *(f"probability_{label}" for label in labels)}


def test_the_kind_can_be_overridden():
    stages = study(table().assign(y=[1, 2, 3] * 40), kind="regress", candidates=["ols"])
    assert stages.trained["baseline"].model.estimator.mean_ == pytest.approx(2, abs=0.1)


def test_a_measured_target_stored_as_text_is_read_as_numbers():
    frame = table(measured=True)
    expected = study(frame, candidates=["ols"]).evaluation.holdout
    as_text = frame.assign(y=frame["y"].map(repr))
    for settings in ({}, {"kind": "regress", "columns": {"y": {"type": "text"}}}):
        assert study(as_text, candidates=["ols"], **settings).evaluation.holdout == pytest.approx(expected)


def test_ids_free_text_and_columns_without_variation_are_not_features_and_names_stay_aligned():
    frame = table(measured=True)
    extra = {"row": np.arange(120), "same": 1.0, "blank": np.nan}
    extra["customer"] = [f"C{number:05}" for number in np.random.default_rng(0).permutation(120)]
    extra["remark"] = [
        f"The caller asked about order {n} and hung up after {n % 7} minutes" for n in range(120)
    ]
    stages = study(pd.DataFrame(extra).join(frame), candidates=["ols"], columns={"remark": {"role": "text"}})
    estimator = stages.winner.estimator
    assert stages.winner.preparation.features == ["a", "b", "c"]
    slopes = dict(zip(estimator.feature_names_in_, estimator.coef_, strict=True))
    assert slopes == pytest.approx({"a": 2, "b": 0, "c=q": -1, "c=r": -1}, abs=0.3)
    said = " ".join([*stages.notes, *(finding.message for finding in stages.data_findings.values())])
    assert all(repr(name) in said for name in extra if name != "remark")


def test_markup_in_names_and_values_stays_text():
    names = {"a": "<b>cost</b> [$, %]", "b": "{x} $a$", "c": "=1+1", "y": "<i>{y}"}
    frame = table().replace({"p": "<script>", "yes": "<b>yes", "no": "{no}"}).rename(columns=names)
    html = page(study(frame, target="<i>{y}", candidates=CLASSIFIERS))
    assert "&lt;b&gt;cost&lt;/b&gt; [$, %]" in html and "&lt;b&gt;yes" in html
    assert "<b>cost" not in html and "<b>yes" not in html and "<i>{y}" not in html
    assert html.count("<script>") == page(study(table())).count("<script>")


@pytest.mark.parametrize("change", ["a = 1e9 + a * 1e-3", "a = a * 1e300"])
def test_a_huge_offset_or_scale_changes_no_score(change):
    plain, changed = (study(frame, candidates=CLASSIFIERS) for frame in (table(), table().eval(change)))
    scores = [{one.model: one.mean("accuracy") for one in stages.standings} for stages in (plain, changed)]
    assert scores[1] == pytest.approx(scores[0], abs=0.011)
    assert page(changed)


def test_infinite_values_are_named_and_do_not_reach_a_model():
    frame = table()
    frame.loc[[3, 4, 50], "b"] = [np.inf, -np.inf, np.inf]
    stages = study(frame)
    assert any("'b'" in note for note in stages.notes)
    assert stages.evaluation.holdout["accuracy"] > 0.8


def test_ten_thousand_categories_become_a_bounded_number_of_columns():
    frame = table(30_000, measured=True).assign(c=[f"k{n % 10_000}" for n in range(30_000)])
    stages = study(frame, candidates=["ols"], columns={"c": {"role": "feature"}})
    assert stages.trained["ols"].model.estimator.n_features_in_ == 2 + 49
    assert "target_leak" not in stages.data_findings


def test_more_columns_than_rows_run_with_the_undefined_tests_withheld():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 60))).add_prefix("x")
    stages = study(wide.join(table(30, measured=True)), candidates=["ols", "ridge"])
    assert stages.trained["ols"].model.estimator.summary().coefficients["p_value"].isna().all()
    assert page(stages)


def test_separation_and_redundant_terms_are_findings_of_the_study():
    separated = study(table().assign(y=lambda frame: np.where(frame["a"] > 0, "yes", "no")))
    assert "withheld" in findings(separated.trained["logistic"].blocks)["separation"].message
    frame = table(measured=True)
    plain, copied = (study(one, candidates=["ols"]) for one in (frame, frame.assign(twin=frame["a"])))
    assert any("'twin'" in one.message for one in findings(copied.trained["ols"].blocks).values())
    assert copied.evaluation.holdout == pytest.approx(plain.evaluation.holdout)


@pytest.mark.parametrize(
    "prepare",
    [
        {"outliers": "clip", "select": 2, "balance": "smote", "stable": True},
        {"outliers": "flag", "indicator": True, "discretize": "mdl", "balance": "weights"},
        {"outliers": "drop", "extract": "svd", "balance": "over"},
    ],
)
@pytest.mark.parametrize("columns", [["a", "b", "c"], ["c"], ["day"]])
def test_every_step_runs_on_any_mix_of_columns_and_is_saved_with_the_model(prepare, columns, tmp_path):
    frame = table().assign(day=pd.to_datetime(np.arange(120) * 37 % 50, unit="D"))[[*columns, "y"]]
    frame.iloc[::11, 0] = None
    stages = study(frame, candidates=["lda", "cart"], prepare=prepare, folds=2)
    model = stages.trained["lda"].model
    codec.save(model, tmp_path / "model.json")
    assert codec.load(tmp_path / "model.json").prepare(stages.holdout).equals(model.prepare(stages.holdout))
    assert stages.block("Confusion matrix").frame.sum(axis=None) == 24
    assert stages.explored


def test_steps_that_need_classes_are_refused_in_a_regression():
    with pytest.raises(InputError, match=r"prepare\.balance needs classes"):
        _ = study(table(measured=True), candidates=["ols"], prepare={"balance": "smote"}).preprocessed


def test_a_time_split_survives_an_early_fold_of_one_class_and_a_class_that_comes_late():
    frame = table(200).assign(t=np.arange(200))
    frame.loc[:60, "y"], frame.loc[190:, "y"] = "no", "new"
    stages = study(frame, split={"time": "t"}, candidates=CLASSIFIERS, tune=True)
    assert stages.split.holdout.tolist() == list(range(160, 200))
    first = (stages.folds[0][1].labels == "no").mean()
    assert_allclose([standing.scores("accuracy")[0] for standing in stages.standings], first)
    assert stages.block("Scores by class").frame.loc["new", ["Rows", "Recall"]].tolist() == [10, 0]


def test_a_split_that_leaves_one_class_to_learn_from_is_refused():
    with pytest.raises(InputError, match="every training row has the same 'y'"):
        study(table().assign(t=np.arange(120), y=["no"] * 110 + ["yes"] * 10), split={"time": "t"})


def test_a_metric_that_the_hold_out_cannot_give_is_said_to_be_undefined():
    frame = table().assign(t=np.arange(120))
    frame.loc[90:, "y"] = "no"
    assert "undefined" in study(frame, split={"time": "t"}, metric="roc_auc").evaluation.summary()


def test_a_loss_matrix_moves_the_threshold_and_picks_by_cost():
    stages = study(table(), loss={"yes": {"no": 9}})
    said = Predictor(stages.saved).predict(table())
    assert (said["prediction"] == "yes").equals(said["probability_yes"] > 0.1)
    counts = stages.block("Confusion matrix").frame
    cost = (9 * counts.loc["yes", "no"] + counts.loc["no", "yes"]) / 24
    assert stages.evaluation.holdout["expected_cost"] == pytest.approx(cost)


def test_prediction_matches_columns_by_name_and_counts_unseen_categories():
    frame = table()
    predictor = Predictor(study(frame).saved)
    assert predictor.predict(frame[["c", "b", "a"]].assign(extra=1)).equals(predictor.predict(frame))
    with pytest.raises(InputError, match="'b'"):
        predictor.predict(frame.drop(columns="b"))
    frame.loc[:2, "c"] = "new"
    assert predictor.predict(frame).drop(columns="problem").notna().all(axis=None)
    assert "3 rows" in findings(predictor.findings)["new_categories"].message


def test_tuning_drops_the_worse_half_each_round_and_the_first_setting_wins_a_tie():
    space, asked = [{"v": value} for value in (1, 5, 2, 5, 3, 4)], []

    def score_each(settings, learned, scored):
        asked.append([one["v"] for one in settings])
        return asked[-1]

    assert race(space, [(None, range(200))] * 3, score_each, float)[0] == 1
    assert asked == [[1, 5, 2, 5, 3, 4], [5, 5, 4], [5, 5]]
