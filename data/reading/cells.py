"""Give one column its type. Text is judged by its distinct values, so a long column costs little more."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.numbers import CLEAR_POINT
from assay.data.reading.parts import EXACT, Cells, cells_of, spelled
from assay.data.reading.records import Event, Rules, Typed, Words
from assay.data.reading.values import GLANCE, TRUTHS, as_values, finished
from assay.data.reading.words import MISSING

_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}
_STATES_ONLY = set(re.findall("..", "AKCTDCFLHIIAKSMINDNHNJNMNVNYOHOKORRITXUTVTWAWIWVWY"))
"""Codes of the United States that no country has: among these, NA is not Namibia."""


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
    return finished(Typed("number", values.astype(np.int64 if whole else np.float64, copy=False)), rules)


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
    found = as_values(words, rules) if rules.type not in ("category", "text") else None
    if found is None or found.values is None:
        events += found.events if found else []
        found = Typed(rules.type or "category", _matched(words, rules), literal=literal)
    found.events[:0] = events
    return found


def _plain_numbers(cells: Cells, rules: Rules, missing: frozenset[str]) -> Typed | None:
    """Numbers that need no interpreting are converted without listing their distinct values."""
    glance = set(cells[:GLANCE].to_pylist()) - missing - {None}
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
        if not all(level.lower() in TRUTHS for level in levels):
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
    return TRUTHS.get(level.lower())
