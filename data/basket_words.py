"""The headers and cells by which a file of baskets shows its form."""

import re

_CODE = r"[\s_.#-]*(id|no|nr|num|number|code|编号|号|编码)?\.?"

SERIAL = re.compile(r"\D{0,8}\d[-\d]*")
"""A value such as 17, T100 or SO-2024-17."""

ORDER = re.compile(
    rf"(order|invoice|transaction|trans|txn|t|basket|receipt|ticket|bill|cart|session|订单|交易|事务|小票|购物篮|单|流水){_CODE}",
    re.I,
)
CUSTOMER = re.compile(rf"(customer|member|user|client|顾客|客户|会员|用户|id|编号|序号){_CODE}", re.I)
_THING = r"(item|product|good|article|sku|stock|description|商品|产品|物品|货品|项目|菜品)(s|\(s\))?"
ITEM_NAME = re.compile(
    rf"{_THING}[\s_.-]*(name|description|list|bought|名称|名|列表)?|品名|(购买|所购)的?(商品|物品)|项集", re.I
)
ITEM_CODE = re.compile(_THING + _CODE, re.I)
NUMBERED_ITEM = re.compile(rf"{_THING}[\s_.#-]*\d+", re.I)

PRESENT = frozenset({"1", "1.0", "true", "t", "yes", "y", "x", "是", "有", "√", "✓"})
ABSENT = frozenset({"0", "0.0", "false", "f", "no", "n", "否", "无"})
MISSING = frozenset({"?", "NA", "N/A", "null", "NULL", "nan", "NaN"})

SEPARATORS = "\t;,，；、|"


def is_heading(cell: str) -> bool:
    """
    >>> [is_heading(cell) for cell in ("InvoiceNo", "商品名称", "Item 3", "whole milk")]
    [True, True, True, False]
    """
    return len(cell) > 1 and any(
        word.fullmatch(cell) for word in (ORDER, CUSTOMER, ITEM_NAME, ITEM_CODE, NUMBERED_ITEM)
    )
