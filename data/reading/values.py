"""Decide whether words are numbers or dates with a few slips among them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.data.reading.dates import NO_DATE, dates_from_numbers, read_dates
from assay.data.reading.notes import SHOWN
from assay.data.reading.numbers import matches, read_numbers
from assay.data.reading.parts import EXACT, spelled
from assay.data.reading.records import Event, Rules, Typed, Words
from assay.data.reading.roles import names_a_code, names_a_date
from assay.data.reading.words import GAPS

GLANCE = 200
TRUTHS = {"true": "1", "false": "0"}
_FEW_VALUES = 10


def as_values(words: Words, rules: Rules) -> Typed | None:
    """Numbers or dates. A result without values only explains why the column is neither."""
    counts = words.counts()
    gaps = words.among(GAPS - set(rules.literal))
    if not len(counts):
        return finished(Typed("number", np.full(len(words.codes), np.nan)), rules)
    glance = words.levels[:: max(len(counts) // GLANCE, 1)]
    if not rules.type and not matches(glance, r"\pN").any():
        return None
    near_miss = None
    for kind, reader in ("number", _as_numbers), ("date", _as_dates):
        if kind == "date" and rules.type == "number":
            break
        # A glance spares a long column of ids or dates the search for numbers.
        if len(glance) < len(counts) and rules.type != kind:
            few = Words(glance, np.arange(len(glance)))
            if not reader(few, np.ones(len(glance)), rules)[1].any():
                continue
        found, fitting = reader(words, counts, rules)
        strays = ~fitting & ~gaps
        if rules.type == kind or _mostly(found.values[fitting], words, counts, fitting, strays, rules):
            rows = np.flatnonzero(words.spread(strays, False))[: SHOWN + 1]
            found.strays = [(row, words.levels[words.codes[row]].as_py()) for row in rows]
            found.stray_count = int(counts[strays].sum())
            found.events.append(words.event("missing", gaps, counts))
            found.values = words.spread(found.values, np.nan if kind == "number" else NO_DATE)
            return finished(found, rules) if kind == "number" else found
        if (
            strays.any()
            and fitting.sum() > _FEW_VALUES
            and counts[fitting].sum() >= counts[strays].sum() / 2
            and not names_a_code(rules.name)
        ):
            near_miss = Typed("category", None, [words.event("mixed", strays, counts)])
    return near_miss


def _mostly(
    values: np.ndarray,
    words: Words,
    counts: np.ndarray,
    fitting: np.ndarray,
    strays: np.ndarray,
    rules: Rules,
) -> bool:
    """Whether the cells that do not fit are slips, and not a sign of another type."""
    good, bad = counts[fitting].sum(), counts[strays].sum()
    if not good:
        return False
    if values.dtype.kind == "f" and rules.type is None and (values == np.rint(values)).all():
        if matches(words.levels.filter(fitting), r"^(?:0\d\d+|\d{16,})$").any():
            return False  # Postcodes and account numbers.
        codes = len(values) <= _FEW_VALUES and good > 2 * len(values)
        if bad and (
            names_a_code(rules.name) or (strays.sum() > max(_FEW_VALUES, bad / 2) and bad > good / 50)
        ):
            return False
        if bad and codes and (rules.labels or counts[strays].max() > 2):
            return False  # Such as 1, 2, 3 and "4 or more".
    one_word = strays.sum() <= 3 and len(values) > 2 * _FEW_VALUES
    return bool(bad <= 0.1 * (good + bad) or one_word or (bad <= 2 and len(values) >= 2 * bad))


def _as_numbers(words: Words, counts: np.ndarray, rules: Rules) -> tuple[Typed, np.ndarray]:
    numbers = read_numbers(words.levels.cast(pa.string()), counts, rules.decimal, rules.decimal_forced)
    if rules.type == "number":
        for truth, value in TRUTHS.items():
            numbers.values[matches(words.levels, f"(?i)^{truth}$")] = float(value)
    unsure = np.flatnonzero(numbers.unsure)[:1]
    example = [f"{words.levels[at].as_py()!r} = {numbers.values[at]:.15g}" for at in unsure]
    dressed = words.event("dressed", numbers.dressed, counts)
    events = [
        Event("unsure_mark", len(unsure), example),
        Event("comma", int(counts[numbers.commas].sum())),
        dressed._replace(examples=list(dressed.examples)[:1]),
        Event("percent", int(counts[numbers.percent].sum())),
    ]
    found = Typed("number", numbers.values, events, decimal=numbers.mark if numbers.shown else None)
    if len(unsure):
        found.doubted_mark = "," if "," in words.levels[unsure[0]].as_py() else "."
        found.like_thousands = bool(matches(words.levels, r"^[1-9]\d\d$").any())
    return found, ~np.isnan(numbers.values)


def _as_dates(words: Words, counts: np.ndarray, rules: Rules) -> tuple[Typed, np.ndarray]:
    dates = read_dates(words.levels.cast(pa.string()), counts, rules.day_first, rules.day_forced)
    unsure = np.flatnonzero(dates.unsure)[:1]
    example = [f"{words.levels[at].as_py()!r} = {dates.values[at].astype('M8[D]')}" for at in unsure]
    events = [Event("unsure_order", len(unsure), example), Event("zoned", int(counts[dates.zoned].sum()))]
    found = Typed("date", dates.values, events, day_first=dates.day_first, order_shown=dates.shown)
    return found, ~np.isnat(dates.values)


def finished(found: Typed, rules: Rules) -> Typed:
    """Numbers are whole where they all can be, however they were stored."""
    values = found.values
    for word in rules.missing:
        with suppress(ValueError):
            if (coded := values == float(word)).any():
                values = np.where(coded, np.nan, values)
                found.events.append(Event("missing", int(coded.sum()), [repr(word)]))
    if values.dtype.kind == "f" and len(values):
        if (infinite := np.isinf(values)).any():
            values = np.where(infinite, np.nan, values)
            found.events.append(Event("infinite", int(infinite.sum())))
        if all(
            (part == np.rint(part)).all() and np.abs(part).max() < EXACT for part in (values[:GLANCE], values)
        ):
            values = values.astype(np.int64)
    if rules.type == "date" or (rules.type is None and names_a_date(rules.name)):
        known = np.flatnonzero(values == values)
        dates = dates_from_numbers(values.astype(np.float64), sure=rules.type == "date")
        if dates is None and rules.type == "date":
            dates = np.full(len(values), NO_DATE)
        if dates is not None and (len(known) or rules.type):
            lost = np.isnat(dates[known])
            example = [f"{spelled(values[row])} = {dates[row].astype('M8[D]')}" for row in known[~lost][:1]]
            found.events.append(Event("serial", int((~lost).sum()), example))
            found.strays += [(row, spelled(values[row])) for row in known[lost][: SHOWN + 1]]
            return replace(found, type="date", values=dates, stray_count=found.stray_count + int(lost.sum()))
    return replace(found, values=values)
