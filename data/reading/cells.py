"""Give one column its type. Text is judged by its distinct values, so a long column costs little more."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.dates import NO_DATE, dates_from_numbers, read_dates
from assay.data.reading.notes import SHOWN, brief
from assay.data.reading.numbers import CLEAR_POINT, matches, read_numbers
from assay.data.reading.parts import EXACT, Cells, cells_of, spelled
from assay.data.reading.roles import names_a_code, names_a_date
from assay.data.reading.words import GAPS, MISSING
from assay.study.reading import ColumnType

_GLANCE = 200
_FEW_VALUES = 10
_TRUTHS = {"true": "1", "false": "0"}
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}
_STATES_ONLY = set(re.findall("..", "AKCTDCFLHIIAKSMINDNHNJNMNVNYOHOKORRITXUTVTWAWIWVWY"))
"""Codes of the United States that no country has: among these, NA is not Namibia."""


@dataclass(frozen=True)
class Rules:
    """What is known about a column before its cells are seen."""

    name: str
    type: ColumnType | None = None
    decimal: str = "."
    decimal_forced: bool = False
    day_first: bool | None = None
    day_forced: bool = False
    missing: tuple[str, ...] = ()
    literal: tuple[str, ...] = ()
    coded_as: tuple[str, ...] = ()
    learned: bool = False
    """Whether these come from training, so that nothing is guessed anew."""
    labels: bool = False
    """Whether its values may name classes or rows, so that a rare word among them is no slip."""


class Event(NamedTuple):
    kind: str
    cells: int
    examples: Iterable[object] = ()


@dataclass
class Typed:
    type: ColumnType
    values: Any
    """A NumPy array of numbers or dates, or `Words`."""
    events: list[Event] = field(default_factory=list)
    strays: list[tuple[int, str]] = field(default_factory=list)
    """The rows and texts of the first few cells that do not fit the type."""
    stray_count: int = 0
    decimal: str | None = None
    """The mark that the cells showed."""
    day_first: bool | None = None
    order_shown: bool = False
    boolean: bool = False
    literal: tuple[str, ...] = ()

    def has(self, kind: str) -> bool:
        return any(event.kind == kind and event.cells for event in self.events)


class Words(NamedTuple):
    levels: pa.Array
    codes: np.ndarray
    """-1 for a missing value."""

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def renamed(self, levels: pa.Array) -> "Words":
        """Levels that get one name merge, and those that get null become missing."""
        merged = levels.dictionary_encode()
        if len(merged.dictionary) == len(levels):
            return Words(levels, self.codes)
        return Words(merged.dictionary, self.spread(merged.indices.fill_null(-1).to_numpy(), -1))

    def without(self, gone: np.ndarray) -> "Words":
        return self.renamed(pc.if_else(gone, None, self.levels)) if gone.any() else self

    def among(self, words: Iterable[str]) -> np.ndarray:
        return pc.is_in(self.levels, pa.array(words, self.levels.type)).to_numpy(zero_copy_only=False)

    def spread(self, values: np.ndarray, missing: Any) -> np.ndarray:
        """From a value for each level to a value for each row."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]

    def event(self, kind: str, flags: np.ndarray, counts: np.ndarray) -> Event:
        texts = self.levels.take(np.flatnonzero(flags)[: SHOWN + 1]).to_pylist()
        return Event(kind, int(counts[flags].sum()), [repr(brief(text)) for text in texts])

    def categorical(self) -> pd.Categorical:
        order = pc.sort_indices(self.levels).to_numpy()
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        kind = pd.CategoricalDtype(pd.Index(pd.array(self.levels.take(order), "str")))
        return pd.Categorical.from_codes(self.spread(ranks, -1), dtype=kind, validate=False)

    def texts(self) -> Any:
        return pd.array(self.levels.take(pa.array(self.codes, mask=self.codes < 0)), "str")


