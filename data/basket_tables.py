"""Baskets from a table: (order, item) rows, a column of lists, a 0/1 matrix, or categories."""

import re
from collections.abc import Collection
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.data.reading import Dataset
from assay.data.reading.formats.lists import SEPARATORS, split_lists
from assay.errors import InputError, quoted, unknown
from assay.language import counted, listed, say
from assay.models.rules.baskets import Baskets, as_baskets, value_text
from assay.study.rules import Mining

SAMPLE_ROWS = 2_000
MOST_CODES = 10
"""A number column with more distinct values is a measurement, which each fit cuts into intervals."""
MOST_UNNAMED_COLUMNS = 4
"""A wider table with a header is taken for (order, item) rows only if a heading says so."""

_CODE = r"[\s_.#-]*(id|no|nr|num|number|code|编号|号|编码)?\.?"
_THING = r"(item|product|good|article|sku|stock|description|商品|产品|物品|货品|项目|菜品)(s|\(s\))?"
_ORDER = (
    "(order|invoice|transaction|trans|txn|t(?=.)|basket|receipt|ticket|bill|cart|session"
    f"|订单|交易|事务|小票|购物篮|单(?=.)|流水){_CODE}"
)
_CUSTOMER = rf"(customer|member|user|client|顾客|客户|会员|用户|id|编号|序号){_CODE}"
_ITEM = rf"{_THING}[\s_.-]*(name|description|list|bought|名称|名|列表)?|品名|(购买|所购)的?(商品|物品)|项集"
_QUANTITY = "quantity|qty|units|menge|(销售|购买)?数量|销量|件数"
NUMBERED_ITEM = re.compile(rf"{_THING}[\s_.#-]*\d+", re.I)
HEADING = re.compile("|".join([_ORDER, _CUSTOMER, _ITEM, _THING + _CODE, NUMBERED_ITEM.pattern]), re.I)
SERIAL = re.compile(r"\D{0,8}\d[-\d]*")
"""A value such as 17, T100 or SO-2024-17."""

PRESENT = frozenset({"1", "1.0", "true", "t", "yes", "y", "x", "是", "有", "√", "✓"})
FLAGS = PRESENT | {"0", "0.0", "false", "f", "no", "n", "否", "无"}

ItemLists = list[list[str]]


class BasketRows(NamedTuple):
    baskets: ItemLists | Baskets
    others: pd.DataFrame
    """A row for each basket: its ids, the columns that the study names, and its measurements."""
    measured: list[str]
    notes: list[str]


class KnownItems(NamedTuple):
    """What a model knows. A few new baskets say too little about their own form."""

    items: Collection[str] = ()
    measured: Collection[str] = ()


def table_baskets(table: Dataset, mining: Mining, keep: Collection[str], known: KnownItems) -> BasketRows:
    frame, form = table.frame, mining.form
    for what, name in ("order", mining.order), ("item", mining.item):
        if name is not None and name not in frame:
            raise unknown(f"{what} column", name, frame.columns)
    if form in ("matrix", "categories") or (form is None and _known_columns(known) & set(frame)):
        return _wide(table, form, keep, known)
    free = [column.name for column in table.columns if column.name not in keep and column.role != "empty"]
    order, item = _order_and_item(frame[free].head(SAMPLE_ROWS), mining, known.items)
    repeats = order is not None and frame[order].dropna().duplicated().any()
    if item and (form == "lists" or (form is None and not repeats and _holds_lists(frame[item], free))):
        cells = split_lists(_texts(frame[item]).fillna("").tolist(), known.items)
        note = say("Each cell of {column!r} was read as a basket.", column=item)
        return BasketRows(cells, frame[list(dict.fromkeys(filter(None, [order, *keep])))], [], [note])
    if order and item and (repeats or form or mining.order or known.items):
        return _pairs(frame, order, item, keep)
    if form or mining.order or mining.item:
        raise InputError(
            f"Name the columns with rules.order and rules.item. The table has {quoted(frame, 20)}."
        )
    return _wide(table, form, keep, known)


def has_numbers_as_headings(table: Dataset) -> bool:
    """A 0/1 matrix whose items are numbers looks like a table without a header."""
    frame = table.frame.iloc[:SAMPLE_ROWS, 1:]
    if table.columns[0].position is None or len(frame) < 2 or not frame.shape[1]:
        return False
    return frame.iloc[0].is_unique and not _is_flag(frame.iloc[0]) and _is_matrix(frame[1:])


