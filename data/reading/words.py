"""The spellings by which cells and names show what they are. The patterns suit both `re` and Arrow."""

import re
from collections.abc import Collection, Iterable

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N", "？"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
GAPS = frozenset(
    {"None", "none", "NONE", "-", "--", "---", "–", "—", ".", "..", "/", "na", "Na", "n.a.", "N.A.", "nil"}
    | {"missing", "Missing", "无", "缺失", "空"}
)
"""Missing among numbers or dates, and values among words."""

TRUTHS = {"true": "1", "false": "0"}

CURRENCY = r"(?:US|HK|NT|[ACR])?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CNY|RMB|JPY|CHF"
UNIT = (
    r"[kmµμ]?g|[kcmµμn]?m[23²³]?|m?[lL]|lbs?|oz|ft|mi|mph|km/h|m/s|ms|s|sec|min|h|hrs?|°[CF]?|℃|[kM]?Wh?"
    r"|[kMG]?Hz|[kKMGT]B|k?Pa|k?cal|元|岁|公斤|千克|克|米|厘米|天|小时|分钟|秒|个|件|人|次"
)
LIMIT = r"[<>≤≥]=? ?"
CLOCK = (
    r"-?(?:(?P<days>\d+) ?(?:days?|d|天),? \+?)?(?P<early>[上下]午)? ?(?P<first>\d{1,4}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)? ?(?P<late>[aApP][mM])?"
)
"""A duration, or a time of day."""
SCALES = {"万": 4, "亿": 8, "thousand": 3, "million": 6, "billion": 9}
"""Words after a number, and their powers of ten."""
SCALE = "|".join(SCALES)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)

_NUMBER = re.compile(
    rf"[-+−(]?(?:{CURRENCY})?\s*[-+−(]?[.,]?\d(?:[.,'’\s]?\d)*\.?(?:[eE][-+]?\d+)?"
    rf"(?:\s?(?:{SCALE}))?\s?(?:%|{CURRENCY}|{UNIT})?[-)]?"
    rf"|[-+]?(?i:inf|infinity)|{CLOCK}"
)
_DATE = re.compile(
    rf"(?:\d{{4}}[-/年]\d\d?月?|\d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}日?"
    rf"|(?:\d\d?[- ])?(?:{MONTH})[- .,]+\d[\d, ]*)"
    r"(?:[T ]?(?:\d\d?[:时点]|[上下]午|星期|周).*)?",
    re.I,
)

TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?|summe|gesamt|[合总小共]\s*计[:：]?", re.I)
NOTE = re.compile(
    r"#\s|//|\*|```|©|\(\d+ rows?\)|(?i:(?:data )?sources?|notes?|exported|generated)\b[^:]{0,12}:"
    r"|(?:备?注|说明|(?:数据|资料)?来源)\d?[:：]|(?:[制填]表|审核|负责|经办|导出|打印)(?:人|日期|时间)?[:：]"
)
REMARK = re.compile(NOTE.pattern + r"|[^:：]{1,30}(?::\s|:$|：)")
"""Looser than `NOTE`: any label with a colon, which a cell of the table may hold too."""
RULE = re.compile(r"[-=:+|_ ]*(?:---|===)[-=:+|_ ]*")
UNITS = re.compile(rf"[(\[（].*[)\]）]|%|-|{UNIT}|{CURRENCY}|(?i:years?|days?|units?|count|text|pcs)")

_WHOLE = re.compile(r"0|-?[1-9]\d*")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_CLEAR_POINT = re.compile(r"-?(?:0|\d{4,})\.|.*\.(?!\d{3}$)")
"""A point that cannot be one between thousands."""

_ID_NAME = re.compile(
    r"(?:^| )(?:id|uuid|guid|identifier|rownames?|ssn)$|^id |^unnamed: \d+$|^row ?(?:no|num|number|names?)?$"
    r"|^(?:user|cust|customer|client|order|row|patient|student|record|item|product|session|case|sample|u)id$"
    r"|编号|序号|学号|工号|账号|帐号|卡号|单号|证号|流水号|手机号|[\u4e00-\u9fff]id$"
)
_CODE_NAME = re.compile(
    r"(?:^| )(?:no|nr|num|number|code|key|index|idx|serial|sku|ref|phone|name|email|#)$"
    r"|(?:编码|代码|号码?|姓名|名称)$"
)
_DATE_NAME = re.compile(
    r"(?:^| )(?:date|datum|datetime|dob|birthday)(?: |$)"
    r"|^(?:when|timestamp|(?:crea|upda)ted(?: at| on)?)$|日期|(?:下单|创建|更新|注册|支付|付款|交易)时间"
)


def plain_type(cells: Collection[str]) -> str | None:
    """Arrow's name for the type of numbers that need no interpreting.

    >>> [plain_type(cells) for cells in (["1", "-20"], ["1", "2.5"], ["1.234"], ["007"])]
    ['int64', 'float64', None, None]
    """
    if cells and all(map(_WHOLE.fullmatch, cells)):
        return "int64"
    return "float64" if all(map(_DECIMAL.fullmatch, cells)) and any(map(_CLEAR_POINT.match, cells)) else None


def kind_of(cell: str) -> str:
    """A rough look at one cell, to tell a header or a note from a row.

    >>> [kind_of(cell) for cell in ("$1,200.50", "31 Jan 2024", "N/A", "x1")]
    ['number', 'date', 'missing', 'word']
    """
    if _DECIMAL.fullmatch(cell):
        return "number"
    if cell in MISSING or cell in GAPS:
        return "missing"
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "word"


def declared_values(levels: Iterable[str]) -> tuple[str, ...]:
    """Those of a file's declared levels, such as NA, that would otherwise be read as missing."""
    return tuple(sorted(MISSING.intersection(levels) - {""}))


def plain_name(name: str) -> str:
    """`CustomerID`, `customer_id` and `Customer Id.` are one name."""
    return re.sub(r"[\s_.-]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def names_an_id(name: str) -> bool:
    return _ID_NAME.search(plain_name(name)) is not None


def names_a_code(name: str) -> bool:
    return names_an_id(name) or _CODE_NAME.search(plain_name(name)) is not None


def names_a_date(name: str) -> bool:
    return _DATE_NAME.search(plain_name(name)) is not None
