"""Give one column its type. Text is judged by its distinct values, so a long column costs little more."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.reading.parts import EXACT, Cells, cells_of, spelled
from assay.data.reading.values.categories import holds_truths, match_levels
from assay.data.reading.values.dates import NO_DATE, numbers_as_dates, read_dates, stored_dates
from assay.data.reading.values.numbers import read_numbers, unlike_training
from assay.data.reading.values.records import Event, Rules, Typed, Words, are_whole, matches
from assay.data.reading.values.units import CLOCKS, HOURS_FIRST
from assay.data.reading.words import GAPS, MISSING, names_a_code, names_a_date, plain_type

_GLANCE = 200
_FEW_VALUES = 10
_MOST_STRAY_WORDS = 10_000
_LONGEST_VALUE = 200
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}
_STATES_ONLY = set(re.findall("..", "AKCTDCFLHIIAKSMINDNHNJNMNVNYOHOKORRITXUTVTWAWIWVWY"))
"""Codes of the United States that no country has: among these, NA is not Namibia."""


def typed(cells: Cells, rules: Rules) -> Typed:
    """Stored numbers, durations and dates are taken as they are, where the rules allow. The rest is text."""
    kind, wanted, types = cells.type, rules.type, pa.types
    if types.is_dictionary(kind):
        return typed(cells.cast(kind.value_type), replace(rules, type=wanted or "category"))
    if types.is_boolean(kind):
        if wanted == "number":
            return _from_numbers(cells.cast(pa.int64()), rules)
        found = _from_text(pc.if_else(cells, "True", "False"), rules)
        return replace(found, boolean=found.type == "category")
    if types.is_duration(kind) and wanted in (None, "number") and not rules.training:
        seconds = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return _finished(Typed("number", seconds, unit=HOURS_FIRST), rules)
    if (types.is_integer(kind) or types.is_floating(kind)) and wanted in (None, "number", "date"):
        if not takes_plain_numbers(rules.training):
            return _from_text(_spelled_out(cells), rules)
        if not _loses_digits(cells, rules):
            return _from_numbers(cells, rules)
    if (types.is_timestamp(kind) or types.is_date(kind)) and wanted in (None, "date"):
        return stored_dates(cells, rules)
    return _from_text(_as_labels(cells), rules)


def _as_labels(cells: Cells) -> Cells:
    kind, types = cells.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind):
        return cells
    if types.is_integer(kind) or types.is_string_view(kind):
        return cells.cast(pa.string())
    if not types.is_floating(kind):
        return _spelled_out(cells)
    words = _encoded(cells.cast(pa.float64()))
    numbers = words.levels.to_pylist()
    labels = ["" if math.isnan(number) else f"{number:z}".removesuffix(".0") for number in numbers]
    return pa.array(labels, pa.string()).take(pa.array(words.codes, mask=words.codes < 0))


def _spelled_out(cells: Cells) -> Cells:
    return cells_of([spelled(value) for value in cells.to_pylist()])


def takes_plain_numbers(training: Column | None) -> bool:
    """Whether 20 is simply 20. Among per cents, durations or dates, it needs interpreting."""
    return not training or (training.type == "number" and training.unit not in ("%", *CLOCKS))


def _loses_digits(cells: Cells, rules: Rules) -> bool:
    """Long whole numbers are codes, which a float would round."""
    needs_floats = cells.null_count > 0 or cells.type == pa.uint64()
    if rules.type or not (pa.types.is_integer(cells.type) and needs_floats):
        return False
    return any(abs(end or 0) >= EXACT for end in pc.min_max(cells).as_py().values())


def _from_numbers(cells: Cells, rules: Rules) -> Typed:
    values = cells.to_numpy(zero_copy_only=False)
    whole = values.dtype.kind in "iu" and (values.dtype != np.uint64 or values.max(initial=0) < EXACT)
    return _finished(Typed("number", values.astype(np.int64 if whole else np.float64, copy=False)), rules)


def _encoded(cells: Cells) -> Words:
    encoded = cells.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return Words(encoded.dictionary, encoded.indices.fill_null(-1).to_numpy())


def _from_text(cells: Cells, rules: Rules) -> Typed:
    missing = (MISSING | set(rules.missing)) - set(rules.literal) | {""}
    may_be_plain = rules.type in (None, "number") and takes_plain_numbers(rules.training)
    if may_be_plain and (plain := _plain_numbers(cells, rules, missing)):
        return plain
    words = _encoded(cells)
    words = words.renamed(_tidied(words.levels))
    literal = ("NA",) if _na_is_a_code(words, rules) else ()
    absent = words.among(missing - set(literal))
    events = [words.event("missing", absent & ~words.among([""])), Event("literal", len(literal))]
    words = words.without(absent)
    if rules.training and rules.type == "category":
        words = match_levels(words, rules.training)
    are_words = rules.type in ("category", "text") or (rules.type is None and holds_truths(words))
    found = None if are_words else _as_values(words, rules, events)
    found = found or Typed(rules.type or "category", words, literal=literal)
    found.events[:0] = events
    return found


def _plain_numbers(cells: Cells, rules: Rules, missing: frozenset[str]) -> Typed | None:
    """Numbers that need no interpreting are converted without listing their distinct values: 40x faster."""
    kind = plain_type(set(cells[:_GLANCE].to_pylist()) - missing - {None})
    pointed = kind == "float64"
    if kind is None or rules.literal or (pointed and rules.decimal == ","):
        return None
    absent = pc.is_in(cells, pa.array(missing, cells.type))
    gaps = cells.filter(absent)
    present = pc.if_else(absent, None, cells) if len(gaps) else cells
    try:
        numbers = present.cast(kind)
    except pa.ArrowInvalid:
        return None
    if not pointed and (_loses_digits(numbers, rules) or matches(present, "^0.").any()):
        return None
    found = _from_numbers(numbers, rules)
    if pointed and rules.training and unlike_training(found.values, rules.training).any():
        return None
    if len(gaps := gaps.filter(pc.not_equal(gaps, ""))):
        found.events.append(Event("missing", len(gaps), map(repr, gaps.unique().to_pylist())))
    return replace(found, decimal="." if pointed else None)


def _as_values(words: Words, rules: Rules, events: list[Event]) -> Typed | None:
    """Numbers or dates with a few slips among them. A near miss is added to `events`."""
    if not len(words.levels):
        return _finished(Typed("number", np.full(len(words.codes), np.nan)), rules)
    # A very long text is no number or date, and is not worth searching.
    short = pc.utf8_slice_codeunits(words.levels, 0, _LONGEST_VALUE)
    if not short.equals(words.levels):
        marked = pc.if_else(pc.equal(short, words.levels), short, pc.utf8_replace_slice(short, 0, 0, "…"))
        words = Words(marked, words.codes)
    glance = words.only(np.arange(0, len(words.levels), max(len(words.levels) // _GLANCE, 1)))
    if not rules.type and not matches(glance.levels, r"\pN").any():
        return None
    counts, gaps, near_miss = words.counts, words.among(GAPS - set(rules.literal)), None
    if rules.training:
        gaps |= words.among(rules.training.stray_words)
    for kind, read in ("number", read_numbers), ("date", read_dates):
        if rules.training and rules.type != kind:
            continue
        # A glance spares a long column of ids or dates the search for numbers.
        is_long = len(glance.levels) < len(words.levels)
        if is_long and rules.type != kind and np.isnan(read(glance, rules).values).all():
            continue
        found = read(words, rules)
        if kind == "number" and rules.type != kind and _are_dates(words, found, gaps, rules):
            continue
        infinite = matches(words.levels, "(?i)^[-+]?infinity$") & (kind == "date")
        fitting = ~np.isnan(found.values)
        strays = ~fitting & ~gaps & ~infinite
        if rules.type == kind or _are_slips(strays, found.values, words, rules):
            found.events += [words.event("missing", gaps), words.event("infinite", infinite)]
            found = _for_each_row(found, words, strays)
            return _finished(found, rules) if kind == "number" else found
        if strays.any() and fitting.sum() > _FEW_VALUES and counts[fitting].sum() >= counts[strays].sum() / 2:
            near_miss = words.event("mixed", strays)
    if near_miss and not names_a_code(rules.name):
        events.append(near_miss)
    return None


def _are_dates(words: Words, numbers: Typed, gaps: np.ndarray, rules: Rules) -> bool:
    """Whether numbers such as 20240131 or 45322 are dates, like the cells beside them that are no numbers."""
    words_beside = np.flatnonzero(np.isnan(numbers.values) & ~gaps)[:_GLANCE]
    if not len(words_beside) or np.isnan(numbers.values).all():
        return False
    places = np.r_[words_beside, np.flatnonzero(np.isfinite(numbers.values))[:_GLANCE]]
    dated = ~np.isnat(read_dates(words.only(places), rules).values)
    return bool(dated[: len(words_beside)].mean() > 0.5 and dated[len(words_beside) :].all())


def _for_each_row(found: Typed, words: Words, strays: np.ndarray) -> Typed:
    """From what each distinct text is, to what each row holds."""
    return replace(
        found,
        values=words.spread(found.values, np.nan if found.type == "number" else NO_DATE),
        limits=words.spread(found.limits, 0) if found.limits is not None and found.limits.any() else None,
        strays=np.flatnonzero(words.spread(strays, False)),
        stray_words=tuple(sorted(words.levels.filter(strays)[:_MOST_STRAY_WORDS].to_pylist())),
    )


def _are_slips(strays: np.ndarray, level_values: np.ndarray, words: Words, rules: Rules) -> bool:
    """Whether the levels that do not fit are slips, and not a sign of another type."""
    fitting = ~np.isnan(level_values)
    values, stray_counts = level_values[fitting], words.counts[strays]
    good, bad = words.counts[fitting].sum(), stray_counts.sum()
    if not good:
        return False
    if values.dtype.kind == "f" and rules.type is None and (values == np.rint(values)).all():
        if matches(words.levels.filter(fitting), r"^(?:0\d\d+|\d{16,})$").any():
            return False  # Postcodes and account numbers.
        many_different = len(stray_counts) > max(_FEW_VALUES, bad / 2) and bad > good / 50
        if bad and (names_a_code(rules.name) or many_different):
            return False
        is_scale = len(values) <= _FEW_VALUES and good > 2 * len(values)
        if bad and is_scale and (rules.labels or stray_counts.max() > 2):
            return False  # Such as 1, 2, 3 and "4 or more".
    few_words = len(stray_counts) <= 3 and len(values) > 2 * _FEW_VALUES
    return bool(bad <= 0.1 * (good + bad) or few_words or (bad <= 2 and len(values) >= 2 * bad))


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
        if are_whole(values):
            values = values.astype(np.int64)
    found = replace(found, values=values)
    dated = rules.type == "date" or (rules.type is None and not found.unit and names_a_date(rules.name))
    return numbers_as_dates(found, sure=rules.type == "date") if dated else found


def _tidied(levels: pa.Array) -> pa.Array:
    levels = levels.cast(pa.large_string())
    if not pc.all(pc.string_is_ascii(levels), min_count=0).as_py():
        texts = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in levels.to_pylist()]
        levels = pa.array(texts, pa.large_string())
    return pc.utf8_trim(levels, " \t\r\n\0\u3000\u200b\u202f\ufeff")


def _na_is_a_code(words: Words, rules: Rules) -> bool:
    if rules.training or "NA" in (*rules.missing, *rules.literal) or len(words.levels) > 300:
        return False
    levels = set(words.levels.to_pylist())
    others = levels - MISSING
    if "NA" not in levels or len(others) < 2 or others & _STATES_ONLY:
        return False
    return bool(others & _REGIONS) or all(re.fullmatch("[A-Z]{2}", level) for level in others)
