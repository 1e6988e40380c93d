"""Decide which columns describe a row, and which only name it."""

import re

import numpy as np
import pyarrow.compute as pc

from assay.data.reading.records import Words
from assay.study.reading import Role

_ID = re.compile(
    r"(?:^| )(?:id|uuid|guid|identifier|rownames?|ssn)$|^id |^unnamed: \d+$|^row ?(?:no|num|number|names?)?$"
    r"|^(?:user|cust|customer|client|order|row|patient|student|record|item|product|session|case|sample|u)id$"
    r"|编号|序号|学号|工号|账号|帐号|卡号|单号|证号|流水号|手机号|[\u4e00-\u9fff]id$"
)
_CODE = re.compile(
    r"(?:^| )(?:no|nr|num|number|code|key|index|idx|serial|sku|ref|phone|name|email|#)$"
    r"|(?:编码|代码|号码?|姓名|名称)$"
)
_DATE = re.compile(
    r"(?:^| )(?:date|datum|datetime|dob|birthday)(?: |$)"
    r"|^(?:when|timestamp|(?:crea|upda)ted(?: at| on)?)$|日期"
)
_CLOCK = re.compile(
    r"(?:^| )(?:t|x|time|day|week|month|quarter|year|period|step|age|hour|rank)s?$|时间|[年月天周]|年龄"
)
_FEW_ROWS = 8
_MANY_GROUPS = 50


def _plain(name: str) -> str:
    """`CustomerID`, `customer_id` and `Customer Id.` are one name."""
    return re.sub(r"[\s_.-]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def names_a_code(name: str) -> bool:
    return bool(_ID.search(_plain(name)) or _CODE.search(_plain(name)))


def names_a_date(name: str) -> bool:
    return _DATE.search(_plain(name)) is not None


def number_role(name: str, values: np.ndarray, alone: bool) -> Role:
    """For a column that varies. Being all distinct is no sign of an id, since measurements are too.

    `alone` says that the table has no other column to learn from.
    """
    plain = _plain(name)
    if not names_a_code(name):
        return "id" if not alone and not _CLOCK.search(plain) and _counts_rows(values) else "feature"
    known = values[values == values]
    if values.dtype.kind == "f" and (known != np.rint(known)).any():
        return "feature"
    distinct = len(np.unique(known))
    if _ID.search(plain):
        return "id" if distinct > min(_MANY_GROUPS, len(known) / 2) else "feature"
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
    if _ID.search(_plain(name)) and distinct > min(_MANY_GROUPS, known / 2):
        return "id"
    if length.mean() >= 5 and distinct > known / 2 and (known >= _FEW_ROWS or distinct == known):
        return "text"
    if distinct > 0.9 * known and (known >= _FEW_ROWS or names_a_code(name)):
        return "id"
    return "feature"
