"""Users' words and numbers, made fit to print."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import combining, east_asian_width

MISSING = "–"

# XML forbids most of these, and the direction overrides would reverse the words around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Vega looks text up in plain objects, which already have these names, and then fails to draw.
_JAVASCRIPT_PROPERTY = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)


def printable(text: str) -> str:
    r"""Spell out control characters.

    >>> print(printable("a\x00b"))
    a\x00b
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def text_width(text: str, size: float) -> float:
    """An estimate, since the font is the reader's.

    >>> text_width("密度", 10)
    20.0
    """
    return size * sum(map(_ems, text))


def widest(texts: Iterable[str], size: float) -> float:
    return max((text_width(text, size) for text in texts), default=0.0)


def fitted(name: object, room: float = 900, size: float = 11) -> str:
    """One line no wider than `room`. The middle goes, because long names tend to differ at their ends.

    >>> fitted("色泽根蒂敲声纹理", 60, 10)
    '色泽根…纹理'
    """
    text = " ".join(printable(str(name)).split())
    # In a notebook, Altair puts a chart's text inside a script element, which "</script>" would end.
    text = re.sub("<(?=[/!])", "<\N{ZERO WIDTH SPACE}", text)
    if _JAVASCRIPT_PROPERTY.fullmatch(text):
        text += "\N{ZERO WIDTH SPACE}"
    most = max(int(4 * room / size), 1)
    if len(text) * size <= room or (len(text) <= most and text_width(text, size) <= room + 1e-6):
        return text
    for kept in range(min(len(text) - 1, most), 0, -1):
        tail = kept * 2 // 5
        short = text[: kept - tail] + "…" + text[len(text) - tail :]
        if text_width(short, size) <= room:
            return short
    return text[:1]


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant figures, without trailing zeros.

    >>> [number(value) for value in (1234567.8, 2009, 0.012345678, -2.5e-7, 1e300)]
    ['1,234,568', '2009', '0.01235', '-2.5e-7', '1e300']
    """
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    comma = "," if abs(value) >= 1e4 else ""  # Four digits may be a year.
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:{comma}.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:{comma}.{digits}g}")


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    if combining(character):
        return 0.0
    if east_asian_width(character) in "WF" or character in "…→mwMW%@":
        return 1.0 if character > "~" else 0.88
    if character in " !'(),-./:;I[]fijlrt|":
        return 0.31
    return 0.7 if character.isupper() else 0.57
