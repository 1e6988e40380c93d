"""The spellings by which cells and names show what they are. The patterns suit both `re` and Arrow."""

import re

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N", "？"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
GAPS = frozenset(
    {"None", "none", "NONE", "-", "--", "---", "–", "—", ".", "..", "/", "na", "Na", "n.a.", "N.A.", "nil"}
    | {"missing", "Missing", "无", "缺失", "空"}
)
"""Missing among numbers or dates, and values among words."""

CURRENCY = r"(?:US|HK|NT|[ACR])?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CNY|RMB|JPY|CHF"
UNIT = (
    r"[kmµμ]?g|[kcmµμn]?m[23²³]?|m?[lL]|lbs?|oz|ft|mi|mph|km/h|m/s|ms|s|sec|min|h|hrs?|°[CF]?|℃|[kM]?Wh?"
    r"|[kMG]?Hz|[kKMGT]B|k?Pa|k?cal|元|万元|岁|公斤|千克|克|米|厘米|天|小时|分钟|个|件|人|次"
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)

_NUMBER = re.compile(
    rf"[-+−(]?(?:{CURRENCY})?\s?[-+−]?[.,]?\d(?:[.,'’\s]?\d)*\.?(?:[eE][-+]?\d+)?"
    rf"\s?(?:%|{CURRENCY}|{UNIT})?[-)]?"
    r"|[-+]?(?i:inf|infinity)"
)
_DATE = re.compile(
    rf"(?:\d{{4}}[-/年]\d\d?月?|\d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}日?"
    rf"|(?:\d\d?[- ])?(?:{MONTH})[- .,]+\d[\d, ]*)"
    r"(?:[T ]\d\d?:\d\d.*)?",
    re.I,
)

TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?|summe|gesamt|[合总小共]\s*计[:：]?", re.I)
NOTE = re.compile(
    r"#\s|//|\*|```|©|\(\d+ rows?\)|(?i:(?:data )?sources?|notes?|exported|generated)\b[^:]{0,12}:"
    r"|(?:备?注|说明|(?:数据|资料)?来源)\d?[:：]"
)
REMARK = re.compile(NOTE.pattern + r"|[^:：]{1,30}(?::\s|:$|：)")
"""Looser than `NOTE`: any label with a colon, which a cell of the table may hold too."""
RULE = re.compile(r"[-=:+|_ ]*(?:---|===)[-=:+|_ ]*")
UNITS = re.compile(rf"[(\[（].*[)\]）]|%|-|{UNIT}|{CURRENCY}|(?i:years?|days?|units?|count|text|pcs)")


def kind_of(cell: str) -> str:
    """A rough look at one cell, to tell a header or a note from a row.

    >>> [kind_of(cell) for cell in ("$1,200.50", "31 Jan 2024", "N/A", "x1")]
    ['number', 'date', 'missing', 'word']
    """
    if cell in MISSING or cell in GAPS:
        return "missing"
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "word"
