"""Decide which columns describe a row, and which only name it."""

import re
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from assay.data.reading.values.records import Words
from assay.data.reading.words import names_a_code, names_an_id, plain_name
from assay.study.reading import Role

_CLOCK = re.compile(
    r"(?:^| )(?:t|x|time|day|week|month|quarter|year|period|step|age|hour|rank)s?$|时间|[年月天周]|年龄"
)
_FEW_ROWS = 8
_MANY_GROUPS = 50
_PHRASE, _SENTENCE = 5, 12
"""In words."""
_JUDGED_CHARACTERS = 1000


def number_role(name: str, values: np.ndarray, alone: bool) -> Role:
    """For a column that varies. Being all distinct is no sign of an id, since measurements are too.

    `alone` says that the table has no other column to learn from.
    """
    plain = plain_name(name)
    if not names_a_code(name):
        return "id" if not alone and not _CLOCK.search(plain) and _counts_rows(values) else "feature"
    known = values[values == values]
    distinct = len(np.unique(known))
    if names_an_id(name):
        return "id" if distinct > min(_MANY_GROUPS, len(known) / 2) else "feature"
    if values.dtype.kind == "f" and (known != np.rint(known)).any():
        return "feature"
    # "Price index" and "cell number" are measured, unless they count up or are long and of one length.
    serial = known.min() >= 10_000 and known.max() < 100 * known.min()
    rising = (np.diff(known) > 0).all() and (len(known) >= _FEW_ROWS or known[0] in (0, 1))
    unique = distinct > 0.9 * len(known)
    return (
        "id" if _counts_rows(values) or (unique and (serial or (rising and " " not in plain))) else "feature"
    )


def _counts_rows(values: np.ndarray) -> bool:
    count = len(values)
    if values.dtype.kind != "i" or count < 5:
        return False
    low, high = int(values.min()), int(values.max())
    if high - low >= 1.1 * count or high - low < count - 1 or 1500 <= low <= high <= 2200:
        return False
    if (values[1:] > values[:-1]).all():  # A few rows may have been deleted.
        return low in (0, 1) or (low >= 100 and count >= 20)
    return low in (0, 1) and count >= 20 and high - low == count - 1 and len(np.unique(values)) == count


def word_purpose(name: str, words: Words, alone: bool) -> Literal["category", "text", "id"]:
    """Whether the words are categories, free text, or names of rows. `alone` is as in `number_role`."""
    distinct, known = len(words.levels), words.counts.sum()
    if names_an_id(name) and distinct > min(_MANY_GROUPS, known / 2):
        return "id"
    sample = pc.utf8_slice_codeunits(words.levels[:: max(distinct // 500, 1)], 0, _JUDGED_CHARACTERS)
    # Chinese puts no spaces between its words, which are about two characters long.
    chinese = pc.count_substring_regex(sample, r"\p{Han}").to_numpy() / 2
    length = (pc.count_substring(sample, " ").to_numpy() + 1 + chinese).mean()
    if length >= _PHRASE and distinct > known / 2 and (known >= _FEW_ROWS or distinct == known):
        return "text"
    if length >= _SENTENCE and distinct > _MANY_GROUPS:  # Such as messages that were sent many times.
        return "text"
    if distinct <= 0.9 * known or not (known >= _FEW_ROWS or names_a_code(name)):
        return "category"
    # Titles have words to learn from. Codes and telephone numbers have none, and a person's name has few.
    spelled_out = (pc.count_substring_regex(sample, r"\p{Latin}{2}\S*").to_numpy() + chinese).mean()
    is_title = spelled_out >= (3 if names_a_code(name) else 2)
    return "text" if is_title or (alone and spelled_out >= 1) else "id"
