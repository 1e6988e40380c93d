"""Numbers as people write them: grouped, with either decimal mark, a currency, a unit or a per cent sign."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.words import CURRENCY, UNIT

_PIECES = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{CURRENCY})?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[.,' ]?\d)*\.?)(?P<power>(?:[eE][-+]?\d+)?)"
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
CLEAR_POINT = re.compile(r"[-+]?(?:0|\d{4,})?\.|.*\.(?!\d{3}$)")
"""Matches a plain number whose point cannot be one between thousands."""


@dataclass(frozen=True)
class Numbers:
    """One entry for each distinct text."""

    values: np.ndarray
    """NaN for what is not a number."""
    mark: str
    shown: bool
    """Whether the texts themselves settle the decimal mark."""
    unsure: np.ndarray
    """Those that would be another number with the other mark."""
    commas: np.ndarray
    dressed: np.ndarray
    percent: np.ndarray


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(texts, pattern))


def read_numbers(texts: pa.Array, counts: np.ndarray, mark: str, forced: bool = False) -> Numbers:
    """`counts` says how often each text occurs. `mark` is the decimal mark unless the texts show another.

    >>> read_numbers(pa.array(["1.234,5 €", "(12,00)", "n.b."]), np.ones(3), ".").values.tolist()
    [1234.5, -12.0, nan]
    """
    if not _flags(pc.string_is_ascii(texts)).all():
        texts = pa.array([text.translate(_LOOKALIKES) for text in texts.to_pylist()], pa.string())
    found = pc.extract_regex(texts, _PIECES)
    piece = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
    digits, bracketed = piece["digits"], _flags(pc.equal(piece["open"], "("))
    signs = pc.binary_join_element_wise(piece["open"], piece["sign"], piece["inner"], piece["close"], "")
    valid = _flags(found.is_valid()) & matches(signs, r"^(?:[-+]?|\(\))$")

    # Kilograms among grams, or euros among dollars, are not numbers of one kind.
    units = pc.utf8_trim_whitespace(
        pc.binary_join_element_wise(piece["before"], piece["after"], "")
    ).dictionary_encode()
    codes, names = units.indices.to_numpy(), units.dictionary.to_pylist()
    weights = np.bincount(codes, counts * valid, len(names))
    bare, percent = (codes == (names.index(unit) if unit in names else -1) for unit in ("", "%"))
    usual = max(range(len(names)), key=lambda at: weights[at] * bool(names[at]), default=0)
    # A lone unit, as in "3 or", is more likely a stray word; a currency sign never is.
    trusted = bool(names) and (
        weights[usual] >= weights.sum() / 2 or re.fullmatch(f"{CURRENCY}|{UNIT}", names[usual])
    )
    valid &= bare | ((codes == usual) & bool(trusted))
    if (percent & valid).any():
        valid &= percent | matches(digits, r"^[0.,]+$")

    fits = {option: matches(digits, grammar) & valid for option, grammar in _GRAMMARS.items()}
    only_point, only_comma = counts[fits["."] & ~fits[","]].sum(), counts[fits[","] & ~fits["."]].sum()
    marked = matches(digits, "[.,]")
    doubtful = fits["."] & fits[","] & marked
    # One odd cell does not turn the meaning of many others.
    shown = only_point != only_comma and max(only_point, only_comma) >= counts[doubtful].sum() / 20
    if shown and not forced:
        mark = "." if only_point > only_comma else ","
    valid = fits[mark]

    plain = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{mark}]", ""), ",", ".")
    # Moving the point in the text keeps 7.1% exactly 0.071.
    shifted = percent & _flags(pc.equal(piece["power"], ""))
    plain = pc.binary_join_element_wise(plain, pc.if_else(shifted, "e-2", piece["power"]), "")
    values = pc.if_else(valid, plain, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    values[percent & ~shifted] /= 100
    values[bracketed | matches(signs, "-")] *= -1
    values[matches(texts, _INFINITY)] = np.inf
    grouped = matches(digits, rf"[^\d{mark}]")
    return Numbers(
        values,
        mark,
        bool(shown),
        doubtful & (not shown and not forced),
        valid & matches(digits, ",") & (mark == ","),
        valid & (grouped | (~bare & ~percent) | _flags(pc.not_equal(piece["close"], ""))),
        valid & percent,
    )


def _flags(array: pa.Array) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)
