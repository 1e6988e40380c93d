"""Figures that show many columns at once."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.blocks import Boxes, Distributions, ParallelCoordinates, ScatterMatrix
from assay.language import say
from assay.reports.colours import BLUE, GREY, colour_points, coloured_dots, layers, nth_colour, tint
from assay.reports.plots import column_labels
from assay.reports.scales import Scale, bottom_axis, floats, left_axis, left_axis_width
from assay.reports.sheet import INK, MUTED, SMALL, WIDTH, Sheet
from assay.reports.text import fitted, number, scientific, widest

MOST_CATEGORIES = 7


class _Cell(NamedTuple):
    left: float
    top: float
    right: float


def draw_boxes(sheet: Sheet, figure: Boxes) -> None:
    groups = list(dict.fromkeys(box.label for boxes in figure.panels.values() for box in boxes))
    most = max(map(len, figure.panels.values()), default=0)
    row = 20 if most <= 8 else 12
    indent = widest((fitted(group, 80, SMALL) for group in groups), SMALL) + 6
    cells = _grid(sheet, list(figure.panels), 3, most * row + 24)
    for cell, boxes in zip(cells, figure.panels.values(), strict=True):
        summary = floats([box[1:6] for box in boxes]).reshape(-1, 5)
        outliers = [floats(box.outliers) for box in boxes]
        x = Scale(floats(summary, *outliers), cell.left + indent, cell.right)
        bottom_axis(sheet, x, cell.top, cell.top + most * row, spacing=42)
        low, q1, median, q3, high = x(summary).T
        middles, half = cell.top + row * (np.arange(len(boxes)) + 0.5), 0.32 * row
        sheet.segments(low, middles, high, middles, MUTED)
        # Beyond a few groups their names tell them apart better than colours do.
        colours = np.array([nth_colour(groups.index(box.label)) if most <= 8 else BLUE for box in boxes])
        for colour in dict.fromkeys(colours.tolist()):
            own = colours == colour
            sheet.boxes(
                q1[own], middles[own] - half, q3[own], middles[own] + half, tint(colour, 0.35), colour
            )
        sheet.segments(median, middles - half, median, middles + half, INK, 1.8)
        sheet.dots(x(floats(*outliers)), middles.repeat([len(far) for far in outliers]), MUTED, 3, alpha=0.6)
        for box, middle in zip(boxes, middles, strict=True):
            sheet.text(x.start - 4, middle, box.label, "right", room=80, size=SMALL)


def draw_distributions(sheet: Sheet, figure: Distributions) -> None:
    rows = [len(counts) if counts.index.dtype.kind != "f" else 6 for counts in figure.panels.values()]
    height = 14 * min(max(rows, default=0), MOST_CATEGORIES)
    for cell, counts in zip(
        _grid(sheet, list(figure.panels), 3, height + 8), figure.panels.values(), strict=True
    ):
        if len(counts):
            (_histogram if counts.index.dtype.kind == "f" else _categories)(sheet, cell, counts, height)


def _histogram(sheet: Sheet, cell: _Cell, counts: pd.Series, height: float) -> None:
    x = Scale(counts.index, cell.left, cell.right, margin=0.5 / max(len(counts) - 1, 1))
    bottom = cell.top + height - 14
    bottom_axis(sheet, x, bottom, bottom + 3, spacing=42)
    half = min(0.46 * (cell.right - cell.left) / len(counts), 24)
    tops = Scale(floats(0, 1, counts), bottom, cell.top, margin=0)(counts)
    sheet.boxes(x(counts.index) - half, tops, x(counts.index) + half, bottom, tint(BLUE, 0.8))
    sheet.segments(cell.left, bottom, cell.right, bottom, GREY)


def _categories(sheet: Sheet, cell: _Cell, counts: pd.Series, height: float) -> None:
    names, sizes = list(counts.index), floats(counts)
    if len(names) > MOST_CATEGORIES:
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_CATEGORIES - 1])
        names = [*(names[place] for place in kept), say("{count:,} others", count=len(names) - len(kept))]
        sizes = np.append(sizes[kept], np.delete(sizes, kept).sum())
    labels = [number(size) for size in sizes]
    left = cell.left + widest((fitted(name, 112, SMALL) for name in names), SMALL) + 5
    ends = Scale(floats(0, 1, sizes), left, cell.right - widest(labels, SMALL) - 4, margin=0)(sizes)
    middles = cell.top + 14 * (np.arange(len(names)) + 0.5)
    sheet.boxes(left, middles - 5, ends, middles + 5, tint(nth_colour(2), 0.7))
    for name, label, end, middle in zip(names, labels, ends, middles, strict=True):
        sheet.text(left - 5, middle, name, "right", room=112, size=SMALL)
        sheet.text(end + 4, middle, label, size=SMALL, colour=MUTED)


def draw_scatter_matrix(sheet: Sheet, figure: ScatterMatrix) -> None:
    """Each pair once, below the diagonal; on it, each column's name over its histogram."""
    names, columns = list(figure.frame.columns), _numbers(figure.frame)
    if not names:
        return
    colouring = colour_points(sheet, figure.colour, figure.colour_label, len(figure.frame))
    step, top = min((WIDTH - 70) / len(names), 190), sheet.height
    side = step - 8
    ys = [
        Scale(values, top + place * step + side, top + place * step) for place, values in enumerate(columns)
    ]
    left = max((left_axis_width(y, 30) for y in ys[1:]), default=10)
    xs = [
        Scale(values, left + place * step, left + place * step + side) for place, values in enumerate(columns)
    ]
    bottom = ys[-1].start
    for place, (name, values, x, y) in enumerate(zip(names, columns, xs, ys, strict=True)):
        bottom_axis(sheet, x, bottom, bottom + 3, spacing=36)
        if place:
            left_axis(sheet, y, left - 3, left, spacing=30)
        pixels = x(values)
        counts, edges = np.histogram(pixels[~np.isnan(pixels)], 16, (x.start, x.end))
        tops = y.start - counts / max(float(counts.max()), 1) * (side - 24)
        sheet.boxes(edges[:-1], tops, edges[1:] - 0.6, y.start, tint(MUTED, 0.35))
        sheet.text(x.start, y.end + 9, name, room=min(WIDTH - x.start, 300), size=SMALL + 0.5, bold=True)
    if pairs := list(combinations(range(len(names)), 2)):
        lefts, uppers = np.array([(xs[across].start, ys[down].end) for across, down in pairs]).T
        sheet.boxes(lefts, uppers, lefts + side, uppers + side, "white", tint(MUTED, 0.3))
        x_pixels = np.array([xs[across](columns[across]) for across, _ in pairs])
        y_pixels = np.array([ys[down](columns[down]) for _, down in pairs])
        coloured_dots(sheet, x_pixels, y_pixels, colouring, 4.5 if len(figure.frame) <= 150 else 3)
    sheet.width, sheet.height = max(WIDTH, xs[-1].end + 10), bottom + 20


