"""From values to pixels, and the axes that say how."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from assay.reports.sheet import MUTED, RULE, SMALL, Sheet
from assay.reports.text import number, scientific, text_width, widest


def floats(*parts: Any) -> np.ndarray:
    """The parts end to end, with NaN for whatever has no place on an axis."""
    values = np.concatenate([np.empty(0), *(np.asarray(part, float).ravel() for part in parts)])
    return np.where(np.isfinite(values), values, np.nan)


class Scale:
    """Puts the range of the values between two pixels.

    >>> Scale([0, 10], 100, 200, margin=0)([5]).tolist()
    [150.0]
    """

    def __init__(
        self, values: Any, start: float, end: float, log: bool = False, margin: float = 0.04
    ) -> None:
        known = floats(values)
        known = known[~np.isnan(known)]
        self.start, self.end = start, end
        self.whole = bool((known == np.floor(known)).all()) and len(np.unique(known)) > 2
        self.log = log and bool((known > 0).any())
        known = np.log10(known[known > 0]) if self.log else known
        # Working in a power of ten keeps differences finite from 1e-300 to 1e308.
        largest = abs(known).max(initial=0)
        self.unit = 1.0 if self.log or not largest else 10.0 ** max(math.floor(math.log10(largest)), -300)
        low, high = (known.min() / self.unit, known.max() / self.unit) if len(known) else (0.0, 1.0)
        spare = margin * (high - low) if high - low > 1e-14 * abs(high) else 0.5
        self.low, self.high = low - spare, high + spare

    def __call__(self, values: Any) -> np.ndarray:
        """On a log scale, zero is drawn at the start."""
        known = floats(values).reshape(np.shape(values))
        if self.log:
            known = np.log10(np.maximum(known, max(10.0**self.low, 1e-320)))
        return self.start + (known / self.unit - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self, spacing: float) -> list[tuple[float, str]]:
        """Round values, about `spacing` pixels apart or more: the pixel and the label of each."""
        most = max(int(abs(self.end - self.start) / spacing), 2)
        decades = self.log and self.high - self.low >= 2
        low, high = (10**self.low, 10**self.high) if self.log and not decades else (self.low, self.high)
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=decades)
        steps = np.asarray(locator.tick_values(low, high))
        steps = steps[
            (steps >= low) & (steps <= high) & (abs(steps) <= np.finfo(float).max / max(self.unit, 1))
        ]
        values = 10**steps if decades else steps * self.unit
        if self.whole and not decades and (whole := abs(values - np.rint(values)) < 1e-6).sum() > 1:
            values = values[whole]
        return list(zip(self(values).tolist(), _tick_labels(values, decades), strict=True))


def _tick_labels(values: np.ndarray, decades: bool) -> list[str]:
    if len(values) < 2 or decades:
        return [number(value) for value in values]
    step, largest = values[1] - values[0], abs(values).max()
    digits = math.ceil(math.log10(largest) - math.log10(step)) + 2
    if digits > 8:
        return [number(values[0], digits), *("+" + number(value - values[0], 2) for value in values[1:])]
    if largest >= 1e7:
        return [scientific(value, digits) if abs(value) > step / 1e6 else "0" for value in values]
    return [number(value, max(digits, 7)) if abs(value) > step / 1e6 else "0" for value in values]


def bottom_axis(sheet: Sheet, x: Scale, top: float, bottom: float, spacing: float = 70) -> None:
    """Grid lines from `top` to `bottom`, and as many of their labels beneath as fit."""
    ticks = x.ticks(spacing)
    places = [place for place, _ in ticks]
    sheet.segments(places, top, places, bottom, RULE)
    gap = min((after - before for before, after in pairwise(places)), default=math.inf)
    stride = max(math.ceil((widest((label for _, label in ticks), SMALL) + 6) / gap), 1)
    for place, label in ticks[::stride]:
        half = text_width(label, SMALL) / 2
        centre = min(max(place, x.start - 6 + half), x.end + 6 - half)
        sheet.text(centre, bottom + 10, label, "center", size=SMALL, colour=MUTED)


def left_axis(sheet: Sheet, y: Scale, left: float, right: float, spacing: float = 40) -> None:
    ticks = y.ticks(spacing)
    places = [place for place, _ in ticks]
    sheet.segments(left, places, right, places, RULE)
    for place, label in ticks:
        sheet.text(left - 5, place, label, "right", size=SMALL, colour=MUTED)


def left_axis_width(y: Scale, spacing: float = 40) -> float:
    return widest((label for _, label in y.ticks(spacing)), SMALL) + 8
