"""Figures of one panel."""

from typing import Any

import numpy as np

from assay.blocks import Bars, Heatmap, Line, Lines, Scatter, Strips
from assay.reports import vega
from assay.reports.text import fitted, number, widest
from assay.reports.vega import BLUE, DASHED, INK, MUTED, ORANGE, SMALL, Spec, data, floats, mark, tips

ROW = 23
DAY = 86_400_000
BLUES = ["#f7fbff", "#6baed6", "#08478d"]
RED_TO_BLUE = ["#b2182b", "#f4a582", "#f7f7f7", "#92c5de", "#2166ac"]


def lines(figure: Lines, height: int = 280, y_values: Any = ()) -> Spec:
    """The vertical axis also spans `y_values`."""
    names = vega.distinct(line.name for line in figure.lines)
    dated = any(np.asarray(line.x).dtype.kind == "M" for line in figure.lines)
    positions = _milliseconds if dated else floats
    xs = floats(*(positions(line.x) for line in figure.lines), positions([figure.mark_x]))
    ys = floats(y_values, [figure.mark_y], *([line.y, *band(line)] for line in figure.lines))
    if figure.diagonal:
        xs = ys = floats(xs, ys)
    x, y = vega.number_axis("x", figure.x_label, xs), vega.number_axis("y", figure.y_label, ys, 60)
    smallest = -np.inf
    if dated:
        x = _time_axis(x)
    elif figure.log_x and (xs > 0).any():
        # Zero has no logarithm, and is drawn at the left edge.
        smallest = xs[xs > 0].min() / (2 if (xs <= 0).any() else 1)
        x = vega.number_axis("x", figure.x_label, np.maximum(xs, smallest), type="log")
        x["axis"]["gridOpacity"] = 0.5
    colour = vega.colour_key(names, vega.colours(len(names)))
    has_legend = len(names) > 1 or any(line.name not in ("", figure.y_label) for line in figure.lines)
    if not has_legend:
        colour["legend"] = None

    points = []
    for name, line in zip(names, figure.lines, strict=True):
        low, high = band(line)
        shown_x = np.datetime_as_string(line.x, "auto") if dated else floats(line.x)
        tip = tips((figure.x_label, shown_x), (name or figure.y_label, with_intervals(line.y, low, high)))
        across, count = np.maximum(positions(line.x), smallest), len(line.x)
        dotted = [count <= 20 and not figure.diagonal] * count
        rows = data(
            x=across, y=floats(line.y), low=low, high=high, colour=[name] * count, tip=tip, dot=dotted
        )
        points += rows["values"]
    # A long line's dots are invisible, and are there for their tooltips.
    opacity = {"condition": {"test": "datum.dot", "value": 1}, "value": 0}
    layers = [
        mark("area", {"opacity": 0.15}, x=x, y=y | {"field": "low"}, y2="high", color=colour),
        mark("line", {"strokeWidth": 2 if len(names) < 8 else 1.2, "order": False}, x=x, y=y, color=colour),
        mark("circle", {"size": 40}, x=x, y=y, color=colour, opacity=opacity, tooltip="tip"),
    ]
    if figure.mark_x is not None:
        layers.append(mark("rule", DASHED, data(x=np.maximum(positions([figure.mark_x]), smallest)), x=x))
    return _with_references(figure, layers, x, y, height) | {"data": {"values": points}}


def band(line: Line) -> tuple[np.ndarray, np.ndarray]:
    return _interval(line.y, line.spread, line.low, line.high)


def with_intervals(values: Any, lows: np.ndarray, highs: np.ndarray) -> list[str]:
    return [
        number(value) if np.isnan(low + high) else f"{number(value)} [{number(low)}, {number(high)}]"
        for value, low, high in zip(floats(values).tolist(), lows.tolist(), highs.tolist(), strict=True)
    ]


def scatter(figure: Scatter) -> Spec:
    tip_x, tip_y = floats(list(figure.arrows.values())).reshape(-1, 2).T
    xs = floats(figure.x, 1.3 * tip_x, 0 * tip_x)
    ys = floats(figure.y, 1.15 * tip_y, 0 * tip_y, [figure.mark_y])
    if figure.diagonal:
        xs = ys = floats(xs, ys)
    x, y = vega.number_axis("x", figure.x_label, xs), vega.number_axis("y", figure.y_label, ys, 60)
    shades, colour = vega.point_colours(figure.colour, figure.colour_label, len(figure.x))
    columns = [(figure.x_label, floats(figure.x)), (figure.y_label, floats(figure.y))]
    if figure.colour is not None:
        columns.append((figure.colour_label, shades))
    points = data(x=floats(figure.x), y=floats(figure.y), colour=shades, tip=tips(*columns))
    style = {"size": 50 if len(figure.x) <= 200 else 22, "opacity": 0.6, "invalid": None}
    dots = mark("circle", style, points, x=x, y=y, color=colour, tooltip="tip")
    layers = [dots | {"transform": [{"filter": "isValid(datum.x) && isValid(datum.y)"}]}]
    if figure.arrows:
        layers += _arrows(vega.distinct(figure.arrows, 140), tip_x, tip_y, x, y)
    return _with_references(figure, layers, x, y, 360)