def draw_parallel_coordinates(sheet: Sheet, figure: ParallelCoordinates) -> None:
    """Each column has its own range, printed at the ends of its axis."""
    names, columns = list(figure.frame.columns), _numbers(figure.frame)
    if not names:
        return
    colouring = colour_points(sheet, figure.colour, figure.colour_label, len(figure.frame))
    left, top = 40, sheet.height + 18
    step, bottom = (WIDTH - left) / len(names), top + 260
    places = left + step * (np.arange(len(names)) + 0.5)
    heights = np.column_stack([Scale(values, bottom, top, margin=0)(values) for values in columns])
    for chosen, colour in layers(colouring):
        sheet.lines(places, heights[chosen], colour, 0.9, alpha=0.7 if len(heights) <= 50 else 0.3)
    sheet.segments(places, top, places, bottom, INK)
    for place, values in zip(places, columns, strict=True):
        if step >= 34 and not np.isnan(values).all():
            for y, value in (top - 9, np.nanmax(values)), (bottom + 10, np.nanmin(values)):
                label = number(value, 3) if abs(value) < 1e6 else scientific(value, 1)
                sheet.text(place, y, label, "center", size=SMALL, colour=MUTED)
    sheet.height = bottom + 16
    column_labels(sheet, names, left, step)


def _numbers(frame: pd.DataFrame) -> list[np.ndarray]:
    return [floats(column.to_numpy(float, na_value=np.nan)) for _, column in frame.items()]


def _grid(sheet: Sheet, titles: list[str], columns: int, height: float) -> Iterator[_Cell]:
    """Titled cells in reading order. A lone panel takes more of the width."""
    width, top = WIDTH / max(min(columns, len(titles)), 1.5), sheet.height
    sheet.height += math.ceil(len(titles) / columns) * (height + 26)
    for place, title in enumerate(titles):
        left, upper = place % columns * width, top + place // columns * (height + 26)
        sheet.text(left + 2, upper + 9, title, room=width - 24, bold=True)
        yield _Cell(left + 2, upper + 21, left + width - 24)
