"""Figures that show many columns at once. The page arranges a list of small panels to fit the screen."""

import numpy as np
import pandas as pd

from assay.blocks import (
    Box,
    Boxes,
    Distributions,
    EffectCurves,
    Line,
    Lines,
    ParallelCoordinates,
    ScatterMatrix,
)
from assay.language import say
from assay.reports import plots, vega
from assay.reports.text import fitted, number
from assay.reports.vega import BLUE, INK, MUTED, TEAL, Spec, data, floats, mark, tips

MOST_CATEGORIES = 7
PANEL_WIDTH = 340


def boxes(figure: Boxes) -> list[Spec]:
    groups = list(dict.fromkeys(box.label for boxes in figure.panels.values() for box in boxes))
    # Beyond a few groups their names tell them apart better than colours do.
    shades = vega.colours(len(groups)) if len(groups) <= 8 else [BLUE] * len(groups)
    colour_of = dict(zip(groups, shades, strict=True))
    return [_titled(name, _box_panel(boxes, colour_of)) for name, boxes in figure.panels.items()]


def _box_panel(boxes: list[Box], colour_of: dict[str, str]) -> Spec:
    names = vega.distinct((box.label for box in boxes), 80)
    low, q1, median, q3, high = floats([box[1:6] for box in boxes]).reshape(-1, 5).T
    outliers = floats(*(box.outliers for box in boxes))
    owners = np.repeat(names, [len(box.outliers) for box in boxes])
    x, y = vega.number_axis("x", "", floats(low, median, high, outliers), 50), vega.name_axis("y", names)
    row = 21 if len(boxes) <= 8 else 13
    far = data(x=outliers, y=owners, tip=tips(("", outliers)))
    body = {"size": 0.64 * row, "fillOpacity": 0.35}
    colour = vega.as_is("colour")
    layers = [
        mark("rule", {"color": MUTED}, x=x | {"field": "low"}, x2="q1", y=y),
        mark("rule", {"color": MUTED}, x=x | {"field": "q3"}, x2="high", y=y),
        mark("bar", body, x=x | {"field": "q1"}, x2="q3", y=y, fill=colour, stroke=colour, tooltip="tip"),
        mark("tick", {"color": INK, "size": 0.64 * row, "thickness": 2, "opacity": 1}, x=x, y=y),
        mark("circle", {"color": MUTED, "size": 12}, far, x=x, y=y, tooltip="tip"),
    ]
    tip = tips(("", [box.label for box in boxes]), ("25%", q1), ("50%", median), ("75%", q3))
    shades = [colour_of[box.label] for box in boxes]
    rows = data(y=names, low=low, q1=q1, x=median, q3=q3, high=high, colour=shades, tip=tip)
    return vega.panel(layers, row * len(boxes), data=rows)


def distributions(figure: Distributions) -> list[Spec]:
    return [
        _titled(name, _histogram(counts) if counts.index.dtype.kind == "f" else _categories(counts))
        for name, counts in figure.panels.items()
    ]


def _histogram(counts: pd.Series) -> Spec:
    centres, sizes = floats(counts.index), floats(counts)
    half = 0.46 * (np.ptp(vega.extent(centres)) / max(len(centres) - 1, 1) or 1)
    tip = tips(("", centres), (say("Rows"), sizes))
    rows = data(x=centres - half, end=centres + half, y=sizes, tip=tip)
    x = vega.number_axis("x", "", floats(centres - half, centres + half), 50, padding=2)
    x["axis"] |= {"grid": False, "ticks": True, "labelPadding": 2}
    y = vega.hidden_axis("y", nice=False)
    bars = mark(
        "rect", {"color": BLUE, "opacity": 0.8}, rows, x=x, x2="end", y=y, y2={"datum": 0}, tooltip="tip"
    )
    return vega.panel([bars], 72)


def _categories(counts: pd.Series) -> Spec:
    names, sizes = list(counts.index), floats(counts)
    if len(names) > MOST_CATEGORIES:
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_CATEGORIES - 1])
        names = [*(names[place] for place in kept), say("{count:,} others", count=len(names) - len(kept))]
        sizes = np.append(sizes[kept], np.delete(sizes, kept).sum())
    labels, tip = vega.distinct(names, 112), tips(("", names), (say("Rows"), sizes))
    rows = data(x=sizes, y=labels, count=[number(size) for size in sizes], tip=tip)
    x = vega.hidden_axis("x", nice=False)
    y = vega.name_axis("y", labels)
    layers = [
        mark("bar", {"color": TEAL, "opacity": 0.7, "size": 11}, x=x, y=y, tooltip="tip"),
        mark("text", {"align": "left", "dx": 4, "color": MUTED}, x=x, y=y, text="count"),
    ]
    return vega.panel(layers, 15 * len(names), data=rows)


def effect_curves(figure: EffectCurves) -> list[Spec]:
    values = floats(*([curve.y, *plots.band(curve)] for curve in figure.curves))
    panels = []
    for curve in figure.curves:
        if np.asarray(curve.x).dtype.kind in "fiuM":
            lines = Lines("", "", figure.value_label, [curve._replace(name="")])
            panels.append(_titled(curve.name, plots.lines(lines, 130, values)))
        else:
            panels.append(_titled(curve.name, _effect_dots(curve, figure.value_label, values)))
    return panels