def typed(cells: Cells, rules: Rules) -> Typed:
    kind, wanted, types = cells.type, rules.type, pa.types
    if types.is_dictionary(kind):
        return typed(cells.cast(kind.value_type), replace(rules, type=wanted or "category"))
    if types.is_boolean(kind):
        if wanted == "number":
            return _from_numbers(cells.cast(pa.int64()), rules)
        found = _from_text(pc.if_else(cells, "True", "False"), rules)
        return replace(found, boolean=found.type == "category")
    if types.is_duration(kind):
        seconds = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return typed(pa.array(seconds), rules)
    is_number = types.is_integer(kind) or types.is_floating(kind)
    if is_number and wanted in (None, "number", "date") and not _loses_digits(cells, rules):
        return _from_numbers(cells, rules)
    if (types.is_timestamp(kind) or types.is_date(kind)) and wanted in (None, "date"):
        zoned = getattr(kind, "tz", None) not in (None, "UTC")
        values = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        return Typed("date", values, [Event("zoned", (len(cells) - cells.null_count) * zoned)])
    if types.is_integer(kind) or types.is_string_view(kind):
        cells = cells.cast(pa.string())
    elif types.is_floating(kind):
        words = _encoded(cells.cast(pa.float64()))
        labels = [
            "" if value != value else repr(value + 0.0).removesuffix(".0")
            for value in words.levels.to_pylist()
        ]
        cells = pa.array(labels, pa.string()).take(pa.array(words.codes, mask=words.codes < 0))
    elif not (types.is_string(kind) or types.is_large_string(kind)):
        cells = cells_of([spelled(value) for value in cells.to_pylist()])
    return _from_text(cells, rules)


def _loses_digits(cells: Cells, rules: Rules) -> bool:
    """Long whole numbers are codes, which a float would round."""
    if (
        rules.type
        or not pa.types.is_integer(cells.type)
        or not (cells.null_count or cells.type == pa.uint64())
    ):
        return False
    return any(abs(end or 0) >= EXACT for end in pc.min_max(cells).as_py().values())


def _from_numbers(cells: Cells, rules: Rules) -> Typed:
    values = cells.to_numpy(zero_copy_only=False)
    whole = values.dtype.kind in "iu" and (values.dtype != np.uint64 or values.max(initial=0) < EXACT)
    return _finished(Typed("number", values.astype(np.int64 if whole else np.float64, copy=False)), rules)


def _finished(found: Typed, rules: Rules) -> Typed:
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
            (part == np.rint(part)).all() and np.abs(part).max() < EXACT
            for part in (values[:_GLANCE], values)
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


def _encoded(cells: Cells) -> Words:
    encoded = cells.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return Words(encoded.dictionary, encoded.indices.fill_null(-1).to_numpy())


def _from_text(cells: Cells, rules: Rules) -> Typed:
    missing = (MISSING | set(rules.missing)) - set(rules.literal) | {""}
    if rules.type in (None, "number") and (plain := _plain_numbers(cells, rules, missing)):
        return plain
    words = _encoded(cells)
    words = words.renamed(_tidied(words.levels))
    literal = ("NA",) if _na_is_a_code(words, rules) else ()
    absent, counts = words.among(missing - set(literal)), words.counts()
    events = [words.event("missing", absent & ~words.among([""]), counts), Event("literal", len(literal))]
    words = words.without(absent)
    found = _as_values(words, rules) if rules.type not in ("category", "text") else None
    if found is None or found.values is None:
        events += found.events if found else []
        found = Typed(rules.type or "category", _matched(words, rules), literal=literal)
    found.events[:0] = events
    return found


