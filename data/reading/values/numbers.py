"""Numbers as people write them: grouped, with either decimal mark, a currency, a unit or a per cent sign."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.reading.notes import brief
from assay.data.reading.values.records import Event, Rules, Typed, Words, flags, matches
from assay.data.reading.values.units import CLOCKS, clock_unit, named_unit, ratio, read_seconds
from assay.data.reading.words import CURRENCY, LIMIT, SCALE, SCALES, TRUTHS, UNIT

_PIECES = (
    rf"^(?P<limit>(?:{LIMIT})?)(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{CURRENCY})?) *(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[.,' ]?\d)*\.?)"
    rf"(?P<power>(?:[eE][-+]?\d+| ?(?:{SCALE}))?)"
    rf"(?P<after>(?: ?(?:%|{CURRENCY}|{UNIT})| \pL[\pL/²³]*)?)(?P<close>[-)]?)$"
)
_GRAMMARS = {
    ".": r"^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$",
    ",": r"^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?$",
}
_LOOKALIKES = str.maketrans(
    "−–’\xa0\u202f\u2009０１２３４５６７８９．，－＋％￥＄（）＜＞：≤≥", "--'   0123456789.,-+%¥$()<>:<>"
)
_INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"
_FEW_VALUES = 10


class _Written(NamedTuple):
    """Each distinct text, taken apart."""

    digits: pa.Array
    power: pa.Array
    units: np.ndarray
    negative: np.ndarray
    limits: np.ndarray
    """-1 for <25, 1 for >25, and otherwise 0."""
    fits: dict[str, np.ndarray]
    """Whether it is a number with each decimal mark."""


def read_numbers(words: Words, rules: Rules) -> Typed:
    """A number for each distinct text, or NaN.

    >>> words = Words(pa.array(["1.234,5 €", "(12,00)", "n.b."]), np.arange(3))
    >>> read_numbers(words, Rules("price")).values.tolist()
    [1234.5, -12.0, nan]
    """
    texts, counts, training = words.levels.cast(pa.string()), words.counts, rules.training
    if not flags(pc.string_is_ascii(texts)).all():
        texts = pa.array([text.translate(_LOOKALIKES) for text in texts.to_pylist()], pa.string())
    written = _taken_apart(texts)
    fits, units = written.fits, written.units
    doubtful = fits["."] & fits[","] & matches(written.digits, "[.,]")
    shown = None if training else _shown_mark(fits, doubtful, counts)
    mark = shown if shown and not rules.decimal_forced else rules.decimal
    values, by_other_mark = _by_either_mark(written, mark, doubtful, rules)

    if np.isnan(values).any():
        clock = clock_unit(texts, training)
        seconds = read_seconds(texts, clock)
        timed = np.isnan(values) & ~np.isnan(seconds)
        values[timed], units[timed] = seconds[timed], clock
    unit = training.unit if training else _usual_unit(units, counts * (np.abs(values) > 0))
    converted = _convert(values, units, unit, rules)
    limits = _beyond_limits(values, written.limits, counts, rules)
    values[matches(texts, _INFINITY)] = np.inf
    if rules.type == "number":
        for truth, value in TRUTHS.items():
            values[matches(texts, f"(?i)^{truth}$")] = float(value)

    def event(kind: str, chosen: np.ndarray) -> Event:
        chosen = chosen & ~np.isnan(values)
        # A number with 万 or million is the best example, since it changes most.
        places = [*np.flatnonzero(chosen & scaled)[:1], *np.flatnonzero(chosen)[:1]][:1]
        examples = [f"{brief(words.levels[at].as_py())!r} = {values[at]:.15g}" for at in places]
        return Event(kind, int(counts[chosen].sum()), examples)

    scaled, percent, timed = matches(written.power, SCALE), units == "%", np.isin(units, CLOCKS)
    formatted = matches(written.digits, rf"[^\d{mark}]") & ~by_other_mark
    formatted |= scaled | matches(texts, "[-)]$") | ((units != "") & ~percent & ~timed & ~converted)
    events = [
        event("comma", matches(written.digits, ",") & (mark == ",")),
        event("other_mark", by_other_mark),
        event("formatted", formatted),
        event("percent", percent),
        event("converted", converted & ~timed),
        event("timed", timed),
        event("limit", limits != 0),
    ]
    found = Typed("number", values, events, decimal=mark if shown else None, unit=unit, limits=limits)
    if doubtful.any() and not (shown or rules.decimal_forced or training):
        events.insert(0, event("unsure_mark", doubtful))
        found.doubted_mark = "," if "," in texts[int(doubtful.argmax())].as_py() else "."
        found.like_thousands = bool(matches(texts, r"^[1-9]\d\d$").any())
    return found


def _taken_apart(texts: pa.Array) -> _Written:
    # Excel's accounting format shows zero as a currency sign and a dash.
    texts = pc.replace_substring_regex(texts, f"^({CURRENCY}) *-$", r"\10")
    pieces = pc.extract_regex(texts, _PIECES)
    piece = {field.name: pc.struct_field(pieces, field.name).fill_null("") for field in pieces.type}
    signs = pc.binary_join_element_wise(piece["open"], piece["sign"], piece["inner"], piece["close"], "")
    valid = flags(pieces.is_valid()) & matches(signs, r"^(?:[-+]?|\(\))$")
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(piece["before"], piece["after"], ""))
    # Moving the point in the text keeps 7.1% exactly 0.071.
    power = pc.if_else(pc.and_(pc.equal(units, "%"), pc.equal(piece["power"], "")), "e-2", piece["power"])
    valid &= flags(pc.not_equal(units, "%")) | flags(pc.equal(piece["power"], ""))
    return _Written(
        piece["digits"],
        power,
        units.to_numpy(zero_copy_only=False, writable=True),
        matches(signs, r"[-(]"),
        matches(piece["limit"], ">").astype(np.int8) - matches(piece["limit"], "<"),
        {mark: matches(piece["digits"], grammar) & valid for mark, grammar in _GRAMMARS.items()},
    )


def _by_mark(written: _Written, mark: str) -> np.ndarray:
    plain = pc.replace_substring(pc.replace_substring_regex(written.digits, rf"[^\d{mark}]", ""), ",", ".")
    power = written.power
    for word, places in SCALES.items() if matches(power, SCALE).any() else ():
        power = pc.replace_substring_regex(power, f" ?{word}", f"e{places}")
    plain = pc.if_else(written.fits[mark], pc.binary_join_element_wise(plain, power, ""), "nan")
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False) * np.where(written.negative, -1, 1)


def _by_either_mark(
    written: _Written, mark: str, doubtful: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and which of them can only be meant with the other mark, as 2,5 among points."""
    other, training = "," if mark == "." else ".", rules.training
    values, switched = _by_mark(written, mark), written.fits[other] & ~written.fits[mark]
    if rules.decimal_forced and not training:
        switched[:] = False
    if switched.any() or (training and doubtful.any()):
        others = _by_mark(written, other)
        if training and not rules.decimal_forced:
            in_own_unit = (written.units == "") | (written.units == training.unit) | (not training.unit)
            switched |= (
                doubtful
                & in_own_unit
                & unlike_training(values, training)
                & ~unlike_training(others, training)
            )
        values[switched] = others[switched]
    return values, switched