def _effect_dots(curve: Line, value_label: str, values: np.ndarray) -> Spec:
    names, (low, high) = vega.distinct(curve.x, 112), plots.band(curve)
    x, y = vega.number_axis("x", value_label, values, 50), vega.name_axis("y", names, grid=True)
    tip = tips(("", curve.x), (value_label, plots.with_intervals(curve.y, low, high)))
    layers = [
        mark("bar", {"color": BLUE, "opacity": 0.2, "size": 8}, x=x | {"field": "low"}, x2="high", y=y),
        mark("circle", {"color": BLUE, "opacity": 1, "size": 55}, x=x, y=y, tooltip="tip"),
    ]
    rows = data(x=floats(curve.y), y=names, low=low, high=high, tip=tip)
    return vega.panel(layers, max(15 * len(names), 112), data=rows)


def scatter_matrix(figure: ScatterMatrix) -> Spec:
    """Each pair once, below the diagonal; on it, each column's name over its histogram."""
    names, columns = list(figure.frame.columns), _numbers(figure.frame)
    shades, colour = vega.point_colours(figure.colour, figure.colour_label, len(figure.frame))
    dots = {"size": 22 if len(figure.frame) <= 150 else 10, "opacity": 0.6}

    def position(place: int, has_axis: bool) -> Spec:
        channel = vega.number_axis(f"column{place}", "", columns[place], padding=4)
        return channel | {"axis": channel["axis"] | {"grid": False, "tickCount": 3} if has_axis else None}

    cells = []
    for down, name in enumerate(names):
        is_last = down == len(names) - 1
        for across in range(down):
            x, y = position(across, is_last), position(down, across == 0)
            cells.append(mark("circle", dots, x=x, y=y, color=colour, tooltip="tip"))
            cells[-1]["view"] = {"stroke": "#ced4db"}
        cells.append(_diagonal_cell(name, columns[down], position(down, is_last)))
        cells += [mark("text", {}, data(), x={"value": 0})] * (len(names) - 1 - down)
    fields = {f"column{place}": values for place, values in enumerate(columns)}
    rows = data(**fields, colour=shades, tip=tips(("", shades), *zip(names, columns, strict=True)))
    side = min((vega.WIDTH - 70) // max(len(names), 1), 190) - 8
    grid = {"concat": cells, "columns": len(names), "spacing": 8, "bounds": "flush"}
    return grid | {"data": rows} | vega.squares(len(names), side)


def _diagonal_cell(name: object, values: np.ndarray, x: Spec) -> Spec:
    low, high = x["scale"]["domain"]
    shares = (values[~np.isnan(values)] - low) / (high - low or 1)
    counts, edges = np.histogram(shares, 16, (0, 1))
    edges = low + edges * (high - low)
    y = vega.hidden_axis("y", domain=[0, 1.3 * max(counts.max(), 1)])
    bars = {"color": "#c6cad0", "stroke": "white", "strokeWidth": 0.5}
    bins = data(x=edges[:-1], end=edges[1:], y=counts)
    label = {"align": "left", "baseline": "top", "fontWeight": "bold", "x": 0, "y": 2}
    layers = [
        mark("rect", bars, bins, x=x | {"field": "x"}, x2="end", y=y, y2={"datum": 0}),
        mark("text", label, data(name=[fitted(name, 150)]), text="name"),
    ]
    return {"layer": layers}


def parallel_coordinates(figure: ParallelCoordinates) -> Spec:
    """Each column has its own range, printed at the ends of its axis."""
    names, columns = vega.distinct(figure.frame.columns, 150), _numbers(figure.frame)
    count = len(figure.frame)
    shades, colour = vega.point_colours(figure.colour, figure.colour_label, count)
    ranges = [vega.extent(values) for values in columns]
    heights = [
        (values - low) / (high - low or 1) for values, (low, high) in zip(columns, ranges, strict=True)
    ]
    rows = data(
        x=np.repeat(names, count),
        y=floats(*heights),
        row=np.tile(np.arange(count), len(names)),
        colour=list(shades) * len(names),
    )
    ends = data(x=names, low=[_brief(low) for low, _ in ranges], high=[_brief(high) for _, high in ranges])
    x = plots.column_axis(names, 30, labelPadding=20)
    y = vega.hidden_axis("y", domain=[0, 1])
    style = {"strokeWidth": 0.9, "opacity": 0.7 if count <= 50 else 0.3, "order": False}
    label = {"color": MUTED, "opacity": {"expr": f"width > {34 * len(names)} ? 1 : 0"}}
    layers = [
        mark("line", style, rows, x=x, y=y, detail="row", color=colour, tooltip="colour"),
        mark("rule", {"color": INK}, ends, x=x),
        mark("text", label | {"dy": -9}, ends, x=x, y={"value": 0}, text="high"),
        mark("text", label | {"dy": 10}, ends, x=x, y={"value": "height"}, text="low"),
    ]
    if figure.colour is not None and count:
        colour["legend"] = colour.get("legend", {}) | {"offset": 24}  # Clear of the numbers above the axes.
    return vega.panel(layers, 260)


def _brief(value: float) -> str:
    return number(value, 3) if abs(value) < 1e6 else f"{value:.1e}".replace("+0", "").replace("+", "")


def _numbers(frame: pd.DataFrame) -> list[np.ndarray]:
    return [floats(column.to_numpy(float, na_value=np.nan)) for _, column in frame.items()]


def _titled(title: object, panel: Spec) -> Spec:
    return panel | {"title": fitted(title, PANEL_WIDTH), "width": PANEL_WIDTH}