def _arrows(names: list[str], tip_x: np.ndarray, tip_y: np.ndarray, x: Spec, y: Spec) -> list[Spec]:
    label_y = _apart(tip_x, tip_y, np.ptp(y["scale"]["domain"]) / 30)
    arrows = data(x=tip_x, y=tip_y, name=names, label_y=label_y)
    heading = "atan2(scale('x', datum.x) - scale('x', 0), scale('y', 0) - scale('y', datum.y)) * 180 / PI"
    head = {"shape": "triangle", "filled": True, "color": INK, "opacity": 1, "size": 60}
    # A name runs away from the origin, unless the edge of the plot is near.
    leftwards = "datum.x < 0 ? scale('x', datum.x) > 90 : scale('x', datum.x) > width - 90"
    side = {"align": {"expr": f"({leftwards}) ? 'right' : 'left'"}, "dy": {"expr": "datum.y < 0 ? 9 : -9"}}
    return [
        mark("rule", {"color": INK}, arrows, x=x, y=y, x2={"datum": 0}, y2={"datum": 0}),
        mark("point", head | {"angle": {"expr": heading}}, arrows, x=x, y=y, tooltip="name"),
        mark("text", {"fontWeight": "bold", **side}, arrows, x=x, y=y | {"field": "label_y"}, text="name"),
    ]


def bars(figure: Bars) -> Spec:
    names, values = vega.distinct(figure.labels), floats(figure.values)
    low, high = _interval(values, figure.errors, figure.low, figure.high)
    x, y = vega.number_axis("x", figure.value_label, floats(0, values, low, high)), vega.name_axis("y", names)
    tip = tips(("", figure.labels), (figure.value_label, with_intervals(values, low, high)))
    colour = {"condition": {"test": "datum.x < 0", "value": ORANGE}, "value": BLUE}
    layers = [
        mark("bar", {"size": 14, "opacity": 0.8}, x=x, x2={"datum": 0}, y=y, color=colour, tooltip="tip"),
        mark("rule", {"color": INK, "strokeWidth": 1.2}, x=x | {"field": "low"}, x2="high", y=y),
        _values_at_right(names, np.asarray(figure.values, float), y),
    ]
    return vega.panel(layers, ROW * len(names), data=data(x=values, y=names, low=low, high=high, tip=tip))


def strips(figure: Strips) -> Spec:
    names = vega.distinct(figure.values)
    groups = [values[~np.isnan(values)] for values in map(floats, figure.values.values())]
    means = floats([values.mean() if len(values) else np.nan for values in groups])
    values, owners = floats(*groups), np.repeat(names, [len(values) for values in groups])
    x, y = vega.number_axis("x", figure.value_label, values), vega.name_axis("y", names)
    layers = [
        mark("line", {"color": BLUE, "opacity": 0.35}, x=x, y=y, detail="y"),
        mark("circle", {"color": BLUE, "size": 55, "opacity": 0.65}, x=x, y=y, tooltip="tip"),
        mark(
            "tick", {"color": INK, "size": 16, "thickness": 2, "opacity": 1}, data(x=means, y=names), x=x, y=y
        ),
        _values_at_right(names, means, y),
    ]
    points = data(x=values, y=owners, tip=tips(("", owners), (figure.value_label, values)))
    return vega.panel(layers, ROW * len(names), data=points)


