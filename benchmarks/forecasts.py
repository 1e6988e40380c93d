"""Forecasts against the M4 competition's table, and against statsmodels' Holt-Winters.

`python -m benchmarks.forecasts m4` runs one whole study of the 414 hourly series, and times it.
`python -m benchmarks.forecasts single` runs a study of each single series, without its last steps.
"""

import argparse
import tempfile
import time
import warnings
from statistics import geometric_mean

import numpy as np
import pandas as pd
from statsmodels.datasets import co2, elec_equip, elnino
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from tests.shared_data import shared_path, shared_table
from tests.stages import Stages

import assay
from assay.predictor import Predictor


def m4():
    train, test = (shared_table(f"series/m4_hourly.{part}.csv.gz") for part in ("train", "test"))
    source, layout = str(shared_path("series/m4_hourly.train.csv.gz")), {"horizon": 48, "series": "series"}
    with tempfile.TemporaryDirectory() as workspace:
        start = time.perf_counter()
        result = assay.run(source, target="value", layout=layout, workspace=workspace)
        forecasts = assay.load(result.run, workspace=workspace).predict()
        seconds = time.perf_counter() - start
    both = test.merge(forecasts, on=["series", "hour"], validate="1:1")
    assert len(both) == len(test)
    units = train.groupby("series")["value"].diff(24).abs().groupby(train["series"]).mean()
    errors = (both["value"] - both["prediction"]).abs().groupby(both["series"]).mean()
    covered = both["value"].between(both["lower"], both["upper"]).mean()
    print(result.verdict)
    print(f"MASE {(errors / units).mean():.3f}, {covered:.1%} within the 90% ranges, {seconds:.0f} s")


def real_series():
    """Each with its season and horizon. The cuts end in different months and years."""
    power = shared_table("series/electricity_daily.csv")
    power = power.set_index(pd.DatetimeIndex(power["day"]))["megawatts"]
    for length, end in [(90, 700), (150, 1250), (240, 1800), (400, 2300), (900, 3100), (2500, 3900)]:
        yield f"electricity, {length} days", power[:end][-length - 14 :], 7, 14
    sea = elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel()
    sunspots = shared_table("tables/sunspots_monthly.csv")["Sunspots"].to_numpy()
    monthly = {
        "electricity": (power.resample("MS").mean().to_numpy()[:-1], [(48, 90), (110, None)]),
        "co2": (co2.load_pandas().data["co2"].resample("MS").mean().to_numpy(), [(40, 200), (150, None)]),
        "equipment orders": (elec_equip.load_pandas().data.to_numpy().ravel(), [(60, 130), (200, None)]),
        "sea temperature": (sea, [(72, 300), (300, None)]),
        "sunspots": (sunspots, [(600, None)]),
    }
    for name, (values, cuts) in monthly.items():
        for length, end in cuts:
            cut = values[:end][-length - 12 :]
            yield (
                f"{name}, {length} months",
                pd.Series(cut, pd.date_range("1970", periods=len(cut), freq="MS")),
                12,
                12,
            )


def simulated_series(count=24):
    """Short, with a trend, a season that adds or multiplies, and a level that may wander."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        season, horizon, frequency = (12, 12, "MS") if seed % 3 else (7, 14, "D")
        length = int(rng.integers(4 * 12, 11 * 12))
        ticks = np.arange(length + horizon)
        level = 100 + rng.uniform(0.1, 1.5) * ticks + rng.normal(0, rng.choice([0, 1.5]), len(ticks)).cumsum()
        shape = np.sin(2 * np.pi * np.arange(season) / season) + rng.normal(0, 0.4, season)
        swing = rng.uniform(5, 20) * shape[ticks % season] + rng.normal(0, rng.uniform(1, 5), len(ticks))
        values = level + swing * (level / 100 if seed % 2 else 1)
        dates = pd.date_range("2010", periods=len(ticks), freq=frequency)
        yield f"simulated {seed}, {length} {frequency}", pd.Series(values, dates), season, horizon


def holt_winters(y, season, horizon):
    with warnings.catch_warnings(action="ignore"):
        return (
            ExponentialSmoothing(y, trend="add", seasonal="add", seasonal_periods=season)
            .fit()
            .forecast(horizon)
        )


def single():
    for title, cases in (("Real", real_series()), ("Simulated", simulated_series())):
        ratios, covered = [], []
        for name, series, season, horizon in cases:
            past, truth = series[:-horizon], series.to_numpy()[-horizon:]
            frame = pd.DataFrame({"date": past.index, "y": past.to_numpy()})
            saved = Stages(frame, target="y", layout={"horizon": horizon}).saved
            ours, theirs = Predictor(saved).predict(), holt_winters(past.to_numpy(), season, horizon)
            ratios.append(np.abs(truth - ours["prediction"]).mean() / np.abs(truth - theirs).mean())
            covered.append(np.mean((ours["lower"] <= truth) & (truth <= ours["upper"])))
            print(f"{name:32}{saved.model.name:20}{ratios[-1]:6.2f}{covered[-1]:6.0%}", flush=True)
        print(f"{title}: {geometric_mean(ratios):.3f} of Holt-Winters' MAE, {np.mean(covered):.1%} covered")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["m4", "single"])
    {"m4": m4, "single": single}[parser.parse_args().part]()
