"""Studies whose rows are a time series, or whose columns are a sequence or an image."""

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_path, shared_table
from stages import Stages

from assay.errors import InputError


def ramp(rows=40):
    """Shuffled days, with sales of 100 + day and a price of half the day."""
    day = np.random.default_rng(0).permutation(rows)
    return pd.DataFrame(
        {"day": day, "sales": 100.5 + day, "price": day / 2, "shop": np.where(day % 3, "a", "b")}
    )


def forecast(frame, window=2, **settings):
    fixed = {"target": "sales", "split": {"time": "day"}, "layout": {"window": window}, "candidates": ["ols"]}
    return Stages(frame, **fixed | settings)


def test_the_features_are_the_earlier_rows_in_time_order_and_nothing_else():
    stages = forecast(ramp())
    X, day = stages.training.X, stages.training.column("day").to_numpy()
    assert X.columns.tolist() == ["sales [t-2]", "price [t-2]", "sales [t-1]", "price [t-1]"]
    np.testing.assert_array_equal(X, np.c_[98.5 + day, (day - 2) / 2, 99.5 + day, (day - 1) / 2])
    assert day.min() == 2
    assert day.max() < stages.holdout.column("day").min()


def test_without_a_time_column_the_files_order_is_the_time():
    stages = forecast(ramp().sort_values("day").drop(columns="day"), split={})
    assert stages.training.labels.max() < stages.holdout.labels.min()
    np.testing.assert_array_equal(stages.holdout.X["sales [t-1]"], stages.holdout.labels - 1)


def test_a_gap_repeats_the_value_before_it():
    frame = ramp()
    frame.loc[frame["day"] == 10, "sales"] = np.nan
    rows = forecast(frame).data.frame.set_index("day")
    assert rows.loc[11, "sales [t-1]"] == 109.5


def test_a_new_row_without_a_target_is_forecast_from_the_rows_before_it():
    stages = forecast(ramp())
    new = pd.DataFrame({"day": [52, 50, 51], "sales": [np.nan, 150.5, 151.5], "price": [np.nan, 25, 25.5]})
    (batch,) = stages.analysis.read_new(stages.saved, new)
    assert stages.analysis.predict(stages.saved, batch.frame)["prediction"][0] == pytest.approx(152.5)


def test_an_unreadable_new_row_keeps_its_problem():
    stages = forecast(ramp())
    new = pd.DataFrame({"day": [50, 51, 52], "sales": ["150.5", "lots", "152.5"], "price": [25, 25.5, 26]})
    (batch,) = stages.analysis.read_new(stages.saved, new)
    assert list(batch.problems) == [1]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (ramp().replace({"day": {3: 4}}), {}, "'day' repeats"),
        (ramp().replace({"day": {3: np.nan}}), {}, "'day' has gaps"),
        (ramp(), {"window": 40}, "there are 40 rows"),
        (ramp(), {"split": {"group": "shop"}}, "one series"),
        (ramp().assign(**{"sales [t-1]": "x"}), {}, "which exists"),
        (ramp()[["day", "shop"]], {"target": "shop"}, "needs a numeric"),
    ],
)
def test_what_is_not_one_numeric_series_is_refused(frame, settings, message):
    with pytest.raises(InputError, match=message):
        forecast(frame, **settings)


def test_a_studys_rnn_beats_the_last_value_on_later_sunspots():
    source = str(shared_path("tables/sunspots_monthly.csv"))
    stages = forecast(source, 24, target="Sunspots", split={"time": "Month"}, candidates=["rnn"], tune=False)
    model = stages.trained["rnn"].model
    changes = shared_table("tables/sunspots_monthly.csv")["Sunspots"].diff()[-len(stages.holdout) :]
    assert stages.analysis.scoring.score(model, stages.holdout)["rmse"] < 0.95 * (changes**2).mean() ** 0.5


@pytest.mark.parametrize(("name", "layout"), [("cnn", {"image": [8, 8]}), ("rnn", {"sequence": 8})])
def test_a_declared_layout_keeps_its_constant_columns_and_reads_digits(name, layout):
    source = str(shared_path("tables/digits.csv"))
    stages = Stages(source, target="digit", layout=layout, candidates=[name], tune=False)
    assert (
        stages.analysis.scoring.score(stages.trained[name].model, stages.holdout, ["accuracy"])["accuracy"]
        > 0.95
    )