def _plain_numbers(cells: Cells, rules: Rules, missing: frozenset[str]) -> Typed | None:
    """Numbers that need no interpreting are converted without listing their distinct values."""
    glance = set(cells[:_GLANCE].to_pylist()) - missing - {None}
    if (
        not glance
        or rules.literal
        or not all(re.fullmatch(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?", text) for text in glance)
    ):
        return None
    pointed = any("." in text for text in glance)
    if pointed and (
        not any(map(CLEAR_POINT.match, glance)) or (rules.decimal_forced and rules.decimal == ",")
    ):
        return None
    absent = pc.is_in(cells, pa.array(missing, cells.type))
    gaps = cells.filter(absent)
    present = pc.if_else(absent, None, cells) if len(gaps) else cells
    try:
        numbers = present.cast(pa.float64() if pointed else pa.int64())
    except pa.ArrowInvalid:
        return None
    if not pointed and (
        _loses_digits(numbers, rules) or pc.any(pc.match_substring_regex(present, "^0.")).as_py()
    ):
        return None
    found = _from_numbers(numbers, rules)
    if len(gaps := gaps.filter(pc.not_equal(gaps, ""))):
        found.events.append(Event("missing", len(gaps), map(repr, gaps.unique().to_pylist())))
    return replace(found, decimal="." if pointed else None)


def _tidied(levels: pa.Array) -> pa.Array:
    levels = levels.cast(pa.large_string())
    if not pc.all(pc.string_is_ascii(levels), min_count=0).as_py():
        texts = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in levels.to_pylist()]
        levels = pa.array(texts, pa.large_string())
    return pc.utf8_trim(levels, " \t\r\n\0\u3000\u200b\u202f\ufeff")


def _na_is_a_code(words: Words, rules: Rules) -> bool:
    if rules.learned or "NA" in (*rules.missing, *rules.literal) or len(words.levels) > 300:
        return False
    levels = set(words.levels.to_pylist())
    others = levels - MISSING
    if "NA" not in levels or len(others) < 2 or others & _STATES_ONLY:
        return False
    return bool(others & _REGIONS) or all(re.fullmatch("[A-Z]{2}", level) for level in others)


def _matched(words: Words, rules: Rules) -> Words:
    """Spell 1.0 and TRUE as training did. In training, one truth value gets one spelling."""
    if not rules.coded_as and (rules.learned or not 2 < len(words.levels) <= 6):
        return words
    levels, known = words.levels.to_pylist(), rules.coded_as
    if not known:
        if not all(level.lower() in _TRUTHS for level in levels):
            return words
        known = tuple(levels[at] for at in np.argsort(words.counts(), kind="stable"))
    spelling = {code_of(level): level for level in known}
    exact = set(rules.coded_as)
    matched = [level if level in exact else spelling.get(code_of(level), level) for level in levels]
    return words.renamed(pa.array(matched, pa.large_string()))


def code_of(level: str) -> str | None:
    """The one spelling of a number or a truth value.

    >>> [code_of(level) for level in ("007", "7.0", "TRUE", "2,50", "seven")]
    ['7', '7', '1', '2.5', None]
    """
    if found := re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", level):
        return f"{found[1]}{found[2]}.{found[3] or ''}".rstrip(".")
    return _TRUTHS.get(level.lower())


def _as_values(words: Words, rules: Rules) -> Typed | None:
    """Numbers or dates. A result without values only explains why the column is neither."""
    counts = words.counts()
    gaps = words.among(GAPS - set(rules.literal))
    if not len(counts):
        return _finished(Typed("number", np.full(len(words.codes), np.nan)), rules)
    glance = words.levels[:: max(len(counts) // _GLANCE, 1)]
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
            rows = np.flatnonzero(words.spread(strays, False))[: SHOWN + 1] if strays.any() else []
            found.strays = [(row, words.levels[words.codes[row]].as_py()) for row in rows]
            found.stray_count = int(counts[strays].sum())
            found.events.append(words.event("missing", gaps, counts))
            found.values = words.spread(found.values, np.nan if kind == "number" else NO_DATE)
            return _finished(found, rules) if kind == "number" else found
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
        if bad and (names_a_code(rules.name) or strays.sum() > max(_FEW_VALUES, bad / 2) and bad > good / 50):
            return False
        if bad and codes and (rules.labels or counts[strays].max() > 2):
            return False  # Such as 1, 2, 3 and "4 or more".
    one_word = strays.sum() <= 3 and len(values) > 2 * _FEW_VALUES
    return bool(bad <= 0.1 * (good + bad) or one_word or (bad <= 2 and len(values) >= 2 * bad))


def _as_numbers(words: Words, counts: np.ndarray, rules: Rules) -> tuple[Typed, np.ndarray]:
    numbers = read_numbers(words.levels.cast(pa.string()), counts, rules.decimal, rules.decimal_forced)
    if rules.type == "number":
        for truth, value in _TRUTHS.items():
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
    return found, ~np.isnan(numbers.values)


def _as_dates(words: Words, counts: np.ndarray, rules: Rules) -> tuple[Typed, np.ndarray]:
    dates = read_dates(words.levels.cast(pa.string()), counts, rules.day_first, rules.day_forced)
    unsure = np.flatnonzero(dates.unsure)[:1]
    example = [f"{words.levels[at].as_py()!r} = {dates.values[at].astype('M8[D]')}" for at in unsure]
    events = [Event("unsure_order", len(unsure), example), Event("zoned", int(counts[dates.zoned].sum()))]
    found = Typed("date", dates.values, events, day_first=dates.day_first, order_shown=dates.shown)
    return found, ~np.isnat(dates.values)
