"""Studies under `layout.horizon`."""

import numpy as np
import pandas as pd
import pytest
from stages import Stages, table_in
from statsmodels.tsa import holtwinters

from assay.analyses.forecast.backtests import backtest, learn_step_ranges
from assay.analyses.forecast.clock import Clock
from assay.analyses.forecast.features import Features
from assay.analyses.forecast.fitting import fold_backtests
from assay.analyses.forecast.forecasters import forecast
from assay.analyses.forecast.history import Timeline, history_of
from assay.analyses.forecast.patterns import find_pattern, find_season
from assay.analyses.promotion.contenders import Contender
from assay.analyses.promotion.decision import Champion, challenge
from assay.errors import InputError
from assay.models import ExponentialSmoothing
from assay.predictor import Predictor
from assay.reports.page import render_report

WEEK = np.array([0, 2, 4, 6, 20, 30, -10])


def shop(days=214, seed=0, size=1):
    """A trend, a week, noise of 2, and 25 more under a promotion. Visitors follow the day's sales."""
    rng, day = np.random.default_rng(seed), np.arange(days)
    promotion = (rng.random(days) < 0.25).astype(int)
    sales = size * (100 + 0.3 * day + WEEK[day % 7] + 25 * promotion + rng.normal(0, 2, days))
    dates = pd.date_range("2024-01-01", periods=days)
    return pd.DataFrame(
        {"day": dates, "promotion": promotion, "visitors": 3 * sales + rng.normal(size=days), "sales": sales}
    )


def blanked(frame, rows=14, columns=("sales", "visitors")):
    frame = frame.copy()
    frame.loc[frame.index[-rows:], [name for name in columns if name in frame]] = np.nan
    return frame


def study(frame, horizon=14, models=("ridge",), layout=None, **settings):
    layout = {"horizon": horizon, **(layout or {})}
    fixed = {"target": "sales", "layout": layout, "candidates": list(models), "folds": 2, "effort": "quick"}
    return Stages(frame, **fixed | settings)


def history(times, values, horizon=1):
    timeline = Timeline("y", "t", None, horizon, Clock.of(pd.Series(times)), [])
    return timeline.history(pd.DataFrame({"t": times, "y": values}))


@pytest.fixture(scope="module")
def planned():
    return study(blanked(shop()), models=["smoothing", "ridge", "rnn", "blend"], tune=False)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-31", periods=30, freq="ME"),
        pd.date_range("2020-01-01", periods=30, freq="QS"),
        pd.date_range("1950-01-01", periods=30, freq="YS"),
        pd.date_range("2020-01-01", periods=30, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2020-01-01", periods=30, freq="30D"),
        pd.date_range("2020-01-05", periods=30, freq="W"),
        pd.date_range("2020-01-01 17:00", periods=40, freq="B"),
        pd.date_range("2020-01-01", periods=30, freq="15min"),
        pd.date_range("2020-01-01", periods=30, freq="MS").strftime("%Y%m").astype(int),
        pd.Index(np.arange(1990, 2020)),
        pd.Index(np.arange(30) / 4),
    ],
    ids=lambda times: str(times[1]),
)
def test_a_clock_continues_the_calendar_across_a_gap(times):
    clock = Clock.of(pd.Series(times[:-5].delete([3, 4])))
    ticks = clock.ticks(pd.Series(times))
    assert set(np.diff(ticks)) == {1}
    assert pd.Index(clock.times(ticks)).tolist() == times.tolist()


@pytest.mark.parametrize("season", [1, 5, 12, 24])
def test_the_season_is_found_without_a_calendar(season):
    for seed in range(5):
        rng, ticks = np.random.default_rng(seed), np.arange(240)
        values = (
            rng.normal(0, 0.4, 240).cumsum() + 4 * np.sin(2 * np.pi * ticks / season) + rng.normal(size=240)
        )
        assert find_season(history(ticks, values)) == season


def test_a_date_and_a_number_are_enough():
    months = np.arange(72)
    truth = 50 + months + 10 * np.sin(np.pi * months / 6)
    frame = pd.DataFrame({"月份": pd.date_range("2018-01-31", periods=72, freq="ME"), "sales": truth})
    stages = study(
        frame[:60].assign(sales=truth[:60] + np.random.default_rng(0).normal(0, 0.5, 60)), 12, ["smoothing"]
    )
    ahead = Predictor(stages.saved).predict()
    assert stages.study.split.time == "月份"
    assert ahead["月份"].tolist() == frame["月份"][60:].tolist()
    assert ahead["step"].tolist() == list(range(1, 13))
    np.testing.assert_allclose(ahead["prediction"], truth[60:], atol=1.5)
    np.testing.assert_allclose(table_in(stages.evaluation, "forecast.csv")["upper"], ahead["upper"])


