"""Decide which columns describe a row, and which only name it."""

import re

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


def word_role(name: str, words: Words, counts: np.ndarray) -> Role:
    distinct, known = len(counts), counts.sum()
    sample = words.levels[:: max(distinct // 500, 1)]
    # Chinese puts no spaces between its words, which are about two characters long.
    length = (
        pc.count_substring(sample, " ").to_numpy()
        + 1
        + pc.count_substring_regex(sample, r"\p{Han}").to_numpy() / 2
    )
    if names_an_id(name) and distinct > min(_MANY_GROUPS, known / 2):
        return "id"
    if length.mean() >= 5 and distinct > known / 2 and (known >= _FEW_ROWS or distinct == known):
        return "text"
    if distinct > 0.9 * known and (known >= _FEW_ROWS or names_a_code(name)):
        return "id"
    return "feature"