def _known_columns(known: KnownItems) -> set[str]:
    prefixes = {item[: found.start()] for item in known.items for found in re.finditer("=", item)}
    return {*known.items, *known.measured, *prefixes}


def _order_and_item(
    frame: pd.DataFrame, mining: Mining, known: Collection[str]
) -> tuple[str | None, str | None]:
    """By the settings, then by the headings, then by the values."""
    names = [name for name in frame if name not in (mining.order, mining.item) and not _is_flag(frame[name])]
    order = mining.order or _first_named(names, _ORDER, _CUSTOMER)
    item = mining.item or _first_named(names, _ITEM, _THING + _CODE)
    rest = [name for name in names if name not in (order, item)]
    if len(frame.columns) == 1:
        return None, item or next(iter(rest), order)
    if len(frame.columns) == 2:
        rest.sort(key=lambda name: _likeness_to_items(frame[name], known))
        if order is None and rest and (mining.form or known or _could_be_orders(frame[rest[0]])):
            order = rest.pop(0)
        return order, item or (rest[0] if rest and order else None)
    headed = not all(re.fullmatch(r"(column_)?\d+", name) for name in frame)
    if headed and len(frame.columns) > MOST_UNNAMED_COLUMNS and not (order or item or known):
        return None, None
    # A day holds several orders and a department several items, so the finest columns come first.
    rest.sort(key=lambda name: -frame[name].nunique())
    orders = [order] if order else [name for name in rest if _are_sorted_orders(frame[name])]
    words = [name for name in rest if frame[name].dtype.kind not in "fiuM"]
    items = [name for name in rest if _texts(frame[name]).isin(list(known)).mean() > 0.5] if known else words
    fitting = (pair for pair in product(orders, [item] if item else items) if _fit_as_pairs(frame, *pair))
    return next(fitting, (order, item))


def _first_named(names: list[str], *headings: str) -> str | None:
    return next((name for heading in headings for name in names if re.fullmatch(heading, name, re.I)), None)


def _likeness_to_items(column: pd.Series, known: Collection[str]) -> tuple[float, bool, int]:
    """Items are known ones, or else words, or else change from row to row."""
    texts = _texts(column).dropna()
    return texts.isin(list(known)).mean(), not all(map(SERIAL.fullmatch, texts)), len(list(groupby(texts)))


def _fit_as_pairs(frame: pd.DataFrame, order: str, item: str) -> bool:
    """Orders have several rows, and an item comes again in other orders but seldom in its own."""
    each_repeats = min(frame[order].duplicated().mean(), frame[item].duplicated().mean()) > 0.2
    return each_repeats and frame.duplicated([order, item]).mean() < 0.1


def _are_sorted_orders(column: pd.Series) -> bool:
    _, are_words, runs = _likeness_to_items(column, ())
    return not are_words and _could_be_orders(column) and runs <= 1.1 * column.nunique()


def _could_be_orders(column: pd.Series) -> bool:
    """A category has a few values, and an order has a few rows."""
    return column.nunique() >= min(len(column) / 4, 20)


def _holds_lists(column: pd.Series, names: list[str]) -> bool:
    texts = _texts(column.head(SAMPLE_ROWS)).dropna()
    marks = f"[{SEPARATORS}]" if len(names) > 2 else f"[{SEPARATORS} ]"
    return len(names) == 1 or texts.str.contains(rf"{marks}|^\[.*\]$").sum() > len(texts) / 4


def _pairs(frame: pd.DataFrame, order: str, item: str, keep: Collection[str]) -> BasketRows:
    notes = [
        say(
            "Rows with the same {order!r} were joined into a basket of their {item!r}. Set rules.order and "
            "rules.item to use other columns.",
            order=order,
            item=item,
        )
    ]
    if incomplete := int(frame[[order, item]].isna().any(axis=1).sum()):
        notes.append(
            say("Left out for lacking an order or an item: {rows}.", rows=counted(incomplete, "row"))
        )
    frame = frame[frame[order].notna()]
    if quantity := _first_named(list(frame.select_dtypes("number")), _QUANTITY):
        notes += _return_notes(frame[[quantity]])
        frame = frame[~(frame[quantity] < 0)]
    codes, orders = pd.factorize(frame[order])
    baskets: ItemLists = [[] for _ in orders]
    for code, name in zip(codes.tolist(), _texts(frame[item]).fillna("").tolist(), strict=True):
        baskets[code].append(name)
    return BasketRows(baskets, frame.drop_duplicates(order)[list(dict.fromkeys([order, *keep]))], [], notes)