def test_columns_filled_in_ahead_are_features_and_the_others_lags(planned):
    assert planned.study.layout.known == ("promotion",)
    assert "'visitors'" in planned.verdict_findings["lagged_columns"].message
    # The noise alone gives 2. Visitors would give 0.3, and without the promotions it is 11.
    assert 1.5 < planned.evaluation.holdout["rmse"] < 3.5
    predictor = Predictor(planned.saved)
    ahead = predictor.predict()
    assert np.abs(ahead["prediction"] - shop()["sales"][-14:].to_numpy()).max() < 8
    assert not predictor.findings
    filled = predictor.predict(blanked(shop()).sample(frac=1, random_state=0)).sort_index()
    np.testing.assert_allclose(filled["prediction"][-14:], ahead["prediction"])
    assert filled["problem"].isna().all()
    assert "Error at each step" in render_report("shop", [], planned.sections)["report.html"]


def test_future_values_that_training_did_not_expect_are_used_and_said():
    predictor = Predictor(study(shop()[:-14], models=["smoothing"]).saved)
    ahead = predictor.predict(shop()[-14:][["day", "promotion"]])
    assert np.abs(ahead["prediction"] - shop()["sales"][-14:]).mean() < 4
    assert "layout.known" in predictor.findings[0].message


def test_steps_beyond_the_horizon_are_refused_until_newer_rows_come(planned):
    predictor, longer = Predictor(planned.saved), pd.concat([shop()[:200], shop(230)[200:]])
    ahead = predictor.predict(blanked(longer, 30)[200:])
    assert ahead["prediction"].notna().tolist() == [True] * 14 + [False] * 16
    assert "15 steps after" in ahead["problem"].iloc[14]
    assert predictor.predict(blanked(longer)[200:])["step"][-14:].tolist() == list(range(1, 15))
    assert predictor.predict(blanked(shop()[:200], 20))["problem"].count() == 6


def test_no_forecast_sees_beyond_its_origin(planned):
    """Whatever follows the origin is replaced, but for the promotions, which are known in advance."""
    timeline, frame, rng = planned.saved.past.timeline, shop()[:200], np.random.default_rng(0)
    frame.loc[[168, 169, 171], "sales"] = np.nan
    changed = frame.copy()
    changed.loc[171:, ["sales", "visitors"]] = rng.normal(0, 1000, (29, 2))
    real, false = timeline.history(frame), timeline.history(changed)
    cases = real.cases(np.array([0, 3, 100, 167, 170]))
    pattern = find_pattern(real, ["promotion"], None)._replace(long_season=28, window=30, many_series=True)
    for form in (Features.table, Features.sequence):
        pd.testing.assert_frame_equal(
            *(form(Features(each, each.values, pattern, cases)) for each in (real, false))
        )
    for trained in planned.trained.values():
        np.testing.assert_array_equal(*(forecast(trained.model, each, cases) for each in (real, false)))
    np.testing.assert_array_equal(*(planned.saved.past.ranges.widths(each, cases) for each in (real, false)))


def test_no_fold_learns_from_a_target_after_its_first_origin(planned):
    training = history_of(planned.training)
    for (train, _), test in zip(planned.folds, fold_backtests(training, planned.split.folds), strict=True):
        assert train.positions.max() == training.ticks[test.cases.origins].min()
        assert training.ticks[test.cases.targets].max() < planned.holdout.positions.min()


def test_the_baseline_is_the_seasonal_naive_forecast_and_mase_is_hyndmans():
    frame = shop()[["day", "sales"]]
    stages, y = study(frame, 7, ["baseline"]), frame["sales"].to_numpy()
    errors = [
        abs(y[target] - y[target - 7]) / np.abs(y[7 : origin + 1] - y[: origin - 6]).mean()
        for origin in range(stages.training.positions.max(), len(y))
        for target in range(origin + 1, min(origin + 8, len(y)))
    ]
    assert stages.evaluation.holdout["mase"] == pytest.approx(np.mean(errors))


