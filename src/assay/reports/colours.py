"""Colours for classes and for amounts, and their keys."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from assay.language import say
from assay.reports.scales import Scale, bottom_axis
from assay.reports.sheet import MUTED, SIZE, Sheet
from assay.reports.text import fitted, text_width

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#a8b1bc"
# The first few differ in lightness too, for readers who confuse red and green.
_FIRST = [
    BLUE,
    ORANGE,
    "#2a9d8f",
    "#9b4f96",
    "#d4a514",
    "#c53048",
    "#63b3ed",
    "#7b5a3c",
    "#ee8fb5",
    "#2d3748",
]
PALETTE = _FIRST + [to_hex(colormaps["tab20b"](4 * hue + tone)) for tone in (1, 3, 0, 2) for hue in range(5)]


class Colouring(NamedTuple):
    """Item i has colour `colours[codes[i]]`."""

    codes: np.ndarray
    colours: list[str]


def nth_colour(place: int) -> str:
    return PALETTE[place % len(PALETTE)]


def tint(colour: str, strength: float = 0.18) -> str:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def colour_points(sheet: Sheet, values: np.ndarray | None, title: str, count: int) -> Colouring:
    """Colour by amount (floats) or by label, and draw the key."""
    if values is None:
        return Colouring(np.zeros(count, int), [BLUE])
    if np.asarray(values).dtype.kind == "f":
        return colour_amounts(sheet, values, values, title, shades("viridis", 12, 0, 0.92))
    codes, labels = pd.factorize(np.asarray(values), sort=True)
    commonest = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(PALETTE)])
    ranks = np.full(len(labels) + 1, len(commonest))
    ranks[commonest] = np.arange(len(commonest))
    colouring = Colouring(ranks[codes], [*PALETTE[: len(commonest)], GREY])
    others = [say("other or missing")] if (colouring.codes == len(commonest)).any() else []
    legend(sheet, [*labels[commonest], *others], colouring.colours, title)
    return colouring


def colour_amounts(sheet: Sheet, values: Any, extent: Any, title: str, colours: list[str]) -> Colouring:
    """Spread the colours over the range of `extent`, and draw the key. NaN is grey."""
    title = fitted(title, 240, SIZE)
    left, top = text_width(title, SIZE) + 16, sheet.height + 4
    scale = Scale(extent, left, left + 220, margin=0)
    sheet.text(0, top + 5, title, colour=MUTED)
    bottom_axis(sheet, scale, top, top + 12, spacing=44)
    step = 220 / len(colours)
    for place, colour in enumerate(colours):
        sheet.boxes(left + place * step, top, left + (place + 1) * step + 0.5, top + 10, colour)
    sheet.height += 38
    levels = np.clip((scale(values) - left) // step, 0, len(colours) - 1)
    return Colouring(np.nan_to_num(levels, nan=len(colours)).astype(int), [*colours, GREY])


def shades(name: str, count: int, first: float, last: float) -> list[str]:
    return [to_hex(colour) for colour in colormaps[name](np.linspace(first, last, count))]


def legend(sheet: Sheet, names: Sequence[object], colours: Sequence[str], title: str = "") -> None:
    title = fitted(title, 200, SIZE)
    left, middle = 0.0, sheet.height + 9
    if title:
        sheet.text(0, middle, title, colour=MUTED)
        left = text_width(title, SIZE) + 14
    for name, colour in zip(names, colours, strict=False):
        label = fitted(name, 260, SIZE)
        width = text_width(label, SIZE) + 28
        if left + width > sheet.width:
            left, middle = 0, middle + 18
        sheet.dots(left + 5, middle, colour, 9)
        sheet.text(left + 13, middle, label)
        left += width
    sheet.height = middle + 15


def coloured_dots(sheet: Sheet, x: np.ndarray, y: np.ndarray, colouring: Colouring, diameter: float) -> None:
    """The last axis of `x` and `y` runs over the coloured items."""
    for chosen, colour in layers(colouring):
        sheet.dots(x[..., chosen], y[..., chosen], colour, diameter, alpha=0.6)


def layers(colouring: Colouring) -> list[tuple[np.ndarray, str]]:
    """Deal the items into translucent layers, so that crowds look darker and no class hides the rest."""
    count = max(24 // len(colouring.colours), 2)
    members = [np.flatnonzero(colouring.codes == code) for code in range(len(colouring.colours))]
    return [
        (items[layer::count], colour)
        for layer in range(count)
        for items, colour in zip(members, colouring.colours, strict=True)
        if len(items) > layer
    ]
