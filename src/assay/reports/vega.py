"""The parts that every Vega-Lite specification is built from.

Specifications are plain dictionaries, because importing Altair takes longer than writing a whole report.

Users' words go only into data values, scale domains and titles. Fields have our own names, and a tooltip is a
field of ready-made text: Vega-Lite would paste a field's name or a tooltip's title into an expression.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from assay.language import say
from assay.reports.text import fitted, number, widest

Spec = dict[str, Any]

WIDTH = 760
SIZE, SMALL = 12, 11
INK, MUTED, RULE = "#1d2733", "#5b6775", "#e3e7ec"
BLUE, ORANGE, TEAL, GREY = "#2b6cb0", "#dd6b20", "#2a9d8f", "#a8b1bc"
# The first few differ in lightness too, for readers who confuse red and green.
PALETTE = [
    *(BLUE, ORANGE, TEAL, "#9b4f96", "#d4a514", "#c53048", "#63b3ed", "#7b5a3c", "#ee8fb5", "#2d3748"),
    *("#5254a3", "#8ca252", "#bd9e39", "#ad494a", "#a55194", "#9c9ede", "#cedb9c", "#e7cb94", "#e7969c"),
    *("#de9ed6", "#393b79", "#637939", "#8c6d31", "#843c39", "#7b4173", "#6b6ecf", "#b5cf6b", "#e7ba52"),
]
DASHED: Spec = {"color": MUTED, "strokeDash": [4, 3]}

THEME = {
    "font": "Arial, PingFang SC, Microsoft YaHei, sans-serif",  # `text_width` estimates Arial's widths.
    "aria": False,  # Its descriptions are expressions made from titles.
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": SIZE, "color": INK, "limit": {"expr": "room - 10"}},
    "text": {"fontSize": SMALL, "color": INK},
    "axis": {
        "gridColor": RULE,
        "domainColor": GREY,
        "ticks": False,
        "labelPadding": 5,
        "labelColor": MUTED,
        "labelFontSize": SMALL,
        "labelSeparation": 6,
        "titlePadding": 8,
        "titleColor": INK,
        "titleFontSize": SIZE,
        "titleFontWeight": "normal",
    },
    "axisDiscrete": {
        "labelColor": INK,
        "domain": False,
        "labelExpr": "truncate(datum.label, floor(room / 15), 'center')",
        "labelLimit": {"expr": "0.48 * room"},
    },
    "legend": {
        "orient": "top",
        "offset": 8,
        "symbolOpacity": 1,
        "symbolStrokeWidth": 3,
        "labelFontSize": SMALL,
        "labelLimit": 260,
        "titleColor": MUTED,
        "titleFontSize": SIZE,
        "titleFontWeight": "normal",
        "gradientThickness": 10,
        "gradientLength": {"expr": "min(0.42 * room, 200)"},
        "gradientOpacity": 1,
    },
}


def floats(*parts: Any) -> np.ndarray:
    """The parts end to end, with NaN for whatever has no place on an axis."""
    values = np.concatenate([np.empty(0), *(np.asarray(part, float).ravel() for part in parts)])
    # Vega's ticks overflow near the limits of a float.
    return np.select([abs(values) < 1e-300, abs(values) < 1e305], [0, values], np.nan)


def extent(*parts: Any) -> list[float]:
    values = floats(*parts)
    return [0, 1] if np.isnan(values).all() else [float(np.nanmin(values)), float(np.nanmax(values))]


def data(**columns: Any) -> Spec:
    """Rows made from columns of equal length. A missing number is null."""
    lists = [np.asarray(column, object).tolist() for column in columns.values()]
    rows = [
        {field: None if value != value else value for field, value in zip(columns, row, strict=True)}
        for row in zip(*lists, strict=True)
    ]
    return {"values": rows}


def tips(*columns: tuple[object, Any]) -> list[str]:
    """The tooltip of each row, from the names and values of columns.

    >>> tips(("", ["a"]), ("weight", [1 / 3]))
    ['a · weight: 0.333333']
    """
    texts = []
    for name, values in columns:
        prefix = fitted(name) + ": " if name else ""
        shown = (number(value, 6) if isinstance(value, float) else fitted(value) for value in values)
        texts.append([prefix + text for text in shown])
    return [" · ".join(row) for row in zip(*texts, strict=True)]


def mark(kind: str, style: Spec, rows: Spec | None = None, **channels: Any) -> Spec:
    """One layer. A channel is its definition, or the name of a field. Without `rows` it has its parent's."""
    encoding = {
        channel: _field(channel, value) if isinstance(value, str) else value
        for channel, value in channels.items()
    }
    layer = {"mark": {"type": kind, **style}, "encoding": encoding}
    return layer if rows is None else layer | {"data": rows}


