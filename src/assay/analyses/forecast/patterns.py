"""What a history shows: its seasons, how far other columns lead it, and what known columns add to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from assay.analyses.forecast.history import History, Input
from assay.codec import storable

_JUDGED_SERIES, _JUDGED_VALUES = 20, 3_000
_LONGEST_SEARCHED, _LONGEST_SMOOTH = 400, 52
_CALENDAR_LEVEL, _SEARCH_LEVEL = 0.01, 1e-5
_MOST_SEASONS_BACK = 14
_MOST_LAGGED_COLUMNS = 20
_WEEK_OF_HOURS = {24: 168, 48: 336, 96: 672}


@storable
class Pattern(NamedTuple):
    season: int
    """In ticks. 1 for none."""
    long_season: int
    """Such as the week of an hourly series. 0 for none."""
    seasons_back: int
    window: int
    """The latest values that are features one by one."""
    known: tuple[str, ...]
    """The columns that are known in advance."""
    leads: dict[Input, int]
    """For the other columns, by how many ticks each moves before the target."""
    many_series: bool


def find_pattern(history: History, known: Sequence[str], window: int | None) -> Pattern:
    """With a `window`, no lag is longer than it."""
    length = int(np.median(history.ages[history.last_places])) + 1
    reach, cycles = window or length, history.timeline.clock.cycles
    season = find_season(history)
    season = season if season <= reach else 1
    longer = [cycle for cycle in cycles[1:] if cycle > season and cycle % season == 0]
    long_season = longer[0] if longer else 0 if cycles else _WEEK_OF_HOURS.get(season, 0)
    if not history.timeline.horizon <= long_season <= min(reach, length / 1.5):
        long_season = 0
    seasons_back = int(np.clip(length // (2 * season if season > 1 else 6), 2, _MOST_SEASONS_BACK))
    longest_lead = min(reach, length // 4, 2 * max(season, history.timeline.horizon), 60)
    leads = _leads(
        history, [each for each in history.inputs if each.column not in known], season, longest_lead
    )
    seasons_back, many_series = min(seasons_back, reach // season), len(history.spans) > 1
    return Pattern(season, long_season, seasons_back, window or 0, tuple(known), leads, many_series)


def find_season(history: History) -> int:
    """The calendar's shortest cycle if the values follow it; else any cycle that they clearly follow."""
    spans = sorted(history.spans.values(), key=lambda span: span.start - span.stop)
    spans = spans[: len(spans) // 2 + 1][:: 1 + len(spans) // (2 * _JUDGED_SERIES)]
    series = [history.values[span][: -history.timeline.horizon][-_JUDGED_VALUES:] for span in spans]
    # Differences show a season on a wandering level. A gentle one in much noise shows only around a line.
    differences, residuals = [np.diff(y) for y in series], [_around_a_line(y) for y in series]
    length = int(np.median([len(y) for y in series]))
    for cycle in history.timeline.clock.cycles[:1]:
        p_value = min(_season_test(each, cycle)[1] for each in (differences, residuals))
        if length >= 1.5 * cycle and p_value < _CALENDAR_LEVEL:
            return cycle
    if clear := _clear_seasons(differences, min(_LONGEST_SEARCHED, length // 3)):
        return clear[0]
    # A wandering level also passes the test around a line, but it does not come back after a season.
    clear = _clear_seasons(residuals, min(_LONGEST_SMOOTH, length // 4))
    return next((season for season in clear if _returns(series, season)), 1)


def _clear_seasons(series: list[np.ndarray], longest: int) -> list[int]:
    """The best first."""
    tests = sorted((*_season_test(series, season), season) for season in range(2, longest + 1))
    return [season for criterion, p_value, season in tests if criterion < 0 and p_value < _SEARCH_LEVEL]


def _returns(series: list[np.ndarray], season: int) -> bool:
    """Whether values a season apart are closer than those half a season apart."""
    spreads = [[pd.Series(y).diff(lag).std() for lag in (season, season // 2)] for y in series]
    return bool(np.mean([whole < 0.8 * half for whole, half in spreads]) >= 0.5)


def _around_a_line(y: np.ndarray) -> np.ndarray:
    ticks, known = np.arange(len(y)), ~np.isnan(y)
    return y - np.polyval(np.polyfit(ticks[known], y[known], 1), ticks) if known.sum() > 2 else y


def _season_test(series: list[np.ndarray], season: int) -> tuple[float, float]:
    """Of a mean for each place in the season: the median, over the series, of the BIC and of F's p-value."""
    results = []
    for values in series:
        places = np.flatnonzero(~np.isnan(values))
        count, phases = len(places), places % season
        if count <= season + 1 or np.ptp(values[places]) <= 1e-9 * np.abs(values[places]).max():
            continue
        centred = values[places] - values[places].mean()
        explained = (np.bincount(phases, centred) ** 2 / np.maximum(np.bincount(phases), 1)).sum()
        left = max(1 - explained / (centred @ centred), 1e-12)
        p_value = fdtrc(season - 1, count - season, (1 / left - 1) * (count - season) / (season - 1))
        results.append((count * np.log(left) + (season - 1) * np.log(count), p_value))
    return tuple(np.median(results, axis=0)) if results else (0.0, 1.0)


def _changes(history: History, values: np.ndarray, season: int) -> np.ndarray:
    """Over a season, in units of each series' own typical change. NaN where either end is unknown."""
    changes = np.where(history.ages >= season, values - np.roll(values, season), np.nan)
    squares = np.bincount(history.series, np.nan_to_num(changes) ** 2) / np.bincount(history.series).clip(1)
    return changes / np.sqrt(np.where(squares > 0, squares, 1))[history.series]


def _leads(history: History, inputs: list[Input], season: int, longest: int) -> dict[Input, int]:
    """The lag at which each column's changes go best with the target's. Of many columns, the closest."""
    target, found = np.nan_to_num(_changes(history, history.values, season)), []
    for each in inputs:
        changes = np.nan_to_num(_changes(history, history.inputs[each], season))
        products = [abs(target[lag:] @ changes[:-lag]) for lag in range(1, max(longest, 1) + 1)]
        if changes.any():
            found.append((max(products), each, int(np.argmax(products)) + 1))
    found.sort(key=lambda entry: -entry[0])
    return {each: lead for _, each, lead in found[:_MOST_LAGGED_COLUMNS]}


def known_effects(history: History, columns: Sequence[str], season: int, last_tick: int) -> np.ndarray:
    """What these columns add to the target at each place, by a regression of changes for each series.

    It learns from the ticks up to `last_tick`. A coefficient that chance could explain is shrunk to 0.
    """
    effects, inputs = np.zeros(len(history.values)), history.inputs_of(columns)
    if not inputs:
        return effects
    table = np.column_stack([history.values, *inputs.values()])
    for span in history.spans.values():
        learned = table[span][history.ticks[span] <= last_tick]
        changes = learned[season:] - learned[:-season]
        changes = np.nan_to_num(changes[~np.isnan(changes[:, 0])])
        if len(changes) < 2 * len(inputs) + 4:
            continue
        changes -= changes.mean(axis=0)
        sizes = changes[:, 1:].std(axis=0)
        sizes[sizes < 1e-12] = np.inf
        y, X = changes[:, 0], changes[:, 1:] / sizes
        inverse = np.linalg.inv(X.T @ X + 1e-3 * len(y) * np.eye(len(inputs)))
        coef = inverse @ X.T @ y
        # Each value is in two changes, so they hold half as much evidence as their number suggests.
        variances = 2 * np.var(y - X @ coef) * np.diag(inverse)
        coef *= np.maximum(1 - variances / np.maximum(coef**2, 1e-300), 0) / sizes
        centres = np.nansum(learned[:, 1:], axis=0) / np.isfinite(learned[:, 1:]).sum(axis=0).clip(1)
        effects[span] = np.nan_to_num(table[span, 1:] - centres) @ coef
    return effects