def unlike_training(values: np.ndarray, training: Column) -> np.ndarray:
    """What rules out one of the two readings of 1.234."""
    return training.far_outside(values) | (training.whole & (np.floor(values) < values))


def _usual_unit(units: np.ndarray, counts: np.ndarray) -> str:
    encoded = pa.array(units, pa.string()).dictionary_encode()
    names = encoded.dictionary.to_pylist()
    weights = dict(zip(names, np.bincount(encoded.indices, counts, len(names)), strict=True))
    bare = weights.pop("", 0)
    if not any(weights.values()):
        return ""
    usual = max(sorted(weights), key=lambda name: weights[name])
    for clock in CLOCKS:
        if weights.get(clock) and ratio(usual, clock):
            usual = clock
    alike = sum(weight for name, weight in weights.items() if ratio(name, usual))
    # A lone unit, as in "3 or", is more likely a stray word; a currency sign never is.
    is_common = alike >= (bare + sum(weights.values())) / 2
    return usual if is_common or re.fullmatch(f"{CURRENCY}|{UNIT}", usual) else ""


def _convert(values: np.ndarray, units: np.ndarray, unit: str | None, rules: Rules) -> np.ndarray:
    """Bring the values into the column's unit, or to NaN where that is not certain. Say which changed."""
    converted, training = np.zeros(len(values), bool), rules.training
    if unit is None:  # An earlier release did not store it.
        return converted
    for given in set(units[~np.isnan(values)]) - {unit}:
        cells = (units == given) & (values != 0)
        if factors := ratio(given, unit or (named_unit(rules.name) if training else "")):
            values[cells] = values[cells] * factors[0] / factors[1]
            converted |= cells & (factors[0] != factors[1])
        elif not given and unit == "%" and training:
            values[cells] = _as_shares(values[cells], training)
            converted |= cells
        elif given == "%" and not unit and training and training.bounds:
            # A spreadsheet hands over 12% as 0.12. Unless training held such shares, it may have meant 12.
            if max(map(abs, training.bounds)) > 1:
                values[cells & (training.far_outside(values) | ~training.far_outside(values * 100))] = np.nan
        elif not _goes_without_saying(given, unit, training):
            values[(units == given) & (cells | bool(given))] = np.nan
    return converted


def _as_shares(values: np.ndarray, training: Column) -> np.ndarray:
    """Among per cents, 20 is 20% if 2,000% is out of the question. 0.2 may be 20% or 0.2%."""
    as_percent = np.array([float(f"{value / 100:.15g}") for value in values])
    far, far_as_percent = training.far_outside(values), training.far_outside(as_percent)
    return np.where(far == far_as_percent, np.nan, np.where(far, as_percent, values))


def _goes_without_saying(given: str, unit: str, training: Column | None) -> bool:
    if not given:
        return unit not in ("%", *CLOCKS)
    if unit or not training:
        return False
    # A spreadsheet hands over its currencies as plain numbers, and its CSV export does not.
    return re.fullmatch(f"{CURRENCY}|元", given) is not None


def _beyond_limits(values: np.ndarray, limits: np.ndarray, counts: np.ndarray, rules: Rules) -> np.ndarray:
    """<25 is a value at the limit among measurements. Among codes such as 1, 2 and >2, it is a word."""
    plain = (limits == 0) & ~np.isnan(values)
    if rules.training:
        allowed = [{"<": -1, ">": 1}[sign] for sign in rules.training.limits]
    else:
        measured = plain.sum() > _FEW_VALUES or (plain.sum() > 1 and counts[plain].sum() <= 2 * plain.sum())
        allowed = [-1, 1] if measured or rules.type == "number" else []
    if limits.any():
        values[~np.isin(limits, [0, *allowed])] = np.nan
    return np.where(np.isnan(values), 0, limits)


def _shown_mark(fits: dict[str, np.ndarray], doubtful: np.ndarray, counts: np.ndarray) -> str | None:
    """The decimal mark that more cells need. One odd cell does not turn the meaning of many others."""
    points, commas = counts[fits["."] & ~fits[","]].sum(), counts[fits[","] & ~fits["."]].sum()
    if points == commas or max(points, commas) < counts[doubtful].sum() / 20:
        return None
    return "." if points > commas else ","