def heatmap(figure: Heatmap) -> Spec:
    frame = figure.frame
    values = floats(frame.to_numpy(float, na_value=np.nan))
    rows, columns = vega.distinct(frame.index, 170), vega.distinct(frame.columns, 150)
    largest = float(np.nanmax(abs(values), initial=0)) or 1
    if figure.diverging:
        scale = {"domain": [-largest, largest], "range": RED_TO_BLUE, "interpolate": "rgb"}
    else:
        scale = {"domain": [vega.extent(0, values)[0], largest], "range": BLUES, "interpolate": "rgb"}
    colour = vega.colour_scale("value", scale, None)

    fractions = round(largest, 6) <= 1 and (np.nan_to_num(values) % 1).any()
    labels = np.array(
        [f"{value:z.2f}" if fractions else number(value, 3) for value in values.tolist()], object
    )
    labels[np.isnan(values) | ((values == 0) & (values.size > 100))] = ""
    down, across = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    tip = tips((frame.index.name, down), (frame.columns.name, across), ("", values))
    cells = data(x=across, y=down, value=values, label=labels, tip=tip)

    margin, count = widest(rows, SMALL) + 40, max(len(columns), 1)
    width = min(margin + 76 * count, vega.WIDTH)
    row_height = min(np.clip((width - margin) / count, 16, 34), 720 / max(len(rows), 1))
    x = column_axis(columns, margin, width, title=fitted(frame.columns.name or "", 240) or None)
    y = vega.name_axis("y", rows, title=fitted(frame.index.name or "", 240) or None, labelOverlap=True)
    layers = [mark("rect", {"invalid": None}, x=x, y=y, color=colour, tooltip="tip")]
    if row_height >= 14 and np.count_nonzero(labels) <= 450:
        # The numbers shrink with their cells, and vanish when they would be too small to read.
        size = f"min((0.8 * width / {count}) / {max(widest(set(labels), 1), 1):.2f}, 12)"
        ink = {"condition": {"test": f"abs(datum.value) > {0.68 * largest}", "value": "white"}, "value": INK}
        style = {"fontSize": {"expr": size}, "opacity": {"expr": f"{size} >= 7 ? 1 : 0"}}
        layers.append(mark("text", style, x=x, y=y, text="label", color=ink, tooltip="tip"))
    return vega.panel(layers, float(row_height * len(rows)), width, data=cells, view={"stroke": vega.RULE})


def column_axis(names: list[str], margin: float, width: float = vega.WIDTH, **axis: Any) -> Spec:
    """Names beneath columns of equal width: level if they fit, else slanted, and thinned if they must be."""
    step = f"(min(room, {width:.0f}) - {margin:.0f}) / {max(len(names), 1)}"
    angle = f"{step} > {widest(names, SMALL) + 4:.0f} ? 0 : {step} > 18 ? -50 : -90"
    axis |= {"labelAngle": {"expr": angle}, "labelAlign": {"expr": f"({angle}) ? 'right' : 'center'"}}
    return vega.name_axis("x", names, labelOverlap={"expr": f"{step} < 12"}, **axis)


def _interval(values: Any, spread: Any, low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
    if low is not None and high is not None:
        return floats(low), floats(high)
    spread = floats(np.nan if spread is None else spread)
    return floats(values) - spread, floats(values) + spread


def _milliseconds(dates: Any) -> np.ndarray:
    return (np.asarray(dates, "datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")


def _time_axis(x: Spec) -> Spec:
    """Dates in ISO form, which reads alike in every language, and unmoved by the reader's time zone."""
    days = np.ptp(x["scale"]["domain"]) / DAY
    pattern = "%Y-%m" if days > 270 else "%Y-%m-%d" if days > 7 else "%m-%d %H:%M"
    axis = {"title": x["axis"]["title"], "format": pattern, "tickCount": {"expr": "max(width / 110, 3)"}}
    return x | {"type": "temporal", "axis": axis, "scale": {"type": "utc"}}


def _with_references(figure: Lines | Scatter, layers: list[Spec], x: Spec, y: Spec, height: int) -> Spec:
    """Add the dashed lines. A plot with a diagonal is square."""
    if figure.mark_y is not None:
        layers.append(mark("rule", DASHED, data(y=floats(figure.mark_y)), y=y))
    if not figure.diagonal:
        return vega.panel(layers, height)
    diagonal = mark(
        "line", DASHED | {"strokeWidth": 1}, data(x=x["scale"]["domain"], y=x["scale"]["domain"]), x=x, y=y
    )
    return {"layer": [*layers, diagonal], **vega.squares(1, 360)}


def _apart(x: np.ndarray, y: np.ndarray, gap: float) -> np.ndarray:
    """Heights for labels, moved away from zero until those on the same side are `gap` apart."""
    heights, order = y.copy(), np.argsort(abs(y))
    for rank, label in enumerate(order):
        for other in order[:rank]:
            if (x[label] < 0) == (x[other] < 0) and abs(heights[label] - heights[other]) < gap:
                heights[label] = heights[other] + np.copysign(gap, y[label])
    return heights


def _values_at_right(names: list[str], values: np.ndarray, y: Spec) -> Spec:
    labels = data(y=names, label=[number(value, 3) for value in values])
    return mark(
        "text", {"align": "left", "dx": 8, "color": MUTED}, labels, x={"value": "width"}, y=y, text="label"
    )