def _wide(table: Dataset, form: str | None, keep: Collection[str], known: KnownItems) -> BasketRows:
    frame, wanted = table.frame, _known_columns(known)
    free = [column for column in table.columns if column.name not in keep]
    unknown_columns = [column for column in free if column.name not in wanted]
    ids = [column.name for column in unknown_columns if _is_id(frame[column.name], column.role)]
    usable = [column for column in free if column.name not in ids and column.type in ("number", "category")]
    if known.items:
        if absent := [name for name in known.measured if name not in frame]:
            raise InputError(f"The table lacks the columns {quoted(absent)}. Add them, even if empty.")
        names = [column.name for column in free if column.name in wanted]
        flags = [name for name in names if name in known.items]
        measured = list(known.measured)
        if not names:
            raise InputError(
                f"None of the columns {quoted(frame)} gives an item that the model knows. Give baskets in "
                "the form that it learned from, or one on each line."
            )
    else:
        names = [
            column.name
            for column in usable
            if column.role == "feature" or (column.role == "constant" and _is_flag(frame[column.name]))
        ]
        if form == "matrix" or (form is None and _is_matrix(frame[names])):
            flags, measured = names, []
        else:
            flags, names = [], [column.name for column in usable if column.role == "feature"]
            measured = [name for name in names if _is_measurement(frame[name])]

    cells = {
        name: _present(frame[name]) if name in flags else _texts(frame[name])
        for name in names
        if name not in measured
    }
    baskets = as_baskets(pd.DataFrame(cells, frame.index))
    notes = [
        say("Each column was read as an item, which a row holds or not. Set rules.form if that is wrong.")
        if flags
        else say("Each row was read as a basket of items column=value. Set rules.form if that is wrong.")
    ]
    notes += _return_notes(frame[flags].select_dtypes("number"))
    if unused := [column.name for column in free if column.name not in names]:
        notes.append(say("These columns give no items: {columns}.", columns=listed(unused)))
    return BasketRows(baskets, frame[[*ids, *keep, *measured]], measured, notes)


def _return_notes(quantities: pd.DataFrame) -> list[str]:
    returns = (quantities < 0).sum()
    if not returns.any():
        return []
    cells, columns = counted(int(returns.sum()), "cell"), listed(returns.index[returns > 0])
    note = say(
        "Left out as returns: {cells} with a negative quantity, in {columns}.", cells=cells, columns=columns
    )
    return [note]


def _is_id(column: pd.Series, role: str) -> bool:
    named = _first_named([str(column.name)], _ORDER, _CUSTOMER)
    return role == "id" or (bool(named) and column.is_unique and not _is_flag(column))


def _is_flag(column: pd.Series) -> bool:
    parts = column.head(SAMPLE_ROWS), column  # The first rows settle it for most long columns.
    values = (value for part in parts for value in part.dropna().unique())
    return all(value_text(value).casefold() in FLAGS for value in values)


def _is_measurement(column: pd.Series) -> bool:
    parts = column.head(SAMPLE_ROWS), column
    return column.dtype.kind in "fiu" and any(part.nunique() > MOST_CODES for part in parts)


def _is_matrix(frame: pd.DataFrame) -> bool:
    """Flags only, or quantities that are mostly zero, with a few returns at most."""
    if all(_is_flag(column) for _, column in frame.items()):
        return True
    if any(dtype.kind not in "fiu" for dtype in frame.dtypes):
        return False
    values = frame.head(SAMPLE_ROWS).to_numpy(float, na_value=0)
    returns, purchases = (values < 0).sum(), values[values > 0]
    is_sparse = (values == 0).mean() > 0.5 or (returns > 0 and (purchases == 1).all())
    return bool(is_sparse and returns <= max(len(purchases) / 10, 1))


def _present(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "fiu":
        return column.to_numpy(float, na_value=0) > 0
    if not _is_flag(column):
        raise InputError(
            f"The column {column.name!r} holds values other than 0 and 1. Correct them, give it the role id, "
            "or set rules.form=categories."
        )
    return _texts(column).str.casefold().isin(PRESENT).to_numpy()


def _texts(column: pd.Series) -> pd.Series:
    codes, levels = pd.factorize(column)
    texts = pd.array([value_text(level).strip() for level in levels], "str")
    return pd.Series(texts.take(codes, allow_fill=True), column.index)
