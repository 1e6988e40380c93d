"""Numbers as people write them: grouped, with either decimal mark, a currency, a unit or a per cent sign."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.values.records import Event, Rules, Typed, Words, flags, matches
from assay.data.reading.words import CURRENCY, SCALE, SCALES, TRUTHS, UNIT

_PIECES = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{CURRENCY})?) *(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[.,' ]?\d)*\.?)"
    rf"(?P<power>(?:[eE][-+]?\d+| ?(?:{SCALE}))?)"
    rf"(?P<after>(?: ?(?:%|{CURRENCY}|{UNIT})| \pL[\pL/²³]*)?)(?P<close>[-)]?)$"
)
_GRAMMARS = {
    ".": r"^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$",
    ",": r"^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?$",
}
_LOOKALIKES = str.maketrans(
    "−–’\xa0\u202f\u2009０１２３４５６７８９．，－＋％￥＄（）", "--'   0123456789.,-+%¥$()"
)
_INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"


def read_numbers(words: Words, counts: np.ndarray, rules: Rules) -> Typed:
    """A number for each distinct text, or NaN. `counts` says how often each occurs.

    >>> words = Words(pa.array(["1.234,5 €", "(12,00)", "n.b."]), np.arange(3))
    >>> read_numbers(words, np.ones(3), Rules("price")).values.tolist()
    [1234.5, -12.0, nan]
    """
    texts = words.levels.cast(pa.string())
    if not flags(pc.string_is_ascii(texts)).all():
        texts = pa.array([text.translate(_LOOKALIKES) for text in texts.to_pylist()], pa.string())
    # Excel's accounting format shows zero as a currency sign and a dash.
    texts = pc.replace_substring_regex(texts, f"^({CURRENCY}) *-$", r"\10")
    pieces = pc.extract_regex(texts, _PIECES)
    piece = {field.name: pc.struct_field(pieces, field.name).fill_null("") for field in pieces.type}
    digits = piece["digits"]
    signs = pc.binary_join_element_wise(piece["open"], piece["sign"], piece["inner"], piece["close"], "")
    valid = flags(pieces.is_valid()) & matches(signs, r"^(?:[-+]?|\(\))$")
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(piece["before"], piece["after"], ""))
    bare, percent = flags(pc.equal(units, "")), flags(pc.equal(units, "%"))
    valid &= bare | _in_usual_unit(units, counts * valid)
    if (percent & valid).any():
        valid &= percent | matches(digits, r"^[0.,]+$")

    fits = {option: matches(digits, grammar) & valid for option, grammar in _GRAMMARS.items()}
    doubtful = fits["."] & fits[","] & matches(digits, "[.,]")
    shown = _shown_mark(fits, doubtful, counts)
    mark = shown if shown and not rules.decimal_forced else rules.decimal
    valid, scaled = fits[mark], matches(piece["power"], SCALE)

    plain = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{mark}]", ""), ",", ".")
    # Moving the point in the text keeps 7.1% exactly 0.071.
    shifted = percent & flags(pc.equal(piece["power"], ""))
    power = pc.if_else(shifted, "e-2", piece["power"])
    for word, places in SCALES.items() if scaled.any() else ():
        power = pc.replace_substring_regex(power, f" ?{word}", f"e{places}")
    plain = pc.if_else(valid, pc.binary_join_element_wise(plain, power, ""), "nan")
    values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    values[percent & ~shifted] /= 100
    values[matches(signs, r"[-(]")] *= -1
    values[matches(texts, _INFINITY)] = np.inf
    if rules.type == "number":
        for truth, value in TRUTHS.items():
            values[matches(texts, f"(?i)^{truth}$")] = float(value)

    def examples(chosen: np.ndarray) -> list[str]:
        return [f"{words.levels[at].as_py()!r} = {values[at]:.15g}" for at in np.flatnonzero(chosen)[:1]]

    dressed = matches(digits, rf"[^\d{mark}]") | (~bare & ~percent) | flags(pc.not_equal(piece["close"], ""))
    dressed = valid & (dressed | scaled)
    events = [
        Event("comma", int(counts[valid & matches(digits, ",")].sum()) if mark == "," else 0),
        Event("dressed", int(counts[dressed].sum()), examples(valid & scaled) or examples(dressed)),
        Event("percent", int(counts[valid & percent].sum())),
    ]
    found = Typed("number", values, events, decimal=mark if shown else None)
    if doubtful.any() and not shown and not rules.decimal_forced:
        events.insert(0, Event("unsure_mark", 1, examples(doubtful)))
        found.doubted_mark = "," if "," in texts[int(doubtful.argmax())].as_py() else "."
        found.like_thousands = bool(matches(texts, r"^[1-9]\d\d$").any())
    return found


def _in_usual_unit(units: pa.Array, counts: np.ndarray) -> np.ndarray:
    """Kilograms among grams, or euros among dollars, are not numbers of one kind."""
    encoded = units.dictionary_encode()
    codes, names = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    weights = np.bincount(codes, counts, len(names))
    usual = max(range(len(names)), key=lambda at: weights[at] * bool(names[at]))
    # A lone unit, as in "3 or", is more likely a stray word; a currency sign never is.
    trusted = weights[usual] >= weights.sum() / 2 or re.fullmatch(f"{CURRENCY}|{UNIT}", names[usual])
    return (codes == usual) & bool(trusted)


def _shown_mark(fits: dict[str, np.ndarray], doubtful: np.ndarray, counts: np.ndarray) -> str | None:
    """The decimal mark that more cells need. One odd cell does not turn the meaning of many others."""
    points, commas = counts[fits["."] & ~fits[","]].sum(), counts[fits[","] & ~fits["."]].sum()
    if points == commas or max(points, commas) < counts[doubtful].sum() / 20:
        return None
    return "." if points > commas else ","
