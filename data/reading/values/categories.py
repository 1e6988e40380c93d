"""One category for all the spellings of a value, in training and in later rows."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa

from assay.data.columns import Column
from assay.data.reading.values.records import Event, Words, matches
from assay.data.reading.words import TRUTHS

_SPACES = re.compile(r"(?<!\d) | (?!\d)")
_LONGEST_FOLDED = 1000


def folded(level: str) -> str:
    """Without case, spaces or width. A space between digits counts.

    >>> [folded(level) for level in ("New  York", "ＮＥＷＹＯＲＫ", "1 1/2")]
    ['newyork', 'newyork', '1 1/2']
    """
    if len(level) > _LONGEST_FOLDED:
        return level
    return _SPACES.sub("", " ".join(unicodedata.normalize("NFKC", level).casefold().split()))


def code_of(level: str) -> str | None:
    """The one spelling of a number or a truth value.

    >>> [code_of(level) for level in ("007", "7.0", "TRUE", "2,50", "seven")]
    ['7', '7', '1', '2.5', None]
    """
    if len(level) > _LONGEST_FOLDED:
        return None
    if found := re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", level):
        return f"{found[1]}{found[2]}.{found[3] or ''}".rstrip(".")
    return TRUTHS.get(level.lower())


def holds_truths(words: Words) -> bool:
    """TRUE and FALSE, perhaps beside 1 and 0."""
    if not 0 < len(words.levels) <= 10:
        return False
    named = matches(words.levels, "(?i)^(?:true|false)$")
    return bool(named.any() and (named | matches(words.levels, r"^[01](?:\.0)?$")).all())


def merge_variants(words: Words) -> tuple[Words, Event]:
    """Each value gets its commonest spelling, and TRUE is preferred to 1."""
    levels, counts, truths = words.levels.to_pylist(), words.counts, holds_truths(words)
    keys = [code_of(level) if truths else folded(level) for level in levels]
    genotypes = len(set(keys)) == 1 and not truths and max(map(len, levels)) == 2  # AA, Aa and aa.
    if len(set(keys)) == len(keys) or genotypes:
        return words, Event("variants", 0)

    def preference(at: int) -> tuple[bool, int, bool, bool, str]:
        level = levels[at]
        return truths and not level.isalpha(), -counts[at], not level.isascii(), level.isupper(), level

    spelling: dict[str | None, str] = {}
    for at in sorted(range(len(levels)), key=preference):
        spelling.setdefault(keys[at], levels[at])
    merged = [spelling[key] for key in keys]
    changed = np.array([new != old for new, old in zip(merged, levels, strict=True)])
    return words.renamed(pa.array(merged, pa.large_string())), words.event("variants", changed)


def match_levels(words: Words, training: Column) -> Words:
    """Spell each category as training did."""
    known, levels = known_levels(training.levels), words.levels.to_pylist()
    if known.issuperset(levels):
        return words
    by_code, by_letters = _spellings(training.levels)

    def matched(level: str) -> str:
        if level in known:
            return level
        letters = level if training.exact else folded(level)
        return by_code.get(code_of(letters)) or (level if training.exact else by_letters.get(letters, level))

    return words.renamed(pa.array(map(matched, levels), pa.large_string()))


@lru_cache(maxsize=1024)
def known_levels(levels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(levels)


@lru_cache(maxsize=1024)
def _spellings(levels: tuple[str, ...]) -> tuple[dict[str | None, str], dict[str, str]]:
    by_code: dict[str | None, str] = {code: level for level in levels if (code := code_of(level))}
    return by_code, {folded(level): level for level in levels}
