"""Figures of one panel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from assay.blocks import Bars, Heatmap, Lines, Scatter, Strips
from assay.reports.colours import (
    BLUE,
    GREY,
    ORANGE,
    colour_amounts,
    colour_points,
    coloured_dots,
    legend,
    nth_colour,
    shades,
    tint,
)
from assay.reports.scales import Scale, bottom_axis, floats, left_axis, left_axis_width
from assay.reports.sheet import INK, MUTED, SIZE, SMALL, WIDTH, Sheet
from assay.reports.text import fitted, number, text_width, widest

ROW = 22
LABEL_ROOM = 230
DASHED = (0, (4, 3))


def draw_lines(sheet: Sheet, figure: Lines) -> None:
    colours = [nth_colour(place) for place in range(len(figure.lines))]
    if len(figure.lines) > 1 or any(line.name not in ("", figure.y_label) for line in figure.lines):
        legend(sheet, [line.name for line in figure.lines], colours)
    spreads = [0 if line.spread is None else np.nan_to_num(floats(line.spread)) for line in figure.lines]
    bands = [
        (floats(line.y) - by, floats(line.y) + by) for line, by in zip(figure.lines, spreads, strict=True)
    ]
    xs = floats(*(line.x for line in figure.lines), [figure.mark_x])
    x, y = _frame(sheet, figure, xs, floats(*bands), figure.log_x)
    for line, (low, high), colour in zip(figure.lines, bands, colours, strict=True):
        across = x(line.x)
        if line.spread is not None:
            known = ~np.isnan(across + low)
            outline = np.r_[across[known], across[known][::-1]], y(np.r_[low[known], high[known][::-1]])
            sheet.areas(*outline, colour, alpha=0.15)
        sheet.lines(across, y(line.y), colour, 1.8 if len(colours) < 8 else 1.2)
        if len(across) <= 20 and not figure.diagonal:
            sheet.dots(across, y(line.y), colour, 5.5)
    if figure.mark_x is not None:
        sheet.segments(x(figure.mark_x), y.start, x(figure.mark_x), y.end, MUTED, linestyle=DASHED)


def draw_scatter(sheet: Sheet, figure: Scatter) -> None:
    colouring = colour_points(sheet, figure.colour, figure.colour_label, len(figure.x))
    tips = np.array(list(figure.arrows.values()), float).reshape(-1, 2)
    reach = np.vstack([1.15 * tips, 0 * tips])
    x, y = _frame(sheet, figure, floats(figure.x, reach[:, 0]), floats(figure.y, reach[:, 1]))
    coloured_dots(sheet, x(figure.x), y(figure.y), colouring, 7 if len(figure.x) <= 200 else 4.5)
    taken: list[tuple[float, float]] = []
    for name, across, down in zip(figure.arrows, x(tips[:, 0]), y(tips[:, 1]), strict=True):
        if np.isnan(across + down):
            continue
        sheet.arrow([float(x(0)), across], [y(0), down], INK)
        half = text_width(fitted(name, 140, SMALL), SMALL) / 2
        centre = min(max(across + math.copysign(half + 3, across - x(0)), x.start + half), x.end - half)
        step = math.copysign(6, down - y(0))
        down += step
        while any(abs(centre - left) < half + 40 and abs(down - top) < 11 for left, top in taken):
            down += step
        taken.append((centre, down))
        sheet.text(centre, down, name, "center", room=140, size=SMALL, bold=True)


def draw_bars(sheet: Sheet, figure: Bars) -> None:
    values = floats(figure.values)
    errors = np.zeros(len(values)) if figure.errors is None else np.nan_to_num(floats(figure.errors))
    x, middles = _rows(sheet, figure.labels, floats(0, values - errors, values + errors), figure.value_label)
    for chosen, colour in (values >= 0, BLUE), (values < 0, ORANGE):
        sheet.boxes(x(0), middles[chosen] - 7, x(values[chosen]), middles[chosen] + 7, tint(colour, 0.8))
    if figure.errors is not None:
        sheet.segments(x(values - errors), middles, x(values + errors), middles, INK, 1.2)
    _row_values(sheet, x, middles, np.asarray(figure.values, float))


def draw_strips(sheet: Sheet, figure: Strips) -> None:
    strips = [values[~np.isnan(values)] for values in map(floats, figure.values.values())]
    x, middles = _rows(sheet, list(figure.values), floats(*strips), figure.value_label)
    means = np.array([(values / len(values)).sum() if len(values) else np.nan for values in strips])
    for values, middle in zip(strips, middles, strict=True):
        if len(values):
            sheet.segments(x(values.min()), middle, x(values.max()), middle, tint(BLUE, 0.35), 2)
            sheet.dots(x(values), middle, BLUE, 7, alpha=0.65)
    sheet.segments(x(means), middles - 8, x(means), middles + 8, INK, 2)
    _row_values(sheet, x, middles, means)


def draw_heatmap(sheet: Sheet, figure: Heatmap) -> None:
    frame = figure.frame
    values = floats(frame.to_numpy(float, na_value=np.nan)).reshape(frame.shape)
    rows, columns = frame.shape
    if not values.size:
        return
    largest = np.nanmax(abs(values), initial=0) or 1
    extent = [-largest, largest] if figure.diverging else floats(0, values if np.nansum(values != 0) else 1)
    colours = shades("RdBu", 25, 0.08, 0.92) if figure.diverging else shades("Blues", 25, 0, 0.9)
    codes, colours = colour_amounts(sheet, values, extent, "", colours)

    left = _label_width(frame.index, 170, SMALL) + (28 if frame.index.name else 8)
    width, top = min((WIDTH - 10 - left) / columns, 76), sheet.height
    height = min(max(min(width, 34), 16), 720 / rows)
    right, bottom = left + columns * width, top + rows * height
    commonest = np.bincount(codes.ravel()).argmax()
    sheet.boxes(left, top, right, bottom, colours[commonest], GREY)
    for code in np.setdiff1d(codes, commonest):
        row, column = np.nonzero(codes == code)
        x, y = left + column * width, top + row * height
        sheet.boxes(x, y, x + width, y + height, colours[code])
    if height >= 14 and width >= 20:
        dark = (abs(codes - 12) > 8 if figure.diverging else codes > 14) & ~np.isnan(values)
        _cell_values(sheet, values, dark, left, top, width, height)

    for place in range(0, rows, math.ceil(12 / height)):
        sheet.text(left - 6, top + (place + 0.5) * height, frame.index[place], "right", room=170, size=SMALL)
    if frame.index.name:
        sheet.text(8, (top + bottom) / 2, frame.index.name, "center", room=bottom, colour=MUTED, angle=90)
    sheet.height = bottom
    column_labels(sheet, list(frame.columns), left, width)
    if frame.columns.name:
        sheet.text((left + right) / 2, sheet.height + 10, frame.columns.name, "center", colour=MUTED)
        sheet.height += 18


def column_labels(sheet: Sheet, names: Sequence[object], left: float, width: float) -> None:
    """Names beneath columns of equal width: level if they fit, else slanted, and thinned if they must be."""
    longest = _label_width(names, 150, SMALL)
    level = longest <= width - 3
    for place in range(0, len(names), 1 if level else math.ceil(15 / width)):
        x = left + (place + 0.5) * width
        if level:
            sheet.text(x, sheet.height + 11, names[place], "center", room=150, size=SMALL)
        else:
            sheet.text(
                x, sheet.height + 7, names[place], "right", room=min(150, 1.5 * x), size=SMALL, angle=50
            )
    sheet.height += 20 if level else 16 + 0.77 * longest


def _cell_values(
    sheet: Sheet, values: np.ndarray, dark: np.ndarray, left: float, top: float, width: float, height: float
) -> None:
    size = SIZE if width >= 44 else 9
    fractions = np.nanmax(abs(values), initial=0) <= 1 and (np.nan_to_num(values) % 1).any()
    shown = np.argwhere(~np.isnan(values) & ((values != 0) | (values.size <= 100)))
    labels = [f"{value:z.2f}" if fractions else number(value, 3) for value in values[tuple(shown.T)]]
    if widest(labels, size) <= width - 2 and len(labels) <= 450:
        for (row, column), label in zip(shown, labels, strict=True):
            x, y = left + (column + 0.5) * width, top + (row + 0.5) * height
            sheet.text(x, y, label, "center", size=size, colour="white" if dark[row, column] else INK)


def _frame(
    sheet: Sheet, figure: Lines | Scatter, xs: Any, ys: Any, log_x: bool = False
) -> tuple[Scale, Scale]:
    """The axes and reference lines. A plot with a diagonal is square, with one range for both axes."""
    ys = floats(ys, [figure.mark_y])
    if figure.diagonal:
        xs = ys = floats(xs, ys)
    top, height = sheet.height + 6, 380 if figure.diagonal or isinstance(figure, Scatter) else 270
    y = Scale(ys, top + height, top)
    left = left_axis_width(y) + 22
    x = Scale(xs, left, left + height if figure.diagonal else WIDTH - 90, log_x)
    left_axis(sheet, y, x.start, x.end)
    bottom_axis(sheet, x, y.end, y.start)
    sheet.lines([x.start, x.start, x.end], [y.end, y.start, y.start], GREY)
    sheet.text((x.start + x.end) / 2, y.start + 29, figure.x_label, "center", room=x.end - x.start)
    sheet.text(8, top + height / 2, figure.y_label, "center", room=height, angle=90)
    if figure.diagonal:
        sheet.segments(x.start, y.start, x.end, y.end, MUTED, linestyle=DASHED)
    if figure.mark_y is not None:
        sheet.segments(x.start, y(figure.mark_y), x.end, y(figure.mark_y), MUTED, linestyle=DASHED)
    sheet.height = y.start + 38
    return x, y


def _rows(sheet: Sheet, names: Sequence[str], values: np.ndarray, label: str) -> tuple[Scale, np.ndarray]:
    """A named row for each name over one axis. Returns the axis and the middle of each row."""
    x = Scale(values, _label_width(names, LABEL_ROOM, SIZE) + 12, WIDTH - 90)
    middles = 4 + ROW * (np.arange(len(names)) + 0.5)
    bottom = 8 + ROW * len(names)
    bottom_axis(sheet, x, 0, bottom)
    for name, middle in zip(names, middles, strict=True):
        sheet.text(x.start - 6, middle, name, "right", room=LABEL_ROOM)
    sheet.text((x.start + x.end) / 2, bottom + 29, label, "center", room=x.end - x.start)
    sheet.height = bottom + 38
    return x, middles


def _row_values(sheet: Sheet, x: Scale, middles: np.ndarray, values: np.ndarray) -> None:
    for middle, value in zip(middles, values, strict=True):
        sheet.text(x.end + 8, middle, number(value, 3), size=SMALL, colour=MUTED)


def _label_width(names: Any, room: float, size: float) -> float:
    return min(widest((str(name)[:200] for name in names), size), room)
