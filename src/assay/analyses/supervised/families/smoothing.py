"""Exponential smoothing in a study. It takes a whole series, so only a forecast runs it."""

import pandas as pd

from assay.analyses.registry import SMOOTHING, Algorithm
from assay.blocks import Block, Table
from assay.language import say
from assay.models.smoothing import ExponentialSmoothing

_SERIES_SHOWN = 10


def explain_series(fits: dict[str, ExponentialSmoothing]) -> list[Block]:
    trends = {
        "none": say("none"),
        "damped": say("damped"),
        "linear": say("linear"),
        "drift": say("fixed slope"),
    }
    symbols = {
        "smoothing_level": "α",
        "smoothing_trend": "β",
        "smoothing_seasonal": "γ",
        "damping_trend": "φ",
    }
    lines = [
        ({say("Series"): name} if name else {})
        | {say("Trend"): trends[form["trend"]], say("Weight"): form["weight"]}
        | {say("Scale"): say("logarithm") if form["log"] else say("as it is")}
        | {symbols[key]: value for key, value in form["smoothing"].items()}
        for name, fit in list(fits.items())[:_SERIES_SHOWN]
        for form in fit.forms_
    ]
    note = say(
        "α, β and γ say how fast the level, the trend and the season follow new values. φ damps the trend."
    )
    return [Table(say("The forms that are averaged"), pd.DataFrame(lines), note)] if lines else []


ALGORITHMS = (Algorithm("regress", SMOOTHING, "Exponential smoothing", ExponentialSmoothing),)