def test_many_series_are_learned_together_and_their_gaps_named():
    shops = {code: shop(120, code, size).assign(store=code) for code, size in [(7, 1), (8, 1000), (9, 0.01)]}
    whole = pd.concat(shops.values(), ignore_index=True).drop(columns="visitors")
    is_later = whole["day"] > "2024-04-22"
    frame = whole[~is_later].drop(index=[130, *range(240, 270)]).sample(frac=1, random_state=0)
    stages = study(frame, 7, layout={"series": "store", "known": "promotion"})
    assert "1 time: '8 2024-01-11'" in stages.data_findings["missing_times"].message
    predictor = Predictor(stages.saved)
    ahead = predictor.predict(whole[is_later].drop(columns="sales"))
    assert ahead["store"].tolist() == whole["store"][is_later].tolist()
    np.testing.assert_allclose(ahead["prediction"], whole["sales"][is_later], rtol=0.07)
    assert len(predictor.predict()) == 21
    assert "'promotion' are not given" in predictor.findings[0].message
    assert predictor.predict(whole[is_later].assign(store=1, sales=np.nan))["problem"].notna().all()


def test_a_forecast_from_a_later_time_replaces_the_champion_unless_it_is_clearly_worse():
    def contender(frame, name):
        stages = study(frame, 7, [name], {"known": ["promotion"]})
        evaluated, rows = stages.evaluation, stages.training.joined(stages.holdout)
        own = Contender.of(evaluated.saved, evaluated.fold_models, evaluated.tested, rows, stages.split)
        return stages.analysis.scoring, own, rows

    champion = Champion("first", contender(shop()[:180], "ridge")[1])
    assert challenge(*contender(shop()[33:], "ridge"), champion).promoted
    assert not challenge(*contender(shop()[:180], "ridge"), champion).promoted
    assert not challenge(*contender(shop(), "baseline"), champion).promoted


def test_a_window_limits_the_lags():
    pattern = study(shop(), layout={"window": 3}).trained["ridge"].model.estimator.pattern
    assert (pattern.season, pattern.window, pattern.long_season) == (1, 3, 0)
    assert max(pattern.leads.values()) <= 3


def test_ranges_cover_a_random_walk_at_every_step():
    covered = []
    for seed in range(30):
        walk = history(np.arange(300), np.random.default_rng(seed).normal(size=300).cumsum() - 99, horizon=8)
        past, later = backtest(walk, 1, 100, 200), backtest(walk, 1, 208, 292)
        ranges = learn_step_ranges(walk, 1, past.cases, past.truth - walk.values[past.cases.origins], 0.9)
        lower, upper = ranges.around(walk.values[later.cases.origins], walk, later.cases)
        covered.append(((lower <= later.truth) & (later.truth <= upper)).reshape(-1, 8).mean(axis=0))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.9, atol=0.04)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("trend", ["none", "damped", "linear", "drift"])
def test_smoothing_forecasts_as_statsmodels_does(trend):
    y = shop(70)["sales"].to_numpy()
    y = (y - y.mean()) / y.std()
    options = {} if trend == "none" else {"trend": "add", "damped_trend": trend == "damped"}
    theirs = holtwinters.ExponentialSmoothing(y, seasonal="add", seasonal_periods=7, **options).fit(
        use_brute=False, smoothing_trend=0.0 if trend == "drift" else None
    )
    ours = ExponentialSmoothing(7, (trend,)).fit(y)
    np.testing.assert_allclose(
        ours.forecast(y, np.full(6, 69), np.arange(1, 7)), theirs.forecast(6), atol=0.01
    )
    np.testing.assert_allclose(
        ours.forecast(y, np.arange(6, 69), np.ones(63, int)), theirs.fittedvalues[7:], atol=0.01
    )


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (pd.concat([shop(), shop(seed=1)]), {}, "layout.series"),
        (shop(20), {}, "at least 28 times"),
        (shop().drop(columns="day"), {}, "column of dates"),
        (shop().replace({"day": {pd.Timestamp("2024-01-09"): pd.Timestamp("2204-01-09")}}), {}, "stray time"),
        (shop().replace({"day": {pd.Timestamp("2024-01-09"): pd.NaT}}), {}, "row 9 lacks it"),
        (shop(), {"layout": {"known": ["promotoin"]}}, "promotion"),
        (shop(), {"kind": "classify"}, "not classes"),
        (shop(), {"split": {"group": "promotion"}}, "layout.series"),
    ],
)
def test_what_cannot_be_forecast_is_refused(frame, settings, message):
    with pytest.raises(InputError, match=message):
        study(frame, **settings)
