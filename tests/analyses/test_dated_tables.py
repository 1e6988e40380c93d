"""Tables with a date: when they are split by it, and how models then follow the calendar and the trend."""

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_path
from stages import Stages

from assay.analyses.supervised.dating import time_that_matters
from assay.data.reading import read_table
from assay.errors import InputError
from assay.predictor import Predictor
from assay.study import build_study


def hires(days=640, seed=0):
    """Hires grow by 6 a day, follow the temperature, and fall by 600 at weekends. The noise is 200."""
    rng, day = np.random.default_rng(seed), np.arange(days)
    dates = pd.date_range("2011-01-01", periods=days)
    temperature = 15 - 10 * np.cos(2 * np.pi * day / 365.25) + rng.normal(0, 3, days)
    count = 1500 + 6 * day + 90 * temperature - 600 * (dates.day_of_week >= 5) + rng.normal(0, 200, days)
    return pd.DataFrame({"day": dates, "temperature": temperature, "hires": count})


def detected(frame, kind="regress"):
    study = build_study(None, {"target": frame.columns[-1], "kind": kind})
    return time_that_matters(read_table(frame), study)[0]


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_target_that_moves_with_the_date_is_scored_on_the_latest_rows(shuffled):
    stages = Stages(hires().sample(frac=1, random_state=0) if shuffled else hires(), target="hires")
    assert (stages.study.split.time, stages.study.split.method) == ("day", "time")
    assert "split_by_time" in stages.data_findings
    assert "target_leak" not in stages.data_findings
    for train, validation in [*stages.folds, (stages.training, stages.holdout)]:
        assert train.column("day").max() < validation.column("day").min()


def test_none_keeps_a_random_split():
    stages = Stages(hires(), target="hires", split={"time": "none"})
    assert stages.study.split.method == "random"
    assert stages.holdout.column("day").min() < stages.training.column("day").median()


def test_timeless_tables_keep_their_random_split():
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows := int(rng.choice([40, 200, 1500]))))
        y = np.exp(x + rng.normal(size=rows))
        frame = pd.DataFrame(
            {"day": pd.date_range("2020", periods=rows), "x": x, "y": y > 2 if seed % 2 else y}
        )
        found.append(detected(frame, "classify" if seed % 2 else "regress"))
    assert found.count("day") <= 1


@pytest.mark.parametrize(("name", "is_sorted"), [("出生日期", True), ("DateOfBirth", True), ("d", False)])
def test_a_date_of_birth_is_no_time_although_age_matters(name, is_sorted):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 60 * 365, 800)
    frame = pd.DataFrame(
        {name: np.datetime64("1940-01-01") + days.astype("m8[D]"), "y": days + rng.normal(0, 3000, 800)}
    )
    assert detected(frame.sort_values(name, ignore_index=True) if is_sorted else frame) is None


@pytest.mark.parametrize("change", ["hidden drift", "reversed effect", "class share"])
def test_changes_other_than_a_plain_trend_are_found(change):
    rng, late = np.random.default_rng(0), np.linspace(0, 1, 600)
    x, noise = rng.normal(size=(2, 600))
    y = {
        "hidden drift": 20 * x + 3 * late + noise,
        "reversed effect": x * (2 - 4 * late) + noise,
        "class share": x + noise + 3 * late > 1.5,
    }[change]
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=600), "x": x, "y": y})
    assert detected(frame, "classify" if y.dtype == bool else "regress") == "day"


def test_the_latest_rows_play_no_part_in_choosing_the_split():
    y = np.random.default_rng(0).normal(size=500) + 50 * (np.arange(500) > 400)
    assert detected(pd.DataFrame({"day": pd.date_range("2020", periods=500), "y": y})) is None


def test_a_row_without_its_date_is_left_out_and_the_split_stays_by_time():
    frame = hires()
    frame.loc[7, "day"] = pd.NaT
    stages = Stages(frame, target="hires")
    assert 7 not in stages.split.all_rows
    assert "1 row" in stages.data_findings["undated_rows"].message


@pytest.mark.parametrize(("name", "most"), [("ols", 260), ("forest", 330)])
def test_models_follow_the_trend_and_the_weekday_beyond_their_rows(name, most):
    whole = hires(730)
    stages = Stages(whole[:640], target="hires", candidates=[name], folds=2)
    predicted = Predictor(stages.saved).predict(whole[640:].drop(columns="hires"))
    assert predicted["day"].tolist() == whole["day"][640:].tolist()
    assert np.sqrt(np.mean((predicted["prediction"] - whole["hires"][640:]) ** 2)) < most


def test_the_baseline_is_the_recent_value_of_the_same_weekday():
    dates = pd.date_range("2020-01-06", periods=200)
    frame = pd.DataFrame({"day": dates, "y": np.arange(200) / 10 + 100.0 * dates.day_of_week})
    stages = Stages(frame, target="y", split={"time": "day"}, candidates=["ols"], folds=2)
    first_week = stages.holdout.take(np.arange(7))
    np.testing.assert_allclose(stages.trained["baseline"].model.estimate(first_week.X), frame["y"][153:160])
    assert "on the same weekday" in stages.evaluation.summary()


def test_a_repeated_id_that_the_target_follows_is_scored_by_group_too():
    source = str(shared_path("faults/grouped.csv"))
    finding = Stages(source, target="y", candidates=["forest"], folds=2).verdict_findings["repeated_id"]
    assert "split.group=g" in finding.remedy
    shuffled = pd.read_csv(source).assign(g=lambda frame: np.random.default_rng(0).permutation(frame["g"]))
    assert "repeated_id" not in Stages(shuffled, target="y", candidates=["cart"], folds=2).verdict_findings


def test_smoothing_is_refused_outside_a_forecast():
    with pytest.raises(InputError, match=r"layout\.horizon"):
        Stages(hires(), target="hires", candidates=["smoothing"])