def _field(channel: str, name: str) -> Spec:
    if channel in ("x", "y", "order"):
        return {"field": name, "type": "quantitative"}
    return {"field": name}


def as_is(field: str) -> Spec:
    """A channel whose field already holds pixels, degrees or colours."""
    return {"field": field, "type": "quantitative", "scale": None}


def panel(layers: list[Spec], height: float, width: float = WIDTH, **more: Any) -> Spec:
    """Layers that the page narrows to fit the reader's screen."""
    autosize = {"type": "fit-x", "contains": "padding"}
    return {"layer": layers, "width": width, "height": height, "autosize": autosize, **more}


def squares(count: int, side: float) -> Spec:
    """The settings of a chart that is `count` square plots wide. The page shrinks them to fit."""
    view = {"stroke": None, "continuousWidth": side, "continuousHeight": side}
    return {"usermeta": {"squares": count}, "config": {"view": view}}


def number_axis(field: str, title: str, values: Any, spacing: int = 90, **scale: Any) -> Spec:
    """A position channel that spans `values`. Its ticks are about `spacing` pixels apart."""
    known = floats(values)
    known = known[~np.isnan(known)]
    largest = abs(known).max(initial=0)
    axis: Spec = {"title": fitted(title, 340) or None, "labelOverlap": True}
    length = "height" if field == "y" else "width"
    axis["tickCount"] = {"expr": f"max({length} / {spacing}, 3)"}
    if len(np.unique(known)) > 2 and (known % 1 == 0).all():
        axis |= {"tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : datum.label"}
    is_log = scale.get("type") == "log"
    if largest >= 1e7 or 0 < largest < 1e-4 or is_log:
        plain = [1e-4, 1e8 if is_log else 9e5]
        notation = f"!datum.value || inrange(abs(datum.value), {plain}) ? ',' : '.12~e'"
        axis["labelExpr"] = f"datum.label && replace(format(datum.value, {notation}), '+', '')"
    elif largest < 1e4:
        axis["format"] = "~f"  # Four digits may be a year, which takes no comma.
    scale = {"domain": extent(known), "nice": False, "padding": 8} | scale
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def hidden_axis(field: str, **scale: Any) -> Spec:
    """A position channel for numbers that need no ticks."""
    return {"field": field, "type": "quantitative", "axis": None, "scale": scale}


def name_axis(field: str, names: list[str], **axis: Any) -> Spec:
    """A position channel with a band for each of the `distinct` names, in their order."""
    return {"field": field, "type": "nominal", "scale": {"domain": names}, "axis": {"title": None, **axis}}


def distinct(names: Iterable[object], room: float = 230) -> list[str]:
    """Shortened names. Those that come out alike get invisible spaces, so that each keeps its own place."""
    labels: dict[str, None] = {}
    for name in names:
        label = fitted(name, room)
        while label in labels:
            label += "\N{ZERO WIDTH SPACE}"
        labels[label] = None
    return list(labels)


def colours(count: int) -> list[str]:
    return [PALETTE[place % len(PALETTE)] for place in range(count)]


def colour_key(names: list[str], shades: list[str], title: str = "") -> Spec:
    """A colour channel for the field `colour`, whose legend wraps to the screen."""
    entry_width = 30 + widest(names, SMALL)
    columns = {"expr": f"max(floor((room - 70) / {entry_width:.0f}), 1)"}
    legend = {"title": fitted(title, 240) or None, "columns": columns}
    scale = {"domain": names, "range": shades}
    return {"field": "colour", "scale": scale, "legend": legend if names else None}


def colour_scale(field: str, scale: Spec, title: str | None) -> Spec:
    """A colour channel for amounts. A missing one is grey."""
    missing = {"test": f"datum.{field} === null", "value": GREY}
    return {"field": field, "type": "quantitative", "scale": scale, "title": title, "condition": missing}


def point_colours(values: np.ndarray | None, title: str, count: int) -> tuple[Any, Spec]:
    """The field `colour` and its channel, for amounts (floats) or labels. Rare labels share grey."""
    if values is None:
        return [""] * count, {"value": BLUE}
    if np.asarray(values).dtype.kind == "f":
        scale = {"scheme": {"name": "viridis", "extent": [0, 0.92]}}
        return floats(values), colour_scale("colour", scale, fitted(title, 240))
    codes, labels = pd.factorize(np.asarray(values), sort=True)
    commonest = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(PALETTE)])
    *names, other = distinct([*labels[commonest], say("other or missing")])
    name_of = dict(zip(commonest, names, strict=True))
    field = [name_of.get(code, other) for code in codes]
    shown = [*names, other] if other in field else names
    return field, colour_key(shown, [*colours(len(names)), GREY], title)
